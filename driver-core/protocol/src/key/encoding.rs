//! The byte form of a key. Bytes sort as the values do, NULL first, and no column's form begins another's, so a
//! key of several columns is their forms one after the other. Stored indexes and the hash depend on this form.

use arrow_array::ArrayRef;

use crate::{Decimal, Result, SqlState, Type, Value};

pub(super) const NULL: u8 = 0;
pub(super) const PRESENT: u8 = 1;
/// Sorts after every key.
pub(super) const END: u8 = 2;
/// Follows a key's first columns to make a bound that sorts after every key that begins with them.
pub(super) const AFTER: u8 = 0xFF;

/// Intervals have no order of their own, and JSON has no equality.
pub fn can_be_key(ty: Type) -> bool {
    !matches!(ty, Type::Interval | Type::Json)
}

/// Appends a value that already has its column's type. All integer types share one form.
pub fn encode(value: &Value, out: &mut Vec<u8>) {
    let integer = |n: i64| (n ^ i64::MIN).to_be_bytes();
    let float = |x: f64| {
        let bits = (if x.is_nan() { f64::NAN } else { x + 0.0 }).to_bits() as i64;
        integer(bits ^ ((bits >> 63) & i64::MAX))
    };
    out.push(if matches!(value, Value::Null) { NULL } else { PRESENT });
    match value {
        Value::Null | Value::Interval(_) => {}
        Value::Boolean(v) => out.push((*v).into()),
        Value::Int(v) | Value::Date(v) => out.extend(integer((*v).into())),
        Value::BigInt(v) | Value::Time(v) | Value::Timestamp(v) | Value::TimestampTz(v) => out.extend(integer(*v)),
        Value::Real(v) => out.extend(float((*v).into())),
        Value::Double(v) => out.extend(float(*v)),
        Value::Decimal(v) => out.extend((v.unscaled ^ i128::MIN).to_be_bytes()),
        Value::Text(v) => terminated(v.as_bytes(), out),
        Value::Binary(v) => terminated(v, out),
        Value::Uuid(v) => out.extend(v),
    }
}

fn terminated(bytes: &[u8], out: &mut Vec<u8>) {
    for piece in bytes.split_inclusive(|byte| *byte == 0) {
        out.extend_from_slice(piece);
        if piece.ends_with(&[0]) {
            out.push(1);
        }
    }
    out.extend([0, 0]);
}

/// Appends the key of one row, given the key's columns.
pub fn encode_row(columns: &[ArrayRef], row: usize, out: &mut Vec<u8>) -> Result<()> {
    for column in columns {
        let value = Value::from_arrow(column, row)
            .ok_or_else(|| SqlState::TYPE_MISMATCH.error(format!("a {} cannot be a key", column.data_type())))?;
        encode(&value, out);
    }
    Ok(())
}

/// Where a value falls among those that a column can hold.
pub(super) enum Place<'a> {
    At(Value<'a>),
    /// Above this value and below the next, as 7.5 is among integers.
    After(Value<'a>),
    BelowAll,
    AboveAll,
}

/// Casts a value to a column's type without narrowing it. `None` where the two cannot be compared exactly.
pub(super) fn place<'a>(value: &'a Value, ty: Type) -> Option<Place<'a>> {
    let near = |value, exact| if exact { Place::At(value) } else { Place::After(value) };
    let beyond = |number: Decimal| if number.unscaled < 0 { Place::BelowAll } else { Place::AboveAll };
    Some(match (value, ty) {
        (Value::Null, _) => Place::At(Value::Null),
        (Value::Text(text), Type::Decimal { .. }) => {
            return place(&Value::Decimal(text.trim_ascii().parse().ok()?), ty).map(Place::into_owned);
        }
        // Its zone is the session's, which is not known here.
        (Value::Text(text), Type::TimestampTz) if !Value::names_offset(text) => return None,
        (Value::Text(text), _) => Place::At(Value::parse(text, ty).ok()?),
        (Value::Int(_) | Value::BigInt(_), _) if ty.is_integer() => Place::At(value.clone()),
        (Value::Decimal(number), _) if ty.is_integer() => {
            let (whole, exact) = number.floor(0)?;
            i64::try_from(whole).map_or(beyond(*number), |whole| near(Value::BigInt(whole), exact))
        }
        // SQL compares these as doubles, which tell integers apart only below 2^53.
        (Value::Double(x), _) if ty.is_integer() && x.abs() < 2f64.powi(53) => {
            near(Value::BigInt(x.floor() as i64), x.fract() == 0.0)
        }
        (Value::Real(x), _) if ty.is_integer() => return place(&Value::Double((*x).into()), ty).map(Place::into_owned),
        (_, Type::Decimal { scale, .. }) => {
            let number = value.exact_number()?;
            let cast = |(unscaled, exact)| near(Decimal { unscaled, scale }.into(), exact);
            number.floor(scale).map_or(beyond(number), cast)
        }
        (Value::Real(_) | Value::Double(_), Type::Real | Type::Double) => Place::At(value.clone()),
        (_, Type::Real | Type::Double) => Place::At(Value::Double(value.exact_number()?.to_f64())),
        (Value::Timestamp(micros), Type::Date) => {
            near(Value::Date(micros.div_euclid(Value::MICROS_PER_DAY) as i32), micros % Value::MICROS_PER_DAY == 0)
        }
        (Value::Date(day), Type::Timestamp) => {
            Place::At(Value::Timestamp(i64::from(*day).checked_mul(Value::MICROS_PER_DAY)?))
        }
        _ if value.ty() == Some(ty) => Place::At(value.borrowed()),
        _ => return None,
    })
}

impl Place<'_> {
    fn into_owned(self) -> Place<'static> {
        match self {
            Place::At(value) => Place::At(value.into_owned()),
            Place::After(value) => Place::After(value.into_owned()),
            Place::BelowAll => Place::BelowAll,
            Place::AboveAll => Place::AboveAll,
        }
    }
}
