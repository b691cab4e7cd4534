//! `to_char`, `to_date` and `to_timestamp`: dates and times in the shape of a template.

use chrono::{Datelike, Timelike};
use keyway_protocol::Type::{Date, Text, Timestamp, TimestampTz};
use keyway_protocol::Value;

use super::calendar::{self, DAY};
use super::datetime::{make_date, make_time};
use super::{Call, functions};
use crate::error::{Result, fail, failure};

functions! {
    "to_char"(TimestampTz, Text) -> Text = write,
    "to_char"(Timestamp, Text) -> Text = write,
    "to_date"(Text, Text) -> Date = |c| Ok(Value::Date(read(c)?.div_euclid(DAY) as i32)),
    "to_timestamp"(Text, Text) -> TimestampTz = |c| Ok(Value::TimestampTz(c.zone.instant(read(c)?)?)),
}

/// All of PostgreSQL's patterns, each before any that begins it. Those that are not met below are refused.
const PATTERNS: &[&str] = &[
    "YYYY", "MM", "DDD", "DD", "HH24", "HH12", "HH", "MI", "SSSS", "SS", "MS", "US", "MONTH", "MON", "DAY", "DY", "D",
    "AM", "PM", "Q", "IYYY", "IW", "IDDD", "ID", "WW", "W", "YYY", "YY", "Y", "FM", "A.D.", "A.M.", "AD", "B.C.", "BC",
    "CC", "FF", "FX", "I", "J", "OF", "P.M.", "RM", "SP", "TH", "TM", "TZ",
];

enum Piece<'a> {
    Literal(char),
    /// A pattern, its spelling in the template, and whether `FM` turned its padding off.
    Pattern(&'static str, &'a str, bool),
}

fn pieces(mut template: &str) -> Result<Vec<Piece<'_>>> {
    let (mut pieces, mut quoted, mut unpadded) = (Vec::new(), false, false);
    while let Some(next) = template.chars().next() {
        let spelling = |pattern: &'static str| {
            let written = template.get(..pattern.len()).filter(|written| written.eq_ignore_ascii_case(pattern))?;
            let title = matches!(written, "Month" | "Mon" | "Day" | "Dy");
            (written == pattern || title || written == pattern.to_ascii_lowercase()).then_some((pattern, written))
        };
        let pattern = PATTERNS.iter().copied().find_map(spelling).filter(|_| !quoted);
        match (pattern, next) {
            (Some(("FM", _)), _) => unpadded = true,
            (Some((pattern, written)), _) => {
                pieces.push(Piece::Pattern(pattern, written, std::mem::take(&mut unpadded)))
            }
            (None, '\\') => return Err(unsupported("\\")),
            (None, _) if unpadded => return Err(unsupported("FM")),
            (None, '"') => quoted = !quoted,
            (None, _) => pieces.push(Piece::Literal(next)),
        }
        template = &template[pattern.map_or(next.len_utf8(), |(pattern, _)| pattern.len())..];
    }
    Ok(pieces)
}

fn unsupported(pattern: &str) -> crate::error::Failure {
    failure!(NOT_SUPPORTED, "{pattern:?} is not supported here in a date's template")
}

