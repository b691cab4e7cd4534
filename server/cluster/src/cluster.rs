//! One node's part in its cluster. A node without a secret is a cluster of one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use keyway_catalog::definition::NodeSettings;
use keyway_catalog::{Catalog, Checksum, Staging, Users};
use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use crate::copies::{self, Placement, Share};
use crate::membership::{self, Readiness, Roster};
use crate::network::{Identity, Pool};
use crate::{Federation, Hosts, Members, Peer, deploy};

/// A fact travels in one message of gossip.
const MAX_FACT_BYTES: usize = 48 << 10;
/// How many warnings are remembered, so that they are not repeated.
const WARNINGS: usize = 1024;

#[derive(Clone)]
pub struct ClusterOptions {
    pub data_dir: PathBuf,
    pub name: String,
    /// The `host:port` at which others reach this node.
    pub advertise: String,
    pub secret: Option<String>,
    /// Addresses of nodes, each tried until it has answered.
    pub join: Vec<String>,
    /// Whether to announce this node, and look for others, by mDNS.
    pub discover: bool,
    pub hosts: Hosts,
    /// The pace of gossip and pings, of which every patience is a multiple.
    pub heartbeat: Duration,
    /// How long a node may be down before its copies are made again.
    pub repair_after: Duration,
}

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
    pub(crate) federation: watch::Sender<Option<Federation>>,
    expulsion: watch::Sender<Option<Error>>,
    warned: Mutex<HashSet<String>>,
}

impl Cluster {
    /// Its tasks run on the current runtime, until that ends.
    pub async fn start(options: ClusterOptions, catalog: Arc<Catalog>, users: Arc<Users>) -> Result<Arc<Cluster>> {
        if options.secret.is_none() && (options.discover || !options.join.is_empty()) {
            return Err(SqlState::BAD_CONFIGURATION.error("--join and --discover need KEYWAY_CLUSTER_SECRET"));
        }
        let identity = options.secret.as_deref().map(Identity::derive).transpose()?;
        let roster = Arc::new(Roster::open(&options)?);
        let cluster = Arc::new(Cluster {
            pool: Pool::new(identity, options.hosts.clone(), options.heartbeat, roster.clone()),
            readiness: Readiness::new(roster.members().own().caught_up),
            unmet: Mutex::new(options.join.iter().cloned().collect()),
            discovery: Mutex::default(),
            routes: Mutex::default(),
            placements: Mutex::default(),
            leaving: Mutex::default(),
            uploads: Mutex::default(),
            switching: Default::default(),
            federation: watch::Sender::new(None),
            expulsion: watch::Sender::new(None),
            warned: Mutex::default(),
            options,
            catalog,
            users,
            roster,
        });
        if cluster.roster.is_forgotten(&cluster.roster.id) {
            return Err(membership::forgotten(cluster.name()));
        }
        cluster.tidy()?;
        cluster.add_routes(
            copies::routes().merge(deploy::routes()).layer(DefaultBodyLimit::disable()).with_state(cluster.clone()),
        );
        cluster.configure(NodeSettings::load(&cluster.options.data_dir)?.into())?;
        if cluster.options.secret.is_some() {
            membership::start(&cluster).await?;
        }
        tokio::spawn(cluster.clone().keep_tidy());
        tokio::spawn(cluster.clone().keep_copies());
        Ok(cluster)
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

    /// It takes no lock.
    pub fn members(&self) -> Arc<Members> {
        self.roster.members()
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

/// Does work that waits for the disk away from the threads that serve connections.
pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    match tokio::task::spawn_blocking(work).await {
        // The runtime is ending, and the caller with it.
        Err(cause) if cause.is_cancelled() => std::future::pending().await,
        outcome => outcome.unwrap_or_else(|cause| Err(SqlState::INTERNAL.error(cause.to_string()))),
    }
}
