//! Builds one column's array from cells, and refuses any cell that the column would change.

mod values;

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BinaryBuilder, BooleanBuilder, NullBufferBuilder, StringBuilder, make_array};
use arrow::buffer::MutableBuffer;
use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use keyway_protocol::{Column, Decimal, Error, Result, SqlState, Type, Value};
use serde::de::IgnoredAny;

use super::notation::{Lookalike, is_dated};
use super::number::{is_grouped, keeps_digits};
use super::{Cell, Form, Notation, shown};

const ROUNDING: &str = "; set round = true to round it";

pub struct Builder<'a> {
    column: &'a Column,
    notation: &'a Notation,
    values: Values,
}

enum Values {
    Text(StringBuilder),
    Binary(BinaryBuilder),
    Boolean(BooleanBuilder),
    Fixed { bytes: MutableBuffer, nulls: NullBufferBuilder, size: usize },
}

impl<'a> Builder<'a> {
    pub fn new(column: &'a Column, notation: &'a Notation, rows: usize) -> Self {
        let values = match (column.ty, column.ty.size()) {
            (_, Some(size)) => {
                Values::Fixed { bytes: MutableBuffer::new(rows * size), nulls: NullBufferBuilder::new(rows), size }
            }
            (Type::Boolean, _) => Values::Boolean(BooleanBuilder::with_capacity(rows)),
            (Type::Binary, _) => Values::Binary(BinaryBuilder::with_capacity(rows, rows)),
            _ => Values::Text(StringBuilder::with_capacity(rows, rows * 8)),
        };
        Builder { column, notation, values }
    }

    /// An error names the column and the value, and leaves the place to the caller.
    #[inline]
    pub fn push(&mut self, cell: &Cell) -> Result<()> {
        self.push_in(self.notation, cell)
    }

    /// For a cell that is not written as the others are.
    #[inline]
    pub fn push_in(&mut self, notation: &Notation, cell: &Cell) -> Result<()> {
        self.append(notation, cell).map_err(|error| error.context(format_args!("column {:?}", self.column.name)))
    }

    #[inline]
    fn append(&mut self, notation: &Notation, cell: &Cell) -> Result<()> {
        let (column, text) = (self.column, &*cell.text);
        let absent = |text: &str| text.is_empty() || notation.marks_null(text);
        let is_kept = || notation.keeps_empty_text && column.ty == Type::Text && !notation.marks_null(text);
        if cell.form == Form::Bare && absent(text) && !is_kept() {
            return self.null();
        }
        match &mut self.values {
            Values::Text(values) if column.ty == Type::Text => {
                if column.width.is_some_and(|width| text.len() > width as usize) {
                    check_width(column, text.chars().count(), "characters", text)?;
                }
                values.append_value(text);
            }
            Values::Text(values) if cell.form == Form::JsonString => {
                values.append_value(serde_json::Value::from(text).to_string());
            }
            Values::Binary(values) => {
                let Ok(Value::Binary(bytes)) = Value::parse(text, Type::Binary) else { return Err(self.invalid(text)) };
                check_width(column, bytes.len(), "bytes", text)?;
                values.append_value(bytes);
            }
            _ if absent(text.trim_ascii()) => return self.null(),
            Values::Text(values) => match cell.form == Form::Json || serde_json::from_str::<IgnoredAny>(text).is_ok() {
                true => values.append_value(text),
                false => return Err(self.invalid(text)),
            },
            Values::Boolean(values) => match Value::parse(text, Type::Boolean) {
                Ok(value) => values.append_value(value == Value::Boolean(true)),
                Err(_) => return Err(self.invalid(text)),
            },
            Values::Fixed { bytes, nulls, .. } => match fixed(text.trim_ascii(), column.ty, notation, bytes) {
                Ok(()) => nulls.append_non_null(),
                Err(fault) => return Err(self.refusal(fault, text)),
            },
        }
        Ok(())
    }

    fn null(&mut self) -> Result<()> {
        if !self.column.nullable {
            return Err(SqlState::NULL_NOT_ALLOWED.error("there is no value, and the column is NOT NULL"));
        }
        match &mut self.values {
            Values::Text(values) => values.append_null(),
            Values::Binary(values) => values.append_null(),
            Values::Boolean(values) => values.append_null(),
            Values::Fixed { bytes, nulls, size } => {
                bytes.extend_zeros(*size);
                nulls.append_null();
            }
        }
        Ok(())
    }

