//! Reads a filter as a condition on some of a table's columns.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_plan::PhysicalExpr;
use keyway_protocol::key::{Comparison, Condition};
use keyway_protocol::{Decimal, Value};

use super::shape::Shape;
use crate::bindings::BoundValue;
use crate::expression::compile;

#[derive(Clone, Debug)]
pub(crate) enum Operand {
    Literal(ScalarValue),
    Bound(usize),
}

impl Operand {
    pub fn of(expr: &Expr) -> Option<Operand> {
        expr.as_literal().cloned().map(Operand::Literal).or_else(|| BoundValue::index(expr).map(Operand::Bound))
    }

    pub fn scalar<'a>(&'a self, values: &'a [ScalarValue]) -> Option<&'a ScalarValue> {
        match self {
            Operand::Literal(value) => Some(value),
            Operand::Bound(index) => values.get(*index),
        }
    }

    pub fn value<'a>(&'a self, values: &'a [ScalarValue]) -> Option<Value<'a>> {
        use ScalarValue::*;
        Some(match self.scalar(values)? {
            Boolean(v) => (*v).into(),
            Int8(v) => (*v).into(),
            Int16(v) => (*v).into(),
            Int32(v) => (*v).into(),
            Int64(v) => (*v).into(),
            Float32(v) => (*v).into(),
            Float64(v) => (*v).into(),
            Decimal128(Some(v), _, scale) => Decimal { unscaled: *v, scale: u8::try_from(*scale).ok()? }.into(),
            Utf8(v) => v.as_deref().into(),
            Binary(v) => v.as_deref().into(),
            Date32(Some(v)) => Value::Date(*v),
            Time64Microsecond(Some(v)) => Value::Time(*v),
            TimestampMicrosecond(Some(v), None) => Value::Timestamp(*v),
            TimestampMicrosecond(Some(v), Some(_)) => Value::TimestampTz(*v),
            FixedSizeBinary(_, Some(v)) => Value::Uuid(v.as_slice().try_into().ok()?),
            other => other.is_null().then_some(Value::Null)?,
        })
    }
}

/// What a key or an index is made of.
pub(super) enum Subject {
    /// By its place in the table.
    Column(usize),
    /// Over the table's columns; `None` if it no longer compiles.
    Expression(Option<Arc<dyn PhysicalExpr>>),
}

/// The condition's columns count the subjects.
pub(super) fn condition(filter: &Expr, subjects: &[Subject], table: &Shape) -> Condition<Operand> {
    let column = |expr: &Expr| subjects.iter().position(|subject| subject.type_in(expr, table).is_some());
    let compare = |left: &Expr, comparison, right: &Expr| {
        Some(Condition::Compare { column: column(left)?, comparison, value: Operand::of(right)? })
    };
    let found = match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
            let mut terms = Vec::new();
            for side in [left, right] {
                match (condition(side, subjects, table), op) {
                    (Condition::And(inner), Operator::And) | (Condition::Or(inner), Operator::Or)
                        if terms.is_empty() =>
                    {
                        terms = inner;
                    }
                    (Condition::Unknown, Operator::Or) => return Condition::Unknown,
                    (term, _) => terms.push(term),
                }
            }
            let says_something = terms.iter().any(|term| !matches!(term, Condition::Unknown));
            says_something.then(|| if *op == Operator::And { Condition::And(terms) } else { Condition::Or(terms) })
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => comparison(*op).and_then(|comparison| {
            compare(left, comparison, right).or_else(|| compare(right, comparison.swapped(), left))
        }),
        Expr::InList(list) if !list.negated => {
            let items = list.list.iter().map(|item| compare(&list.expr, Comparison::Equal, item));
            items.collect::<Option<_>>().map(Condition::Or)
        }
        Expr::IsNull(expr) => column(expr).map(|column| Condition::IsNull { column }),
        Expr::Column(_) => compare(filter, Comparison::Equal, &Expr::Literal(true.into(), None)),
        Expr::Not(expr) => compare(expr, Comparison::Equal, &Expr::Literal(false.into(), None)),
        _ => None,
    };
    found.unwrap_or(Condition::Unknown)
}

pub(super) fn is_complete(condition: &Condition<Operand>) -> bool {
    match condition {
        Condition::Unknown => false,
        Condition::And(terms) | Condition::Or(terms) => terms.iter().all(is_complete),
        Condition::Compare { .. } | Condition::IsNull { .. } => true,
    }
}

pub(crate) fn comparison(operator: Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Eq => Comparison::Equal,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

impl Subject {
    /// The type of `expr`, if it is this subject under casts that keep its values apart and in order.
    fn type_in(&self, expr: &Expr, table: &Shape) -> Option<DataType> {
        let itself = match (self, expr) {
            (Subject::Column(place), Expr::Column(column)) => Some(table.schema.field(*place))
                .filter(|field| *field.name() == column.name)
                .map(|field| field.data_type().clone()),
            (Subject::Expression(Some(key)), _) if expr.any_column_refs() => {
                let columns = DFSchema::try_from(table.schema.clone()).ok()?;
                let same = compile(&unnormalize_col(expr.clone()), &columns).is_ok_and(|compiled| *compiled == **key);
                key.data_type(&table.schema).ok().filter(|_| same)
            }
            _ => None,
        };
        itself.or_else(|| {
            let Expr::Cast(cast) = expr else { return None };
            widens(&self.type_in(&cast.expr, table)?, cast.field.data_type()).then(|| cast.field.data_type().clone())
        })
    }
}

fn widens(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Decimal128(_, from), Decimal128(_, to)) => from <= to,
        (Float32, Float64) | (Date32, Timestamp(TimeUnit::Microsecond, None)) => true,
        // A double that is too large to tell integers apart is refused when its key is cast.
        (_, Float64 | Decimal128(_, 0..)) => from.is_signed_integer(),
        _ => from == to || (from.is_signed_integer() && to.is_signed_integer()),
    }
}
