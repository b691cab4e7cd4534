//! Keyway's type for each of ODBC's, and the form in which values cross in each direction.

use arrow::buffer::MutableBuffer;
use keyway_protocol::{Column, MAX_PRECISION, Result, SqlState, Type, Value};

use super::calls::{Parameter, ResultColumn};
use super::codes::{Form, sql};
use super::product::Product;
use crate::{Comparing, SourceColumn};

/// SQL Server's own types.
const XML: i16 = -152;
const TIME_WITH_FRACTION: i16 = -154;
const TIMESTAMP_WITH_OFFSET: i16 = -155;

/// Longer values must be bound as of a long type.
const SHORT_BYTES: usize = 8000;

/// `None` if no type holds the column's values.
pub fn type_of(column: &ResultColumn, product: Product) -> Option<Type> {
    use Product::{MySql, Postgres, Sqlite};
    Some(match (column.sql_type, column.unsigned) {
        (sql::TINYINT | sql::SMALLINT | sql::INTEGER | sql::BIGINT, _) if product == Sqlite => Type::BigInt,
        (sql::BIT, _) => Type::Boolean,
        (sql::TINYINT, false) => Type::TinyInt,
        (sql::SMALLINT, false) | (sql::TINYINT, true) => Type::SmallInt,
        (sql::INTEGER, false) | (sql::SMALLINT, true) => Type::Int,
        (sql::BIGINT, false) | (sql::INTEGER, true) => Type::BigInt,
        (sql::BIGINT, true) => Type::Decimal { precision: 20, scale: 0 },
        // Exact numbers that some drivers offer only as floats.
        (sql::REAL | sql::FLOAT | sql::DOUBLE, _) if ["money", "number", "decfloat"].contains(&&*column.type_name) => {
            return None;
        }
        (sql::REAL, _) => Type::Real,
        (sql::FLOAT | sql::DOUBLE, _) => Type::Double,
        (sql::DECIMAL | sql::NUMERIC, _) => {
            let scale = u8::try_from(column.scale).ok().filter(|scale| *scale <= MAX_PRECISION)?;
            let stated = u8::try_from(column.size).ok().filter(|size| (scale.max(1)..=MAX_PRECISION).contains(size));
            Type::Decimal { precision: stated.unwrap_or(MAX_PRECISION), scale }
        }
        (sql::CHAR | sql::VARCHAR | sql::LONGVARCHAR | sql::WCHAR | sql::WVARCHAR | sql::WLONGVARCHAR | XML, _) => {
            Type::Text
        }
        (sql::BINARY | sql::VARBINARY | sql::LONGVARBINARY, _) => Type::Binary,
        (sql::DATE, _) => Type::Date,
        (sql::TIME | TIME_WITH_FRACTION, _) => Type::Time,
        // These sessions are in UTC.
        (sql::TIMESTAMP, _)
            if matches!((product, &*column.type_name), (Postgres, "timestamptz") | (MySql, "timestamp")) =>
        {
            Type::TimestampTz
        }
        (sql::TIMESTAMP, _) => Type::Timestamp,
        (TIMESTAMP_WITH_OFFSET, _) => Type::TimestampTz,
        (sql::GUID, _) => Type::Uuid,
        _ => return None,
    })
}

/// `typed` says that the database's integer columns hold nothing else.
pub fn describe(column: &ResultColumn, product: Product, typed: bool) -> SourceColumn {
    let Some(ty) = type_of(column, product) else { return SourceColumn::unreadable(&column.name, &column.type_name) };
    let is_plain_integer = ["tinyint", "smallint", "mediumint", "int", "integer", "bigint", "int2", "int4", "int8"]
        .into_iter()
        .chain(["serial", "bigserial", "int identity", "bigint identity"])
        .any(|name| name == column.type_name);
    let comparing = match (product, &*column.type_name) {
        _ if typed && ty.is_integer() && is_plain_integer && !column.unsigned => Comparing::Alike,
        // Elsewhere a value that the column's character set lacks can fail the statement.
        (Product::Postgres, "text" | "varchar") => Comparing::Loosely,
        _ => Comparing::Unknown,
    };
    let read_as = match (product, ty) {
        // The drivers turn infinite and zero dates into others, and drop eras and fractions.
        (Product::Postgres, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz) => {
            Some(("CAST(", " AS text)"))
        }
        (Product::MySql, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz) => Some(("CAST(", " AS CHAR)")),
        // This one would keep 15 digits.
        (Product::Sqlite, Type::Double) => Some(("nullif(quote(", "), 'NULL')")),
        _ => None,
    };
    let native = column.type_name.clone();
    let has_seconds = product != Product::Sqlite && matches!(ty, Type::Timestamp | Type::TimestampTz);
    let places = u8::try_from(column.scale).ok().filter(|_| has_seconds);
    SourceColumn { native, comparing, read_as, places, ..SourceColumn::new(Column::new(&column.name, ty)) }
}

