//! A node's tablespaces: what it serves, and how that switches.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use keyway_protocol::{Error, Result, SqlState, fold};
use parking_lot::{Mutex, RwLock};

use crate::definition::nearest;
use crate::folder::{Folder, at, write_atomically};
use crate::history::{self, Histories, History, Record};
use crate::manifest::{Manifest, StoredFile};
use crate::stock::Stock;
use crate::version::read_manifest;
use crate::{Checksum, Staging, Version};

/// What a file may take beyond its length.
const DISK_BLOCK: u64 = 4096;

/// The version that each tablespace serves at one moment.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub epoch: u64,
    /// By folded name.
    pub tablespaces: BTreeMap<String, Arc<Version>>,
    /// The tablespaces whose manifest cannot be read, and why. A deploy or a rollback brings one back.
    pub damaged: BTreeMap<String, Error>,
    /// A record's counter is the same on every node, and grows with each deploy and rollback.
    pub histories: Histories,
}

/// What a node has of its versions, at one moment. It keeps none of them from being cleaned away.
#[derive(Debug)]
pub struct Inventory<T> {
    pub histories: Histories,
    /// Each staged, kept or retired version: its id, whether this node keeps or reads it, and its description.
    pub versions: Vec<(Checksum, bool, T)>,
    /// Whether files may be waiting for a clean-up.
    pub has_leftovers: bool,
}

pub struct Catalog {
    folder: Arc<Folder>,
    node: String,
    epoch: AtomicU64,
    snapshot: ArcSwap<Snapshot>,
    /// The stock's versions, for readers that must not wait for the disk.
    by_id: RwLock<HashMap<Checksum, Weak<Version>>>,
    /// Held through every switch and clean-up. Queries never take it.
    state: Mutex<State>,
    lock: File,
}

struct State {
    histories: Histories,
    stock: Stock,
}

impl Catalog {
    /// Opens or creates a data folder, and locks it against other nodes.
    pub fn open(data_dir: &Path, node: &str) -> Result<Catalog> {
        let folder = Arc::new(Folder::new(data_dir));
        let lock = folder.claim()?;
        let path = folder.catalog();
        let histories = match fs::read(&path) {
            Ok(bytes) => history::decode(&bytes, &path)?,
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(at(&path)(cause)),
            Err(_) if folder.manifests.checksums()?.is_empty() => {
                write_atomically(&path, &history::encode(&Histories::new()))?;
                Histories::new()
            }
            // To start empty would be to clean the data away.
            Err(_) => {
                let message = format!("{} is missing, though its folder holds versions", path.display());
                return Err(SqlState::DAMAGED.error(message));
            }
        };
        let state = Mutex::new(State { histories, stock: Stock::read(&folder)? });
        let (epoch, snapshot, by_id) = Default::default();
        let catalog = Catalog { folder, node: node.into(), epoch, snapshot, by_id, state, lock };
        catalog.serve(&mut catalog.state.lock());
        // Other nodes may be reading a retired version, or about to switch to a staged one.
        catalog.clean(&|_| true)?;
        Ok(catalog)
    }

    /// Changes with every switch, and when copies come or go. A snapshot taken afterwards is at least as new.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub fn unlock(&self) {
        _ = self.lock.unlock();
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    /// A staged, kept or retired version, by its [`Version::id`]. Hold it only while reading it.
    pub fn version(&self, id: &Checksum) -> Result<Arc<Version>> {
        let quick = self.by_id.read().get(id).and_then(Weak::upgrade);
        quick
            .or_else(|| self.state.lock().stock.versions.get(id).cloned())
            .ok_or_else(|| SqlState::NODE_UNAVAILABLE.error(format!("node {} does not have version {id}", self.node)))
    }

    /// A tablespace's history and, in the same order, its kept versions.
    pub fn versions(&self, tablespace: &str) -> Result<(History, Vec<Result<Arc<Version>>>)> {
        let mut state = self.state.lock();
        let history = history_of(&state.histories, tablespace)?.clone();
        let versions = history.versions.iter().map(|version| self.load(&mut state.stock, &version.manifest)).collect();
        Ok((history, versions))
    }

    pub fn inventory<T>(&self, describe: impl Fn(&Version) -> T) -> Inventory<T> {
        let state = self.state.lock();
        let used: HashSet<_> = state.stock.in_use().into_iter().chain(history::kept(&state.histories)).collect();
        let versions = state.stock.versions.iter().map(|(id, version)| (*id, used.contains(id), describe(version)));
        let has_leftovers = state.stock.has_leftovers();
        Inventory { histories: state.histories.clone(), versions: versions.collect(), has_leftovers }
    }

    /// Where a file lies, if the node has it.
    pub fn file_path(&self, file: &StoredFile) -> PathBuf {
        self.folder.files.file(&file.checksum)
    }

