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
    cursors: BinaryHeap<Box<Cursor>>,
}

/// The next row of a run. The one with the least key is the greatest, and so tops the heap.
struct Cursor {
    head: u128,
    row: usize,
    rows: Arc<Rows>,
    weights: Vec<u32>,
    /// Where `rows` is among the sources of the batch being gathered, if it is yet.
    source: std::cell::Cell<Option<usize>>,
    /// The blocks that follow.
    run: Run,
}

impl<'a> Merge<'a> {
    /// Begins at the first row whose key is not below `start`.
    pub fn new(room: &'a Room, runs: Vec<Run>, start: &[u8]) -> Result<Self> {
        let cursors = runs.into_iter().filter_map(|run| Cursor::seek(room, run, start).transpose());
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

impl Cursor {
    /// The run's first block reaches `start`.
    fn seek(room: &Room, mut run: Run, start: &[u8]) -> Result<Option<Self>> {
        Ok(run.next_block(room)?.map(|rows| {
            let row = rows.keys.iter().flatten().take_while(|key| *key < start).count();
            Cursor { head: rows.head(row), row, weights: rows.weights(), rows, source: None.into(), run }
        }))
    }

    /// False at the run's end.
    #[inline]
    fn advance(&mut self, room: &Room) -> Result<bool> {
        if self.row + 1 < self.rows.len() {
            self.row += 1;
        } else if let Some(rows) = self.run.next_block(room)? {
            (self.row, self.weights, self.source, self.rows) = (0, rows.weights(), None.into(), rows);
        } else {
            return Ok(false);
        }
        self.head = self.rows.head(self.row);
        Ok(true)
    }

    fn key(&self) -> &[u8] {
        self.rows.keys.value(self.row)
    }
}

impl Ord for Cursor {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.head.cmp(&self.head).then_with(|| other.key().cmp(self.key()))
    }
}

impl PartialOrd for Cursor {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}
