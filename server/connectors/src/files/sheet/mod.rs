//! Reads a table on a sheet of an Excel or OpenDocument workbook. The sheet is held in memory.

mod address;
mod grid;
mod ods;
mod table;
mod workbook;

use std::borrow::Cow;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use keyway_catalog::definition::Merged;
use keyway_protocol::{Column, Result, SqlState, Type};

use super::file::InputFile;
use super::{CHUNK_BYTES, Declared, Reader, Rows, Run, Runs, positions};
use crate::cells::{Builder, Cell, Form, Guess, Notation};
use grid::damaged;
use grid::{Kind, Slot, too_large};
use table::{Page, Table};
use workbook::{MAX_FILE_BYTES, Sheet, Workbook};

/// The significant digits that spreadsheets show, and keep of a number that is typed in.
const DIGITS: usize = 15;

pub struct SheetFile {
    file: Arc<InputFile>,
    sheet: Sheet,
    table: Table,
    /// Of the cells that hold text, and of all others.
    notations: [Notation; 2],
}

impl SheetFile {
    pub fn open(file: Arc<InputFile>, declared: Declared) -> Result<SheetFile> {
        if file.bytes > MAX_FILE_BYTES {
            return Err(
                too_large(format_args!("is larger than {} MB", MAX_FILE_BYTES >> 20)).context(file.path.display())
            );
        }
        let mut bytes = Vec::with_capacity(file.bytes as usize);
        file.read(0..file.bytes)?.read_to_end(&mut bytes).map_err(|cause| file.unreadable(cause))?;
        let sheet = catch_unwind(AssertUnwindSafe(|| Workbook::open(bytes.into())?.sheet(&file.options)));
        let sheet = sheet.unwrap_or_else(|_| Err(damaged("it cannot be decoded")));
        let sheet = sheet.map_err(|error| error.context(file.path.display()))?;
        let table = Page { file: &file, sheet: &sheet }.table(declared.needed(&file).as_deref(), declared.partly)?;
        let notations = [Notation::new(&file.options)?, Notation::plain(file.options.round)];
        Ok(SheetFile { file, sheet, table, notations })
    }

    fn page(&self) -> Page<'_> {
        Page { file: &self.file, sheet: &self.sheet }
    }

    fn notation(&self, slot: &Slot) -> &Notation {
        &self.notations[usize::from(slot.kind != Kind::Text)]
    }

    /// A cell as the text of a value of some type, or why it has none.
    fn value(&self, slot: &Slot, ty: Option<Type>) -> Result<Cow<'_, str>, String> {
        let (text, options) = (self.sheet.grid.text(slot), &self.file.options);
        match (slot.kind, options.merged.as_deref()) {
            (_, None) if slot.covered => {
                Err("the cell is merged into another; set merged = \"all\" if each of them has \
                                              the value, or merged = \"first\" if the others are NULL"
                    .into())
            }
            (_, Some(Merged::First)) if slot.covered => Ok("".into()),
            (Kind::Uncalculated, _) => {
                Err("the formula's result is not in the file; open the file in a spreadsheet program and save it"
                    .into())
            }
            _ if self.notations[0].marks_null(text) => Ok("".into()),
            (Kind::Error, _) => {
                Err(format!("the cell holds the error {text}; if it stands for no value, set null = {text:?}"))
            }
            (Kind::NoDate, _) => Err(format!("{text} is formatted as a date, and is not one from 1900 to 9999")),
            (Kind::Number, _) => number(text, ty, options.round),
            _ => Ok(text.into()),
        }
    }

    /// Some rows, from the one at `start`.
    fn rows_from(&self, start: usize, columns: &[Column], limit: usize) -> Result<Rows> {
        let (page, rows) = (self.page(), &self.table.rows[start..]);
        let places =
            Vec::from_iter(positions(&self.table.names, columns).into_iter().map(|at| Some(self.table.columns[at?])));
        let builder = |column| Builder::new(column, &self.notations[0], limit.min(rows.len()));
        let (mut builders, mut count, mut bytes) = (Vec::from_iter(columns.iter().map(builder)), 0, 0);
        for row in rows.iter().take(limit) {
            for ((builder, column), place) in builders.iter_mut().zip(columns).zip(&places) {
                let pushed = match place.and_then(|place| page.slot(row, place)) {
                    Some(slot) => match self.value(slot, Some(column.ty)) {
                        Ok(text) => {
                            bytes += text.len();
                            builder.push_in(self.notation(slot), &Cell::new(text, Form::Bare))
                        }
                        Err(why) => Err(SqlState::BAD_FILE.error(format!("column {:?}: {why}", column.name))),
                    },
                    None => builder.push(&Cell::NULL),
                };
                pushed.map_err(|error| error.context(page.cell((row.number, place.unwrap_or(0).into()))))?;
            }
            count += 1;
            if bytes > CHUNK_BYTES / 2 {
                break;
            }
        }
        let bytes_read = if count == rows.len() { self.file.bytes } else { 0 };
        Ok(Rows { arrays: builders.into_iter().map(Builder::finish).collect(), count, bytes_read })
    }
}

