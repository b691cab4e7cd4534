//! Writes a result as CSV, JSON or Arrow, for the shell and for HTTP.

mod arrow;
mod csv;
mod json;

use keyway_protocol::batch::Batch;
use keyway_protocol::{Column, Result, Value};

pub use self::arrow::Arrow;
pub use csv::Csv;
pub use json::{JsonObjects, TypedJson};

/// A writer is made with a result's columns. It then takes any number of their batches, and `end` or `fail`.
pub trait Writer: Send {
    fn rows(&mut self, batch: Batch, columns: &[Column], out: &mut Vec<u8>) -> Result<()>;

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

fn print(value: impl std::fmt::Display, out: &mut Vec<u8>) {
    std::io::Write::write_fmt(out, format_args!("{value}")).expect("memory takes any text");
}

#[inline]
fn print_value(value: &Value, out: &mut Vec<u8>) {
    value.print(&mut Text(out)).expect("memory takes any text");
}

struct Text<'a>(&'a mut Vec<u8>);

impl std::fmt::Write for Text<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}
