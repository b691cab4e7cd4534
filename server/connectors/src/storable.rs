//! Whether a source's column keeps a value exactly, and the form in which it is sent there.

use keyway_protocol::{Column, Result, SqlState, Type, Value};

use crate::cells::{Builder, Notation, shown};
use crate::dialect::Dialect;
use crate::select::Table;

/// The digits that survive a double, which is what SQLite makes of any number with a point.
const DOUBLE_DIGITS: usize = 15;

impl Table {
    /// A value for the column at some place. It is an error if the source would round, cut or reinterpret it.
    pub fn storable<'a>(&self, place: usize, value: Value<'a>) -> Result<Value<'a>> {
        let own = &self.description.columns[place];
        let is_sqlite = self.description.dialect == Some(Dialect::Sqlite);
        let has = |parts: &[&str]| parts.iter().any(|part| own.native.contains(part));
        let loss = |value: &Value, what: &str| {
            let (name, value) = (&own.column.name, shown(&value.to_string()));
            SqlState::OUT_OF_RANGE.error(format!("column {name:?} is {}, and would {what} {value}", own.native))
        };
        if !own.readable {
            return Err(SqlState::NOT_SUPPORTED.error(format!("a column of type {} cannot be written", own.native)));
        }
        // SQLite's rules of affinity, by which a column makes numbers of whatever looks like one.
        let makes_numbers =
            is_sqlite && (has(&["int"]) || !own.native.is_empty() && !has(&["char", "clob", "text", "blob", "any"]));
        let is_guessed = own.column.ty == Type::Text && makes_numbers;
        let value = if is_guessed { value } else { converted(value, &own.column)? };
        if makes_numbers && !survives_as_number(&value) || is_beyond(self.description.dialect, &value) {
            return Err(loss(&value, "change"));
        }
        let Some(places) = own.places else { return Ok(value) };
        let is_whole = |micros: i64| micros % 10i64.pow(6u32.saturating_sub(places.into())) == 0;
        let is_short = |digits: String| digits.split_once('.').is_none_or(|(_, rest)| rest.len() <= places.into());
        let is_kept = match value {
            Value::Time(micros) | Value::Timestamp(micros) | Value::TimestampTz(micros) => is_whole(micros),
            Value::Interval(interval) => is_whole(interval.nanos / 1000),
            Value::Real(number) => is_short(number.to_string()),
            Value::Double(number) => is_short(number.to_string()),
            _ => true,
        };
        if is_kept { Ok(value) } else { Err(loss(&value, "round")) }
    }
}

fn converted<'a>(value: Value<'a>, column: &Column) -> Result<Value<'a>> {
    let fits = |length: usize| column.width.is_none_or(|width| length <= width as usize);
    Ok(match (value, column.ty) {
        (Value::Null, _) => Value::Null,
        (Value::Text(text), Type::Text | Type::Json) if fits(text.len()) => Value::Text(text),
        (Value::Int(n), Type::Int | Type::BigInt) => Value::Int(n),
        (Value::Decimal(n), Type::Decimal { precision, scale }) if n.scale == scale && n.precision() <= precision => {
            n.into()
        }
        (Value::Boolean(truth), ty) if ty.is_integer() => Value::Int(truth.into()),
        // Sessions with sources are in UTC.
        (Value::TimestampTz(micros), Type::Timestamp) => Value::Timestamp(micros),
        (Value::Timestamp(micros), Type::TimestampTz) => Value::TimestampTz(micros),
        (Value::Uuid(bytes), Type::Binary) if fits(bytes.len()) => bytes.to_vec().into(),
        (value, ty) if value.ty() == Some(ty) && column.width.is_none() => value,
        (value, _) => {
            let notation = Notation::plain(false);
            let mut builder = Builder::new(column, &notation, 1);
            builder.push_value(&value)?;
            Value::from_arrow(&builder.finish(), 0).expect("a builder makes Keyway's types").into_owned()
        }
    })
}

/// MySQL makes -0 a 0, and the time 24:00 is not read back from a server.
fn is_beyond(dialect: Option<Dialect>, value: &Value) -> bool {
    match (dialect, value) {
        (Some(Dialect::MySql), Value::Real(number)) => *number == 0.0 && number.is_sign_negative(),
        (Some(Dialect::MySql), Value::Double(number)) => *number == 0.0 && number.is_sign_negative(),
        (Some(Dialect::MySql | Dialect::Postgres), Value::Time(micros)) => *micros == Value::MICROS_PER_DAY,
        _ => false,
    }
}

fn survives_as_number(value: &Value) -> bool {
    match value {
        Value::Decimal(number) if number.scale == 0 && i64::try_from(number.unscaled).is_ok() => true,
        Value::Decimal(number) => {
            number.unscaled.unsigned_abs().to_string().trim_end_matches('0').len() <= DOUBLE_DIGITS
        }
        Value::Text(text) => match (text.parse::<i64>(), text.trim().parse::<f64>()) {
            (Ok(integer), _) => integer.to_string() == *text,
            (_, Ok(number)) if text.contains(|c: char| c.is_ascii_digit()) => {
                text.contains('.') && number.to_string() == *text
            }
            _ => true,
        },
        _ => true,
    }
}
