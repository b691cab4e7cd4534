//! The latest warnings. Like the log that most of them come from, they are the process's.

use std::collections::VecDeque;

use keyway_protocol::Value;
use parking_lot::Mutex;

const REMEMBERED: usize = 1000;
const MAX_CHARACTERS: usize = 2000;

static WARNINGS: Mutex<VecDeque<(Value<'static>, String)>> = Mutex::new(VecDeque::new());

/// Keeps a message for `listwarnings` and `information_schema.warnings`.
pub fn note_warning(message: &str) {
    let (warning, mut all) = ((keyway_dialect::now(), message.chars().take(MAX_CHARACTERS).collect()), WARNINGS.lock());
    if all.len() == REMEMBERED {
        all.pop_front();
    }
    all.push_back(warning);
}

/// Each with its time, oldest first.
pub(crate) fn warnings(forget: bool) -> VecDeque<(Value<'static>, String)> {
    if forget { std::mem::take(&mut WARNINGS.lock()) } else { WARNINGS.lock().clone() }
}
