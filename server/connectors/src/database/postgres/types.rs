//! PostgreSQL's types, by how their values are read.

use std::sync::Arc;

use keyway_protocol::Type;
use postgres_protocol::Oid;

use crate::database::network::decimal;

/// What a type's modifier counts besides the length or the digits.
const MODIFIER_BASE: i32 = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Boolean,
    Integer(Type),
    Oid,
    Real,
    Double,
    Numeric,
    /// With the places of the server's currency.
    Money(u8),
    Text,
    /// `char(n)`, whose padding means nothing and is dropped, as in PostgreSQL's own cast to text.
    Padded,
    Bytes,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
    Uuid,
    Json,
    /// With the character between its items.
    Array(Arc<Form>, char),
    Composite(Arc<[(String, Form)]>),
    /// PostGIS's, which prints as a geometry does. A bit that PostGIS ignores is set to tell the two apart.
    Geography,
    /// Any other type, as the text that PostgreSQL prints.
    Printed,
}

impl Form {
    pub const MONEY: Oid = 790;

    /// `None` where the catalog must be asked.
    pub fn of(oid: Oid) -> Option<Form> {
        Some(match oid {
            16 => Form::Boolean,
            17 => Form::Bytes,
            20 => Form::Integer(Type::BigInt),
            21 => Form::Integer(Type::SmallInt),
            23 => Form::Integer(Type::Int),
            25 | 1043 => Form::Text,
            26 => Form::Oid,
            114 | 3802 => Form::Json,
            700 => Form::Real,
            701 => Form::Double,
            1042 => Form::Padded,
            1082 => Form::Date,
            1083 => Form::Time,
            1114 => Form::Timestamp,
            1184 => Form::TimestampTz,
            1186 => Form::Interval,
            1700 => Form::Numeric,
            2950 => Form::Uuid,
            _ => return None,
        })
    }

    /// The type that holds its values.
    pub fn ty(&self, modifier: i32) -> Type {
        match *self {
            Form::Boolean => Type::Boolean,
            Form::Integer(ty) => ty,
            Form::Oid => Type::BigInt,
            Form::Real => Type::Real,
            Form::Double => Type::Double,
            // The scale is the low 11 bits, with a sign.
            Form::Numeric => decimal(limit(modifier).map(|limit| (limit >> 16, limit << 21 >> 21))),
            Form::Money(scale) => Type::Decimal { precision: 19, scale },
            Form::Text | Form::Padded | Form::Geography | Form::Printed => Type::Text,
            Form::Bytes => Type::Binary,
            Form::Date => Type::Date,
            Form::Time => Type::Time,
            Form::Timestamp => Type::Timestamp,
            Form::TimestampTz => Type::TimestampTz,
            Form::Interval => Type::Interval,
            Form::Uuid => Type::Uuid,
            Form::Json | Form::Array(..) | Form::Composite(_) => Type::Json,
        }
    }

    pub fn width(&self, modifier: i32) -> Option<u32> {
        limit(modifier).filter(|_| matches!(self, Form::Text | Form::Padded)).map(|width| width as u32)
    }

    /// Of a second. An interval's are the low half of its modifier.
    pub fn places(&self, modifier: i32) -> Option<u8> {
        let has_seconds = matches!(self, Form::Time | Form::Timestamp | Form::TimestampTz | Form::Interval);
        u8::try_from(modifier & 0xFFFF).ok().filter(|_| has_seconds)
    }

    /// Whether the type can be altered and keep its identity.
    pub fn can_change(&self) -> bool {
        match self {
            Form::Array(item, _) => item.can_change(),
            form => matches!(form, Form::Composite(_)),
        }
    }
}

fn limit(modifier: i32) -> Option<i32> {
    (modifier >= MODIFIER_BASE).then(|| modifier - MODIFIER_BASE)
}

/// A column of a result. A domain comes as the type that it is over.
pub struct Field {
    pub name: String,
    pub oid: Oid,
    pub modifier: i32,
    /// The table or view and the column there, or zeros for an expression.
    pub origin: (Oid, i16),
    pub form: Form,
}

/// Sets the bit 0x10000000 in the type of a geography's WKB, which is in hexadecimal. The bit above says that an SRID
/// follows, as one always does.
pub fn marked(hex: &[u8]) -> Vec<u8> {
    let mut marked = hex.to_vec();
    if let Some(digit) = marked.get_mut(if hex.starts_with(b"00") { 2 } else { 8 }) {
        *digit += u8::from(b"26AE".contains(digit));
    }
    marked
}
