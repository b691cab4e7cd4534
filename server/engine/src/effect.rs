//! A statement that does something, once, and ends in an update count, rows or both.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, ready};

use datafusion::arrow::array::RecordBatch;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use keyway_connectors::Rows;
use keyway_protocol::{Error, Result, SqlState};
use tokio::runtime::Handle;

use crate::heading::Heading;

/// What an effect has done.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The rows that it changed. A batch has a count for each of its statements.
    pub counts: Vec<u64>,
    /// With the arrays of the effect's heading.
    pub rows: Option<Rows>,
    pub warnings: Vec<Error>,
}

/// Tells whether an effect that is dropped, at a cancel or a timeout, may have taken place all the same.
#[derive(Clone, Default)]
pub(crate) struct Commitment(Arc<AtomicBool>);

/// Counts a statement's changes that commit by themselves, by `dblink` or a sub-query, which its failure does not undo.
#[derive(Clone, Default)]
pub(crate) struct SideEffects(Arc<AtomicUsize>);

/// It is polled on its session's thread, and dropping it stops it.
pub(crate) struct Effect {
    pub heading: Option<Arc<Heading>>,
    pub outcome: Outcome,
    work: Option<BoxFuture<'static, Result<Outcome>>>,
    commitment: Commitment,
    /// Its tasks and sockets belong here.
    workers: Handle,
}

impl Outcome {
    pub fn count(count: u64) -> Outcome {
        Outcome { counts: vec![count], ..Outcome::default() }
    }
}

impl Commitment {
    /// To be called before the step that cannot be undone.
    pub fn begin(&self) {
        self.0.store(true, SeqCst);
    }
}

impl SideEffects {
    pub fn begin(&self) {
        self.0.fetch_add(1, SeqCst);
    }

    /// For the error with which one that has begun ends, which says whether it did anything.
    pub fn fail(&self, failure: &Error) {
        if !admits_change(failure) {
            self.0.fetch_sub(1, SeqCst);
        }
    }

    /// The error to report for the statement.
    pub fn qualify(&self, cause: Error) -> Error {
        if self.0.load(SeqCst) == 0 || admits_change(&cause) {
            return cause;
        }
        SqlState::OUTCOME_UNKNOWN.error(format!("a passed statement or a sub-query may have taken effect: {cause}"))
    }
}

fn admits_change(failure: &Error) -> bool {
    matches!(failure.state(), SqlState::OUTCOME_UNKNOWN | SqlState::PARTLY_COMMITTED)
}

impl Effect {
    pub fn new<F: Future<Output = Result<Outcome>> + Send + 'static>(
        heading: Option<Arc<Heading>>,
        workers: &Handle,
        work: impl FnOnce(Commitment) -> F,
    ) -> Effect {
        let commitment = Commitment::default();
        let work = Some(work(commitment.clone()).boxed());
        Effect { heading, outcome: Outcome::default(), work, commitment, workers: workers.clone() }
    }

    pub fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<RecordBatch>>> {
        let _workers = self.workers.enter();
        if let Some(work) = &mut self.work {
            let outcome = ready!(work.poll_unpin(cx));
            self.work = None;
            self.outcome = outcome?;
        }
        let Some(rows) = &mut self.outcome.rows else { return Poll::Ready(Ok(None)) };
        let next = ready!(rows.poll_next_unpin(cx));
        self.outcome.rows.take_if(|_| next.is_none());
        Poll::Ready(next.transpose())
    }

    /// The error to report if it is dropped now, for `cause`.
    pub fn interrupted(&self, cause: Error) -> Error {
        match (self.commitment.0.load(SeqCst), &self.work) {
            (false, _) => cause,
            (true, Some(_)) => SqlState::OUTCOME_UNKNOWN.error(format!("the statement may have taken effect: {cause}")),
            (true, None) => SqlState::OUTCOME_UNKNOWN.error(format!("the statement has taken effect, but {cause}")),
        }
    }
}

impl Drop for Effect {
    fn drop(&mut self) {
        let _workers = self.workers.enter();
        (self.work, self.outcome.rows) = (None, None);
    }
}
