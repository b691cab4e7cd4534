//! Writes values as PostgreSQL does. Instants are written in UTC.

use std::fmt::{self, Display, Formatter, LowerExp};

use chrono::{Datelike, NaiveDate};

use super::{Interval, MICROS_PER_SECOND, Value};

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("NULL"),
            Value::Boolean(v) => write!(f, "{v}"),
            Value::Int(v) => write!(f, "{v}"),
            Value::BigInt(v) => write!(f, "{v}"),
            Value::Real(v) => float(f, *v, 1e6),
            Value::Double(v) => float(f, *v, 1e15),
            Value::Decimal(v) => write!(f, "{v}"),
            Value::Text(v) => f.write_str(v),
            Value::Binary(bytes) => {
                f.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
            Value::Date(day) => dated(f, (*day).into(), |_| Ok(())),
            Value::Time(micros) => clock(f, micros.unsigned_abs()),
            Value::Timestamp(micros) => timestamp(f, *micros, ""),
            Value::TimestampTz(micros) => timestamp(f, *micros, "+00"),
            Value::Interval(v) => write!(f, "{v}"),
            Value::Uuid(v) => write!(f, "{}", uuid::Uuid::from_bytes(*v)),
        }
    }
}

/// The shortest digits that read back the same, with an exponent from `large` up and below 0.0001.
fn float<T: Display + LowerExp + Into<f64> + Copy>(f: &mut Formatter<'_>, value: T, large: f64) -> fmt::Result {
    match value.into() {
        f64::INFINITY => f.write_str("Infinity"),
        f64::NEG_INFINITY => f.write_str("-Infinity"),
        v if v.is_nan() || v == 0.0 || (1e-4..large).contains(&v.abs()) => write!(f, "{value}"),
        _ => {
            let text = format!("{value:e}");
            let (digits, exponent) = text.split_once('e').ok_or(fmt::Error)?;
            write!(f, "{digits}e{:+03}", exponent.parse::<i32>().map_err(|_| fmt::Error)?)
        }
    }
}

fn timestamp(f: &mut Formatter<'_>, micros: i64, zone: &str) -> fmt::Result {
    dated(f, micros.div_euclid(Value::MICROS_PER_DAY), |f| {
        f.write_str(" ")?;
        clock(f, micros.rem_euclid(Value::MICROS_PER_DAY) as u64)?;
        f.write_str(zone)
    })
}

/// A date, then whatever `time` writes, then the era.
fn dated(f: &mut Formatter<'_>, day: i64, time: impl Fn(&mut Formatter<'_>) -> fmt::Result) -> fmt::Result {
    // The calendar repeats every 400 years, which brings any day into chrono's range.
    const CYCLE: i64 = 146_097;
    let date = NaiveDate::from_epoch_days(day.rem_euclid(CYCLE) as i32).ok_or(fmt::Error)?;
    let year = i64::from(date.year()) + 400 * day.div_euclid(CYCLE);
    write!(f, "{:04}-{:02}-{:02}", if year > 0 { year } else { 1 - year }, date.month(), date.day())?;
    time(f)?;
    f.write_str(if year > 0 { "" } else { " BC" })
}

fn clock(f: &mut Formatter<'_>, micros: u64) -> fmt::Result {
    let (seconds, mut fraction) = (micros / MICROS_PER_SECOND as u64, micros % MICROS_PER_SECOND as u64);
    write!(f, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    if fraction == 0 {
        return Ok(());
    }
    let mut digits = 6;
    while fraction % 10 == 0 {
        (fraction, digits) = (fraction / 10, digits - 1);
    }
    write!(f, ".{fraction:0digits$}")
}

impl Display for Interval {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (mut space, mut after_negative) = ("", false);
        for (count, unit) in [(self.months / 12, "year"), (self.months % 12, "mon"), (self.days, "day")] {
            if count != 0 {
                let sign = if after_negative && count > 0 { "+" } else { "" };
                write!(f, "{space}{sign}{count} {unit}{}", if count == 1 { "" } else { "s" })?;
                (space, after_negative) = (" ", count < 0);
            }
        }
        if self.nanos == 0 && !space.is_empty() {
            return Ok(());
        }
        let positive = if after_negative { "+" } else { "" };
        write!(f, "{space}{}", if self.nanos < 0 { "-" } else { positive })?;
        clock(f, (self.nanos.unsigned_abs() + 500) / 1000)
    }
}
