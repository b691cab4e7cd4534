//! From the application's buffers to a statement's parameters.
//!
//! A parameter is never narrowed: where the specification lets a driver drop a fraction unseen, it is kept.

use keyway::{Decimal, Error, Result, SqlState, Type, Value};

use super::datetime::{Date, Moment, Time, Timestamp};
use super::interval::{IntervalStruct, Span};
use super::number::{Number, Numeric, truncate};
use super::to_c::{print, uuid};
use super::{CType, Form, Guid, SqlType, invalid_text, restricted};
use crate::diagnostics::State;
use crate::memory::{Encoding, read};

/// A parameter's declared type.
#[derive(Clone, Copy)]
pub struct Declared {
    pub ty: SqlType,
    /// Characters, bytes or digits; 0 for no limit.
    pub size: usize,
    pub scale: i16,
}

/// Converts the bytes of a C value.
pub fn parameter(bytes: &[u8], form: Form, declared: Declared) -> Result<Value<'static>> {
    if form.ty.size().is_some_and(|size| size != bytes.len()) {
        return Err(SqlState::OUT_OF_RANGE.error(format!("{} bytes are not the size of the type", bytes.len())));
    }
    let value = match (form.ty, declared.ty) {
        // Binary is the bytes of the declared type's own C form.
        (CType::Binary, ty) if !matches!(ty, SqlType::Binary { .. }) => {
            let own = match ty {
                SqlType::Other(ty) => CType::holding(ty),
                SqlType::Decimal => CType::Numeric,
                SqlType::Interval(fields) => CType::Interval(fields),
                _ => CType::Text(Encoding::Narrow),
            };
            return parameter(bytes, Form::plain(own), declared);
        }
        (CType::Binary, _) => bytes.to_vec().into(),
        (CType::Text(encoding), _) => encoding.decode(bytes)?.into(),
        (CType::Bit, _) => Number::of(&i32::from(bytes[0]).into())?.bit()?.0.into(),
        (CType::Integer { bytes: size, signed }, _) => match (size, signed) {
            (1, true) => read::<i8>(bytes).into(),
            (1, false) => i32::from(bytes[0]).into(),
            (2, true) => read::<i16>(bytes).into(),
            (2, false) => i32::from(read::<u16>(bytes)).into(),
            (4, true) => read::<i32>(bytes).into(),
            (4, false) => read::<u32>(bytes).into(),
            (_, true) => read::<i64>(bytes).into(),
            (_, false) => read::<u64>(bytes).into(),
        },
        (CType::Float, _) => read::<f32>(bytes).into(),
        (CType::Double, _) => read::<f64>(bytes).into(),
        (CType::Numeric, _) => read::<Numeric>(bytes).decimal(form.scale)?.into(),
        (CType::Date, _) => Value::Date(read::<Date>(bytes).day()?),
        (CType::Time, _) => Value::Time(read::<Time>(bytes).micros()?),
        (CType::Timestamp, _) => read::<Timestamp>(bytes).value()?,
        (CType::Guid, _) => read::<Guid>(bytes).value(),
        (CType::Interval(fields), ty) => from_span(read::<IntervalStruct>(bytes).span(fields, form), ty)?,
    };
    convert(value, declared)
}

fn from_span(span: Span, ty: SqlType) -> Result<Value<'static>> {
    let exact = ty == SqlType::Decimal || matches!(ty, SqlType::Other(ty) if ty.is_integer());
    match (ty, span.number()) {
        (SqlType::Text { .. }, _) => Ok(span.text().into()),
        (SqlType::Interval(fields), _) if span.is_like(fields) => span.value(),
        (_, Some(number)) if exact => Ok(number.value()),
        _ => Err(restricted(&span.value()?, "the parameter's type")),
    }
}

fn too_long(what: impl std::fmt::Display) -> Error {
    SqlState::TEXT_TOO_LONG.error(format!("the value would be cut to fit {what}"))
}

