//! A plan's operators, while they run.

use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use futures::StreamExt;
use keyway_dialect::{Watch, error};
use keyway_protocol::Result;
use tokio::runtime::Handle;

use super::Plan;
use crate::bindings::Bindings;
use crate::memory::Share;

/// Only a window gives a longer batch: all of its rows, which it no longer reserves.
const LONGEST_BATCH: usize = 1 << 16;

/// Dropping it stops them.
pub(crate) struct Running {
    rows: SendableRecordBatchStream,
    /// Tasks that the operators start go here.
    workers: Handle,
    bindings: Arc<Bindings>,
    watch: Arc<Watch>,
    /// Whether the plan may not yield, and may have a task that still computes.
    must_be_stopped: bool,
    context: Arc<TaskContext>,
    /// Whether its plan may run again.
    is_copy: bool,
    /// For the latest batch, which a slow client may leave unread.
    handed_out: Option<MemoryReservation>,
}

impl Running {
    /// A reused plan runs as a copy, which leaves its own operators unused.
    pub fn start(plan: &Plan, as_copy: bool) -> Result<Running> {
        let _workers = plan.workers.enter();
        let root = if as_copy { reset_plan_states(plan.root.clone()) } else { Ok(plan.root.clone()) };
        let rows = root.and_then(|root| execute_stream(root, plan.context.clone())).map_err(error)?;
        let mut running = Running::of(plan, rows);
        running.is_copy = as_copy;
        Ok(running)
    }

    /// Rows that come of running a plan. If that may not yield, a worker does it, so that the caller stays free to
    /// notice a cancel or a timeout.
    pub fn of(plan: &Plan, mut rows: SendableRecordBatchStream) -> Running {
        if plan.may_not_yield {
            let mut channel = RecordBatchReceiverStream::builder(rows.schema(), 1);
            let (sender, mut source) = (channel.tx(), rows);
            let forward = async move {
                while let Some(batch) = source.next().await {
                    let failed = batch.is_err();
                    if sender.send(batch).await.is_err() || failed {
                        break;
                    }
                }
                Ok(())
            };
            channel.spawn_on(forward, &plan.workers);
            rows = channel.build();
        }
        let (workers, bindings, context) = (plan.workers.clone(), plan.bindings.clone(), plan.context.clone());
        let (watch, must_be_stopped) = (plan.watch.clone(), plan.may_not_yield);
        Running { rows, workers, bindings, watch, must_be_stopped, context, is_copy: false, handed_out: None }
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<RecordBatch>>> {
        let _workers = self.workers.enter();
        self.handed_out = None;
        let next = self.rows.poll_next_unpin(cx);
        match &next {
            Poll::Ready(None) => self.must_be_stopped &= !self.is_copy,
            Poll::Ready(Some(Ok(rows))) if rows.num_rows() > LONGEST_BATCH => {
                let reservation = MemoryConsumer::new("Result").register(self.context.memory_pool());
                self.handed_out.insert(reservation).grow(get_record_batch_memory_size(rows));
            }
            _ => {}
        }
        next.map(|batch| batch.transpose().map_err(|cause| self.bindings.secrecy().discreet(error(cause))))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.must_be_stopped {
            self.watch.stop();
        }
        if !self.is_copy {
            Share::of(&self.context).close();
        }
    }
}
