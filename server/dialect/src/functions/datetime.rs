//! Operators and functions on dates, times and timestamps.

use chrono::{Datelike, Months, NaiveDate};
use keyway_protocol::Type::{self, BigInt, Date, Double, Int, Text, Time, Timestamp, TimestampTz};
use keyway_protocol::{Interval, Value};

use super::calendar::{self, DAY, HOUR, MINUTE, SECOND, interval_of, midnight, moment, overflow, span_micros};
use super::{Call, NUMERIC, Zone, functions, interval};
use crate::error::{Result, fail};

pub use super::calendar::{scale as field_scale, unit};

const SPAN: Type = Type::Interval;

functions! {
    "+"(Date, BigInt) -> Date = |c| add_days(c.int(0), c.int(1)),
    "+"(BigInt, Date) -> Date = |c| add_days(c.int(1), c.int(0)),
    "-"(Date, Date) -> Int = |c| Ok((c.int(0) - c.int(1)).into()),
    "-"(Date, BigInt) -> Date = |c| add_days(c.int(0), c.int(1).saturating_neg()),
    "+"(Date, Time) -> Timestamp = |c| Ok(Value::Timestamp(calendar::local(&c.args[0], c.zone)? + c.int(1))),
    "+"(Time, Date) -> Timestamp = |c| Ok(Value::Timestamp(calendar::local(&c.args[1], c.zone)? + c.int(0))),
    "+"(Timestamp, SPAN) -> Timestamp = |c| shifted(c.int(0), c.interval(1), Zone::UTC),
    "+"(SPAN, Timestamp) -> Timestamp = |c| shifted(c.int(1), c.interval(0), Zone::UTC),
    "-"(Timestamp, Timestamp) -> SPAN = difference,
    "-"(Timestamp, SPAN) -> Timestamp = |c| shifted(c.int(0), interval::negated(c.interval(1))?, Zone::UTC),
    "+"(TimestampTz, SPAN) -> TimestampTz = |c| shifted(c.int(0), c.interval(1), c.zone),
    "+"(SPAN, TimestampTz) -> TimestampTz = |c| shifted(c.int(1), c.interval(0), c.zone),
    "-"(TimestampTz, TimestampTz) -> SPAN = difference,
    "-"(TimestampTz, SPAN) -> TimestampTz = |c| shifted(c.int(0), interval::negated(c.interval(1))?, c.zone),
    "+"(Time, SPAN) -> Time = |c| Ok(Value::Time((c.int(0) + span_micros(c.interval(1))).rem_euclid(DAY))),
    "+"(SPAN, Time) -> Time = |c| Ok(Value::Time((c.int(1) + span_micros(c.interval(0))).rem_euclid(DAY))),
    "-"(Time, Time) -> SPAN = |c| Ok(interval_of(0, 0, (c.int(0) - c.int(1)).into())?.into()),
    "-"(Time, SPAN) -> Time = |c| Ok(Value::Time((c.int(0) - span_micros(c.interval(1))).rem_euclid(DAY))),

    "extract"(Text, Date) -> NUMERIC = extract,
    "extract"(Text, Timestamp) -> NUMERIC = extract,
    "extract"(Text, TimestampTz) -> NUMERIC = extract,
    "extract"(Text, Time) -> NUMERIC = extract,
    "extract"(Text, SPAN) -> NUMERIC = extract,
    "date_part"(Text, Date) -> Double = date_part,
    "date_part"(Text, Timestamp) -> Double = date_part,
    "date_part"(Text, TimestampTz) -> Double = date_part,
    "date_part"(Text, Time) -> Double = date_part,
    "date_part"(Text, SPAN) -> Double = date_part,
    "date_trunc"(Text, TimestampTz) -> TimestampTz = |c| calendar::truncate(c.text(0), &c.args[1], c.zone),
    "date_trunc"(Text, Timestamp) -> Timestamp = |c| calendar::truncate(c.text(0), &c.args[1], c.zone),
    "date_trunc"(Text, SPAN) -> SPAN = |c| calendar::truncate(c.text(0), &c.args[1], c.zone),
    "date_trunc"(Text, TimestampTz, Text) -> TimestampTz = |c| {
        calendar::truncate(c.text(0), &c.args[1], Zone::named(c.text(2))?)
    },
    "date_bin"(SPAN, TimestampTz, TimestampTz) -> TimestampTz = date_bin,
    "date_bin"(SPAN, Timestamp, Timestamp) -> Timestamp = date_bin,
    "age"(TimestampTz, TimestampTz) -> SPAN = age,
    "age"(Timestamp, Timestamp) -> SPAN = age,
    "timezone"(Text, TimestampTz) -> Timestamp = |c| Ok(Value::Timestamp(Zone::named(c.text(0))?.local(c.int(1))?)),
    "timezone"(Text, Timestamp) -> TimestampTz = |c| Ok(Value::TimestampTz(Zone::named(c.text(0))?.instant(c.int(1))?)),
    "make_date"(BigInt, BigInt, BigInt) -> Date = |c| {
        Ok(Value::Date((make_date(c.int(0), c.int(1), c.int(2))? / DAY) as i32))
    },
    "make_time"(BigInt, BigInt, Double) -> Time = |c| Ok(Value::Time(make_time(c.int(0), c.int(1), c.float(2))?)),
    "make_timestamp"(BigInt, BigInt, BigInt, BigInt, BigInt, Double) -> Timestamp = |c| {
        Ok(Value::Timestamp(make_date(c.int(0), c.int(1), c.int(2))? + make_time(c.int(3), c.int(4), c.float(5))?))
    },
    "to_timestamp"(Double) -> TimestampTz = from_epoch,
}

