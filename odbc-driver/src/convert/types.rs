//! ODBC's codes for C types and SQL types.

use keyway::catalog::Api;
use keyway::protocol::MAX_PRECISION;
use keyway::{Result, Type};

use super::interval::Fields;
use crate::diagnostics::State;
use crate::memory::Encoding;

/// The C type that goes with the SQL type.
pub const C_DEFAULT: i16 = 99;

#[derive(Clone, Copy, PartialEq)]
pub enum CType {
    Text(Encoding),
    Binary,
    Bit,
    Integer { bytes: u8, signed: bool },
    Float,
    Double,
    Numeric,
    Date,
    Time,
    Timestamp,
    Guid,
    Interval(Fields),
}

impl CType {
    #[inline(always)]
    pub fn from_code(code: i16) -> Result<CType> {
        let integer = |bytes, signed| CType::Integer { bytes, signed };
        Ok(match code {
            1 => CType::Text(Encoding::Narrow),
            -8 => CType::Text(Encoding::Wide),
            -2 => CType::Binary,
            -7 => CType::Bit,
            -6 | -26 | -28 => integer(1, code != -28),
            5 | -15 | -17 => integer(2, code != -17),
            4 | -16 | -18 => integer(4, code != -18),
            -25 | -27 => integer(8, code != -27),
            7 => CType::Float,
            8 => CType::Double,
            2 => CType::Numeric,
            9 | 91 => CType::Date,
            10 | 92 => CType::Time,
            11 | 93 => CType::Timestamp,
            -11 => CType::Guid,
            _ => CType::Interval(
                Fields::from_code(code)
                    .ok_or_else(|| State::INVALID_C_TYPE.error(format!("{code} is not a C type")))?,
            ),
        })
    }

    /// The type that holds a value as it is.
    pub fn holding(ty: Type) -> CType {
        match ty {
            Type::Boolean => CType::Bit,
            Type::TinyInt => CType::Integer { bytes: 1, signed: true },
            Type::SmallInt => CType::Integer { bytes: 2, signed: true },
            Type::Int => CType::Integer { bytes: 4, signed: true },
            Type::BigInt => CType::Integer { bytes: 8, signed: true },
            Type::Real => CType::Float,
            Type::Double => CType::Double,
            Type::Decimal { .. } => CType::Numeric,
            Type::Text | Type::Json | Type::Interval => CType::Text(Encoding::Narrow),
            Type::Binary => CType::Binary,
            Type::Date => CType::Date,
            Type::Time => CType::Time,
            Type::Timestamp | Type::TimestampTz => CType::Timestamp,
            Type::Uuid => CType::Guid,
        }
    }

    /// Whether a batch holds the type's values just as C does.
    #[inline]
    pub fn has_bytes_of(self, ty: Type) -> bool {
        cfg!(target_endian = "little") && (ty.is_integer() || ty.is_float()) && self == CType::holding(ty)
    }

    /// `None` where the application states the size.
    #[inline]
    pub fn size(self) -> Option<usize> {
        Some(match self {
            CType::Text(_) | CType::Binary => return None,
            CType::Bit => 1,
            CType::Integer { bytes, .. } => bytes.into(),
            CType::Float => 4,
            CType::Date | CType::Time => 6,
            CType::Double => 8,
            CType::Timestamp | CType::Guid => 16,
            CType::Numeric => 19,
            CType::Interval(_) => 28,
        })
    }
}

/// A C type with what a descriptor adds to it.
#[derive(Clone, Copy)]
pub struct Form {
    pub ty: CType,
    /// The digits of a numeric, or of an interval's fraction, if the application set them.
    pub precision: Option<i16>,
    /// Of a numeric. Unless the application set it, each value keeps its own.
    pub scale: Option<i16>,
    /// The digits of an interval's first field.
    pub leading: i32,
}

impl Form {
    pub const DEFAULT_LEADING: i32 = 2;

    #[inline]
    pub fn plain(ty: CType) -> Form {
        Form { ty, precision: None, scale: None, leading: Form::DEFAULT_LEADING }
    }
}

/// The type that an application declares for a parameter.
#[derive(Clone, Copy, PartialEq)]
pub enum SqlType {
    /// Long text and binary have no size to check.
    Text {
        encoding: Encoding,
        long: bool,
    },
    Binary {
        long: bool,
    },
    Decimal,
    Interval(Fields),
    Other(Type),
}

impl SqlType {
    pub fn from_code(code: i16) -> Result<SqlType> {
        Ok(SqlType::Other(match code {
            1 | 12 | -1 => return Ok(SqlType::Text { encoding: Encoding::Narrow, long: code == -1 }),
            -10..=-8 => return Ok(SqlType::Text { encoding: Encoding::Wide, long: code == -10 }),
            -4..=-2 => return Ok(SqlType::Binary { long: code == -4 }),
            2 | 3 => return Ok(SqlType::Decimal),
            -7 => Type::Boolean,
            -6 => Type::TinyInt,
            5 => Type::SmallInt,
            4 => Type::Int,
            -5 => Type::BigInt,
            7 => Type::Real,
            6 | 8 => Type::Double,
            9 | 91 => Type::Date,
            10 | 92 => Type::Time,
            11 | 93 => Type::Timestamp,
            -11 => Type::Uuid,
            _ => {
                let unknown = || State::INVALID_SQL_TYPE.error(format!("{code} is not an SQL type"));
                return Fields::from_code(code).map(SqlType::Interval).ok_or_else(unknown);
            }
        }))
    }

    /// Among Keyway's types.
    pub fn closest(self) -> Type {
        match self {
            SqlType::Text { .. } => Type::Text,
            SqlType::Binary { .. } => Type::Binary,
            SqlType::Decimal => Type::Decimal { precision: MAX_PRECISION, scale: 0 },
            SqlType::Interval(_) => Type::Interval,
            SqlType::Other(ty) => ty,
        }
    }

    /// What [`C_DEFAULT`] stands for.
    pub fn default_c_type(self, api: Api) -> CType {
        match self {
            SqlType::Text { encoding, .. } => CType::Text(encoding),
            SqlType::Binary { .. } => CType::Binary,
            SqlType::Decimal => CType::Text(Encoding::Narrow),
            SqlType::Other(Type::BigInt) if api == Api::Odbc2 => CType::Text(Encoding::Narrow),
            SqlType::Interval(fields) => CType::Interval(fields),
            SqlType::Other(ty) => CType::holding(ty),
        }
    }
}
