//! Where some rows of a table lie.

use std::ops::Range;

/// Neighbouring rows of one batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub partition: u32,
    pub batch: u32,
    pub rows: Range<u32>,
}
