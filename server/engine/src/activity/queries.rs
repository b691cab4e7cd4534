//! The statements that run. One is entered when it is costly or outlasts its first step, so a plain lookup never is.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Context;
use std::time::{Duration, Instant, SystemTime};

use futures::StreamExt;
use futures::task::AtomicWaker;
use keyway_protocol::{Error, Result, SqlState, Value};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use crate::peers::Batches;
use crate::user::User;

/// What a client's statement shares with all the work that other nodes do for it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tag {
    pub id: String,
    pub workload: Option<String>,
    /// How many requests lie between the client's statement and this work.
    pub depth: u32,
}

pub(crate) enum Subject {
    Statement(Box<str>),
    SubQuery(Box<str>),
    /// This node's part of it.
    Table(String),
}

pub(crate) struct Query {
    pub tag: Tag,
    pub user: User,
    pub subject: Subject,
    pub started: Value<'static>,
    pub since: Instant,
    pub rows: AtomicU64,
    pub stopped: OnceLock<Error>,
    waker: AtomicWaker,
}

pub(crate) struct Queries {
    /// The node's name and the time of its start, so that no id comes twice.
    prefix: String,
    count: AtomicU64,
    running: Mutex<BTreeMap<u64, Arc<Query>>>,
}

/// A query's place among those that run, until it is dropped.
pub(crate) struct Tracked {
    query: Arc<Query>,
    queries: Arc<Queries>,
    number: u64,
    timer: Option<AbortHandle>,
}

impl Queries {
    pub fn new(node: &str) -> Arc<Queries> {
        let prefix = format!("{node}:{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis());
        Arc::new(Queries { prefix, count: 0.into(), running: Mutex::default() })
    }

    pub fn tag(&self) -> Tag {
        Tag { id: format!("{}:{}", self.prefix, self.count.fetch_add(1, Relaxed)), workload: None, depth: 0 }
    }

    pub fn enter(self: &Arc<Self>, tag: Tag, user: &User, subject: Subject) -> Tracked {
        let (rows, stopped, waker) = Default::default();
        let (user, started, since) = (user.clone(), keyway_dialect::now(), Instant::now());
        let query = Arc::new(Query { tag, user, subject, started, since, rows, stopped, waker });
        let number = self.count.fetch_add(1, Relaxed);
        self.running.lock().insert(number, query.clone());
        Tracked { query, queries: self.clone(), number, timer: None }
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Query>> {
        self.running.lock().values().cloned().collect()
    }

    /// Gives how many have this id.
    pub fn cancel(&self, id: &str) -> usize {
        let cancelled = || SqlState::CANCELLED.error("the query was cancelled by cancelquery");
        self.all().iter().filter(|query| query.tag.id == id).inspect(|query| query.stop(cancelled())).count()
    }
}

impl Query {
    fn stop(&self, cause: Error) {
        _ = self.stopped.set(cause);
        self.waker.wake();
    }
}

impl Tracked {
    pub fn limit(&mut self, timeout: Duration, workers: &Handle) {
        let query = self.query.clone();
        let timer = workers.spawn(async move {
            tokio::time::sleep(timeout).await;
            query.stop(SqlState::TIMEOUT.error(format!("the query passed its GDB_TIMEOUT of {timeout:?}")));
        });
        self.timer = Some(timer.abort_handle());
    }

    /// Fails once the query is to stop, and has the task woken for that.
    pub fn check(&self, cx: &Context<'_>) -> Result<()> {
        self.query.waker.register(cx.waker());
        self.stopped().cloned().map_or(Ok(()), Err)
    }

    pub fn stopped(&self) -> Option<&Error> {
        self.query.stopped.get()
    }

    pub fn set_rows(&self, rows: u64) {
        self.query.rows.store(rows, Relaxed);
    }

    pub fn follow(self, mut rows: Batches) -> Batches {
        let next = move |cx: &mut Context<'_>| {
            self.check(cx)?;
            rows.poll_next_unpin(cx).map_ok(|batch| {
                self.query.rows.fetch_add(batch.num_rows() as u64, Relaxed);
                batch
            })
        };
        futures::stream::poll_fn(next).boxed()
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.queries.running.lock().remove(&self.number);
        self.timer.iter().for_each(AbortHandle::abort);
    }
}
