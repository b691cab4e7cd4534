//! Holds a plan's calls to its query: interrupts those that may take long over one batch, and counts the text they build.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use parking_lot::Mutex;

use super::ledger::{Entries, Ledger, Tally};
use crate::error::{Result, fail};

/// The text that a constant may build before its statement has a share of memory.
const BEFORE_A_SHARE: usize = 16 << 20;

/// Shared by a plan or a write, and the calls in it.
#[derive(Default)]
pub struct Watch {
    is_stopped: AtomicBool,
    deadline: Mutex<Option<Instant>>,
    ledger: OnceLock<Arc<Ledger>>,
    joined_bytes: AtomicUsize,
    most_joined_bytes: OnceLock<usize>,
}

/// One call under a watch.
#[derive(Debug)]
pub(super) struct Site {
    watch: Arc<Watch>,
    is_costly: bool,
    entries: Entries,
    /// The longest text that it has built, if a join may copy that.
    longest: Option<AtomicUsize>,
}

/// A watch as one batch of rows asks it.
#[derive(Clone, Copy, Default)]
pub struct Pace<'a> {
    is_stopped: Option<&'a AtomicBool>,
    deadline: Option<Instant>,
}

impl Watch {
    /// For one stream of rows.
    pub fn drawing_on(pool: &Arc<dyn MemoryPool>) -> Arc<Watch> {
        let watch = Arc::new(Watch::default());
        watch.draw_on(pool, 1);
        watch
    }

    /// For a constant that shapes a statement.
    pub(crate) fn before_a_share() -> Arc<Watch> {
        Watch::drawing_on(&(Arc::new(GreedyMemoryPool::new(BEFORE_A_SHARE)) as _))
    }

    /// Names the memory in which text is counted, and how many streams of rows may make each call at once.
    pub fn draw_on(&self, pool: &Arc<dyn MemoryPool>, streams: usize) {
        self.ledger.get_or_init(|| Ledger::new(pool, streams).into());
    }

    /// A join may copy one row into all rows of a batch, so calls below a join fail once their texts are wider together.
    pub fn limit_joined_bytes(&self, most: usize) {
        _ = self.most_joined_bytes.set(most);
    }

    /// How wide those texts have been.
    pub fn joined_bytes(&self) -> usize {
        self.joined_bytes.load(Relaxed)
    }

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

impl Site {
    pub fn new(watch: &Arc<Watch>, is_costly: bool, is_joined: bool) -> Site {
        Site { watch: watch.clone(), is_costly, entries: Entries::default(), longest: is_joined.then(|| 0.into()) }
    }

    pub fn is_joined(&self) -> bool {
        self.longest.is_some()
    }

    /// Fails if a join's copies of a result could take too much memory.
    pub fn check_width(&self, result: &ArrayRef) -> Result<()> {
        let Some((longest, most)) = self.longest.as_ref().zip(self.watch.most_joined_bytes.get()) else {
            return Ok(());
        };
        let texts = result.as_string_opt::<i32>().map(|texts| texts.offsets());
        let ends = texts.or(result.as_binary_opt::<i32>().map(|bytes| bytes.offsets()));
        let length = ends.and_then(|ends| ends.lengths().max()).unwrap_or(0);
        let more = length.saturating_sub(longest.fetch_max(length, Relaxed));
        if self.watch.joined_bytes.fetch_add(more, Relaxed) + more > *most {
            fail!(
                OUT_OF_MEMORY,
                "a join of computed text needs more memory than one query has (`keyway serve --query-memory`)"
            );
        }
        Ok(())
    }

    /// For one batch of rows.
    pub fn begin(site: Option<&Site>) -> (Pace<'_>, Tally<'_>) {
        let watch = site.filter(|site| site.is_costly).map(|site| &*site.watch);
        let pace = watch.map(|watch| Pace { is_stopped: Some(&watch.is_stopped), deadline: *watch.deadline.lock() });
        (pace.unwrap_or_default(), Tally::new(site.and_then(|site| Some((site.watch.ledger.get()?, &site.entries)))))
    }
}

impl Pace<'_> {
    /// To be asked before each row.
    #[inline]
    pub fn check(self) -> Result<()> {
        if self.is_stopped.is_some_and(|it| it.load(Relaxed)) || self.deadline.is_some_and(|it| Instant::now() > it) {
            fail!(CANCELLED, "the query has stopped");
        }
        Ok(())
    }
}
