//! An open result: the batches that hold the current block of rows, and `SQLGetData` on one of those rows.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ops::Range;

use keyway::blocking::Rows;
use keyway::protocol::batch::Batch;
use keyway::{Column, Result, SqlState, Type};

use super::{Interrupt, Statement};
use crate::convert::to_c::{self, Loss, Target};
use crate::convert::{C_DEFAULT, CType, Form};
use crate::descriptor::no_record;
use crate::diagnostics::{Code, Diagnostics, State};
use crate::session::Lineage;

/// In place of a C type: the one in the row descriptor.
const ARD_TYPE: i16 = -99;

/// How many bytes of batches a static cursor may keep.
const MOST_KEPT: usize = 1 << 30;

/// The rest of a value that `SQLGetData` is giving in pieces. It is converted once, however many they are.
struct Remainder {
    ty: CType,
    bytes: Vec<u8>,
    taken: usize,
}

pub struct Cursor {
    /// Taken only on drop.
    rows: Option<Rows>,
    lineage: Lineage,
    interrupt: &'static Interrupt,
    /// Each with the number of its first row. A forward-only cursor drops those before the block.
    batches: VecDeque<(usize, Batch)>,
    /// The rows that have arrived.
    loaded: usize,
    /// The bytes of a static cursor's batches.
    kept: Option<usize>,
    /// The rows of the current block, from 0. Empty at 0 before the start, and at the row count after the end.
    block: Range<usize>,
    /// The current row: its place in the block, its batch and its place in that.
    current: Option<(usize, usize, usize)>,
    /// The column that `SQLGetData` last read, and what is left of it.
    reading: Option<u16>,
    remainder: Option<Remainder>,
    warnings_reported: usize,
    /// Whether a warning may come with the end. Applications read none after `SQL_NO_DATA`, so the cursor then
    /// stays a row ahead, and the warning comes with the last row.
    partial: bool,
}

impl Cursor {
    pub fn new(rows: Rows, scrollable: bool, partial: bool, lineage: Lineage, interrupt: &'static Interrupt) -> Cursor {
        let (batches, loaded, block, current, reading, remainder, warnings_reported) = Default::default();
        let (rows, kept) = (Some(rows), scrollable.then_some(0));
        Cursor {
            rows,
            lineage,
            interrupt,
            batches,
            loaded,
            kept,
            block,
            current,
            reading,
            remainder,
            warnings_reported,
            partial,
        }
    }

    #[inline]
    pub fn columns(&self) -> &[Column] {
        self.rows.as_ref().map_or(&[], |rows| rows.columns())
    }

    pub fn update_count(&self) -> u64 {
        self.rows.as_ref().and_then(Rows::update_count).unwrap_or(0)
    }

    #[inline]
    pub fn report_warnings(&mut self, diagnostics: &mut Diagnostics) {
        let warnings = self.rows.as_ref().map_or(&[][..], Rows::warnings);
        warnings[self.warnings_reported..].iter().for_each(|warning| diagnostics.add(warning.clone()));
        self.warnings_reported = warnings.len();
    }

    /// From 1; 0 if there is no current row.
    pub fn row_number(&self) -> usize {
        self.current.map_or(0, |(place, ..)| self.block.start + place + 1)
    }

    pub fn block(&self) -> Range<usize> {
        self.block.clone()
    }

    pub fn is_scrollable(&self) -> bool {
        self.kept.is_some()
    }

    /// Reads a static cursor to its end.
    pub fn count_rows(&mut self) -> Result<usize> {
        self.load(usize::MAX).map(|()| self.loaded)
    }

    /// Makes up to `size` rows from `start` the block. After a failure there is none, and the failure repeats.
    #[inline]
    pub fn seek(&mut self, start: usize, size: usize) -> Result<()> {
        (self.block, self.current) = (start..start, None);
        if !self.is_scrollable() {
            while self.batches.pop_front_if(|(first, batch)| *first + batch.rows() <= start).is_some() {}
        }
        let end = start.saturating_add(size);
        self.load(end.saturating_add(self.partial.into()))?;
        self.block = start.min(self.loaded)..end.min(self.loaded);
        self.position(0);
        Ok(())
    }

