//! Carries a key across a join: where one side is known to hold only some values of a join column, the other side
//! needs only those. DataFusion does so only from a filter above the join, only between columns of one type, and
//! for an outer join only from literals.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, JoinType, LogicalPlan, Operator, cast};
use datafusion::optimizer::OptimizerConfig;
use keyway_protocol::Type;

use super::Rewritten;
use crate::functions::Zone;
use crate::functions::convert::widens;
use crate::steps::{self, balanced};
use crate::typing::common;

pub fn rewrite(plan: LogicalPlan, _: &dyn OptimizerConfig) -> Rewritten {
    let LogicalPlan::Join(mut join) = plan else { return Ok(Transformed::no(plan)) };
    let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
    for (left, right) in &join.on {
        let (Expr::Column(left_column), Expr::Column(right_column)) = (uncast(left), uncast(right)) else { continue };
        match (values(&join.left, left_column), values(&join.right, right_column), join.join_type) {
            (Some(known), None, JoinType::Inner | JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti) => {
                to_right.extend(one_of(right, &known, join.right.schema()));
            }
            (None, Some(known), JoinType::Inner | JoinType::Right | JoinType::LeftSemi) => {
                to_left.extend(one_of(left, &known, join.left.schema()));
            }
            _ => {}
        }
    }
    let changed = !to_left.is_empty() || !to_right.is_empty();
    if changed {
        join.left = Arc::new(steps::filter(Arc::unwrap_or_clone(join.left), to_left)?);
        join.right = Arc::new(steps::filter(Arc::unwrap_or_clone(join.right), to_right)?);
    }
    Ok(Transformed::new_transformed(LogicalPlan::Join(join), changed))
}

/// What is under aliases, and under casts to integers and decimals. A plan has those only where they widen.
pub fn uncast(expr: &Expr) -> &Expr {
    match expr {
        Expr::Alias(alias) => uncast(&alias.expr),
        Expr::Cast(cast) if is_exact(cast.field.data_type()) => uncast(&cast.expr),
        other => other,
    }
}

fn is_exact(ty: &DataType) -> bool {
    Type::from_arrow(ty).and_then(Type::digits).is_some()
}

/// The condition that a key equals one of some constants. Neither side is ever narrowed.
fn one_of(key: &Expr, constants: &[&Expr], schema: &DFSchema) -> Option<Expr> {
    let (own, mut terms) = (key.get_type(schema).ok()?, Vec::new());
    let typed = constants.iter().map(|&constant| Some((constant.get_type(schema).ok()?, constant)));
    for alike in typed.collect::<Option<Vec<_>>>()?.chunk_by(|a, b| a.0 == b.0) {
        let both = compared_as(&own, &alike[0].0)?;
        let widened =
            |expr: &Expr, ty: &DataType| if *ty == both { expr.clone() } else { cast(expr.clone(), both.clone()) };
        let (key, list) = (widened(key, &own), alike.iter().map(|(ty, constant)| widened(constant, ty)));
        // DataFusion's IN compares the bits of floats.
        if alike.len() == 1 || both.is_floating() {
            terms.extend(list.map(|constant| key.clone().eq(constant)));
        } else {
            terms.push(key.in_list(list.collect(), false));
        }
    }
    Some(balanced(terms, Operator::Or))
}

/// A type that the key and the constant both widen to. Only the key may lose digits, as its partner did.
fn compared_as(key: &DataType, constant: &DataType) -> Option<DataType> {
    let (a, b) = (Type::from_arrow(key)?, Type::from_arrow(constant)?);
    if key == constant || widens(a, b, Zone::UTC) {
        return Some(constant.clone());
    }
    let holds_both = |both: &Type| both.digits().is_some() && [a, b].iter().all(|ty| widens(*ty, *both, Zone::UTC));
    common(a, b).filter(holds_both).map(Type::to_arrow)
}

/// Constants, of which every value of the column that is not NULL equals one.
fn values<'a>(plan: &'a LogicalPlan, column: &Column) -> Option<Vec<&'a Expr>> {
    let index = || plan.schema().maybe_index_of_column(column);
    let computed = |expr: &'a Expr, input| match uncast(expr) {
        Expr::Column(source) => values(input, source),
        // Any other constant could fail, where no row would have reached it.
        constant @ (Expr::Literal(..) | Expr::Placeholder(_)) => Some(vec![constant]),
        _ => None,
    };
    match plan {
        LogicalPlan::TableScan(scan) => scan.filters.iter().find_map(|filter| listed(filter, column)),
        LogicalPlan::Filter(step) => {
            let own = split_conjunction(&step.predicate).into_iter().find_map(|term| listed(term, column));
            own.or_else(|| values(&step.input, column))
        }
        LogicalPlan::Projection(step) => computed(step.expr.get(index()?)?, &step.input),
        LogicalPlan::Aggregate(step) => computed(step.group_expr.get(index()?)?, &step.input),
        LogicalPlan::Values(step) => index().map(|index| step.values.iter().map(|row| &row[index]).collect()),
        LogicalPlan::Join(_) | LogicalPlan::Sort(_) | LogicalPlan::Limit(_) | LogicalPlan::Window(_) => {
            values(plan.inputs().into_iter().find(|input| input.schema().has_column(column))?, column)
        }
        _ => None,
    }
}

/// The constants that a condition allows a column.
fn listed<'a>(condition: &'a Expr, column: &Column) -> Option<Vec<&'a Expr>> {
    let is_column = |expr: &Expr| {
        let operand = if let Expr::Cast(cast) = expr { &cast.expr } else { expr };
        uncast(operand).try_as_col() == Some(column)
    };
    let mut constants = Vec::new();
    for alternative in split_binary(condition, Operator::Or) {
        match alternative {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_column(left) => {
                constants.push(&**right)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if is_column(right) => constants.push(left),
            Expr::InList(list) if !list.negated && is_column(&list.expr) => constants.extend(&list.list),
            _ => return None,
        }
    }
    constants.iter().all(|expr| !expr.any_column_refs() && !expr.is_volatile()).then_some(constants)
}