fn add_days(day: i64, count: i64) -> Result<Value<'static>> {
    let day = i32::try_from(day.saturating_add(count)).ok().and_then(NaiveDate::from_epoch_days);
    Ok(day.ok_or_else(overflow)?.into())
}

fn shifted(micros: i64, span: Interval, zone: Zone) -> Result<Value<'static>> {
    shift(micros, span, zone).map(Value::Timestamp)
}

/// Months and then days move the zone's calendar, and the rest is time that passes.
pub fn shift(mut micros: i64, span: Interval, zone: Zone) -> Result<i64> {
    if span.months != 0 {
        let (local, months) = (moment(zone.local(micros)?)?, Months::new(span.months.unsigned_abs()));
        let moved = if span.months > 0 { local.checked_add_months(months) } else { local.checked_sub_months(months) };
        micros = zone.instant(moved.ok_or_else(overflow)?.and_utc().timestamp_micros())?;
    }
    if span.days != 0 {
        let local = i128::from(zone.local(micros)?) + i128::from(span.days) * i128::from(DAY);
        micros = zone.instant(local.try_into().map_err(|_| overflow())?)?;
    }
    let micros = micros.saturating_add(span_micros(span));
    moment(micros).map(|_| micros)
}

fn difference(call: Call<'_>) -> Result<Value<'_>> {
    let (micros, day) = (i128::from(call.int(0)) - i128::from(call.int(1)), i128::from(DAY));
    Ok(interval_of(0, micros / day, micros % day)?.into())
}

fn extract(call: Call<'_>) -> Result<Value<'_>> {
    Ok(calendar::field(call.text(0), &call.args[1], call.zone)?.into())
}

fn date_part(call: Call<'_>) -> Result<Value<'_>> {
    Ok(calendar::field(call.text(0), &call.args[1], call.zone)?.to_f64().into())
}

fn date_bin(call: Call<'_>) -> Result<Value<'_>> {
    let stride = interval::length(call.interval(0));
    if call.interval(0).months != 0 {
        fail!(NOT_SUPPORTED, "timestamps cannot be binned by months or years");
    } else if stride <= 0 {
        fail!(DATETIME_OVERFLOW, "the stride of date_bin must be greater than zero");
    }
    let (micros, origin) = (i128::from(call.int(1)), i128::from(call.int(2)));
    Ok(Value::Timestamp((micros - (micros - origin).rem_euclid(stride)).try_into().map_err(|_| overflow())?))
}

/// Subtracts field by field, and borrows the length of the earlier moment's month.
fn age(call: Call<'_>) -> Result<Value<'_>> {
    let (a, b) = (calendar::local(&call.args[0], call.zone)?, calendar::local(&call.args[1], call.zone)?);
    let (sign, later, earlier) = if call.int(0) < call.int(1) { (-1, b, a) } else { (1, a, b) };
    let (end, start) = (moment(later)?, moment(earlier)?);
    let micros = later.rem_euclid(DAY) - earlier.rem_euclid(DAY);
    let mut days = i128::from(end.day()) - i128::from(start.day()) - i128::from(micros < 0);
    let mut months = i128::from(end.year() - start.year()) * 12 + i128::from(end.month()) - i128::from(start.month());
    if days < 0 {
        (days, months) = (days + i128::from(start.num_days_in_month()), months - 1);
    }
    Ok(interval_of(sign * months, sign * days, sign * i128::from(micros.rem_euclid(DAY)))?.into())
}

/// The midnight of a day. Years before Christ are negative.
pub(super) fn make_date(year: i64, month: i64, day: i64) -> Result<i64> {
    let year = i32::try_from(year + i64::from(year < 0)).ok().filter(|_| year != 0);
    midnight(year.and_then(|year| NaiveDate::from_ymd_opt(year, month.try_into().ok()?, day.try_into().ok()?)))
}

pub(super) fn make_time(hour: i64, minute: i64, second: f64) -> Result<i64> {
    let valid = (0..=24).contains(&hour) && (0..60).contains(&minute) && (0.0..=60.0).contains(&second);
    let micros = valid.then(|| hour * HOUR + minute * MINUTE + (second * SECOND as f64).round_ties_even() as i64);
    micros.filter(|micros| *micros <= DAY).ok_or_else(overflow)
}

fn from_epoch(call: Call<'_>) -> Result<Value<'_>> {
    // PostgreSQL rounds the seconds since 2000.
    const ORIGIN: i64 = 10_957 * DAY;
    let micros = ((call.float(0) - (ORIGIN / SECOND) as f64) * SECOND as f64).round_ties_even();
    let micros = if micros.is_nan() { i64::MAX } else { (micros as i64).saturating_add(ORIGIN) };
    moment(micros).map(|_| Value::TimestampTz(micros))
}
