//! Reads the top of a CSV or fixed-width file for its delimiter, its header and where its rows start.

use std::sync::Arc;

use keyway_catalog::definition::{EmptyRows, MAX_COLUMNS};
use keyway_protocol::{Column, Error, Result, SqlState};

use super::blocks::{Block, Blocks};
use super::csv::Syntax;
use super::fixed;
use super::lines::{check_not_joined, split_line};
use crate::cells::{Cell, Notation, shown};
use crate::files::file::InputFile;
use crate::files::{header, too_many_columns};

const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_ROWS: usize = 200;
/// The sniffer also proposes spaces, slashes and the like, which are more often part of a value.
const USUAL_DELIMITERS: &[u8] = b",;\t|";

#[derive(Clone)]
pub enum Splitter {
    Delimited(Syntax),
    Fixed(Vec<u32>),
}

impl Splitter {
    pub fn syntax(&self) -> Option<&Syntax> {
        if let Splitter::Delimited(syntax) = self { Some(syntax) } else { None }
    }

    #[inline]
    pub fn row<'a>(&self, text: &'a str, at: usize, cells: &mut Vec<Cell<'a>>) -> Result<usize, String> {
        match self {
            Splitter::Delimited(syntax) => syntax.row(text, at, cells),
            Splitter::Fixed(widths) => fixed::row(widths, text, at, cells),
        }
    }
}

#[derive(Clone)]
pub struct Layout {
    pub splitter: Splitter,
    /// An empty name is that of a field that is passed over.
    pub names: Vec<String>,
    /// The fields of every row. Those beyond the names are empty, as a delimiter at the end of each line leaves them.
    pub fields: usize,
    pub has_header: bool,
    pub empty_rows: Option<EmptyRows>,
    /// There is one column, and no blank line follows the first line, as one would a title or double-spaced rows.
    pub blank_line_is_null: bool,
    /// The first line after the header.
    pub first_line: u64,
}

/// A row of the sample.
struct Line<'a> {
    cells: Vec<Cell<'a>>,
    start: usize,
    end: usize,
}

impl Line<'_> {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_blank()).count()
    }

    /// The cells up to the last that holds something.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1)
    }

    fn names(&self) -> Vec<String> {
        self.cells[..self.extent()].iter().map(|cell| cell.text.trim().into()).collect()
    }

    fn names_all(&self, columns: &[&Column]) -> bool {
        header::names_all(&self.names(), columns)
    }
}

impl Layout {
    /// `declared` are the columns that the file itself must supply. With `partly`, one without a header may have more.
    pub fn read(
        file: &Arc<InputFile>,
        declared: Option<&[&Column]>,
        partly: bool,
        notation: &mut Notation,
    ) -> Result<Layout> {
        let options = &file.options;
        let mut splitter = match (&options.widths, &options.delimiter) {
            (Some(widths), _) => Splitter::Fixed(widths.to_vec()),
            (None, Some(delimiter)) => Splitter::Delimited(Syntax::new(**delimiter, options)),
            (None, None) => Splitter::Delimited(sniff(file, declared)?),
        };
        let block = sample(file, splitter.syntax())?;
        let top = Top { file, block: &block, declared };
        let has_header = options.header.as_deref().is_none_or(|header| *header);
        let (mut lines, mut failure) = split(&block.text, &splitter);
        if let Splitter::Delimited(syntax) = &mut splitter
            && has_header
            && options.delimiter.is_none()
            && top.header(&lines).is_ok_and(|header| header.is_some_and(|header| is_spaced(&lines[header])))
        {
            syntax.spaced = true;
            (lines, failure) = split(&block.text, &splitter);
        }
        let first = lines.iter().position(|line| line.filled() > 0);
        let (names, body) = match (first, failure) {
            (None, Some((at, why))) => return Err(top.error(at, why)),
            (None, None) if has_header => return Err(file.error("the file is empty")),
            (None, None) => (Vec::new(), 0),
            (Some(first), _) if !has_header => (top.numbered(&lines[first], partly)?, 0),
            (Some(first), _) => {
                let header = top.header(&lines)?.unwrap_or(first);
                top.check_one_row(&lines[header], &splitter)?;
                top.check_units(&lines[header + 1..])?;
                (top.names(&lines[header])?, header + 1)
            }
        };
        if names.len() > MAX_COLUMNS {
            return Err(too_many_columns().context(file.path.display()));
        }
        if splitter.syntax().is_some_and(|syntax| syntax.delimiter == b';') {
            notation.learn_decimal_mark(lines[body..].iter().flat_map(|line| &line.cells).map(|cell| &*cell.text));
        }
        let first_row = lines[body..].iter().find(|line| line.filled() > 0).filter(|line| line.extent() <= names.len());
        let fields = first_row.map_or(0, |line| line.cells.len()).max(names.len());
        let second = lines.get(if has_header { body } else { first.map_or(0, |first| first + 1) });
        Ok(Layout {
            fields,
            first_line: block.line_at(body.checked_sub(1).map_or(0, |header| lines[header].end)),
            empty_rows: options.empty_rows.as_deref().copied(),
            blank_line_is_null: fields == 1 && second.is_none_or(|line| line.filled() > 0),
            splitter,
            names,
            has_header,
        })
    }
}

