//! Writes a BSON value as plain JSON. Numbers keep their digits, and what JSON has no form for is a string.

use keyway_protocol::{Result, Value};
use mongodb::bson::{Bson, RawBsonRef};

use super::server::garbled;

pub fn of(value: RawBsonRef) -> Result<String> {
    let mut json = Vec::new();
    write(value, &mut json)?;
    Ok(String::from_utf8(json).expect("it is made of text"))
}

fn put(value: impl serde::Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, &value).expect("it is a plain value");
}

fn write(value: RawBsonRef, out: &mut Vec<u8>) -> Result<()> {
    match value {
        RawBsonRef::Null | RawBsonRef::Undefined => out.extend(b"null"),
        RawBsonRef::Boolean(truth) => put(truth, out),
        RawBsonRef::Int32(n) => put(n, out),
        RawBsonRef::Int64(n) => put(n, out),
        RawBsonRef::Double(x) if x.is_finite() => put(x, out),
        RawBsonRef::Double(x) => put(Value::Double(x).to_string(), out),
        RawBsonRef::Decimal128(number) => match number.to_string() {
            digits if digits.ends_with(|last: char| last.is_ascii_digit()) => out.extend(digits.as_bytes()),
            word => put(word, out),
        },
        RawBsonRef::String(text) | RawBsonRef::Symbol(text) => put(text, out),
        RawBsonRef::ObjectId(id) => put(id.to_hex(), out),
        RawBsonRef::DateTime(time) => match time.try_to_rfc3339_string() {
            Ok(text) => put(text, out),
            Err(_) => put(time.timestamp_millis(), out),
        },
        RawBsonRef::Binary(bytes) => match (bytes.subtype, bytes.bytes.try_into()) {
            (mongodb::bson::spec::BinarySubtype::Uuid, Ok(uuid)) => put(Value::Uuid(uuid).to_string(), out),
            _ => put(Value::from(bytes.bytes).to_string(), out),
        },
        RawBsonRef::Array(array) => {
            out.push(b'[');
            for (item, place) in array.into_iter().zip(0..) {
                out.extend((place > 0).then_some(b','));
                write(item.map_err(garbled)?, out)?;
            }
            out.push(b']');
        }
        RawBsonRef::Document(document) => {
            out.push(b'{');
            for (member, place) in document.into_iter().zip(0..) {
                let (key, inner) = member.map_err(garbled)?;
                out.extend((place > 0).then_some(b','));
                put(key.as_str(), out);
                out.push(b':');
                write(inner, out)?;
            }
            out.push(b'}');
        }
        other => put(Bson::try_from(other).map_err(garbled)?.to_string(), out),
    }
    Ok(())
}
