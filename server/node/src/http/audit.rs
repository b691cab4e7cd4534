//! Puts what is done over HTTP, other than statements, into the audit log.

use std::sync::Arc;

use keyway_engine::{Actor, Change, Monitor};
use keyway_protocol::{Error, Result};
use serde_json::{Value, json};

use crate::gate::Visit;
use crate::node::Node;

/// The sender of the present request.
#[derive(Clone)]
pub(super) struct Auditor {
    monitor: Arc<Monitor>,
    actor: Actor,
}

impl Auditor {
    /// The user's name is empty for nobody.
    pub fn new(node: &Node, user: &str) -> Auditor {
        let (user, from) = ((!user.is_empty()).then(|| user.into()), Visit::current().from.to_string().into());
        Auditor { monitor: node.engine.monitor().clone(), actor: Actor { user, from } }
    }

    pub fn begin(&self, action: &'static str, details: Value) -> Change {
        self.monitor.change(action, self.actor.clone(), details)
    }

    /// If the sender leaves before the work has ended, its outcome is logged as unknown.
    pub async fn log<T>(
        &self,
        action: &'static str,
        details: Value,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let change = self.begin(action, details);
        let outcome = work.await;
        change.end(outcome.as_ref().err().map(Error::state));
        outcome
    }

    /// For what has failed before it could change anything.
    pub fn refused(&self, action: &'static str, details: Value, refusal: &Error) {
        self.begin(action, details).end(Some(refusal.state()));
    }

    pub fn wrong_credentials(&self, failure: &Error) {
        self.refused("sign-in", json!({}), failure);
    }
}
