//! From a parsed query to a physical plan, for one execution or for many.

mod afresh;
mod constants;
mod names;
mod planner;
mod pool;
mod restraints;

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::sql::sqlparser::ast::Query;
use keyway_dialect::{BarrierExec, Parameter, Planned, error, scalar};
use keyway_protocol::{Column, Result, Value};
use tokio::runtime::Handle;

pub(crate) use self::afresh::Afresh;
use self::constants::Constants;
use self::names::Resolver;
pub(crate) use self::planner::Planner;
use self::planner::Style;
pub(crate) use self::pool::{Lease, Pool};
use self::restraints::{ReserveExec, watch_joins};
use crate::access::User;
use crate::answer::Heading;
use crate::dblink::{self, Links};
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
    ReserveExec::NAME,
    ScanExec::NAME,
    "SortExec",
    "SortExec(TopK)",
    "WindowAggExec",
];

/// Steps copy all their rows at once, so they are not for wider ones than this.
const MAX_STEP_ROW: usize = 8 << 10;

/// A physical plan, with the values that it runs on. One execution uses it at a time.
pub(crate) struct Plan {
    pub heading: Arc<Heading>,
    pub root: Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
    pub workers: Handle,
    pub bindings: Arc<Bindings>,
    /// Whether it may compute for long without yielding.
    pub may_not_yield: bool,
    /// Whether it may change another database, so that no other plan may follow it.
    pub calls_out: bool,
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
    pub links: Links,
    pub tablespace: Option<String>,
}

impl Scope {
    pub fn describe(&self, query: Query, parameters: &[Parameter]) -> Result<Planned> {
        self.resolve(query, parameters, None)
    }

    /// Plans for one execution, with all values known.
    pub fn plan(&self, query: Query, values: &[Parameter], restriction: Restriction) -> Result<Plan> {
        self.plan_once(query, values, restriction, None)
    }

    /// Like [`Self::plan`], for as little memory as can be.
    fn plan_frugally(&self, query: Query, values: &[Parameter], restriction: Restriction) -> Result<Plan> {
        self.plan_once(query, values, restriction, Some(Style::Frugal))
    }

    /// Plans with values left open. `None` where that fails, or where a plan made for the values would be better.
    pub fn plan_for_reuse(&self, query: Query, parameters: &[Parameter], restriction: Restriction) -> Option<Plan> {
        let bindings = Bindings::new(restriction);
        let planned = self.resolve(query, parameters, Some(&bindings)).ok().filter(|planned| planned.repeatable)?;
        let logical = self.planner.optimize(planned.plan).ok()?;
        let (logical, constants) =
            Constants::extract(logical, parameters.len(), planned.reads_clock, &bindings).ok()?;
        let reads = Some(Reads::of(&logical)).filter(|reads| reads.narrow)?;
        let plan = self.finish(logical, planned.columns, bindings, Style::Serial, &reads).ok()?;
        let keeps_state = |node: &Arc<dyn ExecutionPlan>| {
            Ok(!REUSABLE.contains(&node.name()) || node.output_partitioning().partition_count() != 1)
        };
        let steps = Step::of(&plan.root).filter(|_| reads.row_bytes <= MAX_STEP_ROW);
        (!plan.root.exists(keeps_state).ok()?).then_some(Plan { constants, steps, ..plan })
    }

    fn plan_once(
        &self,
        query: Query,
        values: &[Parameter],
        restriction: Restriction,
        style: Option<Style>,
    ) -> Result<Plan> {
        let bindings = Bindings::new(restriction);
        let planned = self.resolve(query, values, Some(&bindings))?;
        let logical = self.planner.optimize(planned.plan).map_err(error)?;
        let reads = Reads::of(&logical);
        let style = style.unwrap_or(if reads.narrow { Style::Serial } else { Style::Parallel });
        self.finish(logical, planned.columns, bindings, style, &reads)
    }

    fn finish(
        &self,
        logical: LogicalPlan,
        columns: Vec<Column>,
        bindings: Arc<Bindings>,
        style: Style,
        reads: &Reads,
    ) -> Result<Plan> {
        let calls_out = dblink::prepare(&logical);
        let watched = watch_joins(logical, &bindings).map_err(error)?;
        let (root, context) = self.planner.physical(&watched.data, style, reads.row_bytes).map_err(error)?;
        Ok(Plan {
            heading: Heading::new(columns),
            slices: Slices::of(&root),
            root,
            context,
            workers: self.planner.workers.clone(),
            bindings,
            may_not_yield: watched.transformed,
            calls_out,
            steps: None,
            constants: Constants::default(),
        })
    }

    /// The columns of a view of this scope's tablespace.
    pub fn view_columns(&self, sql: &str) -> Result<Vec<Column>> {
        Ok(self.describe(*keyway_routing::parse_query(sql)?, &[])?.columns)
    }

    fn resolve(&self, query: Query, parameters: &[Parameter], bindings: Option<&Arc<Bindings>>) -> Result<Planned> {
        self.planner.resolve(query, &Resolver { scope: self, bindings }, parameters)
    }
}

/// What a plan reads of its tables.
struct Reads {
    /// Whether each is small, or is read by a few keys or indexed values. Then one thread is quickest.
    narrow: bool,
    /// How wide a row of them all together may be.
    row_bytes: usize,
}

impl Reads {
    fn of(plan: &LogicalPlan) -> Reads {
        let mut reads = Reads { narrow: true, row_bytes: 0 };
        _ = plan.apply(|step| {
            if let LogicalPlan::TableScan(scan) = step {
                let provider = source_as_provider(&scan.source).ok();
                let provider = provider.as_ref().and_then(|provider| provider.downcast_ref::<Provider>());
                reads.narrow &= provider.is_some_and(|provider| provider.is_narrow(&scan.filters));
                reads.row_bytes += provider.map_or(0, |provider| provider.row_bytes(scan.projection.as_deref()));
            }
            Ok(TreeNodeRecursion::Continue)
        });
        reads
    }
}

impl Plan {
    /// Gives the plan its values. False if a constant made from them is an error.
    pub fn bind<'a>(&mut self, values: impl Iterator<Item = &'a Value<'a>>, restriction: Restriction) -> bool {
        self.bindings.set(values.map(scalar), restriction);
        self.constants.evaluate(&self.bindings).is_ok()
    }
}