fn sample(file: &Arc<InputFile>, syntax: Option<&Syntax>) -> Result<Block> {
    let mut blocks = Blocks::whole(file)?;
    blocks.skip_to(1 + file.options.skip.as_deref().map_or(0, |skip| u64::from(*skip)))?;
    let mut sample = blocks.next(syntax, SAMPLE_BYTES)?.unwrap_or_default();
    // The first row may be so long that the block ends before it.
    if let Some(more) = blocks.next(syntax, SAMPLE_BYTES)? {
        sample.text.push_str(&more.text);
    }
    Ok(sample)
}

/// The first rows, and the offset and cause of a mistake that ended them.
fn split<'a>(text: &'a str, splitter: &Splitter) -> (Vec<Line<'a>>, Option<(usize, String)>) {
    let (mut lines, mut start, mut rows) = (Vec::new(), 0, 0);
    while start < text.len() && rows < SAMPLE_ROWS {
        let mut cells = Vec::new();
        let line = match splitter.row(text, start, &mut cells) {
            Ok(end) => Line { cells, start, end },
            Err(why) => return (lines, Some((start, why))),
        };
        (start, rows) = (line.end, rows + usize::from(line.filled() > 0));
        lines.push(line);
    }
    (lines, None)
}

/// A file that is a sound table of comma-separated values is read as one. The sniffer is asked about any other.
fn sniff(file: &Arc<InputFile>, declared: Option<&[&Column]>) -> Result<Syntax> {
    let commas = Syntax::new(b',', &file.options);
    let text = sample(file, None)?.text;
    let (lines, _) = split(&text, &Splitter::Delimited(commas.clone()));
    let mut widths = lines.iter().filter(|line| line.filled() > 0).map(|line| line.cells.len());
    let even = widths.next().filter(|first| widths.all(|width| width == *first));
    let other_delimiter = |line: &Line| text[line.start..line.end].contains([';', '\t', '|']);
    let headed = declared.is_some_and(|columns| lines.iter().any(|line| line.names_all(columns)));
    if headed || (even > Some(1) && !lines.iter().filter(|line| line.filled() > 0).all(other_delimiter)) {
        return Ok(commas);
    }
    let mut sniffer = csv_nose::Sniffer::new();
    let Ok(found) = sniffer.sample_size(csv_nose::SampleSize::Records(50)).sniff_bytes(text.as_bytes()) else {
        return Ok(commas);
    };
    let delimiter = found.dialect.delimiter;
    if USUAL_DELIMITERS.contains(&delimiter) {
        return Ok(Syntax::new(delimiter, &file.options));
    }
    let one_column = declared.is_some_and(|columns| columns.len() == 1);
    if delimiter.is_ascii() && found.num_fields > 1 && !found.dialect.flexible && even == Some(1) && !one_column {
        let delimiter = char::from(delimiter);
        return Err(file.error(format!(
            "set delimiter = \"{delimiter}\" if that separates fields, or \",\" if there is one column"
        )));
    }
    Ok(commas)
}

fn is_spaced(header: &Line) -> bool {
    header.extent() > 1 && header.cells[1..header.extent()].iter().all(|cell| cell.text.starts_with(' '))
}

/// The top of a file.
struct Top<'a> {
    file: &'a InputFile,
    block: &'a Block,
    declared: Option<&'a [&'a Column]>,
}

