//! Carries a key across a join: where one side is known to hold only some values of a join column, the other side
//! needs only those. DataFusion does so only from a filter above the join, and for an outer join only from literals.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, JoinType, LogicalPlan, Operator};
use datafusion::optimizer::OptimizerConfig;

use super::Rewritten;
use crate::steps;

pub fn rewrite(plan: LogicalPlan, _: &dyn OptimizerConfig) -> Rewritten {
    let LogicalPlan::Join(mut join) = plan else { return Ok(Transformed::no(plan)) };
    let (mut to_left, mut to_right) = (Vec::new(), Vec::new());
    for pair in &join.on {
        let (Expr::Column(left), Expr::Column(right)) = pair else { continue };
        match (restriction(&join.left, left), restriction(&join.right, right), join.join_type) {
            (Some(known), None, JoinType::Inner | JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti) => {
                to_right.push(on_column(known, right)?);
            }
            (None, Some(known), JoinType::Inner | JoinType::Right | JoinType::LeftSemi) => {
                to_left.push(on_column(known, left)?);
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

fn on_column(condition: &Expr, column: &Column) -> datafusion::common::Result<Expr> {
    let moved = condition.clone().transform_up(|expr| match expr {
        Expr::Column(_) => Ok(Transformed::yes(Expr::Column(column.clone()))),
        other => Ok(Transformed::no(other)),
    });
    Ok(moved?.data)
}

/// A condition that lists constants, of which every value of the column that is not NULL is one.
fn restriction<'a>(plan: &'a LogicalPlan, column: &Column) -> Option<&'a Expr> {
    let source = |exprs: &[Expr]| match exprs.get(plan.schema().maybe_index_of_column(column)?)? {
        Expr::Alias(alias) => alias.expr.try_as_col().cloned(),
        other => other.try_as_col().cloned(),
    };
    match plan {
        LogicalPlan::TableScan(scan) => scan.filters.iter().find(|filter| lists(filter, column)),
        LogicalPlan::Filter(step) => {
            let own = split_conjunction(&step.predicate).into_iter().find(|term| lists(term, column));
            own.or_else(|| restriction(&step.input, column))
        }
        LogicalPlan::Projection(step) => restriction(&step.input, &source(&step.expr)?),
        LogicalPlan::Aggregate(step) => restriction(&step.input, &source(&step.group_expr)?),
        LogicalPlan::Join(_) | LogicalPlan::Sort(_) | LogicalPlan::Limit(_) | LogicalPlan::Window(_) => {
            restriction(plan.inputs().into_iter().find(|input| input.schema().has_column(column))?, column)
        }
        _ => None,
    }
}

fn lists(condition: &Expr, column: &Column) -> bool {
    let is_column = |expr: &Expr| match expr {
        Expr::Cast(cast) => cast.expr.try_as_col() == Some(column),
        other => other.try_as_col() == Some(column),
    };
    let is_constant = |expr: &Expr| !expr.any_column_refs() && !expr.is_volatile();
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            (is_column(left) && is_constant(right)) || (is_column(right) && is_constant(left))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => lists(left, column) && lists(right, column),
        Expr::InList(list) => !list.negated && is_column(&list.expr) && list.list.iter().all(is_constant),
        _ => false,
    }
}
