//! The memory that a node's parallel fetches may fill between them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use keyway_catalog::definition::Fetch;

/// A batch that is being filled, and one that waits to be read.
const THREAD_MB: u32 = 8;

static RESERVED_MB: AtomicU32 = AtomicU32::new(0);

/// Buffers for some threads, until it is dropped.
pub struct Reservation {
    pub threads: u32,
}

impl Reservation {
    /// For as many of a fetch's threads as both of its budgets allow, if that is more than one.
    pub fn new(fetch: &Fetch) -> Option<Reservation> {
        let threads = |reserved: u32| {
            let free = fetch.max_total_buffer_mb.saturating_sub(reserved).min(fetch.max_buffer_mb);
            fetch.num_threads.min(free / THREAD_MB)
        };
        let more = |reserved| (threads(reserved) > 1).then(|| reserved + threads(reserved) * THREAD_MB);
        RESERVED_MB.fetch_update(Relaxed, Relaxed, more).ok().map(|before| Reservation { threads: threads(before) })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED_MB.fetch_sub(self.threads * THREAD_MB, Relaxed);
    }
}
