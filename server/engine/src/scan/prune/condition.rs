//! Reads a filter as a condition on some of a table's columns.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use keyway_protocol::key::{Comparison, Condition};
use keyway_protocol::{Decimal, Value};

use crate::scan::{BoundValue, StoredTable};

#[derive(Clone, Debug)]
pub(super) enum Operand {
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

/// `columns` are places in the table; the condition counts them in this order.
pub(super) fn condition(filter: &Expr, columns: &[Option<usize>], table: &StoredTable) -> Condition<Operand> {
    let column = |expr: &Expr| {
        let (place, _) = column_of(expr, table)?;
        columns.iter().position(|column| *column == Some(place))
    };
    let compare = |left: &Expr, comparison, right: &Expr| {
        Some(Condition::Compare { column: column(left)?, comparison, value: Operand::of(right)? })
    };
    let found = match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
            let mut terms = Vec::new();
            for side in [left, right] {
                match (condition(side, columns, table), op) {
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

fn comparison(operator: Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Eq => Comparison::Equal,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

/// The column under casts that keep its values apart and in order, and the type that they give it.
fn column_of<'a>(expr: &'a Expr, table: &'a StoredTable) -> Option<(usize, &'a DataType)> {
    use DataType::*;
    match expr {
        Expr::Column(column) => table.schema.fields().find(&column.name).map(|(at, field)| (at, field.data_type())),
        Expr::Cast(cast) => {
            let (column, from) = column_of(&cast.expr, table)?;
            let to = cast.field.data_type();
            let widens = match (from, to) {
                (Decimal128(_, from), Decimal128(_, to)) => from <= to,
                (Float32, Float64) | (Date32, Timestamp(TimeUnit::Microsecond, None)) => true,
                // A double that is too large to tell integers apart is refused when its key is cast.
                (_, Float64 | Decimal128(_, 0..)) => from.is_signed_integer(),
                _ => from == to || (from.is_signed_integer() && to.is_signed_integer()),
            };
            widens.then_some((column, to))
        }
        _ => None,
    }
}
