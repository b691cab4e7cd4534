//! Writes values as PostgreSQL does. Instants are written in UTC.

use std::fmt::{self, Display, Formatter, LowerExp, Write};

use chrono::{Datelike, NaiveDate};

use super::decimal::{ascii, last_digits};
use super::{Decimal, Interval, MICROS_PER_SECOND, Value};

impl Value<'_> {
    /// The same text as [`Display`] gives, which takes several times as long over a short value.
    #[inline]
    pub fn print(&self, f: &mut impl Write) -> fmt::Result {
        match self {
            Value::Null => f.write_str("NULL"),
            Value::Boolean(v) => f.write_str(if *v { "true" } else { "false" }),
            Value::Int(v) => integer(f, (*v).into()),
            Value::BigInt(v) => integer(f, *v),
            Value::Real(v) => float(f, *v, 1e6),
            Value::Double(v) => float(f, *v, 1e15),
            Value::Decimal(v) => v.write(f),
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

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.print(f)
    }
}

#[inline]
fn integer(f: &mut impl Write, number: i64) -> fmt::Result {
    ascii(f, Decimal { unscaled: number.into(), scale: 0 }.print(&mut [0; 20]))
}

/// Three numbers, of which the first has at least `width` digits and the others two.
#[inline]
fn triple(f: &mut impl Write, (first, width): (u64, usize), mark: u8, [second, third]: [u64; 2]) -> fmt::Result {
    let mut text = [mark; 26];
    let start = 20 - width.max((first | 1).ilog10() as usize + 1);
    last_digits(first.into(), &mut text[start..20]);
    last_digits(second.into(), &mut text[21..23]);
    last_digits(third.into(), &mut text[24..]);
    ascii(f, Some(&text[start..]))
}

/// The shortest digits that read back the same, with an exponent from `large` up and below 0.0001.
fn float<T: Display + LowerExp + Into<f64> + Copy>(f: &mut impl Write, value: T, large: f64) -> fmt::Result {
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

fn timestamp(f: &mut impl Write, micros: i64, zone: &str) -> fmt::Result {
    dated(f, micros.div_euclid(Value::MICROS_PER_DAY), |f| {
        f.write_str(" ")?;
        clock(f, micros.rem_euclid(Value::MICROS_PER_DAY) as u64)?;
        f.write_str(zone)
    })
}

/// A date, then whatever `time` writes, then the era.
fn dated<W: Write>(f: &mut W, day: i64, time: impl Fn(&mut W) -> fmt::Result) -> fmt::Result {
    // The calendar repeats every 400 years, which brings any day into chrono's range.
    const CYCLE: i64 = 146_097;
    let date = NaiveDate::from_epoch_days(day.rem_euclid(CYCLE) as i32).ok_or(fmt::Error)?;
    let year = i64::from(date.year()) + 400 * day.div_euclid(CYCLE);
    let of_era = if year > 0 { year } else { 1 - year };
    triple(f, (of_era as u64, 4), b'-', [date.month().into(), date.day().into()])?;
    time(f)?;
    f.write_str(if year > 0 { "" } else { " BC" })
}

fn clock(f: &mut impl Write, micros: u64) -> fmt::Result {
    let (seconds, mut fraction) = (micros / MICROS_PER_SECOND as u64, micros % MICROS_PER_SECOND as u64);
    triple(f, (seconds / 3600, 2), b':', [seconds / 60 % 60, seconds % 60])?;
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
