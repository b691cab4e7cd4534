//! A node's tablespaces: what it serves, how that switches, and when files go.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use keyway_protocol::{Error, Result, SqlState, fold};
use parking_lot::Mutex;

use crate::definition::nearest;
use crate::folder::{Folder, at, write_atomically};
use crate::history::{self, Histories, History};
use crate::manifest::{Manifest, StoredFile};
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
}

pub struct Catalog {
    folder: Arc<Folder>,
    node: String,
    epoch: AtomicU64,
    snapshot: ArcSwap<Snapshot>,
    /// Held through every switch and clean-up. Queries never take it.
    state: Mutex<State>,
    _lock: File,
}

#[derive(Default)]
struct State {
    histories: Histories,
    /// The versions of `histories`, by folded name and number.
    kept: BTreeMap<(String, u64), Result<Arc<Version>>>,
    /// Versions that are no longer kept, though queries may be reading them.
    retired: Vec<Weak<Version>>,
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
        let (epoch, snapshot, state) = Default::default();
        let catalog = Catalog { folder, node: node.into(), epoch, snapshot, state, _lock: lock };
        catalog.serve(&mut catalog.state.lock(), histories);
        catalog.clean()?;
        Ok(catalog)
    }

    /// Changes with every switch. A snapshot taken afterwards is at least as new.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full()
    }

    /// The folded names of all tablespaces.
    pub fn tablespaces(&self) -> Vec<String> {
        self.state.lock().histories.keys().cloned().collect()
    }

    /// A tablespace's history and, in the same order, its kept versions.
    pub fn versions(&self, tablespace: &str) -> Result<(History, Vec<Result<Arc<Version>>>)> {
        let state = self.state.lock();
        let history = state.history(tablespace)?;
        let versions = history.versions.iter().map(|version| state.kept[&(fold(tablespace), version.number)].clone());
        Ok((history.clone(), versions.collect()))
    }

    /// Whether the node holds a file. It reads all of it, so that a deploy replaces a damaged one.
    pub fn holds(&self, file: &StoredFile) -> bool {
        let mut hasher = blake3::Hasher::new();
        File::open(self.folder.files.file(&file.checksum))
            .and_then(|content| hasher.update_reader(content))
            .is_ok_and(|hasher| Checksum::from(&*hasher) == file.checksum)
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

    /// Begins a deploy.
    pub fn stage(&self) -> Result<Staging> {
        Staging::new(&self.folder)
    }

    /// Switches several tablespaces to new versions, all or none, and gives their numbers.
    /// A file that is neither staged nor held is [`SqlState::WRONG_STATE`]: sending it mends that.
    pub fn publish(&self, mut staging: Staging, manifests: &[Manifest]) -> Result<Vec<u64>> {
        let mut names = HashSet::new();
        for manifest in manifests {
            manifest.check()?;
            if !names.insert(fold(&manifest.tablespace)) {
                let message = format!("tablespace {:?} is in the deploy twice", manifest.tablespace);
                return Err(SqlState::INVALID_PARAMETER.error(message));
            }
        }
        staging.settle(0)?;
        self.switch(|_, histories| {
            staging.shelve(&self.folder)?;
            let add = |manifest: &Manifest| {
                self.find_files(manifest, SqlState::WRONG_STATE)?;
                let bytes = serde_json::to_vec(manifest).expect("a manifest is plain data");
                let checksum = Checksum::of(&bytes);
                write_atomically(&self.folder.manifests.file(&checksum), &bytes)?;
                let history = histories.entry(fold(&manifest.tablespace)).or_default();
                Ok(history.deploy(&self.node, checksum, manifest.keep))
            };
            manifests.iter().map(add).collect()
        })
    }

    /// Serves a kept version again, and gives its number: `to`, or else the version that the current one replaced.
    pub fn rollback(&self, tablespace: &str, to: Option<u64>) -> Result<u64> {
        self.switch(|state, histories| {
            let mut history = state.history(tablespace)?.clone();
            let number = history.roll_back(&self.node, to).map_err(|error| error.context(tablespace))?;
            let version = state.kept[&(fold(tablespace), number)].clone()?;
            self.find_files(&version.manifest, SqlState::DAMAGED)?;
            histories.insert(fold(tablespace), history);
            Ok(number)
        })
    }

    /// Removes the files that no kept version has, except those of versions that are still being read.
    pub fn clean(&self) -> Result<()> {
        let mut state = self.state.lock();
        // A switch that failed at its very end may have reached the disk, and would then name files that go now.
        let (path, served) = (self.folder.catalog(), history::encode(&state.histories));
        if !fs::read(&path).is_ok_and(|stored| stored == served) {
            write_atomically(&path, &served)?;
        }
        let deployed = state.histories.values().flat_map(|history| &history.versions);
        self.folder.manifests.keep_only(&deployed.map(|version| version.manifest).collect())?;

        state.retired.retain(|version| version.strong_count() > 0);
        // Any file may belong to a version whose manifest is unreadable.
        let Ok(mut versions) = state.kept.values().cloned().collect::<Result<Vec<_>>>() else { return Ok(()) };
        versions.extend(state.retired.iter().filter_map(Weak::upgrade));
        let files = versions.iter().flat_map(|version| version.manifest.files());
        self.folder.files.keep_only(&files.map(|file| file.checksum).collect())
    }

    /// Changes a copy of the histories, stores it and serves it. The one rename that stores it is the switch.
    fn switch<T>(&self, change: impl FnOnce(&State, &mut Histories) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        let mut histories = state.histories.clone();
        let outcome = change(&state, &mut histories).and_then(|outcome| {
            write_atomically(&self.folder.catalog(), &history::encode(&histories))?;
            self.serve(&mut state, histories);
            Ok(outcome)
        });
        drop(state);
        // The outcome stands either way, and the next clean-up meets the same failure and reports it.
        let _ = self.clean();
        outcome
    }

    fn serve(&self, state: &mut State, histories: Histories) {
        let mut earlier = std::mem::take(&mut state.kept);
        let mut snapshot = Snapshot { epoch: self.epoch() + 1, ..Snapshot::default() };
        for (name, history) in &histories {
            for deployed in &history.versions {
                let id = (name.clone(), deployed.number);
                let version = match earlier.remove(&id) {
                    Some(Ok(version)) => Ok(version),
                    _ => Version::read(&self.folder, deployed.number, &deployed.manifest),
                };
                if deployed.number == history.record.version {
                    match &version {
                        Ok(version) => drop(snapshot.tablespaces.insert(name.clone(), version.clone())),
                        Err(error) => drop(snapshot.damaged.insert(name.clone(), error.clone().context(name))),
                    }
                }
                state.kept.insert(id, version);
            }
        }
        state.retired.extend(earlier.values().flatten().map(Arc::downgrade));
        state.histories = histories;
        self.snapshot.store(Arc::new(snapshot));
        self.epoch.fetch_add(1, Ordering::Release);
    }

    fn find_files(&self, manifest: &Manifest, otherwise: SqlState) -> Result<()> {
        manifest.files().try_for_each(|file| {
            let path = self.folder.files.file(&file.checksum);
            match fs::metadata(&path) {
                Ok(found) if found.len() == file.bytes => Ok(()),
                _ => Err(otherwise.error(format!("{} is missing or has the wrong length", path.display()))),
            }
        })
    }
}

impl State {
    fn history(&self, tablespace: &str) -> Result<&History> {
        self.histories.get(&fold(tablespace)).ok_or_else(|| {
            let near = nearest(tablespace, self.histories.keys().map(String::as_str));
            let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
            SqlState::UNKNOWN_TABLESPACE.error(format!("there is no tablespace {tablespace:?}{hint}"))
        })
    }
}
