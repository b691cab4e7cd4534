//! Puts Keyway's values and columns into DataFusion's and Arrow's forms.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use datafusion::arrow::array::{ArrayData, ArrayRef, AsArray, BooleanBufferBuilder, NullBufferBuilder, make_array};
use datafusion::arrow::buffer::{Buffer, MutableBuffer};
use datafusion::arrow::datatypes::{DataType, Field, IntervalMonthDayNano, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use keyway_protocol::{Column, Type, UTC, Value, fold};

use crate::error::{Failure, Result, fail, failure};

/// The schema that a table's provider must report.
pub fn schema(columns: &[Column]) -> SchemaRef {
    let field = |column: &Column| Field::new(fold(&column.name), column.ty.to_arrow(), column.nullable);
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// A value as DataFusion holds it, in the Arrow type of [`Value::ty`].
pub fn scalar(value: &Value) -> ScalarValue {
    match value {
        Value::Null => ScalarValue::Null,
        Value::Boolean(v) => (*v).into(),
        Value::Int(v) => (*v).into(),
        Value::BigInt(v) => (*v).into(),
        Value::Real(v) => (if v.is_nan() { f32::NAN } else { *v }).into(),
        Value::Double(v) => one_nan(*v).into(),
        Value::Decimal(v) => ScalarValue::Decimal128(Some(v.unscaled), v.precision(), v.scale as i8),
        Value::Text(v) => ScalarValue::Utf8(Some(v.to_string())),
        Value::Binary(v) => ScalarValue::Binary(Some(v.to_vec())),
        Value::Date(v) => ScalarValue::Date32(Some(*v)),
        Value::Time(v) => ScalarValue::Time64Microsecond(Some(*v)),
        Value::Timestamp(v) => ScalarValue::TimestampMicrosecond(Some(*v), None),
        Value::TimestampTz(v) => ScalarValue::TimestampMicrosecond(Some(*v), Some(UTC.into())),
        Value::Interval(v) => {
            ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano::new(v.months, v.days, v.nanos)))
        }
        Value::Uuid(v) => ScalarValue::FixedSizeBinary(16, Some(v.to_vec())),
    }
}

/// Arrow compares floats by their bits, so that a NaN with a sign would be the least of them, not the greatest.
pub(crate) fn one_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

pub(crate) fn out_of_range(ty: Type) -> Failure {
    failure!(OUT_OF_RANGE, "a value is out of range for {ty}")
}

/// Of a literal text or bytes; 0 for any other expression.
pub(crate) fn literal_bytes(expr: &Expr) -> usize {
    match expr.as_literal() {
        Some(ScalarValue::Utf8(Some(text))) => text.len(),
        Some(ScalarValue::Binary(Some(bytes))) => bytes.len(),
        _ => 0,
    }
}

/// Of an array of texts or bytes; 0 for any other.
pub(crate) fn text_bytes(array: &ArrayRef) -> usize {
    let span = |offsets: &[i32]| (offsets[offsets.len() - 1] - offsets[0]) as usize;
    match array.data_type() {
        DataType::Utf8 => span(array.as_string().value_offsets()),
        DataType::Binary => span(array.as_binary().value_offsets()),
        _ => 0,
    }
}

/// How many bytes of text one call may build for one batch of rows, however much memory there is.
#[derive(Clone, Copy)]
pub struct Room(usize);

impl Room {
    /// What a call that is run may add to its longest argument.
    pub const SPARE: usize = 128 << 20;

    /// Half of what Arrow's offsets can reach.
    const MAX: usize = 1 << 30;

    pub const ALL: Room = Room(Self::MAX);

    pub fn beyond(args: &[ArrayRef], spare: usize) -> Room {
        let bytes = |arg: &ArrayRef| match arg.data_type() {
            DataType::List(_) => arg.get_buffer_memory_size(),
            _ => text_bytes(arg),
        };
        Room((args.iter().map(bytes).max().unwrap_or(0) + spare).min(Self::MAX))
    }

    pub fn holds(self, bytes: usize) -> Result<()> {
        if bytes > self.0 {
            let (spare, max) = (Self::SPARE >> 20, Self::MAX >> 30);
            fail!(
                LIMIT_EXCEEDED,
                "a function's results for one batch of rows would be {spare} MB longer than its input, or pass {max} GB"
            );
        }
        Ok(())
    }
}