impl Top<'_> {
    fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        SqlState::BAD_FILE.error(message).context(self.file.line(self.block.line_at(offset)))
    }

    /// The header's place among the lines. What is above it is passed over only where it cannot be the header itself.
    fn header(&self, lines: &[Line]) -> Result<Option<usize>> {
        let Some(first) = lines.iter().position(|line| line.filled() > 0) else { return Ok(None) };
        let is_declared = |line: &Line| self.declared.is_some_and(|columns| line.names_all(columns));
        if self.file.options.skip.is_some() || is_declared(&lines[first]) {
            return Ok(Some(first));
        }
        let mut extents = Vec::from_iter(lines.iter().map(Line::extent).filter(|extent| *extent > 0));
        extents.sort_unstable();
        let usual = extents[extents.len() / 2];
        if usual == 1 && self.declared.is_none() {
            self.check_untitled(&lines[first..])?;
        }
        // Data frames leave their first column without a name.
        let spans = |line: &Line| line.filled() + usize::from(line.filled() > 0 && line.cells[0].is_blank()) >= usual;
        let header = lines.iter().position(spans).unwrap_or(first);
        let sets_apart =
            |line: &Line| line.filled() == 0 || ["#", "sep="].iter().any(|it| line.cells[0].text.starts_with(it));
        if header == first || is_declared(&lines[header]) || sets_apart(&lines[header - 1]) {
            return Ok(Some(header));
        }
        let (line, skip) =
            (shown(split_line(&self.block.text, lines[first].start).0), self.block.line_at(lines[header].start) - 1);
        let fields = format!("{line} names {} of the {usual} columns that the rows have", lines[first].filled());
        Err(self.error(
            lines[first].start,
            format!("{fields}; set skip = {skip} if the header is below it, or check delimiter"),
        ))
    }

    /// Above a single column, a title is as wide as the header, so it cannot be passed over with certainty.
    fn check_untitled(&self, lines: &[Line]) -> Result<()> {
        let options = &self.file.options;
        let is_comment = |line: &Line| ["# ", "sep="].iter().any(|it| line.cells[0].text.starts_with(it));
        let below = lines.iter().skip(1).find(|line| line.filled() > 0 && !is_comment(line));
        let Some(below) = below.filter(|_| options.header.is_none()) else { return Ok(()) };
        if !is_comment(&lines[0]) && (lines[1].filled() > 0 || options.empty_rows.is_some()) {
            return Ok(());
        }
        let (line, skip) = (shown(split_line(&self.block.text, lines[0].start).0), self.block.line_at(below.start) - 1);
        let advice = format!("set skip = {skip} if the header is below it, or header = true if it names the column");
        Err(self.error(lines[0].start, format!("{line} may be a title; {advice}")))
    }

    fn check_one_row(&self, header: &Line, splitter: &Splitter) -> Result<()> {
        let text = &self.block.text[header.start..header.end];
        let check_quotes = |()| splitter.syntax().map_or(Ok(()), |syntax| syntax.check_one_row(text, &header.cells));
        check_not_joined(text).and_then(check_quotes).map_err(|why| self.error(header.start, why))
    }

    fn names(&self, header: &Line) -> Result<Vec<String>> {
        let names = header.names();
        let refuse = |message: String| Err(self.error(header.start, message));
        if names.iter().any(|name| name.contains('\0')) {
            return refuse(
                "the header holds NUL characters; if the file is UTF-16, set encoding = \"utf-16le\"".into(),
            );
        }
        if self.file.options.quote.is_none()
            && names.iter().all(|name| name.len() > 1 && name.starts_with('\'') && name.ends_with('\''))
        {
            return refuse("the names are in single quotes; set quote = \"'\"".into());
        }
        let line = shown(split_line(&self.block.text, header.start).0);
        header::checked(names, &line, self.file, self.declared).or_else(refuse)
    }

    /// Refuses a first row of words above columns of numbers, which would make them text.
    fn check_units(&self, body: &[Line]) -> Result<()> {
        let rows = Vec::from_iter(body.iter().filter(|line| line.filled() > 0));
        if !header::starts_with_units(&Vec::from_iter(rows.iter().map(|line| &*line.cells)), self.file, self.declared) {
            return Ok(());
        }
        let first = rows[0];
        let (line, skip) = (shown(split_line(&self.block.text, first.start).0), self.block.line_at(first.start));
        let advice =
            format!("declare the columns and set header = false and skip = {skip}, or header = true if it is a row");
        Err(self.error(first.start, format!("{line} looks like units or more names; {advice}")))
    }

    /// The names of a file without a header.
    fn numbered(&self, first: &Line, partly: bool) -> Result<Vec<String>> {
        header::numbered(&first.names(), first.cells.len(), self.file, self.declared, partly)
            .map_err(|why| self.error(first.start, why))
    }
}
