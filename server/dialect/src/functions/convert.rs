//! Casts that check, round or depend on the zone. Casts that only widen are DataFusion's own.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use keyway_protocol::{Decimal, MAX_PRECISION, Type, Value};

use super::calendar::{interval_of, span_micros};
use super::{Body, Call, Zone, calendar, interval};
use crate::error::{Result, fail};
use crate::value::out_of_range;

/// How to cast between two types, if PostgreSQL can.
pub fn body(from: Type, to: Type) -> Option<Body> {
    use Type::*;
    Some(Body::Rows(match (from, to) {
        (Text | Json, Text) | (Json, Json) => |c| Ok(c.text(0).into()),
        (Text, _) => |c| parse(c.text(0), c.returns, c.zone),
        (_, Text) => |c| Ok(print(&c.args[0], c.zone)?.into()),
        (Real | Double, Decimal { .. }) => float_to_decimal,
        (Double, Real) => |c| match c.float(0) as f32 {
            n if (n.is_infinite() || n == 0.0) && f64::from(n) != c.float(0) => Err(out_of_range(Real)),
            n => Ok(n.into()),
        },
        (Decimal { .. }, Real) => |c| Ok(Value::parse(&c.args[0].to_string(), Real)?.into_owned()),
        _ if from.is_number() && to.is_number() => return Some(Body::Arrays(numbers)),
        (Int, Boolean) => |c| Ok((c.int(0) != 0).into()),
        (Boolean, Int) => |c| Ok(i32::from(c.args[0] == Value::Boolean(true)).into()),
        (Date | Timestamp | TimestampTz, Date | Timestamp | TimestampTz) | (Timestamp | TimestampTz, Time) => moments,
        (Time, Interval) => |c| Ok(interval_of(0, 0, c.int(0).into())?.into()),
        (Interval, Time) => |c| Ok(Value::Time(span_micros(c.interval(0)).rem_euclid(Value::MICROS_PER_DAY))),
        _ if from == to => |c| Ok(c.args[0].borrowed()),
        _ => return None,
    }))
}

/// Whether Arrow's own cast gives PostgreSQL's result for every value, and never fails.
pub fn widens(from: Type, to: Type, zone: Zone) -> bool {
    use Type::*;
    match (from, to) {
        (Real, Double) | (Date, Timestamp) => true,
        (Date | Timestamp, TimestampTz) => zone.is_utc(),
        // Arrow divides two doubles, which rounds correctly only while both are exact.
        (Decimal { precision, .. }, Double) => precision <= 15,
        _ if from.is_integer() && !matches!(to, Decimal { .. }) => {
            to.is_float() || (to.is_integer() && from.size() <= to.size())
        }
        (_, Decimal { precision, scale }) => {
            from.digits().is_some_and(|(whole, places)| whole <= precision - scale && places <= scale)
        }
        _ => false,
    }
}

/// The decimal type with room for so many digits, as far as there is room.
pub fn decimal(whole: u8, scale: u8) -> Type {
    Type::Decimal { precision: (whole + scale).clamp(1, MAX_PRECISION), scale }
}

pub fn parse(text: &str, ty: Type, zone: Zone) -> Result<Value<'_>> {
    Ok(match (ty, text) {
        (Type::Interval, _) => interval::parse(text, "second")?.into(),
        (Type::Json, _) => match serde_json::from_str::<&serde_json::value::RawValue>(text) {
            Ok(_) => text.into(),
            Err(cause) => fail!(INVALID_TEXT, "text is not valid JSON: {cause}"),
        },
        _ if ty.is_integer()
            && let Some(digits) = hexadecimal(text)? =>
        {
            Value::parse(&digits, ty)?.into_owned()
        }
        _ => match Value::parse(text, ty)? {
            Value::TimestampTz(local) if !Value::names_offset(text) => Value::TimestampTz(zone.instant(local)?),
            value => value,
        },
    })
}

