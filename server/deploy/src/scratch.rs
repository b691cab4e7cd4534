//! Temporary storage. Its files have no names, so the system frees them however the deploy ends, and each holds
//! many pieces, so that a few descriptors serve thousands of partitions.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use keyway_protocol::{Error, Result, SqlState};

const ADVICE: &str = "--temp-dir names another folder";

pub(crate) struct Scratch {
    folder: PathBuf,
}

/// A file that pieces are appended to.
pub(crate) struct Tape {
    out: BufWriter<Arc<File>>,
    start: u64,
    end: u64,
}

/// A piece of a tape. Reading uses it up.
#[derive(Clone)]
pub(crate) struct Extent {
    file: Arc<File>,
    start: u64,
    end: u64,
}

impl Scratch {
    pub fn new(folder: Option<PathBuf>) -> Self {
        // `/tmp` is often held in memory.
        let on_disk = || {
            let usable = std::env::var_os("TMPDIR").is_none() && tempfile::tempfile_in("/var/tmp").is_ok();
            usable.then(|| "/var/tmp".into())
        };
        Scratch { folder: folder.or_else(on_disk).unwrap_or_else(std::env::temp_dir) }
    }

    pub fn tape(&self) -> Result<Tape> {
        let file = tempfile::tempfile_in(&self.folder).map_err(|cause| self.failed(cause))?;
        Ok(Tape { out: BufWriter::with_capacity(1 << 18, Arc::new(file)), start: 0, end: 0 })
    }

    /// Refuses a table early if its partitions, which take at least `bytes`, will not fit.
    pub fn check_space(&self, table: &str, bytes: u64) -> Result<()> {
        let free = fs4::available_space(&self.folder).map_err(|cause| self.failed(cause))?;
        if bytes > free {
            let (needed, free, folder) = (bytes.div_ceil(1 << 20), free >> 20, self.folder.display());
            let message = format!("table {table} needs at least {needed} MiB in {folder}, which has {free} MiB free");
            return Err(SqlState::DISK_FULL.error(format!("{message}; {ADVICE}")));
        }
        Ok(())
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        let error = Error::io(format_args!("a temporary file in {}", self.folder.display()), cause);
        error.state().error(format!("{error}; {ADVICE}"))
    }
}

impl Tape {
    /// What was written since the last cut.
    pub fn cut(&mut self) -> io::Result<Extent> {
        self.out.flush()?;
        let start = std::mem::replace(&mut self.start, self.end);
        Ok(Extent { file: self.out.get_ref().clone(), start, end: self.end })
    }
}

impl Write for Tape {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).inspect(|count| self.end += *count as u64)
    }

    /// Nothing can be read before the next cut, which flushes.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Extent {
    pub fn length(&self) -> u64 {
        self.end - self.start
    }

    /// Without its first bytes.
    #[cfg(feature = "search")]
    pub fn after(&self, bytes: u64) -> Extent {
        Extent { start: self.start + bytes, ..self.clone() }
    }
}

impl Read for Extent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.length().min(buffer.len() as u64) as usize;
        self.file.read_exact_at(&mut buffer[..count], self.start)?;
        self.start += count as u64;
        Ok(count)
    }
}
