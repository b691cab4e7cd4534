//! Turns the Arrow arrays of a typed source into a table's columns, without losing or changing a value.

mod json;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    ArrowNativeType, DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, TimeUnit,
};
use keyway_protocol::{Column, Error, Result, SqlState, Type, Value};

use crate::cells::{Builder, Cell, Form, Notation};

/// A refusal, with the row of the array where one is to blame.
pub struct Refusal {
    pub row: Option<usize>,
    pub error: Error,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Refusal { row: None, error }
    }
}

/// An array whose values are of type `own`, as `column` holds them.
pub fn conform(array: &ArrayRef, own: Type, column: &Column, round: bool) -> Result<ArrayRef, Refusal> {
    let array = normalise(array, own, round).map_err(|refusal| refusal.in_column(&column.name))?;
    if let Some(array) = cast_exactly(&array, own, column.ty).filter(|array| obeys(array, column)) {
        return Ok(array);
    }
    // Every other change of type goes through text, whose reader knows what would be lost and how to say so.
    let notation = Notation::plain(round);
    let mut builder = Builder::new(column, &notation, array.len());
    let array = if own == Type::Binary && column.ty == Type::Text { as_text(&array, column)? } else { array };
    let worded = column.ty == Type::Json && !own.is_number() && !matches!(own, Type::Boolean | Type::Text | Type::Json);
    for row in 0..array.len() {
        let cell = match Value::from_arrow(&array, row).expect("the array is normalised") {
            Value::Null => Cell::NULL,
            value => Cell::new(value.to_string(), if worded { Form::JsonString } else { Form::Quoted }),
        };
        builder.push(&cell).map_err(|error| Refusal { row: Some(row), error })?;
    }
    Ok(builder.finish())
}

impl Refusal {
    pub fn in_column(self, name: &str) -> Refusal {
        Refusal { error: self.error.context(format_args!("column {name:?}")), ..self }
    }

    /// Turns the refusal of an item or a field into that of the list, map or struct that holds it.
    pub fn within(self, parent: &ArrayRef) -> Refusal {
        let row = |item: usize| match parent.data_type() {
            DataType::Struct(_) => Some(item),
            DataType::FixedSizeList(_, size) => item.checked_div(*size as usize),
            DataType::List(_) => holder(parent.as_list::<i32>().offsets(), item),
            DataType::LargeList(_) => holder(parent.as_list::<i64>().offsets(), item),
            DataType::Map(..) => holder(parent.as_map().offsets(), item),
            _ => None,
        };
        Refusal { row: self.row.and_then(row), ..self }
    }

    /// For a time whose `nanos` past the microsecond are not zero.
    pub fn finer_than_micros(row: usize, value: Value, nanos: i64) -> Refusal {
        let message = format!("{value} and {nanos} ns is finer than a microsecond; set round = true to round it");
        Refusal { row: Some(row), error: SqlState::OUT_OF_RANGE.error(message) }
    }
}

/// The list that an item is in, unless that was sliced off.
fn holder<O: ArrowNativeType>(offsets: &[O], item: usize) -> Option<usize> {
    offsets.windows(2).position(|ends| (ends[0].as_usize()..ends[1].as_usize()).contains(&item))
}

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
        .map_err(|error| SqlState::OUT_OF_RANGE.error(error.to_string()))
}

fn as_text(bytes: &ArrayRef, column: &Column) -> Result<ArrayRef, Refusal> {
    cast(bytes, &DataType::Utf8).map_err(|_| {
        let not_text = |value: Option<&[u8]>| value.is_some_and(|value| std::str::from_utf8(value).is_err());
        let error = SqlState::INVALID_TEXT.error("the bytes are not UTF-8; declare the column BYTEA");
        Refusal { row: bytes.as_binary::<i32>().iter().position(not_text), error }.in_column(&column.name)
    })
}

/// Arrow's cast, where it either keeps every value or fails.
fn cast_exactly(array: &ArrayRef, from: Type, to: Type) -> Option<ArrayRef> {
    let exact = match (from, to) {
        (Type::Decimal { scale: from, .. }, Type::Decimal { scale: to, .. }) => from <= to,
        (Type::Json | Type::Binary, Type::Text) | (Type::Text | Type::Uuid, Type::Binary) => true,
        (Type::Binary, Type::Uuid) => true,
        _ => from == to || (from.is_integer() && to.is_number() && !to.is_float()),
    };
    exact.then(|| cast(array, &to.to_arrow()).ok())?
}

/// Whether no value breaks `NOT NULL` or the declared width.
fn obeys(array: &ArrayRef, column: &Column) -> bool {
    let fits = |width: usize| match array.as_string_opt::<i32>() {
        Some(texts) => texts.iter().flatten().all(|text| text.len() <= width || text.chars().count() <= width),
        None => array.as_binary::<i32>().iter().flatten().all(|bytes| bytes.len() <= width),
    };
    (column.nullable || array.null_count() == 0) && column.width.is_none_or(|width| fits(width as usize))
}

/// The same values in the one Arrow type that stands for `ty`.
fn normalise(array: &ArrayRef, ty: Type, round: bool) -> Result<ArrayRef, Refusal> {
    let target = ty.to_arrow();
    Ok(match array.data_type() {
        DataType::Dictionary(_, values) => normalise(&cast(array, values)?, ty, round)?,
        nested if nested.is_nested() => json::to_text(array, round)?,
        DataType::Timestamp(unit, _) | DataType::Time64(unit) => {
            let counts = cast(array, &DataType::Int64)?;
            let counts = counts.as_primitive::<Int64Type>();
            let micros: Int64Array = match unit {
                TimeUnit::Nanosecond => counts.unary(|nanos| nanos.div_euclid(1000) + nanos.rem_euclid(1000) / 500),
                _ => counts.try_unary(|count| scaled(count, 1_000_000 / per_second(*unit)))?,
            };
            let finer = |nanos: Option<i64>| nanos.is_some_and(|nanos| nanos % 1000 != 0);
            if *unit == TimeUnit::Nanosecond
                && !round
                && let Some(row) = counts.iter().position(finer)
            {
                let (micros, nanos) = (counts.value(row).div_euclid(1000), counts.value(row).rem_euclid(1000));
                let value = if ty == Type::Time { Value::Time(micros) } else { Value::Timestamp(micros) };
                return Err(Refusal::finer_than_micros(row, value, nanos));
            }
            cast(&micros, &target)?
        }
        DataType::Duration(unit) => {
            let nanos = |count| scaled(count, 1_000_000_000 / per_second(*unit));
            let counts = cast(array, &DataType::Int64)?;
            let interval = |count| Ok::<_, Error>(IntervalMonthDayNano::new(0, 0, nanos(count)?));
            Arc::new(counts.as_primitive::<Int64Type>().try_unary::<_, IntervalMonthDayNanoType, _>(interval)?)
        }
        _ => cast(array, &target)?,
    })
}

fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

fn scaled(count: i64, factor: i64) -> Result<i64> {
    count
        .checked_mul(factor)
        .ok_or_else(|| SqlState::DATETIME_OVERFLOW.error(format!("the time {count} is out of range")))
}
