//! Reads the formats that are lines of text: CSV, fixed-width text and JSON Lines.

mod blocks;
mod csv;
mod fixed;
mod json;
mod layout;

use std::ops::ControlFlow;
use std::sync::Arc;

use keyway_catalog::definition::Format;
use keyway_protocol::{Column, Result, SqlState, fold};

use super::listing::InputFile;
use super::{Reader, RowStream, Rows, positions};
use crate::cells::{Builder, Cell, Guess, Notation};
use blocks::{Block, Blocks, Span};
use json::Keys;
use layout::Layout;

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

    fn syntax(&self) -> Option<&csv::Syntax> {
        if let Grammar::Table(layout) = self { layout.splitter.syntax() } else { None }
    }
}

impl TextFile {
    pub fn open(file: Arc<InputFile>, declared: Option<&[Column]>) -> Result<TextFile> {
        let in_folder = |column: &&Column| file.folders.iter().any(|(name, _)| fold(name) == fold(&column.name));
        let needed = declared.map(|columns| Vec::from_iter(columns.iter().filter(|column| !in_folder(column))));
        let mut notation = Notation::new(&file.options)?;
        let (grammar, first_line) = if file.format == Format::JsonLines {
            (Grammar::Json(Keys::all()), 1 + file.options.skip.as_deref().map_or(0, |skip| u64::from(*skip)))
        } else {
            let layout = Layout::read(&file, needed.as_deref(), &mut notation)?;
            let first_line = layout.first_line;
            (Grammar::Table(layout), first_line)
        };
        let (names, pieces) = (grammar.names().to_vec(), vec![Span { start: 0, end: file.bytes, line: 1 }]);
        let mut text = TextFile { file, grammar, notation, names, first_line, pieces };
        if let (Grammar::Json(_), Some(declared), Some(needed)) = (&text.grammar, declared, needed) {
            text.names = text.keys_among(declared, &needed)?;
        }
        text.cut()?;
        Ok(text)
    }

    /// The declared columns that some object has, read no further than until each needed one is found.
    fn keys_among(&self, declared: &[Column], needed: &[&Column]) -> Result<Vec<String>> {
        let mut cursor = self.cursor(0, Grammar::Json(Keys::only(names_of(declared))))?;
        loop {
            let more = cursor.has_text()?;
            let mut rows = 0;
            cursor.visit(|_, _| {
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

    /// Cuts a large file between rows, which takes a quick pass because a line may end inside quotes.
    fn cut(&mut self) -> Result<()> {
        let size = PIECE_BYTES.max(self.file.bytes / MAX_PIECES);
        if self.file.bytes < 2 * size {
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

    fn cursor(&self, piece: usize, grammar: Grammar) -> Result<Cursor<'_>> {
        let mut blocks = Blocks::open(&self.file, self.pieces[piece])?;
        blocks.skip_to(self.first_line)?;
        Ok(Cursor { file: &self.file, blocks, grammar, block: Block::default(), at: 0 })
    }
}

impl Reader for TextFile {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn pieces(&self) -> usize {
        self.pieces.len()
    }

    fn survey(&self, piece: usize) -> Result<Vec<(String, Guess)>> {
        let (mut cursor, mut guesses) = (self.cursor(piece, self.grammar.clone())?, Vec::new());
        while cursor.has_text()? {
            cursor.visit(|cells, row| {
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

    fn read(&self, piece: usize, columns: Vec<Column>, limit: usize) -> Result<RowStream<'_>> {
        let grammar = match &self.grammar {
            Grammar::Json(_) => Grammar::Json(Keys::only(names_of(&columns))),
            table => table.clone(),
        };
        let places = positions(grammar.names(), &columns);
        let (mut cursor, mut expected) = (self.cursor(piece, grammar)?, 0);
        let mut next = move || -> Result<Option<Rows>> {
            let (more, bytes_read) = (cursor.has_text()?, cursor.blocks.take_bytes_read());
            if !more && bytes_read == 0 {
                return Ok(None);
            }
            let mut builders = Vec::from_iter(columns.iter().map(|it| Builder::new(it, &self.notation, expected)));
            let mut count = 0;
            cursor.visit(|cells, row| {
                for (builder, place) in builders.iter_mut().zip(&places) {
                    let cell = place.map_or(&Cell::NULL, |place| &cells[place]);
                    builder.push(cell).map_err(|error| error.context(row.place()))?;
                }
                count += 1;
                Ok(if count < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })?;
            expected = expected.max(count + count / 16);
            Ok(Some(Rows { arrays: builders.into_iter().map(Builder::finish).collect(), count, bytes_read }))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

fn names_of(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

/// A place among the rows of a piece.
struct Cursor<'a> {
    file: &'a InputFile,
    blocks: Blocks<'a>,
    grammar: Grammar,
    block: Block,
    at: usize,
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

impl Cursor<'_> {
    /// Moves to the next block if this one is used up.
    fn has_text(&mut self) -> Result<bool> {
        if self.at == self.block.text.len() {
            (self.block, self.at) = (self.blocks.next_block(self.grammar.syntax())?.unwrap_or_default(), 0);
        }
        Ok(self.at < self.block.text.len())
    }

    /// Visits the rows that are left in the block.
    fn visit(&mut self, mut visitor: impl FnMut(&[Cell], Row) -> Result<ControlFlow<()>>) -> Result<()> {
        let (file, block, mut cells) = (self.file, &self.block, Vec::new());
        while self.at < block.text.len() {
            let start = self.at;
            cells.clear();
            let read = match &mut self.grammar {
                Grammar::Table(layout) => layout.row(&block.text, start, &mut cells),
                Grammar::Json(keys) => keys.row(&block.text, start, &mut cells),
            };
            let row = Row { file, block, start, names: self.grammar.names() };
            let is_row;
            (self.at, is_row) = read.map_err(|why| SqlState::BAD_FILE.error(why).context(row.place()))?;
            if is_row && visitor(&cells, row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
