//! What a filter says about a key's columns, and the keys that this leaves.

use super::encoding::{AFTER, END, PRESENT, Place, encode, place};
use super::set::{KeyRange, KeySet, intersection, union};
use crate::{Type, Value};

/// Past this many combinations a condition is only approximated, which widens its set.
const MAX_COMBINATIONS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// The comparison that holds when the operands change sides.
    pub fn swapped(self) -> Self {
        match self {
            Comparison::Equal => Comparison::Equal,
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        }
    }
}

/// A filter as far as it concerns a key. `column` counts the key's columns, and a `V` yields a value later.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition<V> {
    /// Any row may pass.
    Unknown,
    And(Vec<Condition<V>>),
    Or(Vec<Condition<V>>),
    Compare {
        column: usize,
        comparison: Comparison,
        value: V,
    },
    IsNull {
        column: usize,
    },
}

/// The values that each column may have; `None` is any.
type Combination = Vec<Option<Vec<KeyRange>>>;

struct Search<'s, 'a, V> {
    types: &'s [Type],
    value: &'s dyn Fn(&'a V) -> Option<Value<'a>>,
    exact: bool,
}

impl<V> Condition<V> {
    /// The keys of the rows that may pass. `value` gives `None` for what it cannot work out.
    pub fn keys<'a>(&'a self, types: &[Type], value: impl Fn(&'a V) -> Option<Value<'a>>) -> KeySet {
        // SQL's equality of floats is the engine's business, so rows found by a float are always checked.
        let mut search = Search { types, value: &value, exact: !types.iter().any(|ty| ty.is_float()) };
        if let Some(key) = search.one_key(self) {
            return KeySet { ranges: vec![KeyRange::beginning(key, true)], exact: search.exact };
        }
        if let Some(keys) = search.listed_keys(self) {
            return KeySet { ranges: union(keys), exact: search.exact };
        }
        let mut ranges = Vec::new();
        for combination in search.combinations(self) {
            search.expand(&combination, &mut ranges);
        }
        KeySet { ranges: union(ranges), exact: search.exact }
    }

    /// Whether every row that passes has one of a few listed values in this column.
    pub fn lists(&self, wanted: usize) -> bool {
        match self {
            Condition::Unknown => false,
            Condition::And(terms) => terms.iter().any(|term| term.lists(wanted)),
            Condition::Or(terms) => terms.iter().all(|term| term.lists(wanted)),
            Condition::Compare { column, comparison, .. } => *column == wanted && *comparison == Comparison::Equal,
            Condition::IsNull { column } => *column == wanted,
        }
    }
}

