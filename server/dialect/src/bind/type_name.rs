//! The types that a cast can name.

use keyway_protocol::{MAX_PRECISION, Type, fold};
use sqlparser::ast::{CharacterLength, DataType, ExactNumberInfo, TimezoneInfo};

use crate::error::{Result, fail};
use crate::typing::Target;

pub fn target(name: &DataType) -> Result<Target> {
    use DataType::*;
    let rounded = |ty, places: &Option<u64>| {
        places.filter(|n| *n < 6).map_or(Target::Plain(ty), |n| Target::Rounded(ty, n as u8))
    };
    Ok(Target::Plain(match name {
        Bool | Boolean => Type::Boolean,
        TinyInt(None) => Type::TinyInt,
        SmallInt(None) | Int2(None) => Type::SmallInt,
        Int(None) | Integer(None) | Int4(None) => Type::Int,
        BigInt(None) | Int8(None) => Type::BigInt,
        Real | Float4 | Float(ExactNumberInfo::Precision(1..=24)) => Type::Real,
        DoublePrecision | Float8 | Double(ExactNumberInfo::None) => Type::Double,
        Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..=53)) => Type::Double,
        Numeric(size) | Decimal(size) | Dec(size) => match *size {
            ExactNumberInfo::None => return Ok(Target::Numeric),
            ExactNumberInfo::Precision(precision) => decimal(precision, 0)?,
            ExactNumberInfo::PrecisionAndScale(precision, scale) => decimal(precision, scale)?,
        },
        Text | Varchar(None) | CharacterVarying(None) | CharVarying(None) => Type::Text,
        Varchar(Some(size)) | CharacterVarying(Some(size)) | CharVarying(Some(size)) => match *size {
            CharacterLength::IntegerLength { length: length @ 1..=10_485_760, unit: None } => {
                return Ok(Target::Varchar(length as u32));
            }
            _ => fail!(INVALID_PARAMETER, "the length of VARCHAR must be from 1 to 10485760"),
        },
        Char(_) | Character(_) => fail!(NOT_SUPPORTED, "CHAR, which pads with spaces, is not supported; use VARCHAR"),
        Bytea => Type::Binary,
        Uuid => Type::Uuid,
        JSON => Type::Json,
        Date => Type::Date,
        Time(places, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => return Ok(rounded(Type::Time, places)),
        Timestamp(places, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
            return Ok(rounded(Type::Timestamp, places));
        }
        Timestamp(places, _) => return Ok(rounded(Type::TimestampTz, places)),
        Interval { fields: None, precision: None } => Type::Interval,
        Custom(name, modifiers) => {
            let name = name
                .0
                .last()
                .and_then(|part| part.as_ident())
                .map_or_else(std::string::String::new, |part| fold(&part.value));
            match ["geometry", "geography"].into_iter().find(|known| *known == name && super::is_built_in(known)) {
                Some(name) if modifiers.is_empty() => return Ok(Target::Spatial(name)),
                Some(_) => fail!(NOT_SUPPORTED, "a cast to {name} takes no kind or SRID; use ST_SetSRID"),
                None => fail!(UNKNOWN_OBJECT, "there is no type \"{name}\""),
            }
        }
        _ => fail!(NOT_SUPPORTED, "this type is not supported"),
    }))
}

fn decimal(precision: u64, scale: i64) -> Result<Type> {
    match (u8::try_from(precision), u8::try_from(scale)) {
        (Ok(precision @ 1..=MAX_PRECISION), Ok(scale)) if scale <= precision => Ok(Type::Decimal { precision, scale }),
        _ => fail!(NOT_SUPPORTED, "a NUMERIC has from 1 to {MAX_PRECISION} digits, and no more places than digits"),
    }
}

/// PostgreSQL's short name for the type, which labels a cast of something that has no name.
pub fn label(name: &DataType) -> Option<&'static str> {
    Some(match target(name).ok()? {
        Target::Numeric => "numeric",
        Target::Varchar(_) => "varchar",
        Target::Spatial(name) => name,
        Target::Plain(ty) | Target::Rounded(ty, _) => match ty {
            Type::Boolean => "bool",
            Type::SmallInt => "int2",
            Type::Int => "int4",
            Type::BigInt => "int8",
            Type::Real => "float4",
            Type::Double => "float8",
            Type::Text if *name == DataType::Text => "text",
            Type::Text => "varchar",
            Type::Time => "time",
            Type::Timestamp => "timestamp",
            Type::TimestampTz => "timestamptz",
            other => other.name(),
        },
    })
}
