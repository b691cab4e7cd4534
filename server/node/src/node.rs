//! What a node's connections share.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use keyway_catalog::Users;
use keyway_cluster::{Cluster, Federation};
use keyway_engine::{Engine, User};
use keyway_protocol::{Error, Result, SqlState};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cancels::Cancels;
use crate::session::Pulse;

/// How long running queries may go on once the node is told to stop.
pub(crate) const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);
/// Each check of a password takes a core and 19 MB.
const PASSWORD_CHECKS: usize = 2;

pub(crate) struct Node {
    pub name: String,
    /// As a `Welcome` gives it.
    pub identity: String,
    pub engine: Arc<Engine>,
    pub cluster: Arc<Cluster>,
    pub federation: Federation,
    pub pulse: Arc<Pulse>,
    pub cancels: Cancels,
    /// Connections and sessions, which a shutdown waits for.
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
    shutdown_began: OnceLock<Instant>,
    users: Arc<Users>,
    password_checks: Arc<Semaphore>,
}

impl Node {
    pub fn new(engine: Arc<Engine>, cluster: Arc<Cluster>, federation: Federation, users: Arc<Users>) -> Result<Node> {
        let (cancels, tasks, shutdown, shutdown_began) = Default::default();
        let password_checks = Semaphore::new(PASSWORD_CHECKS).into();
        Ok(Node {
            name: cluster.name().into(),
            identity: cluster.members().own().id.clone(),
            pulse: Pulse::start().map_err(|cause| Error::io("cannot start a thread", cause))?,
            engine,
            cluster,
            federation,
            cancels,
            tasks,
            shutdown,
            shutdown_began,
            users,
            password_checks,
        })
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

    pub async fn authenticate(self: &Arc<Self>, name: String, password: String) -> Result<User> {
        let user = User::Named(name.clone());
        if self.users.remembers(&name, &password) {
            return Ok(user);
        }
        let (node, turn) = (self.clone(), self.password_checks.clone().acquire_owned().await);
        let check = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            node.users.remembers(&name, &password) || node.users.verify(&name, &password)
        });
        match check.await {
            Ok(true) => Ok(user),
            _ => Err(SqlState::WRONG_PASSWORD.error("the user or the password is wrong")),
        }
    }
}
