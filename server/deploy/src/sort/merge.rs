//! Merges sorted runs.

use std::cmp::Ordering;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::sync::Arc;

use keyway_protocol::Result;
use keyway_store::BATCH_ROWS;

use super::{Room, Rows, Run};

pub(super) struct Merge<'a> {
    room: &'a Room,
    /// Boxed, since the heap moves them for every row.
    cursors: BinaryHeap<Box<Cursor<'a>>>,
}

/// The next row of a run. The one with the least key is the greatest, and so tops the heap.
struct Cursor<'a> {
    head: u128,
    row: usize,
    rows: Arc<Rows>,
    weights: Vec<u32>,
    /// Where `rows` is among the sources of the batch being gathered, if it is yet.
    source: std::cell::Cell<Option<usize>>,
    run: &'a Run,
    block: usize,
}

impl<'a> Merge<'a> {
    /// Begins at the first row whose key is not below `start`.
    pub fn new(room: &'a Room, runs: &'a [Run], start: &[u8]) -> Result<Self> {
        let cursors = runs.iter().filter_map(|run| Cursor::seek(room, run, start).transpose());
        Ok(Merge { room, cursors: cursors.map(|cursor| cursor.map(Box::new)).collect::<Result<_>>()? })
    }

    /// The next rows whose keys are below `end`, until they weigh `limit`.
    pub fn next(&mut self, limit: usize, end: Option<&[u8]>) -> Result<Option<Rows>> {
        let (mut sources, mut picks, mut weight) = (Vec::new(), Vec::new(), 0);
        self.cursors.iter().for_each(|cursor| cursor.source.set(None));
        while weight < limit && picks.len() < BATCH_ROWS {
            let before_end = |cursor: &PeekMut<Box<Cursor>>| end.is_none_or(|end| cursor.key() < end);
            let Some(mut cursor) = self.cursors.peek_mut().filter(before_end) else { break };
            let source = cursor.source.get().unwrap_or_else(|| {
                sources.push(cursor.rows.clone());
                sources.len() - 1
            });
            cursor.source.set(Some(source));
            picks.push((source, cursor.row));
            weight += cursor.weights[cursor.row] as usize;
            if !cursor.advance(self.room)? {
                PeekMut::pop(cursor);
            }
        }
        let sources: Vec<&Rows> = sources.iter().map(Arc::as_ref).collect();
        (!picks.is_empty()).then(|| Rows::gather(&sources, &picks)).transpose()
    }
}

impl<'a> Cursor<'a> {
    fn new(run: &'a Run, block: usize, rows: Arc<Rows>, row: usize) -> Self {
        Cursor { head: rows.head(row), row, weights: rows.weights(), rows, source: None.into(), run, block }
    }

    fn seek(room: &Room, run: &'a Run, start: &[u8]) -> Result<Option<Self>> {
        // The first block whose last key reaches `start`.
        let (mut low, mut high, mut found) = (0, if start.is_empty() { 1 } else { run.blocks() }, None);
        while low < high {
            let middle = low.midpoint(high);
            let rows = run.block(room, middle)?;
            if rows.keys.value(rows.len() - 1) < start {
                low = middle + 1
            } else {
                (high, found) = (middle, Some(rows))
            }
        }
        Ok(found.map(|rows| {
            let below = rows.keys.iter().flatten().take_while(|key| *key < start).count();
            Cursor::new(run, low, rows, below)
        }))
    }

    /// False at the run's end.
    #[inline]
    fn advance(&mut self, room: &Room) -> Result<bool> {
        if self.row + 1 < self.rows.len() {
            self.row += 1;
            self.head = self.rows.head(self.row);
        } else if self.block + 1 < self.run.blocks() {
            *self = Cursor::new(self.run, self.block + 1, self.run.block(room, self.block + 1)?, 0);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn key(&self) -> &[u8] {
        self.rows.keys.value(self.row)
    }
}

impl Ord for Cursor<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.head.cmp(&self.head).then_with(|| other.key().cmp(self.key()))
    }
}

impl PartialOrd for Cursor<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor<'_> {}
