//! Sets of encoded keys, as sorted ranges.

use super::encoding::{AFTER, END, Place, encode, place};
use crate::{Result, SqlState, Type, Value};

/// The encoded keys from `start` up to but not including `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    /// Both bounds in one allocation. A range of the keys that begin with some bytes stores only its end.
    bytes: Vec<u8>,
    start_length: usize,
    end_from: usize,
    whole_key: bool,
}

impl KeyRange {
    pub(super) fn between(start: &[u8], end: &[u8]) -> Self {
        match end.split_last() {
            Some((&AFTER, prefix)) if prefix == start => KeyRange::beginning(start.to_vec(), false),
            _ => {
                let length = start.len();
                KeyRange { bytes: [start, end].concat(), start_length: length, end_from: length, whole_key: false }
            }
        }
    }

    /// The keys that begin with `prefix`, which is a whole key or its first columns.
    pub(super) fn beginning(mut prefix: Vec<u8>, whole_key: bool) -> Self {
        let start_length = prefix.len();
        prefix.push(AFTER);
        KeyRange { bytes: prefix, start_length, end_from: 0, whole_key }
    }

    pub fn start(&self) -> &[u8] {
        &self.bytes[..self.start_length]
    }

    pub fn end(&self) -> &[u8] {
        &self.bytes[self.end_from..]
    }

    pub fn is_one_key(&self) -> bool {
        self.whole_key
    }

    fn head(&self) -> u128 {
        let (mut head, length) = ([0; 16], self.start_length.min(16));
        head[..length].copy_from_slice(&self.bytes[..length]);
        u128::from_be_bytes(head)
    }

    /// Whether every key in the range begins with [`Self::start`].
    pub(super) fn is_point(&self) -> bool {
        self.end_from == 0 && self.start_length > 0
    }
}

/// Sorts ranges and joins those that overlap.
pub(super) fn union(mut ranges: Vec<KeyRange>) -> Vec<KeyRange> {
    // Its first bytes, as a number, spare most comparisons a call and a pointer.
    let mut headed = Vec::from_iter(ranges.drain(..).map(|range| (range.head(), range)));
    headed.sort_unstable_by(|(x, a), (y, b)| x.cmp(y).then_with(|| (a.start(), b.end()).cmp(&(b.start(), a.end()))));
    ranges.extend(headed.into_iter().map(|(_, range)| range));
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start() < kept.end();
        if overlaps && next.end() > kept.end() {
            *kept = KeyRange::between(kept.start(), next.end());
        }
        overlaps
    });
    ranges
}

/// What two lists of sorted, disjoint ranges share.
pub(super) fn intersection(mut left: &[KeyRange], mut right: &[KeyRange]) -> Vec<KeyRange> {
    let mut shared = Vec::new();
    while let (Some(a), Some(b)) = (left.first(), right.first()) {
        let (start, end) = (a.start().max(b.start()), a.end().min(b.end()));
        if start < end {
            shared.push(KeyRange { whole_key: a.whole_key || b.whole_key, ..KeyRange::between(start, end) });
        }
        if a.end() < b.end() { left = &left[1..] } else { right = &right[1..] }
    }
    shared
}

/// A value that names a part of a key, in the form that the part's type has. It is never narrowed.
pub fn cast<'a>(value: &'a Value, ty: Type) -> Result<Value<'a>> {
    let invalid = || SqlState::INVALID_TEXT.error(format!("{:?} is not a valid {ty}", value.to_string()));
    match (value, place(value, ty)) {
        (_, Some(Place::At(value))) => Ok(value),
        // `7.0` names the integer key 7, as it does in a condition.
        (Value::Text(text), _) if ty.is_integer() => {
            let number = Value::number(text.trim_ascii()).map_err(|_| invalid())?;
            cast(&number, ty).map(Value::into_owned).map_err(|_| invalid())
        }
        _ => Err(invalid()),
    }
}

/// Every key that a condition allows, and perhaps more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeySet {
    pub(super) ranges: Vec<KeyRange>,
    pub(super) exact: bool,
}

impl KeySet {
    /// Every key, as the answer to a condition that says nothing of them.
    pub fn all() -> Self {
        KeySet { ranges: vec![KeyRange::between(&[], &[END])], exact: false }
    }

    pub fn none() -> Self {
        KeySet { ranges: Vec::new(), exact: true }
    }

    /// The one key that a `key=…;` prefix names. A value that its column cannot hold is an error, and so
    /// is an instant without an offset.
    pub fn one(values: &[Value], types: &[Type]) -> Result<Self> {
        if values.len() != types.len() {
            let message = format!("the key has {} column(s), and {} value(s) were given", types.len(), values.len());
            return Err(SqlState::TYPE_MISMATCH.error(message));
        }
        let mut key = Vec::with_capacity(32);
        for (value, &ty) in values.iter().zip(types) {
            encode(&cast(value, ty)?, &mut key);
        }
        Ok(KeySet { ranges: vec![KeyRange::beginning(key, true)], exact: true })
    }

    /// Sorted and disjoint.
    pub fn ranges(&self) -> &[KeyRange] {
        &self.ranges
    }

    pub fn is_all(&self) -> bool {
        matches!(self.ranges.as_slice(), [range] if range.start().is_empty() && range.end() >= [END].as_slice())
    }

    /// Whether every row with one of these keys meets the condition, so that it need not be checked again.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    pub fn intersect(&self, other: &KeySet) -> KeySet {
        KeySet { ranges: intersection(&self.ranges, &other.ranges), exact: self.exact && other.exact }
    }

    pub fn union(mut self, other: KeySet) -> KeySet {
        self.ranges.extend(other.ranges);
        KeySet { ranges: union(self.ranges), exact: self.exact && other.exact }
    }
}
