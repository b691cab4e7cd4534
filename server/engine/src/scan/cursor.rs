//! Walks the runs of rows that a selection names, a partition at a time.

use std::ops::Range;

use keyway_protocol::Result;
use keyway_protocol::key::{KeyRange, KeySet};
use keyway_store::Run;

use super::Scan;
#[cfg(feature = "search")]
use super::search::Sieve;
use crate::prune::Selection;

/// An index that finds more runs than this in a partition is slower than reading it.
const MAX_INDEXED_RUNS: usize = 16_384;
const PREFETCHED_KEYS: usize = 32;

pub(crate) struct Cursor {
    pub selection: Selection,
    /// This stream's number, and how many share the rows.
    share: (u32, u32),
    /// In order, the only partitions to look in, if others are read elsewhere.
    only: Option<Vec<u32>>,
    /// The next range of keys, and the partitions that are left for the one before it.
    next_range: usize,
    partitions: Range<u32>,
    runs: Vec<Run>,
    taken: usize,
    #[cfg(feature = "search")]
    sieve: Option<Box<Sieve>>,
}

impl Cursor {
    pub(super) fn new(selection: Selection, share: (u32, u32)) -> Cursor {
        Cursor {
            selection,
            share,
            only: None,
            next_range: 0,
            partitions: 0..0,
            runs: Vec::new(),
            taken: 0,
            #[cfg(feature = "search")]
            sieve: None,
        }
    }

    #[cfg(feature = "search")]
    pub(super) fn through(self, sieve: Sieve) -> Cursor {
        Cursor { sieve: Some(sieve.into()), ..self }
    }

    /// The partitions that the selection names, in order.
    pub fn selected(&self, scan: &Scan) -> Vec<u32> {
        let mut partitions = scan.table.manifest().scheme.prune(&self.selection.keys);
        partitions.retain(|partition| self.selection.partition.is_none_or(|only| only == *partition));
        partitions
    }

    /// The same partitions, by range of keys.
    pub(super) fn spans(&self, scan: &Scan) -> impl Iterator<Item = Range<u32>> {
        self.selection.keys.ranges().iter().map(|keys| self.span(scan, keys))
    }

    pub(super) fn confine(&mut self, partitions: Vec<u32>) {
        self.only = Some(partitions);
    }

    /// Whether the runs hold only rows whose keys meet the scan's condition.
    pub fn is_exact(&self) -> bool {
        self.selection.index.is_none() && self.selection.keys.is_exact()
    }

    /// Whether every run has been taken.
    pub fn is_spent(&self) -> bool {
        self.taken == self.runs.len()
            && self.partitions.is_empty()
            && self.next_range == self.selection.keys.ranges().len()
    }

    /// The next runs: one, or as many as have at most `rows` rows together. None at the end.
    pub fn take(&mut self, scan: &Scan, rows: usize) -> Result<&[Run]> {
        let (mut count, mut total) = (0, 0);
        loop {
            match self.runs.get(self.taken + count).map(|run| run.rows.len()) {
                Some(length) if count == 0 || total + length <= rows => (count, total) = (count + 1, total + length),
                None if total < rows && self.find_more(scan)? => {}
                _ => break,
            }
        }
        self.taken += count;
        Ok(&self.runs[self.taken - count..self.taken])
    }

    /// All the runs, unless they have more than `rows` rows.
    pub fn take_all(mut self, scan: &Scan, rows: usize) -> Result<Option<Vec<Run>>> {
        let (mut counted, mut total) = (0, 0);
        while total <= rows && self.find_more(scan)? {
            total += self.runs[counted..].iter().map(|run| run.rows.len()).sum::<usize>();
            counted = self.runs.len();
        }
        Ok((total <= rows).then_some(self.runs))
    }

    /// Looks in one more partition. False if none is left.
    fn find_more(&mut self, scan: &Scan) -> Result<bool> {
        let Some(partition) = self.next_partition(scan) else { return Ok(false) };
        self.runs.drain(..std::mem::take(&mut self.taken));
        let (store, known) = (&scan.table.store, self.runs.len());
        match &self.selection.index {
            None => store.find(partition, &self.selection.keys.ranges()[self.next_range - 1], &mut self.runs)?,
            Some((index, values)) => {
                if let ([value], true) = (values.ranges(), (partition as usize).is_multiple_of(PREFETCHED_KEYS)) {
                    let partitions = (partition..self.partitions.end).take(PREFETCHED_KEYS);
                    store.prefetch(Some(*index), partitions.map(|partition| (partition, value.start())));
                }
                for range in values.ranges() {
                    if !store.find_indexed(partition, *index, range, known + MAX_INDEXED_RUNS, &mut self.runs)? {
                        self.runs.truncate(known);
                        store.find(partition, &KeySet::all().ranges()[0], &mut self.runs)?;
                        break;
                    }
                }
            }
        }
        if let (own, streams @ 2..) = self.share {
            let found = self.runs.split_off(known);
            self.runs.extend(found.into_iter().filter(|run| (run.partition + run.batch) % streams == own));
        }
        #[cfg(feature = "search")]
        if let Some(sieve) = &mut self.sieve {
            sieve.sift(store, partition, &mut self.runs, known)?;
        }
        scan.note_read(partition);
        Ok(true)
    }

    fn next_partition(&mut self, scan: &Scan) -> Option<u32> {
        loop {
            let is_own = |partition: &u32| self.only.as_ref().is_none_or(|only| only.binary_search(partition).is_ok());
            if let Some(partition) = self.partitions.find(is_own) {
                return Some(partition);
            }
            let ranges = &self.selection.keys.ranges()[self.next_range..];
            if ranges.len() > 2 && self.next_range.is_multiple_of(PREFETCHED_KEYS) {
                let keys = ranges.iter().take(PREFETCHED_KEYS).filter(|keys| keys.is_one_key());
                scan.table
                    .store
                    .prefetch(None, keys.filter_map(|key| Some((self.span(scan, key).next()?, key.start()))));
            }
            self.partitions = self.span(scan, ranges.first()?);
            self.next_range += 1;
        }
    }

    fn span(&self, scan: &Scan, keys: &KeyRange) -> Range<u32> {
        let span = scan.table.manifest().scheme.span(keys);
        match self.selection.partition {
            Some(only) => only.max(span.start)..(only + 1).min(span.end),
            None => span,
        }
    }
}
