//! The bytes of a Parquet file, as the library asks for them. Of a remote file, only what is needed is fetched.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use keyway_protocol::{Error, Result};
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::files::file::{Content, InputFile};
use crate::files::s3::Object;

/// Most footers come with one request.
const FOOTER_BYTES: u64 = 64 << 10;
/// What is held of all the columns of a row group together.
const HELD_BYTES: u64 = 16 << 20;
const REQUESTS_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Input {
    file: Arc<InputFile>,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    Local(Arc<File>),
    Remote(Arc<Remote>),
}

struct Remote {
    object: Arc<Object>,
    /// In order.
    regions: Vec<Region>,
    window: u64,
    /// The library passes on only the text of an error.
    failure: Mutex<Option<Error>>,
}

/// Bytes that are read from start to end.
struct Region {
    range: Range<u64>,
    /// Those that have been fetched, with their offset.
    held: Mutex<(u64, Bytes)>,
}

impl Input {
    pub fn footer(file: &Arc<InputFile>) -> Result<Input> {
        Input::new(file, std::iter::once(file.bytes.saturating_sub(FOOTER_BYTES)..file.bytes))
    }

    pub fn columns<'a>(file: &Arc<InputFile>, chunks: impl Iterator<Item = &'a ColumnChunkMetaData>) -> Result<Input> {
        let range = |chunk: &ColumnChunkMetaData| {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) as u64;
            start..start.saturating_add(chunk.compressed_size() as u64).min(file.bytes)
        };
        Input::new(file, chunks.map(range))
    }

    fn new(file: &Arc<InputFile>, ranges: impl Iterator<Item = Range<u64>>) -> Result<Input> {
        let origin = match &file.content {
            Content::Local => Origin::Local(Arc::new(File::open(&file.path).map_err(|cause| file.unreadable(cause))?)),
            Content::Remote(object) => Origin::Remote(Arc::new(Remote::new(object, ranges.collect())?)),
        };
        Ok(Input { file: file.clone(), origin })
    }

    /// The library panics on some damaged files.
    pub fn guarded<T, E: Display>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<T> {
        let damaged = |cause: &dyn Display| match &self.origin {
            Origin::Remote(remote) if let Some(failure) = remote.failure.lock().take() => failure,
            _ => self.file.error(format!("the file is damaged or is not Parquet: {cause}")),
        };
        catch_unwind(AssertUnwindSafe(read))
            .map_err(|_| damaged(&"it cannot be decoded"))?
            .map_err(|error| damaged(&error))
    }
}

impl Remote {
    fn new(object: &Arc<Object>, mut ranges: Vec<Range<u64>>) -> Result<Remote> {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);
        let window = (HELD_BYTES / ranges.len().max(2) as u64).max(FOOTER_BYTES);
        // Small neighbours come with one request.
        ranges.dedup_by(|next, joined| {
            let joins = next.start == joined.end && next.end - joined.start <= window;
            joined.end = if joins { next.end } else { joined.end };
            joins
        });
        let mut regions = Vec::new();
        for ranges in ranges.chunks(REQUESTS_AT_ONCE) {
            let requests = ranges.iter().map(|range| object.fetch(range.start..range.end.min(range.start + window)));
            for (range, request) in ranges.iter().zip(requests.collect::<Result<Vec<_>>>()?) {
                regions.push(Region { range: range.clone(), held: Mutex::new((range.start, request.wait()?)) });
            }
        }
        Ok(Remote { object: object.clone(), regions, window, failure: Mutex::default() })
    }

    /// At least `length` bytes from an offset.
    fn at(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let end =
            start.checked_add(length).filter(|end| *end <= self.object.bytes).ok_or(io::ErrorKind::UnexpectedEof)?;
        let fetch = |end| {
            let bytes =
                if end > start { self.object.fetch(start..end).and_then(|it| it.wait()) } else { Ok(Bytes::new()) };
            bytes.map_err(|error| io::Error::other(self.failure.lock().insert(error).clone()))
        };
        let before = &self.regions[..self.regions.partition_point(|region| region.range.start <= start)];
        let Some(region) = before.last().filter(|region| end <= region.range.end) else { return fetch(end) };
        let mut held = region.held.lock();
        if start < held.0 || end > held.0 + held.1.len() as u64 {
            *held = (start, fetch(region.range.end.min(end + self.window))?);
        }
        Ok(held.1.slice((start - held.0) as usize..))
    }
}

/// Reads on from an offset.
struct Onward(Arc<Remote>, u64);

impl Read for Onward {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.at(self.1, 1)?.reader().read(buffer)?;
        self.1 += count as u64;
        Ok(count)
    }
}

impl Length for Input {
    fn len(&self) -> u64 {
        self.file.bytes
    }
}

impl ChunkReader for Input {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> Result<Box<dyn Read>, ParquetError> {
        Ok(match &self.origin {
            Origin::Local(file) => Box::new(file.get_read(start)?),
            Origin::Remote(remote) => Box::new(Onward(remote.clone(), start)),
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        match &self.origin {
            Origin::Local(file) => file.get_bytes(start, length),
            Origin::Remote(remote) => Ok(remote.at(start, length as u64)?.slice(..length)),
        }
    }
}
