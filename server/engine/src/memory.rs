//! The memory that running queries share, and each query's share of it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, TaskContext};
use keyway_dialect::Watch;
use parking_lot::Mutex;

/// How long a query waits for others to give memory back, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Queries draw on it through a [`Share`], and sources that are held in memory directly.
#[derive(Debug)]
pub(crate) struct Memory {
    limit: usize,
    pub query_limit: usize,
    used: AtomicUsize,
    /// The part of that which shares hold.
    in_queries: AtomicUsize,
}

/// Operators that can spill do so once half of the share or of the node's memory is in use, which leaves room for
/// merging what they spilled and for operators that cannot. DataFusion's own pools let those starve, or shrink each
/// share with every query.
#[derive(Debug)]
pub(crate) struct Share {
    node: Arc<Memory>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    held: usize,
    is_tentative: bool,
    /// Whether its latest refusal, of memory that spilling does not replace, was due to other queries.
    is_crowded: bool,
    is_closed: bool,
}

impl Memory {
    pub fn new(limit: usize, query_limit: usize) -> Memory {
        Memory { limit, query_limit: query_limit.min(limit), used: 0.into(), in_queries: 0.into() }
    }

    pub fn of(runtime: &RuntimeEnv) -> Arc<Memory> {
        let pool: Arc<dyn Any + Send + Sync> = runtime.memory_pool.clone();
        pool.downcast().expect("the engine has set its own pool")
    }

    /// Whether queries, but for so many bytes of them, hold more than a quarter.
    fn is_crowded(&self, own: usize) -> bool {
        self.in_queries.load(Relaxed).saturating_sub(own) > self.limit / 4
    }

    /// Unless more than `ceiling` would then be in use.
    fn take(&self, reservation: &MemoryReservation, bytes: usize, ceiling: usize) -> Result<()> {
        match self.used.fetch_update(Relaxed, Relaxed, |used| used.checked_add(bytes).filter(|sum| *sum <= ceiling)) {
            Ok(_) => Ok(()),
            Err(_) => resources_err!("{} needs more than is left of {self}", work(reservation)),
        }
    }
}

impl MemoryPool for Memory {
    fn name(&self) -> &str {
        "node"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        self.take(reservation, bytes, self.limit)
    }

    fn reserved(&self) -> usize {
        self.used.load(Relaxed)
    }
}

impl Share {
    pub fn pool(runtime: &RuntimeEnv) -> Arc<dyn MemoryPool> {
        Arc::new(Share { node: Memory::of(runtime), state: Mutex::default() })
    }

    /// A context with a new share.
    pub fn context(state: &SessionState) -> Arc<TaskContext> {
        let memory_pool = Share::pool(state.runtime_env());
        let runtime = RuntimeEnv { memory_pool, ..RuntimeEnv::clone(state.runtime_env()) };
        TaskContext::from(state).with_runtime(runtime.into()).into()
    }

    pub fn of(context: &TaskContext) -> &Share {
        context.memory_pool().downcast_ref().expect("each plan has a share")
    }

    /// Counts the text that the watched calls build in a context's share.
    pub fn count_text(context: &TaskContext, watch: &Watch) {
        let config = context.session_config();
        watch.draw_on(context.memory_pool(), config.target_partitions());
        watch.limit_joined_bytes(Share::of(context).node.query_limit / 4 / config.batch_size());
    }

    /// A query that can still be run again, frugally, leaves the last quarter of the node's memory to those that
    /// cannot, and to small ones.
    pub fn set_tentative(&self, is_tentative: bool) {
        self.state.lock().is_tentative = is_tentative;
    }

    /// Gives everything back at once, and refuses more. The tasks of a stopped plan end only when the kernel next
    /// runs them, and until then they must not crowd out the plan that follows.
    pub fn close(&self) {
        let mut state = self.state.lock();
        self.node.used.fetch_sub(state.held, Relaxed);
        self.hold(&mut state, 0);
        state.is_closed = true;
    }

    /// Of a closed share: whether to run its query again. That is so if it lacked what other queries held, and they
    /// soon give it back.
    pub fn room(&self) -> impl Future<Output = bool> + use<> {
        let (node, was_crowded, began) = (self.node.clone(), self.state.lock().is_crowded, Instant::now());
        async move {
            while was_crowded && began.elapsed() < PATIENCE {
                if !node.is_crowded(0) {
                    return true;
                }
                tokio::time::sleep(LOOK_EVERY).await;
            }
            false
        }
    }

    fn hold(&self, state: &mut State, bytes: usize) {
        self.node.in_queries.fetch_add(bytes.wrapping_sub(std::mem::replace(&mut state.held, bytes)), Relaxed);
    }
}

impl MemoryPool for Share {
    fn name(&self) -> &str {
        "query"
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        if let state @ State { is_closed: false, .. } = &mut *self.state.lock() {
            self.hold(state, state.held + bytes);
            self.node.grow(reservation, bytes);
        }
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        if let state @ State { is_closed: false, .. } = &mut *self.state.lock() {
            self.hold(state, state.held - bytes);
            self.node.shrink(reservation, bytes);
        }
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let (state, Memory { limit, query_limit, .. }) = (&mut *self.state.lock(), &*self.node);
        // One that holds little would gain nothing by spilling.
        let (wanted, little) = (state.held.saturating_add(bytes), query_limit / 32);
        let spills = reservation.consumer().can_spill() && reservation.size() > little;
        let (own_ceiling, ceiling) = match spills {
            true => (query_limit / 2, limit / 2),
            false if state.is_tentative && wanted > little => (*query_limit, limit - limit / 4),
            false => (*query_limit, *limit),
        };
        let is_allowed = !state.is_closed && wanted <= own_ceiling;
        let taken = match is_allowed {
            true => self.node.take(reservation, bytes, ceiling),
            false => resources_err!("{} needs more than is left of {self}", work(reservation)),
        };
        match taken {
            Ok(()) => self.hold(state, wanted),
            Err(_) if spills || state.is_closed => {}
            Err(_) => state.is_crowded = is_allowed && self.node.is_crowded(state.held),
        }
        taken
    }

    fn reserved(&self) -> usize {
        self.state.lock().held
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.node.query_limit)
    }
}

/// What an operator's name means to a user.
fn work(reservation: &MemoryReservation) -> &'static str {
    let kinds = [
        ("Join", "a join"),
        ("Sort", "a sort"),
        ("TopK", "a sort"),
        ("Aggregate", "a grouping"),
        ("Window", "a window"),
        ("Text", "computed text"),
        ("Write", "a write"),
    ];
    let operator = reservation.consumer().name();
    kinds.into_iter().find(|(part, _)| operator.contains(part)).map_or("the query", |(_, work)| work)
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the node's {} MB for queries (`keyway serve --memory`)", self.limit >> 20)
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} MB for one query (`keyway serve --query-memory`)", self.node.query_limit >> 20)
    }
}