/// A float as the number that it stands for: 0.3 for the result of 0.1 + 0.2, unless the column holds floats.
fn number(text: &str, ty: Option<Type>, round: bool) -> Result<Cow<'_, str>, String> {
    let float = || text.parse::<f64>().expect("a float was printed");
    if text.len() <= DIGITS {
        return Ok(text.into());
    }
    let float = float();
    if ty.is_some_and(Type::is_float) {
        return Ok(format!("{float:e}").into());
    }
    if float.abs() >= 1e15 && ty.is_some() && !round {
        return Err(format!(
            "{text} is stored as a number, of which a spreadsheet keeps {DIGITS} digits, so its last may be lost; store \
             long ids as text, or declare the column DOUBLE, or set round = true"
        ));
    }
    let scale = match ty {
        Some(Type::Decimal { scale, .. }) => Some(scale),
        _ => ty.filter(|ty| ty.is_integer()).map(|_| 0),
    };
    // A difference such as 100.1 - 100 is wrong in more than its last digit, but by far less than the column's unit.
    let is_noisy = text.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count() >= DIGITS;
    let is_near = |scale: &u8| {
        let units = float * 10f64.powi((*scale).into());
        is_noisy && units.abs() < 1e9 && (units - units.round()).abs() < 1e-6
    };
    Ok(match scale.filter(is_near) {
        Some(scale) => format!("{float:.*}", usize::from(scale)).into(),
        None if float.abs() >= 1e15 => text.into(),
        None => format!("{float:.*e}", DIGITS - 1).parse::<f64>().expect("a float was printed").to_string().into(),
    })
}

impl Reader for SheetFile {
    fn names(&self) -> Vec<String> {
        self.table.names.clone()
    }

    fn pieces(&self) -> usize {
        1
    }

    fn rows(&self) -> Option<u64> {
        Some(self.table.rows.len() as u64)
    }

    /// A cell that has no value is refused when it is read.
    fn survey(&self, _: usize) -> Result<Vec<(String, Guess)>> {
        let page = self.page();
        let survey = |(name, column): (&String, &u16)| {
            let slots = || self.table.rows.iter().filter_map(|row| page.slot(row, *column));
            let (mut guess, has_durations) = (Guess::default(), slots().any(|slot| slot.kind == Kind::Duration));
            for (slot, text) in slots().filter_map(|slot| Some((slot, self.value(slot, None).ok()?))) {
                let place = || format!("{}: column {name:?}", page.cell(slot.position()));
                match slot.kind {
                    Kind::Time | Kind::Duration if has_durations => guess.merge(Guess::of(Type::Interval, place)),
                    _ => guess.add(&Cell::new(text, Form::Bare), self.notation(slot), place),
                }
            }
            (name.clone(), guess)
        };
        Ok(self.table.names.iter().zip(&self.table.columns).map(survey).collect())
    }

    fn read(self: Arc<Self>, _: usize, columns: Arc<[Column]>, limit: usize) -> Result<Runs> {
        let mut next = Some(0);
        let run = std::iter::from_fn(move || {
            let start = next.take()?;
            let rows = self.rows_from(start, &columns, limit);
            next = rows.as_ref().ok().map(|rows| start + rows.count).filter(|next| *next < self.table.rows.len());
            Some(rows)
        });
        Ok(Box::new([Ok(Box::new(run) as Run)].into_iter()))
    }

    fn place(&self, _: usize, row: u64) -> Result<String> {
        Ok(self.page().row(self.table.rows[row as usize].number))
    }
}
