//! The columns that Keyway makes in SQLite, where each value has one exact form, so equal values are equal there.
//!
//! A column's declared type is `KEYWAY1`, which is this format's version, a word that picks SQLite's affinity, and
//! Keyway's own type.

use keyway_protocol::{Column, Decimal, Type, Value};

use crate::Comparing;

const MARK: &str = "keyway1";

/// The affinity `blob` converts nothing: it keeps the sign of a zero, and the digits of a long decimal. No name may
/// hold `int`, `char` or `text` by chance, since SQLite looks for those first.
const NAMES: [(Type, &str); 16] = [
    (Type::Boolean, "int boolean"),
    (Type::TinyInt, "int tiny"),
    (Type::SmallInt, "int small"),
    (Type::Int, "int plain"),
    (Type::BigInt, "int big"),
    (Type::Real, "blob real"),
    (Type::Double, "blob double"),
    (Type::Binary, "blob bytes"),
    (Type::Text, "text plain"),
    (Type::Date, "text date"),
    (Type::Time, "text time"),
    (Type::Timestamp, "text timestamp"),
    (Type::TimestampTz, "text timestamptz"),
    (Type::Interval, "text duration"),
    (Type::Uuid, "text uuid"),
    (Type::Json, "text json"),
];
const DECIMAL: &str = "blob decimal";

pub fn name(column: &Column) -> String {
    let name = NAMES.iter().find(|(ty, _)| *ty == column.ty).map_or(DECIMAL, |(_, name)| name);
    let size = match (column.ty, column.width) {
        (Type::Decimal { precision, scale }, _) => format!("({precision},{scale})"),
        (_, width) => width.map(|width| format!("({width})")).unwrap_or_default(),
    };
    format!("{MARK} {name}{size}").to_uppercase()
}

/// The type and the width of a column that Keyway made, from its declared type in lower case.
pub fn parse(declared: &str) -> Option<(Type, Option<u32>)> {
    let rest = declared.strip_prefix(MARK)?.trim_start();
    let (name, size) = rest.trim_end_matches(')').split_once('(').unwrap_or((rest, ""));
    if let (DECIMAL, Some((precision, scale))) = (name, size.split_once(',')) {
        let (precision, scale) = (precision.parse().ok()?, scale.parse::<u8>().ok()?);
        let is_possible = (scale.max(1)..=keyway_protocol::MAX_PRECISION).contains(&precision);
        return is_possible.then_some((Type::Decimal { precision, scale }, None));
    }
    NAMES.iter().find(|(_, known)| *known == name).map(|(ty, _)| (*ty, size.parse().ok()))
}

pub fn comparing(ty: Type) -> Comparing {
    match ty {
        Type::Interval | Type::Json => Comparing::Unknown,
        // As text, years before Christ and after 9999 are out of order.
        Type::Decimal { .. } | Type::Date | Type::Timestamp | Type::TimestampTz => Comparing::EqualAlike,
        _ => Comparing::Alike,
    }
}

/// The one form of a value: NULL, a `BigInt`, a `Double`, text or bytes.
pub fn stored<'a>(value: &'a Value) -> Value<'a> {
    match *value {
        Value::Null | Value::BigInt(_) | Value::Text(_) | Value::Binary(_) => value.borrowed(),
        Value::Boolean(truth) => Value::BigInt(truth.into()),
        Value::Int(n) => Value::BigInt(n.into()),
        // SQLite would make NaN a NULL. As text it equals itself and follows every number, as in Keyway.
        Value::Real(x) if !x.is_nan() => Value::Double(x.into()),
        Value::Double(x) if !x.is_nan() => Value::Double(x),
        Value::Decimal(Decimal { mut unscaled, mut scale }) => {
            while scale > 0 && unscaled % 10 == 0 {
                (unscaled, scale) = (unscaled / 10, scale - 1);
            }
            let whole = i64::try_from(unscaled).ok().filter(|_| scale == 0);
            whole.map_or_else(|| Decimal { unscaled, scale }.to_string().into(), Value::BigInt)
        }
        // SQLite's date functions need the minutes of an offset.
        Value::TimestampTz(_) => value.to_string().replace("+00", "+00:00").into(),
        _ => value.to_string().into(),
    }
}
