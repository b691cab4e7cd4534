//! Finds the table on a sheet, among titles and blank rows and columns, and refuses one whose rows are in doubt.

use std::collections::BTreeSet;
use std::ops::Range;

use keyway_catalog::definition::{EmptyRows, MAX_COLUMNS};
use keyway_protocol::{Error, Result, SqlState};

use super::address::{OPEN, Position, letters, name};
use super::grid::{Kind, Slot};
use super::workbook::Sheet;
use crate::cells::{Cell, Form, labels_total, shown};
use crate::files::file::InputFile;
use crate::files::header::{self, Needed};
use crate::files::too_many_columns;

const SAMPLE_ROWS: usize = 200;

pub struct Table {
    pub names: Vec<String>,
    /// The sheet's column for each name.
    pub columns: Vec<u16>,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub struct Row {
    pub number: u32,
    /// Among those of the grid.
    slots: Range<u32>,
}

/// A sheet of a file.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub file: &'a InputFile,
    pub sheet: &'a Sheet,
}

impl<'a> Page<'a> {
    pub fn row(self, row: u32) -> String {
        format!("{}, sheet {:?}, row {}", self.file.path.display(), self.sheet.name, row + 1)
    }

    pub fn cell(self, at: Position) -> String {
        format!("{}, sheet {:?}, cell {}", self.file.path.display(), self.sheet.name, name(at))
    }

    fn error(self, row: u32, message: impl Into<String>) -> Error {
        SqlState::BAD_FILE.error(message).context(self.row(row))
    }

