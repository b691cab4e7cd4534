//! Reading parts of JSON text, which is the form that lists and structs take.

use std::collections::HashMap;

use keyway_protocol::Type::{BigInt, Int, Json, Text};
use keyway_protocol::Value;
use serde_json::value::RawValue;

use super::{Call, functions};
use crate::error::{Result, fail, failure};

functions! {
    "->"(Json, Text) -> Json = |c| Ok(part(c).into()),
    "->"(Json, BigInt) -> Json = |c| Ok(part(c).into()),
    "->>"(Json, Text) -> Text = part_as_text,
    "->>"(Json, BigInt) -> Text = part_as_text,
    "json_array_length"(Json) -> Int = |c| match items(c) {
        Some(items) => Ok((items.len() as i64).into()),
        None => fail!(INVALID_PARAMETER, "json_array_length needs an array"),
    },
}

fn items(call: Call<'_>) -> Option<Vec<&RawValue>> {
    serde_json::from_str(call.text(0)).ok()
}

/// An object's member or an array's item, as it is written. A negative index counts from the end.
fn part(call: Call<'_>) -> Option<&str> {
    let part = match call.args[1] {
        Value::Text(_) => {
            serde_json::from_str::<HashMap<String, &RawValue>>(call.text(0)).ok()?.remove(call.text(1))?
        }
        _ => {
            let items = items(call)?;
            *items.get(usize::try_from(call.int(1) + if call.int(1) < 0 { items.len() as i64 } else { 0 }).ok()?)?
        }
    };
    Some(part.get())
}

fn part_as_text(call: Call<'_>) -> Result<Value<'_>> {
    match part(call) {
        None | Some("null") => Ok(Value::Null),
        Some(string) if string.starts_with('"') => {
            let text = serde_json::from_str::<String>(string)
                .map_err(|cause| failure!(INVALID_TEXT, "a JSON string is not valid: {cause}"));
            Ok(text?.into())
        }
        Some(other) => Ok(other.into()),
    }
}
