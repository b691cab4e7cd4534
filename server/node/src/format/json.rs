//! JSON that loses nothing, even in a reader whose only number is a double.

use std::collections::{HashMap, HashSet};

use keyway_protocol::batch::Batch;
use keyway_protocol::{Column, Result, Type, Value};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Writer, print, print_value};

/// The largest integer that no other shares a double with.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// `{"columns": […], "rows": [[…], …]}`, `"count"` for a change, and `"warnings"` if there are any.
pub struct TypedJson {
    rows: Lines,
    /// The members after the rows.
    rest: String,
}

#[derive(Serialize)]
struct Described<'a> {
    name: &'a str,
    nullable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    precision: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<u8>,
    r#type: &'a str,
}

/// `[{"label": value, …}, …]`.
pub struct JsonObjects(Lines);

/// The items of a list, one row on each line.
struct Lines {
    brackets: [u8; 2],
    /// What goes before each column's value.
    leads: Vec<String>,
    begun: bool,
    /// Whether every finite number is a JSON number, for readers that keep all its digits.
    bare_numbers: bool,
}

impl TypedJson {
    pub fn begin(columns: &[Column], out: &mut Vec<u8>) -> TypedJson {
        let described = columns.iter().map(|&Column { ref name, ty, nullable, .. }| {
            let (precision, scale) =
                if let Type::Decimal { precision, scale } = ty { Some((precision, scale)) } else { None }.unzip();
            Described { name, nullable, precision, scale, r#type: ty.name() }
        });
        out.extend_from_slice(b"{\"columns\":");
        serde_json::Serializer::new(&mut *out).collect_seq(described).expect("memory takes any text");
        out.extend_from_slice(b",\"rows\":[");
        let rows =
            Lines { brackets: *b"[]", leads: vec![String::new(); columns.len()], begun: false, bare_numbers: false };
        TypedJson { rows, rest: String::new() }
    }
}

impl Writer for TypedJson {
    fn rows(&mut self, batch: Batch, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
        self.rows.write(batch, columns, out)
    }

    fn count(&mut self, count: u64) {
        self.rest += &format!(",\"count\":{count}");
    }

    fn warn(&mut self, warnings: &str) -> bool {
        self.rest += &format!(",\"warnings\":{warnings}");
        true
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        print(format_args!("\n]{}}}\n", self.rest), out);
        Ok(())
    }

    /// Leaves the document open, with the cause alone on the last line.
    fn fail(&mut self, cause: &str, out: &mut Vec<u8>) {
        print(format_args!("\n{cause}\n"), out);
    }
}

impl JsonObjects {
    pub fn with_bare_numbers(self) -> JsonObjects {
        JsonObjects(Lines { bare_numbers: true, ..self.0 })
    }

    /// A label that repeats gets a number, since a reader keeps only one value for a key.
    pub fn begin(columns: &[Column], out: &mut Vec<u8>) -> JsonObjects {
        let labels = HashSet::<&str>::from_iter(columns.iter().map(|column| column.name.as_str()));
        let mut counts = HashMap::new();
        let leads = columns.iter().map(|Column { name, .. }| {
            let count = counts.entry(name).or_insert(0);
            loop {
                *count += 1;
                let key = if *count == 1 { name.clone() } else { format!("{name}_{count}") };
                if *count == 1 || !labels.contains(key.as_str()) {
                    return format!("{}:", json!(key));
                }
            }
        });
        out.push(b'[');
        JsonObjects(Lines { brackets: *b"{}", leads: leads.collect(), begun: false, bare_numbers: false })
    }
}

impl Writer for JsonObjects {
    fn rows(&mut self, batch: Batch, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
        self.0.write(batch, columns, out)
    }

    fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(b"\n]\n");
        Ok(())
    }
}

impl Lines {
    fn write(&mut self, batch: Batch, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns(columns)?;
        for row in 0..batch.rows() {
            out.extend(std::mem::replace(&mut self.begun, true).then_some(b','));
            out.extend([b'\n', self.brackets[0]]);
            for (place, (cells, lead)) in columns.iter().zip(&self.leads).enumerate() {
                out.extend((place > 0).then_some(b','));
                out.extend_from_slice(lead.as_bytes());
                write_value(cells.value(row)?, self.bare_numbers, out);
            }
            out.push(self.brackets[1]);
        }
        // At the end of a window, a reader of lines must not be left waiting for its last row.
        out.extend((batch.rows() == 0).then_some(b'\n'));
        Ok(())
    }
}

fn write_value(value: Value, bare_numbers: bool, out: &mut Vec<u8>) {
    let bare = match &value {
        Value::Null => return out.extend_from_slice(b"null"),
        Value::Text(text) => return serde_json::to_writer(out, text).expect("memory takes any text"),
        // Its backslash is the only character of any other value that needs an escape.
        Value::Binary(_) => return print(format_args!("\"\\{value}\""), out),
        Value::Boolean(_) | Value::Int(_) => true,
        Value::BigInt(_) | Value::Decimal(_) if bare_numbers => true,
        Value::BigInt(integer) => integer.unsigned_abs() <= MAX_SAFE_INTEGER,
        Value::Real(real) => real.is_finite(),
        Value::Double(double) => double.is_finite(),
        _ => false,
    };
    let quote = (!bare).then_some(b'"');
    out.extend(quote);
    print_value(&value, out);
    out.extend(quote);
}
