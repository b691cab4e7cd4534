//! The memory of large requests, from their first byte until they are taken up.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use keyway_protocol::{Error, SqlState};

/// So much of each request is not counted, so that large ones never keep out the ordinary.
const FREE: usize = 64 << 10;
/// How many of the largest requests fit.
const LARGEST_AT_ONCE: usize = 16;

pub(crate) struct Intake {
    pub max_request: usize,
    used: AtomicUsize,
}

/// What one connection or request holds, until it is dropped.
pub(crate) struct Claim {
    pub intake: Arc<Intake>,
    counted: usize,
}

impl Intake {
    pub fn new(max_request: usize) -> Arc<Intake> {
        Arc::new(Intake { max_request, used: 0.into() })
    }

    pub fn claim(self: &Arc<Self>) -> Claim {
        Claim { intake: self.clone(), counted: 0 }
    }

    pub fn full(&self) -> Error {
        let megabytes = (LARGEST_AT_ONCE * self.max_request) >> 20;
        SqlState::OUT_OF_MEMORY.error(format!("the node's {megabytes} MB for large requests are in use; try again"))
    }
}

impl Claim {
    /// False, with no change, if there is no room for so many bytes.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let (wanted, limit) = (bytes.saturating_sub(FREE), LARGEST_AT_ONCE * self.intake.max_request);
        let change = |used: usize| Some(used - self.counted + wanted).filter(|sum| *sum <= limit);
        let fits = wanted == self.counted || self.intake.used.fetch_update(Relaxed, Relaxed, change).is_ok();
        self.counted = if fits { wanted } else { self.counted };
        fits
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.resize(0);
    }
}

pub(crate) fn too_large(limit: usize) -> Error {
    let size =
        if limit.is_multiple_of(1 << 20) { format!("{} MB", limit >> 20) } else { format!("{} KB", limit >> 10) };
    SqlState::LIMIT_EXCEEDED.error(format!("a request holds at most {size}"))
}
