//! A plan's operators, while they run.

use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use futures::StreamExt;
use keyway_dialect::error;
use keyway_protocol::Result;
use tokio::runtime::Handle;

use crate::memory::Share;
use crate::plan::Plan;
use crate::scan::Bindings;

/// Dropping it stops them.
pub(crate) struct Running {
    rows: SendableRecordBatchStream,
    /// Tasks that the operators start go here.
    workers: Handle,
    bindings: Arc<Bindings>,
    /// Whether the plan may not yield, and has not ended.
    must_be_stopped: bool,
    /// Of a plan that runs only once.
    last_use: Option<Arc<TaskContext>>,
}

impl Running {
    /// A reused plan runs as a copy, which leaves its own operators unused.
    pub fn start(plan: &Plan, as_copy: bool) -> Result<Running> {
        let _workers = plan.workers.enter();
        let root = if as_copy { reset_plan_states(plan.root.clone()) } else { Ok(plan.root.clone()) };
        let rows = root.and_then(|root| execute_stream(root, plan.context.clone())).map_err(error)?;
        let mut running = Running::of(plan, rows);
        running.last_use.take_if(|_| as_copy);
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
        let (workers, bindings) = (plan.workers.clone(), plan.bindings.clone());
        Running { rows, workers, bindings, must_be_stopped: plan.may_not_yield, last_use: Some(plan.context.clone()) }
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<RecordBatch>>> {
        let _workers = self.workers.enter();
        let next = self.rows.poll_next_unpin(cx);
        if let Poll::Ready(None) = next {
            self.must_be_stopped = false;
        }
        next.map(|batch| batch.transpose().map_err(|cause| self.bindings.secrecy().discreet(error(cause))))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.must_be_stopped {
            self.bindings.stop();
        }
        self.last_use.iter().for_each(|context| Share::of(context).close());
    }
}
