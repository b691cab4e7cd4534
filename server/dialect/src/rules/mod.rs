//! The optimizer's rules: those of DataFusion's that keep a plan's meaning, and the dialect's own.

mod barrier;
mod carry;
mod copies;
mod guard;
mod push;
mod simplify;

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, lit};
use datafusion::optimizer::ApplyOrder::{BottomUp, TopDown};
use datafusion::optimizer::{self as library, ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

pub use barrier::BarrierExec;
pub use copies::{watched_filter, watched_plan, watched_row};

/// Leaves out the rules for subqueries, of which no plan has any, and DataFusion's simplifier, some of whose
/// rewrites confuse NULL with false or undo a `CASE` that guards a division.
pub fn logical() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    vec![
        Arc::new(library::optimize_unions::OptimizeUnions::new()),
        Arc::new(Rule { name: "simplify_conditions", order: TopDown, rewrite: simplify::rewrite }),
        Arc::new(library::extract_equijoin_predicate::ExtractEquijoinPredicate::new()),
        Arc::new(library::eliminate_filter::EliminateFilter::new()),
        Arc::new(library::eliminate_cross_join::EliminateCrossJoin::new()),
        Arc::new(library::eliminate_limit::EliminateLimit::new()),
        Arc::new(library::propagate_empty_relation::PropagateEmptyRelation::new()),
        Arc::new(library::eliminate_outer_join::EliminateOuterJoin::new()),
        Arc::new(library::push_down_limit::PushDownLimit::new()),
        Arc::new(Rule { name: "push_down_filter", order: TopDown, rewrite: push_and_carry }),
        Arc::new(Rule { name: "carry_keys", order: BottomUp, rewrite: carry::rewrite }),
        Arc::new(Rule { name: "guard_failures", order: TopDown, rewrite: guard::rewrite }),
        Arc::new(library::single_distinct_to_groupby::SingleDistinctToGroupBy::new()),
        Arc::new(library::common_subexpr_eliminate::CommonSubexprEliminate::new()),
        Arc::new(library::optimize_projections::OptimizeProjections::new()),
    ]
}

pub fn physical() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = PhysicalOptimizer::new().rules;
    rules.insert(0, Arc::new(barrier::AddBarriers));
    rules
}

/// A condition as the rules would hand it to a scan.
pub fn scan_filters(condition: Expr) -> keyway_protocol::Result<Vec<Expr>> {
    let mut terms = split_conjunction_owned(simplify::simplify(condition).map_err(crate::error)?.data);
    terms.retain(|term| *term != lit(true));
    Ok(guard::guard(terms, Operator::And).map_err(crate::error)?.data)
}

/// A key that is carried on the way down is pushed further in the same pass, of which there are only three.
fn push_and_carry(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
    push::rewrite(plan, config)?.transform_data(|plan| carry::rewrite(plan, config))
}

type Rewritten<T = LogicalPlan> = datafusion::common::Result<Transformed<T>>;

/// A rule that looks at one step at a time.
#[derive(Debug)]
struct Rule {
    name: &'static str,
    order: ApplyOrder,
    rewrite: fn(LogicalPlan, &dyn OptimizerConfig) -> Rewritten,
}

impl OptimizerRule for Rule {
    fn name(&self) -> &str {
        self.name
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(self.order)
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
        (self.rewrite)(plan, config)
    }
}
