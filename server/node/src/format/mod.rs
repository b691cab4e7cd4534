//! Writes a result as CSV, JSON or Arrow, for the shell and for HTTP.

mod arrow;
mod csv;
mod json;

use ::arrow::array::{ArrayRef, RecordBatch};
use keyway_protocol::{Result, SqlState, Value};

pub use self::arrow::Arrow;
pub use csv::Csv;
pub use json::{JsonObjects, TypedJson};

/// A writer is made with a result's columns. It then takes any number of batches, and `end` or `fail`.
pub trait Writer: Send {
    fn rows(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()>;

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()>;

    /// Takes the count of rows that a statement changed, before `end`.
    fn count(&mut self, _count: u64) {}

    /// Takes a list of warnings in JSON, before `end`. False if the format has no place for them.
    fn warn(&mut self, _warnings: &str) -> bool {
        false
    }

    /// Ends the output with a line that tells the cause, in a way that the format's readers refuse.
    fn fail(&mut self, _cause: &str, _out: &mut Vec<u8>) {}
}

pub fn cell(array: &ArrayRef, row: usize) -> Result<Value<'_>> {
    let unknown = || SqlState::INTERNAL.error(format!("a result has a column of type {}", array.data_type()));
    Value::from_arrow(array.as_ref(), row).ok_or_else(unknown)
}

fn print(value: impl std::fmt::Display, out: &mut Vec<u8>) {
    std::io::Write::write_fmt(out, format_args!("{value}")).expect("memory takes any text");
}
