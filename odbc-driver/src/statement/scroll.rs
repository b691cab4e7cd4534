//! Where each kind of fetch moves a cursor to.

use keyway::Result;

use super::cursor::Cursor;
use crate::diagnostics::{Diagnostics, State};

#[derive(Clone, Copy, PartialEq)]
pub enum Move {
    Next,
    Last,
    Prior,
    /// From 1, or from the end if negative.
    Absolute(isize),
    Relative(isize),
}

impl Move {
    pub fn new(orientation: i16, offset: isize) -> Result<Move> {
        Ok(match orientation {
            1 => Move::Next,
            2 => Move::Absolute(1),
            3 => Move::Last,
            4 => Move::Prior,
            5 => Move::Absolute(offset),
            6 => Move::Relative(offset),
            _ => return Err(State::INVALID_ORIENTATION.error(format!("{orientation} is not a way to fetch"))),
        })
    }

    /// The first row, from 0, of the next block of `size` rows. `None` before the start.
    #[inline]
    pub fn target(self, cursor: &mut Cursor, size: usize, diagnostics: &mut Diagnostics) -> Result<Option<usize>> {
        let block = cursor.block();
        if self == Move::Next {
            return Ok(Some(block.end));
        }
        if !cursor.is_scrollable() {
            return Err(State::INVALID_ORIENTATION.error("the cursor is forward-only; ask for a static one"));
        }
        let (from, back) = match self {
            Move::Last => return Ok(Some(cursor.count_rows()?.saturating_sub(size))),
            Move::Absolute(row @ 0..) => return Ok(row.unsigned_abs().checked_sub(1)),
            Move::Absolute(row) => (cursor.count_rows()?, row.unsigned_abs()),
            Move::Relative(rows @ 0..) if block.end == 0 => return Ok(rows.unsigned_abs().checked_sub(1)),
            Move::Relative(rows @ 0..) => return Ok(Some(block.start.saturating_add(rows.unsigned_abs()))),
            Move::Relative(rows) => (block.start, rows.unsigned_abs()),
            Move::Prior | Move::Next => (block.start, size),
        };
        // A block that would overlap the start begins there instead.
        if back > from && from > 0 && back <= size {
            diagnostics.add(State::BEFORE_START.error("the block would have begun before the first row"));
            return Ok(Some(0));
        }
        Ok(from.checked_sub(back))
    }
}
