//! From a parsed query to a physical plan, for one execution or for many.

mod afresh;
mod constants;
mod keys;
mod names;
mod order;
mod planner;
mod pool;
mod restraints;
mod sizes;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::sql::sqlparser::ast::Query;
use futures::StreamExt;
use keyway_connectors::inbox::Span;
use keyway_dialect::{BarrierExec, Names, Parameter, Planned, error, scalar};
use keyway_protocol::{Column, Result, Value};
use tokio::runtime::Handle;

pub(crate) use self::afresh::Afresh;
use self::constants::Constants;
pub(crate) use self::constants::constant_value;
use self::keys::{Tables, pass_keys};
use self::names::Resolver;
use self::order::order_joins;
pub(crate) use self::planner::Planner;
use self::planner::Style;
pub(crate) use self::pool::{Lease, Pool};
pub(crate) use self::restraints::unwatched;
use self::restraints::watch_joins;
pub(crate) use self::restraints::while_running;
pub use self::restraints::{ReserveExec, WHILE_RUNNING};
use crate::access::User;
use crate::activity::Tag;
use crate::dblink::{self, Links};
use crate::engine::Engine;
use crate::epoch::Epoch;
use crate::federation::{self, Nesting};
use crate::heading::Heading;
use crate::live::{Execution, LiveExec, gather};
use crate::partial::Partial;
use crate::peers::Batches;
use crate::running::Running;
use crate::scan::{Bindings, Provider, Restriction, ScanExec};
use crate::shortcut::{Lookups, Slices, Step};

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
    LiveExec::NAME,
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
    /// Whether parts of it run on other nodes.
    pub is_staged: bool,
    pub slices: Option<Slices>,
    /// Only a plan that is reused has them.
    pub steps: Option<Step>,
    /// Whether its operators would read whole tables in which its steps look rows up.
    pub needs_steps: bool,
    constants: Constants,
}

/// Everything besides the statement that a plan depends on.
#[derive(Clone)]
pub(crate) struct Scope {
    pub engine: Arc<Engine>,
    pub nesting: Nesting,
    pub epoch: Arc<Epoch>,
    pub planner: Arc<Planner>,
    pub user: User,
    pub links: Links,
    pub tablespace: Option<String>,
    pub partial: Option<Partial>,
    /// The changes that its reads see.
    pub transaction: std::sync::Weak<crate::write::Transaction>,
    /// Of a statement that has one before it runs. Its plan is not reused.
    pub tag: Option<Tag>,
    /// Of a query `WITH WINDOW`.
    pub window: Option<Span>,
}

impl Scope {
    pub fn describe(&self, query: Query, parameters: &[Parameter]) -> Result<Planned> {
        self.resolve(query, parameters, None)
    }

    /// Plans for one execution, with all values known.
    pub fn plan(&self, query: Query, values: &[Parameter], restriction: Restriction) -> Result<Plan> {
        self.plan_once(query, values, restriction, None)
    }

    /// Like [`Self::plan`], if the query passes a check once it is bound.
    pub fn plan_checked(
        &self,
        query: Query,
        values: &[Parameter],
        restriction: Restriction,
        check: impl FnOnce(&LogicalPlan) -> Result<()>,
    ) -> Result<Plan> {
        self.plan_bound(restriction, None, |bindings| {
            let planned = self.resolve(query, values, Some(bindings))?;
            check(&planned.plan).map(|()| planned)
        })
    }

    /// Like [`Self::plan`], for as little memory as can be.
    fn plan_frugally(&self, query: Query, values: &[Parameter], restriction: Restriction) -> Result<Plan> {
        self.plan_once(query, values, restriction, Some(Style::Frugal))
    }

