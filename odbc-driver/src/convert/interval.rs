//! ODBC's thirteen interval types, as structs and as text.

use std::fmt::Write;

use keyway::{Decimal, Error, Interval, Result, Value};

use super::number::{Number, truncate};
use super::{Form, invalid_text, restricted};
use crate::diagnostics::State;

const SECOND: i128 = 1_000_000_000;
/// Each field's name, its length in months or nanoseconds, and what comes before it in text.
const FIELDS: [(&str, i128, char); 6] = [
    ("YEAR", 12, ' '),
    ("MONTH", 1, '-'),
    ("DAY", 86_400 * SECOND, ' '),
    ("HOUR", 3_600 * SECOND, ' '),
    ("MINUTE", 60 * SECOND, ':'),
    ("SECOND", SECOND, ':'),
];
const DAYS: u8 = 2;
const SECONDS: u8 = 5;
const FIRST_CODE: i16 = 101;
/// In the order of their type codes.
const TYPES: [(u8, u8); 13] =
    [(0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (0, 1), (2, 3), (2, 4), (2, 5), (3, 4), (3, 5), (4, 5)];

/// An interval type: its first and last field.
#[derive(Clone, Copy, PartialEq)]
pub struct Fields(u8, u8);

impl Fields {
    pub fn from_code(code: i16) -> Option<Fields> {
        TYPES.get(usize::try_from(code.checked_sub(FIRST_CODE)?).ok()?).map(|(first, last)| Fields(*first, *last))
    }

    fn all(self) -> &'static [(&'static str, i128, char)] {
        &FIELDS[self.0.into()..=self.1.into()]
    }

    fn counts_months(self) -> bool {
        self.0 < DAYS
    }

    /// Reads `DAY(3) TO SECOND` and the like.
    fn parse(qualifier: &str) -> Option<Fields> {
        let place = |word: &str| FIELDS.iter().position(|field| field.0 == word).map(|place| place as u8);
        let words: Vec<_> = qualifier.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let (first, last) = match words[..] {
            [only] => (place(only)?, place(only)?),
            [first, "TO", last] => (place(first)?, place(last)?),
            _ => return None,
        };
        TYPES.contains(&(first, last)).then_some(Fields(first, last))
    }
}

fn overflow() -> Error {
    State::INTERVAL_OVERFLOW.error("the interval does not fit the fields and precision of its type")
}

/// An interval of one of ODBC's types.
#[derive(Clone, Copy)]
pub struct Span {
    fields: Fields,
    /// Months or nanoseconds.
    amount: i128,
}

impl Span {
    /// A value as an interval of a type, and whether that is all of it.
    pub fn of(value: &Value, fields: Fields) -> Result<(Span, bool)> {
        let (amount, exact) = match value {
            Value::Interval(interval) => {
                let nanos = i128::from(interval.days) * FIELDS[usize::from(DAYS)].1 + i128::from(interval.nanos);
                match fields.counts_months() {
                    true => (interval.months.into(), nanos == 0),
                    false if interval.months == 0 => (nanos, true),
                    false => return Err(overflow()),
                }
            }
            Value::Text(text) => {
                let span = Span::parse(text, fields).filter(|(span, _)| span.is_like(fields));
                let (span, exact) = span.ok_or_else(|| invalid_text(text, "an interval of this type"))?;
                (span.amount, exact)
            }
            _ => {
                let number = value.exact_number().filter(|_| fields.0 == fields.1);
                let number = number.ok_or_else(|| restricted(value, "this interval type"))?;
                let (scale, unit) = if fields.0 == SECONDS { (9, 1) } else { (0, fields.all()[0].1) };
                let (count, exact) = truncate(number, scale).ok_or_else(overflow)?;
                (count.checked_mul(unit).ok_or_else(overflow)?, exact)
            }
        };
        let rest = if fields.1 == SECONDS { 0 } else { amount % FIELDS[usize::from(fields.1)].1 };
        Ok((Span { fields, amount: amount - rest }, exact && rest == 0))
    }

    /// Intervals of months and intervals of time do not convert to each other.
    pub fn is_like(self, fields: Fields) -> bool {
        self.fields.counts_months() == fields.counts_months()
    }

