//! Receives files, out of sight until they are shelved.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::Checksum;
use crate::folder::{Folder, UNFINISHED, at, sync};
use crate::manifest::StoredFile;

/// Files are synced side by side, and while later ones arrive, so that they share the disk's waits.
const SYNCS_AT_ONCE: usize = 32;

/// Dropping it removes what it holds.
pub struct Staging {
    folder: TempDir,
    received: HashSet<Checksum>,
    syncs: Mutex<VecDeque<JoinHandle<Result<()>>>>,
    buffer: Vec<u8>,
}

impl Staging {
    pub(crate) fn new(data: &Folder) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(&data.files.path);
        Ok(Staging {
            folder: folder.map_err(at(&data.root))?,
            received: HashSet::new(),
            syncs: Mutex::default(),
            buffer: vec![0; 1 << 18],
        })
    }

    /// Reads exactly the file's bytes from `content`, and keeps them if they have its checksum.
    pub fn receive(&mut self, file: &StoredFile, content: &mut dyn Read) -> Result<()> {
        let path = self.folder.path().join(file.checksum.to_string());
        self.received.remove(&file.checksum);
        let out = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        let mut out = out.map_err(at(&path))?;
        let mut hasher = blake3::Hasher::new();
        while hasher.count() < file.bytes {
            let length = (file.bytes - hasher.count()).min(self.buffer.len() as u64);
            let piece = &mut self.buffer[..length as usize];
            content.read_exact(piece).map_err(|cause| Error::io("the upload broke off", cause))?;
            hasher.update(piece);
            out.write_all(piece).map_err(at(&path))?;
        }
        if Checksum::from(&hasher) != file.checksum {
            return Err(SqlState::DAMAGED.error(format!("file {} arrived with the wrong checksum", file.checksum)));
        }
        self.settle(SYNCS_AT_ONCE)?;
        let sync = thread::Builder::new().spawn(move || out.sync_all().map_err(at(&path)));
        self.syncs.get_mut().push_back(sync.map_err(at(self.folder.path()))?);
        self.received.insert(file.checksum);
        Ok(())
    }

    /// Where a received file lies until it is shelved.
    pub fn path(&self, file: &Checksum) -> Option<PathBuf> {
        self.received.contains(file).then(|| self.folder.path().join(file.to_string()))
    }

    /// Waits until all but the latest few files are durable.
    pub(crate) fn settle(&self, unsettled: usize) -> Result<()> {
        let mut syncs = self.syncs.lock();
        let due = syncs.len().saturating_sub(unsettled);
        syncs.drain(..due).try_for_each(|sync| sync.join().expect("a sync does not panic"))
    }

    /// Moves settled files to where versions find them. Replacing a damaged file leaves its mappings untouched.
    pub(crate) fn shelve(&self, data: &Folder, wanted: &dyn Fn(&Checksum) -> bool) -> Result<HashSet<Checksum>> {
        let mut shelved = HashSet::new();
        for checksum in self.received.iter().filter(|checksum| wanted(checksum)) {
            let (from, to) = (self.folder.path().join(checksum.to_string()), data.files.file(checksum));
            if from.exists() {
                fs::rename(from, &to).map_err(at(&to))?;
                shelved.insert(*checksum);
            }
        }
        sync(&data.files.path).map(|()| shelved)
    }
}
