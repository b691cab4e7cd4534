//! Hides what DataFusion knows of some rows from the steps after which it stops being true.
//!
//! DataFusion takes a constant column to stay constant where an outer join or a grouping set puts NULLs in it, a
//! join of two sorted inputs to be sorted by both, and a running `min` or `max` to be sorted with its NULLs last. It
//! then leaves out sorts, and ends groups too early. Given rows in the opposite order, it also gathers a window's
//! list backwards. And it sorts each branch of a union without its constant or equal columns,
//! and then cannot merge them.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, SlidingAggregateWindowExpr};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties, StatisticsArgs,
};

type Plan = Arc<dyn ExecutionPlan>;

/// The aggregates that are right over a window that is read backwards.
const REVERSIBLE: [&str; 4] = ["count", "sum", "min", "max"];

/// Must run before any rule that relies on order.
#[derive(Debug)]
pub struct AddBarriers;

impl PhysicalOptimizerRule for AddBarriers {
    fn name(&self) -> &str {
        "add_barriers"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let guarded = plan.transform_up(|step| {
            let mut needed = needed(&step)?.into_iter();
            step.map_children(|input| {
                match needed.next() == Some(true) || has_window_of(&input, |name| matches!(name, "min" | "max")) {
                    true => Ok(Transformed::yes(BarrierExec::over(input))),
                    false => Ok(Transformed::no(input)),
                }
            })
        });
        Ok(guarded?.data)
    }
}

/// Which of a step's inputs need a barrier.
fn needed(step: &Plan) -> Result<Vec<bool>> {
    let inputs = step.children();
    if let Some(aggregate) = step.downcast_ref::<AggregateExec>() {
        return Ok(vec![aggregate.group_expr().has_grouping_set()]);
    } else if step.is::<UnionExec>() {
        return Ok(inputs.iter().map(|input| !input.equivalence_properties().eq_group().is_empty()).collect());
    }
    let kind = (step.downcast_ref::<HashJoinExec>().map(|join| *join.join_type()))
        .or_else(|| step.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type()))
        .or_else(|| step.downcast_ref::<SortMergeJoinExec>().map(SortMergeJoinExec::join_type));
    let Some(kind) = kind else { return Ok(vec![has_window_of(step, |name| !REVERSIBLE.contains(&name))]) };
    let both_sorted = may_be_sorted(inputs[0])? && may_be_sorted(inputs[1])?;
    let padded = [JoinType::Right, JoinType::Left].map(|pads| kind == pads || kind == JoinType::Full);
    let misleads = |(input, padded): (&Plan, bool)| {
        let known = input.equivalence_properties();
        let computed = || known.eq_group().iter().flat_map(|class| class.iter()).any(|equal| !keeps_null(equal));
        both_sorted || !known.constants().is_empty() || (padded && computed())
    };
    Ok(inputs.into_iter().zip(padded).map(misleads).collect())
}

/// Whether a step computes any of some aggregates over a window.
fn has_window_of(step: &Plan, wanted: fn(&str) -> bool) -> bool {
    let functions = (step.downcast_ref::<BoundedWindowAggExec>().map(BoundedWindowAggExec::window_expr))
        .or_else(|| step.downcast_ref::<WindowAggExec>().map(WindowAggExec::window_expr));
    functions.into_iter().flatten().map(|function| function.as_any()).any(|function| {
        let aggregate = (function.downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr))
            .or_else(|| function.downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr));
        aggregate.is_some_and(|aggregate| wanted(aggregate.fun().name()))
    })
}

fn keeps_null(expr: &Arc<dyn PhysicalExpr>) -> bool {
    expr.is::<Column>() || expr.downcast_ref::<CastExpr>().is_some_and(|cast| keeps_null(cast.expr()))
}

/// Whether rows are sorted, or will be once later rules have added the sorts that steps ask for.
fn may_be_sorted(plan: &Plan) -> Result<bool> {
    plan.exists(|step| {
        Ok(step.output_ordering().is_some() || step.required_input_ordering().iter().any(Option::is_some))
    })
}

/// Passes its input on, and says nothing of its order, its constants or its equal columns.
#[derive(Debug)]
pub struct BarrierExec {
    input: Plan,
    properties: Arc<PlanProperties>,
}

impl BarrierExec {
    pub const NAME: &str = "BarrierExec";

    pub fn over(input: Plan) -> Plan {
        let properties =
            input.properties().as_ref().clone().with_eq_properties(EquivalenceProperties::new(input.schema()));
        Arc::new(BarrierExec { input, properties: Arc::new(properties) })
    }
}

impl ExecutionPlan for BarrierExec {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        Ok(BarrierExec::over(children.swap_remove(0)))
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(&self, inputs: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        Ok(Arc::clone(&inputs[0]))
    }
}

impl DisplayAs for BarrierExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
