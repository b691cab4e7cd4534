//! From the application's buffers to a statement's parameters.
//!
//! A parameter is never narrowed: where the specification lets a driver drop a fraction unseen, it is kept.

use keyway::protocol::MAX_PRECISION;
use keyway::{Decimal, Error, Result, SqlState, Type, Value};

use super::datetime::{Date, Moment, Time, Timestamp, unescaped};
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

/// The type to describe a parameter as. It is not bound by the size of the column that it is compared with, so a
/// number has the widest type of its kind, with room for a fraction where the column leaves any.
pub fn widest(ty: Type) -> Type {
    const SCALE: u8 = 18;
    match ty {
        Type::Decimal { precision, scale } => {
            let room = MAX_PRECISION - precision.saturating_sub(scale);
            Type::Decimal { precision: MAX_PRECISION, scale: scale.max(SCALE.min(room)) }
        }
        _ if ty.is_integer() => Type::BigInt,
        _ => ty,
    }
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
        // The widest types set no limit, since applications declare them on the word of `SQLDescribeParam`.
        SqlType::Decimal if size == usize::from(MAX_PRECISION) => match (text, Number::of(&value)?) {
            (Some(text), _) => Value::number(text.trim_ascii()).and_then(|number| decimal(&number, 0, 0))?,
            (None, Number::Exact(padded)) => without_padding(padded).into(),
            (None, _) => decimal(&value, 0, 0)?,
        },
        SqlType::Decimal => decimal(&value, size, scale.clamp(0, 38) as u8)?,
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
            moment if moment.fits_days() => Value::Date(moment.day()),
            _ => return Err(SqlState::DATETIME_OVERFLOW.error(format!("{value} has a time, which a date cannot hold"))),
        },
        SqlType::Other(Type::Time) => Value::Time(moment(&value, Type::Time)?.time()),
        SqlType::Other(Type::Timestamp) => match (moment(&value, Type::Timestamp)?, text.map(unescaped)) {
            // Whether the offset counts depends on the parameter's place, as it does for a literal.
            (_, Some(text)) if Value::names_offset(text) => text.to_owned().into(),
            (moment, _) => Value::Timestamp(moment.micros()),
        },
        SqlType::Other(Type::TimestampTz) => Value::TimestampTz(moment(&value, Type::Timestamp)?.micros()),
        SqlType::Other(Type::Uuid) => Value::Uuid(uuid(&value)?),
        SqlType::Other(integer) => {
            let number = Number::of(&value)?;
            match (number.integer(integer.size().unwrap_or(8) as u8, true), integer, text) {
                (Ok((whole, true)), Type::BigInt, _) => Value::BigInt(whole as i64),
                (Ok((whole, true)), ..) => Value::Int(whole as i32),
                (_, Type::BigInt, Some(text)) => Value::number(text.trim_ascii())?,
                (Ok(_), _, Some(_)) => return Err(too_long(integer)),
                (Ok(_), _, None) | (Err(_), Type::BigInt, None) => number.value(),
                (Err(error), ..) => return Err(error),
            }
        }
    })
}

fn moment(value: &Value, ty: Type) -> Result<Moment> {
    let finer = || SqlState::DATETIME_OVERFLOW.error(format!("the fraction is finer than a {ty}'s microseconds"));
    Some(Moment::of(value, ty)?).filter(|moment| moment.fits_micros()).ok_or_else(finer)
}

/// Applications fill a numeric with zeros up to the described scale, which would use up a product's digits.
fn without_padding(mut decimal: Decimal) -> Decimal {
    while decimal.scale > 0 && decimal.unscaled % 10 == 0 {
        decimal = Decimal { unscaled: decimal.unscaled / 10, scale: decimal.scale - 1 };
    }
    decimal
}

fn decimal(value: &Value, size: usize, scale: u8) -> Result<Value<'static>> {
    let (number, from_text) = (Number::of(value)?, matches!(value, Value::Text(_)));
    let (decimal, whole) = match number.decimal() {
        Err(_) if size == 0 && !from_text && number.double().is_finite() => return Ok(number.value()),
        outcome => outcome?,
    };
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
    match whole {
        true => Ok(decimal.into()),
        false if from_text => Err(too_long("a numeric")),
        false => Ok(number.value()),
    }
}

fn hexadecimal(text: &str) -> Result<Value<'static>> {
    let digits = format!("\\x{}", text.strip_prefix("\\x").unwrap_or(text));
    Value::parse(&digits, Type::Binary).map(Value::into_owned).map_err(|_| invalid_text(text, "hexadecimal"))
}
