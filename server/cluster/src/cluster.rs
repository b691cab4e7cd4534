//! What all of a node's work in its cluster shares. A node without a secret is a cluster of one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use axum::Router;
use keyway_catalog::{Catalog, Checksum, Staging, Users};
use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::aside::aside;
use crate::links::Links;
use crate::network::{Identity, Peer, Pool};
use crate::options::ClusterOptions;
use crate::placement::{Placement, Share};
use crate::readiness::Readiness;
use crate::roster::{Members, Roster};

/// In heartbeats: how long a request waits for a node that stood still to catch up.
const WAIT: u32 = 10;
/// A fact travels in one message of gossip.
const MAX_FACT_BYTES: usize = 48 << 10;
/// How many warnings are remembered, so that they are not repeated.
const WARNINGS: usize = 1024;

pub struct Cluster {
    pub(crate) options: ClusterOptions,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) users: Arc<Users>,
    pub(crate) roster: Arc<Roster>,
    pub(crate) pool: Arc<Pool>,
    pub(crate) routes: Mutex<Router>,
    pub(crate) readiness: Readiness,
    /// The addresses to join that have not answered yet.
    pub(crate) unmet: Mutex<BTreeSet<String>>,
    pub(crate) discovery: Mutex<Option<AbortHandle>>,
    /// By folded tablespace, partitions and replicas.
    pub(crate) placements: Mutex<HashMap<(String, u32, u32), Arc<Placement>>>,
    /// Surplus copies that this node is about to drop, and since when. Held while it announces its holdings.
    pub(crate) leaving: Mutex<HashMap<(Checksum, Share), Instant>>,
    /// The files of the deploys that this node coordinates.
    pub(crate) uploads: Mutex<Vec<Weak<Staging>>>,
    /// Held through each switch that this node coordinates.
    pub(crate) switching: tokio::sync::Mutex<()>,
    /// Once the engine has started.
    pub(crate) links: OnceLock<Arc<Links>>,
    expulsion: watch::Sender<Option<Error>>,
    warned: Mutex<HashSet<String>>,
}

impl Cluster {
    pub(crate) fn new(options: ClusterOptions, catalog: Arc<Catalog>, users: Arc<Users>) -> Result<Cluster> {
        let identity = options.secret.as_deref().map(Identity::derive).transpose()?;
        let roster = Arc::new(Roster::open(&options)?);
        Ok(Cluster {
            pool: Pool::new(identity, options.hosts.clone(), options.heartbeat, roster.clone()),
            readiness: Readiness::new(roster.members().own().caught_up),
            unmet: Mutex::new(options.join.iter().cloned().collect()),
            discovery: Mutex::default(),
            routes: Mutex::default(),
            placements: Mutex::default(),
            leaving: Mutex::default(),
            uploads: Mutex::default(),
            switching: Default::default(),
            links: OnceLock::new(),
            expulsion: watch::Sender::new(None),
            warned: Mutex::default(),
            options,
            catalog,
            users,
            roster,
        })
    }

    pub fn name(&self) -> &str {
        &self.options.name
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    pub fn heartbeat(&self) -> Duration {
        self.options.heartbeat
    }

    /// Quick enough for every query. If it is false, [`Self::ready`] tells more.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.readiness.is_ready()
    }

    /// Fails with `CATCHING_UP` while the node catches up. It waits if that should take only a moment.
    pub async fn ready(&self) -> Result<()> {
        let renewed = self.readiness.renewed();
        if self.is_ready()
            || self.members().own().caught_up && tokio::time::timeout(self.heartbeat() * WAIT, renewed).await.is_ok()
        {
            return Ok(());
        }
        let hindrance = self.readiness.hindrance();
        Err(SqlState::CATCHING_UP.error(match self.members().is_alone() && !hindrance.is_empty() {
            true => format!("node {} {hindrance}", self.name()),
            false => format!("node {} is catching up with its cluster", self.name()),
        }))
    }

    /// It takes no lock.
    pub fn members(&self) -> Arc<Members> {
        self.roster.members()
    }

    /// [`Members::number`], unless this node is alone. Every query asks for it.
    pub fn view_number(&self) -> Option<u64> {
        self.roster.glance(|members| (!members.is_alone()).then_some(members.number))
    }

    /// Gives each new [`Members::number`].
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.roster.changes()
    }

    /// Sets a fact of this node, which reaches every member's [`crate::Card::facts`].
    pub fn publish(&self, key: &str, value: String) -> Result<()> {
        if key.len() + value.len() > MAX_FACT_BYTES {
            let message = format!("a node can tell others at most {} KiB about {key}", MAX_FACT_BYTES >> 10);
            return Err(SqlState::LIMIT_EXCEEDED.error(message));
        }
        self.roster.edit_own(|card| _ = card.facts.insert(key.into(), value));
        Ok(())
    }

    pub fn retract(&self, key: &str) {
        self.roster.edit_own(|card| _ = card.facts.remove(key));
    }

    /// A member, whatever its state, as a service for requests to the paths of [`Self::add_routes`].
    pub fn peer(&self, name: &str) -> Result<Peer> {
        let found = self.members().get(name).map(|member| self.pool.member(&member.card));
        found.ok_or_else(|| SqlState::NODE_UNAVAILABLE.error(format!("node {name} is not a member of the cluster")))
    }

    /// Waits until the cluster will not have this node, and gives the reason.
    pub async fn expelled(&self) -> Error {
        let mut expulsion = self.expulsion.subscribe();
        let reason = expulsion.wait_for(Option::is_some).await.expect("the sender is in `self`");
        reason.clone().expect("it was waited for")
    }

    pub(crate) fn expel(&self, reason: Error) {
        self.expulsion.send_modify(|first| _ = first.get_or_insert(reason));
    }

    /// For what is tried again with every heartbeat.
    pub(crate) fn warn_once(&self, warning: String) {
        let mut warned = self.warned.lock();
        if warned.len() >= WARNINGS {
            warned.clear();
        }
        if !warned.contains(&warning) {
            tracing::warn!("{warning}");
            warned.insert(warning);
        }
    }

    pub(crate) async fn aside<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Cluster) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let cluster = self.clone();
        aside(move || work(&cluster)).await
    }
}
