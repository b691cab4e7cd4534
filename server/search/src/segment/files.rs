//! Lends tantivy a segment's files where they lie in memory.

use std::io;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use tantivy::Directory;
use tantivy::directory::error::{DeleteError, OpenReadError, OpenWriteError};
use tantivy::directory::{FileHandle, OwnedBytes, WatchCallback, WatchHandle, WritePtr};

use super::META;

#[derive(Clone, Debug)]
pub(super) struct Files(Arc<[(String, OwnedBytes)]>);

struct Lent(Bytes);

impl Deref for Lent {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

// SAFETY: `Bytes` points at memory that stays where it is, and as it is, while the value lives, however it is moved.
#[allow(unsafe_code)]
unsafe impl stable_deref_trait::StableDeref for Lent {}

impl Files {
    pub fn new(files: impl Iterator<Item = (String, Bytes)>) -> Files {
        Files(files.map(|(name, bytes)| (name, OwnedBytes::new(Lent(bytes)))).collect())
    }

    pub fn named(&self, name: &str) -> Option<&OwnedBytes> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, bytes)| bytes)
    }

    fn at(&self, path: &Path) -> Result<&OwnedBytes, OpenReadError> {
        let name = path.extension().and_then(|name| name.to_str());
        let name = name.filter(|name| *name != META || path.ends_with("meta.json"));
        name.and_then(|name| self.named(name)).ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))
    }
}

impl Directory for Files {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        Ok(Arc::new(self.at(path)?.clone()))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.at(path).is_ok())
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        Ok(self.at(path)?.to_vec())
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        Err(DeleteError::IoError { io_error: read_only().into(), filepath: path.into() })
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Err(OpenWriteError::wrap_io_error(read_only(), path.into()))
    }

    fn atomic_write(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(read_only())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

fn read_only() -> io::Error {
    io::ErrorKind::ReadOnlyFilesystem.into()
}
