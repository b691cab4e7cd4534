//! Works out the type that holds every value of a column.

use std::collections::hash_map::{Entry, HashMap};

use keyway_protocol::{MAX_PRECISION, Result, SqlState, Type, Value, fold};

use super::notation::{Lookalike, is_dated};
use super::number::{Digits, keeps_digits};
use super::{Cell, Form, Notation, shown};

/// Stands for any decimal until all the digits have been counted.
const DECIMAL: Type = Type::Decimal { precision: 0, scale: 0 };
/// A longer fraction comes from a program that printed a float.
const LONGEST_EXACT_FRACTION: u32 = 9;
/// A double keeps any number of this many digits.
const DOUBLE_DIGITS: u32 = 15;
/// The digits before the point that inferred decimals are given room for.
const WHOLE_DIGITS: u8 = 16;

#[derive(Clone, Default)]
pub struct Guess {
    ty: Option<Type>,
    whole: u32,
    scale: u32,
    /// Some number has digits that a double would lose.
    beyond_double: bool,
    /// The message about the first `NaN` or infinity. They are numbers only among numbers.
    non_finite: Option<String>,
    /// The first date or timestamp without an offset, and the first with one, each after its place.
    moments: [Option<String>; 2],
    /// The messages about the first stray cell, and the first that may be a number or a date in another notation.
    doubts: [Option<String>; 3],
}

impl Guess {
    /// For a column whose source states its type.
    pub fn of(ty: Type, place: impl FnOnce() -> String) -> Guess {
        let (whole, scale) = match ty {
            Type::TinyInt => (3, 0),
            Type::SmallInt => (5, 0),
            Type::Int => (10, 0),
            Type::BigInt => (19, 0),
            Type::Decimal { precision, scale } => ((precision - scale).into(), scale.into()),
            _ => (u8::MAX.into(), 0),
        };
        // An integer that a double would change is refused when it is read.
        let beyond_double = scale > 0 && whole + scale > DOUBLE_DIGITS;
        let mut guess = Guess { whole, scale, beyond_double, ..Guess::default() };
        guess.take(ty, place);
        guess
    }

    /// `place` names the cell, in case it is the one to report.
    #[inline]
    pub fn add(&mut self, cell: &Cell, notation: &Notation, place: impl FnOnce() -> String) {
        let text = cell.text.trim_ascii();
        if cell.form == Form::Json && text.starts_with(['[', '{']) {
            return self.widen(Type::Json);
        }
        if matches!(self.ty, Some(Type::Text | Type::Json)) || text.is_empty() || notation.marks_null(text) {
            return;
        }
        let ty = match cell.form {
            Form::JsonString => notation.worded(text).filter(|ty| *ty != Type::Boolean),
            Form::Json if text.contains(['e', 'E']) && !text.ends_with('e') => self.number(&with_signed_exponent(text)),
            _ => notation.number(text).and_then(|number| self.number(&number)).or_else(|| notation.worded(text)),
        };
        match ty {
            Some(ty) => self.take(ty, || format!("{}: {}", place(), shown(text))),
            None if matches!(cell.form, Form::JsonString | Form::Json) => match notation.lookalike(text) {
                Some(kind @ (Lookalike::Date | Lookalike::Impossible)) => self.doubt(kind, text, place),
                _ => self.widen(Type::Text),
            },
            None if text.parse::<f64>().is_ok() && !text.contains(|c: char| c.is_ascii_digit()) => {
                self.non_finite.get_or_insert_with(|| message(Lookalike::Null, text, place()));
            }
            None => match notation.lookalike(text) {
                Some(kind) => self.doubt(kind, text, place),
                None => self.widen(Type::Text),
            },
        }
    }

    #[inline]
    fn take(&mut self, ty: Type, what: impl FnOnce() -> String) {
        if is_dated(ty) {
            self.moments[usize::from(ty == Type::TimestampTz)].get_or_insert_with(what);
        }
        self.widen(ty);
    }

    fn doubt(&mut self, kind: Lookalike, text: &str, place: impl FnOnce() -> String) {
        let slot = match kind {
            Lookalike::Null | Lookalike::Total | Lookalike::Negative | Lookalike::Impossible => 0,
            Lookalike::Number => 1,
            Lookalike::Date => 2,
        };
        self.doubts[slot].get_or_insert_with(|| message(kind, text, place()));
    }

    fn number(&mut self, text: &str) -> Option<Type> {
        let Digits { whole, scale, exponent } = Digits::of(text)?;
        (self.whole, self.scale) = (self.whole.max(whole), self.scale.max(scale));
        let fits_double = whole + scale <= DOUBLE_DIGITS
            || matches!(Value::parse(text, Type::Double), Ok(Value::Double(double)) if keeps_digits(text, double));
        self.beyond_double |= !fits_double;
        Some(if exponent || scale > LONGEST_EXACT_FRACTION {
            Type::Double
        } else if scale == 0 && (whole < 19 || text.parse::<i64>().is_ok()) {
            Type::BigInt
        } else {
            DECIMAL
        })
    }

