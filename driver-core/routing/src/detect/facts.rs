//! Reads a filter as a condition on numbered columns.

use keyway_protocol::Value;
use keyway_protocol::key::{Comparison, Condition};
use sqlparser::ast::{self, BinaryOperator, Expr, UnaryOperator};

use super::Operand;
use crate::slot::parameter_index;

type Fact = Condition<Operand>;

/// Gives the number of the column that an expression names, and whether an outer join may make it NULL.
pub(super) type Columns<'a> = &'a dyn Fn(&Expr) -> Option<(usize, bool)>;

/// What holds where `filter` is true, or with `negated` where it is false.
pub(super) fn condition(filter: &Expr, negated: bool, columns: Columns) -> Fact {
    let join = |all: bool, terms| if all != negated { Condition::And(terms) } else { Condition::Or(terms) };
    match filter {
        Expr::Nested(inner) => condition(inner, negated, columns),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => condition(expr, !negated, columns),
        Expr::BinaryOp { left, op: op @ (BinaryOperator::And | BinaryOperator::Or), right } => {
            join(*op == BinaryOperator::And, [left, right].map(|term| condition(term, negated, columns)).into())
        }
        Expr::BinaryOp { left, op, right } => {
            use BinaryOperator::*;
            let comparison = match (op, negated) {
                (Eq, false) | (NotEq, true) => Comparison::Equal,
                (Lt, false) | (GtEq, true) => Comparison::Less,
                (LtEq, false) | (Gt, true) => Comparison::LessOrEqual,
                (Gt, false) | (LtEq, true) => Comparison::Greater,
                (GtEq, false) | (Lt, true) => Comparison::GreaterOrEqual,
                _ => return Condition::Unknown,
            };
            compare(left, comparison, right, columns)
        }
        Expr::InList { expr, list, negated: not } if *not == negated => {
            Condition::Or(list.iter().map(|item| compare(expr, Comparison::Equal, item, columns)).collect())
        }
        Expr::Between { expr, negated: not, low, high } if *not == negated => Condition::And(vec![
            compare(expr, Comparison::GreaterOrEqual, low, columns),
            compare(expr, Comparison::LessOrEqual, high, columns),
        ]),
        Expr::IsNull(expr) if !negated => match columns(expr) {
            Some((column, false)) => Condition::IsNull { column },
            _ => Condition::Unknown,
        },
        _ => Condition::Unknown,
    }
}

fn compare(left: &Expr, comparison: Comparison, right: &Expr, columns: Columns) -> Fact {
    if let (Expr::Tuple(left), Comparison::Equal, Expr::Tuple(right)) = (left, comparison, right) {
        return Condition::And(left.iter().zip(right).map(|(a, b)| compare(a, comparison, b, columns)).collect());
    }
    let fact = |column, comparison, value| {
        Some(Condition::Compare { column: columns(column)?.0, comparison, value: operand(value)? })
    };
    fact(left, comparison, right).or_else(|| fact(right, comparison.swapped(), left)).unwrap_or(Condition::Unknown)
}

fn operand(expr: &Expr) -> Option<Operand> {
    match expr {
        Expr::Nested(inner) => operand(inner),
        // Other casts may round or cut their value.
        Expr::Cast { expr, data_type: ast::DataType::Date | ast::DataType::Uuid, .. } => operand(expr),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match operand(expr)? {
            Operand::Slot(slot) => Some(Operand::Negated(slot)),
            _ => None,
        },
        Expr::Value(value) => match &value.value {
            ast::Value::Placeholder(name) => parameter_index(name).map(Operand::Slot),
            ast::Value::Boolean(value) => Some(Operand::Constant((*value).into())),
            ast::Value::Null => Some(Operand::Constant(Value::Null)),
            _ => None,
        },
        _ => None,
    }
}

/// The pairs of columns that `filter` requires to be equal.
pub(super) fn equalities(filter: &Expr, columns: Columns) -> Vec<(usize, usize)> {
    match filter {
        Expr::Nested(inner) => equalities(inner, columns),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            [equalities(left, columns), equalities(right, columns)].concat()
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
            columns(left).zip(columns(right)).map(|(a, b)| (a.0, b.0)).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// The same condition on other columns; `rename` gives `None` for one that is of no interest.
pub(super) fn renamed(fact: &Fact, rename: &dyn Fn(usize) -> Option<usize>) -> Fact {
    let all = |terms: &[Fact]| terms.iter().map(|term| renamed(term, rename)).collect();
    match fact {
        Condition::Unknown => None,
        Condition::And(terms) => Some(Condition::And(all(terms))),
        Condition::Or(terms) => Some(Condition::Or(all(terms))),
        Condition::IsNull { column } => rename(*column).map(|column| Condition::IsNull { column }),
        Condition::Compare { column, comparison, value } => {
            rename(*column).map(|column| Condition::Compare { column, comparison: *comparison, value: value.clone() })
        }
    }
    .unwrap_or(Condition::Unknown)
}

/// Adds the terms that must all hold for `fact` to, except those that say nothing.
pub(super) fn flatten(fact: Fact, terms: &mut Vec<Fact>) {
    match fact {
        Condition::Unknown => {}
        Condition::And(inner) => inner.into_iter().for_each(|term| flatten(term, terms)),
        term => terms.push(term),
    }
}