fn write(call: Call<'_>) -> Result<Value<'_>> {
    let moment = calendar::moment(calendar::local(&call.args[0], call.zone)?)?;
    if moment.year() < 1 {
        fail!(NOT_SUPPORTED, "to_char of a date before Christ is not supported");
    }
    let (year, micros) = (moment.year() as u32, moment.nanosecond() / 1000);
    let mut text = String::new();
    for piece in pieces(call.text(1))? {
        let (pattern, written, unpadded) = match piece {
            Piece::Literal(literal) => {
                text.push(literal);
                continue;
            }
            Piece::Pattern(pattern, written, unpadded) => (pattern, written, unpadded),
        };
        let number = |value: u32, width: usize| format!("{value:00$}", if unpadded { 0 } else { width });
        let name = |format: &str, width: usize| {
            let name = format!("{:1$}", moment.format(format).to_string(), if unpadded { 0 } else { width });
            match written.as_bytes() {
                [b'a'..=b'z', ..] => name.to_lowercase(),
                [_, b'A'..=b'Z', ..] => name.to_uppercase(),
                _ => name,
            }
        };
        text += &match pattern {
            "YYYY" => number(year, 4),
            "YY" => number(year % 100, 2),
            "IYYY" => number(moment.iso_week().year() as u32, 4),
            "Q" => number(moment.month0() / 3 + 1, 1),
            "MM" => number(moment.month(), 2),
            "WW" => number(moment.ordinal0() / 7 + 1, 2),
            "IW" => number(moment.iso_week().week(), 2),
            "W" => number(moment.day0() / 7 + 1, 1),
            "DDD" => number(moment.ordinal(), 3),
            "DD" => number(moment.day(), 2),
            "D" => number(moment.weekday().number_from_sunday(), 1),
            "ID" => number(moment.weekday().number_from_monday(), 1),
            "HH24" => number(moment.hour(), 2),
            "HH12" | "HH" => number(moment.hour12().1, 2),
            "MI" => number(moment.minute(), 2),
            "SS" => number(moment.second(), 2),
            "MS" => format!("{:03}", micros / 1000),
            "US" => format!("{micros:06}"),
            "MONTH" => name("%B", 9),
            "MON" => name("%b", 0),
            "DAY" => name("%A", 9),
            "DY" => name("%a", 0),
            "AM" | "PM" => name("%p", 0),
            _ => return Err(unsupported(written)),
        };
    }
    Ok(if call.text(1).is_empty() { Value::Null } else { text.into() })
}

/// Takes only text that follows the template exactly, where PostgreSQL would also guess.
fn read(call: Call<'_>) -> Result<i64> {
    const FIELDS: [&str; 6] = ["YYYY", "MM", "DD", "HH24", "MI", "SS"];
    let mismatch = || failure!(INVALID_DATETIME, "{:?} does not follow the template {:?}", call.text(0), call.text(1));
    let (mut text, mut fields) = (call.text(0).trim_ascii(), [None; 6]);
    for piece in pieces(call.text(1).trim_ascii())? {
        let (index, length, value) = match piece {
            Piece::Literal(literal) => {
                text = text.strip_prefix(literal).filter(|_| !literal.is_ascii_digit()).ok_or_else(mismatch)?;
                continue;
            }
            Piece::Pattern(pattern @ ("MON" | "MONTH"), ..) => {
                let length =
                    if pattern == "MON" { 3 } else { text.bytes().take_while(u8::is_ascii_alphabetic).count() };
                let month = text.get(..length).and_then(|name| name.parse::<chrono::Month>().ok());
                (1, length, month.map(|month| month.number_from_month().into()))
            }
            Piece::Pattern(pattern, written, _) => {
                let index = FIELDS.iter().position(|field| *field == pattern).ok_or_else(|| unsupported(written))?;
                let length = text.bytes().take(if index == 0 { 4 } else { 2 }).take_while(u8::is_ascii_digit).count();
                (index, length, text[..length].parse::<i64>().ok())
            }
        };
        if fields[index].replace(value.ok_or_else(mismatch)?).is_some() {
            return Err(mismatch());
        }
        text = &text[length..];
    }
    let [year, month, day, hour, minute, second] = fields;
    if !text.is_empty() {
        return Err(mismatch());
    } else if hour > Some(23) || second > Some(59) {
        return Err(calendar::overflow());
    }
    let time = make_time(hour.unwrap_or(0), minute.unwrap_or(0), second.unwrap_or(0) as f64)?;
    Ok(make_date(year.unwrap_or(-1), month.unwrap_or(1), day.unwrap_or(1))? + time)
}
