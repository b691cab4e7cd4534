//! Builds a table's partitions and indexes from its input.

mod layout;
mod read;
mod sample;
#[cfg(feature = "search")]
mod search;
mod sort_key;
mod write;

use std::collections::HashMap;
use std::path::PathBuf;

use keyway_catalog::Checksum;
use keyway_catalog::definition::SchemeKind;
use keyway_catalog::manifest::{self, StoredFile};
use keyway_connectors::Source;
use keyway_protocol::Result;
use parking_lot::Mutex;

use crate::scratch::{Extent, Scratch, Tape};
use crate::sort::{Room, Sorted, Sorter};
use crate::{Progress, Report, Step};
pub(crate) use layout::Layout;
use write::Output;

/// The memory for sorting, unless another amount is asked for.
pub const DEFAULT_MEMORY: usize = 256 << 20;

#[derive(Clone, Debug)]
pub struct Options {
    /// The bytes of rows to hold while sorting. The rest waits on disk.
    pub memory: usize,
    /// Where rows are spilled and partitions wait to be sent. By default `TMPDIR`, or else `/var/tmp`.
    pub temp_dir: Option<PathBuf>,
}

/// A table to build.
pub(crate) struct Job<'a> {
    pub name: &'a str,
    pub fingerprint: &'a str,
    pub source: &'a dyn Source,
    pub layout: &'a Layout,
    pub scheme: SchemeKind,
    pub partitions: u32,
}

/// Holds the files that it has built, until they are sent.
pub(crate) struct Builder<'a> {
    room: Room,
    report: Report<'a>,
    /// For each thread: one for rows and one for indexes, which are written side by side.
    tapes: Vec<[Tape; 2]>,
    files: Mutex<HashMap<Checksum, Extent>>,
}

impl<'a> Builder<'a> {
    pub fn new(options: &Options, report: Report<'a>) -> Result<Self> {
        let room = Room::new(Scratch::new(options.temp_dir.clone()), options.memory);
        let tapes = (0..room.threads).map(|_| Ok([room.scratch.tape()?, room.scratch.tape()?]));
        Ok(Builder { tapes: tapes.collect::<Result<_>>()?, room, report, files: Mutex::default() })
    }

    /// The bytes of a file, if it was built here.
    pub fn content(&self, file: &StoredFile) -> Option<Extent> {
        self.files.lock().get(&file.checksum).cloned()
    }

    pub fn build(&mut self, job: &Job) -> Result<manifest::Table> {
        let Builder { room, report, tapes, files } = self;
        let (layout, table) = (job.layout, job.name);
        let read::Input { sorted, rows, scheme, columns } = read::read(job, room, *report)?;
        let output = Output { layout, scratch: &room.scratch, files, report: *report };

        report(Progress::Begin { step: Step::Write, table, total: rows });
        let mut entries: Vec<_> = tapes.iter().map(|_| Sorter::new(room)).collect();
        let (bounds, workers) = (sort_key::partition_bounds(&scheme), tapes.iter_mut().zip(&mut entries));
        let mut partitions =
            sorted.sections(&bounds, workers, |(tapes, entries), rows| output.partition(rows, tapes, entries))?;

        #[cfg(feature = "search")]
        output.text_indexes(table, &mut partitions, tapes.iter_mut().map(|[_, tape]| tape))?;

        let indexes = layout.indexes.len();
        if indexes > 0 {
            report(Progress::Begin { step: Step::Index, table, total: rows * indexes as u64 });
            let bounds = sort_key::file_bounds(partitions.len() * indexes);
            let files =
                Sorted::new(room, entries)?.sections(&bounds, tapes, |[_, tape], rows| output.index(rows, tape))?;
            partitions
                .iter_mut()
                .zip(files.chunks(indexes))
                .for_each(|(partition, files)| partition.indexes = files.into());
        }
        Ok(manifest::Table {
            name: table.into(),
            fingerprint: job.fingerprint.into(),
            columns,
            key: layout.key.iter().map(layout::Key::part).collect(),
            scheme,
            indexes: layout.indexes.clone(),
            text_indexes: layout.text_indexes.clone(),
            partitions,
        })
    }
}
