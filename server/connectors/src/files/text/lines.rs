//! Where lines end: at a line feed, a carriage return, or both.

use memchr::{memchr_iter, memchr2, memrchr2};

/// The length of the text up to its last line end.
pub fn whole_lines(text: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)
}

/// The line that starts at an offset, without its end, and where the next one starts.
pub fn split_line(text: &str, start: usize) -> (&str, usize) {
    let end = memchr2(b'\n', b'\r', &text.as_bytes()[start..]).map_or(text.len(), |length| start + length);
    (&text[start..end], after_line_end(text.as_bytes(), end))
}

#[inline]
pub fn after_line_end(text: &[u8], end: usize) -> usize {
    (end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 }).min(text.len())
}

pub fn count_lines(text: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', text).filter(|at| text.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

/// Refuses the start of a second file, whose header would be a row, and whose mark would be part of a value.
#[inline]
pub fn check_not_joined(text: &str) -> Result<(), String> {
    if !text.starts_with('\u{feff}') {
        return Ok(());
    }
    Err("a byte-order mark starts this line, as where files were joined; name the separate files in from, or remove \
         the mark and any header that comes again"
        .into())
}
