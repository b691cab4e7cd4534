//! Sorts rows by a byte key in bounded memory: each thread makes sorted runs, and then sections of all the runs are
//! merged side by side. Keys are unique, so the outcome does not depend on the memory or the threads.

mod merge;
mod rows;
mod run;

use keyway_connectors::workers::spread;
use keyway_protocol::Result;

use crate::scratch::Scratch;
use merge::Merge;
pub(crate) use rows::Rows;
pub(crate) use run::Sorter;
use run::{Run, RunWriter};

/// Below this much memory each, more threads only make more runs.
const THREAD_MEMORY: usize = 8 << 20;
/// Tasks for each thread, which even out sections of different sizes.
const TASKS_PER_THREAD: usize = 4;

/// The threads, memory and disk that sorting may use.
pub(crate) struct Room {
    pub scratch: Scratch,
    pub threads: usize,
    /// A third of a thread's memory: it may at once hold the last run of one sort, merge it, and feed another.
    share: usize,
}

/// Runs that are few enough to merge at once.
pub(crate) struct Sorted<'a> {
    room: &'a Room,
    runs: Vec<Run>,
}

/// The rows from one bound up to the next.
pub(crate) struct Section<'a, 'r> {
    pub number: usize,
    merge: &'a mut Merge<'r>,
    end: Option<&'a [u8]>,
}

impl Room {
    pub fn new(scratch: Scratch, memory: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min((memory / THREAD_MEMORY).max(2));
        Room { scratch, threads, share: memory / threads / 3 }
    }

    /// The size of the blocks of a run. Each column of a block has overheads, so wide rows need larger ones.
    fn block_bytes(&self, columns: usize) -> usize {
        (self.share / 256).clamp(16 << 10, 128 << 10).max(columns << 10)
    }
}

impl<'a> Sorted<'a> {
    pub fn new(room: &'a Room, sorters: impl IntoIterator<Item = Sorter<'a>, IntoIter: Send>) -> Result<Self> {
        let runs = spread(0..room.threads, sorters.into_iter(), |_, sorter| sorter.finish())?;
        let mut runs: Vec<Run> = runs.into_iter().flatten().collect();
        loop {
            let largest = runs.iter().map(Run::largest_block).max().unwrap_or_default();
            let at_once = (room.share / largest.max(1)).max(room.threads).max(4);
            if runs.len() <= at_once {
                return Ok(Sorted { room, runs });
            }
            let group = runs.len().div_ceil(room.threads).min(at_once);
            let tapes = (0..room.threads).map(|_| None);
            let groups = (0..runs.len().div_ceil(group)).map(|_| Vec::from_iter(runs.drain(..group.min(runs.len()))));
            runs = spread(tapes, groups, |tape, runs| {
                let block_bytes = room.block_bytes(runs[0].columns());
                let (mut merge, mut merged) = (Merge::new(room, runs, &[])?, RunWriter::on_disk(room, tape)?);
                while let Some(rows) = merge.next(block_bytes, None)? {
                    merged.push(rows)?;
                }
                Ok(merged.finish())
            })?;
        }
    }

    /// Splits the rows at ascending bounds, and has `work` read each section to its end on one of the workers.
    pub fn sections<W: Send, R: Send>(
        self,
        bounds: &[Vec<u8>],
        workers: impl IntoIterator<Item = W>,
        work: impl Fn(&mut W, Section) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (Sorted { room, runs }, sections) = (self, bounds.len() + 1);
        let per_task = sections.div_ceil(room.threads * TASKS_PER_THREAD);
        let firsts = (0..sections).step_by(per_task);
        let start = |first: usize| first.checked_sub(1).map_or(&[][..], |before| &bounds[before]);
        // Each task owns its part of each run, so that what it has merged is freed at once.
        let mut parts = spread(0..room.threads, runs.into_iter(), |_, mut run| {
            firsts.clone().rev().map(|first| run.split_off(room, start(first))).collect::<Result<Vec<_>>>()
        })?;
        let tasks = firsts.map(|first| (first, Vec::from_iter(parts.iter_mut().filter_map(Vec::pop))));
        let results = spread(workers, tasks, |worker, (first, runs)| {
            let mut merge = Merge::new(room, runs, start(first))?;
            let section = |number: usize| {
                work(worker, Section { number, merge: &mut merge, end: bounds.get(number).map(Vec::as_slice) })
            };
            (first..sections.min(first + per_task)).map(section).collect::<Result<Vec<R>>>()
        })?;
        Ok(results.into_iter().flatten().collect())
    }
}

impl Section<'_, '_> {
    /// The next rows, as many as make one batch of a partition.
    pub fn next(&mut self) -> Result<Option<Rows>> {
        self.merge.next(keyway_store::BATCH_BYTES, self.end)
    }
}
