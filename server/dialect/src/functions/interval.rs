//! Intervals: reading them from text, and their arithmetic.

use keyway_protocol::Type::{self, BigInt, Double};
use keyway_protocol::{Interval, Value};

use super::calendar::{self, DAY, HOUR, MINUTE, SECOND, interval_of, overflow, span_micros};
use super::{Call, functions};
use crate::error::{Result, fail, failure};

const SPAN: Type = Type::Interval;
const WIDE_DAY: i128 = DAY as i128;

functions! {
    "+"(SPAN, SPAN) -> SPAN = |c| Ok(sum(c.interval(0), c.interval(1))?.into()),
    "-"(SPAN, SPAN) -> SPAN = |c| Ok(sum(c.interval(0), negated(c.interval(1))?)?.into()),
    "-"(SPAN) -> SPAN = |c| Ok(negated(c.interval(0))?.into()),
    "*"(SPAN, Double) -> SPAN = |c| scaled(c.interval(0), |part| part * c.float(1)),
    "*"(Double, SPAN) -> SPAN = |c| scaled(c.interval(1), |part| part * c.float(0)),
    "/"(SPAN, Double) -> SPAN = |c| match c.float(1) {
        0.0 => fail!(DIVISION_BY_ZERO, "division by zero"),
        divisor => scaled(c.interval(0), |part| part / divisor),
    },
    "make_interval"(BigInt, BigInt, BigInt, BigInt, BigInt, BigInt, Double; 6) -> SPAN = make,
    "justify_hours"(SPAN) -> SPAN = |c| {
        let (months, days, micros) = parts(c.interval(0));
        let micros = days * WIDE_DAY + micros;
        Ok(interval_of(months, micros / WIDE_DAY, micros % WIDE_DAY)?.into())
    },
    "justify_days"(SPAN) -> SPAN = |c| {
        let (months, days, micros) = parts(c.interval(0));
        Ok(interval_of((months * 30 + days) / 30, (months * 30 + days) % 30, micros)?.into())
    },
    "justify_interval"(SPAN) -> SPAN = |c| {
        let micros = length(c.interval(0));
        Ok(interval_of(micros / WIDE_DAY / 30, micros / WIDE_DAY % 30, micros % WIDE_DAY)?.into())
    },
}

pub fn parts(span: Interval) -> (i128, i128, i128) {
    (span.months.into(), span.days.into(), span_micros(span).into())
}

/// The microseconds by which intervals are compared: a month counts as 30 days.
pub fn length(span: Interval) -> i128 {
    let (months, days, micros) = parts(span);
    (months * 30 + days) * WIDE_DAY + micros
}

