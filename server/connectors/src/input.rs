//! All the rows of a table that is to be deployed, in parts that threads read side by side.

use arrow::array::RecordBatch;
use keyway_protocol::{Column, Result};

/// Some rows, in the schema of the source's columns. A chunk holds a few megabytes at most, unless one row is larger.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub batch: RecordBatch,
    /// The input that was read since the part's last chunk. Over all parts, these add up to [`Source::bytes`].
    pub bytes_read: u64,
}

/// A run of rows that opens its input at the first call to `next`, and ends after an error.
pub type Part<'a> = Box<dyn Iterator<Item = Result<Chunk>> + Send + 'a>;

pub trait Source: Send + Sync {
    /// A digest of everything that decides the rows: options, declared columns and the input's content.
    fn fingerprint(&self) -> Result<String>;

    /// The size of the input.
    fn bytes(&self) -> u64;

    /// The declared columns, or else those that all the rows call for, which the first call works out.
    fn columns(&self) -> Result<Vec<Column>>;

    /// All the rows, in the input's order. Parts may be read at the same time.
    fn parts(&self) -> Result<Vec<Part<'_>>>;

    /// Where a row of a part is, for a message: its file and line. It may read the part again.
    fn place(&self, part: usize, row: u64) -> Result<String>;
}
