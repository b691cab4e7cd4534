//! CSV with a header, as PostgreSQL writes it: NULL is an empty field, and empty text is `""`.

use arrow::array::RecordBatch;
use keyway_protocol::{Column, Result, Value};

use super::{Writer, cell, print};

pub struct Csv;

impl Csv {
    pub fn begin(columns: &[Column], out: &mut Vec<u8>) -> Csv {
        for (place, column) in columns.iter().enumerate() {
            text(&column.name, out);
            out.push(if place + 1 < columns.len() { b',' } else { b'\n' });
        }
        Csv
    }
}

impl Writer for Csv {
    fn rows(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        for row in 0..batch.num_rows() {
            for (place, array) in batch.columns().iter().enumerate() {
                out.extend((place > 0).then_some(b','));
                match cell(array, row)? {
                    Value::Null => {}
                    Value::Text(value) => text(&value, out),
                    value => print(value, out),
                }
            }
            out.push(b'\n');
        }
        Ok(())
    }

    fn end(&mut self, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    /// Leaves a quote open.
    fn fail(&mut self, cause: &str, out: &mut Vec<u8>) {
        print(format_args!("\"{}", cause.replace('"', "\"\"")), out);
    }
}

fn text(value: &str, out: &mut Vec<u8>) {
    // A line of spaces alone would pass for a blank one.
    if value.trim_ascii_start().is_empty() || value.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
        print(format_args!("\"{}\"", value.replace('"', "\"\"")), out);
    } else {
        out.extend_from_slice(value.as_bytes());
    }
}
