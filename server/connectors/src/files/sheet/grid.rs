//! The cells of a sheet that hold something, as text that says exactly what they hold.

use std::fmt::{Display, Write};

use calamine::{DataRef, Dimensions, ExcelDateTime};
use keyway_protocol::{Error, Result, SqlState};

use super::address::{Area, Position};

pub const MAX_CELLS: usize = 50_000_000;
pub const MAX_TEXT_BYTES: usize = 1 << 30;
/// The library holds every cell of the rectangles that the sheets of an xls or ods file span.
pub const MAX_SPANNED_CELLS: usize = 20_000_000;
/// The rows and columns of the largest sheet that any program has.
const MAX_POSITION: Position = (1 << 24, 1 << 14);
/// The serial number of the day after 9999-12-31.
const END_OF_DATES: f64 = 2_958_466.0;
const DAY_MILLIS: f64 = 86_400_000.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Number,
    /// A date, a timestamp or a boolean, as SQL writes it.
    Literal,
    Time,
    Duration,
    Error,
    /// A formula whose result was not saved.
    Uncalculated,
    /// A number that is formatted as a date and cannot be one.
    NoDate,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub row: u32,
    pub column: u16,
    pub kind: Kind,
    /// It is merged into another cell, whose value this is.
    pub covered: bool,
    text: (u32, u32),
}

pub struct Grid {
    /// Row by row, once it is finished.
    pub slots: Vec<Slot>,
    /// The cells whose formulas add up those above them.
    pub totals: Vec<Position>,
    text: String,
}

pub fn too_large(what: impl Display) -> Error {
    SqlState::LIMIT_EXCEEDED.error(format!("the spreadsheet {what}; save its rows as CSV or Parquet"))
}

impl Slot {
    pub fn position(&self) -> Position {
        (self.row, self.column.into())
    }
}

impl Grid {
    pub fn new() -> Grid {
        Grid { slots: Vec::new(), totals: Vec::new(), text: String::new() }
    }

    pub fn text(&self, slot: &Slot) -> &str {
        &self.text[slot.text.0 as usize..slot.text.1 as usize]
    }

    /// Whether a reader of the sheet sees a value of the cell's own there.
    pub fn shows(&self, slot: &Slot) -> bool {
        !slot.covered && (slot.kind != Kind::Text || !self.text(slot).trim().is_empty())
    }

    pub fn add(&mut self, at: Position, value: &DataRef) -> Result<()> {
        match value {
            DataRef::Empty | DataRef::SharedString("") => Ok(()),
            DataRef::String(text) if text.is_empty() => Ok(()),
            DataRef::String(text) => self.put(at, Kind::Text, text),
            DataRef::SharedString(text) => self.put(at, Kind::Text, text),
            DataRef::Int(number) => self.put(at, Kind::Number, number),
            // Adding zero turns -0 into 0.
            DataRef::Float(number) => self.put(at, Kind::Number, number + 0.0),
            DataRef::Bool(truth) => self.put(at, Kind::Literal, truth),
            DataRef::Error(error) => self.put(at, Kind::Error, error),
            DataRef::DateTime(serial) => self.put_serial(at, serial),
            DataRef::DateTimeIso(text) => {
                self.put(at, Kind::Literal, text.trim_end_matches("T00:00:00").replace('T', " "))
            }
            DataRef::DurationIso(text) => match iso_millis(text) {
                Some(millis) => self.put_clock(at, millis, !(0.0..DAY_MILLIS).contains(&millis)),
                None => self.put(at, Kind::NoDate, text),
            },
        }
    }

    pub fn put(&mut self, (row, column): Position, kind: Kind, text: impl Display) -> Result<()> {
        let start = self.text.len() as u32;
        write!(self.text, "{text}").expect("a string takes any text");
        if self.text.len() > MAX_TEXT_BYTES {
            return Err(too_large(format_args!("has more than {} GB of text", MAX_TEXT_BYTES >> 30)));
        }
        self.check_room((row, column), 1)?;
        self.slots.push(Slot {
            row,
            column: column as u16,
            kind,
            covered: false,
            text: (start, self.text.len() as u32),
        });
        Ok(())
    }

