//! Writes sorted rows as the files of a partition.

use std::collections::HashMap;
use std::io;

use arrow::array::RecordBatch;
use keyway_catalog::Checksum;
use keyway_catalog::manifest::{Partition, StoredFile};
use keyway_protocol::{Error, Result, SqlState, schema};
use keyway_store::{FileWriter, IndexWriter, Place};
use parking_lot::Mutex;

use super::{Layout, sort_key};
use crate::scratch::{Extent, Scratch, Tape};
use crate::sort::{Rows, Section, Sorter};
use crate::{Progress, Report};

pub(super) struct Output<'a> {
    pub layout: &'a Layout,
    pub scratch: &'a Scratch,
    pub files: &'a Mutex<HashMap<Checksum, Extent>>,
    pub report: Report<'a>,
}

impl Output<'_> {
    /// Writes the rows and the key index, and gives `entries` those of the secondary indexes, whose files are
    /// numbered partition by partition.
    pub fn partition(&self, mut section: Section, tapes: &mut [Tape; 2], entries: &mut Sorter) -> Result<Partition> {
        let ([data_tape, index_tape], Layout { columns, key, indexes, .. }) = (tapes, self.layout);
        let (schema, failed) = (schema(columns), self.failed());
        let mut data = FileWriter::new(data_tape, &schema).map_err(&failed)?;
        let mut key_index = (!key.is_empty()).then(|| IndexWriter::new(index_tape)).transpose().map_err(&failed)?;
        let mut rows = 0;
        while let Some(Rows { columns, keys }) = section.next()? {
            let batch = RecordBatch::try_new(schema.clone(), columns)
                .map_err(|cause| SqlState::INTERNAL.error(format!("a source broke its own schema: {cause}")))?;
            let number = data.write(&batch).map_err(&failed)?;
            if let Some(index) = &mut key_index {
                for (row, key) in keys.iter().flatten().enumerate() {
                    index.push(sort_key::key(key), Place::new(number, row as u16)).map_err(&failed)?;
                }
            }
            for (file, index) in (section.number * indexes.len()..).zip(indexes) {
                let values: Vec<_> = index.columns.iter().map(|column| batch.column(*column).clone()).collect();
                entries.push(Rows { columns: Vec::new(), keys: sort_key::of_entries(file, &values, number)? })?;
            }
            rows += batch.num_rows() as u64;
            (self.report)(Progress::Advance(batch.num_rows() as u64));
        }
        let key_index = key_index.map(|index| self.keep(index.finish())).transpose()?;
        Ok(Partition {
            rows,
            data: self.keep(data.finish())?,
            key_index,
            indexes: Vec::new(),
            text_indexes: Vec::new(),
        })
    }

    pub fn index(&self, mut section: Section, tape: &mut Tape) -> Result<StoredFile> {
        let mut index = IndexWriter::new(tape).map_err(self.failed())?;
        while let Some(entries) = section.next()? {
            for (values, place) in entries.keys.iter().flatten().map(sort_key::entry) {
                index.push(values, place).map_err(self.failed())?;
            }
            (self.report)(Progress::Advance(entries.len() as u64));
        }
        self.keep(index.finish())
    }

    pub fn keep(&self, finished: io::Result<(StoredFile, &mut Tape)>) -> Result<StoredFile> {
        let (file, content) = finished.and_then(|(file, tape)| Ok((file, tape.cut()?))).map_err(self.failed())?;
        self.files.lock().insert(file.checksum, content);
        Ok(file)
    }

    fn failed(&self) -> impl Fn(io::Error) -> Error {
        |cause| self.scratch.failed(cause)
    }
}
