//! Reads the partitions of one table of a version.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use keyway_catalog::manifest::StoredFile;
use keyway_catalog::{Version, manifest};
use keyway_protocol::key::KeyRange;
use keyway_protocol::{Error, Result, SqlState};

use crate::file::MappedFile;
use crate::index::Index;
use crate::once::once;
use crate::run::Run;
#[cfg(feature = "search")]
use crate::search::TextIndex;

/// Maps each file when it is first used. It keeps its version, and so its files, from being cleaned away.
pub struct Table {
    partitions: Box<[Partition]>,
    version: Arc<Version>,
    table: usize,
    schema: SchemaRef,
}

struct Partition {
    data: OnceLock<MappedFile<RecordBatch>>,
    key_index: OnceLock<Index>,
    indexes: Box<[OnceLock<Index>]>,
    #[cfg(feature = "search")]
    text_indexes: Box<[OnceLock<TextIndex>]>,
    is_damaged: AtomicBool,
}

impl Table {
    pub fn new(version: Arc<Version>, table: usize) -> Table {
        let manifest = &version.manifest.tables[table];
        let unopened = |partition: &manifest::Partition| Partition {
            data: OnceLock::new(),
            key_index: OnceLock::new(),
            indexes: partition.indexes.iter().map(|_| OnceLock::new()).collect(),
            #[cfg(feature = "search")]
            text_indexes: partition.text_indexes.iter().map(|_| OnceLock::new()).collect(),
            is_damaged: false.into(),
        };
        let partitions = manifest.partitions.iter().map(unopened).collect();
        Table { partitions, schema: keyway_protocol::schema(&manifest.columns), version, table }
    }

    pub fn manifest(&self) -> &manifest::Table {
        &self.version.manifest.tables[self.table]
    }

    /// The partitions in which a read has found damage.
    pub fn damaged(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.partitions).filter(|(_, it)| it.is_damaged.load(Ordering::Relaxed)).map(|(number, _)| number)
    }

    pub fn batches(&self, partition: u32) -> Result<u32> {
        self.data(partition).map(MappedFile::batches).map_err(|error| self.name(partition, error))
    }

    /// A batch over the mapped file, checked the first time that it is asked for.
    #[inline]
    pub fn batch(&self, partition: u32, batch: u32) -> Result<&RecordBatch> {
        self.data(partition).and_then(|data| data.batch(batch)).map_err(|error| self.name(partition, error))
    }

    /// Appends the rows whose key is in the range, in stored order, as one run for each batch.
    /// In a table without a key, that is every row.
    pub fn find(&self, partition: u32, keys: &KeyRange, out: &mut Vec<Run>) -> Result<()> {
        self.find_by_key(partition, keys, out).map_err(|error| self.name(partition, error))
    }

    /// Makes it quicker to find these keys, or values of a secondary index, soon after. Each has its partition.
    pub fn prefetch<'a>(&'a self, index: Option<usize>, keys: impl Iterator<Item = (u32, &'a [u8])>) {
        let opened = |partition: &'a Partition| index.map_or(&partition.key_index, |at| &partition.indexes[at]).get();
        Index::prefetch(keys.filter_map(|(at, key)| Some((opened(&self.partitions[at as usize])?, key))));
    }

    /// Appends the rows whose values in a secondary index are in the range, in stored order.
    /// Gives false, and leaves `out` as it was, if that would take it past `limit` runs.
    pub fn find_indexed(
        &self,
        partition: u32,
        index: usize,
        values: &KeyRange,
        limit: usize,
        out: &mut Vec<Run>,
    ) -> Result<bool> {
        let before = out.len();
        let add = |batch, rows| {
            out.push(Run { partition, batch, rows });
            out.len() <= limit
        };
        let open = || self.open_index(&self.stored(partition).indexes[index]);
        let found = once(&self.partitions[partition as usize].indexes[index], open)
            .and_then(|index| index.visit(values, add))
            .map_err(|error| self.name(partition, error));
        match found {
            Ok(true) => out[before..].sort_unstable_by_key(|run| (run.batch, run.rows.start)),
            _ => out.truncate(before),
        }
        found
    }

    /// Gives `visit` the batch, the row and the rank of each match in some runs of a partition, in stored order, which
    /// must be that of the runs.
    #[cfg(feature = "search")]
    pub fn search(
        &self,
        partition: u32,
        index: usize,
        query: &keyway_search::Query,
        runs: &[Run],
        visit: impl FnMut(u32, u32, f64),
    ) -> Result<()> {
        let file = &self.stored(partition).text_indexes[index];
        let open = || TextIndex::open(self.version.path(file), file, self.data(partition)?);
        once(&self.partitions[partition as usize].text_indexes[index], open)
            .and_then(|index| index.search(query, runs, visit))
            .map_err(|error| self.name(partition, error))
    }

    #[inline]
    fn find_by_key(&self, partition: u32, keys: &KeyRange, out: &mut Vec<Run>) -> Result<()> {
        let Some(index) = self.key_index(partition)? else { return self.span(partition, (0, 0), None, out) };
        if keys.is_one_key() {
            let add = |batch, rows| {
                out.push(Run { partition, batch, rows });
                true
            };
            return index.visit(keys, add).map(drop);
        }
        match index.first_row(keys.start())? {
            Some(start) => self.span(partition, start, index.first_row(keys.end())?, out),
            None => Ok(()),
        }
    }

    /// Appends the rows from one (batch, row) up to another, or to the partition's end.
    fn span(&self, partition: u32, start: (u32, u32), end: Option<(u32, u32)>, out: &mut Vec<Run>) -> Result<()> {
        let data = self.data(partition)?;
        let end = end.unwrap_or((data.batches(), 0));
        let run = |batch| {
            let first = if batch == start.0 { start.1 } else { 0 };
            Run { partition, batch, rows: first..if batch == end.0 { end.1 } else { data.rows(batch) } }
        };
        out.extend((start.0..=end.0).map(run).filter(|run| !run.rows.is_empty()));
        Ok(())
    }

    #[inline]
    fn data(&self, partition: u32) -> Result<&MappedFile<RecordBatch>> {
        once(&self.partitions[partition as usize].data, || {
            let file = &self.stored(partition).data;
            MappedFile::open(self.version.path(file), file, self.schema.clone())
        })
    }

    #[inline]
    fn key_index(&self, partition: u32) -> Result<Option<&Index>> {
        let cell = &self.partitions[partition as usize].key_index;
        match cell.get() {
            Some(index) => Ok(Some(index)),
            None => {
                self.stored(partition).key_index.as_ref().map(|file| once(cell, || self.open_index(file))).transpose()
            }
        }
    }

    fn open_index(&self, file: &StoredFile) -> Result<Index> {
        Index::open(self.version.path(file), file)
    }

    fn stored(&self, partition: u32) -> &manifest::Partition {
        &self.manifest().partitions[partition as usize]
    }

    #[cold]
    fn name(&self, partition: u32, error: Error) -> Error {
        self.version.suspect(self.table, partition);
        self.partitions[partition as usize].is_damaged.fetch_or(error.state() == SqlState::DAMAGED, Ordering::Relaxed);
        error.context(format_args!(
            "partition {partition} of {}.{}",
            self.version.manifest.tablespace,
            self.manifest().name
        ))
    }
}
