//! Splits a line of fixed-width text into cells.

use super::lines::split_line;
use crate::cells::{Cell, Form, shown};

/// Reads the row that starts at an offset, and gives the offset of the next. The spaces around a cell are padding,
/// and a line may leave out the padding at its end.
pub fn row<'a>(widths: &[u32], text: &'a str, at: usize, cells: &mut Vec<Cell<'a>>) -> Result<usize, String> {
    let (mut rest, next) = split_line(text, at);
    let ascii = rest.is_ascii();
    for width in widths.iter().map(|width| *width as usize) {
        let end = if ascii { Some(width) } else { rest.char_indices().nth(width).map(|(end, _)| end) };
        let (cell, after) = rest.split_at(end.map_or(rest.len(), |end| end.min(rest.len())));
        cells.push(Cell::new(cell.trim_matches(' '), Form::Bare));
        rest = after;
    }
    match rest.trim_ascii() {
        "" => Ok(next),
        _ => Err(format!(
            "{} lies beyond the {} characters of the widths",
            shown(rest),
            widths.iter().copied().map(u64::from).sum::<u64>()
        )),
    }
}
