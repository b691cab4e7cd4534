//! Single values: parameters, literals, keys and cells.

mod arrow;
mod decimal;
mod parse;
mod print;

use std::borrow::Cow;

pub use decimal::Decimal;

use crate::Type;

const MICROS_PER_SECOND: i64 = 1_000_000;

/// One SQL value. `Display` gives PostgreSQL's text form.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// Also holds the two smaller integer types.
    Int(i32),
    BigInt(i64),
    Real(f32),
    Double(f64),
    Decimal(Decimal),
    /// As a parameter, text is read like a quoted literal: it takes the type that its place calls for.
    Text(Cow<'a, str>),
    Binary(Cow<'a, [u8]>),
    /// Days since 1970-01-01, in the proleptic Gregorian calendar.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// Microseconds since 1970-01-01 00:00 on a clock with no zone.
    Timestamp(i64),
    /// Microseconds since 1970-01-01 00:00 UTC.
    TimestampTz(i64),
    Interval(Interval),
    Uuid([u8; 16]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub nanos: i64,
}

impl Value<'_> {
    pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

    /// The value's own type; NULL has none.
    pub fn ty(&self) -> Option<Type> {
        Some(match self {
            Value::Null => return None,
            Value::Boolean(_) => Type::Boolean,
            Value::Int(_) => Type::Int,
            Value::BigInt(_) => Type::BigInt,
            Value::Real(_) => Type::Real,
            Value::Double(_) => Type::Double,
            Value::Decimal(decimal) => Type::Decimal { precision: decimal.precision(), scale: decimal.scale },
            Value::Text(_) => Type::Text,
            Value::Binary(_) => Type::Binary,
            Value::Date(_) => Type::Date,
            Value::Time(_) => Type::Time,
            Value::Timestamp(_) => Type::Timestamp,
            Value::TimestampTz(_) => Type::TimestampTz,
            Value::Interval(_) => Type::Interval,
            Value::Uuid(_) => Type::Uuid,
        })
    }

    /// An integer or a decimal, as a decimal.
    pub fn exact_number(&self) -> Option<Decimal> {
        match *self {
            Value::Int(n) => Some(Decimal { unscaled: n.into(), scale: 0 }),
            Value::BigInt(n) => Some(Decimal { unscaled: n.into(), scale: 0 }),
            Value::Decimal(decimal) => Some(decimal),
            _ => None,
        }
    }

    /// The length of a text or of bytes; 0 for any other value.
    pub fn text_bytes(&self) -> usize {
        match self {
            Value::Text(text) => text.len(),
            Value::Binary(bytes) => bytes.len(),
            _ => 0,
        }
    }

    /// The same value, with its text or bytes borrowed.
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Value::Text(text) => Value::Text(Cow::Borrowed(text)),
            Value::Binary(bytes) => Value::Binary(Cow::Borrowed(bytes)),
            other => other.clone(),
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Value::Null => Value::Null,
            Value::Boolean(v) => Value::Boolean(v),
            Value::Int(v) => Value::Int(v),
            Value::BigInt(v) => Value::BigInt(v),
            Value::Real(v) => Value::Real(v),
            Value::Double(v) => Value::Double(v),
            Value::Decimal(v) => Value::Decimal(v),
            Value::Text(v) => Value::Text(Cow::Owned(v.into_owned())),
            Value::Binary(v) => Value::Binary(Cow::Owned(v.into_owned())),
            Value::Date(v) => Value::Date(v),
            Value::Time(v) => Value::Time(v),
            Value::Timestamp(v) => Value::Timestamp(v),
            Value::TimestampTz(v) => Value::TimestampTz(v),
            Value::Interval(v) => Value::Interval(v),
            Value::Uuid(v) => Value::Uuid(v),
        }
    }
}

macro_rules! from {
    ($($source:ty => |$v:ident| $value:expr,)*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from($v: $source) -> Self {
                $value
            }
        }
    )*};
}

from! {
    bool => |v| Value::Boolean(v),
    i8 => |v| Value::Int(v.into()),
    i16 => |v| Value::Int(v.into()),
    i32 => |v| Value::Int(v),
    i64 => |v| Value::BigInt(v),
    u32 => |v| Value::BigInt(v.into()),
    u64 => |v| Value::Decimal(Decimal { unscaled: v.into(), scale: 0 }),
    f32 => |v| Value::Real(v),
    f64 => |v| Value::Double(v),
    Decimal => |v| Value::Decimal(v),
    &'a str => |v| Value::Text(v.into()),
    String => |v| Value::Text(v.into()),
    &'a [u8] => |v| Value::Binary(v.into()),
    Vec<u8> => |v| Value::Binary(v.into()),
    chrono::NaiveDate => |v| Value::Date(v.to_epoch_days()),
    chrono::NaiveTime => |v| Value::Time((v - chrono::NaiveTime::MIN).num_microseconds().unwrap_or_default()),
    chrono::NaiveDateTime => |v| Value::Timestamp(v.and_utc().timestamp_micros()),
    chrono::DateTime<chrono::Utc> => |v| Value::TimestampTz(v.timestamp_micros()),
    Interval => |v| Value::Interval(v),
    uuid::Uuid => |v| Value::Uuid(v.into_bytes()),
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}
