//! Functions of many values: of a call's arguments, or of a list that `array_agg` has gathered for a group.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use keyway_protocol::{Type, Value};

use super::Call;
use crate::error::{Result, fail, failure};
use crate::value::{ArrayWriter, Room};

/// Joins the arguments that are not NULL, with the first between them.
pub fn concat_ws(call: Call<'_>) -> Result<Value<'_>> {
    if call.args[0] == Value::Null { Ok(Value::Null) } else { join(call, &call.args[1..], call.text(0)) }
}

fn join(call: Call, values: &[Value], separator: &str) -> Result<Value<'static>> {
    let texts = values.iter().filter_map(|value| if let Value::Text(text) = value { Some(&**text) } else { None });
    let texts: Vec<&str> = texts.collect();
    call.fits(texts.iter().map(|text| text.len() + separator.len()).sum())?;
    Ok(texts.join(separator).into())
}

/// A value as JSON text. An instant is written in the session's zone.
pub fn to_json(call: Call<'_>) -> Result<Value<'_>> {
    let text = super::convert::print(&call.args[0], call.zone)?;
    let quoted = match call.args[0] {
        Value::Boolean(_) | Value::Int(_) | Value::BigInt(_) | Value::Decimal(_) => return Ok(text.into()),
        Value::Real(_) | Value::Double(_) if call.float(0).is_finite() => return Ok(text.into()),
        Value::Timestamp(_) => text.replacen(' ', "T", 1),
        Value::TimestampTz(_) if text[..text.len() - 2].ends_with(['+', '-']) => text.replacen(' ', "T", 1) + ":00",
        Value::TimestampTz(_) => text.replacen(' ', "T", 1),
        _ => text,
    };
    Ok(serde_json::Value::String(quoted).to_string().into())
}

/// The JSON array of arguments that are JSON text already.
pub fn json_array(call: Call<'_>) -> Result<Value<'_>> {
    bracketed(call, call.args)
}

fn bracketed(call: Call, values: &[Value]) -> Result<Value<'static>> {
    let items: Vec<_> =
        values.iter().map(|value| if *value == Value::Null { "null".into() } else { value.borrowed() }).collect();
    Ok(format!("[{}]", join(call, &items, ", ")?).into())
}

/// Applies `function` to each list that has values, and to the second argument, if there is one.
fn each_list(
    args: &[ArrayRef],
    ty: Type,
    function: impl for<'a> Fn(&[Value<'a>], Call<'_>) -> Result<Value<'a>>,
) -> Result<ArrayRef> {
    fn cell(array: &dyn Array, row: usize) -> Result<Value<'_>> {
        Value::from_arrow(array, row).ok_or_else(|| failure!(INTERNAL, "a list holds {}", array.data_type()))
    }
    let room = Room::beyond(args, Room::SPARE);
    let mut result = ArrayWriter::new(ty, args[0].len(), room);
    for (row, list) in args[0].as_list::<i32>().iter().enumerate() {
        let Some(list) = list.filter(|list| !list.is_empty()) else {
            result.push(&Value::Null)?;
            continue;
        };
        let values = (0..list.len()).map(|index| cell(&list, index)).collect::<Result<Vec<_>>>()?;
        let rest = args[1..].iter().map(|arg| cell(arg, row.min(arg.len() - 1))).collect::<Result<Vec<_>>>()?;
        result.push(&function(&values, Call { args: &rest, returns: ty, zone: super::Zone::UTC, room })?)?;
    }
    result.finish()
}

pub fn string_agg(args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
    each_list(args, ty, |values, call| join(call, values, call.text(0)))
}

pub fn array_agg(args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
    each_list(args, ty, |values, call| {
        let json = |value: &Value| match value {
            Value::Null => Ok(Value::Null),
            _ => to_json(Call { args: &[value.borrowed()], ..call }).map(Value::into_owned),
        };
        bracketed(call, &values.iter().map(json).collect::<Result<Vec<_>>>()?)
    })
}

/// As [`array_agg`], for values that are JSON text already.
pub fn json_agg(args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
    each_list(args, ty, |values, call| bracketed(call, values))
}

/// Of doubles.
pub fn sum(args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
    each_list(args, ty, |values, _| {
        let doubles =
            values.iter().filter_map(|value| if let Value::Double(double) = value { Some(*double) } else { None });
        Ok(doubles.reduce(|a, b| a + b).into())
    })
}

fn fraction(call: Call<'_>) -> Result<Option<f64>> {
    if !(0.0..=1.0).contains(&call.float(0)) {
        fail!(OUT_OF_RANGE, "a percentile must be between 0 and 1");
    }
    Ok((call.args[0] != Value::Null).then(|| call.float(0)))
}

/// The lists are sorted, as they are for the two functions below.
pub fn percentile_cont(args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
    each_list(args, ty, |values, call| {
        let Some(place) = fraction(call)?.map(|part| part * (values.len() - 1) as f64) else { return Ok(Value::Null) };
        Ok(match (&values[place.floor() as usize], &values[place.ceil() as usize]) {
            (Value::Double(low), Value::Double(high)) if place.fract() > 0.0 => {
                (low + place.fract() * (high - low)).into()
            }
            (exact, _) => exact.clone(),
        })
    })
}

pub fn percentile_disc(args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
    each_list(args, ty, |values, call| {
        let count = fraction(call)?.map(|part| (part * values.len() as f64).ceil() as usize);
        Ok(count.map_or(Value::Null, |count| values[count.saturating_sub(1)].clone()))
    })
}

pub fn mode(args: &[ArrayRef], ty: Type) -> Result<ArrayRef> {
    each_list(args, ty, |values, _| {
        let runs =
            values.chunk_by(|a, b| a == b || (a.ty().is_some_and(Type::is_float) && a.to_string() == b.to_string()));
        Ok(runs.rev().max_by_key(|run| run.len()).map_or(Value::Null, |run| run[0].clone()))
    })
}
