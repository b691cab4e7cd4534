//! From a parsed query to a physical plan, for one execution or for many.

mod constants;
mod names;
mod planner;
mod pool;

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::sql::sqlparser::ast::Query;
use keyway_dialect::{BarrierExec, Parameter, Planned, error, scalar};
use keyway_protocol::{Column, Result, Value};

use self::constants::Constants;
use self::names::Resolver;
pub(crate) use self::planner::Planner;
use self::planner::Style;
pub(crate) use self::pool::{Lease, Pool};
use crate::access::User;
use crate::answer::Heading;
use crate::epoch::Epoch;
use crate::scan::{Bindings, Provider, Restriction, ScanExec};
use crate::shortcut::{Slices, Step};

/// Operators that keep nothing once they are reset, and start no task that could outlive an execution.
const REUSABLE: &[&str] = &[
    "AggregateExec",
    BarrierExec::NAME,
    "BoundedWindowAggExec",
    "CooperativeExec",
    "CrossJoinExec",
    "EmptyExec",
    "FilterExec",
    "GlobalLimitExec",
    "HashJoinExec",
    "LocalLimitExec",
    "NestedLoopJoinExec",
    "PlaceholderRowExec",
    "ProjectionExec",
    "ScalarSubqueryExec",
    ScanExec::NAME,
    "SortExec",
    "SortExec(TopK)",
    "WindowAggExec",
];

/// A physical plan, with the values that it runs on. One execution uses it at a time.
pub(crate) struct Plan {
    pub heading: Arc<Heading>,
    pub root: Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
    pub bindings: Arc<Bindings>,
    pub slices: Option<Slices>,
    /// Only a plan that is reused has them.
    pub steps: Option<Step>,
    constants: Constants,
}

/// Everything besides the statement that a plan depends on.
#[derive(Clone)]
pub(crate) struct Scope {
    pub epoch: Arc<Epoch>,
    pub planner: Arc<Planner>,
    pub user: User,
    pub tablespace: Option<String>,
}

impl Scope {
    pub fn describe(&self, query: Query, parameters: &[Parameter]) -> Result<Planned> {
        self.resolve(query, parameters, None)
    }

    /// Plans for one execution, with all values known.
    pub fn plan(&self, query: Query, parameters: Vec<Parameter>, restriction: Restriction) -> Result<Plan> {
        self.plan_with(query, &parameters, restriction, |narrow| if narrow { Style::Serial } else { Style::Parallel })
    }

    /// Like [`Self::plan`], with joins that can spill, as hash joins cannot.
    pub fn plan_frugally(&self, query: Query, parameters: Vec<Parameter>, restriction: Restriction) -> Result<Plan> {
        self.plan_with(query, &parameters, restriction, |_| Style::Frugal)
    }

    /// Plans with values left open. `None` where that fails, or where a plan made for the values would be better.
    pub fn plan_for_reuse(&self, query: Query, parameters: Vec<Parameter>, restriction: Restriction) -> Option<Plan> {
        let bindings = Bindings::new(restriction);
        let planned = self.resolve(query, &parameters, Some(&bindings)).ok().filter(|planned| planned.repeatable)?;
        let logical = self.planner.optimize(planned.plan).ok()?;
        let (logical, constants) =
            Constants::extract(logical, parameters.len(), planned.reads_clock, &bindings).ok()?;
        let (root, context) = is_narrow(&logical).then(|| self.planner.physical(&logical, Style::Serial))?.ok()?;
        let keeps_state = |node: &Arc<dyn ExecutionPlan>| {
            Ok(!REUSABLE.contains(&node.name()) || node.output_partitioning().partition_count() != 1)
        };
        (!root.exists(keeps_state).ok()?).then(|| Plan {
            constants,
            steps: Step::of(&root),
            ..Plan::new(planned.columns, root, context, bindings)
        })
    }

    fn plan_with(
        &self,
        query: Query,
        parameters: &[Parameter],
        restriction: Restriction,
        style: fn(bool) -> Style,
    ) -> Result<Plan> {
        let bindings = Bindings::new(restriction);
        let planned = self.resolve(query, parameters, Some(&bindings))?;
        let logical = self.planner.optimize(planned.plan).map_err(error)?;
        let (root, context) = self.planner.physical(&logical, style(is_narrow(&logical))).map_err(error)?;
        Ok(Plan::new(planned.columns, root, context, bindings))
    }

    /// The columns of a view of this scope's tablespace.
    pub fn view_columns(&self, sql: &str) -> Result<Vec<Column>> {
        Ok(self.describe(*keyway_routing::parse_query(sql)?, &[])?.columns)
    }

    fn resolve(&self, query: Query, parameters: &[Parameter], bindings: Option<&Arc<Bindings>>) -> Result<Planned> {
        self.planner.resolve(query, &Resolver { scope: self, bindings }, parameters)
    }
}

/// Whether every table is small, or is read by a few keys or indexed values. Then one thread is quickest.
fn is_narrow(plan: &LogicalPlan) -> bool {
    let outcome = plan.apply_with_subqueries(|node| {
        let LogicalPlan::TableScan(scan) = node else { return Ok(TreeNodeRecursion::Continue) };
        let provider = source_as_provider(&scan.source)?;
        let narrow = provider.downcast_ref::<Provider>().is_some_and(|provider| provider.is_narrow(&scan.filters));
        Ok(if narrow { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    });
    outcome.is_ok_and(|outcome| outcome != TreeNodeRecursion::Stop)
}

impl Plan {
    pub fn new(
        columns: Vec<Column>,
        root: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
        bindings: Arc<Bindings>,
    ) -> Plan {
        let (heading, slices) = (Heading::new(columns), Slices::of(&root));
        Plan { heading, root, context, bindings, slices, steps: None, constants: Constants::default() }
    }

    /// Gives the plan its values. False if a constant made from them is an error.
    pub fn bind<'a>(&mut self, values: impl Iterator<Item = &'a Value<'a>>, restriction: Restriction) -> bool {
        self.bindings.set(values.map(scalar), restriction);
        self.constants.evaluate(&self.bindings).is_ok()
    }
}
