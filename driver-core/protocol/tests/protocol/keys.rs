//! The byte form of keys, and their partitions.

use std::cmp::Ordering;

use keyway_protocol::key::{KeySet, Scheme, can_be_key, encode};
use keyway_protocol::{Decimal, SqlState, Type, Value};
use proptest::prelude::*;

use crate::generate::{seeded, ty, value};

pub fn encoded(values: &[Value]) -> Vec<u8> {
    let mut key = Vec::new();
    values.iter().for_each(|value| encode(value, &mut key));
    key
}

/// SQL's order of two values of one type, but with NULL first.
fn order(a: &Value, b: &Value) -> Ordering {
    use Value::*;
    let floats = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
    match (a, b) {
        (Null, _) | (_, Null) => (*a != Null).cmp(&(*b != Null)),
        (Boolean(a), Boolean(b)) => a.cmp(b),
        (Int(a), Int(b)) | (Date(a), Date(b)) => a.cmp(b),
        (BigInt(a), BigInt(b))
        | (Time(a), Time(b))
        | (Timestamp(a), Timestamp(b))
        | (TimestampTz(a), TimestampTz(b)) => a.cmp(b),
        (Real(a), Real(b)) => floats((*a).into(), (*b).into()),
        (Double(a), Double(b)) => floats(*a, *b),
        (Decimal(a), Decimal(b)) => a.unscaled.cmp(&b.unscaled),
        (Text(a), Text(b)) => a.chars().cmp(b.chars()),
        (Binary(a), Binary(b)) => a.cmp(b),
        (Uuid(a), Uuid(b)) => a.cmp(b),
        _ => unreachable!("{a:?} and {b:?} are not keys of one type"),
    }
}

fn two_keys() -> impl Strategy<Value = [Vec<Value<'static>>; 2]> {
    let types = prop::collection::vec(ty().prop_filter("a key's type", |ty| can_be_key(*ty)), 1..3);
    types.prop_flat_map(|types| prop::array::uniform2(types.into_iter().map(value).collect::<Vec<_>>()))
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn encoded_keys_sort_as_their_values_and_none_begins_another([a, b] in two_keys()) {
        let expected = a.iter().zip(&b).map(|(a, b)| order(a, b)).fold(Ordering::Equal, Ordering::then);
        let (a, b) = (encoded(&a), encoded(&b));
        prop_assert_eq!(a.cmp(&b), expected);
        prop_assert_eq!(a.starts_with(&b), expected.is_eq());
    }
}

/// Stored partitions depend on these. The hashes are those of xxHash's reference implementation.
#[test]
fn keys_have_fixed_bytes_and_hashes() {
    let vectors: [(&[Value], &str, u64); 12] = [
        (&[Value::Null], "00", 0xc44bdff4074eecdb),
        (&[7.into()], "018000000000000007", 0x71a4ba7277b9b643),
        (&[7i64.into()], "018000000000000007", 0x71a4ba7277b9b643),
        (&[Value::Date(-1)], "017fffffffffffffff", 0xa3c359fd3e03bbfc),
        (&[Value::Timestamp(-1)], "017fffffffffffffff", 0xa3c359fd3e03bbfc),
        (&["AFG".into()], "014146470000", 0x828febfdc784b6a2),
        (&["".into()], "010000", 0xbac0c69c15810e04),
        (&["a\0é".into()], "01610001c3a90000", 0x24cfe2f253caba74),
        (&[true.into()], "0101", 0x070d80d6a76865f3),
        (&[1.5.into()], "01bff8000000000000", 0x08ceb94268d2295e),
        (&[Decimal { unscaled: 6000, scale: 2 }.into()], "0180000000000000000000000000001770", 0x1f6ddd5d8c1651a6),
        (&["x".into(), 2.into()], "01780000018000000000000002", 0xe81b1caedef0bf46),
    ];
    for (values, bytes, hash) in vectors {
        let key = encoded(values);
        assert_eq!(key.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), bytes);
        for partitions in [1, 8, 4093, u32::MAX] {
            assert_eq!(u64::from(Scheme::Hash { partitions }.partition(&key)), hash % u64::from(partitions));
        }
    }
}

#[test]
fn a_prefix_is_cast_to_the_type_of_the_key() {
    let one = |value: Value, ty| KeySet::one(&[value], &[ty]).map(|set| set.ranges()[0].start().to_vec());
    for spelling in ["7", "007", "7.0", "0.7e1", " 7 "] {
        assert_eq!(one(spelling.into(), Type::Int), Ok(encoded(&[7.into()])), "{spelling}");
    }
    assert_eq!(one("007".into(), Type::Text), Ok(encoded(&["007".into()])));
    assert_eq!(one("1970-01-01 02:00:01+02".into(), Type::TimestampTz), Ok(encoded(&[Value::TimestampTz(1_000_000)])));
    for wrong in ["7.5", "seven", ""] {
        assert_eq!(one(wrong.into(), Type::Int).unwrap_err().state(), SqlState::INVALID_TEXT, "{wrong}");
    }
    assert_eq!(KeySet::one(&[7.into()], &[Type::Int, Type::Int]).unwrap_err().state(), SqlState::TYPE_MISMATCH);
}
