//! How each type appears in JDBC's and ODBC's metadata.

use std::mem::discriminant;

use keyway_protocol::{Column, MAX_PRECISION, Type};

/// The standard whose type codes and columns a listing has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Jdbc,
    /// Has other codes for dates and times, and none for UUIDs or wide text.
    Odbc2,
    Odbc3,
}

#[derive(Clone, Copy, Debug)]
pub struct TypeInfo {
    pub ty: Type,
    /// As `CAST` takes it.
    pub name: &'static str,
    /// For JDBC, ODBC 2 and ODBC 3.
    codes: [i16; 3],
    /// The most digits of a number, characters of anything else, or bytes of binary.
    pub size: u32,
    /// The most characters of a value's text form.
    display: u32,
    /// What comes before a literal's text, if it is quoted.
    pub literal_prefix: Option<&'static str>,
}

const UNBOUNDED: u32 = i32::MAX as u32;

const fn row(ty: Type, name: &'static str, codes: [i16; 3], size: u32, display: u32, prefix: &'static str) -> TypeInfo {
    TypeInfo { ty, name, codes, size, display, literal_prefix: if prefix.is_empty() { None } else { Some(prefix) } }
}

/// Of the types that share a code, the closest to it comes first.
pub const TYPES: &[TypeInfo] = &[
    row(Type::Boolean, "boolean", [16, -7, -7], 1, 5, ""),
    row(Type::TinyInt, "tinyint", [-6; 3], 3, 4, ""),
    row(Type::SmallInt, "smallint", [5; 3], 5, 6, ""),
    row(Type::Int, "integer", [4; 3], 10, 11, ""),
    row(Type::BigInt, "bigint", [-5; 3], 19, 20, ""),
    row(Type::Real, "real", [7; 3], 7, 15, ""),
    row(Type::Double, "double precision", [8; 3], 15, 24, ""),
    row(Type::Decimal { precision: MAX_PRECISION, scale: 0 }, "numeric", [2; 3], MAX_PRECISION as u32, 41, ""),
    row(Type::Text, "varchar", [12, 12, -9], UNBOUNDED, UNBOUNDED, "'"),
    row(Type::Binary, "bytea", [-3; 3], UNBOUNDED, UNBOUNDED, "'\\x"),
    row(Type::Date, "date", [91, 9, 91], 10, 13, "DATE '"),
    row(Type::Time, "time", [92, 10, 92], 15, 15, "TIME '"),
    row(Type::Timestamp, "timestamp", [93, 11, 93], 26, 29, "TIMESTAMP '"),
    // Spark and CachedRowSet cannot read JDBC's own code for a timestamp with a zone.
    row(Type::TimestampTz, "timestamptz", [93, 11, 93], 26, 32, "TIMESTAMPTZ '"),
    row(Type::Json, "json", [12, 12, -9], UNBOUNDED, UNBOUNDED, "'"),
    row(Type::Interval, "interval", [12, 12, -9], 67, 67, "INTERVAL '"),
    row(Type::Uuid, "uuid", [12, 12, -11], 36, 36, "'"),
];

impl TypeInfo {
    pub fn of(ty: Type) -> &'static TypeInfo {
        TYPES.iter().find(|info| discriminant(&info.ty) == discriminant(&ty)).expect("every type is listed")
    }

    /// The value of `java.sql.Types`, or ODBC's concise SQL type.
    pub fn code(&self, api: Api) -> i16 {
        self.codes[api as usize]
    }

    /// ODBC's verbose type, and its subcode for dates and times.
    pub fn verbose_code(&self, api: Api) -> (i16, Option<i16>) {
        match self.code(Api::Odbc3) {
            concise @ 91..=93 => (9, Some(concise - 90)),
            _ => (self.code(api), None),
        }
    }

    /// Whether values have any length, so that a column's width is its size.
    pub fn is_unbounded(&self) -> bool {
        self.size == UNBOUNDED
    }

    /// The bytes of a value in ODBC's default C type, where the type alone decides that.
    pub(super) fn buffer_length(&self) -> Option<u32> {
        match self.ty {
            Type::Decimal { .. } | Type::Text | Type::Json | Type::Binary => None,
            Type::Boolean => Some(1),
            Type::Date | Type::Time => Some(6),
            Type::Timestamp | Type::TimestampTz | Type::Uuid => Some(16),
            Type::Interval => Some(4 * self.size),
            number => number.size().map(|bytes| bytes as u32),
        }
    }

    /// The least and the most digits after the point, where the type counts them.
    pub fn scales(&self) -> Option<(u8, u8)> {
        match self.ty {
            Type::Decimal { .. } => Some((0, MAX_PRECISION)),
            Type::Time | Type::Timestamp | Type::TimestampTz => Some((6, 6)),
            ty => ty.is_integer().then_some((0, 0)),
        }
    }
}

/// A column's measures. Text or binary of unknown width has no size: each driver says that in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measures {
    /// As [`TypeInfo::size`], and never 0.
    pub size: Option<u32>,
    pub display_size: Option<u32>,
    pub scale: Option<u8>,
}

impl Measures {
    pub fn of(column: &Column) -> Measures {
        let (info, width) = (TypeInfo::of(column.ty), column.width.map(|width| width.clamp(1, UNBOUNDED / 4)));
        let (size, display_size) = match column.ty {
            // A sign, a point and perhaps a leading zero.
            Type::Decimal { precision, scale } => {
                let display_size = Some(u32::from(precision.max(scale + 1)) + 1 + u32::from(scale > 0));
                return Measures { size: Some(precision.into()), display_size, scale: Some(scale) };
            }
            Type::Binary => (width, width.map(|bytes| 2 * bytes + 2)),
            Type::Text | Type::Json => (width, width),
            _ => (Some(info.size), Some(info.display)),
        };
        Measures { size, display_size, scale: info.scales().map(|(least, _)| least) }
    }
}