/// The months, the days or the microseconds, as the second argument says: 0, 1 or 2.
pub fn part(call: Call<'_>) -> Result<Value<'_>> {
    let span = call.interval(0);
    Ok([span.months.into(), span.days.into(), span_micros(span)][call.int(1) as usize].into())
}

/// From totals of each [`part`]. Time past what an interval holds is refused.
pub fn from_parts(call: Call<'_>) -> Result<Value<'_>> {
    Ok(interval_of(call.decimal(0).unscaled, call.decimal(1).unscaled, call.decimal(2).unscaled)?.into())
}

fn sum(a: Interval, b: Interval) -> Result<Interval> {
    let (a, b) = (parts(a), parts(b));
    interval_of(a.0 + b.0, a.1 + b.1, a.2 + b.2)
}

pub fn negated(span: Interval) -> Result<Interval> {
    let (months, days, micros) = parts(span);
    interval_of(-months, -days, -micros)
}

/// What is left of a month becomes days, and what is left of a day becomes time.
fn scaled(span: Interval, scale: impl Fn(f64) -> f64) -> Result<Value<'static>> {
    let tidy = |value: f64| (value * 1e6).round_ties_even() / 1e6;
    let (months, days) = (scale(span.months.into()), scale(span.days.into()));
    let spilled = tidy(months.fract() * 30.0);
    let seconds = tidy((days.fract() + spilled - spilled.trunc()) * 86_400.0);
    let micros = (scale(span_micros(span) as f64) + seconds % 86_400.0 * 1e6).round_ties_even();
    if !micros.is_finite() {
        return Err(overflow());
    }
    let days = days.trunc() + spilled.trunc() + (seconds / 86_400.0).trunc();
    Ok(interval_of(months as i128, days as i128, micros as i128)?.into())
}

fn make(call: Call<'_>) -> Result<Value<'_>> {
    let [years, months, weeks, days, hours, minutes] = std::array::from_fn(|index| i128::from(call.int(index)));
    let seconds = Some((call.float(6) * 1e6).round_ties_even()).filter(|n| n.abs() < 1e30).ok_or_else(overflow)?;
    let micros = hours * i128::from(HOUR) + minutes * i128::from(MINUTE) + seconds as i128;
    Ok(interval_of(years * 12 + months, weeks * 7 + days, micros)?.into())
}

/// Reads PostgreSQL's form (`1 year 2 mons -3 days 04:05:06 ago`) or ISO 8601's (`P1Y2M3DT4H`). A number that
/// stands alone counts `bare_unit`s.
pub fn parse(text: &str, bare_unit: &'static str) -> Result<Interval> {
    let invalid = || failure!(INVALID_DATETIME, "{text:?} is not a valid interval");
    let bare = text.trim_ascii();
    let (amounts, sign) = match bare.strip_prefix('P') {
        Some(rest) => (iso_amounts(rest), 1),
        None => {
            let lower = bare.trim_start_matches('@').to_ascii_lowercase();
            let (rest, sign) = lower.strip_suffix(" ago").map_or((&*lower, 1), |rest| (rest, -1));
            (amounts(rest, bare_unit), sign)
        }
    };
    let amounts = amounts.filter(|amounts| !amounts.is_empty()).ok_or_else(invalid)?;
    let (mut months, mut days, mut micros) = (0, 0, 0);
    for (index, &(whole, fraction, unit)) in amounts.iter().enumerate() {
        if amounts[..index].iter().any(|earlier| earlier.2 == unit) {
            return Err(invalid());
        }
        let mut spill = |fraction: f64| {
            days += fraction as i128;
            micros += (fraction.fract() * DAY as f64).round() as i128;
        };
        match (unit, calendar::month_length(unit), calendar::clock_length(unit)) {
            ("month", ..) => {
                spill(fraction * 30.0);
                months += whole;
            }
            ("week" | "day", ..) => {
                let length = if unit == "week" { 7 } else { 1 };
                spill(fraction * f64::from(length));
                days += whole * i128::from(length);
            }
            (_, Some(length), _) if unit != "quarter" => {
                months += whole * i128::from(length) + (fraction * f64::from(length)).round_ties_even() as i128;
            }
            (_, _, Some(length)) => {
                micros += whole * i128::from(length) + (fraction * length as f64).round_ties_even() as i128;
            }
            _ => return Err(invalid()),
        }
    }
    interval_of(sign * months, sign * days, sign * micros)
}

/// A whole number, a fraction with the same sign, and their unit.
type Amount = (i128, f64, &'static str);

/// The number at the start of the text, and the rest.
fn number(text: &str) -> Option<(i128, f64, &str)> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, rest) = unsigned.split_at(unsigned.bytes().take_while(|c| c.is_ascii_digit() || *c == b'.').count());
    digits.parse::<f64>().ok()?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (whole, fraction) = (format!("0{whole}").parse::<i64>().ok()?, format!("0.{fraction}0").parse::<f64>().ok()?);
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Some(((sign * whole).into(), sign as f64 * fraction, rest))
}

fn amounts(mut text: &str, bare_unit: &'static str) -> Option<Vec<Amount>> {
    let mut amounts = Vec::new();
    while let Some(word) = text.split_ascii_whitespace().next() {
        text = text.trim_ascii_start();
        let sign = if word.starts_with('-') { -1 } else { 1 };
        let (whole, fraction, rest) = number(text)?;
        let below = |text: &str, limit| text.parse::<u8>().ok().filter(|n| *n < limit).map(|n| sign * i128::from(n));
        text = match word[text.len() - rest.len()..].split(':').collect::<Vec<_>>()[..] {
            ["", minutes, ref seconds @ ..] if fraction == 0.0 && seconds.len() <= 1 => {
                let (seconds, part, rest) = number(seconds.first().unwrap_or(&"0"))?;
                let seconds = (rest.is_empty() && (0..=60).contains(&seconds)).then_some(sign * seconds)?;
                amounts.extend([(whole, 0.0, "hour"), (below(minutes, 60)?, 0.0, "minute")]);
                amounts.push((seconds, sign as f64 * part, "second"));
                &text[word.len()..]
            }
            [months] if months.starts_with('-') && fraction == 0.0 => {
                amounts.push((whole * 12 + below(&months[1..], 12)?, 0.0, "month"));
                &text[word.len()..]
            }
            _ => {
                let rest = rest.trim_ascii_start();
                let (unit, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_alphabetic).count());
                let unit = match (unit, rest.split_ascii_whitespace().next()) {
                    ("", None) => bare_unit,
                    ("", Some(next)) => next.contains(':').then_some("day")?,
                    _ => calendar::unit(unit).ok()?,
                };
                amounts.push((whole, fraction, unit));
                rest
            }
        };
    }
    Some(amounts)
}

fn iso_amounts(text: &str) -> Option<Vec<Amount>> {
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut amounts = Vec::new();
    for (mut text, units) in [(date, &["year", "month", "week", "day"][..]), (time, &["hour", "minute", "second"])] {
        while !text.is_empty() {
            let (whole, fraction, rest) = number(text)?;
            let letter = rest.chars().next().filter(char::is_ascii_uppercase)?.to_ascii_lowercase();
            amounts.push((whole, fraction, *units.iter().find(|unit| unit.starts_with(letter))?));
            text = &rest[1..];
        }
    }
    Some(amounts)
}

/// Reads `INTERVAL 'text' unit`, which drops what is smaller than the unit.
pub fn qualified(call: Call<'_>) -> Result<Value<'_>> {
    let unit = calendar::unit(call.text(1))?;
    let span = parse(call.text(0), unit)?.into();
    if calendar::clock_length(unit) == Some(SECOND) { Ok(span) } else { calendar::truncate(unit, &span, call.zone) }
}
