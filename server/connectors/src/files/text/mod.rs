//! Reads the formats that are lines of text: CSV, fixed-width text and JSON Lines.

mod blocks;
mod csv;
mod fixed;
mod json;
mod layout;
mod lines;
mod rows;

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use keyway_catalog::definition::Format;
use keyway_protocol::{Column, Result, SqlState};

use super::file::InputFile;
use super::{Declared, Reader, Rows, Run, Runs, positions};
use crate::cells::{Builder, Cell, Guess, Notation};
use blocks::{Block, Blocks, Span};
use json::Keys;
use layout::Layout;
use lines::check_not_joined;
use rows::Found;

/// A large file is cut into pieces of at least this size, and into no more than `MAX_PIECES`.
const PIECE_BYTES: u64 = 4 << 20;
const MAX_PIECES: u64 = 64;

pub struct TextFile {
    file: Arc<InputFile>,
    grammar: Grammar,
    notation: Notation,
    names: Vec<String>,
    first_line: u64,
    pieces: Vec<Span>,
    /// The last line that holds a value. It is looked for only in a file with empty rows.
    last_line: OnceLock<Result<u64>>,
}

#[derive(Clone)]
enum Grammar {
    Table(Layout),
    Json(Keys),
}

impl Grammar {
    fn names(&self) -> &[String] {
        match self {
            Grammar::Table(layout) => &layout.names,
            Grammar::Json(keys) => &keys.names,
        }
    }

    /// For reading some columns: JSON passes over its other keys.
    fn only(&self, columns: &[Column]) -> Grammar {
        match self {
            Grammar::Json(_) => Grammar::Json(Keys::only(columns.iter().map(|column| column.name.clone()).collect())),
            table => table.clone(),
        }
    }

    fn syntax(&self) -> Option<&csv::Syntax> {
        if let Grammar::Table(layout) = self { layout.splitter.syntax() } else { None }
    }
}

impl TextFile {
    pub fn open(file: Arc<InputFile>, declared: Declared) -> Result<TextFile> {
        let (needed, Declared { columns: declared, partly }) = (declared.needed(&file), declared);
        let mut notation = Notation::new(&file.options)?;
        let (grammar, first_line) = if file.format == Format::JsonLines {
            (Grammar::Json(Keys::all()), 1 + file.options.skip.as_deref().map_or(0, |skip| u64::from(*skip)))
        } else {
            let layout = Layout::read(&file, needed.as_deref(), partly, &mut notation)?;
            let first_line = layout.first_line;
            (Grammar::Table(layout), first_line)
        };
        let (names, pieces) = (grammar.names().to_vec(), vec![Span { start: 0, end: file.bytes, line: 1 }]);
        let mut text = TextFile { file, grammar, notation, names, first_line, pieces, last_line: OnceLock::new() };
        if let (Grammar::Json(_), Some(declared), Some(needed)) = (&text.grammar, declared, needed) {
            text.names = text.keys_among(declared, &needed)?;
        }
        Ok(text)
    }

