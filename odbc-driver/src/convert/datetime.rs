//! Dates, times and timestamps as ODBC's structs. None of them passes through a time zone.

use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{Datelike, NaiveDate};
use keyway::{Result, SqlState, Type, Value};

use super::{invalid_text, restricted};

const SECOND: i64 = 1_000_000;

/// A value's day since 1970 and microseconds since midnight, as far as it has them.
#[derive(Clone, Copy)]
pub struct Moment {
    day: Option<i32>,
    time: Option<i64>,
    /// Only text can be finer than a microsecond: these are its next three digits, and whether more follow.
    nanos: u16,
    beyond_nanos: bool,
}

/// Text may be a whole literal, such as `{d '2024-01-31'}`.
pub fn unescaped(text: &str) -> &str {
    let escape = text.trim_ascii().strip_prefix('{').and_then(|text| text.strip_suffix('}'));
    escape.and_then(|escape| escape.split('\'').nth(1)).unwrap_or(text)
}

impl Moment {
    #[inline]
    fn new(day: Option<i32>, time: Option<i64>) -> Moment {
        Moment { day, time, nanos: 0, beyond_nanos: false }
    }

    /// Text gives the time on its own clock, whatever offset it names.
    #[inline]
    pub fn of(value: &Value, target: Type) -> Result<Moment> {
        match *value {
            Value::Date(day) if target != Type::Time => Ok(Moment::new(Some(day), None)),
            Value::Time(time) if target != Type::Date => Ok(Moment::new(None, Some(time))),
            Value::Timestamp(micros) | Value::TimestampTz(micros) => Ok(Moment::new(
                Some(micros.div_euclid(Value::MICROS_PER_DAY) as i32),
                Some(micros.rem_euclid(Value::MICROS_PER_DAY)),
            )),
            Value::Text(ref text) => Moment::parse(text, target),
            _ => Err(restricted(value, target.name())),
        }
    }

    fn parse(text: &str, target: Type) -> Result<Moment> {
        // `Value::parse` rounds, so it is not shown the digits past the microseconds.
        let bare = unescaped(text);
        let fraction = bare.find('.').map_or(bare.len(), |point| point + 1);
        let end = fraction + bare[fraction..].bytes().take_while(u8::is_ascii_digit).count();
        let cut = end.min(fraction + 6);
        let (bare, finer) = (&[&bare[..cut], &bare[end..]].concat(), &bare.as_bytes()[cut..end]);
        let nanos = (0..3).fold(0, |sum, at| sum * 10 + finer.get(at).map_or(0, |digit| u16::from(digit - b'0')));
        let beyond_nanos = finer.iter().skip(3).any(|digit| *digit != b'0');
        let value = match target {
            Type::Time => Value::parse(bare, Type::Time),
            _ => Value::parse(bare, Type::Timestamp).or_else(|_| Value::parse(bare, Type::Time)),
        };
        match value.and_then(|value| Moment::of(&value, target)) {
            Ok(moment) => Ok(Moment { nanos, beyond_nanos, ..moment }),
            Err(_) => Err(invalid_text(text, &format!("a valid {target}"))),
        }
    }

    /// A time alone is taken to be of today, in UTC.
    #[inline]
    pub fn day(self) -> i32 {
        let today = || (SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / 86_400) as i32;
        self.day.unwrap_or_else(today)
    }

    #[inline]
    pub fn time(self) -> i64 {
        self.time.unwrap_or(0)
    }

    #[inline]
    pub fn fits_nanos(self) -> bool {
        !self.beyond_nanos
    }

    #[inline]
    pub fn fits_micros(self) -> bool {
        self.nanos == 0 && self.fits_nanos()
    }

    #[inline]
    pub fn fits_seconds(self) -> bool {
        self.time() % SECOND == 0 && self.fits_micros()
    }

    #[inline]
    pub fn fits_days(self) -> bool {
        self.time() == 0 && self.fits_micros()
    }

    /// Since 1970.
    pub fn micros(self) -> i64 {
        i64::from(self.day()) * Value::MICROS_PER_DAY + self.time()
    }
}

/// `SQL_DATE_STRUCT`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Date {
    year: i16,
    month: u16,
    day: u16,
}

impl Date {
    #[inline]
    pub fn new(day: i32) -> Result<Date> {
        let date = NaiveDate::from_epoch_days(day).and_then(|date| {
            let year = i16::try_from(date.year()).ok().filter(|year| *year > 0)?;
            Some(Date { year, month: date.month() as u16, day: date.day() as u16 })
        });
        date.ok_or_else(|| SqlState::DATETIME_OVERFLOW.error(format!("{} does not fit a C date", Value::Date(day))))
    }

    pub fn day(self) -> Result<i32> {
        let Date { year, month, day } = self;
        let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()).filter(|_| year > 0);
        let invalid = || SqlState::INVALID_DATETIME.error(format!("{year:04}-{month:02}-{day:02} is not a date"));
        Ok(date.ok_or_else(invalid)?.to_epoch_days())
    }
}

/// `SQL_TIME_STRUCT`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Time {
    hour: u16,
    minute: u16,
    second: u16,
}

impl Time {
    #[inline]
    pub fn new(micros: i64) -> Time {
        let seconds = micros / SECOND;
        Time { hour: (seconds / 3600) as u16, minute: (seconds / 60 % 60) as u16, second: (seconds % 60) as u16 }
    }

    pub fn micros(self) -> Result<i64> {
        let [hour, minute, second] = [self.hour, self.minute, self.second].map(i64::from);
        if hour > 23 || minute > 59 || second > 59 {
            return Err(SqlState::INVALID_DATETIME.error(format!("{hour:02}:{minute:02}:{second:02} is not a time")));
        }
        Ok(((hour * 60 + minute) * 60 + second) * SECOND)
    }
}

/// `SQL_TIMESTAMP_STRUCT`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Timestamp {
    date: Date,
    time: Time,
    nanos: u32,
}

impl Timestamp {
    #[inline]
    pub fn new(moment: Moment) -> Result<Timestamp> {
        let nanos = (moment.time() % SECOND * 1000) as u32 + u32::from(moment.nanos);
        Ok(Timestamp { date: Date::new(moment.day())?, time: Time::new(moment.time()), nanos })
    }

    pub fn value(self) -> Result<Value<'static>> {
        let (day, time, nanos) = (self.date.day()?, self.time.micros()?, i64::from(self.nanos));
        if nanos >= 1000 * SECOND {
            return Err(SqlState::INVALID_DATETIME.error(format!("{nanos} nanoseconds are not a fraction of a second")));
        }
        if nanos % 1000 != 0 {
            let message = format!("the fraction .{nanos:09} is finer than the microseconds that a timestamp holds");
            return Err(SqlState::DATETIME_OVERFLOW.error(message));
        }
        Ok(Value::Timestamp(Moment::new(Some(day), Some(time + nanos / 1000)).micros()))
    }
}
