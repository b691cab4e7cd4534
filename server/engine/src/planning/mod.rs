//! From a parsed query to a physical plan, for one execution or for many.

mod afresh;
mod keys;
mod order;
mod reads;
mod sizes;

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::sql::sqlparser::ast::Query;
use futures::StreamExt;
use keyway_dialect::{BarrierExec, Names, Parameter, Planned, Watch, error, watched_plan};
use keyway_protocol::{Column, Result};

pub(crate) use self::afresh::Afresh;
use self::keys::{Tables, pass_keys};
use self::order::order_joins;
use self::reads::Reads;
use crate::bindings::{Bindings, Restriction};
use crate::dblink;
use crate::heading::Heading;
use crate::live::{Execution, LiveExec, gather};
use crate::peers::Batches;
use crate::plan::{Constants, Plan, Running};
use crate::planner::{ReserveExec, Style, watch_joins};
use crate::scan::ScanExec;
use crate::scope::Scope;
use crate::shortcut::{Lookups, Slices, Step};
use crate::supply;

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

pub(crate) fn describe(scope: &Scope, query: Query, parameters: &[Parameter]) -> Result<Planned> {
    resolve(scope, query, parameters, None)
}

/// Plans for one execution, with all values known.
pub(crate) fn plan(scope: &Scope, query: Query, values: &[Parameter], restriction: Restriction) -> Result<Plan> {
    plan_once(scope, query, values, restriction, None)
}

/// Like [`plan`], if the query passes a check once it is bound.
pub(crate) fn plan_checked(
    scope: &Scope,
    query: Query,
    values: &[Parameter],
    restriction: Restriction,
    check: impl FnOnce(&LogicalPlan) -> Result<()>,
) -> Result<Plan> {
    plan_bound(scope, restriction, None, |bindings| {
        let planned = resolve(scope, query, values, Some(bindings))?;
        check(&planned.plan).map(|()| planned)
    })
}

/// Plans with values left open. `None` where that fails, or where a plan made for the values would be better.
pub(crate) fn plan_for_reuse(
    scope: &Scope,
    query: Query,
    parameters: &[Parameter],
    restriction: Restriction,
) -> Option<Plan> {
    let bindings = Bindings::lenient(restriction, scope.partial.clone());
    let planned = resolve(scope, query, parameters, Some(&bindings)).ok().filter(|planned| planned.repeatable)?;
    let logical = scope.planner.optimize(planned.plan).ok()?;
    let watch = Arc::default();
    let (logical, constants) =
        Constants::extract(logical, parameters.len(), planned.reads_clock, &bindings, &watch).ok()?;
    let logical = gathered(scope, logical, &bindings, watch, Style::Serial).ok()?;
    let reads = Some(Reads::of(&logical.plan)).filter(|reads| reads.narrow || reads.has_lookup)?;
    let plan = finish(scope, logical, planned.columns, bindings, Style::Serial, &reads).ok()?;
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
    scope: &Scope,
    query: Query,
    values: &[Parameter],
    restriction: Restriction,
    style: Option<Style>,
) -> Result<Plan> {
    plan_bound(scope, restriction, style, |bindings| resolve(scope, query, values, Some(bindings)))
}

/// Plans for one execution what `bind` makes of the scope's tables.
pub(crate) fn plan_with(
    scope: &Scope,
    restriction: Restriction,
    bind: impl FnOnce(&dyn Names) -> Result<Planned>,
) -> Result<Plan> {
    plan_bound(scope, restriction, None, |bindings| bind(&*(scope.resolve)(scope, Some(bindings))))
}

fn plan_bound(
    scope: &Scope,
    restriction: Restriction,
    style: Option<Style>,
    bind: impl FnOnce(&Arc<Bindings>) -> Result<Planned>,
) -> Result<Plan> {
    let bindings = Bindings::lenient(restriction, scope.partial.clone());
    scope.tag.iter().for_each(|tag| drop(bindings.tag(|| tag.clone())));
    bindings.join(&scope.transaction);
    _ = scope.window.map(|window| bindings.window.set(window));
    let planned = bind(&bindings)?;
    complete(scope, scope.planner.optimize(planned.plan).map_err(error)?, planned.columns, bindings, style)
}

