//! Lists a session's statements among those that run.

use std::sync::Arc;

use crate::activity::{Queries, Subject};
use crate::answer::Answer;
use crate::user::User;

/// Enters one session's statements.
pub struct Tracker {
    pub(super) queries: Arc<Queries>,
    pub(super) user: User,
}

impl Tracker {
    /// To be called once an answer has not ended in its first step.
    pub fn track(&self, answer: &mut Answer, sql: &str) {
        answer.track(&self.queries, |tag| self.queries.enter(tag, &self.user, Subject::Statement(sql.into())));
    }
}
