//! Gathers a result's values into batches of bounded size, and hands each on when it is full.

use arrow::array::{RecordBatch, RecordBatchOptions};
use keyway_protocol::{Column, Result, SqlState, Value, schema};

use crate::cells::{Builder, Notation};

const ROWS: usize = 8192;
const BYTES: usize = 2 << 20;

pub struct Batches<'a> {
    columns: &'a [Column],
    notation: &'a Notation,
    /// Waits for room. False if no one reads any more.
    deliver: &'a dyn Fn(RecordBatch) -> bool,
    builders: Vec<Builder<'a>>,
    rows: usize,
    bytes: usize,
}

impl<'a> Batches<'a> {
    pub(super) fn new(columns: &'a [Column], notation: &'a Notation, deliver: &'a dyn Fn(RecordBatch) -> bool) -> Self {
        // Most results are a lookup's few rows.
        let builders = columns.iter().map(|column| Builder::new(column, notation, 4)).collect();
        Batches { columns, notation, deliver, builders, rows: 0, bytes: 0 }
    }

    /// Those to read from a result that has `count`: all of them, or none if only its rows are counted.
    pub fn columns(&self, count: usize) -> Result<&'a [Column]> {
        match self.columns.len() {
            wanted if wanted == 0 || wanted == count => Ok(self.columns),
            wanted => Err(SqlState::SOURCE_FAILED.error(format!("the result has {count} columns instead of {wanted}"))),
        }
    }

    #[inline]
    pub fn push(&mut self, column: usize, value: &Value) -> Result<()> {
        self.bytes += match value {
            Value::Text(text) => 4 + text.len(),
            Value::Binary(bytes) => 4 + bytes.len(),
            _ => 8,
        };
        self.builders[column].push_value(value)
    }

    /// Follows a push to every column.
    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.rows += 1;
        if self.rows >= ROWS || self.bytes >= BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let builders = self.columns.iter().map(|column| Builder::new(column, self.notation, self.rows)).collect();
        let full = std::mem::replace(self, Batches { builders, rows: 0, bytes: 0, ..*self });
        match full.finish()?.is_none_or(self.deliver) {
            true => Ok(()),
            false => Err(SqlState::CANCELLED.error("the rows are no longer wanted")),
        }
    }

    /// The rows that are not yet handed on.
    pub(super) fn finish(self) -> Result<Option<RecordBatch>> {
        let batch = || {
            let arrays = self.builders.into_iter().map(Builder::finish).collect();
            let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
            RecordBatch::try_new_with_options(schema(self.columns), arrays, &options)
        };
        (self.rows > 0).then(batch).transpose().map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))
    }
}