    /// The text that a version's id is the checksum of.
    pub fn manifest_text(&self, id: &Checksum) -> Result<Vec<u8>> {
        let path = self.folder.manifests.file(id);
        fs::read(&path).map_err(at(&path))
    }

    /// Whether the node has a file undamaged. It reads all of it, and from then on a damaged one is lacking.
    pub fn verify(&self, file: &StoredFile) -> bool {
        let mut hasher = blake3::Hasher::new();
        let sound = File::open(self.file_path(file))
            .and_then(|content| hasher.update_reader(content))
            .is_ok_and(|hasher| Checksum::from(&*hasher) == file.checksum);
        let stock = &mut self.state.lock().stock;
        let counted_on = !stock.lacks(file);
        if counted_on && !sound {
            stock.damaged.insert(file.checksum);
        }
        counted_on && sound
    }

    /// Those of some files that the node does not have or knows to be damaged, each once.
    pub fn lacking<'a>(&self, files: impl IntoIterator<Item = &'a StoredFile>) -> Vec<StoredFile> {
        let (state, mut seen) = (self.state.lock(), HashSet::new());
        files.into_iter().filter(|file| state.stock.lacks(file) && seen.insert(file.checksum)).cloned().collect()
    }

    /// The files that readers have failed on since the last call.
    pub fn take_suspects(&self) -> HashSet<StoredFile> {
        std::mem::take(&mut self.folder.suspects.lock())
    }

    /// The bytes that are free on the data folder's disk.
    pub fn free_space(&self) -> Result<u64> {
        fs4::available_space(&self.folder.root).map_err(at(&self.folder.root))
    }

    /// Refuses files that the data folder's disk has no room for.
    pub fn check_space(&self, files: &[StoredFile]) -> Result<()> {
        let on_disk = |file: &StoredFile| file.bytes.saturating_add(DISK_BLOCK);
        let (needed, free) = (files.iter().map(on_disk).fold(0, u64::saturating_add), self.free_space()?);
        if needed > free {
            let (needed, free, root) = (needed.div_ceil(1 << 20), free >> 20, self.folder.root.display());
            let message =
                format!("the deploy needs {needed} MiB on node {}, and {root} has {free} MiB free", self.node);
            return Err(SqlState::DISK_FULL.error(message));
        }
        Ok(())
    }

    /// Begins to receive files.
    pub fn stage(&self) -> Result<Staging> {
        Staging::new(&self.folder)
    }

    /// Stores a manifest, given as JSON. The version is staged for as long as the result, or a clean-up, spares it.
    pub fn prepare(&self, text: &[u8]) -> Result<Arc<Version>> {
        let id = Checksum::of(text);
        let manifest = Manifest::read(text)?;
        let mut state = self.state.lock();
        write_atomically(&self.folder.manifests.file(&id), text)?;
        let known = state.stock.versions.get(&id).cloned();
        let version = known.unwrap_or_else(|| state.stock.put(id, 0, manifest));
        self.serve(&mut state);
        Ok(version)
    }

    /// Moves those received files that are `wanted` to where versions find them. A version must name them.
    pub fn shelve(&self, staging: &Staging, wanted: &dyn Fn(&Checksum) -> bool) -> Result<()> {
        staging.settle(0)?;
        let mut state = self.state.lock();
        let shelved = staging.shelve(&self.folder, wanted)?;
        state.stock.add_files(&shelved);
        self.serve(&mut state);
        Ok(())
    }

    /// Gives up files, except those of staged and retired versions. They go once no query reads them.
    /// It does nothing if `epoch`, in which they were found to be surplus, has passed.
    pub fn release(&self, mut files: HashSet<Checksum>, epoch: u64) {
        let mut state = self.state.lock();
        if epoch != self.epoch() {
            return;
        }
        let kept = history::kept(&state.histories);
        let others = state.stock.versions.values().filter(|version| !kept.contains(&version.id));
        others.flat_map(|version| version.manifest.files()).for_each(|file| _ = files.remove(&file.checksum));
        state.stock.remove_files(&files);
        self.serve(&mut state);
    }

    /// Switches several tablespaces to prepared versions, all or none, and gives their new histories.
    /// Their record has at least this `counter`.
    pub fn publish(&self, versions: &[Arc<Version>], counter: u64) -> Result<Vec<History>> {
        self.switch(|histories| {
            // One counter for all, so that two deploys of the same tablespaces cannot each win some.
            let record = self.next_record(histories, counter);
            let add = |version: &Arc<Version>| {
                let history = histories.entry(fold(&version.manifest.tablespace)).or_default();
                history.deploy(record.clone(), version.id, version.manifest.keep);
                history.clone()
            };
            Ok(versions.iter().map(add).collect())
        })
    }

    /// The kept version that a rollback leads to, and its number: `to`, or else the one that the current replaced.
    pub fn way_back(&self, tablespace: &str, to: Option<u64>) -> Result<(u64, Arc<Version>)> {
        let mut state = self.state.lock();
        let history = history_of(&state.histories, tablespace)?;
        let deployed = history.way_back(to).map_err(|error| error.context(tablespace))?.clone();
        Ok((deployed.number, self.load(&mut state.stock, &deployed.manifest)?))
    }

    /// Like [`Self::publish`], for kept versions, each given by its tablespace and number.
    pub fn roll_back(&self, versions: &[(String, u64)], counter: u64) -> Result<Vec<History>> {
        self.switch(|histories| {
            let record = self.next_record(histories, counter);
            let go_back = |(tablespace, to): &(String, u64)| {
                let mut history = history_of(histories, tablespace)?.clone();
                let version = history.way_back(Some(*to)).map_err(|error| error.context(tablespace))?.number;
                history.record = Record { version, ..record.clone() };
                histories.insert(fold(tablespace), history.clone());
                Ok(history)
            };
            versions.iter().map(go_back).collect()
        })
    }

    /// Takes over those of another node's histories that are later than this node's, in one switch.
    pub fn adopt(&self, theirs: &Histories) -> Result<()> {
        self.switch(|histories| {
            let later: Vec<_> =
                history::later(theirs, histories).map(|(name, it)| (name.clone(), it.clone())).collect();
            histories.extend(later);
            Ok(())
        })
    }

    /// Removes the versions that are not kept, read here or `spared`, and the files that no other version has.
    pub fn clean(&self, spared: &dyn Fn(&Checksum) -> bool) -> Result<()> {
        let mut state = self.state.lock();
        // A switch that failed at its very end may have reached the disk, and would then name files that go now.
        let (path, served) = (self.folder.catalog(), history::encode(&state.histories));
        if !fs::read(&path).is_ok_and(|stored| stored == served) {
            write_atomically(&path, &served)?;
        }
        let kept = history::kept(&state.histories);
        // No reader takes up a version between the count of its readers and its removal.
        self.by_id.write().retain(|id, _| kept.contains(id) || spared(id));
        state.stock.clean(&kept, spared)
    }

    fn next_record(&self, histories: &Histories, counter: u64) -> Record {
        Record { counter: counter.max(history::latest(histories) + 1), node: self.node.clone(), version: 0 }
    }

    /// Changes a copy of the histories, stores it and serves it. The one rename that stores it is the switch.
    fn switch<T>(&self, change: impl FnOnce(&mut Histories) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        let mut histories = state.histories.clone();
        let outcome = change(&mut histories)?;
        if histories != state.histories {
            write_atomically(&self.folder.catalog(), &history::encode(&histories))?;
            state.histories = histories;
            self.serve(&mut state);
        }
        Ok(outcome)
    }

    /// Begins a new epoch, if anything that is served has changed.
    fn serve(&self, State { histories, stock }: &mut State) {
        let mut snapshot = Snapshot { epoch: self.epoch() + 1, histories: histories.clone(), ..Snapshot::default() };
        for (name, history) in histories {
            let Some(current) = history.current() else { continue };
            match self.load(stock, &current.manifest) {
                Ok(version) if version.number == current.number => snapshot.tablespaces.insert(name.clone(), version),
                Ok(version) => {
                    let numbered = stock.put(version.id, current.number, version.manifest.clone());
                    snapshot.tablespaces.insert(name.clone(), numbered)
                }
                Err(error) => {
                    snapshot.damaged.insert(name.clone(), error.context(format!("{name}, version {}", current.number)));
                    continue;
                }
            };
        }
        *self.by_id.write() = stock.versions.iter().map(|(id, version)| (*id, Arc::downgrade(version))).collect();
        let old = self.snapshot.load();
        let is_same = old.histories == snapshot.histories
            && old.tablespaces.values().map(Arc::as_ptr).eq(snapshot.tablespaces.values().map(Arc::as_ptr));
        if !is_same {
            self.snapshot.store(Arc::new(snapshot));
            self.epoch.fetch_add(1, Ordering::Release);
        }
    }

    fn load(&self, stock: &mut Stock, id: &Checksum) -> Result<Arc<Version>> {
        match stock.versions.get(id) {
            Some(version) => Ok(version.clone()),
            None => Ok(stock.put(*id, 0, read_manifest(&self.folder, id)?)),
        }
    }
}

fn history_of<'a>(histories: &'a Histories, tablespace: &str) -> Result<&'a History> {
    histories.get(&fold(tablespace)).ok_or_else(|| {
        let near = nearest(tablespace, histories.keys().map(String::as_str));
        let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        SqlState::UNKNOWN_TABLESPACE.error(format!("there is no tablespace {tablespace:?}{hint}"))
    })
}