impl<'a, V> Search<'_, 'a, V> {
    /// The commonest condition, without the general search: one equality for each column, in order.
    fn one_key(&self, condition: &'a Condition<V>) -> Option<Vec<u8>> {
        let terms = if let Condition::And(terms) = condition { terms } else { std::slice::from_ref(condition) };
        if terms.len() != self.types.len() {
            return None;
        }
        let mut key = Vec::with_capacity(32);
        for (index, term) in terms.iter().enumerate() {
            let Condition::Compare { column, comparison: Comparison::Equal, value } = term else { return None };
            match place(&(self.value)(value)?, self.types[index])? {
                Place::At(value) if *column == index && value != Value::Null => encode(&value, &mut key),
                _ => return None,
            }
        }
        Some(key)
    }

    /// The next commonest: a list of whole keys.
    fn listed_keys(&self, condition: &'a Condition<V>) -> Option<Vec<KeyRange>> {
        match condition {
            Condition::And(terms) if terms.len() == 1 => self.listed_keys(&terms[0]),
            Condition::Or(terms) => {
                terms.iter().map(|term| Some(KeyRange::beginning(self.one_key(term)?, true))).collect()
            }
            _ => None,
        }
    }

    fn combinations(&mut self, condition: &'a Condition<V>) -> Vec<Combination> {
        match condition {
            Condition::Unknown => self.anything(),
            Condition::IsNull { column } => self.only(*column, vec![KeyRange::beginning(encoded(&Value::Null), false)]),
            Condition::Compare { column, comparison, value } => {
                match (self.value)(value).and_then(|value| compared(&value, *comparison, self.types[*column])) {
                    Some(range) => self.only(*column, range.into_iter().collect()),
                    None => self.anything(),
                }
            }
            Condition::And(terms) => terms.iter().fold(vec![vec![None; self.types.len()]], |so_far, term| {
                let next = self.combinations(term);
                self.both(so_far, next)
            }),
            Condition::Or(terms) => {
                // Terms on one column become one list, which keeps two long `IN` lists from multiplying.
                let (mut lists, mut mixed) = (vec![Vec::new(); self.types.len()], Vec::new());
                for mut combination in terms.iter().flat_map(|term| self.combinations(term)) {
                    let mut limited = (0..combination.len()).filter(|column| combination[*column].is_some());
                    match (limited.next(), limited.next()) {
                        (Some(column), None) => lists[column].extend(combination[column].take().into_iter().flatten()),
                        _ => mixed.push(combination),
                    }
                }
                mixed.extend(lists.into_iter().enumerate().flat_map(|(column, list)| self.only(column, union(list))));
                mixed
            }
        }
    }

    fn anything(&mut self) -> Vec<Combination> {
        self.exact = false;
        vec![vec![None; self.types.len()]]
    }

    fn only(&self, column: usize, values: Vec<KeyRange>) -> Vec<Combination> {
        if values.is_empty() {
            return Vec::new();
        }
        let mut combination = vec![None; self.types.len()];
        combination[column] = Some(values);
        vec![combination]
    }

    fn both(&mut self, left: Vec<Combination>, right: Vec<Combination>) -> Vec<Combination> {
        let size = |side: &[Combination]| side.iter().flatten().flatten().map(Vec::len).sum::<usize>();
        let work = size(&left) * right.len() + size(&right) * left.len();
        if left.len() * right.len() > 1 && work > 4 * MAX_COMBINATIONS {
            self.exact = false;
            return if left.len() > right.len() { left } else { right };
        }
        let shared = |a: &Combination, b: &Combination| -> Option<Combination> {
            let column = |pair| match pair {
                (Some(a), Some(b)) => Some(intersection(a, b)).filter(|both| !both.is_empty()).map(Some),
                (a, b) => Some(Option::or(a, b).map(<[KeyRange]>::to_vec)),
            };
            a.iter().map(Option::as_deref).zip(b.iter().map(Option::as_deref)).map(column).collect()
        };
        left.iter().flat_map(|a| right.iter().filter_map(|b| shared(a, b))).collect()
    }

    /// Turns a combination into ranges of whole keys: listed values for the first columns, then one range.
    fn expand(&mut self, combination: &Combination, out: &mut Vec<KeyRange>) {
        let mut prefixes = vec![Vec::new()];
        for (column, values) in combination.iter().enumerate() {
            let affordable = |values: &&Vec<KeyRange>| {
                prefixes.len() == 1 || out.len() + prefixes.len() * values.len() <= MAX_COMBINATIONS
            };
            let Some(values) = values.as_ref().filter(affordable) else {
                self.exact &= combination[column..].iter().all(Option::is_none);
                return out.extend(prefixes.into_iter().map(|prefix| KeyRange::beginning(prefix, false)));
            };
            let mut longer = Vec::new();
            for prefix in &prefixes {
                for value in values {
                    let start = [prefix, value.start()].concat();
                    if value.is_point() {
                        longer.push(start);
                    } else {
                        self.exact &= combination[column + 1..].iter().all(Option::is_none);
                        out.push(KeyRange::between(&start, &[prefix, value.end()].concat()));
                    }
                }
            }
            prefixes = longer;
        }
        out.extend(prefixes.into_iter().map(|key| KeyRange::beginning(key, true)));
    }
}

fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(24);
    encode(value, &mut bytes);
    bytes
}

/// The values of a column that compare so with `value`: `None` if unknown, `Some(None)` if there are none.
fn compared(value: &Value, comparison: Comparison, ty: Type) -> Option<Option<KeyRange>> {
    let after = |value: &Value| [encoded(value), vec![AFTER]].concat();
    // The values that equal `value` lie from `from` up to `to`.
    let (from, to) = match place(value, ty)? {
        Place::At(Value::Null) => return Some(None),
        Place::At(value) if comparison == Comparison::Equal => {
            return Some(Some(KeyRange::beginning(encoded(&value), false)));
        }
        // The engine may order zeroes and NaNs by their sign, which a key's form drops.
        _ if ty.is_float() => return None,
        Place::At(value) => (encoded(&value), after(&value)),
        Place::After(value) => (after(&value), after(&value)),
        Place::BelowAll => (vec![PRESENT], vec![PRESENT]),
        Place::AboveAll => (vec![END], vec![END]),
    };
    let (start, end): (&[u8], &[u8]) = match comparison {
        Comparison::Equal => (&from, &to),
        Comparison::Less => (&[PRESENT], &from),
        Comparison::LessOrEqual => (&[PRESENT], &to),
        Comparison::Greater => (&to, &[END]),
        Comparison::GreaterOrEqual => (&from, &[END]),
    };
    Some((start < end).then(|| KeyRange::between(start, end)))
}