    /// Plans with values left open. `None` where that fails, or where a plan made for the values would be better.
    pub fn plan_for_reuse(&self, query: Query, parameters: &[Parameter], restriction: Restriction) -> Option<Plan> {
        let bindings = Bindings::lenient(restriction, self.partial.clone());
        let planned = self.resolve(query, parameters, Some(&bindings)).ok().filter(|planned| planned.repeatable)?;
        let logical = self.planner.optimize(planned.plan).ok()?;
        let (logical, constants) =
            Constants::extract(logical, parameters.len(), planned.reads_clock, &bindings).ok()?;
        let logical = self.gather(logical, &bindings, Style::Serial).ok()?;
        let reads = Some(Reads::of(&logical.data)).filter(|reads| reads.narrow || reads.has_lookup)?;
        let plan = self.finish(logical, planned.columns, bindings, Style::Serial, &reads).ok()?;
        // A kept plan would take any prefix.
        Some(plan.bindings.secrecy()).filter(|secrecy| !secrecy.is_passing && !secrecy.key)?;
        let keeps_state = |node: &Arc<dyn ExecutionPlan>| {
            Ok(!REUSABLE.contains(&node.name()) || node.output_partitioning().partition_count() != 1)
        };
        let lookups = &mut Lookups::new((!reads.narrow).then(|| parameters.len() + constants.count()));
        let steps = Step::of(&plan.root, lookups).filter(|_| reads.row_bytes <= MAX_STEP_ROW);
        let is_worth_keeping = (reads.narrow || steps.is_some()) && !plan.root.exists(keeps_state).ok()?;
        is_worth_keeping.then_some(Plan { constants, steps, needs_steps: !reads.narrow, ..plan })
    }

    fn plan_once(
        &self,
        query: Query,
        values: &[Parameter],
        restriction: Restriction,
        style: Option<Style>,
    ) -> Result<Plan> {
        self.plan_bound(restriction, style, |bindings| self.resolve(query, values, Some(bindings)))
    }

    /// Plans for one execution what `bind` makes of this scope's tables.
    pub fn plan_with(
        &self,
        restriction: Restriction,
        bind: impl FnOnce(&dyn Names) -> Result<Planned>,
    ) -> Result<Plan> {
        self.plan_bound(restriction, None, |bindings| bind(&Resolver { scope: self, bindings: Some(bindings) }))
    }

    /// For statements that read no rows.
    pub fn names(&self) -> impl Names + Send + Sync {
        Resolver { scope: self, bindings: None }
    }

    fn plan_bound(
        &self,
        restriction: Restriction,
        style: Option<Style>,
        bind: impl FnOnce(&Arc<Bindings>) -> Result<Planned>,
    ) -> Result<Plan> {
        let bindings = Bindings::lenient(restriction, self.partial.clone());
        self.tag.iter().for_each(|tag| drop(bindings.tag(|| tag.clone())));
        bindings.join(&self.transaction);
        _ = self.window.map(|window| bindings.window.set(window));
        let planned = bind(&bindings)?;
        self.complete(self.planner.optimize(planned.plan).map_err(error)?, planned.columns, bindings, style)
    }

    /// Runs a plan that is optimised already.
    pub fn run(&self, logical: LogicalPlan, bindings: &Arc<Bindings>) -> Result<Batches> {
        let mut running = Running::start(&self.complete(logical, Vec::new(), bindings.clone(), None)?, false)?;
        Ok(futures::stream::poll_fn(move |cx| running.poll_next(cx).map(Result::transpose)).boxed())
    }

    pub fn execution(&self, bindings: &Arc<Bindings>) -> Execution {
        Execution { bindings: bindings.clone(), planner: self.planner.clone(), joins_at_sources: true }
    }

    fn complete(
        &self,
        logical: LogicalPlan,
        columns: Vec<Column>,
        bindings: Arc<Bindings>,
        style: Option<Style>,
    ) -> Result<Plan> {
        let logical = self.ordered(logical).map_err(error)?;
        let logical = self.gather(logical, &bindings, style.unwrap_or(Style::Parallel)).map_err(error)?;
        let reads = Reads::of(&logical.data);
        let style = style.unwrap_or(if reads.narrow { Style::Serial } else { Style::Parallel });
        let plan = self.finish(logical, columns, bindings, style, &reads)?;
        let root =
            if reads.live { pass_keys(plan.root.clone(), Tables::Live).map_err(error)? } else { plan.root.clone() };
        let peers = self.planner.others().filter(|_| matches!(style, Style::Parallel | Style::Frugal));
        let staged = peers.and_then(|peers| peers.stage(&root, plan.bindings.is_partial(), plan.bindings.deadline()));
        Ok(match staged {
            Some(root) => Plan { is_staged: true, root, ..plan },
            None if reads.narrow => Plan { root, ..plan },
            None => Plan { root: pass_keys(root, Tables::Deployed).map_err(error)?, ..plan },
        })
    }

