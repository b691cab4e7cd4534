//! Puts BSON values into columns. No value changes its kind, since a filter at the server would not find it so.

use keyway_protocol::{Column, Error, Result, SqlState, Type, Value};
use mongodb::bson::RawBsonRef;
use mongodb::bson::spec::BinarySubtype;

use super::json;
use super::server::garbled;
use crate::cells::{Builder, Cell, Form, shown};

/// Follows the rest of a field's keys. A value with no such member has NULL there.
pub fn descend<'a>(mut value: RawBsonRef<'a>, keys: &[String], column: &Column) -> Result<RawBsonRef<'a>> {
    for key in keys {
        let inner = match (value, key.parse()) {
            (RawBsonRef::Document(document), _) => document.get(key),
            (RawBsonRef::Array(array), Ok(index)) => array.get(index),
            (RawBsonRef::Array(_), Err(_)) => {
                let message = format!("an array stands before {key:?}; name an item by its index, or read it as JSON");
                return Err(SqlState::INVALID_TEXT.error(format!("column {:?}: {message}", column.name)));
            }
            _ => Ok(None),
        };
        value = inner.map_err(garbled)?.unwrap_or(RawBsonRef::Null);
    }
    Ok(value)
}

#[inline]
pub fn push(builder: &mut Builder, column: &Column, value: RawBsonRef) -> Result<()> {
    use RawBsonRef as Bson;
    let ty = column.ty;
    let held = match (value, ty) {
        (Bson::Null, _) => Value::Null,
        (Bson::String(text), Type::Text) => Value::Text(text.into()),
        (Bson::ObjectId(id), Type::Text) => Value::Text(id.to_hex().into()),
        (Bson::Boolean(truth), Type::Boolean) => Value::Boolean(truth),
        (Bson::Int32(n), _) if ty.is_number() => Value::BigInt(n.into()),
        (Bson::Int64(n), _) if ty.is_float() && n as f64 as i128 == i128::from(n) => Value::Double(n as f64),
        (Bson::Int64(n), _) if ty.is_number() && !ty.is_float() => Value::BigInt(n),
        (Bson::Double(x), _) if ty.is_integer() && x == i64::MIN as f64 => Value::BigInt(i64::MIN),
        (Bson::Double(x), _) if ty.is_number() => Value::Double(x),
        (Bson::Decimal128(number), _) if ty.is_number() && !ty.is_float() => Value::Text(number.to_string().into()),
        (Bson::DateTime(time), Type::Date | Type::Timestamp | Type::TimestampTz) => {
            match (time.timestamp_millis().checked_mul(1000).filter(|micros| YEARS.contains(micros)), ty) {
                (Some(micros), Type::Timestamp) => Value::Timestamp(micros),
                (Some(micros), Type::TimestampTz) => Value::TimestampTz(micros),
                (Some(micros), _) if micros % Value::MICROS_PER_DAY == 0 => {
                    Value::Date((micros / Value::MICROS_PER_DAY) as i32)
                }
                _ => return Err(misfit(value, column)),
            }
        }
        (Bson::Binary(bytes), Type::Binary) => Value::Binary(bytes.bytes.into()),
        // The byte order of the older subtype depends on the driver that wrote it.
        (Bson::Binary(bytes), Type::Uuid) if bytes.subtype == BinarySubtype::Uuid => Value::Binary(bytes.bytes.into()),
        (_, Type::Json) => return builder.push(&Cell::new(json::of(value)?, Form::Json)),
        _ => return Err(misfit(value, column)),
    };
    builder.push_value(&held)
}

/// The years 1 to 9999, in microseconds.
const YEARS: std::ops::Range<i64> = -719_162 * Value::MICROS_PER_DAY..2_932_897 * Value::MICROS_PER_DAY;

#[cold]
fn misfit(value: RawBsonRef, column: &Column) -> Error {
    let text = value.as_str().map(String::from).or_else(|| json::of(value).ok()).unwrap_or_default();
    let (name, kind, text, ty) = (&column.name, value.element_type(), shown(text.trim_matches('"')), column.ty);
    let message =
        format!("column {name:?}: the {kind:?} {text} does not fit {ty}; declare a type that holds it, or JSON");
    SqlState::INVALID_TEXT.error(message)
}
