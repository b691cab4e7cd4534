//! What all sessions of a node share.

mod outlines;
mod task;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use keyway_catalog::{Catalog, Users};
use keyway_dialect::Settings;
use keyway_protocol::{Result, fold};
use keyway_routing::Statement;
use tokio::runtime::Handle;

pub use self::task::Task;
use crate::activity::{LogOptions, Monitor};
use crate::cache::Cache;
use crate::epoch::Epochs;
use crate::federation::{Directory, Federation};
use crate::journal::Journal;
use crate::live::{Site, Subscriptions};
use crate::memory::Memory;
use crate::own::Own;
use crate::peers::Peers;
use crate::planner::Planner;
use crate::policy::Policy;
use crate::user::User;
use crate::workers::Workers;

/// How many zones, users and dialects keep their DataFusion state.
const PLANNERS: usize = 64;
/// How many spilled files a sort merges at once. Unbounded, it takes all the memory that other operators need.
const MERGED_AT_ONCE: usize = 8;
const FIRST_READ: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct EngineOptions {
    /// The node's name, as routes show it.
    pub node: String,
    /// The bytes that all running queries may hold together, beyond which they spill or fail.
    pub memory: usize,
    /// The bytes that one of them may hold.
    pub query_memory: usize,
    /// The bytes that they may have in `spill_folder` together.
    pub max_spill: u64,
    /// How many statements may run at once, besides keyed lookups.
    pub max_queries: usize,
    /// A statement that takes so long is logged.
    pub slow_query: Duration,
    pub logs: LogOptions,
    pub spill_folder: PathBuf,
    /// Of the node's own tablespace files.
    pub own_folder: PathBuf,
    /// Each a name and its value, for live tables' `node_constants`.
    pub constants: Vec<(String, String)>,
    /// How many plans to keep; 0 plans every statement afresh.
    pub plan_cache: usize,
    /// The file of the connections that `dblink` may name. It need not exist.
    pub dblink_cids: PathBuf,
}

pub struct Engine {
    pub(crate) options: EngineOptions,
    monitor: Arc<Monitor>,
    site: Arc<Site>,
    own: Arc<Own>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) users: Arc<Users>,
    policy: OnceLock<Arc<dyn Policy>>,
    pub(crate) epochs: Arc<Epochs>,
    runtime: Arc<RuntimeEnv>,
    workers: Workers,
    peers: OnceLock<Arc<dyn Peers>>,
    pub(crate) federation: OnceLock<Arc<dyn Federation>>,
    planners: Cache<Planner>,
    /// By their text.
    pub(crate) statements: Cache<Statement>,
    /// For each shape, which of its slots are lifted.
    pub(crate) shapes: Cache<[bool]>,
}

