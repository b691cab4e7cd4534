//! Who is connected, and whether there is room for one more.
//!
//! Only a client that has signed in takes a seat. Any other connection just waits, and the one that has waited longest
//! is closed when there are too many. So no number of silent sockets keeps a user out.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use keyway_engine::User;
use keyway_protocol::{Result, SqlState};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Connections that may wait while every seat is taken.
const SPARE: usize = 256;
/// More seats for administrators' sessions, and as many again that only their HTTP queries can take.
const RESERVED: usize = 8;
/// An idle session has a second one, by which it is watched.
const DESCRIPTORS_EACH: u64 = 2;

tokio::task_local! {
    static VISIT: Arc<Visit>;
}

pub(crate) struct Gate {
    pub max_connections: usize,
    pub refusals: AtomicU64,
    seats: AtomicUsize,
    lobby: Mutex<Lobby>,
}

#[derive(Default)]
struct Lobby {
    /// Whether they wait or not.
    connections: usize,
    /// By their tickets, which rise.
    waiting: BTreeMap<u64, CancellationToken>,
    tickets: u64,
}

/// One connection.
pub(crate) struct Visit {
    pub from: SocketAddr,
    /// It is to be closed, to make room.
    pub evicted: CancellationToken,
    /// Once it has TLS, with the user that its verified certificate names.
    tls: OnceLock<Option<String>>,
    gate: Arc<Gate>,
    /// Locked before the lobby.
    state: Mutex<State>,
}

struct State {
    /// How many [`Busy`] there are. With none, it waits.
    busy: usize,
    ticket: u64,
    since: Instant,
    was_seated: bool,
}

/// Keeps a connection from being closed as idle.
pub(crate) struct Busy(Arc<Visit>);

/// A place among the connections that `--max-connections` counts.
pub(crate) struct Seat(Busy);

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Session,
    HttpQuery,
}

impl Gate {
    /// Raises the process's limit of descriptors as far as it may go, and takes no more connections than fit in it.
    pub fn new(wanted: usize) -> Arc<Gate> {
        let descriptors = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
        // The rest are for files, sources and other nodes.
        let fitting = (descriptors / 4 * 3).saturating_sub(SPARE as u64) / DESCRIPTORS_EACH;
        let max_connections = fitting.min(wanted as u64).max(1) as usize;
        if max_connections < wanted {
            tracing::warn!(
                "the node takes only {max_connections} connections, as it may open only {descriptors} files"
            );
        }
        Arc::new(Gate { max_connections, refusals: 0.into(), seats: 0.into(), lobby: Mutex::default() })
    }

    pub fn connections(&self) -> usize {
        self.seats.load(Relaxed)
    }

    pub fn sockets(&self) -> usize {
        self.lobby.lock().connections
    }

    pub fn enter(self: &Arc<Self>, from: SocketAddr) -> Arc<Visit> {
        let (lobby, evicted) = (&mut *self.lobby.lock(), CancellationToken::new());
        lobby.connections += 1;
        if lobby.connections > self.max_connections + SPARE {
            lobby.waiting.pop_first().inspect(|(_, oldest)| oldest.cancel());
        }
        let state =
            Mutex::new(State { busy: 0, ticket: lobby.queue(&evicted), since: Instant::now(), was_seated: false });
        Arc::new(Visit { from, evicted, tls: OnceLock::new(), gate: self.clone(), state })
    }
}

impl Lobby {
    fn queue(&mut self, evicted: &CancellationToken) -> u64 {
        self.tickets += 1;
        self.waiting.insert(self.tickets, evicted.clone());
        self.tickets
    }
}

impl Visit {
    /// Serves one of its HTTP requests, which can then ask for [`Self::current`].
    pub fn serve<F: Future>(self: &Arc<Self>, request: F) -> impl Future<Output = F::Output> + use<F> {
        // To the back of the queue.
        drop(self.busy());
        VISIT.scope(self.clone(), request)
    }

    pub fn current() -> Arc<Visit> {
        VISIT.get()
    }

    pub fn address(&self) -> IpAddr {
        self.from.ip().to_canonical()
    }

    /// Notes that its handshake has ended.
    pub fn secure(&self, certified: Option<String>) {
        _ = self.tls.set(certified);
    }

    pub fn has_tls(&self) -> bool {
        self.tls.get().is_some()
    }

    pub fn certified(&self) -> Option<&str> {
        self.tls.get()?.as_deref()
    }

    pub fn busy(self: &Arc<Self>) -> Busy {
        let mut state = self.state.lock();
        state.busy += 1;
        self.gate.lobby.lock().waiting.remove(&state.ticket);
        Busy(self.clone())
    }

    pub fn seat(self: &Arc<Self>, user: &User, purpose: Purpose) -> Result<Seat> {
        let reserved = match purpose {
            _ if !user.is_administrator() => 0,
            Purpose::Session => RESERVED,
            Purpose::HttpQuery => 2 * RESERVED,
        };
        let (gate, limit) = (&self.gate, self.gate.max_connections);
        if gate.seats.fetch_update(Relaxed, Relaxed, |taken| (taken < limit + reserved).then_some(taken + 1)).is_err() {
            gate.refusals.fetch_add(1, Relaxed);
            let message = format!("the node has its {limit} connections (`keyway serve --max-connections`)");
            return Err(SqlState::TOO_MANY_CONNECTIONS.error(message));
        }
        self.state.lock().was_seated = true;
        Ok(Seat(self.busy()))
    }

    pub fn was_seated(&self) -> bool {
        self.state.lock().was_seated
    }

    /// Ends once it has waited for so long, with no new request.
    pub async fn idle_for(&self, limit: Duration) {
        let waited = || Some(self.state.lock()).filter(|state| state.busy == 0).map(|state| state.since.elapsed());
        while let Some(left) = limit.checked_sub(waited().unwrap_or_default()) {
            tokio::time::sleep(left).await;
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let mut lobby = self.gate.lobby.lock();
        lobby.connections -= 1;
        lobby.waiting.remove(&self.state.get_mut().ticket);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.busy -= 1;
        if state.busy == 0 {
            (state.ticket, state.since) = (self.0.gate.lobby.lock().queue(&self.0.evicted), Instant::now());
        }
    }
}

impl Seat {
    pub fn from(&self) -> SocketAddr {
        self.0.0.from
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.0.gate.seats.fetch_sub(1, Relaxed);
    }
}
