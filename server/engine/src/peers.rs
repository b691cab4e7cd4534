//! What the engine needs of the other nodes of its cluster.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::physical_plan::ExecutionPlan;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use keyway_catalog::Version;
use keyway_protocol::Result;

/// A result up to this size arrives whole or not at all.
const AHEAD_BYTES: usize = 256 << 10;

/// Rows from another node, or for one. Dropping them stops the work.
pub type Batches = BoxStream<'static, Result<RecordBatch>>;

pub trait Peers: Send + Sync {
    fn is_alone(&self) -> bool;

    /// The nodes to fetch a partition from, best first. This one is among them only if the partition has come to it
    /// since `version` was taken. `table` is a place among the manifest's tables.
    fn holders(&self, version: &Version, table: usize, partition: u32) -> Vec<String>;

    /// What [`crate::Engine::serve_scan`] gives on a node.
    fn fetch(&self, node: &str, scan: Vec<u8>) -> Batches;

    /// The plan as stages on several nodes, unless it is better run here. With `partial`, some partitions may be
    /// out of reach, and a node that takes longer than `deadline` to take its stages fails the plan.
    fn stage(
        &self,
        root: &Arc<dyn ExecutionPlan>,
        partial: bool,
        deadline: Option<Duration>,
    ) -> Option<Arc<dyn ExecutionPlan>>;
}

/// Holds the first rows back, so that a node which is lost among them fails a read that can still be made again.
pub async fn read_ahead(mut rows: Batches) -> Result<Batches> {
    let (mut first, mut bytes) = (Vec::new(), 0);
    while bytes < AHEAD_BYTES {
        let Some(batch) = rows.try_next().await? else { return Ok(stream::iter(first).boxed()) };
        let sizes =
            batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(AHEAD_BYTES));
        bytes += batch.num_rows() + sizes.sum::<usize>();
        first.extend((batch.num_rows() > 0).then_some(Ok(batch)));
    }
    Ok(stream::iter(first).chain(rows).boxed())
}