/// Runs a plan that is optimised already.
pub(crate) fn run(scope: &Scope, logical: LogicalPlan, bindings: &Arc<Bindings>) -> Result<Batches> {
    let mut running = Running::start(&complete(scope, logical, Vec::new(), bindings.clone(), None)?, false)?;
    Ok(futures::stream::poll_fn(move |cx| running.poll_next(cx).map(Result::transpose)).boxed())
}

fn complete(
    scope: &Scope,
    logical: LogicalPlan,
    columns: Vec<Column>,
    bindings: Arc<Bindings>,
    style: Option<Style>,
) -> Result<Plan> {
    let logical = ordered(scope, logical).map_err(error)?;
    let logical =
        gathered(scope, logical, &bindings, Arc::default(), style.unwrap_or(Style::Parallel)).map_err(error)?;
    let reads = Reads::of(&logical.plan);
    let style = style.unwrap_or(if reads.narrow { Style::Serial } else { Style::Parallel });
    let plan = finish(scope, logical, columns, bindings, style, &reads)?;
    let root = if reads.live { pass_keys(plan.root.clone(), Tables::Live).map_err(error)? } else { plan.root.clone() };
    let peers = scope.planner.others().filter(|_| matches!(style, Style::Parallel | Style::Frugal(_)));
    let staged = peers.and_then(|peers| peers.stage(&root, plan.bindings.is_partial(), plan.bindings.deadline()));
    Ok(match staged {
        Some(root) => Plan { is_staged: true, root, ..plan },
        None if reads.narrow => Plan { root, ..plan },
        None => Plan { root: pass_keys(root, Tables::Deployed).map_err(error)?, ..plan },
    })
}

/// Estimates the inputs of joins that read many rows, and orders those joins.
fn ordered(scope: &Scope, logical: LogicalPlan) -> datafusion::common::Result<LogicalPlan> {
    if !logical.exists(|step| Ok(matches!(step, LogicalPlan::Join(_))))? || Reads::of(&logical).narrow {
        return Ok(logical);
    }
    sizes::rows(&logical);
    let ordered = order_joins(logical)?;
    if ordered.transformed { scope.planner.trim(ordered.data) } else { Ok(ordered.data) }
}

/// A logical plan after its last changes.
struct Gathered {
    plan: LogicalPlan,
    watch: Arc<Watch>,
    is_costly: bool,
    has_join_filter: bool,
}

fn gathered(
    scope: &Scope,
    logical: LogicalPlan,
    bindings: &Arc<Bindings>,
    watch: Arc<Watch>,
    style: Style,
) -> datafusion::common::Result<Gathered> {
    let is_frugal = matches!(style, Style::Frugal(_));
    let execution = Execution { is_frugal, watch: Some(watch.clone()), ..scope.execution(bindings) };
    let (logical, is_costly) = watched_plan(logical, &watch)?;
    let joined = watch_joins(logical, &watch)?;
    Ok(Gathered { plan: gather(joined.data, &execution)?, watch, is_costly, has_join_filter: joined.transformed })
}

fn finish(
    scope: &Scope,
    Gathered { plan, watch, is_costly, has_join_filter }: Gathered,
    columns: Vec<Column>,
    bindings: Arc<Bindings>,
    style: Style,
    reads: &Reads,
) -> Result<Plan> {
    let calls_out = dblink::prepare(&plan) || supply::has_effects(&plan);
    let (root, context) = scope.planner.physical(&plan, style, reads.row_bytes, &watch).map_err(error)?;
    let secrecy = bindings.secrecy();
    bindings.with(|_, restriction| secrecy.check_prefix(restriction))?;
    Ok(Plan {
        heading: Heading::new(columns),
        slices: Slices::of(&root),
        root,
        context,
        workers: scope.planner.workers.clone(),
        bindings,
        watch,
        is_costly,
        may_not_yield: is_costly || has_join_filter,
        calls_out,
        is_staged: false,
        steps: None,
        needs_steps: false,
        constants: Constants::default(),
    })
}

fn resolve(scope: &Scope, query: Query, parameters: &[Parameter], bindings: Option<&Arc<Bindings>>) -> Result<Planned> {
    scope.planner.resolve(query, &*(scope.resolve)(scope, bindings), parameters)
}
