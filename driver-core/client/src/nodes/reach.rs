//! What the whole process knows of whether a host answers, so that each connection of a pool need not find out.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::knock::EXPIRY;

/// Beyond this many, those that no connection uses are forgotten.
const REMEMBERED: usize = 4096;

pub(crate) struct Reach {
    answers: AtomicBool,
    /// In a row.
    failures: AtomicU32,
    hangs: AtomicU32,
    born: Instant,
    /// In milliseconds since `born`.
    next_knock: AtomicU64,
}

/// How long to leave a host alone after so many failures in a row.
pub(super) fn backoff(failures: u32) -> Duration {
    Duration::from_millis(125 << failures.min(7))
}

impl Reach {
    /// By a given host's address, or a node's identity.
    pub fn of(name: &str) -> Arc<Reach> {
        static KNOWN: Mutex<BTreeMap<String, Arc<Reach>>> = Mutex::new(BTreeMap::new());
        let new = || {
            let (answers, failures, hangs, next_knock) = Default::default();
            Arc::new(Reach { answers, failures, hangs, born: Instant::now(), next_knock })
        };
        // A forked child may have inherited the lock from a thread that it lacks, so nobody waits for it.
        for _ in 0..100 {
            if let Ok(mut known) = KNOWN.try_lock() {
                if known.len() >= REMEMBERED {
                    known.retain(|_, reach| Arc::strong_count(reach) > 1);
                }
                return known.entry(name.into()).or_insert_with(new).clone();
            }
            std::thread::yield_now();
        }
        new()
    }

    pub(super) fn answers(&self) -> bool {
        self.answers.load(Relaxed)
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failures.load(Relaxed) > 0
    }

    pub(super) fn has_failed_lately(&self) -> bool {
        self.has_failed() && self.next_knock.load(Relaxed) > self.after(Duration::ZERO)
    }

    pub fn hangs(&self) -> u32 {
        self.hangs.load(Relaxed)
    }

    /// Whether the caller may knock now. On a host that is in doubt, one connection does so for all.
    pub(super) fn take_turn(&self) -> bool {
        let next = |due| (due <= self.after(Duration::ZERO)).then(|| self.after(EXPIRY));
        self.answers() || self.next_knock.fetch_update(Relaxed, Relaxed, next).is_ok()
    }

    pub(super) fn answered(&self) {
        self.answers.store(true, Relaxed);
        self.failures.store(0, Relaxed);
    }

    /// `wasted` is how long the caller was held up, which is kept to a hundredth of the time.
    pub(super) fn failed(&self, wasted: Duration) {
        self.answers.store(false, Relaxed);
        let rest = backoff(self.failures.fetch_add(1, Relaxed)).max(100 * wasted);
        self.next_knock.store(self.after(rest), Relaxed);
    }

    /// The cluster says that it serves again, so the next knock need not wait.
    pub(super) fn returned(&self) {
        self.next_knock.store(0, Relaxed);
    }

    pub fn hung(&self) {
        self.failed(Duration::ZERO);
        self.hangs.fetch_add(1, Relaxed);
    }

    fn after(&self, time: Duration) -> u64 {
        (self.born.elapsed() + time).as_millis() as u64
    }
}
