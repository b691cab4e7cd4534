//! How many statements have ended, how long they took, and how many failed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use keyway_protocol::SqlState;
use parking_lot::Mutex;

/// Buckets for each doubling of the time, from a microsecond on.
const STEPS: usize = 4;
/// Up to 18 minutes, and one for the rest.
const BUCKETS: usize = 30 * STEPS + 2;

pub(crate) struct Statistics {
    buckets: [AtomicU64; BUCKETS],
    nanoseconds: Mutex<u128>,
    errors: Mutex<BTreeMap<String, u64>>,
    pub slow: AtomicU64,
}

/// Since the node started.
#[derive(Clone, Debug)]
pub struct Totals {
    buckets: [u64; BUCKETS],
    pub seconds: f64,
    /// By the first two characters of the SQLSTATE.
    pub errors: BTreeMap<String, u64>,
    pub slow: u64,
}

/// In seconds: the longest time that a bucket holds.
fn bound(bucket: usize) -> f64 {
    (bucket as f64 / STEPS as f64).exp2() / 1e6
}

impl Statistics {
    pub fn new() -> Statistics {
        let (nanoseconds, errors, slow) = Default::default();
        Statistics { buckets: [const { AtomicU64::new(0) }; BUCKETS], nanoseconds, errors, slow }
    }

    pub fn count(&self, statements: u32, each: Duration) {
        let bucket = ((each.as_secs_f64() * 1e6).log2() * STEPS as f64).ceil() as usize;
        self.buckets[bucket.min(BUCKETS - 1)].fetch_add(statements.into(), Relaxed);
        *self.nanoseconds.lock() += each.as_nanos() * u128::from(statements);
    }

    pub fn count_error(&self, state: SqlState) {
        *self.errors.lock().entry(state.as_str()[..2].into()).or_default() += 1;
    }

    pub fn totals(&self) -> Totals {
        Totals {
            buckets: self.buckets.each_ref().map(|count| count.load(Relaxed)),
            seconds: *self.nanoseconds.lock() as f64 / 1e9,
            errors: self.errors.lock().clone(),
            slow: self.slow.load(Relaxed),
        }
    }
}

impl Totals {
    pub fn statements(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn failures(&self) -> u64 {
        self.errors.values().sum()
    }

    /// For each doubling of the time, its upper bound in seconds and its statements.
    pub fn histogram(&self) -> Vec<(f64, u64)> {
        let doublings = self.buckets[..1].chunks(1).chain(self.buckets[1..].chunks(STEPS)).zip((0..).step_by(STEPS));
        let bound = |last| if last < BUCKETS { bound(last) } else { f64::INFINITY };
        doublings.map(|(counts, last)| (bound(last), counts.iter().sum())).collect()
    }

    /// In seconds and to within a tenth: the time that a share of the statements since `earlier` did not pass.
    pub fn quantile(&self, earlier: &Totals, share: f64) -> Option<f64> {
        let (rank, mut seen) = (((self.statements() - earlier.statements()) as f64 * share).ceil().max(1.0) as u64, 0);
        let bucket = self.buckets.iter().zip(earlier.buckets).position(|(now, then)| {
            seen += now - then;
            seen >= rank
        });
        bucket.map(|bucket| (bound(bucket) * bound(bucket.saturating_sub(1))).sqrt())
    }
}