/// Builds an array of one type from values. A number is fitted to the type, or refused.
pub(crate) struct ArrayWriter {
    ty: Type,
    room: Room,
    bytes: MutableBuffer,
    bits: BooleanBufferBuilder,
    ends: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl ArrayWriter {
    pub fn new(ty: Type, rows: usize, room: Room) -> Self {
        let bytes = MutableBuffer::new(rows * ty.size().unwrap_or(0));
        ArrayWriter {
            ty,
            room,
            bytes,
            bits: BooleanBufferBuilder::new(0),
            ends: vec![0],
            nulls: NullBufferBuilder::new(rows),
        }
    }

    pub fn push(&mut self, value: &Value) -> Result<()> {
        let ty = self.ty;
        self.nulls.append(!matches!(value, Value::Null));
        match (value, ty) {
            (Value::Null, Type::Boolean) => self.bits.append(false),
            (Value::Null, _) => match ty.size() {
                Some(size) => self.bytes.extend_zeros(size),
                None => self.push_bytes(&[])?,
            },
            (Value::Boolean(v), Type::Boolean) => self.bits.append(*v),
            (Value::Int(v), _) if ty.is_integer() => self.push_integer((*v).into())?,
            (Value::BigInt(v), _) if ty.is_integer() => self.push_integer(*v)?,
            (_, Type::Decimal { precision, scale }) => {
                let fitted = value.exact_number().and_then(|n| n.round(scale)).filter(|n| n.precision() <= precision);
                self.bytes.push(fitted.ok_or_else(|| out_of_range(ty))?.unscaled);
            }
            (Value::Real(v), Type::Real) => self.bytes.push(if v.is_nan() { f32::NAN } else { *v }),
            (Value::Double(v), Type::Double) => self.bytes.push(one_nan(*v)),
            (Value::Text(v), Type::Text | Type::Json) => self.push_bytes(v.as_bytes())?,
            (Value::Binary(v), Type::Binary) => self.push_bytes(v)?,
            (Value::Date(v), Type::Date) => self.bytes.push(*v),
            (Value::Time(v), Type::Time) => self.bytes.push(*v),
            (Value::Timestamp(v) | Value::TimestampTz(v), Type::Timestamp | Type::TimestampTz) => self.bytes.push(*v),
            (Value::Interval(v), Type::Interval) => {
                self.bytes.push(IntervalMonthDayNano::new(v.months, v.days, v.nanos))
            }
            (Value::Uuid(v), Type::Uuid) => self.bytes.extend_from_slice(v),
            _ => fail!(INTERNAL, "a function gave {value:?} for {ty}"),
        }
        Ok(())
    }

    /// The text that it holds so far.
    pub fn text_bytes(&self) -> usize {
        self.ends[self.ends.len() - 1] as usize
    }

    fn push_integer(&mut self, value: i64) -> Result<()> {
        let pushed = match self.ty {
            Type::TinyInt => i8::try_from(value).map(|v| self.bytes.push(v)),
            Type::SmallInt => i16::try_from(value).map(|v| self.bytes.push(v)),
            Type::Int => i32::try_from(value).map(|v| self.bytes.push(v)),
            _ => {
                self.bytes.push(value);
                Ok(())
            }
        };
        pushed.map_err(|_| out_of_range(self.ty))
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.room.holds(self.bytes.len() + bytes.len())?;
        self.bytes.extend_from_slice(bytes);
        self.ends.push(self.bytes.len() as i32);
        Ok(())
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        let buffers = match self.ty.size() {
            Some(_) => vec![self.bytes.into()],
            None if self.ty == Type::Boolean => vec![self.bits.finish().into_inner()],
            None => vec![Buffer::from_vec(self.ends), self.bytes.into()],
        };
        let data = ArrayData::builder(self.ty.to_arrow()).len(self.nulls.len()).nulls(self.nulls.finish());
        Ok(make_array(data.buffers(buffers).build()?))
    }
}

/// The present instant.
pub fn now() -> Value<'static> {
    Value::TimestampTz(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64)
}
