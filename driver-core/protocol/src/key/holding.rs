//! The keys that a source declares its rows to have.

use super::encoding::{AFTER, END, NULL, PRESENT, encode};
use super::set::{KeyRange, KeySet, union};
use crate::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Holding {
    ranges: Vec<KeyRange>,
    /// A modulus and a remainder of the key's first part, which is an integer.
    shard: Option<(u32, u32)>,
}

impl Holding {
    /// Each key has values, of the key's own types, for its first parts.
    pub fn keys(keys: &[Vec<Value>]) -> Holding {
        Holding {
            ranges: union(keys.iter().map(|key| KeyRange::beginning(encoded(key), false)).collect()),
            shard: None,
        }
    }

    /// From `from` up to but not including `to`, where an empty bound is open. `None` if no key lies between them.
    pub fn range(from: &[Value], to: &[Value]) -> Option<Holding> {
        let bound = |values: &[Value], open| if values.is_empty() { vec![open] } else { encoded(values) };
        let (from, to) = (bound(from, PRESENT), bound(to, END));
        (from < to).then(|| Holding { ranges: vec![KeyRange::between(&from, &to)], shard: None })
    }

    pub fn shard(modulus: u32, remainder: u32) -> Holding {
        Holding { ranges: Vec::new(), shard: Some((modulus, remainder)) }
    }

    /// Also the keys whose first part is NULL.
    pub fn with_null(mut self) -> Holding {
        self.ranges.insert(0, KeyRange::beginning(vec![NULL], false));
        self
    }

    /// Whether an encoded key is one of these.
    pub fn holds(&self, key: &[u8]) -> bool {
        let in_shard = |(modulus, remainder): (u32, u32)| {
            integer(key).is_some_and(|value| value.rem_euclid(modulus.into()) == i64::from(remainder))
        };
        let next = self.ranges.partition_point(|range| range.end() <= key);
        self.shard.is_some_and(in_shard) || self.ranges.get(next).is_some_and(|range| range.start() <= key)
    }

    /// Whether any key of a set may be one of these.
    pub fn meets(&self, keys: &KeySet) -> bool {
        self.meets_any(keys.ranges())
    }

    /// Whether surely no key, other than NULL, is in both.
    pub fn is_apart(&self, other: &Holding) -> bool {
        let present = |ranges: &[KeyRange]| Vec::from_iter(ranges.iter().filter(|it| it.start() != [NULL]).cloned());
        let shards_meet = self.shard.zip(other.shard).is_some_and(|((a, first), (b, second))| {
            let divisor = greatest_common_divisor(a, b);
            first % divisor == second % divisor
        });
        !shards_meet && !self.meets_any(&present(&other.ranges)) && !other.meets_any(&present(&self.ranges))
    }

    fn meets_any(&self, ranges: &[KeyRange]) -> bool {
        ranges.iter().any(|range| {
            let next = self.ranges.partition_point(|own| own.end() <= range.start());
            self.ranges.get(next).is_some_and(|own| own.start() < range.end())
                || self.shard.zip(integers(range)).is_some_and(|((modulus, remainder), (least, greatest))| {
                    (i128::from(remainder) - least).rem_euclid(modulus.into()) <= greatest - least
                })
        })
    }
}

fn encoded(values: &[Value]) -> Vec<u8> {
    let mut key = Vec::new();
    values.iter().for_each(|value| encode(value, &mut key));
    key
}

/// The first part of a key or a bound, where that is an integer.
fn integer(key: &[u8]) -> Option<i64> {
    let [PRESENT, rest @ ..] = key else { return None };
    Some(i64::from_be_bytes(*rest.first_chunk()?) ^ i64::MIN)
}

/// The least and the greatest integer that a key of the range may begin with.
fn integers(range: &KeyRange) -> Option<(i128, i128)> {
    const LENGTH: usize = 9;
    let (start, end) = (range.start(), range.end());
    let least =
        integer(start).map_or(i64::MIN.into(), |first| i128::from(first) + i128::from(start[LENGTH..] == [AFTER]));
    let greatest = match integer(end) {
        Some(last) => i128::from(last) - i128::from(end.len() == LENGTH),
        None => (end > [PRESENT].as_slice()).then_some(i64::MAX)?.into(),
    };
    Some((least, greatest))
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
