//! Reads a result in blocks of rows, and never cuts a value.

use arrow::buffer::MutableBuffer;
use keyway_protocol::{Error, Result, SqlState, Value};

use super::calls::{ResultColumn, Statement};
use super::codes::{Form, sql};
use super::product::Product;
use super::types;

pub const BLOCK_ROWS: usize = 1024;
const BLOCK_BYTES: usize = 1 << 20;
/// Any decimal, date, time or UUID.
const ASCII_BYTES: usize = 95;
/// A column that is declared longer counts as unbounded.
const MAX_DECLARED: usize = 8000;
/// The room in a block for a value that can be read again if it needs more.
const USUAL_BYTES: usize = 510;

pub struct Fetch {
    columns: Vec<(ResultColumn, Form)>,
    /// How many of them a fetch fills.
    bound: usize,
    /// The driver can go back to one value of a block.
    rereads: bool,
    long_value: MutableBuffer,
    text: String,
    /// Of the values so far.
    pub bytes: usize,
}

impl Fetch {
    /// Readies a statement that has run for reading these, the first of its columns.
    pub fn new(
        statement: &mut Statement,
        columns: Vec<ResultColumn>,
        product: Product,
        rowset: Option<u32>,
    ) -> Result<Fetch> {
        let formed = |column: ResultColumn| match types::type_of(&column, product) {
            Some(ty) => Ok((column, types::form(ty, product))),
            None => Err(in_column(
                &column,
                SqlState::NOT_SUPPORTED.error(format!("cannot read the type {}", column.type_name)),
            )),
        };
        let (columns, rereads) =
            (columns.into_iter().map(formed).collect::<Result<Vec<_>>>()?, product == Product::Postgres);
        let room = |(column, form): &(ResultColumn, Form)| match (most_bytes(column, *form), rereads) {
            // SQLite does not hold values to their declared lengths.
            _ if product == Product::Sqlite => None,
            (bytes, true) => Some((*form, bytes.unwrap_or(USUAL_BYTES).min(USUAL_BYTES))),
            (bytes, false) => Some((*form, bytes?)),
        };
        // With a column of unknown length, rows come one by one, and columns from that one on are asked for singly.
        let bound = Vec::from_iter(columns.iter().map_while(room));
        let row_bytes = 1 + bound.iter().map(|(_, bytes)| bytes + 8).sum::<usize>();
        let rows = match (bound.len() == columns.len(), rowset) {
            (false, _) => 1,
            (true, None) => BLOCK_ROWS.min(BLOCK_BYTES / row_bytes),
            (true, Some(rows)) => (rows as usize).min(8 * BLOCK_BYTES / row_bytes).min(32 * BLOCK_ROWS - 1),
        };
        statement.bind(rows.max(1), &bound)?;
        Ok(Fetch {
            columns,
            bound: bound.len(),
            rereads,
            long_value: MutableBuffer::new(0),
            text: String::new(),
            bytes: 0,
        })
    }

    /// Gives each value of one row of the block to `take`.
    #[inline]
    pub fn row(
        &mut self,
        statement: &mut Statement,
        row: usize,
        mut take: impl FnMut(usize, &Value) -> Result<()>,
    ) -> Result<()> {
        for (place, (column, form)) in self.columns.iter().enumerate() {
            let bytes = match statement.fetched(row, place) {
                Some(bytes) => bytes,
                None => {
                    if self.rereads {
                        statement.position(row)?;
                    } else if place < self.bound {
                        let message =
                            format!("a value is longer than the size of {} that the driver gave", column.size);
                        return Err(in_column(column, SqlState::TEXT_TOO_LONG.error(message)));
                    }
                    statement.read(place, *form, &mut self.long_value).map_err(|error| in_column(column, error))?
                }
            };
            self.bytes += bytes.map_or(0, <[u8]>::len);
            let value = bytes.map_or(Some(Value::Null), |bytes| decode(bytes, *form, &mut self.text));
            take(
                place,
                &value
                    .ok_or_else(|| in_column(column, SqlState::INVALID_TEXT.error("a value is not valid Unicode")))?,
            )?;
        }
        Ok(())
    }
}

#[cold]
fn in_column(column: &ResultColumn, error: Error) -> Error {
    error.context(format_args!("column {:?}", column.name))
}

/// `None` if there is no useful limit.
fn most_bytes(column: &ResultColumn, form: Form) -> Option<usize> {
    let is_long = matches!(column.sql_type, sql::LONGVARCHAR | sql::WLONGVARCHAR | sql::LONGVARBINARY);
    let declared = Some(column.size).filter(|size| !is_long && (1..=MAX_DECLARED).contains(size));
    match form {
        Form::Ascii => Some(ASCII_BYTES),
        // A character may take two units.
        Form::Utf16 => Some(4 * declared?),
        Form::Bytes => declared,
        _ => form.size(),
    }
}

#[inline]
fn decode<'a>(bytes: &'a [u8], form: Form, text: &'a mut String) -> Option<Value<'a>> {
    Some(match form {
        Form::Integer => Value::BigInt(i64::from_ne_bytes(bytes.try_into().ok()?)),
        Form::Real => Value::Real(f32::from_ne_bytes(bytes.try_into().ok()?)),
        Form::Double => Value::Double(f64::from_ne_bytes(bytes.try_into().ok()?)),
        Form::Bytes => bytes.into(),
        Form::Ascii => std::str::from_utf8(bytes).ok()?.into(),
        Form::Utf16 => {
            text.clear();
            for character in char::decode_utf16(bytes.as_chunks().0.iter().copied().map(u16::from_ne_bytes)) {
                text.push(character.ok()?);
            }
            text.as_str().into()
        }
    })
}
