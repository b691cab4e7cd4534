//! A version that a node knows: its manifest, which of its partitions are here, and where their files are.

use std::path::PathBuf;
use std::sync::Arc;

use keyway_protocol::{Result, SqlState};

use crate::Checksum;
use crate::folder::Folder;
use crate::manifest::{Manifest, StoredFile};

/// It never changes: when copies come or go, the catalog makes another, in a new epoch.
/// While one is alive, clean-up spares its files, on every node.
#[derive(Debug)]
pub struct Version {
    /// Its name on every node: the checksum of its manifest. Unlike a number, it cannot mean two contents.
    pub id: Checksum,
    /// 0 for one that this node has not served.
    pub number: u64,
    pub manifest: Manifest,
    /// By table and partition.
    pub(crate) held: Vec<Vec<bool>>,
    pub(crate) folder: Arc<Folder>,
}

impl Version {
    pub fn path(&self, file: &StoredFile) -> PathBuf {
        self.folder.files.file(&file.checksum)
    }

    /// Whether this node has the files of a partition. `table` is a place among the manifest's tables.
    #[inline]
    pub fn has(&self, table: usize, partition: u32) -> bool {
        self.held[table][partition as usize]
    }

    /// Whether this node has every partition of a table.
    pub fn has_table(&self, table: usize) -> bool {
        self.held[table].iter().all(|held| *held)
    }

    /// Tells that a partition could not be read, so that its files are checked and, if need be, fetched again.
    pub fn suspect(&self, table: usize, partition: u32) {
        let files = self.manifest.tables[table].partitions[partition as usize].files();
        self.folder.suspects.lock().extend(files.cloned());
    }

    pub(crate) fn held_files(&self) -> impl Iterator<Item = &StoredFile> {
        let tables = self.manifest.tables.iter().zip(&self.held);
        let partitions = tables.flat_map(|(table, held)| table.partitions.iter().zip(held));
        partitions.filter(|(_, held)| **held).flat_map(|(partition, _)| partition.files())
    }
}

pub(crate) fn read_manifest(folder: &Folder, id: &Checksum) -> Result<Manifest> {
    let path = folder.manifests.file(id);
    let damaged = |cause: &dyn std::fmt::Display| {
        SqlState::DAMAGED.error(format!("the manifest {} is damaged: {cause}", path.display()))
    };
    let bytes = std::fs::read(&path).map_err(|cause| damaged(&cause))?;
    if Checksum::of(&bytes) != *id {
        return Err(damaged(&"its checksum is wrong"));
    }
    let manifest: Manifest = serde_json::from_slice(&bytes).map_err(|cause| damaged(&cause))?;
    manifest.check().map(|()| manifest)
}