    #[inline]
    fn widen(&mut self, next: Type) {
        let seen = self.ty.unwrap_or(next);
        self.ty = Some(match (seen, next) {
            _ if seen == next => seen,
            _ if seen.is_integer() && next.is_integer() => std::cmp::max_by_key(seen, next, |ty| ty.size()),
            _ if seen.is_number() && next.is_number() => match seen.is_float() || next.is_float() {
                true => Type::Double,
                false => DECIMAL,
            },
            (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Type::Timestamp,
            _ if is_dated(seen) && is_dated(next) => Type::TimestampTz,
            (Type::Json, _) | (_, Type::Json) => Type::Json,
            _ => Type::Text,
        });
    }

    /// Takes in the guess about later rows.
    pub fn merge(&mut self, later: Guess) {
        later.ty.into_iter().for_each(|ty| self.widen(ty));
        (self.whole, self.scale) = (self.whole.max(later.whole), self.scale.max(later.scale));
        self.beyond_double |= later.beyond_double;
        let firsts = self.doubts.iter_mut().chain(&mut self.moments).chain([&mut self.non_finite]);
        for (first, later) in firsts.zip(later.doubts.into_iter().chain(later.moments).chain([later.non_finite])) {
            *first = first.take().or(later);
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubts.iter().any(Option::is_some)
    }

    /// The type, or an error if the column would be text only because of how its values are written.
    pub fn finish(self) -> Result<Type> {
        let doubt = match &self.doubts {
            [None, None, None] => match (self.ty, &self.moments, &self.non_finite) {
                (Some(Type::TimestampTz), [Some(local), Some(zoned)], _) => &format!(
                    "{local} has no offset, but {zoned} has one; declare the column TIMESTAMPTZ to read a time \
                     without an offset as UTC"
                ),
                (Some(ty), _, Some(stray)) if is_dated(ty) || ty == Type::Time => stray,
                _ => return Ok(self.settled()),
            },
            [_, Some(number), None] if self.ty.is_none_or(Type::is_number) => number,
            [_, None, Some(date)] if self.ty.is_none_or(is_dated) => date,
            [Some(stray), None, None] if self.ty.is_some_and(|ty| ty != Type::Text) => stray,
            _ => return Ok(Type::Text),
        };
        Err(SqlState::BAD_FILE.error(format!("{doubt}, or declare the column VARCHAR to keep it as text")))
    }

    fn settled(&self) -> Type {
        let digits = u8::try_from(self.whole + self.scale).ok().filter(|digits| *digits <= MAX_PRECISION);
        let exact = digits
            .filter(|_| self.non_finite.is_none())
            .map(|precision| Type::Decimal { precision, scale: self.scale as u8 });
        let double = (!self.beyond_double).then_some(Type::Double);
        let ty = match self.ty {
            Some(Type::Double) => double.or(exact),
            Some(DECIMAL) => exact.or(double.filter(|_| self.scale > 0)),
            Some(ty) if self.non_finite.is_some() => double.filter(|_| ty.is_number()),
            other => other,
        };
        ty.unwrap_or(Type::Text)
    }
}

/// The columns of some surveys, in the order in which they first come.
pub fn merged(surveys: impl IntoIterator<Item = (String, Guess)>) -> Vec<(String, Guess)> {
    let (mut guesses, mut places) = (Vec::<(String, Guess)>::new(), HashMap::<String, usize>::new());
    for (name, guess) in surveys {
        match places.entry(fold(&name)) {
            Entry::Occupied(place) => guesses[*place.get()].1.merge(guess),
            Entry::Vacant(place) => {
                place.insert(guesses.len());
                guesses.push((name, guess));
            }
        }
    }
    guesses
}

/// A type that was inferred from today's values, with room for tomorrow's.
pub fn roomy(ty: Type) -> Type {
    match ty {
        Type::Decimal { precision, scale } => {
            Type::Decimal { precision: precision.max(WHOLE_DIGITS + scale).min(MAX_PRECISION), scale }
        }
        _ if ty.is_integer() => Type::BigInt,
        _ => ty,
    }
}

fn message(kind: Lookalike, text: &str, place: String) -> String {
    let what = match kind {
        Lookalike::Null | Lookalike::Total | Lookalike::Negative => "stands among values that are not text",
        Lookalike::Impossible => "is a date or a time that does not exist",
        Lookalike::Number => "may be a number",
        Lookalike::Date => "may be a date",
    };
    format!("{place}: {} {what}; {}", shown(text), kind.advice(text))
}

/// In JSON `1e3` is a number, though elsewhere it may be a code.
fn with_signed_exponent(number: &str) -> String {
    number.to_lowercase().replace('e', "e+").replace("++", "+").replace("+-", "-")
}
