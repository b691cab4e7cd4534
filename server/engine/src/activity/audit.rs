//! Who changed what, from where, and how it ended.

use std::sync::Arc;

use keyway_protocol::SqlState;
use serde::Serialize;
use serde_json::Value;

use super::{LogFile, LogOptions};

/// Each has its own rotation, so that no flood of writes or of refusals pushes out the record of a grant.
pub(super) struct Audit {
    changes: LogFile,
    writes: LogFile,
    failures: LogFile,
}

#[derive(Clone, Serialize)]
pub struct Actor {
    /// `None` for nobody.
    pub user: Option<String>,
    /// A client's address, or what else has asked.
    pub from: Arc<str>,
}

/// Its line is written when it is dropped. Unless it has been ended, its outcome is unknown.
#[derive(Serialize)]
pub struct Change {
    #[serde(skip)]
    audit: Arc<Audit>,
    action: &'static str,
    #[serde(flatten)]
    actor: Actor,
    outcome: Outcome,
    /// Never the message, which may quote a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    sqlstate: Option<String>,
    /// An object.
    #[serde(flatten)]
    pub details: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Done,
    Failed,
    Unknown,
}

impl Audit {
    pub fn new(options: &LogOptions) -> Arc<Audit> {
        let [changes, writes, failures] =
            ["audit/changes.log", "audit/writes.log", "audit/failures.log"].map(|name| LogFile::new(options, name));
        Arc::new(Audit { changes, writes, failures })
    }

    pub fn begin(self: &Arc<Self>, action: &'static str, actor: Actor, details: Value) -> Change {
        Change { audit: self.clone(), action, actor, outcome: Outcome::Unknown, sqlstate: None, details }
    }
}

impl Change {
    pub fn end(mut self, failure: Option<SqlState>) {
        self.sqlstate = failure.map(|state| state.to_string());
        self.outcome = match failure {
            None => Outcome::Done,
            Some(SqlState::OUTCOME_UNKNOWN | SqlState::PARTLY_COMMITTED) => Outcome::Unknown,
            Some(_) => Outcome::Failed,
        };
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        let file = match (&self.outcome, self.action) {
            (Outcome::Failed, _) => &self.audit.failures,
            (_, WRITE | TRANSACTION) => &self.audit.writes,
            _ => &self.audit.changes,
        };
        file.write(&*self);
    }
}

pub(crate) const WRITE: &str = "write";
pub(crate) const TRANSACTION: &str = "transaction";
