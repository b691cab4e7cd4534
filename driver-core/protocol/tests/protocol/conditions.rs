//! Conditions against brute force, over every key that some small columns can hold.

use std::cmp::Ordering;

use keyway_protocol::key::{Comparison, Condition, KeySet, Scheme};
use keyway_protocol::{Decimal, Type, Value};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::generate::seeded;
use crate::keys::encoded;

/// `None` is an operand that cannot be worked out.
type Filter = Condition<Option<Value<'static>>>;

const TENTHS: Type = Type::Decimal { precision: 4, scale: 1 };
const DAY: i64 = Value::MICROS_PER_DAY;

fn decimal(unscaled: i128, scale: u8) -> Value<'static> {
    Decimal { unscaled, scale }.into()
}

fn cells(ty: Type) -> Vec<Value<'static>> {
    let present: Vec<Value> = match ty {
        Type::BigInt => [i64::MIN, -1, 0, 1, 2, i64::MAX].map(Value::from).into(),
        Type::Double => [-1.0, -0.0, 0.0, 0.5, 1.0].map(Value::from).into(),
        Type::Date => [-1, 0, 1].map(Value::Date).into(),
        Type::Text => ["", "a", "a\0", "ab", "é"].map(Value::from).into(),
        _ => [-10, -5, 0, 5, 10].map(|tenths| decimal(tenths, 1)).into(),
    };
    [present, vec![Value::Null]].concat()
}

/// The column's own values, and others that fall between and beyond them.
fn operands(ty: Type) -> Vec<Value<'static>> {
    let others = match ty {
        Type::Text => vec!["aa".into(), "a\u{1}".into(), "😀".into()],
        Type::Date => [-DAY, -1, 0, 1, DAY, DAY + 1].map(Value::Timestamp).into(),
        _ => {
            let huge = 10i128.pow(37);
            let exact = [(5, 1), (-25, 2), (100, 2), (huge, 0), (-huge, 0), (1, 38), (1, 60), (-1, 60), (0, 60)];
            let loose = [1.into(), 0.5.into(), (-1.0).into(), 1f32.into(), "1".into(), "0.25".into()];
            exact.map(|(unscaled, scale)| decimal(unscaled, scale)).into_iter().chain(loose).collect()
        }
    };
    [cells(ty), others].concat()
}

fn compare(cell: &Value, operand: &Value) -> Option<Ordering> {
    let number = |value: &Value| match value {
        Value::Null => None,
        Value::Date(day) => Some((i64::from(*day) * DAY) as f64),
        Value::Timestamp(micros) => Some(*micros as f64),
        other => other.to_string().parse().ok(),
    };
    match (cell, operand) {
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        _ => number(cell)?.partial_cmp(&number(operand)?),
    }
}

/// Whether a row passes, when whatever is unknown comes out as `unknown`.
fn passes(filter: &Filter, row: &[Value], unknown: bool) -> bool {
    match filter {
        Condition::Unknown | Condition::Compare { value: None, .. } => unknown,
        Condition::And(terms) => terms.iter().all(|term| passes(term, row, unknown)),
        Condition::Or(terms) => terms.iter().any(|term| passes(term, row, unknown)),
        Condition::IsNull { column } => row[*column] == Value::Null,
        Condition::Compare { column, comparison, value: Some(operand) } => {
            compare(&row[*column], operand).is_some_and(match comparison {
                Comparison::Equal => Ordering::is_eq,
                Comparison::Less => Ordering::is_lt,
                Comparison::LessOrEqual => Ordering::is_le,
                Comparison::Greater => Ordering::is_gt,
                Comparison::GreaterOrEqual => Ordering::is_ge,
            })
        }
    }
}

fn filter(types: &[Type]) -> impl Strategy<Value = Filter> + use<> {
    use Comparison::*;
    let comparisons = vec![Equal, Equal, Equal, Equal, Less, LessOrEqual, Greater, GreaterOrEqual];
    let leaf =
        select(types.iter().copied().enumerate().collect::<Vec<_>>()).prop_flat_map(move |(column, ty)| {
            let operand = prop::option::weighted(0.97, select(operands(ty)));
            let compare = (select(comparisons.clone()), operand)
                .prop_map(move |(comparison, value)| Condition::Compare { column, comparison, value });
            prop_oneof![20 => compare, 2 => Just(Condition::IsNull { column }), 1 => Just(Condition::Unknown)]
        });
    leaf.prop_recursive(3, 12, 3, |term| {
        let terms = prop::collection::vec(term, 1..4);
        prop_oneof![terms.clone().prop_map(Condition::And), terms.prop_map(Condition::Or)]
    })
}

