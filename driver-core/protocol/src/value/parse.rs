//! Reads values from text, in PostgreSQL's input forms. Dates are ISO 8601.

use std::borrow::Cow;

use chrono::NaiveDate;

use super::{Decimal, MICROS_PER_SECOND, Value};
use crate::{Error, Result, SqlState, Type};

impl<'a> Value<'a> {
    /// The value of a numeric literal: the first of integer, bigint and decimal that holds it. One that is out
    /// of a decimal's range, such as `1e300`, is a double if a double holds its digits.
    pub fn number(text: &str) -> Result<Value<'static>> {
        if let Ok(n) = text.parse::<i64>() {
            return Ok(i32::try_from(n).map_or(Value::BigInt(n), Value::Int));
        }
        text.parse().map(Value::Decimal).or_else(|error: Error| {
            let mantissa = text.split(['e', 'E']).next().unwrap_or(text).replace('.', "");
            match error.state() == SqlState::OUT_OF_RANGE && mantissa.trim_matches(['0', '-', '+']).len() <= 17 {
                true => float(text, Type::Double).map(Value::Double),
                false => Err(error),
            }
        })
    }

    /// Reads text as a value of a type. A decimal is rounded to the type's scale, and an instant without an
    /// offset is in UTC. Intervals are read by the server alone.
    pub fn parse(text: &'a str, ty: Type) -> Result<Value<'a>> {
        let bare = text.trim_ascii();
        let invalid = || SqlState::INVALID_TEXT.error(format!("{text:?} is not a valid {}", ty.name()));
        let invalid_time = || {
            // If other digits would do, the form is right and a field is out of range.
            let ones = bare.replace(|c: char| c.is_ascii_digit(), "1");
            let well_formed = moment(&ones).is_some() || (ty == Type::Time && clock(&ones).is_some());
            let state = if well_formed { SqlState::DATETIME_OVERFLOW } else { SqlState::INVALID_DATETIME };
            state.error(format!("{text:?} is not a valid {}", ty.name()))
        };
        Ok(match ty {
            Type::Text | Type::Json => Value::Text(Cow::Borrowed(text)),
            Type::Boolean => Value::Boolean(boolean(bare).ok_or_else(invalid)?),
            Type::TinyInt => integer::<i8>(bare, ty)?.into(),
            Type::SmallInt => integer::<i16>(bare, ty)?.into(),
            Type::Int => integer::<i32>(bare, ty)?.into(),
            Type::BigInt => integer::<i64>(bare, ty)?.into(),
            Type::Real => Value::Real(float(bare, ty)?),
            Type::Double => Value::Double(float(bare, ty)?),
            Type::Decimal { precision, scale } => {
                let rounded = bare.parse::<Decimal>()?.round(scale);
                Value::Decimal(rounded.filter(|n| n.precision() <= precision).ok_or_else(|| out_of_range(bare, ty))?)
            }
            Type::Binary => Value::Binary(match text.strip_prefix("\\x") {
                Some(digits) => hex(digits).ok_or_else(invalid)?.into(),
                None if text.contains('\\') => return Err(invalid()),
                None => text.as_bytes().into(),
            }),
            Type::Uuid => Value::Uuid(uuid::Uuid::try_parse(bare).map_err(|_| invalid())?.into_bytes()),
            Type::Date => Value::Date(moment(bare).ok_or_else(invalid_time)?.day),
            Type::Time => {
                Value::Time(clock(bare).map(|(time, _)| time).or_else(|| moment(bare)?.time).ok_or_else(invalid_time)?)
            }
            Type::Timestamp => Value::Timestamp(moment(bare).ok_or_else(invalid_time)?.local()),
            Type::TimestampTz => {
                let moment = moment(bare).ok_or_else(invalid_time)?;
                Value::TimestampTz(moment.local() - moment.offset.unwrap_or(0))
            }
            Type::Interval => return Err(SqlState::RESTRICTED_CONVERSION.error("text cannot be read as an interval")),
        })
    }

    /// Whether the text of a timestamp says its offset from UTC.
    pub fn names_offset(text: &str) -> bool {
        moment(text.trim_ascii()).is_some_and(|moment| moment.offset.is_some())
    }
}

fn out_of_range(text: &str, ty: Type) -> Error {
    SqlState::OUT_OF_RANGE.error(format!("{text} is out of range for {ty}"))
}

fn boolean(text: &str) -> Option<bool> {
    let is = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match (is(["t", "true", "y", "yes", "on", "1"]), is(["f", "false", "n", "no", "off", "0"])) {
        (false, false) => None,
        (yes, _) => Some(yes),
    }
}

