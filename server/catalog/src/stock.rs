//! The manifests and files that a node has, and when they go.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::sync::{Arc, Weak};

use keyway_protocol::Result;

use crate::folder::Folder;
use crate::manifest::{Manifest, Partition, StoredFile, Table};
use crate::version::read_manifest;
use crate::{Checksum, Version};

pub(crate) struct Stock {
    folder: Arc<Folder>,
    /// Staged, kept and retired versions, by id.
    pub versions: HashMap<Checksum, Arc<Version>>,
    /// Earlier states of those, which queries may still be reading.
    superseded: Vec<Weak<Version>>,
    /// The length of each file that versions may count on.
    present: HashMap<Checksum, u64>,
    /// Files with the wrong content. They stay until they are replaced, as parts of them may be sound.
    pub damaged: HashSet<Checksum>,
}

impl Stock {
    pub fn read(folder: &Arc<Folder>) -> Result<Stock> {
        let (versions, superseded, present, damaged) = Default::default();
        let mut stock = Stock { folder: folder.clone(), versions, superseded, present, damaged };
        stock.add_files(&folder.files.checksums()?.into_iter().collect());
        for id in folder.manifests.checksums()? {
            // If it is of a kept version, the catalog reports the damage.
            if let Ok(manifest) = read_manifest(folder, &id) {
                stock.put(id, 0, manifest);
            }
        }
        Ok(stock)
    }

    /// Adds a version, or supersedes its earlier state.
    pub fn put(&mut self, id: Checksum, number: u64, manifest: Manifest) -> Arc<Version> {
        let held = self.held(&manifest);
        let version = Arc::new(Version { id, number, manifest, held, folder: self.folder.clone() });
        self.superseded.extend(self.versions.insert(id, version.clone()).as_ref().map(Arc::downgrade));
        version
    }

    pub fn lacks(&self, file: &StoredFile) -> bool {
        self.present.get(&file.checksum) != Some(&file.bytes) || self.damaged.contains(&file.checksum)
    }

    /// Takes note of files that have just been put on the shelf.
    pub fn add_files(&mut self, files: &HashSet<Checksum>) {
        let length = |file: &Checksum| Some((*file, fs::metadata(self.folder.files.file(file)).ok()?.len()));
        self.present.extend(files.iter().filter_map(length));
        self.damaged.retain(|file| !files.contains(file));
        self.renew(files);
    }

    /// The files stay on the shelf for as long as a query may read them.
    pub fn remove_files(&mut self, files: &HashSet<Checksum>) {
        self.present.retain(|file, _| !files.contains(file));
        self.renew(files);
    }

    /// The versions that something other than the stock refers to.
    pub fn in_use(&self) -> HashSet<Checksum> {
        let latest = self.versions.values().filter(|version| Arc::strong_count(version) > 1).map(|version| version.id);
        latest.chain(self.superseded.iter().filter_map(Weak::upgrade).map(|version| version.id)).collect()
    }

    /// Whether a clean-up would find an earlier state that is no longer read.
    pub fn has_leftovers(&self) -> bool {
        self.superseded.iter().any(|version| version.strong_count() == 0)
    }

    /// Removes the versions that are not kept, in use or spared, and the files that no other has.
    pub fn clean(&mut self, kept: &HashSet<Checksum>, spared: &dyn Fn(&Checksum) -> bool) -> Result<()> {
        self.superseded.retain(|version| version.strong_count() > 0);
        let in_use = self.in_use();
        self.versions.retain(|id, _| kept.contains(id) || in_use.contains(id) || spared(id));
        self.folder.manifests.keep_only(&self.versions.keys().chain(kept).copied().collect())?;
        // Any file may belong to a version whose manifest is unreadable.
        if !kept.iter().all(|id| self.versions.contains_key(id)) {
            return Ok(());
        }
        let named = self.versions.values().flat_map(|version| version.manifest.files());
        let named: HashSet<_> = named.map(|file| file.checksum).collect();
        self.present.retain(|file, _| named.contains(file));
        self.damaged.retain(|file| self.present.contains_key(file));

        let read: Vec<_> = self.superseded.iter().filter_map(Weak::upgrade).collect();
        let read = read.iter().flat_map(|version| version.held_files()).map(|file| file.checksum);
        self.folder.files.keep_only(&read.chain(self.present.keys().copied()).collect())
    }

    /// Supersedes the versions that have one of these files, so that their readers open them afresh.
    fn renew(&mut self, files: &HashSet<Checksum>) {
        let affected = |version: &&Arc<Version>| version.manifest.files().any(|file| files.contains(&file.checksum));
        for version in Vec::from_iter(self.versions.values().filter(affected).cloned()) {
            self.put(version.id, version.number, version.manifest.clone());
        }
    }

    fn held(&self, manifest: &Manifest) -> Vec<Vec<bool>> {
        let held = |partition: &Partition| partition.files().all(|file| self.present.contains_key(&file.checksum));
        manifest.tables.iter().map(|table: &Table| table.partitions.iter().map(held).collect()).collect()
    }
}
