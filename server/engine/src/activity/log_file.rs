//! A private file with a JSON object on each line, which is rotated by size.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use parking_lot::Mutex;
use serde::Serialize;

const FORMAT: u32 = 1;
/// JSON leaves these as they are, and some readers end a line at them.
const LINE_ENDS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

#[derive(Clone, Debug)]
pub struct LogOptions {
    pub folder: PathBuf,
    /// The bytes at which a file is rotated.
    pub size: u64,
    /// How many rotated files of each log are kept.
    pub keep: u32,
}

/// It is opened at its first line, and again after any failure.
pub struct LogFile {
    path: PathBuf,
    size: u64,
    keep: u32,
    /// With its length.
    file: Mutex<Option<(File, u64)>>,
    is_failing: AtomicBool,
}

#[derive(Serialize)]
struct Line<T> {
    time: String,
    format: u32,
    #[serde(flatten)]
    fields: T,
}

impl LogFile {
    pub fn new(options: &LogOptions, name: &str) -> LogFile {
        let (file, is_failing) = Default::default();
        LogFile { path: options.folder.join(name), size: options.size, keep: options.keep, file, is_failing }
    }

    /// The line has reached the kernel on return. If it cannot, it goes to the node's log as an error.
    pub fn write(&self, fields: impl Serialize) {
        let time = DateTime::<Utc>::from(SystemTime::now()).to_rfc3339_opts(SecondsFormat::Micros, true);
        let mut line = serde_json::to_string(&Line { time, format: FORMAT, fields }).expect("it is plain data");
        if !line.is_ascii() {
            line = LINE_ENDS.iter().fold(line, |line, end| line.replace(*end, &format!("\\u{:04x}", *end as u32)));
        }
        line.push('\n');
        // The node's log may itself be the file that fails.
        if let Err(cause) = self.append(line.as_bytes())
            && !self.is_failing.swap(true, Relaxed)
        {
            tracing::error!(line = line.trim_end(), "cannot write to {}: {cause}", self.path.display());
            self.is_failing.store(false, Relaxed);
        }
    }

    fn append(&self, line: &[u8]) -> io::Result<()> {
        let mut open = self.file.lock();
        let (mut file, mut length) = open.take().map_or_else(|| self.open(), Ok)?;
        if length >= self.size {
            self.rotate()?;
            (file, length) = self.open()?;
        }
        // Half a line would spoil the next one too.
        file.write_all(line).inspect_err(|_| _ = file.set_len(length))?;
        *open = Some((file, length + line.len() as u64));
        Ok(())
    }

    fn open(&self) -> io::Result<(File, u64)> {
        self.path
            .parent()
            .iter()
            .try_for_each(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))?;
        let file = File::options().create(true).append(true).mode(0o600).open(&self.path)?;
        file.metadata().map(|metadata| (file, metadata.len()))
    }

    /// An operator may have removed any of the files.
    fn rotate(&self) -> io::Result<()> {
        let aged =
            |age: u32| if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) };
        (0..self.keep).rev().try_for_each(|age| match fs::rename(aged(age), aged(age + 1)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        })
    }
}