    #[inline]
    fn load(&mut self, rows: usize) -> Result<()> {
        while self.loaded < rows {
            if self.kept.is_some_and(|kept| kept > MOST_KEPT) {
                let message = format!("a static cursor keeps at most {MOST_KEPT} bytes; use a forward-only one");
                return Err(State::OUT_OF_MEMORY.error(message));
            }
            let Some(batch) = self.next_batch()? else { break };
            // It ends a window, whose rows do not wait for the next to fill their block.
            if batch.rows() == 0 {
                if self.loaded > self.block.start && !self.is_scrollable() {
                    break;
                }
                continue;
            }
            self.kept = self.kept.map(|kept| kept + batch.bytes().len());
            let first = self.loaded;
            self.loaded += batch.rows();
            self.batches.push_back((first, batch));
        }
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.interrupt.check()?;
        if self.lineage.is_inherited() {
            return Err(SqlState::INVALID_CURSOR_STATE.error("the open result belongs to the parent process"));
        }
        self.rows.as_mut().map_or(Ok(None), Rows::next_batch)
    }

    /// Makes a row of the block, from 0, the current one.
    #[inline]
    pub fn position(&mut self, place: usize) {
        let found = self.segments(place..place + 1).next().map(|(batch, rows, _)| (place, batch, rows.start));
        (self.current, self.reading, self.remainder) = (found, None, None);
    }

    /// For each batch that holds some of these rows of the block: its index, which rows of it they are, and the
    /// place of the first in the block.
    #[inline]
    pub fn segments(&self, places: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>, usize)> {
        let (from, to) = (self.block.start + places.start, self.block.end.min(self.block.start + places.end));
        let skipped = self.batches.partition_point(|(first, batch)| first + batch.rows() <= from);
        (skipped..self.batches.len()).map_while(move |index| {
            let (first, batch) = &self.batches[index];
            let (begin, end) = (from.max(*first), to.min(first + batch.rows()));
            (begin < to).then(|| (index, begin - first..end - first, begin - self.block.start))
        })
    }

    #[inline]
    pub fn batch(&self, index: usize) -> &Batch {
        &self.batches[index].1
    }

    #[inline]
    fn read(&mut self, number: u16, ty: Type, form: Form, target: &Target) -> Result<Option<Loss>> {
        let no_row = || SqlState::INVALID_CURSOR_STATE.error("the cursor is not on a row");
        let (_, batch, row) = self.current.ok_or_else(no_row)?;
        let encoding = if let CType::Text(encoding) = form.ty { Some(encoding) } else { None };
        if self.reading == Some(number) {
            let Some(rest) = &mut self.remainder else { return Ok(None) };
            if rest.ty == form.ty {
                let loss = target.piece(&rest.bytes[rest.taken..], encoding);
                match loss {
                    Loss::Tail(written) => rest.taken += written,
                    _ => self.remainder = None,
                }
                return Ok(Some(loss));
            }
        }
        let cells = self.batches[batch].1.column(usize::from(number) - 1, ty)?;
        let loss = to_c::cell(&cells, row, form, target)?;
        self.reading = Some(number);
        self.remainder = match loss {
            Loss::Tail(taken) => {
                Some(Remainder { ty: form.ty, bytes: to_c::whole(&cells.value(row)?, encoding).into_owned(), taken })
            }
            _ => None,
        };
        Ok(Some(loss))
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // Dropping the rows would tell the server to stop the parent's query.
        if self.lineage.is_inherited() {
            _ = ManuallyDrop::new(self.rows.take());
        }
    }
}

impl Statement {
    #[inline]
    pub fn get_data(&mut self, number: u16, ty: i16, target: &Target, diagnostics: &mut Diagnostics) -> Result<Code> {
        let cursor = Statement::cursor(&mut self.phase)?;
        let index = usize::from(number).wrapping_sub(1);
        let column = cursor.columns().get(index).ok_or_else(|| no_record(number))?.ty;
        let default = || self.session.describer.default_c_type(column);
        let form = match ty {
            C_DEFAULT => Form::plain(default()?),
            ARD_TYPE => self.rows.application().records.get(index).ok_or_else(|| no_record(number))?.form(default)?,
            _ => Form::plain(CType::from_code(ty)?),
        };
        if target.data.is_null() && (target.capacity > 0 || form.ty.size().is_some()) {
            return Err(State::NULL_POINTER.error("the buffer is a null pointer"));
        }
        let (code, complaint) = match cursor.read(number, column, form, target) {
            Ok(Some(loss)) => (Code::SUCCESS, loss.warning()),
            Ok(None) => (Code::NO_DATA, None),
            Err(error) => (Code::ERROR, Some(error)),
        };
        if let Some(complaint) = complaint {
            let complaint = complaint.context(format_args!("column {:?}", cursor.columns()[index].name));
            diagnostics.add_at(complaint, cursor.current.map(|(place, ..)| place + 1), Some(index + 1));
        }
        Ok(code)
    }
}