fn integer<T: std::str::FromStr<Err = std::num::ParseIntError>>(text: &str, ty: Type) -> Result<T> {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    text.parse().map_err(|error: T::Err| match error.kind() {
        PosOverflow | NegOverflow => out_of_range(text, ty),
        _ => SqlState::INVALID_TEXT.error(format!("{text:?} is not a valid {ty}")),
    })
}

fn float<T: std::str::FromStr + Into<f64> + Copy>(text: &str, ty: Type) -> Result<T> {
    let value: T = text.parse().map_err(|_| SqlState::INVALID_TEXT.error(format!("{text:?} is not a valid {ty}")))?;
    let lost = value.into().is_infinite() || value.into() == 0.0;
    match lost && text.bytes().take_while(|c| !c.eq_ignore_ascii_case(&b'e')).any(|c| (b'1'..=b'9').contains(&c)) {
        true => Err(out_of_range(text, ty)),
        false => Ok(value),
    }
}

fn hex(digits: &str) -> Option<Vec<u8>> {
    let digit = |c: &u8| char::from(*c).to_digit(16);
    digits.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8)).collect()
}

/// A date, with the time and the offset from UTC in microseconds where they are written.
struct Moment {
    day: i32,
    time: Option<i64>,
    offset: Option<i64>,
}

impl Moment {
    fn local(&self) -> i64 {
        i64::from(self.day) * Value::MICROS_PER_DAY + self.time.unwrap_or(0)
    }
}

fn moment(text: &str) -> Option<Moment> {
    let (text, before_christ) = text.strip_suffix(" BC").map_or((text, false), |text| (text, true));
    let (year, rest) = digits(text, 4..=6)?;
    let (month, rest) = digits(rest.strip_prefix('-')?, 1..=2)?;
    let (day, rest) = digits(rest.strip_prefix('-')?, 1..=2)?;
    let year = i32::try_from(year).ok().filter(|year| *year > 0)?;
    let day = NaiveDate::from_ymd_opt(if before_christ { 1 - year } else { year }, month, day)?.to_epoch_days();
    if rest.is_empty() {
        return Some(Moment { day, time: None, offset: None });
    }
    let (time, offset) = clock(rest.strip_prefix([' ', 'T'])?.trim_ascii_start())?;
    Some(Moment { day, time: Some(time), offset })
}

/// `HH:MM[:SS[.fraction]][offset]`.
fn clock(text: &str) -> Option<(i64, Option<i64>)> {
    let (hour, rest) = digits(text, 1..=2)?;
    let (minute, rest) = digits(rest.strip_prefix(':')?, 1..=2)?;
    let (second, rest) = rest.strip_prefix(':').map_or(Some((0, rest)), |rest| digits(rest, 1..=2))?;
    let (micros, rest) = match rest.strip_prefix('.') {
        Some(fraction) => {
            let (nanos, after) = digits(fraction, 1..=9)?;
            let nanos = nanos * 10u32.pow(9 - (fraction.len() - after.len()) as u32);
            let finer = after.trim_start_matches(|c: char| c.is_ascii_digit());
            // Digits past the ninth can only break a tie.
            let nudge = if after[..after.len() - finer.len()].bytes().any(|digit| digit != b'0') { 0.5 } else { 0.0 };
            (((f64::from(nanos) + nudge) / 1000.0).round_ties_even() as i64, finer)
        }
        None => (0, rest),
    };
    let time = i64::from((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND + micros;
    let offset = match rest.trim_ascii_start() {
        "" => None,
        zone => Some(offset(zone)?),
    };
    (minute < 60 && second < 60 && time <= Value::MICROS_PER_DAY).then_some((time, offset))
}

fn offset(zone: &str) -> Option<i64> {
    if ["Z", "UTC", "GMT"].iter().any(|name| name.eq_ignore_ascii_case(zone)) {
        return Some(0);
    }
    let (hours, mut rest) = digits(zone.strip_prefix(['+', '-'])?, 1..=2)?;
    let mut seconds = hours * 3600;
    for unit in [60, 1] {
        if !rest.is_empty() {
            let (count, after) = digits(rest.strip_prefix(':').unwrap_or(rest), 2..=2).filter(|(n, _)| *n < 60)?;
            (seconds, rest) = (seconds + count * unit, after);
        }
    }
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    (rest.is_empty() && hours < 19).then_some(sign * i64::from(seconds) * MICROS_PER_SECOND)
}

/// The number that the leading digits spell, and the rest of the text.
fn digits(text: &str, count: std::ops::RangeInclusive<usize>) -> Option<(u32, &str)> {
    let length = text.bytes().take(*count.end()).take_while(u8::is_ascii_digit).count();
    let number = text.bytes().take(length).fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
    count.contains(&length).then(|| (number, &text[length..]))
}
