//! SQL types and columns, and the one Arrow type that holds each.

use std::fmt;
use std::sync::Arc;

use arrow_schema::{DataType, Field, IntervalUnit, Schema, SchemaRef, TimeUnit};
use serde::{Deserialize, Serialize};

/// The most digits that a decimal holds.
pub const MAX_PRECISION: u8 = 38;

/// The zone of every Arrow timestamp that stands for an instant.
pub const UTC: &str = "+00:00";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Real,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Text,
    Binary,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
    Uuid,
    /// Text that holds JSON: the form that lists and structs take.
    Json,
}

impl Type {
    pub fn to_arrow(self) -> DataType {
        match self {
            Type::Boolean => DataType::Boolean,
            Type::TinyInt => DataType::Int8,
            Type::SmallInt => DataType::Int16,
            Type::Int => DataType::Int32,
            Type::BigInt => DataType::Int64,
            Type::Real => DataType::Float32,
            Type::Double => DataType::Float64,
            Type::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Type::Text | Type::Json => DataType::Utf8,
            Type::Binary => DataType::Binary,
            Type::Date => DataType::Date32,
            Type::Time => DataType::Time64(TimeUnit::Microsecond),
            Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Type::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
            Type::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Type::Uuid => DataType::FixedSizeBinary(16),
        }
    }

    /// The type that holds the values of an Arrow type. Unsigned integers are widened.
    pub fn from_arrow(arrow: &DataType) -> Option<Type> {
        use DataType::*;
        Some(match arrow {
            Boolean => Type::Boolean,
            Int8 => Type::TinyInt,
            Int16 | UInt8 => Type::SmallInt,
            Int32 | UInt16 => Type::Int,
            Int64 | UInt32 => Type::BigInt,
            UInt64 => Type::Decimal { precision: 20, scale: 0 },
            Float16 | Float32 => Type::Real,
            Float64 => Type::Double,
            Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) | Decimal256(p, s) => {
                let scale = (*s).max(0) as u8;
                let precision = p.saturating_add((*s).min(0).unsigned_abs()).max(scale).min(MAX_PRECISION);
                (scale <= precision).then_some(Type::Decimal { precision, scale })?
            }
            Null | Utf8 | LargeUtf8 | Utf8View => Type::Text,
            FixedSizeBinary(16) => Type::Uuid,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Type::Binary,
            Date32 | Date64 => Type::Date,
            Time32(_) | Time64(_) => Type::Time,
            Timestamp(_, None) => Type::Timestamp,
            Timestamp(_, Some(_)) => Type::TimestampTz,
            Interval(_) | Duration(_) => Type::Interval,
            List(_) | LargeList(_) | FixedSizeList(..) | ListView(_) | LargeListView(_) | Struct(_) | Map(..) => {
                Type::Json
            }
            Dictionary(_, values) => Type::from_arrow(values)?,
            RunEndEncoded(_, values) => Type::from_arrow(values.data_type())?,
            Union(..) => return None,
        })
    }

    /// The SQL name, without precision or scale.
    pub fn name(self) -> &'static str {
        match self {
            Type::Boolean => "boolean",
            Type::TinyInt => "tinyint",
            Type::SmallInt => "smallint",
            Type::Int => "integer",
            Type::BigInt => "bigint",
            Type::Real => "real",
            Type::Double => "double precision",
            Type::Decimal { .. } => "numeric",
            Type::Text => "character varying",
            Type::Binary => "bytea",
            Type::Date => "date",
            Type::Time => "time without time zone",
            Type::Timestamp => "timestamp without time zone",
            Type::TimestampTz => "timestamp with time zone",
            Type::Interval => "interval",
            Type::Uuid => "uuid",
            Type::Json => "json",
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Type::TinyInt | Type::SmallInt | Type::Int | Type::BigInt)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::Real | Type::Double)
    }

    pub fn is_number(self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Type::Decimal { .. })
    }

    /// How many digits an integer or a decimal may have before the point, and how many it has after it.
    pub fn digits(self) -> Option<(u8, u8)> {
        Some(match self {
            Type::TinyInt => (3, 0),
            Type::SmallInt => (5, 0),
            Type::Int => (10, 0),
            Type::BigInt => (19, 0),
            Type::Decimal { precision, scale } => (precision - scale, scale),
            _ => return None,
        })
    }

    /// The bytes that one value takes in a batch; `None` for booleans (a bit) and values of any length.
    #[inline]
    pub fn size(self) -> Option<usize> {
        match self {
            Type::Boolean | Type::Text | Type::Json | Type::Binary => None,
            Type::TinyInt => Some(1),
            Type::SmallInt => Some(2),
            Type::Int | Type::Real | Type::Date => Some(4),
            Type::BigInt | Type::Double | Type::Time | Type::Timestamp | Type::TimestampTz => Some(8),
            Type::Decimal { .. } | Type::Interval | Type::Uuid => Some(16),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Decimal { precision, scale } => write!(f, "numeric({precision},{scale})"),
            _ => f.write_str(self.name()),
        }
    }
}

/// A column of a table or of a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    /// As the source or the alias spells it.
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
    pub nullable: bool,
    /// The most characters of text, or bytes of binary: declared, else measured at deploy, else unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<u32>,
}

impl Column {
    /// A nullable column of unknown width.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Column { name: name.into(), ty, nullable: true, width: None }
    }

    /// The Arrow field, with Arrow's canonical extension name for UUID and JSON.
    pub fn to_arrow(&self) -> Field {
        let field = Field::new(&self.name, self.ty.to_arrow(), self.nullable);
        let extension = match self.ty {
            Type::Uuid => "arrow.uuid",
            Type::Json => "arrow.json",
            _ => return field,
        };
        let metadata = [("ARROW:extension:name", extension), ("ARROW:extension:metadata", "")];
        field.with_metadata(metadata.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

/// The Arrow schema of some columns.
pub fn schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(Column::to_arrow).collect::<Vec<_>>()))
}

/// The form in which names are compared: they match without regard to case.
pub fn fold(name: &str) -> String {
    name.to_lowercase()
}

/// Whether two names [`fold`] alike. Lists of names are searched with it, so it seldom allocates.
pub fn same_name(one: &str, other: &str) -> bool {
    if one.is_ascii() && other.is_ascii() { one.eq_ignore_ascii_case(other) } else { fold(one) == fold(other) }
}
