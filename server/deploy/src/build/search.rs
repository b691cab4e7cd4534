//! Builds text indexes from the partitions that have been written.

use std::io::{self, Read, Seek, SeekFrom};

use arrow::ipc::reader::FileReader;
use keyway_catalog::definition::{self, Located, find_column};
use keyway_catalog::manifest::{Partition, TextIndex};
use keyway_connectors::workers::spread;
use keyway_protocol::{Column, Result, Type};
use keyway_search::{FORMAT, Language};
use keyway_store::{io_error, write_text_index};

use super::write::Output;
use crate::scratch::{Extent, Tape};
use crate::{Progress, Step};

/// The indexes that a table's `search` lists.
pub(super) fn resolve(entries: &[Located<definition::Search>], columns: &[Column]) -> Result<Vec<TextIndex>> {
    let mut indexes = Vec::new();
    for entry in entries {
        let column = find_column(&entry.column, columns).map_err(|why| entry.error(why))?;
        let language = Language::named(entry.language.as_deref()).map_err(|why| entry.error(why.message()))?;
        let index = TextIndex { column, language: language.name().into(), format: FORMAT };
        if columns[column].ty != Type::Text {
            return Err(entry.error(format!("{:?} is of type {}, not text", entry.column, columns[column].ty)));
        } else if indexes.contains(&index) {
            return Err(entry.error("this text index is listed twice"));
        }
        indexes.push(index);
    }
    Ok(indexes)
}

impl Output<'_> {
    /// Adds each partition's text indexes, with a thread for each tape.
    pub fn text_indexes<'t>(
        &self,
        table: &str,
        partitions: &mut [Partition],
        tapes: impl Iterator<Item = &'t mut Tape>,
    ) -> Result<()> {
        let indexes = &self.layout.text_indexes;
        if indexes.is_empty() {
            return Ok(());
        }
        let rows: u64 = partitions.iter().map(|partition| partition.rows).sum();
        (self.report)(Progress::Begin { step: Step::Index, table, total: rows * indexes.len() as u64 });
        let tasks = partitions.iter().flat_map(|partition| indexes.iter().map(move |index| (partition, index)));
        let files = spread(tapes, tasks, |tape, (partition, index)| {
            let whole = self.files.lock()[&partition.data.checksum].clone();
            let batches = FileReader::try_new(Written { rest: whole.clone(), whole }, Some(vec![index.column]));
            let texts = batches.map_err(|cause| self.scratch.failed(io_error(cause)))?.map(|batch| {
                let batch = batch.map_err(io_error)?;
                (self.report)(Progress::Advance(batch.num_rows() as u64));
                Ok(batch.column(0).clone())
            });
            self.keep(write_text_index(&mut **tape, Language::named(Some(&index.language))?, texts))
        })?;
        for (partition, files) in partitions.iter_mut().zip(files.chunks(indexes.len())) {
            partition.text_indexes = files.into();
        }
        Ok(())
    }
}

/// A file on a tape, to be read in any order.
struct Written {
    whole: Extent,
    rest: Extent,
}

impl Read for Written {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.rest.read(buffer)
    }
}

impl Seek for Written {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let length = self.whole.length();
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => length.checked_add_signed(offset),
            SeekFrom::Current(offset) => (length - self.rest.length()).checked_add_signed(offset),
        };
        let position = position.filter(|position| *position <= length).ok_or(io::ErrorKind::InvalidInput)?;
        self.rest = self.whole.after(position);
        Ok(position)
    }
}