/// One in which the driver has nothing to round or cut.
pub fn form(ty: Type, product: Product) -> Form {
    match ty {
        Type::Binary => Form::Bytes,
        Type::Text => Form::Utf16,
        // Any column may hold anything, of which the driver would make a zero or a NULL.
        _ if product == Product::Sqlite => Form::Utf16,
        Type::Real => Form::Real,
        Type::Double => Form::Double,
        _ if ty.is_integer() || ty == Type::Boolean => Form::Integer,
        _ => Form::Ascii,
    }
}

pub fn parameter(value: &Value, product: Product) -> Result<Parameter> {
    let of = |form, sql_type, size: usize, scale, bytes: &[u8]| {
        let mut buffer = MutableBuffer::new(bytes.len() + 8);
        buffer.extend_from_slice(bytes);
        Parameter { form, sql_type, size: size.max(1), scale, bytes: Some(buffer) }
    };
    let printed =
        |value: &Value, sql_type, size, scale| of(Form::Ascii, sql_type, size, scale, value.to_string().as_bytes());
    let literal = |value: &Value| printed(value, sql::VARCHAR, 128, 0);
    Ok(match *value {
        Value::Null => Parameter { bytes: None, ..literal(value) },
        Value::Boolean(truth) => printed(&Value::Int(truth.into()), sql::BIT, 1, 0),
        Value::Int(n) => of(Form::Integer, sql::BIGINT, 19, 0, &i64::from(n).to_ne_bytes()),
        Value::BigInt(n) => of(Form::Integer, sql::BIGINT, 19, 0, &n.to_ne_bytes()),
        Value::Real(x) => of(Form::Real, sql::REAL, 7, 0, &x.to_ne_bytes()),
        Value::Double(x) => of(Form::Double, sql::DOUBLE, 15, 0, &x.to_ne_bytes()),
        Value::Decimal(number) => printed(value, sql::DECIMAL, number.precision().into(), number.scale.into()),
        Value::Text(ref text) if text.contains('\0') && matches!(product, Product::Postgres | Product::Sqlite) => {
            return Err(SqlState::INVALID_TEXT.error("the ODBC driver would cut text at its zero character"));
        }
        Value::Text(ref text) => {
            let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_ne_bytes));
            let sql_type = if bytes.len() > SHORT_BYTES { sql::WLONGVARCHAR } else { sql::WVARCHAR };
            of(Form::Utf16, sql_type, bytes.len() / 2, 0, &bytes)
        }
        Value::Binary(ref bytes) => {
            let sql_type = if bytes.len() > SHORT_BYTES { sql::LONGVARBINARY } else { sql::VARBINARY };
            of(Form::Bytes, sql_type, bytes.len(), 0, bytes)
        }
        // The recognised databases read a literal themselves, where their drivers might drop a fraction.
        Value::Date(_) if product == Product::Other => printed(value, sql::DATE, 10, 0),
        Value::Timestamp(_) if product == Product::Other => printed(value, sql::TIMESTAMP, 26, 6),
        Value::TimestampTz(micros) if product == Product::MySql => literal(&Value::Timestamp(micros)),
        Value::TimestampTz(micros) => literal(&format!("{}+00:00", Value::Timestamp(micros)).into()),
        _ => literal(value),
    })
}
