//! Moves filters towards the tables with DataFusion's rule, around the places where that rule changes answers.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::{Rewritten, simplify};

pub fn rewrite(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    let LogicalPlan::Filter(mut filter) = plan else { return PushDownFilter::new().rewrite(plan, config) };
    // The rule would join stacked filters and go on with them, past the checks below.
    let stacked = matches!(*filter.input, LogicalPlan::Filter(_));
    while let LogicalPlan::Filter(below) = filter.input.as_ref() {
        (filter.predicate, filter.input) = (below.predicate.clone().and(filter.predicate), Arc::clone(&below.input));
    }
    let stays = stays(&filter);
    // The rule compares the bounds on a column, and is right only about those that are in simplified form.
    let mut simplified = simplify::rewrite(LogicalPlan::Filter(filter), config)?;
    simplified.transformed |= stacked;
    if stays { Ok(simplified) } else { simplified.transform_data(|plan| PushDownFilter::new().rewrite(plan, config)) }
}

/// An aggregate of all rows gives a row even if a filter below it leaves none, and a random filter below any
/// aggregate or window would thin out its groups.
fn stays(filter: &Filter) -> bool {
    match filter.input.as_ref() {
        LogicalPlan::Aggregate(step) if matches!(step.group_expr[..], [] | [Expr::GroupingSet(_)]) => true,
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) | LogicalPlan::Unnest(_) => filter.predicate.is_volatile(),
        _ => false,
    }
}
