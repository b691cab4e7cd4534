//! Interrupts the functions that may take long over a single batch.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::{Result, fail};

/// Shared by a plan and the costly calls in it.
#[derive(Default)]
pub struct Watch {
    is_stopped: AtomicBool,
    deadline: Mutex<Option<Instant>>,
}

/// A watch as one batch of rows asks it.
#[derive(Clone, Copy, Default)]
pub struct Pace<'a> {
    is_stopped: Option<&'a AtomicBool>,
    deadline: Option<Instant>,
}

impl Watch {
    /// For good.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }

    /// Has the calls fail that `work` is still making after some time.
    pub fn within<T>(&self, time: Duration, work: impl FnOnce() -> T) -> T {
        *self.deadline.lock() = Some(Instant::now() + time);
        let outcome = work();
        *self.deadline.lock() = None;
        outcome
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Watch")
    }
}

impl<'a> Pace<'a> {
    pub fn of(watch: &'a Option<Arc<Watch>>) -> Self {
        let of = |watch: &'a Watch| Pace { is_stopped: Some(&watch.is_stopped), deadline: *watch.deadline.lock() };
        watch.as_deref().map(of).unwrap_or_default()
    }

    /// To be asked before each row.
    #[inline]
    pub fn check(self) -> Result<()> {
        if self.is_stopped.is_some_and(|it| it.load(Relaxed)) || self.deadline.is_some_and(|it| Instant::now() > it) {
            fail!(CANCELLED, "the query has stopped");
        }
        Ok(())
    }
}
