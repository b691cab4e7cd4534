//! Builds a column from values that have types of their own, which may differ from row to row.

use std::io::Write;

use arrow::datatypes::ToByteSlice;
use keyway_protocol::{Error, Result, SqlState, Type, Value};

use super::{Builder, ROUNDING, Values, check_width};
use crate::cells::{Cell, Form, shown};

impl Builder<'_> {
    /// Takes a value if the column holds it exactly. A float counts as the shortest digits that give it.
    #[inline]
    pub fn push_value(&mut self, value: &Value) -> Result<()> {
        self.append_value(value).map_err(|error| self.blame(&error))
    }

    /// Takes a cell of a source that has no option to round.
    #[cfg(feature = "web")]
    #[inline]
    pub fn push_exactly(&mut self, cell: &Cell) -> Result<()> {
        self.append(self.notation, cell).map_err(|error| self.blame(&error))
    }

    #[cold]
    fn blame(&self, error: &Error) -> Error {
        // Only files have that option.
        let message = error.message().trim_end_matches(ROUNDING);
        error.state().error(format!("column {:?}: {message}", self.column.name))
    }

    #[inline]
    fn append_value(&mut self, value: &Value) -> Result<()> {
        match (value, self.column.ty) {
            (Value::Null, _) => self.null(),
            (&Value::BigInt(n), Type::BigInt) => self.put(n),
            (&Value::BigInt(n), Type::Int) if let Ok(n) = i32::try_from(n) => self.put(n),
            (&Value::BigInt(n), Type::SmallInt) if let Ok(n) = i16::try_from(n) => self.put(n),
            (&Value::BigInt(n), Type::Double) if n.unsigned_abs() <= 1 << 53 => self.put(n as f64),
            (&Value::Double(x), Type::Double) => self.put(x),
            (&Value::Real(x), Type::Real) => self.put(x),
            (&Value::Real(x), Type::Double) => self.put(f64::from(x)),
            (&Value::Double(x), Type::Decimal { precision, scale }) if let Some(n) = unscaled(x, precision, scale) => {
                self.put(n)
            }
            // The shortest digits of a large float are not those of the integer that it is.
            (&Value::Double(x), ty) if ty.is_integer() && x.fract() == 0.0 && x.abs() < i64::MAX as f64 => {
                self.append_value(&Value::BigInt(x as i64))
            }
            (&Value::Double(x), Type::Real) => match x as f32 {
                real if f64::from(real) == x || x.is_nan() || real.to_string().parse() == Ok(x) => self.put(real),
                _ => Err(SqlState::OUT_OF_RANGE.error(format!("{value} would lose digits as real"))),
            },
            (&Value::Date(day), Type::Date) => self.put(day),
            (&Value::Time(micros), Type::Time) | (&Value::Timestamp(micros), Type::Timestamp) => self.put(micros),
            (Value::Binary(bytes), Type::Uuid) if bytes.len() == 16 => self.put_fixed(bytes),
            (Value::Binary(bytes), Type::Binary) => self.put_bytes(bytes),
            (Value::Text(text), Type::Binary) => self.put_bytes(text.as_bytes()),
            // As a cell, it would be NULL.
            (Value::Text(text), ty) if ty != Type::Text && text.trim_ascii_start().is_empty() => {
                Err(self.mismatch(value))
            }
            (Value::Text(text), _) => self.append(self.notation, &Cell::new(&**text, Form::Quoted)),
            (Value::Binary(_), _) | (_, Type::Binary) => Err(self.mismatch(value)),
            // A number may count seconds, milliseconds or days.
            (Value::BigInt(_) | Value::Double(_), ty)
                if !ty.is_number() && !matches!(ty, Type::Boolean | Type::Text | Type::Json) =>
            {
                Err(self.mismatch(value))
            }
            _ => self.append_printed(value),
        }
    }

    /// For a value that is neither text nor bytes.
    fn append_printed(&mut self, value: &Value) -> Result<()> {
        let mut buffer = std::io::Cursor::new([0; 128]);
        write!(buffer, "{value}").expect("a value of fixed size prints short");
        let text = &buffer.get_ref()[..buffer.position() as usize];
        self.append(self.notation, &Cell::new(String::from_utf8_lossy(text), Form::Quoted))
    }

    #[inline]
    fn put(&mut self, value: impl ToByteSlice) -> Result<()> {
        self.put_fixed(value.to_byte_slice())
    }

    #[inline]
    fn put_fixed(&mut self, value: &[u8]) -> Result<()> {
        let Values::Fixed { bytes, nulls, .. } = &mut self.values else { unreachable!("the type has a size") };
        bytes.extend_from_slice(value);
        nulls.append_non_null();
        Ok(())
    }

    fn put_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        if self.column.width.is_some_and(|width| bytes.len() > width as usize) {
            check_width(self.column, bytes.len(), "bytes", &Value::from(bytes).to_string())?;
        }
        let Values::Binary(values) = &mut self.values else { unreachable!("the type is binary") };
        values.append_value(bytes);
        Ok(())
    }

    #[cold]
    fn mismatch(&self, value: &Value) -> Error {
        let kind = match value {
            Value::Text(_) => "the text",
            Value::Binary(_) => "the binary value",
            _ => "the value",
        };
        SqlState::INVALID_TEXT.error(format!("{kind} {} is not a valid {}", shown(&value.to_string()), self.column.ty))
    }
}

/// No two numbers of up to 15 digits give the same double, so one that gives `x` is its shortest form.
#[inline]
fn unscaled(x: f64, precision: u8, scale: u8) -> Option<i128> {
    let factor = 10u64.checked_pow(scale.into())? as f64;
    let scaled = (x * factor).round();
    (scaled.abs() < 10u64.pow(precision.min(15).into()) as f64 && scaled / factor == x).then_some(scaled as i64 as i128)
}
