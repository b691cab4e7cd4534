//! The fields of dates, times and intervals: reading one, and cutting off those below it.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};
use keyway_protocol::{Decimal, Interval, Value};

use super::Zone;
use crate::error::{Failure, Result, fail, failure};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = Value::MICROS_PER_DAY;

pub fn overflow() -> Failure {
    failure!(DATETIME_OVERFLOW, "a date, time or interval is out of range")
}

pub fn interval_of(months: i128, days: i128, micros: i128) -> Result<Interval> {
    match (months.try_into(), days.try_into(), micros.saturating_mul(1000).try_into()) {
        (Ok(months), Ok(days), Ok(nanos)) => Ok(Interval { months, days, nanos }),
        _ => Err(overflow()),
    }
}

pub fn span_micros(span: Interval) -> i64 {
    span.nanos / 1000
}

pub fn moment(micros: i64) -> Result<NaiveDateTime> {
    Ok(DateTime::from_timestamp_micros(micros).ok_or_else(overflow)?.naive_utc())
}

pub fn midnight(date: Option<NaiveDate>) -> Result<i64> {
    Ok(i64::from(date.ok_or_else(overflow)?.to_epoch_days()) * DAY)
}

/// What a calendar and clock in the zone show for a date, a time or a timestamp, in microseconds.
pub fn local(value: &Value, zone: Zone) -> Result<i64> {
    match *value {
        Value::Date(day) => i64::from(day).checked_mul(DAY).ok_or_else(overflow),
        Value::TimestampTz(instant) => zone.local(instant),
        Value::Timestamp(micros) | Value::Time(micros) => Ok(micros),
        _ => fail!(INTERNAL, "{value} is not a moment"),
    }
}

/// The one name of a unit that has several spellings.
pub fn unit(word: &str) -> Result<&'static str> {
    const SPELLINGS: &[&[&str]] = &[
        &["year", "years", "y", "yr", "yrs"],
        &["month", "months", "mon", "mons"],
        &["day", "days", "d"],
        &["hour", "hours", "h", "hr", "hrs"],
        &["minute", "minutes", "m", "min", "mins"],
        &["second", "seconds", "s", "sec", "secs"],
        &["week", "weeks", "w"],
        &["quarter", "qtr"],
        &["epoch"],
        &["dow"],
        &["isodow"],
        &["doy"],
        &["isoyear"],
        &["millisecond", "milliseconds", "ms", "msec", "msecs"],
        &["microsecond", "microseconds", "us", "usec", "usecs"],
        &["decade", "decades", "dec", "decs"],
        &["century", "centuries", "c", "cent"],
        &["millennium", "millennia", "mil", "mils"],
        &["timezone"],
        &["timezone_hour"],
        &["timezone_minute"],
    ];
    match SPELLINGS.iter().find(|spellings| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(word))) {
        Some(spellings) => Ok(spellings[0]),
        None => fail!(INVALID_PARAMETER, "{word:?} is not a unit of time"),
    }
}

/// The places after the point that a field has.
pub fn scale(unit: &str) -> u8 {
    match unit {
        "second" | "epoch" => 6,
        "millisecond" => 3,
        _ => 0,
    }
}

fn inapplicable(unit: &str, value: &Value) -> Failure {
    failure!(NOT_SUPPORTED, "the unit {unit:?} does not apply to {}", value.ty().map_or("NULL", |ty| ty.name()))
}

pub fn field(word: &str, value: &Value, zone: Zone) -> Result<Decimal> {
    let unit = unit(word)?;
    let unscaled = match (value, unit) {
        (Value::Interval(span), _) => interval_field(unit, *span),
        (Value::TimestampTz(instant), "epoch") => Some((*instant).into()),
        (Value::TimestampTz(instant), "timezone" | "timezone_hour" | "timezone_minute") => {
            let offset = i128::from((zone.local(*instant)? - instant) / SECOND);
            Some(match unit {
                "timezone" => offset,
                "timezone_hour" => offset / 3600,
                _ => offset / 60 % 60,
            })
        }
        (_, "epoch") => Some(local(value, zone)?.into()),
        (Value::Time(micros), _) => clock_field(unit, *micros).map(i128::from),
        _ => {
            let micros = local(value, zone)?;
            let date = moment(micros)?.date();
            date_field(unit, date).map(i128::from).or_else(|| clock_field(unit, micros.rem_euclid(DAY)).map(i128::from))
        }
    };
    Ok(Decimal { unscaled: unscaled.ok_or_else(|| inapplicable(unit, value))?, scale: scale(unit) })
}

