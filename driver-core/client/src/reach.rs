//! What the whole process knows of whether a host answers, so that each connection of a pool need not find out.
//!
//! It is a fixed table of atomics: a driver would leak allocations each time it is unloaded, and a forked child could
//! inherit a lock from a thread that it lacks.

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

/// How long a knock may get no further.
pub(crate) const EXPIRY: Duration = Duration::from_secs(3);
/// How many places of the table a name may have.
const PLACES: usize = 16;

static TABLE: [Reach; 4096] = [const {
    Reach {
        name: AtomicU64::new(0),
        answers: AtomicBool::new(false),
        failures: AtomicU32::new(0),
        hangs: AtomicU32::new(0),
        next_knock: AtomicU64::new(0),
    }
}; _];

pub(crate) struct Reach {
    /// Its hash; 0 in a free place.
    name: AtomicU64,
    answers: AtomicBool,
    /// In a row.
    failures: AtomicU32,
    hangs: AtomicU32,
    /// As [`after`] gives it.
    next_knock: AtomicU64,
}

/// How long to leave a host alone after so many failures in a row.
pub(crate) fn backoff(failures: u32) -> Duration {
    Duration::from_millis(125 << failures.min(7))
}

impl Reach {
    /// By a given host's address, or a node's identity.
    pub fn of(name: &str) -> &'static Reach {
        let name = foldhash::quality::FixedState::default().hash_one(name).max(1);
        let place = |step| &TABLE[(name as usize).wrapping_add(step) % TABLE.len()];
        let is_ours = |reach: &&Reach| {
            reach.name.compare_exchange(0, name, Relaxed, Relaxed).err().is_none_or(|other| other == name)
        };
        // Where all are taken, two hosts share one. That can cost a knock or a hop, but no answer.
        (0..PLACES).map(place).find(is_ours).unwrap_or(place(0))
    }

    pub fn answers(&self) -> bool {
        self.answers.load(Relaxed)
    }

    pub fn has_failed(&self) -> bool {
        self.failures.load(Relaxed) > 0
    }

    pub fn has_failed_lately(&self) -> bool {
        self.has_failed() && self.next_knock.load(Relaxed) > after(Duration::ZERO)
    }

    pub fn hangs(&self) -> u32 {
        self.hangs.load(Relaxed)
    }

    /// Whether the caller may knock now. On a host that is in doubt, one connection does so for all.
    pub fn take_turn(&self) -> bool {
        let next = |due| (due <= after(Duration::ZERO)).then(|| after(EXPIRY));
        self.answers() || self.next_knock.fetch_update(Relaxed, Relaxed, next).is_ok()
    }

    pub fn answered(&self) {
        self.answers.store(true, Relaxed);
        self.failures.store(0, Relaxed);
    }

    /// `wasted` is how long the caller was held up, which is kept to a hundredth of the time.
    pub fn failed(&self, wasted: Duration) {
        self.answers.store(false, Relaxed);
        let rest = backoff(self.failures.fetch_add(1, Relaxed)).max(100 * wasted);
        self.next_knock.store(after(rest), Relaxed);
    }

    /// The cluster says that it serves again, so the next knock need not wait.
    pub fn returned(&self) {
        self.next_knock.store(0, Relaxed);
    }

    pub fn hung(&self) {
        self.failed(Duration::ZERO);
        self.hangs.fetch_add(1, Relaxed);
    }
}

/// A time from now, in milliseconds since the first call.
fn after(time: Duration) -> u64 {
    static ORIGIN: OnceLock<Instant> = OnceLock::new();
    (ORIGIN.get_or_init(Instant::now).elapsed() + time).as_millis() as u64
}
