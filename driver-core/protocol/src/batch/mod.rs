//! Rows on the wire, in Arrow's column layout.
//!
//! A batch starts with its row count (`u32`). Three `u32` positions follow for each column, counted from the
//! batch's start:
//!
//! 1. the validity bits, set for a value and clear for NULL, or 0 if the column has no NULL;
//! 2. the values: a bit each for booleans, [`crate::Type::size`] bytes each, or for text and binary one more
//!    `u32` offset than there are rows;
//! 3. for text and binary, the bytes that those offsets count from.
//!
//! Each buffer is aligned for its type.

mod read;
mod write;

pub use read::{Batch, Cells};
pub use write::{Slice, prefetch, write};

const DIRECTORY: usize = 4;
const ENTRY: usize = 12;