/// An integer such as `-0xff`, in decimal digits.
fn hexadecimal(text: &str) -> Result<Option<String>> {
    let text = text.trim_ascii();
    let (sign, size) = text.split_at(text.starts_with(['-', '+']).into());
    let digits = size.strip_prefix("0x").or(size.strip_prefix("0X"));
    let digits = digits.filter(|digits| !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
    let size = digits.map(|digits| u64::from_str_radix(digits, 16).map_err(|_| out_of_range(Type::BigInt)));
    Ok(size.transpose()?.map(|size| format!("{sign}{size}")))
}

/// A value's text, with an instant in the session's zone.
pub fn print(value: &Value, zone: Zone) -> Result<String> {
    let (Value::TimestampTz(instant), false) = (value, zone.is_utc()) else { return Ok(value.to_string()) };
    let local = zone.local(*instant)?;
    let seconds = (local - instant) / calendar::SECOND;
    let (sign, size) = (if seconds < 0 { '-' } else { '+' }, seconds.abs());
    let offset = format!("{sign}{:02}:{:02}:{:02}", size / 3600, size / 60 % 60, size % 60);
    Ok(Value::TimestampTz(local).to_string().replace("+00", offset.trim_end_matches(":00")))
}

pub fn numbers(args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |array: &ArrayRef, to: &DataType| cast_with_options(array, to, &strict).map_err(|_| out_of_range(ty));
    let rounded: ArrayRef = match *args[0].data_type() {
        DataType::Decimal128(_, scale) if ty == Type::Double => {
            let double = |unscaled| Decimal { unscaled, scale: scale as u8 }.to_f64();
            Arc::new(args[0].as_primitive::<Decimal128Type>().unary::<_, Float64Type>(double))
        }
        DataType::Decimal128(..) if ty.is_integer() => cast(&args[0], &super::NUMERIC.to_arrow())?,
        DataType::Float32 | DataType::Float64 if ty.is_integer() => {
            let doubles = cast(&args[0], &DataType::Float64)?;
            Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(f64::round_ties_even))
        }
        _ => args[0].clone(),
    };
    cast(&rounded, &ty.to_arrow())
}

/// Keeps the digits that the float's type is sure of: 6 or 15.
fn float_to_decimal(call: Call<'_>) -> Result<Value<'_>> {
    let (value, places) = (call.float(0), if matches!(call.args[0], Value::Real(_)) { 5 } else { 14 });
    let text = format!("{value:.places$e}");
    let Some((mantissa, exponent)) = text.split_once('e') else { fail!(OUT_OF_RANGE, "a numeric cannot hold {value}") };
    // Digits past the largest scale cannot be read, and round to nothing or next to it.
    let excess = (places as i32 - exponent.parse().unwrap_or(0) - i32::from(MAX_PRECISION)).max(0) as usize;
    match mantissa.len().checked_sub(excess).filter(|_| excess <= places) {
        Some(kept) => Ok(format!("{}e{exponent}", &mantissa[..kept]).parse::<Decimal>()?.into()),
        None => Ok(0.into()),
    }
}

fn moments(call: Call<'_>) -> Result<Value<'_>> {
    let local = calendar::local(&call.args[0], call.zone)?;
    Ok(match call.returns {
        Type::Date => Value::Date(local.div_euclid(Value::MICROS_PER_DAY) as i32),
        Type::Time => Value::Time(local.rem_euclid(Value::MICROS_PER_DAY)),
        Type::TimestampTz if matches!(call.args[0], Value::TimestampTz(_)) => call.args[0].clone(),
        Type::TimestampTz => Value::TimestampTz(call.zone.instant(local)?),
        _ => Value::Timestamp(local),
    })
}

/// Rounds a time or a timestamp to as many places of a second as the second argument says.
pub fn round_seconds(call: Call<'_>) -> Result<Value<'_>> {
    // Halves are rounded away from PostgreSQL's own epoch, 2000-01-01.
    let origin = if call.returns == Type::Time { 0 } else { 10_957 * Value::MICROS_PER_DAY };
    let (micros, unit) = (call.int(0) - origin, 10i64.pow(6 - call.int(1) as u32));
    let rounded = (micros + micros.signum() * (unit / 2)) / unit * unit + origin;
    Ok(if call.returns == Type::Time { Value::Time(rounded) } else { Value::Timestamp(rounded) })
}
