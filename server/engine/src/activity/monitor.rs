//! What a node counts and logs of all its statements.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use keyway_protocol::{Error, SqlState};
use serde_json::Value;

use super::audit::Audit;
use super::log_file::LogOptions;
use super::statistics::Statistics;
use super::{Actor, Change, LogFile, Totals};

pub struct Monitor {
    pub(crate) statistics: Statistics,
    pub(crate) slow_query: Duration,
    pub(super) slow_log: LogFile,
    audit: Arc<Audit>,
    running: AtomicUsize,
    max_queries: usize,
}

/// A place among the statements that run at once, until it is dropped.
pub(crate) struct Slot(Arc<Monitor>);

impl Monitor {
    pub(crate) fn new(logs: &LogOptions, slow_query: Duration, max_queries: usize) -> Arc<Monitor> {
        Arc::new(Monitor {
            statistics: Statistics::new(),
            slow_query,
            slow_log: LogFile::new(logs, "slow.log"),
            audit: Audit::new(logs),
            running: 0.into(),
            max_queries,
        })
    }

    pub fn totals(&self) -> Totals {
        self.statistics.totals()
    }

    /// Clients' statements, without keyed lookups.
    pub fn running(&self) -> usize {
        self.running.load(Relaxed)
    }

    /// Begins a line of the audit log. `details` is an object, and holds no secret.
    pub fn change(&self, action: &'static str, actor: Actor, details: Value) -> Change {
        self.audit.begin(action, actor, details)
    }

    /// Refuses a statement past the limit, unless it is exempt.
    pub(crate) fn admit(self: &Arc<Self>, is_exempt: impl FnOnce() -> bool) -> Result<Slot, Error> {
        let (others, slot) = (self.running.fetch_add(1, Relaxed), Slot(self.clone()));
        if others < self.max_queries || is_exempt() {
            return Ok(slot);
        }
        let limit = self.max_queries;
        let message = format!("the node is running its {limit} queries (`keyway serve --max-queries`); try again");
        Err(SqlState::TOO_MANY_QUERIES.error(message))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Relaxed);
    }
}
