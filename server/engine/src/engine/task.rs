//! The engine's part in queries that other nodes coordinate. Those have checked the user's access.

use std::sync::Arc;

use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt};
use keyway_catalog::Checksum;
use keyway_dialect::{Settings, Watch, error, read_function, watched_function};
use keyway_protocol::{Result, SqlState};

use super::Engine;
use crate::batches::BatchSize;
use crate::memory::Share;
use crate::peers::Batches;
use crate::planner::{WHILE_RUNNING, while_running};
use crate::scan::{ScanExec, StoredTable};

/// Makes the engine's own parts of a stage. Dropping it stops those that would not yield.
pub struct Task {
    engine: Arc<Engine>,
    watch: Arc<Watch>,
}

impl Task {
    pub fn new(engine: &Arc<Engine>, context: &TaskContext) -> Task {
        let task = Task { engine: engine.clone(), watch: Arc::default() };
        Share::count_text(context, &task.watch);
        task
    }

    /// From [`ScanExec::to_bytes`].
    pub fn scan(&self, bytes: &[u8]) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(self.engine.scan(bytes, &self.watch)?))
    }

    /// One of the dialect's functions, or the one named [`WHILE_RUNNING`].
    pub fn function(&self, name: &str, bytes: &[u8]) -> datafusion::common::Result<Arc<ScalarUDF>> {
        if name == WHILE_RUNNING {
            return Ok(while_running(&self.watch).into());
        }
        read_function(name, bytes).map(|function| watched_function(&function, &self.watch).unwrap_or(function))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.watch.stop();
    }
}

impl Engine {
    /// The rows that another node's scan fetches. They are never fetched onwards, so no request goes round in circles.
    pub fn serve_scan(&self, bytes: &[u8]) -> Result<Batches> {
        let scan = self.scan(bytes, &Watch::drawing_on(&Share::pool(&self.runtime)))?;
        if let Some(partition) = scan.lacking() {
            let message = format!("node {} no longer holds partition {partition}", self.options.node);
            return Err(SqlState::NODE_UNAVAILABLE.error(message));
        }
        Ok(scan.stream(0).map_err(error)?.map_err(error).boxed())
    }

    /// For a stage, which shares the node's memory for queries.
    pub fn task_context(&self, size: BatchSize) -> Result<Arc<TaskContext>> {
        self.planner(&[], Settings::default())?.task_context(size).map_err(error)
    }

    fn scan(&self, bytes: &[u8], watch: &Arc<Watch>) -> Result<ScanExec> {
        ScanExec::from_bytes(bytes, &|version, name| self.table(version, name), self.peers.get().cloned(), watch)
    }

    /// A table of any version that this node has, current or not.
    fn table(&self, version: &Checksum, name: &str) -> Result<Arc<StoredTable>> {
        let (version, epoch) = (self.catalog.version(version)?, self.epochs.present());
        let place = version.manifest.tables.iter().position(|table| table.name == name);
        let place = place.ok_or_else(|| SqlState::INTERNAL.error(format!("the version has no table {name:?}")))?;
        let open = epoch.serving(&version).and_then(|tablespace| tablespace.table(name)).cloned();
        Ok(open.unwrap_or_else(|| StoredTable::new(version, place).into()))
    }
}
