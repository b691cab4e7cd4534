//! DataFusion, set up for one zone, user and dialect.

mod restraints;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::OptimizerRule;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::sqlparser::ast::Query;
use keyway_dialect::{Names, Parameter, Planned, Settings, Watch};
use tokio::runtime::Handle;

use self::restraints::restrain;
pub use self::restraints::{ReserveExec, WHILE_RUNNING};
pub(crate) use self::restraints::{unwatched, watch_joins, while_running};
use crate::batches::BatchSize;
use crate::memory::Share;
use crate::peers::Peers;

#[derive(Clone, Copy)]
pub(crate) enum Style {
    /// One partition, on the thread that polls it.
    Serial,
    Parallel,
    /// Parallel, but on this node alone, whose scans fetch what they lack.
    Unstaged,
    /// For little memory: merge joins and whole sorts, which can spill, and few and small batches under way. It has the
    /// width of the computed text that an earlier plan has joined.
    Frugal(usize),
}

const SHARED_JOIN_ROWS: usize = 4_000_000;

type Physical = (Arc<dyn ExecutionPlan>, Arc<TaskContext>);

pub(crate) struct Planner {
    pub settings: Settings,
    pub workers: Handle,
    pub peers: Option<Arc<dyn Peers>>,
    state: SessionState,
}

impl Planner {
    pub fn new(
        settings: Settings,
        runtime: &Arc<RuntimeEnv>,
        workers: Handle,
        peers: Option<Arc<dyn Peers>>,
    ) -> keyway_protocol::Result<Planner> {
        let mut state = keyway_dialect::builder(&settings)?.with_runtime_env(runtime.clone()).build();
        let options = state.config_mut().options_mut();
        // No scan uses dynamic filters, and a plan that holds them cannot be run again.
        options.optimizer.enable_dynamic_filter_pushdown = false;
        options.optimizer.enable_topk_dynamic_filter_pushdown = false;
        options.optimizer.enable_join_dynamic_filter_pushdown = false;
        options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        // Each sort holds this back for merging, however little it sorts.
        options.execution.sort_spill_reservation_bytes = 1 << 20;
        Ok(Planner { settings, workers, peers, state })
    }

    /// `None` while the node is alone.
    pub fn others(&self) -> Option<&Arc<dyn Peers>> {
        self.peers.as_ref().filter(|peers| !peers.is_alone())
    }

    pub fn task_context(&self, size: BatchSize) -> Result<Arc<TaskContext>> {
        let mut state = self.state.clone();
        size.set(&mut state)?;
        Ok(Share::context(&state))
    }

    pub fn resolve(
        &self,
        query: Query,
        names: &dyn Names,
        parameters: &[Parameter],
    ) -> keyway_protocol::Result<Planned> {
        keyway_dialect::plan(&self.state, query, names, parameters, &self.settings)
    }

    pub fn optimize(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = self.state.optimizer().optimize(plan, &self.state, |_, _| ());
        #[cfg(feature = "search")]
        let plan = plan.and_then(crate::scan::ask_for_leaders);
        plan
    }

    /// Drops the columns that nothing needs.
    pub fn trim(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(OptimizeProjections::new().rewrite(plan, &self.state)?.data)
    }

    /// For planning, which is not asynchronous. The work must bound its own wait.
    pub fn wait<T: Send + 'static>(
        &self,
        work: impl Future<Output = keyway_protocol::Result<T>> + Send + 'static,
    ) -> keyway_protocol::Result<T> {
        let (sender, done) = std::sync::mpsc::channel();
        self.workers.spawn(async move { sender.send(work.await).is_ok() });
        done.recv().map_err(|_| keyway_protocol::SqlState::INTERNAL.error("a statement could not be described"))?
    }

    /// For calls outside a plan, with a share of memory of their own.
    pub fn watch(&self) -> Arc<Watch> {
        Watch::drawing_on(&Share::pool(self.runtime()))
    }

    pub fn runtime(&self) -> &Arc<RuntimeEnv> {
        self.state.runtime_env()
    }

    /// For a part of a plan that is run by itself.
    pub fn serial(&self, plan: &LogicalPlan, is_frugal: bool) -> Result<Physical> {
        let size = if is_frugal { BatchSize::frugal(0) } else { BatchSize::usual(0, 1) };
        self.sized(plan, Style::Serial, size, &Arc::default())
    }

    /// `row_bytes` is how wide a row of the plan's tables, all joined, may be.
    pub fn physical(&self, plan: &LogicalPlan, style: Style, row_bytes: usize, watch: &Arc<Watch>) -> Result<Physical> {
        let size = match style {
            Style::Serial => BatchSize::usual(row_bytes, 1),
            Style::Parallel | Style::Unstaged => BatchSize::usual(row_bytes, self.state.config().target_partitions()),
            Style::Frugal(computed_bytes) => BatchSize::frugal(row_bytes + computed_bytes),
        };
        self.sized(plan, style, size, watch)
    }

    fn sized(&self, plan: &LogicalPlan, style: Style, size: BatchSize, watch: &Arc<Watch>) -> Result<Physical> {
        let mut state = self.state.clone();
        size.set(&mut state)?;
        state.config_mut().set_extension(watch.clone());
        let options = state.config_mut().options_mut();
        match style {
            Style::Serial => options.execution.target_partitions = 1,
            // Stages begin where DataFusion divides rows or merges them.
            Style::Parallel if options.execution.target_partitions == 1 && self.others().is_some() => {
                options.execution.target_partitions = 2;
            }
            // Dividing the large side of a join among cores costs more than one core's work on such a small side.
            Style::Parallel | Style::Unstaged if self.others().is_none() => {
                let rows = (SHARED_JOIN_ROWS / options.execution.target_partitions).max(1 << 17);
                options.optimizer.hash_join_single_partition_threshold_rows = rows;
                options.optimizer.hash_join_single_partition_threshold = 32 * rows;
            }
            Style::Parallel | Style::Unstaged => {}
            Style::Frugal(_) => {
                options.optimizer.prefer_hash_join = false;
                // DataFusion plans a merge join only for several partitions.
                options.execution.target_partitions = 2;
                options.optimizer.enable_round_robin_repartition = false;
                // Joining small batches may take a little more memory, just when a sort can no longer spill for it.
                options.execution.sort_in_place_threshold_bytes = 0;
            }
        }
        // Planning is asynchronous only for providers that do I/O, and ours do none.
        let planning = tokio::task::unconstrained(state.query_planner().create_physical_plan(plan, &state));
        let root = restrain(futures::executor::block_on(planning)?, matches!(style, Style::Frugal(_)))?;
        let context = Share::context(&state);
        Share::count_text(&context, watch);
        Ok((root, context))
    }
}