    /// Estimates the inputs of joins that read many rows, and orders those joins.
    fn ordered(&self, logical: LogicalPlan) -> datafusion::common::Result<LogicalPlan> {
        if !logical.exists(|step| Ok(matches!(step, LogicalPlan::Join(_))))? || Reads::of(&logical).narrow {
            return Ok(logical);
        }
        sizes::rows(&logical);
        let ordered = order_joins(logical)?;
        if ordered.transformed { self.planner.trim(ordered.data) } else { Ok(ordered.data) }
    }

    /// The last changes to a logical plan. It is marked as transformed if it may compute for long without yielding.
    fn gather(
        &self,
        logical: LogicalPlan,
        bindings: &Arc<Bindings>,
        style: Style,
    ) -> datafusion::common::Result<Transformed<LogicalPlan>> {
        let execution = Execution { joins_at_sources: !matches!(style, Style::Frugal), ..self.execution(bindings) };
        watch_joins(logical, bindings)?.map_data(|logical| gather(logical, &execution))
    }

    fn finish(
        &self,
        watched: Transformed<LogicalPlan>,
        columns: Vec<Column>,
        bindings: Arc<Bindings>,
        style: Style,
        reads: &Reads,
    ) -> Result<Plan> {
        let calls_out = dblink::prepare(&watched.data) || federation::has_effects(&watched.data);
        let (root, context) = self.planner.physical(&watched.data, style, reads.row_bytes).map_err(error)?;
        let secrecy = bindings.secrecy();
        bindings.with(|_, restriction| secrecy.check_prefix(restriction))?;
        Ok(Plan {
            heading: Heading::new(columns),
            slices: Slices::of(&root),
            root,
            context,
            workers: self.planner.workers.clone(),
            bindings,
            may_not_yield: watched.transformed,
            calls_out,
            is_staged: false,
            steps: None,
            needs_steps: false,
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
    /// Whether any is so read, from which joins might find their way to the others.
    has_lookup: bool,
    /// How wide a row of them all together may be.
    row_bytes: usize,
    live: bool,
}

impl Reads {
    fn of(plan: &LogicalPlan) -> Reads {
        let mut reads = Reads { narrow: true, has_lookup: false, row_bytes: 0, live: false };
        let (mut scans, mut live) = (0, Vec::new());
        _ = plan.apply(|step| {
            scans += usize::from(matches!(step, LogicalPlan::TableScan(_)));
            if let LogicalPlan::TableScan(scan) = step
                && let Some(found) = LiveExec::of(scan)
            {
                live.push(found);
            } else if let LogicalPlan::TableScan(scan) = step {
                let is_narrow = Provider::of(scan, |table| table.is_narrow(&scan.filters)) == Some(true);
                reads.narrow &= is_narrow;
                reads.has_lookup |= is_narrow && !scan.filters.is_empty();
                reads.row_bytes += Provider::of(scan, |table| table.row_bytes(scan.projection.as_deref())).unwrap_or(0);
            }
            Ok(TreeNodeRecursion::Continue)
        });
        reads.narrow &= live.iter().all(|live| live.is_narrow(scans == 1));
        reads.row_bytes += live.iter().map(|live| live.row_bytes()).sum::<usize>();
        Reads { live: !live.is_empty(), ..reads }
    }
}

impl Plan {
    pub fn only_fetches(&self) -> bool {
        self.slices.as_ref().is_some_and(|slices| slices.scan.goes_by_key_alone()) && !self.constants.need_computing()
    }

    /// Gives the plan its values. False if a constant made from them is an error.
    pub fn bind<'a>(&mut self, values: impl Iterator<Item = &'a Value<'a>>, restriction: Restriction) -> bool {
        self.bindings.set(values.map(scalar), restriction);
        self.constants.evaluate(&self.bindings).is_ok()
    }
}
