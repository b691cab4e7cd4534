//! A version that a node holds: its manifest, and where its files are.

use std::path::PathBuf;
use std::sync::Arc;

use keyway_protocol::{Result, SqlState};

use crate::Checksum;
use crate::folder::Folder;
use crate::manifest::{Manifest, StoredFile};

/// While one is alive, clean-up spares its files.
#[derive(Debug)]
pub struct Version {
    pub number: u64,
    pub manifest: Manifest,
    pub(crate) folder: Arc<Folder>,
}

impl Version {
    pub fn path(&self, file: &StoredFile) -> PathBuf {
        self.folder.files.file(&file.checksum)
    }

    pub(crate) fn read(folder: &Arc<Folder>, number: u64, manifest: &Checksum) -> Result<Arc<Version>> {
        let path = folder.manifests.file(manifest);
        let damaged = |cause: &dyn std::fmt::Display| {
            SqlState::DAMAGED
                .error(format!("the manifest of version {number}, {}, is damaged: {cause}", path.display()))
        };
        let bytes = std::fs::read(&path).map_err(|cause| damaged(&cause))?;
        if Checksum::of(&bytes) != *manifest {
            return Err(damaged(&"its checksum is wrong"));
        }
        let manifest: Manifest = serde_json::from_slice(&bytes).map_err(|cause| damaged(&cause))?;
        manifest.check()?;
        Ok(Arc::new(Version { number, manifest, folder: folder.clone() }))
    }
}
