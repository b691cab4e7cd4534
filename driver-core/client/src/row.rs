//! A result's columns, and its rows as Rust values.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use arrow_schema::SchemaRef;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use keyway_protocol::batch::Batch;
use keyway_protocol::frame::read_columns;
use keyway_protocol::{Column, Decimal, Error, Interval, Result, SqlState, Value, same_name};

/// The columns of a result, which it derefs to.
#[derive(Debug, Default)]
pub struct Columns {
    id: u64,
    columns: Vec<Column>,
    schema: OnceLock<SchemaRef>,
}

impl Columns {
    pub(crate) fn read(encoded: &[u8]) -> Result<Columns> {
        // A keyed hash, so that it is the same from every node. 0 stands for no columns.
        static KEY: OnceLock<RandomState> = OnceLock::new();
        let id = KEY.get_or_init(RandomState::new).hash_one(encoded).max(1);
        Ok(Columns { id, columns: read_columns(encoded)?, schema: OnceLock::new() })
    }

    pub(crate) fn none() -> Arc<Columns> {
        // Not a shared static, which a driver would leak each time it is unloaded.
        Arc::default()
    }

    /// Results with the same id have the same columns, so a driver can keep what it derives from them.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.get_or_init(|| keyway_protocol::schema(&self.columns)).clone()
    }
}

impl Deref for Columns {
    type Target = [Column];

    fn deref(&self) -> &[Column] {
        &self.columns
    }
}

/// Names a column: by its place from 0, or by its label without regard to case.
pub trait ColumnIndex {
    fn find(&self, columns: &[Column]) -> Result<usize>;
}

impl ColumnIndex for usize {
    #[inline]
    fn find(&self, columns: &[Column]) -> Result<usize> {
        let missing = || SqlState::INVALID_INDEX.error(format!("no column {self} among {}", columns.len()));
        (*self < columns.len()).then_some(*self).ok_or_else(missing)
    }
}

impl ColumnIndex for &str {
    fn find(&self, columns: &[Column]) -> Result<usize> {
        let exact = columns.iter().position(|column| column.name == *self);
        let found = exact.or_else(|| columns.iter().position(|column| same_name(&column.name, self)));
        found.ok_or_else(|| SqlState::UNKNOWN_COLUMN.error(format!("the result has no column {self:?}")))
    }
}

/// One row, borrowed from its result.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    columns: &'a [Column],
    batch: &'a Batch,
    row: usize,
}

impl<'a> Row<'a> {
    #[inline]
    pub(crate) fn new(columns: &'a [Column], batch: &'a Batch, row: usize) -> Self {
        Row { columns, batch, row }
    }

    #[inline]
    pub fn columns(&self) -> &'a [Column] {
        self.columns
    }

    /// A cell as a Rust type. Use `Option` where it may be NULL, and [`Value`] to take it as it is.
    #[inline]
    pub fn get<T: FromValue<'a>>(&self, column: impl ColumnIndex) -> Result<T> {
        let index = column.find(self.columns)?;
        let column = &self.columns[index];
        T::from_value(self.batch.column(index, column.ty)?.value(self.row)?)
            .map_err(|error| error.context(format_args!("column {:?}", column.name)))
    }

    pub fn values(&self) -> Result<Vec<Value<'a>>> {
        (0..self.columns.len()).map(|column| self.get(column)).collect()
    }
}

/// A Rust type that a cell can be read as. No conversion drops digits, except to a float.
pub trait FromValue<'a>: Sized {
    fn from_value(value: Value<'a>) -> Result<Self>;
}

impl<'a> FromValue<'a> for Value<'a> {
    #[inline]
    fn from_value(value: Value<'a>) -> Result<Self> {
        Ok(value)
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    #[inline]
    fn from_value(value: Value<'a>) -> Result<Self> {
        if matches!(value, Value::Null) { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

fn mismatch(value: &Value, target: &str) -> Error {
    match value.ty() {
        None => SqlState::NULL_NOT_ALLOWED.error(format!("NULL cannot be read as {target}; ask for an Option")),
        Some(ty) => SqlState::RESTRICTED_CONVERSION.error(format!("{ty} cannot be read as {target}")),
    }
}

/// Each arm gives `None` for a value that the target cannot hold.
macro_rules! from_value {
    ($($target:ty { $($pattern:pat => $converted:expr),* })*) => {$(
        impl<'a> FromValue<'a> for $target {
            #[inline]
            fn from_value(value: Value<'a>) -> Result<Self> {
                let converted = match &value {
                    $($pattern => $converted,)*
                    _ => return Err(mismatch(&value, stringify!($target))),
                };
                converted.ok_or_else(|| {
                    SqlState::OUT_OF_RANGE.error(format!("{value} does not fit {}", stringify!($target)))
                })
            }
        }
    )*};
}

macro_rules! integers {
    ($($target:ty),*) => {
        from_value! {$($target {
            Value::Int(n) => (*n).try_into().ok(),
            Value::BigInt(n) => (*n).try_into().ok(),
            Value::Decimal(n) => n.floor(0).filter(|(_, exact)| *exact).and_then(|(n, _)| n.try_into().ok())
        })*}
    };
}

integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

from_value! {
    bool { Value::Boolean(v) => Some(*v) }
    f32 { Value::Real(v) => Some(*v) }
    f64 {
        Value::Real(v) => Some((*v).into()),
        Value::Double(v) => Some(*v),
        n @ (Value::Int(_) | Value::BigInt(_) | Value::Decimal(_)) => n.exact_number().map(Decimal::to_f64)
    }
    Decimal { n @ (Value::Int(_) | Value::BigInt(_) | Value::Decimal(_)) => n.exact_number() }
    &'a str { Value::Text(Cow::Borrowed(text)) => Some(*text) }
    &'a [u8] { Value::Binary(Cow::Borrowed(bytes)) => Some(*bytes) }
    Vec<u8> { Value::Binary(bytes) => Some(bytes.to_vec()) }
    NaiveDate { Value::Date(day) => NaiveDate::from_epoch_days(*day) }
    NaiveTime {
        Value::Time(micros) => DateTime::from_timestamp_micros(*micros)
            .filter(|_| *micros < Value::MICROS_PER_DAY)
            .map(|time| time.time())
    }
    NaiveDateTime { Value::Timestamp(micros) => DateTime::from_timestamp_micros(*micros).map(|time| time.naive_utc()) }
    DateTime<Utc> { Value::TimestampTz(micros) => DateTime::from_timestamp_micros(*micros) }
    Interval { Value::Interval(v) => Some(*v) }
    uuid::Uuid { Value::Uuid(bytes) => Some(uuid::Uuid::from_bytes(*bytes)) }
}

/// Any value, in PostgreSQL's text form.
impl FromValue<'_> for String {
    #[inline]
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Null => Err(mismatch(&value, "String")),
            Value::Text(text) => Ok(text.into()),
            _ => Ok(value.to_string()),
        }
    }
}
