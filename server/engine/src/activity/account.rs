//! Counts and logs a statement when it ends.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use keyway_protocol::SqlState;
use keyway_routing::Statement;
use serde_json::json;

use super::audit::{Actor, Change, WRITE};
use super::monitor::{Monitor, Slot};

const LOGGED_CHARACTERS: usize = 2000;

/// What a session's statements have in common.
#[derive(Clone)]
pub(crate) struct Author {
    pub monitor: Arc<Monitor>,
    pub actor: Actor,
    pub tablespace: Option<String>,
    /// Whether they are parts of another statement, which is the one that is admitted and counted.
    pub is_nested: bool,
}

/// A statement that is no lookup. It is counted and logged when it is dropped.
pub(crate) struct Account {
    author: Arc<Author>,
    statement: Arc<Statement>,
    began: Instant,
    /// Of a query without an end, what it took to begin.
    took: Option<Duration>,
    change: Option<Change>,
    _slot: Option<Slot>,
    /// Sent or changed.
    pub rows: u64,
    failure: Option<SqlState>,
}

impl Author {
    /// Begins a statement's line in the audit log.
    pub fn change(&self, action: &'static str, statement: &Statement, in_transaction: bool) -> Change {
        let mut details = json!({ "tablespace": self.tablespace, "statement": logged(statement) });
        if action == WRITE {
            details["in_transaction"] = in_transaction.into();
        }
        self.monitor.change(action, self.actor.clone(), details)
    }

    pub fn count(&self, time: Duration, failure: Option<SqlState>) {
        if !self.is_nested {
            self.monitor.statistics.count(1, time);
            failure.into_iter().for_each(|state| self.monitor.statistics.count_error(state));
        }
    }
}

impl Account {
    pub fn open(
        author: Arc<Author>,
        statement: Arc<Statement>,
        began: Instant,
        took: Option<Duration>,
        change: Option<Change>,
        slot: Option<Slot>,
    ) -> Box<Account> {
        Box::new(Account { author, statement, began, took, change, _slot: slot, rows: 0, failure: None })
    }

    pub fn end(mut self, failure: Option<SqlState>) {
        self.failure = failure;
        if let Some(mut change) = self.change.take() {
            if failure.is_none() && self.statement.is_write() {
                change.details["rows"] = self.rows.into();
            }
            change.end(failure);
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let time = self.took.unwrap_or_else(|| self.began.elapsed());
        let Author { monitor, actor, tablespace, is_nested } = &*self.author;
        self.author.count(time, self.failure);
        if time >= monitor.slow_query && !is_nested {
            monitor.statistics.slow.fetch_add(1, Relaxed);
            monitor.slow_log.write(json!({
                "seconds": time.as_secs_f64(),
                "user": actor.user,
                "from": actor.from,
                "tablespace": tablespace,
                "statement": self.statement.parse().is_ok().then(|| logged(&self.statement)),
                "rows": self.rows,
                "sqlstate": self.failure.as_ref().map(SqlState::as_str),
            }));
        }
    }
}

fn logged(statement: &Statement) -> String {
    statement.masked().chars().take(LOGGED_CHARACTERS).collect()
}
