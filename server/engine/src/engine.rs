//! What all sessions of a node share.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use keyway_catalog::{Catalog, Checksum, Users};
use keyway_dialect::Settings;
use keyway_protocol::{Result, SqlState};
use keyway_routing::Statement;
use parking_lot::RwLock;
use tokio::runtime::Handle;

use crate::access::Policy;
use crate::activity::{LogOptions, Monitor};
use crate::cache::Cache;
use crate::ddl::Journal;
use crate::epoch::{Epoch, Terms};
use crate::federation::{Directory, Federation};
use crate::live::{Site, Subscriptions};
use crate::memory::Memory;
use crate::own::Own;
use crate::peers::Peers;
use crate::plan::Planner;
use crate::scan::StoredTable;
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
    pub(crate) policy: OnceLock<Arc<dyn Policy>>,
    epoch: RwLock<Arc<Epoch>>,
    runtime: Arc<RuntimeEnv>,
    workers: Workers,
    pub(crate) peers: OnceLock<Arc<dyn Peers>>,
    pub(crate) federation: OnceLock<Arc<dyn Federation>>,
    directory: RwLock<Arc<Directory>>,
    /// Counts the changes of the directory, while that is locked.
    directories: AtomicU64,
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
            .with_max_temp_directory_size(u64::MAX)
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
        let (deployed, own_files) = (catalog.snapshot(), own.snapshot());
        let engine = Arc::new(Engine {
            journal: Journal::open(options.own_folder.join(".pending"))?,
            epoch: RwLock::new(Epoch::new(
                &deployed,
                &own_files,
                Terms::new(&deployed, &own_files, users.number()),
                Default::default(),
                None,
                options.plan_cache,
                &site,
            )),
            monitor: Monitor::new(&options),
            site,
            planners: Cache::new(PLANNERS),
            statements: Cache::new(options.plan_cache),
            shapes: Cache::new(options.plan_cache),
            workers,
            own,
            peers: OnceLock::new(),
            federation: OnceLock::new(),
            directory: RwLock::default(),
            directories: AtomicU64::new(0),
            catalog,
            users,
            policy: OnceLock::new(),
            runtime,
            options,
        });
        engine.subscribe(&engine.epoch.read());
        engine.workers().block_on(engine.site.subscriptions.started());
        let recovered = engine.workers().spawn(Journal::recover(engine.clone()));
        _ = engine.workers().block_on(async { tokio::time::timeout(FIRST_READ, recovered).await });
        engine.workers().spawn(engine.journal.clone().follow(Arc::downgrade(&engine)));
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
        let mut known = self.directory.write();
        if **known != directory {
            *known = directory.into();
            self.directories.fetch_add(1, Ordering::Release);
        }
    }

    /// The threads on which operators run.
    pub fn workers(&self) -> Handle {
        self.workers.handle()
    }

    /// Ends its threads, closes its sources and frees the data folder, even while others still refer to it.
    pub fn close(&self) {
        self.workers.stop();
        let (deployed, own) = Default::default();
        *self.epoch.write() = Epoch::new(&deployed, &own, Terms::default(), Default::default(), None, 0, &self.site);
        self.catalog.unlock();
    }

    /// Lets go of versions that are no longer current, which otherwise happens at the next query.
    pub fn refresh(&self) {
        self.epoch();
    }

    /// Like [`Self::refresh`], and then waits for new subscriptions, so that what is published afterwards is received.
    pub async fn settle(&self) {
        self.refresh();
        self.site.subscriptions.started().await;
    }

    fn subscribe(&self, epoch: &Epoch) {
        self.site.subscriptions.follow(epoch.all_local(), &self.workers());
    }

    pub(crate) fn epoch(&self) -> Arc<Epoch> {
        let known = self.epoch.read().clone();
        if self.is_current(&known) {
            return known;
        }
        let mut epoch = self.epoch.write();
        let (snapshot, own, users) = (self.catalog.snapshot(), self.own.snapshot(), self.users.number());
        let directory = self.directory.read();
        let directory = (self.directories.load(Ordering::Acquire), directory.clone());
        if epoch.number != snapshot.epoch + own.number + directory.0 + users {
            let terms = Terms::new(&snapshot, &own, users);
            *epoch = Epoch::new(&snapshot, &own, terms, directory, Some(&epoch), self.options.plan_cache, &self.site);
            self.subscribe(&epoch);
        }
        epoch.clone()
    }

    /// The versions that an epoch holds, on the present [`Terms`]. `None` if those have not changed.
    pub(crate) fn on_present_terms(&self, held: &Epoch) -> Option<Arc<Epoch>> {
        let (deployed, terms) = &held.basis;
        let now = (!self.is_current(held)).then(|| self.epoch()).filter(|now| now.basis.1 != *terms)?;
        if now.basis.0.epoch == deployed.epoch {
            return Some(now);
        }
        let (directory, plans) =
            ((self.directories.load(Ordering::Acquire), now.directory.clone()), self.options.plan_cache);
        Some(Epoch::new(deployed, &self.own.snapshot(), now.basis.1.clone(), directory, Some(&now), plans, &self.site))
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

    pub(crate) fn epoch_number(&self) -> u64 {
        self.catalog.epoch() + self.own.number() + self.users.number() + self.directories.load(Ordering::Acquire)
    }

    /// A table of any version that this node has, current or not.
    pub(crate) fn table(&self, version: &Checksum, name: &str) -> Result<Arc<StoredTable>> {
        let (version, epoch) = (self.catalog.version(version)?, self.epoch());
        let place = version.manifest.tables.iter().position(|table| table.name == name);
        let place = place.ok_or_else(|| SqlState::INTERNAL.error(format!("the version has no table {name:?}")))?;
        let open = epoch.serving(&version).and_then(|tablespace| tablespace.table(name)).cloned();
        Ok(open.unwrap_or_else(|| StoredTable::new(version, place).into()))
    }

    pub(crate) fn is_current(&self, epoch: &Epoch) -> bool {
        epoch.number == self.epoch_number()
    }
}