    /// The declared columns that some object has, read no further than until each needed one is found.
    fn keys_among(&self, declared: &[Column], needed: &[&Column]) -> Result<Vec<String>> {
        let (mut blocks, mut cursor) = (self.blocks(0)?, Cursor::new(self.grammar.only(declared), Block::default()));
        loop {
            let more = cursor.has_text(&mut blocks)?;
            let mut rows = 0;
            cursor.visit(self, |_, _| {
                rows += 1;
                Ok(if rows < 256 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })?;
            let Grammar::Json(keys) = &cursor.grammar else { unreachable!("the cursor was made for JSON") };
            let found = Vec::from_iter(keys.found().cloned());
            if !more || needed.iter().all(|column| found.contains(&column.name)) {
                return Ok(found);
            }
        }
    }

    fn blocks(&self, piece: usize) -> Result<Blocks> {
        let mut blocks = Blocks::open(&self.file, self.pieces[piece])?;
        blocks.skip_to(self.first_line).map(|_| blocks)
    }

    /// The rows of one block.
    fn run(self: Arc<Self>, mut cursor: Cursor, columns: Arc<[Column]>, limit: usize, mut unreported: u64) -> Run {
        let places = positions(cursor.grammar.names(), &columns);
        let expected = limit.min(cursor.block.lines_hint());
        let mut next = move || -> Result<Option<Rows>> {
            let bytes_read = std::mem::take(&mut unreported);
            if cursor.at == cursor.block.text.len() && bytes_read == 0 {
                return Ok(None);
            }
            let mut builders = Vec::from_iter(columns.iter().map(|it| Builder::new(it, &self.notation, expected)));
            let mut count = 0;
            cursor.visit(&self, |cells, row| {
                for (builder, place) in builders.iter_mut().zip(&places) {
                    let cell = place.map_or(&Cell::NULL, |place| &cells[place]);
                    builder.push(cell).map_err(|error| error.context(row.place()))?;
                }
                count += 1;
                Ok(if count < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })?;
            Ok(Some(Rows { arrays: builders.into_iter().map(Builder::finish).collect(), count, bytes_read }))
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }

    /// The offset in a block from which the whole file has nothing but empty rows.
    fn values_end(&self, block: &Block, layout: &Layout) -> Result<usize> {
        let last_line = self.last_line.get_or_init(|| self.find_last_line(layout)).clone()?;
        let goes_on = last_line >= block.line_at(block.text.len());
        Ok(if goes_on { block.text.len() } else { layout.trim_end(&block.text).len() })
    }

    fn find_last_line(&self, layout: &Layout) -> Result<u64> {
        for piece in self.pieces.iter().rev() {
            let (mut blocks, mut last) = (Blocks::open(&self.file, *piece)?, None);
            while let Some(block) = blocks.next_block(None)? {
                let end = layout.trim_end(&block.text).len();
                last = (end > 0).then(|| block.line_at(end)).or(last);
            }
            if let Some(line) = last {
                return Ok(line);
            }
        }
        Ok(0)
    }
}

impl Reader for TextFile {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    /// Cuts a large file between rows, which takes a quick pass because a line may end inside quotes.
    fn divide(&mut self) -> Result<()> {
        let size = PIECE_BYTES.max(self.file.bytes / MAX_PIECES);
        if self.file.bytes < 2 * size || self.file.is_remote() || self.file.gzipped {
            return Ok(());
        }
        let mut blocks = Blocks::whole(&self.file)?;
        let (mut cuts, mut offset) = (Vec::new(), blocks.skip_to(self.first_line)?);
        while let Some(block) = blocks.next_block(self.grammar.syntax())? {
            if !blocks.is_verbatim() {
                return Ok(());
            }
            if offset >= size * (cuts.len() as u64 + 1) {
                cuts.push((offset, block.line));
            }
            offset += block.text.len() as u64;
        }
        self.file.check_unchanged()?;
        let (byte_order_mark, end) = (self.file.bytes - offset, self.file.bytes);
        for (start, line) in cuts.into_iter().map(|(offset, line)| (offset + byte_order_mark, line)) {
            self.pieces.last_mut().expect("there is always a piece").end = start;
            self.pieces.push(Span { start, end, line });
        }
        Ok(())
    }

    fn pieces(&self) -> usize {
        self.pieces.len()
    }

    fn survey(&self, piece: usize) -> Result<Vec<(String, Guess)>> {
        let (mut blocks, mut guesses) = (self.blocks(piece)?, Vec::new());
        let mut cursor = Cursor::new(self.grammar.clone(), Block::default());
        while cursor.has_text(&mut blocks)? {
            cursor.visit(self, |cells, row| {
                guesses.resize_with(row.names.len(), Guess::default);
                for ((guess, cell), name) in guesses.iter_mut().zip(cells).zip(row.names) {
                    guess.add(cell, &self.notation, || format!("{}: column {name:?}", row.place()));
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        let guesses = guesses.into_iter().chain(std::iter::repeat_with(Guess::default));
        Ok(cursor.grammar.names().iter().cloned().zip(guesses).collect())
    }

    fn place(&self, piece: usize, mut row: u64) -> Result<String> {
        let (mut blocks, mut place) = (self.blocks(piece)?, None);
        let mut cursor = Cursor::new(self.grammar.only(&[]), Block::default());
        while place.is_none() && cursor.has_text(&mut blocks)? {
            cursor.visit(self, |_, found| {
                if row > 0 {
                    row -= 1;
                    return Ok(ControlFlow::Continue(()));
                }
                place = Some(found.place());
                Ok(ControlFlow::Break(()))
            })?;
        }
        self.file.check_unchanged()?;
        Ok(place.unwrap_or_else(|| self.file.path.display().to_string()))
    }

    fn read(self: Arc<Self>, piece: usize, columns: Arc<[Column]>, limit: usize) -> Result<Runs> {
        let (grammar, mut blocks) = (self.grammar.only(&columns), self.blocks(piece)?);
        let mut next = move || -> Result<Option<Run>> {
            let (block, bytes_read) = (blocks.next_block(grammar.syntax())?, blocks.take_bytes_read());
            let cursor =
                (block.is_some() || bytes_read > 0).then(|| Cursor::new(grammar.clone(), block.unwrap_or_default()));
            Ok(cursor.map(|cursor| self.clone().run(cursor, columns.clone(), limit, bytes_read)))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// A place among the rows of a block.
struct Cursor {
    grammar: Grammar,
    block: Block,
    at: usize,
    /// Of this block, once an empty row has called for it.
    values_end: Option<usize>,
}

struct Row<'a> {
    file: &'a InputFile,
    block: &'a Block,
    start: usize,
    names: &'a [String],
}

impl Row<'_> {
    /// Lines are counted only when one is to be named.
    fn place(&self) -> String {
        self.file.line(self.block.line_at(self.start))
    }
}

impl Cursor {
    fn new(grammar: Grammar, block: Block) -> Cursor {
        Cursor { grammar, block, at: 0, values_end: None }
    }

    /// Moves to the next block if this one is used up.
    fn has_text(&mut self, blocks: &mut Blocks) -> Result<bool> {
        if self.at == self.block.text.len() {
            (self.block, self.at) = (blocks.next_block(self.grammar.syntax())?.unwrap_or_default(), 0);
            self.values_end = None;
        }
        Ok(self.at < self.block.text.len())
    }

    /// Visits the rows that are left in the block.
    fn visit(
        &mut self,
        text: &TextFile,
        mut visitor: impl FnMut(&[Cell], Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (file, block, mut cells) = (&*text.file, &self.block, Vec::new());
        while self.at < block.text.len() {
            let start = self.at;
            cells.clear();
            let refusal = |why| SqlState::BAD_FILE.error(why).context(file.line(block.line_at(start)));
            check_not_joined(&block.text[start..]).map_err(refusal)?;
            let read = match &mut self.grammar {
                Grammar::Table(layout) => layout.row(&block.text, start, &mut cells),
                Grammar::Json(keys) => keys.row(&block.text, start, &mut cells),
            };
            let found;
            (self.at, found) = read.map_err(refusal)?;
            let is_row = match (found, &self.grammar) {
                (Found::Row, _) => true,
                (Found::EmptyRow, Grammar::Table(layout)) => {
                    let end = self.values_end.map_or_else(|| text.values_end(block, layout), Ok)?;
                    self.values_end = Some(end);
                    start < end && layout.check_empty_row().map(|()| true).map_err(refusal)?
                }
                _ => false,
            };
            let row = Row { file, block, start, names: self.grammar.names() };
            if is_row && visitor(&cells, row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
