//! Functions of text and bytes. Lengths and positions count code points.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use datafusion::functions::crypto;
use keyway_protocol::Type::{self, BigInt, Binary, Boolean, Int, Text};
use keyway_protocol::Value;

use super::{Body, Call, Function, functions};
use crate::error::{Result, fail, failure};

functions! {
    "||"(Text, Text) -> Text = |c| {
        c.fits(c.text(0).len() + c.text(1).len()).map(|()| [c.text(0), c.text(1)].concat().into())
    },
    "||"(Binary, Binary) -> Binary = |c| {
        c.fits(c.bytes(0).len() + c.bytes(1).len()).map(|()| [c.bytes(0), c.bytes(1)].concat().into())
    },
    "length"(Text) -> Int = |c| Ok(count(c.text(0)).into()),
    "length"(Binary) -> Int = |c| Ok((c.bytes(0).len() as i64).into()),
    "octet_length"(Text) -> Int = |c| Ok((c.bytes(0).len() as i64).into()),
    "octet_length"(Binary) -> Int = |c| Ok((c.bytes(0).len() as i64).into()),
    "bit_length"(Text) -> Int = |c| Ok((c.bytes(0).len() as i64 * 8).into()),
    "lower"(Text) -> Text = |c| Ok(recased(c.text(0), str::to_ascii_lowercase, lower).into()),
    "upper"(Text) -> Text = |c| Ok(recased(c.text(0), str::to_ascii_uppercase, upper).into()),
    "initcap"(Text) -> Text = initcap,
    "substring"(Text, BigInt, BigInt; 1) -> Text = substring,
    "left"(Text, BigInt) -> Text = |c| Ok(split(c.text(0), c.int(1)).0.into()),
    "right"(Text, BigInt) -> Text = |c| match c.int(1) {
        0 => Ok("".into()),
        kept => Ok(split(c.text(0), kept.saturating_neg()).1.into()),
    },
    "overlay"(Text, Text, BigInt, BigInt; 1) -> Text = overlay,
    "strpos"(Text, Text) -> Int = |c| Ok(c.text(0).find(c.text(1)).map_or(0, |at| count(&c.text(0)[..at]) + 1).into()),
    "starts_with"(Text, Text) -> Boolean = |c| Ok(c.text(0).starts_with(c.text(1)).into()),
    "btrim"(Text, Text; 1) -> Text = |c| Ok(c.text(0).trim_matches(|x| c.text_or(1, " ").contains(x)).into()),
    "ltrim"(Text, Text; 1) -> Text = |c| Ok(c.text(0).trim_start_matches(|x| c.text_or(1, " ").contains(x)).into()),
    "rtrim"(Text, Text; 1) -> Text = |c| Ok(c.text(0).trim_end_matches(|x| c.text_or(1, " ").contains(x)).into()),
    "lpad"(Text, BigInt, Text; 1) -> Text = |c| padding(c).map(|(text, padding)| (padding + text).into()),
    "rpad"(Text, BigInt, Text; 1) -> Text = |c| padding(c).map(|(text, padding)| [text, &padding].concat().into()),
    "repeat"(Text, BigInt) -> Text = |c| {
        let times = c.int(1).max(0) as usize;
        c.fits(c.text(0).len().saturating_mul(times)).map(|()| c.text(0).repeat(times).into())
    },
    "replace"(Text, Text, Text) -> Text = replace,
    "translate"(Text, Text, Text) -> Text = |c| {
        let place = |x| c.text(1).chars().position(|from| from == x);
        let translated = |x| place(x).map_or(Some(x), |at| c.text(2).chars().nth(at));
        Ok(c.text(0).chars().filter_map(translated).collect::<String>().into())
    },
    "reverse"(Text) -> Text = |c| Ok(c.text(0).chars().rev().collect::<String>().into()),
    "split_part"(Text, Text, BigInt) -> Text = split_part,
    "ascii"(Text) -> Int = |c| Ok(c.text(0).chars().next().map_or(0, u32::from).into()),
    "chr"(BigInt) -> Text = |c| match u32::try_from(c.int(0)).ok().and_then(char::from_u32) {
        Some(character) if character != '\0' => Ok(character.to_string().into()),
        _ => fail!(LIMIT_EXCEEDED, "{} is not the code of a character", c.int(0)),
    },
    "to_hex"(Int) -> Text = |c| Ok(format!("{:x}", c.int(0) as i32).into()),
    "to_hex"(BigInt) -> Text = |c| Ok(format!("{:x}", c.int(0)).into()),
    "encode"(Binary, Text) -> Text = encode,
    "decode"(Text, Text) -> Binary = decode,
}

fn recased(text: &str, ascii: fn(&str) -> String, any: fn(char) -> char) -> String {
    if text.is_ascii() { ascii(text) } else { text.chars().map(any).collect() }
}

