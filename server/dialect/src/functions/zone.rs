//! Time zones: from instants to the clock on the wall, and back.

use chrono::{Datelike, Offset, TimeZone};
use datafusion::arrow::array::timezone::Tz;
use keyway_protocol::{UTC, Value};

use super::calendar::{self, SECOND};
use crate::error::{Result, fail};

#[derive(Clone, Copy, Debug)]
pub struct Zone(Option<Tz>);

impl Zone {
    pub const UTC: Zone = Zone(None);

    /// The last year for which the zone database lists changes of the clocks.
    const LAST_YEAR: i32 = 2099;

    /// A session's zone: a name from the zone database, or an ISO 8601 offset.
    pub fn of_session(name: &str) -> Result<Zone> {
        if ["UTC", "GMT", "Z", "Etc/UTC", UTC].iter().any(|utc| utc.eq_ignore_ascii_case(name)) {
            return Ok(Zone::UTC);
        }
        match name.parse() {
            Ok(zone) => Ok(Zone(Some(zone))),
            Err(_) => fail!(INVALID_PARAMETER, "time zone {name:?} is not known; use a name such as \"Europe/Paris\""),
        }
    }

    /// A zone that a statement names. PostgreSQL reads abbreviations and offsets there in ways of its own.
    pub fn named(name: &str) -> Result<Zone> {
        let zone = Zone::of_session(name)?;
        if !zone.is_utc() && !name.contains('/') {
            fail!(NOT_SUPPORTED, "time zone {name:?} is ambiguous; use a name such as \"Europe/Paris\"");
        }
        Ok(zone)
    }

    /// What [`Self::of_session`] reads back.
    pub fn name(self) -> String {
        self.0.map_or(UTC.into(), |zone| zone.to_string())
    }

    pub fn is_utc(self) -> bool {
        self.0.is_none()
    }

    /// The microseconds that the zone's clocks are ahead of UTC at an instant.
    fn offset(self, instant: i64) -> Result<i64> {
        let Some(zone) = self.0 else { return Ok(0) };
        let mut moment = calendar::moment(instant)?;
        if moment.year() > Self::LAST_YEAR {
            // The last rules go on for ever, so a listed year with the same calendar has the same changes.
            let alike = |year| {
                let other = moment.with_year(year)?;
                (other.weekday() == moment.weekday() && other.date().leap_year() == moment.date().leap_year())
                    .then_some(other)
            };
            moment = (Self::LAST_YEAR - 28..=Self::LAST_YEAR).rev().find_map(alike).unwrap_or(moment);
        }
        Ok(i64::from(zone.offset_from_utc_datetime(&moment).fix().local_minus_utc()) * SECOND)
    }

    pub fn local(self, instant: i64) -> Result<i64> {
        Ok(instant + self.offset(instant)?)
    }

    /// A time that the clocks skip is read with the offset before the change, and one they repeat with that after it.
    pub fn instant(self, local: i64) -> Result<i64> {
        let after = self.offset(local.saturating_add(Value::MICROS_PER_DAY))?;
        match self.offset(local - after)? == after {
            true => Ok(local - after),
            false => Ok(local - self.offset(local - Value::MICROS_PER_DAY)?),
        }
    }
}
