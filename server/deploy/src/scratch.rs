//! Temporary storage. Its files have no names, so the system frees them however the deploy ends. Each holds many
//! pieces, so that a few descriptors serve thousands of partitions, and goes with the last of them.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;

const ADVICE: &str = "--temp-dir names another folder";

/// Small files are freed sooner, and the system uses their pages again instead of finding new ones. They double in size
/// as more are open, and past the most they only grow.
const FIRST_FILE_BYTES: u64 = 2 << 20;
const FILES_OF_A_SIZE: usize = 32;
const MOST_FILES: usize = 160;

#[derive(Clone)]
pub(crate) struct Scratch {
    folder: PathBuf,
    files: Arc<Mutex<Vec<Weak<File>>>>,
}

/// Files that pieces are appended to.
pub(crate) struct Tape {
    scratch: Scratch,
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
        Scratch { folder: folder.or_else(on_disk).unwrap_or_else(std::env::temp_dir), files: Arc::default() }
    }

    pub fn tape(&self) -> Result<Tape> {
        let out = BufWriter::with_capacity(1 << 18, self.file().map_err(|cause| self.failed(cause))?);
        Ok(Tape { scratch: self.clone(), out, start: 0, end: 0 })
    }

    fn file(&self) -> io::Result<Arc<File>> {
        let file = Arc::new(tempfile::tempfile_in(&self.folder)?);
        self.files.lock().push(Arc::downgrade(&file));
        Ok(file)
    }

    fn is_full(&self, file_bytes: u64) -> bool {
        let mut files = self.files.lock();
        files.retain(|file| file.strong_count() > 0);
        files.len() < MOST_FILES && file_bytes >= FIRST_FILE_BYTES << (files.len() / FILES_OF_A_SIZE)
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
        let piece = Extent { file: self.out.get_ref().clone(), start: self.start, end: self.end };
        if self.scratch.is_full(self.end) {
            (*self.out.get_mut(), self.end) = (self.scratch.file()?, 0);
        }
        self.start = self.end;
        Ok(piece)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_read_back_whole_and_their_files_go_with_them() {
        let scratch = Scratch::new(None);
        let open = || scratch.files.lock().iter().filter(|file| file.strong_count() > 0).count();
        let mut tape = scratch.tape().unwrap();
        let content = |n: u8| vec![n; 700_000 + usize::from(n)];
        let pieces = Vec::from_iter((0..12).map(|n| tape.write_all(&content(n)).and_then(|()| tape.cut()).unwrap()));
        drop(tape);
        for (n, mut piece) in (0..).zip(pieces) {
            assert_eq!(open(), 4 - usize::from(n) / 3);
            let mut read = Vec::new();
            piece.read_to_end(&mut read).unwrap();
            assert!(read == content(n), "piece {n}");
        }
        assert_eq!(open(), 0);
    }
}