impl Engine {
    pub fn new(catalog: Arc<Catalog>, users: Arc<Users>, options: EngineOptions) -> Result<Arc<Engine>> {
        let disk = DiskManagerBuilder::default()
            .with_mode(DiskManagerMode::Directories(vec![options.spill_folder.clone()]))
            .with_max_temp_directory_size(options.max_spill)
            .with_max_spill_merge_fan_in(MERGED_AT_ONCE);
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(Memory::new(options.memory, options.query_memory)))
            .with_disk_manager_builder(disk)
            .build_arc()
            .map_err(keyway_dialect::error)?;
        let site = Arc::new(Site {
            memory: runtime.memory_pool.clone(),
            subscriptions: Subscriptions::new(options.own_folder.with_file_name("messages")),
            ..Site::new(&options.node, options.constants.clone())
        });
        let (workers, own) = (Workers::start()?, Own::open(options.own_folder.clone(), site.clone(), catalog.clone())?);
        let (reading, follow) = (own.clone(), Own::follow(Arc::downgrade(&own)));
        let read = workers.handle().spawn(async move { reading.look(true).await });
        // A source that is slow to give its columns does not keep the node from starting.
        _ = workers.handle().block_on(async { tokio::time::timeout(FIRST_READ, read).await });
        workers.handle().spawn(follow);
        let journal = Journal::open(options.own_folder.join(".pending"))?;
        let plans = options.plan_cache;
        let epochs = Epochs::new(catalog.clone(), own.clone(), users.clone(), site.clone(), workers.handle(), plans);
        let engine = Arc::new(Engine {
            journal,
            epochs,
            monitor: Monitor::new(&options.logs, options.slow_query, options.max_queries),
            site,
            planners: Cache::new(PLANNERS),
            statements: Cache::new(plans),
            shapes: Cache::new(plans),
            workers,
            own,
            peers: OnceLock::new(),
            federation: OnceLock::new(),
            catalog,
            users,
            policy: OnceLock::new(),
            runtime,
            options,
        });
        engine.workers().block_on(engine.site.subscriptions.started());
        let recovered = engine.workers().spawn(engine.journal.clone().recover(engine.epochs.clone()));
        _ = engine.workers().block_on(async { tokio::time::timeout(FIRST_READ, recovered).await });
        engine.workers().spawn(engine.journal.clone().follow(Arc::downgrade(&engine.epochs)));
        Ok(engine)
    }

    /// Where this node reads sources from.
    pub fn site(&self) -> &Arc<Site> {
        &self.site
    }

    pub fn options(&self) -> &EngineOptions {
        &self.options
    }

    pub fn monitor(&self) -> &Arc<Monitor> {
        &self.monitor
    }

    /// The bytes that queries, and sources that are held in memory, have reserved.
    pub fn memory_in_use(&self) -> usize {
        self.runtime.memory_pool.reserved()
    }

    /// The bytes that statements have in files.
    pub fn spilled(&self) -> u64 {
        self.runtime.disk_manager.used_disk_space()
    }

    pub fn own(&self) -> &Arc<Own> {
        &self.own
    }

    /// Makes the engine one of a cluster's. Call it once, before the first session.
    pub fn join(&self, peers: Arc<dyn Peers>) {
        _ = self.peers.set(peers);
    }

    /// Lets live tables have parts on other nodes. Call it once, before the first session.
    pub fn federate(&self, federation: Arc<dyn Federation>) {
        self.own.tell(federation.clone());
        _ = self.federation.set(federation);
    }

    /// Every later query goes by it.
    pub fn set_directory(&self, directory: Directory) {
        self.epochs.set_directory(directory);
    }

    /// Call it once, before the first session and before the engine is federated.
    pub fn govern(&self, policy: Arc<dyn Policy>) {
        _ = self.policy.set(policy);
    }

    pub(crate) fn governor(&self, tablespace: &str, table: &str) -> Option<&dyn Policy> {
        self.policy.get().map(Arc::as_ref).filter(|policy| policy.governs(&fold(tablespace), &fold(table)))
    }

    /// For a name that has been authenticated.
    pub fn user(&self, name: &str) -> Result<User> {
        User::named(&self.users, name)
    }

    /// The threads on which operators run.
    pub fn workers(&self) -> Handle {
        self.workers.handle()
    }

    /// Ends its threads, closes its sources and frees the data folder, even while others still refer to it.
    pub fn close(&self) {
        self.workers.stop();
        self.epochs.close();
        self.catalog.unlock();
    }

    /// Lets go of versions that are no longer current, which otherwise happens at the next query.
    pub fn refresh(&self) {
        self.epochs.present();
    }

    /// Like [`Self::refresh`], and then waits for new subscriptions, so that what is published afterwards is received.
    pub async fn settle(&self) {
        self.refresh();
        self.site.subscriptions.started().await;
    }

    /// `key` stands for the settings.
    pub(crate) fn planner(&self, key: &[u8], settings: Settings) -> Result<Arc<Planner>> {
        if let Some(planner) = self.planners.get(key) {
            return Ok(planner);
        }
        let planner = Arc::new(Planner::new(settings, &self.runtime, self.workers(), self.peers.get().cloned())?);
        self.planners.insert(key, &planner);
        Ok(planner)
    }
}