    fn check_room(&self, last: Position, cells: u64) -> Result<()> {
        if last.0 >= MAX_POSITION.0 || last.1 >= MAX_POSITION.1 {
            return Err(SqlState::BAD_FILE.error("the file is damaged: a cell lies beyond the edge of its sheet"));
        }
        match self.slots.len() as u64 + cells > MAX_CELLS as u64 {
            true => Err(too_large(format_args!("has more than {MAX_CELLS} cells"))),
            false => Ok(()),
        }
    }

    fn put_serial(&mut self, at: Position, serial: &ExcelDateTime) -> Result<()> {
        let days = serial.as_f64();
        if serial.is_duration() || (0.0..1.0).contains(&days) {
            return self.put_clock(at, days * DAY_MILLIS, serial.is_duration());
        }
        match serial.to_ymd_hms_milli() {
            _ if !(1.0..END_OF_DATES).contains(&days) => self.put(at, Kind::NoDate, days),
            (year, month, day, 0, 0, 0, 0) => self.put(at, Kind::Literal, format_args!("{year}-{month:02}-{day:02}")),
            (year, month, day, ..) => {
                let time = clock(days.fract() * DAY_MILLIS);
                self.put(at, Kind::Literal, format_args!("{year}-{month:02}-{day:02} {time}"))
            }
        }
    }

    fn put_clock(&mut self, at: Position, millis: f64, is_duration: bool) -> Result<()> {
        self.put(at, if is_duration { Kind::Duration } else { Kind::Time }, clock(millis))
    }

    /// Puts the cells in order, gives merged ones their value, and keeps those of an area.
    pub fn finish(&mut self, merges: &[Dimensions], area: Area) -> Result<()> {
        self.slots.sort_by_key(Slot::position);
        let own = self.slots.len();
        for merge in merges.iter().filter(|merge| merge.contains(merge.start.0, merge.start.1)) {
            let Ok(first) = self.slots[..own].binary_search_by_key(&merge.start, Slot::position) else { continue };
            self.check_room(merge.end, merge.len())?;
            let first = self.slots[first];
            let cells =
                (merge.start.0..=merge.end.0).flat_map(|row| (merge.start.1..=merge.end.1).map(move |at| (row, at)));
            self.slots.extend(cells.skip(1).map(|(row, column)| Slot {
                row,
                column: column as u16,
                covered: true,
                ..first
            }));
        }
        self.slots.retain(|slot| area.contains(slot.position()));
        // A value that a merged cell hides gives way to the one that it shows.
        self.slots.sort_by_key(|slot| (slot.position(), !slot.covered));
        self.slots.dedup_by_key(|slot| slot.position());
        self.slots.shrink_to_fit();
        self.text.shrink_to_fit();
        Ok(())
    }
}

/// Spreadsheets keep times to the millisecond.
fn clock(millis: f64) -> String {
    let (sign, millis) = (if millis <= -0.5 { "-" } else { "" }, millis.abs().round() as u64);
    let time = format!("{sign}{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
    if millis % 1000 == 0 { time } else { format!("{time}.{:03}", millis % 1000) }
}

/// The length of a duration such as `PT10H30M00S`.
fn iso_millis(text: &str) -> Option<f64> {
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let (days, time) = text.strip_prefix('P')?.split_once('T').unwrap_or((&text[1..], ""));
    let units = [('H', 3_600_000.0), ('M', 60_000.0), ('S', 1000.0)];
    let mut millis = if days.is_empty() { 0.0 } else { days.strip_suffix('D')?.parse::<f64>().ok()? * DAY_MILLIS };
    for part in time.split_inclusive(char::is_alphabetic) {
        millis += units.iter().find_map(|(unit, size)| Some(part.strip_suffix(*unit)?.parse::<f64>().ok()? * size))?;
    }
    Some(sign * millis)
}

pub fn spans_too_much() -> Error {
    too_large(format_args!("spans more than {MAX_SPANNED_CELLS} cells"))
}

pub fn damaged(cause: impl Display) -> Error {
    SqlState::BAD_FILE.error(format!("the file is damaged or is not a spreadsheet: {cause}"))
}
