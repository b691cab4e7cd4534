//! Writes a file and works out its checksums on the way.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use arrow::ipc::writer;
use keyway_catalog::manifest::StoredFile;
use xxhash_rust::xxh3::Xxh3Default;

use super::{BATCH_ROWS, CHECKSUMS_KEY, FORMAT, FORMAT_KEY, ROWS_KEY};

/// The same batches always give the same bytes.
pub struct FileWriter<W: Write> {
    arrow: writer::FileWriter<Checksummed<W>>,
    checksums: Vec<u64>,
    rows: Vec<u64>,
}

struct Checksummed<W> {
    out: W,
    whole: blake3::Hasher,
    section: Xxh3Default,
}

impl<W: Write> FileWriter<W> {
    pub fn new(out: W, schema: &Schema) -> io::Result<Self> {
        let out = Checksummed { out, whole: blake3::Hasher::new(), section: Xxh3Default::new() };
        let mut arrow = writer::FileWriter::try_new(out, schema).map_err(io_error)?;
        let checksums = vec![arrow.get_mut().end_section()];
        Ok(FileWriter { arrow, checksums, rows: Vec::new() })
    }

    /// Adds a batch of at most [`BATCH_ROWS`] rows, and gives its number.
    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<u32> {
        assert!(batch.num_rows() <= BATCH_ROWS, "an index could not name all the rows of this batch");
        self.arrow.write(batch).map_err(io_error)?;
        self.checksums.push(self.arrow.get_mut().end_section());
        self.rows.push(batch.num_rows() as u64);
        Ok(self.rows.len() as u32 - 1)
    }

    pub fn finish(mut self) -> io::Result<(StoredFile, W)> {
        for (key, numbers) in [(FORMAT_KEY, &vec![FORMAT]), (CHECKSUMS_KEY, &self.checksums), (ROWS_KEY, &self.rows)] {
            self.arrow.write_metadata(key, numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(" "));
        }
        let mut out = self.arrow.into_inner().map_err(io_error)?;
        let seal = out.end_section();
        Ok((StoredFile { checksum: (&out.whole).into(), bytes: out.whole.count(), seal }, out.out))
    }
}

impl<W> Checksummed<W> {
    fn end_section(&mut self) -> u64 {
        std::mem::take(&mut self.section).digest()
    }
}

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write_all(bytes)?;
        self.whole.update(bytes);
        self.section.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Keeps the kind of a failed write, by which a full disk is known.
pub fn io_error(error: ArrowError) -> io::Error {
    match error {
        ArrowError::IoError(_, cause) => cause,
        other => io::Error::other(other),
    }
}
