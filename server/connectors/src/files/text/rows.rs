//! Decides whether a line of a CSV or fixed-width file is a row, and refuses one that would make the count wrong.

use keyway_catalog::definition::EmptyRows;

use super::layout::{Layout, Splitter};
use super::lines::split_line;
use crate::cells::{Cell, Form, shown};

pub enum Found {
    Row,
    Nothing,
    /// A row without any value, which no option speaks of. Those that end a file are nothing.
    EmptyRow,
}

impl Layout {
    /// Reads what starts at an offset, and gives the offset of what follows.
    #[inline]
    pub fn row<'a>(&self, text: &'a str, at: usize, cells: &mut Vec<Cell<'a>>) -> Result<(usize, Found), String> {
        let next = self.splitter.row(text, at, cells)?;
        if cells.iter().all(|cell| cell.form == Form::Bare && cell.is_blank()) {
            let is_blank_line = cells.len() != self.fields || (self.fields > 1 && split_line(text, at).0.is_empty());
            let found = match self.empty_rows {
                _ if is_blank_line => Found::Nothing,
                Some(EmptyRows::Skip) => Found::Nothing,
                Some(EmptyRows::Keep) => Found::Row,
                None => Found::EmptyRow,
            };
            return Ok((next, found));
        }
        let surplus = cells.get(self.names.len()..).unwrap_or_default().iter().find(|cell| !cell.is_blank());
        if cells.len() != self.fields || surplus.is_some() {
            return Err(self.ragged(cells.len(), surplus, split_line(text, at).0));
        }
        if self.has_header && self.is_header(cells) {
            return Err("the header comes again; remove it, or set header = false and skip = 1 if this is a row".into());
        }
        if let Splitter::Delimited(syntax) = &self.splitter {
            syntax.check_one_row(&text[at..next], cells)?;
        }
        Ok((next, Found::Row))
    }

    /// Accepts an empty row that has rows below it, if it can only be a row of NULLs.
    pub fn check_empty_row(&self) -> Result<(), String> {
        if self.blank_line_is_null {
            return Ok(());
        }
        Err("the row has no values; set empty_rows = \"keep\" if such rows are rows of NULLs, or empty_rows = \"skip\" \
             if they are spacers"
            .into())
    }

    /// The text without the empty rows and blank lines at its end.
    pub fn trim_end<'a>(&self, text: &'a str) -> &'a str {
        let delimiter = self.splitter.syntax().map(|syntax| char::from(syntax.delimiter));
        text.trim_end_matches(|c: char| c.is_ascii_whitespace() || Some(c) == delimiter)
    }

    #[inline]
    fn is_header(&self, cells: &[Cell]) -> bool {
        self.names.iter().zip(cells).all(|(name, cell)| match cell.text.trim_ascii() {
            text if self.names.len() == 1 => name == text,
            text => name.eq_ignore_ascii_case(text),
        })
    }

    #[cold]
    fn ragged(&self, found: usize, surplus: Option<&Cell>, line: &str) -> String {
        let (line, expected) = (shown(line), self.fields);
        match (self.names.get(found), surplus) {
            (Some(name), _) => format!("{line} has {found} of the {expected} fields, and ends before column {name:?}"),
            (None, Some(cell)) if found == expected => format!("{} is in a column without a name", shown(&cell.text)),
            _ => format!(
                "{line} has {found} fields instead of {expected}; quote a value that holds the delimiter, or set \
                 delimiter or skip if the header was misread"
            ),
        }
    }
}
