//! Tells when a file on this machine has changed.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use keyway_protocol::{Error, Result, SqlState};

/// A file's size and stamp.
pub fn examine(path: &Path) -> Result<(u64, String)> {
    let metadata = fs::metadata(path).map_err(|cause| Error::io(path.display(), cause))?;
    if !metadata.is_file() {
        return Err(SqlState::BAD_FILE.error(format!("{} is not a regular file", path.display())));
    }
    let_settle(&metadata);
    Ok((metadata.len(), stamp(&metadata)))
}

pub fn is_unchanged(path: &Path, known: &str) -> bool {
    fs::metadata(path).is_ok_and(|now| stamp(&now) == known)
}

fn stamp(metadata: &fs::Metadata) -> String {
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = metadata.created().ok();
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    format!("{} {} {identity:?}", metadata.len(), modified.unwrap_or_default().as_nanos())
}

/// Two writes within one tick of the file system's clock leave the same stamp, so a file is read only after that tick.
fn let_settle(metadata: &fs::Metadata) {
    const TICK: Duration = Duration::from_millis(10);
    if let Some(age) = metadata.modified().ok().and_then(|time| time.elapsed().ok()).filter(|age| *age < TICK) {
        std::thread::sleep(TICK - age);
    }
}