    pub fn finish(self) -> ArrayRef {
        let mut array: ArrayRef = match self.values {
            Values::Text(mut values) => Arc::new(values.finish()),
            Values::Binary(mut values) => Arc::new(values.finish()),
            Values::Boolean(mut values) => Arc::new(values.finish()),
            Values::Fixed { bytes, mut nulls, size } => {
                let data = ArrayData::builder(self.column.ty.to_arrow()).len(bytes.len() / size).nulls(nulls.finish());
                make_array(data.add_buffer(bytes.into()).build().expect("each value has its type's size"))
            }
        };
        arrow::array::Array::shrink_to_fit(&mut array);
        array
    }

    #[cold]
    fn invalid(&self, text: &str) -> Error {
        let ty = self.column.ty;
        let (lookalike, is_moment) = (self.notation.lookalike(text.trim_ascii()), is_dated(ty) || ty == Type::Time);
        let advice = match lookalike {
            _ if !self.notation.has_options => None,
            // It is a number as it stands, and only no integer.
            Some(Lookalike::Number)
                if self.notation.number(text).is_some_and(|it| it.parse::<f64>().is_ok()) && !is_grouped(text, '.') =>
            {
                None
            }
            Some(Lookalike::Number | Lookalike::Negative) if !ty.is_number() => None,
            Some(Lookalike::Date) if !is_dated(ty) => None,
            None if is_dated(ty) => Some("write dates as 2024-01-31, or set date_format".into()),
            other => other.map(|lookalike| lookalike.advice(text.trim_ascii())),
        };
        let state = match lookalike {
            _ if !is_moment => SqlState::INVALID_TEXT,
            Some(Lookalike::Impossible) => SqlState::DATETIME_OVERFLOW,
            _ => SqlState::INVALID_DATETIME,
        };
        let advice = advice.map(|advice| format!("; {advice}")).unwrap_or_default();
        state.error(format!("{} is not a valid {ty}{advice}", shown(text)))
    }

    #[cold]
    fn refusal(&self, fault: Fault, text: &str) -> Error {
        let (ty, value) = (self.column.ty, shown(text));
        SqlState::OUT_OF_RANGE.error(match fault {
            Fault::Invalid => return self.invalid(text),
            Fault::TooLarge => format!("{value} is out of range for {ty}"),
            Fault::TooFine => format!("{value} has more digits than {ty} keeps{ROUNDING}"),
            Fault::Loses(what, other) => format!("{value} would lose {what} as {ty}; declare the column {other}"),
        })
    }
}

fn check_width(column: &Column, length: usize, unit: &str, text: &str) -> Result<()> {
    match column.width.filter(|width| length > *width as usize) {
        Some(width) => {
            Err(SqlState::TEXT_TOO_LONG.error(format!("{} has {length} {unit}, and {width} are declared", shown(text))))
        }
        None => Ok(()),
    }
}

enum Fault {
    Invalid,
    TooLarge,
    TooFine,
    /// What would be lost, and a type that keeps it.
    Loses(&'static str, &'static str),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        if error.state() == SqlState::OUT_OF_RANGE { Fault::TooLarge } else { Fault::Invalid }
    }
}

/// Appends a value of a type whose values all have one size.
#[inline]
fn fixed(text: &str, ty: Type, notation: &Notation, out: &mut MutableBuffer) -> Result<(), Fault> {
    let number = || notation.number(text).ok_or(Fault::Invalid);
    match ty {
        Type::TinyInt => out.push(integer::<i8>(text, notation)?),
        Type::SmallInt => out.push(integer::<i16>(text, notation)?),
        Type::Int => out.push(integer::<i32>(text, notation)?),
        Type::BigInt => out.push(integer::<i64>(text, notation)?),
        Type::Decimal { precision, scale } => out.push(decimal(&number()?, precision, scale, notation.round)?),
        Type::Interval => out.push(parse_interval_month_day_nano(text).or_else(|_| clock_interval(text))?),
        _ => {
            let text = if ty.is_float() { number()? } else { notation.moment(text) };
            let value = Value::parse(&text, ty)?;
            check_whole(&text, &value, notation.round)?;
            match value {
                Value::Real(value) => out.push(value),
                Value::Double(value) => out.push(value),
                Value::Date(day) => out.push(day),
                Value::Time(micros) | Value::Timestamp(micros) | Value::TimestampTz(micros) => out.push(micros),
                Value::Uuid(bytes) => out.extend_from_slice(&bytes),
                _ => return Err(Fault::Invalid),
            }
        }
    }
    Ok(())
}

