//! The memory that running queries share.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};

/// Operators that can spill do so once half is in use, which leaves room for merging what they spilled and for
/// operators that cannot. DataFusion's own pools let those starve, or shrink each share with every query.
#[derive(Debug)]
pub(crate) struct Memory {
    limit: usize,
    used: AtomicUsize,
}

impl Memory {
    pub fn new(limit: usize) -> Memory {
        Memory { limit, used: 0.into() }
    }
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "keyway"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        // One that holds little would gain nothing by spilling.
        let should_spill = reservation.consumer().can_spill() && reservation.size() > self.limit / 32;
        let limit = if should_spill { self.limit / 2 } else { self.limit };
        match self.used.fetch_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|sum| *sum <= limit)) {
            Ok(_) => Ok(()),
            Err(_) => resources_err!("{} needs more than is left of {self}", work(reservation.consumer().name())),
        }
    }

    fn reserved(&self) -> usize {
        self.used.load(Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

/// What an operator's name means to a user.
fn work(operator: &str) -> &str {
    let kinds = [
        ("Join", "a join"),
        ("Sort", "a sort"),
        ("TopK", "a sort"),
        ("Aggregate", "a grouping"),
        ("Window", "a window"),
    ];
    kinds.into_iter().find(|(part, _)| operator.contains(part)).map_or("the query", |(_, work)| work)
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the node's {} MB for queries (`keyway serve --memory`)", self.limit >> 20)
    }
}
