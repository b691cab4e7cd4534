//! A small JSON file that carries the number of its format.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use keyway_catalog::write_atomically;
use keyway_protocol::{Error, Result, SqlState};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Numbered<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Anything {}

/// `None` if there is no such file.
pub(crate) fn read<T: DeserializeOwned>(path: &Path, format: u32) -> Result<Option<T>> {
    let bytes = match std::fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(|cause| Error::io(path.display(), cause))?,
    };
    let unreadable = |why: String| SqlState::DAMAGED.error(format!("{}: {why}", path.display()));
    match serde_json::from_slice::<Numbered<Anything>>(&bytes).map_err(|cause| unreadable(cause.to_string()))?.format {
        found if found == format => serde_json::from_slice(&bytes).map(Some).map_err(|it| unreadable(it.to_string())),
        found => Err(unreadable(format!("its format is {found}, and this release reads {format}"))),
    }
}

/// A file's content, which can be taken under a lock and written outside it.
pub(crate) struct Unwritten(PathBuf, Vec<u8>);

impl Unwritten {
    pub fn new(path: &Path, format: u32, content: &impl Serialize) -> Unwritten {
        Unwritten(path.into(), serde_json::to_vec(&Numbered { format, content }).expect("a record is plain data"))
    }

    /// Only the node's own user can read the file. This waits for the disk.
    pub fn write(&self) -> Result<()> {
        write_atomically(&self.0, &self.1)
    }
}
