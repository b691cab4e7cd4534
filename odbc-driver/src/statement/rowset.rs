//! Fills the application's bound buffers with a block of rows, a column at a time.

use std::collections::BTreeMap;
use std::iter::repeat_n;
use std::ops::Range;

use keyway::protocol::batch::Cells;
use keyway::{Decimal, Error, Result, SqlState, Type};

use super::cursor::Cursor;
use super::{Move, Statement};
use crate::convert::to_c::{self, Loss, Target};
use crate::convert::{CType, Date, Form};
use crate::descriptor::{Array, Describer, Descriptor, no_record};
use crate::diagnostics::{Code, Diagnostics, State};
use crate::memory::{Encoding, Pointer};

const ROW_SUCCESS: u16 = 0;
const NO_ROW: u16 = 3;
const ROW_ERROR: u16 = 5;
const ROW_WITH_INFO: u16 = 6;

impl Statement {
    #[inline]
    pub fn fetch(&mut self, to: Move, diagnostics: &mut Diagnostics) -> Result<Code> {
        let Descriptor { processed, statuses, .. } = self.rows.implementation;
        self.fetch_block(to, None, processed, statuses, diagnostics)
    }

    /// ODBC 2's fetch, which has its own block size and takes its outputs as arguments.
    pub fn extended_fetch(
        &mut self,
        to: Move,
        count: Pointer<usize>,
        statuses: Pointer<u16>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Code> {
        self.fetch_block(to, self.attributes.rowset_size.or(Some(1)), count, statuses, diagnostics)
    }

    fn fetch_block(
        &mut self,
        to: Move,
        size: Option<usize>,
        count: Pointer<usize>,
        statuses: Pointer<u16>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Code> {
        let (cursor, bindings) = (Statement::cursor(&mut self.phase)?, self.rows.application());
        let size = size.unwrap_or(bindings.array_size);
        count.set(0);
        match to.target(cursor, size, diagnostics)? {
            Some(start) => cursor.seek(start, size)?,
            None => cursor.seek(0, 0)?,
        }
        cursor.report_warnings(diagnostics);
        let length = cursor.block().len();
        count.set(length);
        statuses.at(length).fill(repeat_n(NO_ROW, size - length));
        if length == 0 {
            return Ok(Code::NO_DATA);
        }
        statuses.fill(repeat_n(ROW_SUCCESS, length));
        if self.attributes.skip_data || bindings.records.is_empty() {
            return Ok(Code::SUCCESS);
        }
        fill(cursor, 0..length, &bindings, self.session.describer, statuses, diagnostics)
    }

    /// `SQLSetPos`: moves to a row of the block, from 1, and perhaps fills its buffers again. Row 0 is every row.
    pub fn set_position(&mut self, row: usize, refresh: bool, diagnostics: &mut Diagnostics) -> Result<Code> {
        let cursor = Statement::cursor(&mut self.phase)?;
        if cursor.block().is_empty() {
            return Err(SqlState::INVALID_CURSOR_STATE.error("the cursor is not on a block of rows"));
        }
        if row > cursor.block().len() || (row == 0 && !refresh) {
            return Err(
                State::INVALID_ROW.error(format!("the block has rows 1 to {}, and no {row}", cursor.block().len()))
            );
        }
        let places = if row == 0 { 0..cursor.block().len() } else { row - 1..row };
        cursor.position(places.start);
        if !refresh {
            return Ok(Code::SUCCESS);
        }
        let (bindings, results) = self.rows.both();
        results.statuses.at(places.start).fill(repeat_n(ROW_SUCCESS, places.len()));
        fill(cursor, places, &bindings, self.session.describer, results.statuses, diagnostics)
    }
}

fn fill(
    cursor: &Cursor,
    places: Range<usize>,
    bindings: &Descriptor,
    describer: Describer,
    statuses: Pointer<u16>,
    diagnostics: &mut Diagnostics,
) -> Result<Code> {
    // Whether each row that had trouble had an error.
    let mut troubled = BTreeMap::new();
    for (batch, rows, place) in cursor.segments(places.clone()) {
        for (index, record) in bindings.records.iter().enumerate().filter(|(_, record)| record.is_bound()) {
            let column = cursor.columns().get(index).ok_or_else(|| no_record(index + 1))?;
            let form = record.form(|| describer.default_c_type(column.ty))?;
            let mut report = |place: usize, complaint: Error, failed: bool| {
                *troubled.entry(place).or_insert(false) |= failed;
                let complaint = complaint.context(format_args!("column {:?}", column.name));
                diagnostics.add_at(complaint, Some(place + 1), Some(index + 1));
            };
            let (cells, array) = (cursor.batch(batch).column(index, column.ty)?, Array::new(bindings, record, form.ty));
            Transfer { cells, rows: rows.clone(), place, array, report: &mut report }.run(form);
        }
    }
    for (place, failed) in &troubled {
        statuses.at(*place).set(if *failed { ROW_ERROR } else { ROW_WITH_INFO });
    }
    // With no status array, a bad row would pass for a good one.
    let failures = troubled.into_values().filter(|failed| *failed).count();
    Ok(if failures == places.len() || (failures > 0 && statuses.is_null()) { Code::ERROR } else { Code::SUCCESS })
}

/// Some rows of one column of a batch, on their way to `array` from `place` on.
struct Transfer<'a> {
    cells: Cells<'a>,
    rows: Range<usize>,
    place: usize,
    array: Array,
    report: &'a mut dyn FnMut(usize, Error, bool),
}

impl Transfer<'_> {
    /// The common pairs of types get loops of their own, with nothing to decide for each cell.
    fn run(self, form: Form) {
        let cells = self.cells;
        let same_bytes = form.ty.has_bytes_of(cells.ty);
        match (cells.ty, form.ty) {
            (Type::TinyInt, _) if same_bytes => self.copy::<1>(),
            (Type::SmallInt, _) if same_bytes => self.copy::<2>(),
            (Type::Int | Type::Real, _) if same_bytes => self.copy::<4>(),
            (Type::BigInt | Type::Double, _) if same_bytes => self.copy::<8>(),
            (Type::Int, CType::Integer { bytes: 8, signed: true }) => {
                self.each_fixed(|bytes, target| Ok(target.fixed(i64::from(i32::from_le_bytes(bytes)), true)));
            }
            (Type::Date, CType::Date) => {
                self.each_fixed(|bytes, target| Ok(target.fixed(Date::new(i32::from_le_bytes(bytes))?, true)));
            }
            (Type::Decimal { scale, .. }, CType::Text(encoding)) => self.each_fixed(|bytes, target| {
                target.decimal(Decimal { unscaled: i128::from_le_bytes(bytes), scale }, encoding)
            }),
            (Type::Text | Type::Json, CType::Text(Encoding::Narrow)) => {
                self.each(|row, target| target.text(cells.bytes(row)?, Encoding::Narrow));
            }
            (Type::Text | Type::Json, CType::Text(Encoding::Wide)) => {
                self.each(|row, target| target.text(cells.bytes(row)?, Encoding::Wide));
            }
            _ => self.each(|row, target| to_c::cell(&cells, row, form, target)),
        }
    }