    fn slots(self, row: &Row) -> &'a [Slot] {
        &self.sheet.grid.slots[row.slots.start as usize..row.slots.end as usize]
    }

    pub fn slot(self, row: &Row, column: u16) -> Option<&'a Slot> {
        let slots = self.slots(row);
        slots.binary_search_by_key(&column, |slot| slot.column).ok().map(|at| &slots[at])
    }

    fn shown(self, row: &Row) -> impl DoubleEndedIterator<Item = &'a Slot> + use<'a> {
        self.slots(row).iter().filter(move |slot| self.sheet.grid.shows(slot))
    }

    fn text(self, row: &Row, column: u16) -> &'a str {
        self.slot(row, column).filter(|slot| !slot.covered).map_or("", |slot| self.sheet.grid.text(slot).trim())
    }

    fn texts(self, row: &Row) -> Vec<String> {
        self.shown(row).map(|slot| self.sheet.grid.text(slot).trim().into()).collect()
    }

    pub fn table(self, needed: Needed, partly: bool) -> Result<Table> {
        let (options, mut rows, mut start) = (&self.file.options, Vec::new(), 0);
        let top = self.sheet.area.start.0.saturating_add(options.skip.as_deref().copied().unwrap_or(0));
        for slots in self.sheet.grid.slots.chunk_by(|left, right| left.row == right.row) {
            rows.push(Row { number: slots[0].row, slots: start..start + slots.len() as u32 });
            start += slots.len() as u32;
        }
        // The lower part of a row of tall cells is no row, and no gap.
        let covered = rows.iter().filter(|row| self.slots(row).iter().all(|slot| slot.covered)).map(|row| row.number);
        let covered = BTreeSet::from_iter(covered);
        rows.retain(|row| row.number >= top && self.shown(row).next().is_some());
        if rows.is_empty() {
            return Err(self.file.error(format!("the cells to read on sheet {:?} are empty", self.sheet.name)));
        }
        let has_header = options.header.as_deref().is_none_or(|header| *header);
        if has_header {
            rows.drain(..self.header(&rows, needed)?);
        }
        let (names, columns) =
            if has_header { self.named(&rows, needed)? } else { self.numbered(&rows, needed, partly)? };
        if names.len() > MAX_COLUMNS {
            return Err(too_many_columns().context(self.file.path.display()));
        }
        let header = has_header.then(|| rows.remove(0));
        // Notes beside the table make no rows.
        rows.retain(|row| self.shown(row).any(|slot| columns.binary_search(&slot.column).is_ok()));
        let mut table = Table { names, columns, rows };
        self.check_rows(&table, header.as_ref(), needed)?;
        table.rows = self.with_gaps(&table, header.map(|row| row.number), &covered, needed)?;
        Ok(table)
    }

    /// The header's place among the rows. What is above it is passed over only where it cannot be the header itself.
    fn header(self, rows: &[Row], needed: Needed) -> Result<usize> {
        if self.file.options.skip.is_some() || self.sheet.area.names_first_row {
            return Ok(0);
        }
        let sample = &rows[..rows.len().min(SAMPLE_ROWS)];
        let is_declared = |row: &Row| needed.is_some_and(|columns| header::names_all(&self.texts(row), columns));
        if let Some(header) = sample.iter().position(is_declared) {
            return Ok(header);
        }
        let filled = |row: &Row| self.shown(row).count();
        let mut counts = Vec::from_iter(sample.iter().map(filled));
        counts.sort_unstable();
        // In a short table, titles may outnumber the rows.
        let wide = &counts[counts.partition_point(|count| *count < 2).min(counts.len() - 1)..];
        let usual = if wide.len() > 1 { wide[wide.len() / 2] } else { counts[counts.len() / 2] };
        // Data frames leave their first column without a name.
        let left = |row: &Row| self.shown(row).next().map(|slot| slot.column);
        let lacks_first = |at: usize| {
            sample
                .get(at + 1)
                .is_some_and(|next| next.number == sample[at].number + 1 && left(next) < left(&sample[at]))
        };
        let header =
            (0..sample.len()).find(|at| filled(&sample[*at]) + usize::from(lacks_first(*at)) >= usual).unwrap_or(0);
        let Some(above) = header.checked_sub(1).map(|above| &sample[above]) else { return Ok(0) };
        let is_title = |row: &Row| filled(row) == 1 && (usual > 2 || self.slots(row).len() > 1);
        let is_apart = |at: usize| sample[at].number + 1 < sample[at + 1].number;
        if is_apart(header - 1)
            || (is_title(above) && (header == 1 || is_apart(header - 2) || is_title(&sample[header - 2])))
        {
            return Ok(header);
        }
        let (line, skip) = (shown(&self.texts(above).join(", ")), sample[header].number);
        let fields = format!("{line} names {} of the {usual} columns that the rows have", filled(above));
        Err(self.error(above.number, format!("{fields}; set skip = {skip} if the header is below it, or set cells")))
    }

    fn used_columns(self, rows: &[Row]) -> Vec<u16> {
        let mut used = vec![false; 1 << 16];
        rows.iter().flat_map(|row| self.shown(row)).for_each(|slot| used[usize::from(slot.column)] = true);
        (0..=u16::MAX).filter(|column| used[usize::from(*column)]).collect()
    }

    /// The columns of rows that start with their header.
    fn named(self, rows: &[Row], needed: Needed) -> Result<(Vec<String>, Vec<u16>)> {
        let (header, mut columns) = (&rows[0], self.used_columns(rows));
        let first_named = self.shown(header).next().map_or(0, |slot| slot.column);
        let is_unnamed = |column: &u16| self.text(header, *column).is_empty();
        if needed.is_some() {
            columns.retain(|column| !is_unnamed(column));
        } else if let Some(column) = columns.iter().find(|column| is_unnamed(column) && **column + 1 != first_named) {
            let advice = "name it, declare the columns to read, or set cells to the table's range";
            return Err(self.error(
                header.number,
                format!("column {} has values and no name; {advice}", letters((*column).into())),
            ));
        }
        let names = columns.iter().map(|column| self.text(header, *column).into()).collect();
        let names = header::checked(names, &shown(&self.texts(header).join(", ")), self.file, needed);
        Ok((names.map_err(|why| self.error(header.number, why))?, columns))
    }

    fn numbered(self, rows: &[Row], needed: Needed, partly: bool) -> Result<(Vec<String>, Vec<u16>)> {
        let (used, is_placed, first) = (self.used_columns(rows), self.file.options.cells.is_some(), rows[0].number);
        let left = if is_placed { self.sheet.area.start.1 as u16 } else { used[0] };
        let width = usize::from(used[used.len() - 1] - left) + 1;
        let names = header::numbered(&self.texts(&rows[0]), width, self.file, needed, partly)
            .map_err(|why| self.error(first, why))?;
        // Either end of a narrower table could be the column that is empty.
        if names.len() < width || (names.len() > width && left > 0 && !is_placed) {
            let found = format!(
                "the rows have {width} columns from column {}, and {} are declared",
                letters(left.into()),
                names.len()
            );
            return Err(self.error(first, format!("{found}; set cells to the table's range")));
        }
        let columns = (left..).take(names.len()).collect();
        Ok((names, columns))
    }

    /// The option that ends the table at a row.
    fn ending_at(self, table: &Table, top: u32, last: u32) -> String {
        let [left, right] =
            [table.columns.first(), table.columns.last()].map(|column| column.copied().unwrap_or(0).into());
        format!("cells = \"{}:{}\"", name((top, left)), name((last, right)))
    }

    fn check_rows(self, table: &Table, header: Option<&Row>, needed: Needed) -> Result<()> {
        let Some(first) = table.rows.first() else { return Ok(()) };
        let top = header.unwrap_or(first).number;
        let is_in_table = |(row, column): &&Position| {
            *row > first.number
                && self.sheet.area.contains((*row, *column))
                && table.columns.contains(&(*column as u16))
        };
        let labelled = |row: &Row| {
            let mut cells = self.shown(row).peekable();
            let label = cells.next().filter(|slot| labels_total(self.sheet.grid.text(slot).trim()))?;
            (cells.peek().is_some() && cells.all(|slot| slot.kind != Kind::Text)).then(|| label.position())
        };
        let total = self.sheet.grid.totals.iter().find(is_in_table).copied();
        if let Some(total) =
            total.or_else(|| table.rows[1..].iter().find_map(labelled)).filter(|_| self.sheet.area.end.0 == OPEN)
        {
            let advice = format!(
                "set {} to leave it out, or a range that ends below it",
                self.ending_at(table, top, total.0 - 1)
            );
            return Err(SqlState::BAD_FILE
                .error(format!("this is a total of the rows above; {advice}"))
                .context(self.cell(total)));
        }
        let Some(header) = header else { return Ok(()) };
        let repeats =
            |row: &&Row| table.columns.iter().all(|column| self.text(row, *column) == self.text(header, *column));
        if let Some(row) = table.rows.iter().find(repeats) {
            let advice = self.ending_at(table, top, row.number - 1);
            return Err(self.error(row.number, format!("the header comes again; remove it, or set {advice}")));
        }
        let cells = |row: &Row| {
            Vec::from_iter(table.columns.iter().map(|column| Cell::new(self.text(row, *column), Form::Bare)))
        };
        let sample = Vec::from_iter(table.rows.iter().take(SAMPLE_ROWS).map(cells));
        if header::starts_with_units(&Vec::from_iter(sample.iter().map(Vec::as_slice)), self.file, needed) {
            let advice = format!(
                "declare the columns and set header = false and skip = {}, or header = true if it is a row",
                first.number + 1
            );
            return Err(self.error(first.number, format!("this looks like units or more names; {advice}")));
        }
        Ok(())
    }

    /// The rows, with the blank ones between them if those are rows of NULLs.
    fn with_gaps(
        self,
        table: &Table,
        header: Option<u32>,
        covered: &BTreeSet<u32>,
        needed: Needed,
    ) -> Result<Vec<Row>> {
        let (mut rows, mut last) = (Vec::with_capacity(table.rows.len()), header);
        // Above one or two columns, a title is as wide as a header.
        let header_is_sure = needed.is_some() || table.names.len() > 2 || self.file.options.header.is_some();
        for row in &table.rows {
            let mut gap =
                (last.map_or(row.number, |last| last + 1)..row.number).filter(|number| !covered.contains(number));
            match self.file.options.empty_rows.as_deref() {
                Some(EmptyRows::Keep) => rows.extend(gap.map(|number| Row { number, slots: 0..0 })),
                None if let Some(blank) = gap.next().filter(|_| !(rows.is_empty() && header_is_sure)) => {
                    let other = match rows.first() {
                        Some(Row { number, .. }) => format!(
                            "{} if the table ends above it",
                            self.ending_at(table, header.unwrap_or(*number), blank - 1)
                        ),
                        None => format!("skip = {} if the header is below it", row.number),
                    };
                    let advice =
                        "empty_rows = \"skip\" if it is a spacer, or empty_rows = \"keep\" if it is a row of NULLs";
                    return Err(self.error(blank, format!("the row is blank; set {other}, {advice}")));
                }
                _ => {}
            }
            rows.push(row.clone());
            last = Some(row.number);
        }
        Ok(rows)
    }
}