fn convert(value: Value<'static>, Declared { ty, size, scale }: Declared) -> Result<Value<'static>> {
    let text = if let Value::Text(text) = &value { Some(text.as_ref()) } else { None };
    Ok(match ty {
        SqlType::Text { long, .. } => {
            let text = match value {
                Value::Text(text) => text.into_owned(),
                _ => {
                    let mut text = String::new();
                    _ = print(&value, &mut text);
                    text
                }
            };
            if !long && size > 0 && text.len() > size && text.chars().count() > size {
                return Err(too_long(format_args!("the {size} characters of its declared size")));
            }
            text.into()
        }
        SqlType::Binary { long } => {
            let value = match (&value, text) {
                (_, Some(text)) => hexadecimal(text)?,
                (Value::Binary(_), _) => value,
                _ => return Err(restricted(&value, "binary")),
            };
            if !long && size > 0 && matches!(&value, Value::Binary(bytes) if bytes.len() > size) {
                return Err(too_long(format_args!("the {size} bytes of its declared size")));
            }
            value
        }
        SqlType::Decimal => decimal(Number::of(&value)?, text.is_some(), size, scale.clamp(0, 38) as u8)?.into(),
        SqlType::Interval(fields) => match Span::of(&value, fields)? {
            (span, true) => span.value()?,
            _ => return Err(State::INTERVAL_OVERFLOW.error("the interval is finer than its declared type")),
        },
        SqlType::Other(Type::Boolean) => match text.and_then(|text| Value::parse(text, Type::Boolean).ok()) {
            Some(word) => word.into_owned(),
            None => match Number::of(&value)?.bit()? {
                (bit, true) => bit.into(),
                _ => return Err(too_long("a bit")),
            },
        },
        SqlType::Other(Type::Real) => Number::of(&value)?.real()?.into(),
        SqlType::Other(Type::Double) => Number::of(&value)?.double().into(),
        SqlType::Other(Type::Date) => match Moment::of(&value, Type::Date)? {
            moment if moment.time() == 0 => Value::Date(moment.day()),
            _ => return Err(SqlState::DATETIME_OVERFLOW.error(format!("{value} has a time, which a date cannot hold"))),
        },
        SqlType::Other(Type::Time) => Value::Time(Moment::of(&value, Type::Time)?.time()),
        SqlType::Other(Type::Timestamp) => match text.filter(|text| Value::names_offset(text)) {
            Some(instant) => Value::parse(instant, Type::TimestampTz)?.into_owned(),
            None => Moment::of(&value, Type::Timestamp)?.timestamp(),
        },
        SqlType::Other(Type::Uuid) => Value::Uuid(uuid(&value)?),
        SqlType::Other(integer) => {
            let number = Number::of(&value)?;
            match number.integer(integer.size().unwrap_or(8) as u8, true)? {
                (whole, true) if integer == Type::BigInt => Value::BigInt(whole as i64),
                (whole, true) => Value::Int(whole as i32),
                _ if text.is_some() => return Err(too_long(integer)),
                _ => number.value(),
            }
        }
    })
}

fn decimal(number: Number, from_text: bool, size: usize, scale: u8) -> Result<Decimal> {
    let decimal = number.decimal()?;
    if size > 0 {
        let declared = format_args!("numeric({size},{scale})");
        let whole_digits = truncate(decimal, 0).and_then(|(whole, _)| whole.unsigned_abs().checked_ilog10());
        if whole_digits.is_some_and(|log| log as usize + 1 + usize::from(scale) > size) {
            return Err(number.out_of_range(declared));
        }
        if from_text && truncate(decimal, scale).is_some_and(|(_, exact)| !exact) {
            return Err(too_long(declared));
        }
    }
    Ok(decimal)
}

fn hexadecimal(text: &str) -> Result<Value<'static>> {
    let digits = format!("\\x{}", text.strip_prefix("\\x").unwrap_or(text));
    Value::parse(&digits, Type::Binary).map(Value::into_owned).map_err(|_| invalid_text(text, "hexadecimal"))
}
