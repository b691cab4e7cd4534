//! Estimates the rows of a logical plan over deployed tables.

use datafusion::common::{Column, JoinType};
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::scan::Provider;

/// The share of rows that a filter is taken to pass, where no sample tells.
const PASSING: f64 = 0.2;

/// `None` if it reads anything but deployed tables.
pub(super) fn rows(plan: &LogicalPlan) -> Option<f64> {
    use JoinType::*;
    // Every input is estimated, even after one that cannot be, as its scans keep their estimates.
    let inputs = Vec::from_iter(plan.inputs().into_iter().map(rows)).into_iter().collect::<Option<Vec<_>>>()?;
    let rows = match (plan, &inputs[..]) {
        (LogicalPlan::TableScan(scan), _) => Provider::of(scan, |table| table.estimate(&scan.filters))?,
        (LogicalPlan::Values(values), _) => values.values.len() as f64,
        (LogicalPlan::Filter(_), [input]) => input * PASSING,
        (LogicalPlan::Aggregate(step), [input]) => {
            let groups = step.group_expr.iter().map(|expr| distinct(&step.input, expr).unwrap_or(*input));
            groups.product::<f64>().min(*input)
        }
        (LogicalPlan::Join(join), &[left, right]) => {
            let keys = join.on.iter().map(|(a, b)| domain((&join.left, a, left), (&join.right, b, right)));
            let inner = left * right / keys.fold(1.0, f64::max);
            match join.join_type {
                Inner => inner,
                Left => inner.max(left),
                Right => inner.max(right),
                Full => inner.max(left + right),
                LeftSemi => inner.min(left),
                RightSemi => inner.min(right),
                LeftAnti | LeftMark => left,
                RightAnti | RightMark => right,
            }
        }
        (_, inputs) => inputs.iter().sum(),
    };
    Some(rows.max(1.0))
}

/// Among how many values the two sides of an equality fall, each with its plan and that plan's rows.
pub(super) fn domain(left: (&LogicalPlan, &Expr, f64), right: (&LogicalPlan, &Expr, f64)) -> f64 {
    let values = |(plan, expr, rows): (&LogicalPlan, &Expr, f64)| distinct(plan, expr).unwrap_or(rows);
    values(left).max(values(right))
}

/// How many values an expression over a plan's rows has in the table that it comes from, before any filter.
fn distinct(plan: &LogicalPlan, expr: &Expr) -> Option<f64> {
    match expr {
        Expr::Alias(alias) => distinct(plan, &alias.expr),
        Expr::Cast(cast) => distinct(plan, &cast.expr),
        Expr::Column(column) => distinct_in(plan, column),
        _ => None,
    }
}

fn distinct_in(plan: &LogicalPlan, column: &Column) -> Option<f64> {
    let place = plan.schema().maybe_index_of_column(column)?;
    match plan {
        LogicalPlan::TableScan(scan) => {
            Provider::of(scan, |table| table.distinct(scan.projection.as_ref().map_or(place, |columns| columns[place])))
        }
        LogicalPlan::Projection(step) => distinct(&step.input, step.expr.get(place)?),
        LogicalPlan::Aggregate(step) => distinct(&step.input, step.group_expr.get(place)?),
        _ => plan.inputs().into_iter().find_map(|input| distinct_in(input, column)),
    }
}
