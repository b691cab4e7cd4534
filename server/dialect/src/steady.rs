//! Makes a plan give the same rows each time it runs, for plans that one statement runs more than once.
//!
//! PostgreSQL computes such rows once. Here each use has its own copy of the plan, whose threads may deliver equal
//! rows in another order, so wherever that order chooses among them the tie is broken by the rest of the row.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFrame, WindowFrameUnits};

use crate::error::Result;
use crate::steps::{self, renamed};

/// The window functions that count rows, and take no notice of peers or of a frame.
pub const POSITIONAL_FUNCTIONS: &[&str] = &["row_number", "ntile", "lag", "lead"];

pub fn steady(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(plan.transform_up(|step| Ok(Transformed::yes(steady_step(step)?)))?.data)
}

fn steady_step(step: LogicalPlan) -> Result<LogicalPlan> {
    match step {
        // A recursive query is in order already, and may go on for ever.
        LogicalPlan::Limit(mut limit)
            if !limit.input.exists(|step| Ok(matches!(step, LogicalPlan::RecursiveQuery(_))))? =>
        {
            let (input, mut order) = match limit.input.as_ref() {
                LogicalPlan::Sort(sort) => (sort.input.as_ref().clone(), sort.expr.clone()),
                unsorted => (unsorted.clone(), vec![]),
            };
            break_ties(&mut order, steps::columns(&input));
            limit.input = steps::sort(input, order).into();
            Ok(LogicalPlan::Limit(limit))
        }
        LogicalPlan::Window(window) => {
            // The functions of one step share an order, so each gets a step of its own.
            let (columns, all) = (steps::columns(&window.input), steps::columns(&LogicalPlan::Window(window.clone())));
            let plan = window.window_expr.into_iter().try_fold(window.input.as_ref().clone(), |plan, function| {
                steps::window(plan, vec![renamed(function, |function| Ok(steady_call(function.unalias(), &columns)))?])
            });
            steps::project(plan?, all)
        }
        LogicalPlan::Aggregate(aggregate) => {
            let calls =
                aggregate.aggr_expr.into_iter().map(|call| renamed(call, |call| Ok(steady_call(call.unalias(), &[]))));
            steps::aggregate(aggregate.input.as_ref().clone(), aggregate.group_expr, calls.collect::<Result<_>>()?)
        }
        other => Ok(other),
    }
}

fn steady_call(mut call: Expr, columns: &[Expr]) -> Expr {
    match &mut call {
        Expr::AggregateFunction(list) if list.func.name() == "array_agg" && !list.params.distinct => {
            break_ties(&mut list.params.order_by, list.params.args.iter().cloned().map(Expr::unalias));
        }
        Expr::WindowFunction(window) => {
            let frame = &window.params.window_frame;
            let whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
            if POSITIONAL_FUNCTIONS.contains(&window.fun.name()) {
                window.params.window_frame = WindowFrame::new(Some(true));
            } else if frame.units != WindowFrameUnits::Rows || !takes_rows(window.fun.name(), whole) {
                return call;
            }
            break_ties(&mut window.params.order_by, columns.iter().cloned());
        }
        _ => {}
    }
    call
}

/// Whether a function's result over a `ROWS` frame depends on the order of equal rows. Ranks ignore their frame.
fn takes_rows(function: &str, whole_partition: bool) -> bool {
    function.ends_with("_value") || !(whole_partition || function.ends_with("rank") || function == "cume_dist")
}

fn break_ties(order: &mut Vec<Sort>, values: impl IntoIterator<Item = Expr>) {
    for value in values {
        if !order.iter().any(|key| key.expr == value) {
            order.push(value.sort(true, false));
        }
    }
}
