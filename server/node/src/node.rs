//! What a node's connections share.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use keyway_catalog::Users;
use keyway_cluster::{Cluster, Federation};
use keyway_engine::{Engine, Session, SessionOptions, guarded};
use keyway_protocol::{Error, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cancels::Cancels;
use crate::gate::{Gate, Purpose, Seat, Visit};
use crate::intake::Intake;
use crate::limits::Limits;
use crate::metrics::History;
use crate::passwords::Passwords;
use crate::pulse::Pulse;
use crate::tls::Tls;

/// How long running queries may go on once the node is told to stop.
pub(crate) const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Node {
    pub name: String,
    /// As a `Welcome` gives it.
    pub identity: String,
    pub engine: Arc<Engine>,
    pub cluster: Arc<Cluster>,
    pub federation: Federation,
    pub limits: Limits,
    pub gate: Arc<Gate>,
    pub intake: Arc<Intake>,
    pub history: History,
    pub pulse: Arc<Pulse>,
    pub cancels: Cancels,
    pub tls: Arc<Tls>,
    pub users: Arc<Users>,
    pub passwords: Passwords,
    /// Connections and sessions, which a shutdown waits for.
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
    shutdown_began: OnceLock<Instant>,
}

impl Node {
    pub fn new(
        engine: Arc<Engine>,
        cluster: Arc<Cluster>,
        federation: Federation,
        users: Arc<Users>,
        tls: Arc<Tls>,
        limits: Limits,
    ) -> Result<Node> {
        let (cancels, tasks, shutdown, shutdown_began) = Default::default();
        Ok(Node {
            name: cluster.name().into(),
            identity: cluster.members().own().id.clone(),
            pulse: Pulse::start().map_err(|cause| Error::io("cannot start a thread", cause))?,
            gate: Gate::new(limits.max_connections),
            intake: Intake::new(limits.max_request),
            history: History::default(),
            limits,
            engine,
            cluster,
            federation,
            cancels,
            tasks,
            shutdown,
            shutdown_began,
            tls,
            passwords: Passwords::new(users.clone()),
            users,
        })
    }

    /// A client's session, if there is room for one.
    pub fn open_session(
        &self,
        visit: &Arc<Visit>,
        purpose: Purpose,
        options: SessionOptions,
    ) -> Result<(Session, Seat)> {
        let mut session = guarded(|| Session::open(&self.engine, options))?;
        session.set_client(&visit.from.to_string());
        visit.seat(session.user(), purpose).map(|seat| (session, seat))
    }

    pub fn begin_shutdown(&self) {
        _ = self.shutdown_began.set(Instant::now());
        self.shutdown.cancel();
        self.tasks.close();
    }

    /// How long ago the shutdown began. Unlike the token, this takes no lock.
    pub fn stopping_for(&self) -> Option<Duration> {
        self.shutdown_began.get().map(Instant::elapsed)
    }
}
