//! Maps a file, and checks each batch when it is first read.

use std::fmt::Display;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use arrow::array::{ArrayRef, RecordBatch, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, MutableBuffer, ScalarBuffer};
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::{FileDecoder, read_footer_length};
use arrow::ipc::{Block, Footer, root_as_footer};
use keyway_catalog::manifest::StoredFile;
use keyway_protocol::{Error, Result, SqlState};
use xxhash_rust::xxh3::xxh3_64;

use super::{CHECKSUMS_KEY, FORMAT, FORMAT_KEY, ROWS_KEY};
use crate::once::once;

/// Arrow's end-of-stream mark, which precedes the footer.
const END_MARK: usize = 8;
/// The footer's length and Arrow's magic, which follow it.
const TRAILER: usize = 10;
/// A process has only so many mappings, so files up to this length are read instead.
const SMALL_FILE: u64 = 64 << 10;

/// A file whose batches are each turned into a `T` once.
pub(crate) struct MappedFile<T> {
    batches: Box<[Batch<T>]>,
    bytes: Buffer,
    decoder: FileDecoder,
    path: PathBuf,
}

struct Batch<T> {
    checked: OnceLock<T>,
    block: Block,
    checksum: u64,
    rows: u32,
}

impl<T: TryFrom<RecordBatch, Error: Display>> MappedFile<T> {
    pub fn open(path: PathBuf, file: &StoredFile, schema: SchemaRef) -> Result<Self> {
        let bytes = map(&path, file.bytes)?;
        let footer = footer(&bytes, file.seal).ok_or_else(|| damaged(&path, "its footer has the wrong checksum"))?;
        if numbers(&footer, FORMAT_KEY).is_none_or(|format| format != [FORMAT]) {
            let message = format!("{} is not in format {FORMAT}, which this program reads", path.display());
            return Err(SqlState::NOT_SUPPORTED.error(message));
        }
        let batches = batches(&footer, &bytes).ok_or_else(|| damaged(&path, "its header does not match its footer"))?;
        let decoder = FileDecoder::new(schema, footer.version()).with_require_alignment(true);
        Ok(MappedFile { batches, bytes, decoder, path })
    }

    pub fn batches(&self) -> u32 {
        self.batches.len() as u32
    }

    /// The length of a batch, which is known without reading it.
    pub fn rows(&self, batch: u32) -> u32 {
        self.batches[batch as usize].rows
    }

    #[inline]
    pub fn batch(&self, batch: u32) -> Result<&T> {
        once(&self.batches[batch as usize].checked, || self.check(batch))
    }

    fn check(&self, number: u32) -> Result<T> {
        let Batch { block, checksum, rows, .. } = &self.batches[number as usize];
        let damaged = |cause: &dyn Display| damaged(&self.path, format_args!("batch {number}: {cause}"));
        let (start, length) = (block.offset() as usize, block.metaDataLength() as usize + block.bodyLength() as usize);
        if self.bytes.get(start..start.saturating_add(length)).map(xxh3_64) != Some(*checksum) {
            return Err(damaged(&"wrong checksum"));
        }
        let batch = self.decoder.read_record_batch(block, &self.bytes.slice_with_length(start, length));
        let batch = batch.map_err(|cause| damaged(&cause))?.filter(|batch| batch.num_rows() == *rows as usize);
        let batch = batch.ok_or_else(|| damaged(&"wrong number of rows"))?;
        let arrays = batch.columns().iter().map(apart).collect();
        T::try_from(RecordBatch::try_new(batch.schema(), arrays).map_err(|cause| damaged(&cause))?)
            .map_err(|cause| damaged(&cause))
    }
}

/// The same memory, in buffers that are no larger than their content. A memory pool charges a query for the whole of
/// each buffer that it holds, which would otherwise be the whole file.
#[allow(unsafe_code)]
fn apart(array: &ArrayRef) -> ArrayRef {
    let own = |buffer: &Buffer| Buffer::from(bytes::Bytes::from_owner(ScalarBuffer::<u8>::from(buffer.clone())));
    let data = array.to_data();
    let nulls = data.nulls().map(|nulls| BooleanBuffer::new(own(nulls.buffer()), nulls.offset(), nulls.len()).into());
    let buffers = data.buffers().iter().map(own).collect();
    // SAFETY: the bytes, and where they lie, are those of an array that has been validated.
    make_array(unsafe { data.into_builder().buffers(buffers).nulls(nulls).build_unchecked() })
}

#[allow(unsafe_code)]
fn map(path: &Path, expected: u64) -> Result<Buffer> {
    let failed = |cause: std::io::Error| match cause.kind() {
        ErrorKind::NotFound => damaged(path, "it is missing"),
        _ => Error::io(path.display(), cause),
    };
    let file = File::open(path).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    if length != expected {
        return Err(damaged(path, format_args!("it has {length} bytes instead of {expected}")));
    }
    if length <= SMALL_FILE {
        let mut bytes = MutableBuffer::from_len_zeroed(length as usize);
        return file.read_exact_at(&mut bytes, 0).map(|()| bytes.into()).map_err(failed);
    }
    // SAFETY: the data folder is private and locked, and a stored file is only ever replaced or unlinked, which
    // leaves a mapping as it is.
    let mapping = unsafe { memmap2::Mmap::map(&file) }.map_err(failed)?;
    Ok(bytes::Bytes::from_owner(mapping).into())
}

fn footer(bytes: &[u8], seal: u64) -> Option<Footer<'_>> {
    let length = read_footer_length(*bytes.last_chunk::<TRAILER>()?).ok()?;
    let sealed = &bytes[bytes.len().checked_sub(END_MARK + length + TRAILER)?..];
    (xxh3_64(sealed) == seal).then(|| root_as_footer(&sealed[END_MARK..END_MARK + length]).ok())?
}

fn batches<T>(footer: &Footer, bytes: &[u8]) -> Option<Box<[Batch<T>]>> {
    let (blocks, rows) = (footer.recordBatches()?, numbers(footer, ROWS_KEY)?);
    let checksums = numbers(footer, CHECKSUMS_KEY)?;
    let (header, checksums) = checksums.split_first()?;
    let header_length = match blocks.iter().next() {
        Some(first) => first.offset() as usize,
        None => bytes.len() - END_MARK - read_footer_length(*bytes.last_chunk()?).ok()? - TRAILER,
    };
    if xxh3_64(bytes.get(..header_length)?) != *header || rows.len() != blocks.len() || checksums.len() != rows.len() {
        return None;
    }
    let batch = |((&block, &checksum), rows)| Batch { checked: OnceLock::new(), block, checksum, rows: rows as u32 };
    Some(blocks.iter().zip(checksums).zip(rows).map(batch).collect())
}

fn numbers(footer: &Footer, key: &str) -> Option<Vec<u64>> {
    let list = footer.custom_metadata()?.iter().find(|entry| entry.key() == Some(key))?.value()?;
    list.split_ascii_whitespace().map(|number| number.parse().ok()).collect()
}

fn damaged(path: &Path, cause: impl Display) -> Error {
    SqlState::DAMAGED.error(format!("{} is damaged ({cause}); deploy again to replace it", path.display()))
}