fn clock_field(unit: &str, micros: i64) -> Option<i64> {
    match unit {
        "hour" => Some(micros / HOUR),
        "minute" => Some(micros / MINUTE % 60),
        "second" | "millisecond" | "microsecond" => Some(micros % MINUTE),
        _ => None,
    }
}

fn date_field(unit: &str, date: NaiveDate) -> Option<i32> {
    // There is no year, century or millennium 0.
    let counted = |year: i32, length: i32| (year - 1).div_euclid(length) + i32::from(year > 0);
    Some(match unit {
        "year" => counted(date.year(), 1),
        "month" => date.month() as i32,
        "day" => date.day() as i32,
        "quarter" => date.month0() as i32 / 3 + 1,
        "week" => date.iso_week().week() as i32,
        "dow" => date.weekday().num_days_from_sunday() as i32,
        "isodow" => date.weekday().number_from_monday() as i32,
        "doy" => date.ordinal() as i32,
        "isoyear" => counted(date.iso_week().year(), 1),
        "decade" => date.year().div_euclid(10),
        "century" => counted(date.year(), 100),
        "millennium" => counted(date.year(), 1000),
        _ => return None,
    })
}

fn interval_field(unit: &str, span: Interval) -> Option<i128> {
    let (years, months, days) = (i128::from(span.months / 12), i128::from(span.months % 12), i128::from(span.days));
    Some(match unit {
        "year" => years,
        "month" => months,
        "day" => days,
        "decade" => years / 10,
        "century" => years / 100,
        "millennium" => years / 1000,
        // A year counts as 365.25 days, and a month as 30.
        "epoch" => (1461 * years + 4 * (30 * months + days)) * i128::from(DAY / 4) + i128::from(span_micros(span)),
        _ => clock_field(unit, span_micros(span))?.into(),
    })
}

/// The length of a unit that is shorter than a day.
pub fn clock_length(unit: &str) -> Option<i64> {
    match unit {
        "hour" => Some(HOUR),
        "minute" => Some(MINUTE),
        "second" => Some(SECOND),
        "millisecond" => Some(1000),
        "microsecond" => Some(1),
        _ => None,
    }
}

/// The months in a unit that is made of months.
pub fn month_length(unit: &str) -> Option<i32> {
    match unit {
        "month" => Some(1),
        "quarter" => Some(3),
        "year" => Some(12),
        "decade" => Some(120),
        "century" => Some(1200),
        "millennium" => Some(12_000),
        _ => None,
    }
}

pub fn truncate(word: &str, value: &Value, zone: Zone) -> Result<Value<'static>> {
    let unit = unit(word)?;
    if let Value::Interval(span) = *value {
        let (months, days, micros) = match (clock_length(unit), month_length(unit)) {
            (Some(length), _) => (span.months, span.days, span_micros(span) / length * length),
            (_, Some(length)) => (span.months / length * length, 0, 0),
            _ if unit == "day" => (span.months, span.days, 0),
            _ => return Err(inapplicable(unit, value)),
        };
        return Ok(interval_of(months.into(), days.into(), micros.into())?.into());
    }
    let micros = local(value, zone)?;
    if let (Some(length), Value::Timestamp(own) | Value::TimestampTz(own)) = (clock_length(unit), value) {
        return Ok(Value::Timestamp(own - micros.rem_euclid(length)));
    }
    let date = moment(micros)?.date();
    let start = match (unit, month_length(unit)) {
        ("day", _) => midnight(Some(date))?,
        ("week", _) => midnight(Some(date))? - i64::from(date.weekday().num_days_from_monday()) * DAY,
        (_, Some(length)) => {
            // Centuries and millennia begin with their year 1.
            let origin = if length > 120 { 12 } else { 0 };
            let month = (date.year() * 12 + date.month0() as i32 - origin).div_euclid(length) * length + origin;
            midnight(NaiveDate::from_ymd_opt(month.div_euclid(12), month.rem_euclid(12) as u32 + 1, 1))?
        }
        _ => return Err(inapplicable(unit, value)),
    };
    Ok(Value::Timestamp(if matches!(value, Value::Timestamp(_)) { start } else { zone.instant(start)? }))
}
