//! CSV with a header, as PostgreSQL writes it: NULL is an empty field, and empty text is `""`.

use keyway_protocol::batch::Batch;
use keyway_protocol::{Column, Result, Value};

use super::{Writer, print, print_value};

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
    fn rows(&mut self, batch: Batch, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns(columns)?;
        for row in 0..batch.rows() {
            for (place, cells) in columns.iter().enumerate() {
                out.extend((place > 0).then_some(b','));
                match cells.value(row)? {
                    Value::Null => {}
                    Value::Text(value) => text(&value, out),
                    value => print_value(&value, out),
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
    let is_special = |byte| (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    // A line of spaces alone would pass for a blank one.
    if value.trim_ascii_start().is_empty() || value.bytes().fold(false, |found, byte| found | is_special(byte)) {
        for (place, part) in value.split('"').enumerate() {
            out.extend_from_slice(if place == 0 { b"\"" } else { b"\"\"" });
            out.extend_from_slice(part.as_bytes());
        }
        out.push(b'"');
    } else {
        out.extend_from_slice(value.as_bytes());
    }
}
