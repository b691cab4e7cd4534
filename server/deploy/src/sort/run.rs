//! Makes sorted runs.

use std::collections::VecDeque;
use std::sync::Arc;

use keyway_protocol::Result;

use super::{Room, Rows};
use crate::scratch::{Extent, Tape};

/// Rows in order, in blocks that are never empty.
pub(super) struct Run {
    blocks: VecDeque<Block>,
    columns: usize,
}

#[derive(Clone)]
enum Block {
    Held(Arc<Rows>),
    Spilled(Extent),
}

pub(super) struct RunWriter<'a> {
    room: &'a Room,
    /// Without one, the run stays in memory.
    tape: Option<&'a mut Tape>,
    run: Run,
}

/// One thread's part of a sort.
pub(crate) struct Sorter<'a> {
    room: &'a Room,
    held: Vec<Rows>,
    held_bytes: usize,
    runs: Vec<Run>,
    tape: Option<Tape>,
}

struct Entry {
    head: u128,
    source: u32,
    row: u32,
    weight: u32,
}

impl Block {
    fn rows(&self, room: &Room) -> Result<Arc<Rows>> {
        match self {
            Block::Held(rows) => Ok(rows.clone()),
            Block::Spilled(extent) => Rows::read(extent.clone()).map(Arc::new).map_err(|e| room.scratch.failed(e)),
        }
    }
}

impl Run {
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// Takes the first block out, which frees its memory or disk.
    pub fn next_block(&mut self, room: &Room) -> Result<Option<Arc<Rows>>> {
        self.blocks.pop_front().map(|block| block.rows(room)).transpose()
    }

    /// Takes out the rows from the key `start` on. The block in which they begin stays here too.
    pub fn split_off(&mut self, room: &Room, start: &[u8]) -> Result<Run> {
        let (mut low, mut high) = (0, if start.is_empty() { 0 } else { self.blocks.len() });
        while low < high {
            let middle = low.midpoint(high);
            let rows = self.blocks[middle].rows(room)?;
            if rows.keys.value(rows.len() - 1) < start { low = middle + 1 } else { high = middle }
        }
        let blocks = self.blocks.split_off(low);
        self.blocks.extend(blocks.front().cloned());
        Ok(Run { blocks, columns: self.columns })
    }

    /// The memory that reading the run takes.
    pub fn largest_block(&self) -> usize {
        let bytes = |block: &Block| if let Block::Spilled(extent) = block { extent.length() as usize } else { 0 };
        self.blocks.iter().map(bytes).max().unwrap_or_default()
    }
}

impl<'a> RunWriter<'a> {
    fn in_memory(room: &'a Room) -> Self {
        RunWriter { room, tape: None, run: Run { blocks: VecDeque::new(), columns: 0 } }
    }

    /// Starts the tape if there is none yet.
    pub fn on_disk(room: &'a Room, tape: &'a mut Option<Tape>) -> Result<Self> {
        if tape.is_none() {
            *tape = Some(room.scratch.tape()?);
        }
        Ok(RunWriter { tape: tape.as_mut(), ..RunWriter::in_memory(room) })
    }

    pub fn push(&mut self, rows: Rows) -> Result<()> {
        self.run.columns = rows.columns.len();
        self.run.blocks.push_back(match &mut self.tape {
            None => Block::Held(Arc::new(rows)),
            Some(tape) => {
                let extent = rows.write(&mut *tape).and_then(|()| tape.cut());
                Block::Spilled(extent.map_err(|cause| self.room.scratch.failed(cause))?)
            }
        });
        Ok(())
    }

    pub fn finish(self) -> Run {
        self.run
    }
}

impl<'a> Sorter<'a> {
    pub fn new(room: &'a Room) -> Self {
        Sorter { room, held: Vec::new(), held_bytes: 0, runs: Vec::new(), tape: None }
    }

    pub fn push(&mut self, rows: Rows) -> Result<()> {
        if rows.len() > 0 {
            self.held_bytes += rows.memory() + rows.len() * size_of::<Entry>();
            self.held.push(rows);
        }
        if self.held_bytes > self.room.share {
            self.held_bytes = 0;
            let run = RunWriter::on_disk(self.room, &mut self.tape)?;
            self.runs.push(sort(&std::mem::take(&mut self.held), run)?);
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Vec<Run>> {
        if !self.held.is_empty() {
            self.runs.push(sort(&self.held, RunWriter::in_memory(self.room))?);
        }
        Ok(self.runs)
    }
}

fn sort(held: &[Rows], mut run: RunWriter) -> Result<Run> {
    let mut entries = Vec::with_capacity(held.iter().map(Rows::len).sum());
    for (source, rows) in (0..).zip(held) {
        let entry = |(row, weight)| Entry { head: rows.head(row as usize), source, row, weight };
        entries.extend((0..).zip(rows.weights()).map(entry));
    }
    let key = |entry: &Entry| held[entry.source as usize].keys.value(entry.row as usize);
    entries.sort_unstable_by(|a, b| a.head.cmp(&b.head).then_with(|| key(a).cmp(key(b))));

    let (sources, block_bytes) = (Vec::from_iter(held), run.room.block_bytes(held[0].columns.len()));
    let (mut picks, mut bytes) = (Vec::new(), 0);
    for (done, entry) in (1..).zip(&entries) {
        picks.push((entry.source as usize, entry.row as usize));
        bytes += entry.weight as usize;
        if bytes >= block_bytes || done == entries.len() {
            run.push(Rows::gather(&sources, &picks)?)?;
            picks.clear();
            bytes = 0;
        }
    }
    Ok(run.finish())
}