pub(super) static DIGESTS: &[Function] = &[
    digest("md5", &[Text], Text, Body::Library(crypto::md5)),
    digest("md5", &[Binary], Text, Body::Library(crypto::md5)),
    digest("sha256", &[Binary], Binary, Body::Library(crypto::sha256)),
    digest("sha512", &[Binary], Binary, Body::Library(crypto::sha512)),
];

const fn digest(name: &'static str, parameters: &'static [Type], returns: Type, body: Body) -> Function {
    Function { name, parameters, optional: 0, returns, body }
}

fn count(text: &str) -> i64 {
    text.chars().count() as i64
}

/// Splits after so many characters or, if that is negative, so many before the end.
fn split(text: &str, at: i64) -> (&str, &str) {
    let mut starts = text.char_indices().map(|(start, _)| start);
    text.split_at(match usize::try_from(at) {
        Ok(at) => starts.nth(at).unwrap_or(text.len()),
        Err(_) => starts.nth_back(at.unsigned_abs() as usize - 1).unwrap_or(0),
    })
}

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// A letter whose capital is several letters, such as ß, stays as it is.
fn upper(character: char) -> char {
    let mut capital = character.to_uppercase();
    if capital.len() == 1 { capital.next().unwrap_or(character) } else { character }
}

fn initcap(call: Call<'_>) -> Result<Value<'_>> {
    let mut in_word = false;
    let cased = |x: char| if std::mem::replace(&mut in_word, x.is_alphanumeric()) { lower(x) } else { upper(x) };
    Ok(call.text(0).chars().map(cased).collect::<String>().into())
}

fn substring(call: Call<'_>) -> Result<Value<'_>> {
    let before = call.int(1).saturating_sub(1);
    let rest = split(call.text(0), before.max(0)).1;
    match call.args.get(2).map(|_| call.int(2)) {
        None => Ok(rest.into()),
        Some(..0) => fail!(SUBSTRING, "a substring cannot have a negative length"),
        Some(length) => Ok(split(rest, (length + before.min(0)).max(0)).0.into()),
    }
}

fn overlay(call: Call<'_>) -> Result<Value<'_>> {
    if call.int(2) < 1 {
        fail!(SUBSTRING, "overlay must start at the first character or after it");
    }
    let (before, length) = (call.int(2) - 1, if call.args.len() > 3 { call.int(3) } else { count(call.text(1)) });
    let (head, tail) = (split(call.text(0), before).0, split(call.text(0), before.saturating_add(length).max(0)).1);
    Ok([head, call.text(1), tail].concat().into())
}

/// The text, cut to the length, and the padding that brings it up to it.
fn padding(call: Call<'_>) -> Result<(&str, String)> {
    let length = call.int(1).max(0);
    call.fits(length as usize)?;
    let text = split(call.text(0), length).0;
    Ok((text, call.text_or(2, " ").chars().cycle().take((length - count(text)) as usize).collect()))
}

fn replace(call: Call<'_>) -> Result<Value<'_>> {
    let (text, from, to) = (call.text(0), call.text(1), call.text(2));
    if from.is_empty() {
        return Ok(text.into());
    } else if to.len() > from.len() {
        call.fits(text.len() + text.matches(from).count() * (to.len() - from.len()))?;
    }
    Ok(text.replace(from, to).into())
}

fn split_part(call: Call<'_>) -> Result<Value<'_>> {
    let (text, separator) = (call.text(0), call.text(1));
    let index = match call.int(2) {
        0 => fail!(INVALID_PARAMETER, "split_part counts fields from 1"),
        position if separator.is_empty() => return Ok(if matches!(position, 1 | -1) { text } else { "" }.into()),
        position @ 1.. => position - 1,
        position => text.split(separator).count() as i64 + position,
    };
    Ok(usize::try_from(index).ok().and_then(|index| text.split(separator).nth(index)).unwrap_or("").into())
}

fn is_hex(format: &str) -> Result<bool> {
    match format.to_ascii_lowercase().as_str() {
        "hex" => Ok(true),
        "base64" => Ok(false),
        _ => fail!(NOT_SUPPORTED, "the encoding {format:?} is not supported; use hex or base64"),
    }
}

fn encode(call: Call<'_>) -> Result<Value<'_>> {
    if is_hex(call.text(1))? {
        return Ok(call.args[0].to_string().split_off(2).into());
    }
    // Each full line of 76 characters ends in a line break.
    let line = |bytes: &[u8]| STANDARD.encode(bytes) + if bytes.len() == 57 { "\n" } else { "" };
    Ok(call.bytes(0).chunks(57).map(line).collect::<String>().into())
}

fn decode(call: Call<'_>) -> Result<Value<'_>> {
    let text: String = call.text(0).split_ascii_whitespace().collect();
    let bytes = match is_hex(call.text(1))? {
        true => Value::parse(&format!("\\x{text}"), Binary).ok().map(Value::into_owned),
        false => STANDARD.decode(text).ok().map(Value::from),
    };
    bytes.ok_or_else(|| failure!(INVALID_PARAMETER, "the text is not valid {}", call.text(1)))
}