fn rows(types: &[Type]) -> Vec<Vec<Value<'static>>> {
    types.iter().fold(vec![Vec::new()], |rows, ty| {
        rows.iter().flat_map(|row| cells(*ty).into_iter().map(move |cell| [row.clone(), vec![cell]].concat())).collect()
    })
}

fn case() -> impl Strategy<Value = (Vec<Type>, Filter, Filter, Scheme)> {
    let ty = select(vec![Type::BigInt, Type::BigInt, Type::Text, Type::Text, TENTHS, Type::Date, Type::Double]);
    prop::collection::vec(ty, 1..4).prop_flat_map(|types| {
        let mut keys: Vec<_> = rows(&types).iter().map(|row| encoded(row)).collect();
        keys.sort();
        let range = subsequence(keys, 0..4).prop_map(|bounds| Scheme::Range { bounds });
        let scheme = prop_oneof![range, (1..9u32).prop_map(|partitions| Scheme::Hash { partitions })];
        (Just(types.clone()), filter(&types), filter(&types), scheme)
    })
}

fn keys(filter: &Filter, types: &[Type]) -> KeySet {
    filter.keys(types, |operand| operand.as_ref().map(Value::borrowed))
}

fn holds(set: &KeySet, key: &[u8]) -> bool {
    set.ranges().iter().any(|range| (range.start()..range.end()).contains(&key))
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_key_set_has_every_passing_row_and_no_other_if_exact((types, filter, _, scheme) in case()) {
        let set = keys(&filter, &types);
        prop_assert!(set.ranges().windows(2).all(|pair| pair[0].end() <= pair[1].start()));
        let partitions = scheme.prune(&set);
        prop_assert!(partitions.is_sorted_by(|a, b| a < b) && partitions.iter().all(|p| *p < scheme.partitions()));
        if set.ranges().iter().all(|range| range.is_one_key()) {
            prop_assert!(partitions.len() <= set.ranges().len());
        }
        for row in rows(&types) {
            let key = encoded(&row);
            let held = holds(&set, &key);
            prop_assert!(held || !passes(&filter, &row, true), "{:?} is lost", row);
            prop_assert!(!held || !set.is_exact() || passes(&filter, &row, false), "{:?} does not pass", row);
            prop_assert!(!held || partitions.contains(&scheme.partition(&key)), "{:?} is pruned", row);
            for one in set.ranges().iter().filter(|range| range.is_one_key()) {
                prop_assert_eq!((one.start()..one.end()).contains(&key.as_slice()), one.start() == key);
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn key_sets_intersect_and_unite((types, first, second, _) in case()) {
        let (first, second) = (keys(&first, &types), keys(&second, &types));
        let (both, either) = (first.intersect(&second), first.clone().union(second.clone()));
        for key in rows(&types).iter().map(|row| encoded(row)) {
            prop_assert_eq!(holds(&both, &key), holds(&first, &key) && holds(&second, &key));
            prop_assert_eq!(holds(&either, &key), holds(&first, &key) || holds(&second, &key));
        }
    }
}

fn equal(column: usize, value: impl Into<Value<'static>>) -> Filter {
    Condition::Compare { column, comparison: Comparison::Equal, value: Some(value.into()) }
}

#[test]
fn lists_on_every_column_give_whole_keys() {
    let list = |column| Condition::Or((0..3).map(|n| equal(column, n)).collect());
    let set = keys(&Condition::And(vec![list(1), list(0)]), &[Type::Int, Type::Int]);
    assert!(set.is_exact());
    assert_eq!(set.ranges().iter().filter(|range| range.is_one_key()).count(), 9);
}

#[test]
fn long_lists_are_widened_instead_of_multiplied() {
    let list = |column| Condition::Or((0..5000).map(|n| equal(column, n)).collect());
    let set = keys(&Condition::And(vec![list(0), list(1), list(2)]), &[Type::Int; 3]);
    assert!(!set.is_exact() && set.ranges().len() <= 100_000);
    assert!(holds(&set, &encoded(&[4999.into(), 0.into(), 4999.into()])));
}

#[test]
fn an_instant_whose_zone_is_the_sessions_rules_out_no_key() {
    assert!(keys(&equal(0, "2020-01-01 12:00"), &[Type::TimestampTz]).is_all());
    assert!(keys(&equal(0, "2020-01-01 12:00+02"), &[Type::TimestampTz]).ranges()[0].is_one_key());
}
