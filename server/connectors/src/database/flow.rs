//! Turns work that gives batches one after another into a stream, with no task or channel between them.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use arrow::array::RecordBatch;
use futures::future::{BoxFuture, poll_fn};
use futures::{FutureExt, Stream, StreamExt};
use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::Rows;

/// A result that is dropped near its end may finish within these limits, which saves its client.
const GRACE: Duration = Duration::from_millis(100);
const GRACE_BATCHES: usize = 2;

/// Where the work puts its batches.
#[derive(Clone, Default)]
pub struct Outlet(Arc<Mutex<Option<RecordBatch>>>);

impl Outlet {
    /// Ends when the reader asks for more.
    pub async fn give(&self, batch: RecordBatch) {
        *self.0.lock() = Some(batch);
        poll_fn(|_| if self.0.lock().is_some() { Poll::Pending } else { Poll::Ready(()) }).await;
    }
}

/// Work ends with its last batch, if it still has one: so its client is back in the pool before that is read.
pub type Last = Result<Option<RecordBatch>>;

struct Flow {
    outlet: Outlet,
    work: Option<BoxFuture<'static, Last>>,
    /// Known once a batch has been given.
    runtime: Option<Handle>,
}

pub fn flow<F: Future<Output = Last> + Send + 'static>(work: impl FnOnce(Outlet) -> F) -> Rows {
    let outlet = Outlet::default();
    Flow { work: Some(work(outlet.clone()).boxed()), outlet, runtime: None }.boxed()
}

impl Stream for Flow {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(work) = &mut self.work else { return Poll::Ready(None) };
        if let Poll::Ready(last) = work.poll_unpin(context) {
            self.work = None;
            return Poll::Ready(last.transpose());
        }
        let Some(batch) = self.outlet.0.lock().take() else { return Poll::Pending };
        self.runtime.get_or_insert_with(Handle::current);
        Poll::Ready(Some(Ok(batch)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, self.work.is_none().then_some(0))
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        let (Some(work), Some(runtime)) = (self.work.take(), self.runtime.take()) else { return };
        let mut rest = Flow { outlet: self.outlet.clone(), work: Some(work), runtime: None };
        runtime.spawn(async move {
            _ = timeout(GRACE, rest.by_ref().take(GRACE_BATCHES + 1).count()).await;
            drop(rest.work.take());
        });
    }
}

pub fn timed_out(seconds: u32) -> Error {
    SqlState::TIMEOUT.error(format!("the statement was stopped after {seconds} s (query_timeout)"))
}

/// Drops the rows, and so stops their statement, after some seconds: also if nobody is reading. 0 is never.
pub fn within(seconds: u32, rows: Rows) -> Rows {
    if seconds == 0 {
        return rows;
    }
    flow(|outlet| async move {
        let deadline = Instant::now() + Duration::from_secs(seconds.into());
        let (rows, mut watchdog) = (Arc::new(Mutex::new(Some(rows))), JoinSet::new());
        loop {
            let next = poll_fn(|context| match &mut *rows.lock() {
                Some(rows) => rows.poll_next_unpin(context).map(|next| Some((next, rows.size_hint().1 == Some(0)))),
                None => Poll::Ready(None),
            });
            let (next, ended) = timeout_at(deadline, next).await.ok().flatten().ok_or_else(|| timed_out(seconds))?;
            let batch = match next.transpose()? {
                Some(batch) if !ended => batch,
                last => return Ok(last),
            };
            if watchdog.is_empty() {
                let rows = rows.clone();
                watchdog.spawn(sleep_until(deadline).map(move |()| *rows.lock() = None));
            }
            outlet.give(batch).await;
        }
    })
}
