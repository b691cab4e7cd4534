//! Rows that are read to their end before they are used: in memory while they are few, and then in a file.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SpillFile;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::SpillManager;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, SpillMetrics};
use futures::{StreamExt, TryStreamExt, stream};
use keyway_connectors::Rows;
use keyway_dialect::error;
use keyway_protocol::Result;

/// Of the rows in memory, and so of each file.
const HELD_BYTES: usize = 16 << 20;

/// All its batches have one schema.
#[derive(Clone)]
pub(crate) struct Spool {
    runtime: Arc<RuntimeEnv>,
    files: Vec<(SpillManager, Arc<dyn SpillFile>)>,
    held: Vec<RecordBatch>,
    bytes: usize,
}

impl Spool {
    pub fn new(runtime: &Arc<RuntimeEnv>) -> Spool {
        Spool { runtime: runtime.clone(), files: Vec::new(), held: Vec::new(), bytes: 0 }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.bytes += batch.get_array_memory_size();
        self.held.push(batch);
        if self.bytes > HELD_BYTES { self.spill() } else { Ok(()) }
    }

    /// Moves the rows in memory to a file.
    pub fn spill(&mut self) -> Result<()> {
        let (held, metrics) = (std::mem::take(&mut self.held), SpillMetrics::new(&ExecutionPlanMetricsSet::new(), 0));
        let Some(first) = held.first() else { return Ok(()) };
        let spill = SpillManager::new(self.runtime.clone(), metrics, first.schema());
        let file = spill.spill_record_batch_and_finish(&held, "a write").map_err(error)?;
        self.files.extend(file.map(|file| (spill, file)));
        self.bytes = 0;
        Ok(())
    }

    pub fn rows(self) -> Rows {
        let read = |(spill, file): (SpillManager, _)| {
            spill.read_spill_as_stream_unbuffered(file, None).map(|rows| rows.map_err(error)).map_err(error)
        };
        stream::iter(self.files).map(read).try_flatten().chain(stream::iter(self.held).map(Ok)).boxed()
    }
}
