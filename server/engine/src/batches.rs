//! How many rows a plan's batches have.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::common::Result;
use datafusion::common::config::ConfigNonZeroUsize;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{TryStreamExt, stream};

use crate::memory::Memory;

const ROWS: usize = 8192;
/// DataFusion bounds batches in rows, so wide rows get fewer.
const BYTES: usize = 16 << 20;
const FRUGAL_ROWS: usize = 1024;
/// The least that a row is taken for, as the width of live and computed text is not known.
const FRUGAL_ROW_BYTES: usize = 256;
/// A sort merges eight files at once and reserves four batches for each, whatever others need.
const MERGED_BATCHES: usize = 32;

/// Each node that runs a part of a plan works the rows out from its own memory.
#[derive(Clone, Copy)]
pub struct BatchSize {
    pub most_rows: usize,
    /// What each row asks of `--query-memory`.
    pub row_memory: usize,
}

impl BatchSize {
    /// The merges of all partitions leave half of the memory to what follows them, which may need it once rows are out
    /// and the query can no longer be run again.
    pub(crate) fn usual(row_bytes: usize, partitions: usize) -> BatchSize {
        BatchSize::new(ROWS, row_bytes.max(1), 2 * partitions)
    }

    pub(crate) fn frugal(row_bytes: usize) -> BatchSize {
        BatchSize::new(FRUGAL_ROWS, row_bytes.max(FRUGAL_ROW_BYTES), 16)
    }

    /// Keeps a merge to one of so many parts of the memory.
    fn new(rows: usize, row_bytes: usize, parts: usize) -> BatchSize {
        BatchSize { most_rows: rows.min(BYTES / row_bytes), row_memory: row_bytes * MERGED_BATCHES * parts }
    }

    pub fn of(context: &TaskContext) -> BatchSize {
        *context.session_config().get_extension().expect("each plan has one")
    }

    pub(crate) fn set(self, state: &mut SessionState) -> Result<()> {
        let rows = (Memory::of(state.runtime_env()).query_limit / self.row_memory.max(1)).min(self.most_rows);
        state.config_mut().options_mut().execution.batch_size = ConfigNonZeroUsize::try_new(rows.max(1))?;
        state.config_mut().set_extension(Arc::new(self));
        Ok(())
    }
}

/// Divides a table's batches for a plan with small ones. Any other takes them as they come, which saves a copy.
pub(crate) fn sized_for(context: &TaskContext, batches: SendableRecordBatchStream) -> SendableRecordBatchStream {
    let most = context.session_config().batch_size();
    if most > FRUGAL_ROWS {
        return batches;
    }
    let pieces = move |batch: RecordBatch| {
        stream::iter((0..batch.num_rows()).step_by(most).map(move |first| piece(&batch, first, most)))
    };
    Box::pin(RecordBatchStreamAdapter::new(batches.schema(), batches.map_ok(pieces).try_flatten()))
}

/// A copy, as operators would reserve the whole batch for each slice of it.
fn piece(batch: &RecordBatch, first: usize, most: usize) -> Result<RecordBatch> {
    let rows = most.min(batch.num_rows() - first);
    if rows == batch.num_rows() || batch.num_columns() == 0 {
        return Ok(batch.slice(first, rows));
    }
    Ok(take_record_batch(batch, &UInt32Array::from_iter_values(first as u32..(first + rows) as u32))?)
}
