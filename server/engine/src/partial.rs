//! What `partial=true` lets a result lack, and the record of it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use keyway_protocol::{Error, SqlState, Value};
use parking_lot::Mutex;

use crate::activity::note_warning;
use crate::user::User;

/// How many gaps a node remembers.
const REMEMBERED: usize = 1000;
/// How many gaps a warning spells out.
const LISTED: usize = 20;

/// A session's leave to miss what does not answer.
#[derive(Clone)]
pub(crate) struct Partial {
    /// How long to wait for a source or a node to send something.
    pub deadline: Option<Duration>,
    pub user: User,
    pub gaps: Arc<Gaps>,
}

/// Something that a result lacks.
#[derive(Clone)]
pub(crate) struct Gap {
    pub at: Value<'static>,
    pub user: User,
    pub what: String,
    pub cause: Error,
}

/// The latest gaps in a node's results.
#[derive(Default)]
pub(crate) struct Gaps(Mutex<VecDeque<Gap>>);

impl Partial {
    /// A wrong value is never passed over, and neither is the node's own failure.
    pub fn excuses(cause: &Error) -> bool {
        let state = cause.state();
        let own = [SqlState::OUT_OF_MEMORY, SqlState::INTERNAL, SqlState::CANCELLED, SqlState::NOT_SUPPORTED];
        !own.contains(&state) && !matches!(&state.as_str()[..2], "22" | "23")
    }

    pub fn record(&self, what: &str, cause: Error) -> Gap {
        note_warning(&format!("a partial result lacks rows of {what}: {cause}"));
        let gap = Gap { at: keyway_dialect::now(), user: self.user.clone(), what: what.into(), cause };
        let mut gaps = self.gaps.0.lock();
        gaps.truncate(REMEMBERED - 1);
        gaps.push_front(gap.clone());
        gap
    }
}

impl Gaps {
    /// Latest first.
    pub fn all(&self) -> Vec<Gap> {
        self.0.lock().iter().cloned().collect()
    }
}

/// The one warning that lists a result's gaps.
pub(crate) fn warning(gaps: &[Gap]) -> Option<Error> {
    let listed = Vec::from_iter(gaps.iter().take(LISTED).map(|gap| format!("{} ({})", gap.what, gap.cause)));
    let more = gaps.get(LISTED..).filter(|more| !more.is_empty());
    let more = more.map(|more| format!("; and {} more, which information_schema.gaps lists", more.len()));
    let message = format!("the result is partial, and lacks rows of {}{}", listed.join("; "), more.unwrap_or_default());
    (!gaps.is_empty()).then(|| SqlState::PARTIAL_RESULT.error(message))
}
