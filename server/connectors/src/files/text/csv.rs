//! Splits delimited text into cells. The `csv` crate cannot: it does not tell `""` from an empty cell, which is NULL,
//! and it reads on without a word past a quote that is never closed.

use keyway_catalog::definition::FileOptions;
use memchr::{memchr2, memchr3};

use super::lines::{after_line_end, split_line, whole_lines};
use crate::cells::{Cell, Form};

#[derive(Clone, Debug)]
pub struct Syntax {
    pub delimiter: u8,
    quote: Option<u8>,
    /// The options name the quote, so it is never in doubt.
    quote_stated: bool,
    escape: Option<u8>,
    /// A space after a delimiter belongs to it.
    pub spaced: bool,
}

impl Syntax {
    pub fn new(delimiter: u8, options: &FileOptions) -> Syntax {
        let quote = options.quote.as_deref().map_or(Some(b'"'), |quote| *quote);
        let escape = options.escape.as_deref().copied().filter(|escape| Some(*escape) != quote);
        Syntax { delimiter, quote, quote_stated: options.quote.is_some(), escape, spaced: false }
    }

    /// The length of the text up to the end of its last whole row. It looks only at quotes and escapes, so it is many
    /// times quicker than reading the rows.
    pub fn whole_rows(&self, text: &[u8]) -> usize {
        let Some(first) = self.quote.or(self.escape) else { return whole_lines(text) };
        let (mut at, mut end) = (0, 0);
        while at < text.len() {
            let mark = memchr2(first, self.escape.unwrap_or(first), &text[at..]).map_or(text.len(), |run| at + run);
            end = Some(whole_lines(&text[at..mark])).filter(|run| *run > 0).map_or(end, |run| at + run);
            let starts_cell = match text[at..mark] {
                [] => at == 0,
                [.., before, b' '] if self.spaced && before == self.delimiter => true,
                [.., before] => matches!(before, b'\n' | b'\r') || before == self.delimiter,
            };
            at = match text.get(mark).copied() {
                found if found == self.escape => mark + 2,
                Some(quote) if starts_cell => self.closing(text, mark + 1, quote).map_or(text.len(), |(at, _)| at + 1),
                _ => mark + 1,
            };
        }
        end
    }

    /// Where the quote that closes a cell is, and whether anything before it is escaped.
    #[inline]
    fn closing(&self, text: &[u8], mut at: usize, quote: u8) -> Option<(usize, bool)> {
        let mut escaped = false;
        loop {
            at += memchr2(quote, self.escape.unwrap_or(quote), text.get(at..)?)?;
            if text[at] == quote && text.get(at + 1) != Some(&quote) {
                return Some((at, escaped));
            }
            (at, escaped) = (at + 2, true);
        }
    }