/// Also takes `12.0` and `1e3`, as spreadsheets and data frames write integers.
#[inline]
fn integer<T: std::str::FromStr + TryFrom<i128>>(text: &str, notation: &Notation) -> Result<T, Fault> {
    text.parse().or_else(|_| match notation.number(text).ok_or(Fault::Invalid)?.parse::<Decimal>()?.floor(0) {
        Some((whole, true)) => T::try_from(whole).map_err(|_| Fault::TooLarge),
        _ => Err(Fault::Invalid),
    })
}

fn decimal(text: &str, precision: u8, scale: u8, round: bool) -> Result<i128, Fault> {
    let mut number = text.parse::<Decimal>()?;
    if number.scale != scale {
        if !round && number.scale > scale && matches!(number.floor(scale), Some((_, false))) {
            return Err(Fault::TooFine);
        }
        number = number.round(scale).ok_or(Fault::TooLarge)?;
    }
    if number.precision() <= precision { Ok(number.unscaled) } else { Err(Fault::TooLarge) }
}

/// An interval that ends in a time of day, as PostgreSQL and Keyway print them: `3 days -04:05:06`.
fn clock_interval(text: &str) -> Result<arrow::datatypes::IntervalMonthDayNano, Fault> {
    let (calendar, clock) = text.rsplit_once(' ').unwrap_or(("", text));
    let sign = if clock.starts_with('-') { "-" } else { "" };
    let units = clock.trim_start_matches(['-', '+']).splitn(3, ':').zip(["hours", "minutes", "seconds"]);
    let spelled = String::from_iter(units.map(|(count, unit)| format!(" {sign}{count} {unit}")));
    let interval = parse_interval_month_day_nano(format!("{calendar}{spelled}").trim_start());
    interval.ok().filter(|_| clock.contains(':')).ok_or(Fault::Invalid)
}

/// Refuses a value that holds less than its text says, as SQL's own reading of text allows.
#[inline]
fn check_whole(text: &str, value: &Value, round: bool) -> Result<(), Fault> {
    let is_integer = || !text.contains(['.', 'e', 'E']);
    let instant = || Value::parse(text, Type::TimestampTz);
    let finer_than_micros = || {
        let fraction = text.split_once('.').unwrap_or_default().1;
        fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0')
    };
    match *value {
        Value::Real(real) if text.len() > 7 && is_integer() && real.is_finite() && !keeps_digits(text, real) => {
            Err(Fault::Loses("digits", "BIGINT or DECIMAL"))
        }
        Value::Double(double) if text.len() > 15 && is_integer() && !keeps_digits(text, double) => {
            Err(Fault::Loses("digits", "BIGINT or DECIMAL"))
        }
        Value::Date(day)
            if text.len() > 10 && instant()? != Value::TimestampTz(i64::from(day) * Value::MICROS_PER_DAY) =>
        {
            Err(Fault::Loses("its time", "TIMESTAMP"))
        }
        Value::Timestamp(local) if ends_in_offset(text) && instant()? != Value::TimestampTz(local) => {
            Err(Fault::Loses("its offset", "TIMESTAMPTZ"))
        }
        Value::Time(_) if text.contains(['-', '+']) => Err(Fault::Loses("its date or offset", "TIMESTAMP or VARCHAR")),
        Value::Time(_) | Value::Timestamp(_) | Value::TimestampTz(_) if !round && finer_than_micros() => {
            Err(Fault::TooFine)
        }
        _ => Ok(()),
    }
}

fn ends_in_offset(timestamp: &str) -> bool {
    timestamp.bytes().skip(10).any(|c| c == b'+' || c == b'-')
}
