//! DataFusion, set up for one zone, user and dialect.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigNonZeroUsize;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::sqlparser::ast::Query;
use keyway_dialect::{Names, Parameter, Planned, Settings};

#[derive(Clone, Copy)]
pub(super) enum Style {
    /// One partition, on the thread that polls it.
    Serial,
    Parallel,
    /// For little memory: merge joins, which can spill, and few and small batches under way.
    Frugal,
}

const FRUGAL_BATCH_ROWS: usize = 1024;

pub(crate) struct Planner {
    settings: Settings,
    /// For each style.
    states: [(SessionState, Arc<TaskContext>); 3],
}

impl Planner {
    pub fn new(settings: Settings, runtime: &Arc<RuntimeEnv>) -> keyway_protocol::Result<Planner> {
        let base = keyway_dialect::builder(&settings)?.with_runtime_env(runtime.clone()).build();
        let states = [Style::Serial, Style::Parallel, Style::Frugal].map(|style| {
            let mut state = base.clone();
            let options = state.config_mut().options_mut();
            // No scan uses dynamic filters, and a plan that holds them cannot be run again.
            options.optimizer.enable_dynamic_filter_pushdown = false;
            options.optimizer.enable_topk_dynamic_filter_pushdown = false;
            options.optimizer.enable_join_dynamic_filter_pushdown = false;
            options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
            // Each sort holds this back for merging, however little it sorts.
            options.execution.sort_spill_reservation_bytes = 1 << 20;
            match style {
                Style::Serial => options.execution.target_partitions = 1,
                Style::Parallel => {}
                Style::Frugal => {
                    options.optimizer.prefer_hash_join = false;
                    // DataFusion plans a merge join only for several partitions.
                    options.execution.target_partitions = 2;
                    options.optimizer.enable_round_robin_repartition = false;
                    options.execution.batch_size =
                        ConfigNonZeroUsize::try_new(FRUGAL_BATCH_ROWS).expect("it is not zero");
                }
            }
            let context = state.task_ctx();
            (state, context)
        });
        Ok(Planner { settings, states })
    }

    fn state(&self) -> &SessionState {
        &self.states[Style::Serial as usize].0
    }

    pub(super) fn resolve(
        &self,
        query: Query,
        names: &dyn Names,
        parameters: &[Parameter],
    ) -> keyway_protocol::Result<Planned> {
        keyway_dialect::plan(self.state(), query, names, parameters, &self.settings)
    }

    pub(super) fn optimize(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        self.state().optimizer().optimize(plan, self.state(), |_, _| ())
    }

    pub(super) fn physical(
        &self,
        plan: &LogicalPlan,
        style: Style,
    ) -> Result<(Arc<dyn ExecutionPlan>, Arc<TaskContext>)> {
        let (state, context) = &self.states[style as usize];
        // Planning is asynchronous only for providers that do I/O, and ours do none.
        let planning = tokio::task::unconstrained(state.query_planner().create_physical_plan(plan, state));
        Ok((futures::executor::block_on(planning)?, context.clone()))
    }
}
