//! The data folder: what lies where, and how it is written durably.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;

use crate::Checksum;
use crate::manifest::StoredFile;

/// Begins the name of everything that is still being written.
pub(crate) const UNFINISHED: &str = ".keyway-unfinished-";

/// Files that are named by their checksums.
#[derive(Debug)]
pub(crate) struct Shelf {
    pub path: PathBuf,
    extension: &'static str,
}

#[derive(Debug)]
pub(crate) struct Folder {
    pub root: PathBuf,
    pub files: Shelf,
    pub manifests: Shelf,
    /// The files that readers have failed on.
    pub suspects: Mutex<HashSet<StoredFile>>,
}

impl Folder {
    pub fn new(root: &Path) -> Self {
        let shelf = |name, extension| Shelf { path: root.join(name), extension };
        let (files, manifests) = (shelf("files", "arrow"), shelf("manifests", "json"));
        Folder { root: root.into(), files, manifests, suspects: Mutex::default() }
    }

    pub fn catalog(&self) -> PathBuf {
        self.root.join("catalog.json")
    }

    /// Creates the folder, locks it for as long as the result is open, and removes what a killed node left.
    pub fn claim(&self) -> Result<File> {
        let folders = [&self.root, &self.files.path, &self.manifests.path];
        for path in folders {
            DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(at(path))?;
        }
        let path = self.root.join("lock");
        let lock = File::options().create(true).append(true).mode(0o600).open(&path).map_err(at(&path))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                SqlState::WRONG_STATE.error(format!("another Keyway node is using {}", self.root.display()))
            }
            TryLockError::Error(cause) => at(&path)(cause),
        })?;
        for folder in folders {
            for path in list(folder)? {
                if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(UNFINISHED.as_bytes())) {
                    if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) }
                        .map_err(at(&path))?;
                }
            }
        }
        Ok(lock)
    }
}

impl Shelf {
    pub fn file(&self, checksum: &Checksum) -> PathBuf {
        self.path.join(format!("{checksum}.{}", self.extension))
    }

    /// What is on the shelf. Files with other names are not Keyway's.
    pub fn checksums(&self) -> Result<Vec<Checksum>> {
        let checksum =
            |path: PathBuf| Checksum::parse(path.file_stem()?.to_str()?).filter(|checksum| self.file(checksum) == path);
        Ok(list(&self.path)?.into_iter().filter_map(checksum).collect())
    }

    pub fn keep_only(&self, wanted: &HashSet<Checksum>) -> Result<()> {
        self.checksums()?.iter().filter(|checksum| !wanted.contains(checksum)).try_for_each(|checksum| {
            let path = self.file(checksum);
            fs::remove_file(&path).map_err(at(&path))
        })
    }
}

/// Replaces a file with a private one, so that a crash at any point leaves the old content or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let write = || {
        let mut file = tempfile::Builder::new().prefix(UNFINISHED).tempfile_in(folder)?;
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().map_err(at(path))?;
    sync(folder)
}

/// Makes a file's content, or a folder's names, durable.
pub(crate) fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(at(path))
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::io(path.display(), cause)
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()).map_err(at(folder))
}