    /// Reads a literal, `INTERVAL -'1 02:03' DAY TO MINUTE`, or the bare value of the expected type. Also says
    /// whether nanoseconds hold all of it.
    fn parse(text: &str, expected: Fields) -> Option<(Span, bool)> {
        let text = text.trim_ascii().trim_start_matches('{').trim_end_matches('}').to_ascii_uppercase();
        let (sign, body, fields) = match text.split('\'').collect::<Vec<_>>()[..] {
            [body] => ("", body, expected),
            [start, body, qualifier] => {
                (start.trim().strip_prefix("INTERVAL")?.trim(), body, Fields::parse(qualifier)?)
            }
            _ => return None,
        };
        let negative = (sign == "-") != body.starts_with('-');
        let parts: Vec<_> = body.strip_prefix(['-', '+']).unwrap_or(body).split([' ', ':', '-']).collect();
        if parts.len() != fields.all().len() || !["", "+", "-"].contains(&sign) {
            return None;
        }
        let (mut amount, mut limit, mut exact) = (0i128, i128::MAX, true);
        for (part, (_, unit, _)) in parts.into_iter().zip(fields.all()) {
            let size = match *unit {
                SECOND => part.parse::<Decimal>().ok()?.floor(9).inspect(|(_, all)| exact = *all)?.0,
                _ => i128::from(part.parse::<u64>().ok()?) * unit,
            };
            (amount, limit) = (amount + Some(size).filter(|size| *size < limit)?, *unit);
        }
        Some((Span { fields, amount: if negative { -amount } else { amount } }, exact))
    }

    /// Each field's count, and the nanoseconds that remain.
    fn counts(self) -> (Vec<i128>, i128) {
        let mut rest = self.amount.saturating_abs();
        let take = |(_, unit, _): &(_, i128, _)| {
            let count = rest / unit;
            rest %= unit;
            count
        };
        (self.fields.all().iter().map(take).collect(), rest)
    }

    /// The value as a literal has it between its quotes.
    pub fn text(self) -> String {
        let (counts, nanos) = self.counts();
        let mut text = format!("{}{}", if self.amount < 0 { "-" } else { "" }, counts[0]);
        for (count, (_, _, separator)) in counts.iter().zip(self.fields.all()).skip(1) {
            _ = write!(text, "{separator}{count:02}");
        }
        text + format!(".{nanos:09}").trim_end_matches('0').trim_end_matches('.')
    }

    /// The count of an interval that has one field.
    pub fn number(self) -> Option<Number> {
        (self.fields.0 == self.fields.1).then(|| self.text().parse().ok().map(Number::Exact))?
    }

    pub fn value(self) -> Result<Value<'static>> {
        let day = FIELDS[usize::from(DAYS)].1;
        let (months, days, nanos) = match self.fields.0 {
            ..DAYS => (self.amount, 0, 0),
            DAYS => (0, self.amount / day, self.amount % day),
            _ => (0, 0, self.amount),
        };
        match (months.try_into(), days.try_into(), nanos.try_into()) {
            (Ok(months), Ok(days), Ok(nanos)) => Ok(Interval { months, days, nanos }.into()),
            _ => Err(overflow()),
        }
    }
}

/// `SQL_INTERVAL_STRUCT`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct IntervalStruct {
    kind: i32,
    negative: i16,
    padding: i16,
    /// Year and month; or day, hour, minute, second and fraction.
    counts: [u32; 5],
}

/// The nanoseconds in one step of a struct's fraction.
fn fraction_unit(form: Form) -> i128 {
    10i128.pow(9 - form.precision.unwrap_or(6).clamp(0, 9) as u32)
}

fn first_place(fields: Fields) -> usize {
    usize::from(if fields.counts_months() { fields.0 } else { fields.0 - DAYS })
}

impl IntervalStruct {
    /// Also says whether the fraction kept every digit.
    pub fn new(span: Span, form: Form) -> Result<(IntervalStruct, bool)> {
        let (found, nanos) = span.counts();
        if found[0] >= 10i128.pow(form.leading.clamp(1, 9) as u32) {
            return Err(overflow());
        }
        let mut counts = [0, 0, 0, 0, (nanos / fraction_unit(form)) as u32];
        counts[first_place(span.fields)..].iter_mut().zip(found).for_each(|(place, count)| *place = count as u32);
        let kind = TYPES.iter().take_while(|(first, last)| Fields(*first, *last) != span.fields).count() as i32 + 1;
        let negative = (span.amount < 0).into();
        Ok((IntervalStruct { kind, negative, padding: 0, counts }, nanos % fraction_unit(form) == 0))
    }

    pub fn span(self, fields: Fields, form: Form) -> Span {
        let counts = self.counts[first_place(fields)..].iter().zip(fields.all());
        let fraction = if fields.1 == SECONDS { i128::from(self.counts[4]) * fraction_unit(form) } else { 0 };
        let amount = counts.map(|(count, (_, unit, _))| i128::from(*count) * unit).sum::<i128>() + fraction;
        Span { fields, amount: if self.negative == 0 { amount } else { -amount } }
    }
}