    /// Reads the row that starts at an offset, and gives the offset of the next.
    #[inline]
    pub fn row<'a>(&self, text: &'a str, mut at: usize, cells: &mut Vec<Cell<'a>>) -> Result<usize, String> {
        let bytes = text.as_bytes();
        loop {
            let end = match self.quote.filter(|quote| bytes.get(at) == Some(quote)) {
                Some(quote) => {
                    let (end, escaped) = self.closing(bytes, at + 1, quote).ok_or_else(|| unclosed(cells.len() + 1))?;
                    let inner = &text[at + 1..end];
                    cells.push(Cell::new(
                        if escaped { self.unescape(inner, true).into() } else { std::borrow::Cow::from(inner) },
                        Form::Quoted,
                    ));
                    end + 1
                }
                None if self.escape.is_some() => self.escaped_cell(text, at, cells),
                None => {
                    let end = self.cell_end(bytes, at);
                    cells.push(Cell::new(&text[at..end], Form::Bare));
                    end
                }
            };
            match bytes.get(end) {
                Some(byte) if *byte == self.delimiter => {
                    at = end + 1 + usize::from(self.spaced && bytes.get(end + 1) == Some(&b' '));
                }
                Some(b'\n' | b'\r') | None => return Ok(after_line_end(bytes, end)),
                Some(_) => return Err(runs_on(cells.len())),
            }
        }
    }

    /// Refuses a row that is also several whole rows if its quotes are plain text, as they are in most TSV.
    #[inline]
    pub fn check_one_row(&self, row: &str, cells: &[Cell]) -> Result<(), String> {
        if self.quote_stated || cells.iter().all(|cell| cell.form == Form::Bare) || split_line(row, 0).1 == row.len() {
            return Ok(());
        }
        let (plain, mut line, mut at, mut rows) = (Syntax { quote: None, ..*self }, Vec::new(), 0, 0);
        while at < row.len() {
            line.clear();
            at = plain.row(row, at, &mut line)?;
            match &line[..] {
                [only] if only.is_blank() => {}
                _ if line.len() == cells.len() => rows += 1,
                _ => return Ok(()),
            }
        }
        if rows < 2 { Ok(()) } else { Err(joins_rows(rows)) }
    }

    /// Most cells are short, and for those a word at a time is quicker than starting a vector search.
    #[inline]
    fn cell_end(&self, text: &[u8], mut at: usize) -> usize {
        const ONES: u64 = u64::MAX / 0xff;
        while let Some(word) = text[at..].first_chunk().map(|word| u64::from_le_bytes(*word)) {
            let equal = |byte: u8| {
                let difference = word ^ (ONES * u64::from(byte));
                difference.wrapping_sub(ONES) & !difference & (ONES << 7)
            };
            match equal(self.delimiter) | equal(b'\n') | equal(b'\r') {
                0 => at += 8,
                found => return at + found.trailing_zeros() as usize / 8,
            }
        }
        memchr3(self.delimiter, b'\n', b'\r', &text[at..]).map_or(text.len(), |length| at + length)
    }

    fn escaped_cell<'a>(&self, text: &'a str, start: usize, cells: &mut Vec<Cell<'a>>) -> usize {
        let (bytes, mut end) = (text.as_bytes(), start);
        while let Some(&byte) = bytes.get(end).filter(|byte| ![self.delimiter, b'\n', b'\r'].contains(byte)) {
            end = (end + 1 + usize::from(Some(byte) == self.escape)).min(bytes.len());
        }
        let written = &text[start..end];
        let escaped = written.bytes().any(|byte| Some(byte) == self.escape);
        // `\N` stays as it is and may mark NULL, whereas `\\N` is text.
        cells.push(match escaped.then(|| self.unescape(written, false)).filter(|meant| meant != written) {
            Some(meant) => Cell::new(meant, Form::Quoted),
            None => Cell::new(written, Form::Bare),
        });
        end
    }

    fn unescape(&self, text: &str, quoted: bool) -> String {
        let [quote, escape] = [self.quote, self.escape].map(|mark| mark.map(char::from));
        let (mut meant, mut chars) = (String::with_capacity(text.len()), text.chars());
        while let Some(next) = chars.next() {
            if Some(next) != escape && !(quoted && Some(next) == quote) {
                meant.push(next);
                continue;
            }
            match chars.next() {
                Some(c) if [quote, escape].contains(&Some(c)) || [self.delimiter.into(), '\n', '\r'].contains(&c) => {
                    meant.push(c);
                }
                Some(c)
                    if next == '\\'
                        && let Some(at) = "ntrbfv0".find(c) =>
                {
                    meant.push(b"\n\t\r\x08\x0c\x0b\0"[at].into());
                }
                other => meant.extend([next].into_iter().chain(other)),
            }
        }
        meant
    }
}

fn unclosed(field: usize) -> String {
    format!("the quote that opens field {field} is never closed; if quotes are plain text here, set quote = \"\"")
}

fn joins_rows(rows: usize) -> String {
    format!(
        "quotes join {rows} lines that each look like a whole row; set quote = \"\" if quotes are plain text here, or \
         quote = '\"' if these lines are one row"
    )
}

fn runs_on(field: usize) -> String {
    format!(
        "field {field} goes on after its closing quote; look for a quote that is left open, or set escape = \"\\\\\" \
         if a backslash escapes quotes, or quote = \"\" if they are plain text"
    )
}