    /// Values that are already in their C form.
    fn copy<const SIZE: usize>(self) {
        let (first, count) = (self.array.at(self.place), self.rows.len());
        let packed = self.array.data_stride == SIZE && self.array.length_stride == size_of::<isize>();
        if !(packed && self.cells.validity.is_empty() && first.indicator == first.length) {
            return self.each_fixed(|bytes: [u8; SIZE], target| Ok(target.fixed(bytes, true)));
        }
        first.data.copy_from(&self.cells.values[SIZE * self.rows.start..SIZE * self.rows.end]);
        first.length.fill(repeat_n(SIZE as isize, count));
    }

    #[inline]
    fn each_fixed<const SIZE: usize>(self, convert: impl Fn([u8; SIZE], &Target) -> Result<Loss>) {
        let (values, _) = self.cells.values.as_chunks();
        self.each(|row, target| convert(values[row], target));
    }

    // Apart, each loop has the registers to itself.
    #[inline(never)]
    fn each(self, convert: impl Fn(usize, &Target) -> Result<Loss>) {
        for (row, place) in self.rows.zip(self.place..) {
            let target = self.array.at(place);
            match if self.cells.is_null(row) { target.null() } else { convert(row, &target) } {
                Ok(Loss::Nothing) => {}
                // Only the length is wanted of a column that is bound without a buffer.
                Ok(_) if target.data.is_null() => {}
                Ok(loss) => loss.warning().into_iter().for_each(|warning| (self.report)(place, warning, false)),
                Err(error) => (self.report)(place, error, true),
            }
        }
    }
}
