//! Text indexes: Arrow files in which each batch holds the files of one segment, which covers some batches of rows.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, StringArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use keyway_catalog::manifest::StoredFile;
use keyway_protocol::{Error, Result};
use keyway_search::{Language, Query, Segment, SegmentWriter};

use crate::file::MappedFile;
use crate::{FileWriter, Run};

/// This bounds the memory for building a segment, and what is checked when one is first read.
const SEGMENT_BATCHES: u32 = 16;

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![Field::new("name", DataType::Utf8, false), Field::new("bytes", DataType::Binary, false)]))
});

/// Writes the index of a column, given as it is in each batch of a partition. A failure of `batches` ends it.
pub fn write_text_index<W: Write>(
    out: W,
    language: Language,
    batches: impl Iterator<Item = io::Result<ArrayRef>>,
) -> io::Result<(StoredFile, W)> {
    let (mut file, mut batches) = (FileWriter::new(out, &SCHEMA)?, batches.peekable());
    while batches.peek().is_some() {
        let mut segment = SegmentWriter::new(language)?;
        for texts in batches.by_ref().take(SEGMENT_BATCHES as usize) {
            texts?.as_string::<i32>().iter().try_for_each(|text| segment.push(text))?;
        }
        let (names, bytes): (Vec<_>, Vec<_>) = segment.finish()?.into_iter().unzip();
        let columns: Vec<ArrayRef> =
            vec![Arc::new(StringArray::from(names)), Arc::new(BinaryArray::from_iter_values(bytes))];
        file.write(&RecordBatch::try_new(SCHEMA.clone(), columns).map_err(io::Error::other)?)?;
    }
    file.finish()
}

pub(crate) struct TextIndex {
    segments: MappedFile<Stored>,
    /// For each batch of rows, the number of its first within its segment.
    starts: Box<[u32]>,
}

struct Stored(Segment);

impl TryFrom<RecordBatch> for Stored {
    type Error = io::Error;

    fn try_from(batch: RecordBatch) -> io::Result<Stored> {
        let (names, files) = (batch.column(0).as_string::<i32>(), batch.column(1).as_binary::<i32>());
        let all = bytes::Bytes::from_owner(ScalarBuffer::<u8>::from(files.values().clone()));
        let file = |row: usize| {
            let offsets = files.value_offsets();
            (names.value(row).to_owned(), all.slice(offsets[row] as usize..offsets[row + 1] as usize))
        };
        Segment::open((0..files.len()).map(file)).map(Stored)
    }
}

impl TextIndex {
    pub fn open(path: PathBuf, file: &StoredFile, rows: &MappedFile<RecordBatch>) -> Result<TextIndex> {
        let starts = (0..rows.batches()).scan(0, |next, batch| {
            let start = if batch % SEGMENT_BATCHES == 0 { 0 } else { *next };
            *next = start + rows.rows(batch);
            Some(start)
        });
        Ok(TextIndex { starts: starts.collect(), segments: MappedFile::open(path, file, SCHEMA.clone())? })
    }

    pub fn search(&self, query: &Query, runs: &[Run], mut visit: impl FnMut(u32, u32, f64)) -> Result<()> {
        for runs in runs.chunk_by(|a, b| a.batch / SEGMENT_BATCHES == b.batch / SEGMENT_BATCHES) {
            let Stored(segment) = self.segments.batch(runs[0].batch / SEGMENT_BATCHES)?;
            let mut hits = segment.search(query).map_err(|cause| Error::io("a text index", cause))?;
            for Run { batch, rows, .. } in runs {
                let start = self.starts[*batch as usize];
                hits.among(start + rows.start..start + rows.end, |text, rank| visit(*batch, text - start, rank));
            }
        }
        Ok(())
    }
}
