//! Finding rows by key and by secondary index.

use std::fs::File;

use arrow::ipc::reader::FileReader;
use keyway_protocol::key::{Comparison, Condition, KeyRange, KeySet};
use keyway_protocol::{Type, Value};
use keyway_store::{Run, Table};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fixture::{KEY, Row, Stored, indexed, key};

fn compare(column: usize, comparison: Comparison, value: impl Into<Value<'static>>) -> Condition<Value<'static>> {
    Condition::Compare { column, comparison, value: value.into() }
}

fn ranges(terms: Vec<Condition<Value<'static>>>, types: &[Type]) -> Vec<KeyRange> {
    Condition::And(terms).keys(types, |value| Some(value.borrowed())).ranges().into()
}

fn places(runs: &[Run]) -> Vec<(u32, u32)> {
    runs.iter().flat_map(|run| run.rows.clone().map(|row| (run.batch, row))).collect()
}

/// Compares the indexes with a search of every row.
struct Oracle {
    table: Table,
    /// Each row's key and indexed value, batch and row.
    rows: Vec<([Vec<u8>; 2], u32, u32)>,
}

impl Oracle {
    fn new(stored: &Stored) -> Self {
        let rows = stored.rows.iter().map(|(row, batch, at)| ([key(row), indexed(row.1)], *batch, *at));
        Oracle { table: stored.table(), rows: rows.collect() }
    }

    fn expected(&self, by: usize, range: &KeyRange) -> Vec<(u32, u32)> {
        let inside = |key: &[u8]| (range.start()..range.end()).contains(&key);
        self.rows.iter().filter(|(keys, ..)| inside(&keys[by])).map(|(_, batch, row)| (*batch, *row)).collect()
    }

    /// Tries one key, its first column alone, and ranges between two keys.
    fn check(&self, (name, number): Row, (other_name, other_number): Row) {
        use Comparison::*;
        let named = || compare(0, Equal, name.clone());
        let by_key = [
            KeySet::one(&[name.clone().into(), number.into()], &KEY).unwrap().ranges().into(),
            KeySet::all().ranges().into(),
            ranges(vec![Condition::IsNull { column: 0 }], &KEY),
            ranges(vec![named()], &KEY),
            ranges(vec![named(), compare(1, Greater, number)], &KEY),
            ranges(vec![compare(0, GreaterOrEqual, name.clone()), compare(0, Less, other_name)], &KEY),
        ];
        for range in by_key.concat() {
            let mut runs = Vec::new();
            self.table.find(0, &range, &mut runs).unwrap();
            assert_eq!(places(&runs), self.expected(0, &range), "{range:?}");
            assert!(runs.is_sorted_by(|a, b| a.batch < b.batch) && runs.iter().all(|run| !run.rows.is_empty()));
        }
        let between = vec![compare(0, Greater, number), compare(0, LessOrEqual, other_number)];
        for range in [ranges(vec![compare(0, Equal, number)], &KEY[1..]), ranges(between, &KEY[1..])].concat() {
            let mut runs = Vec::new();
            assert_eq!(self.table.find_indexed(0, 0, &range, usize::MAX, &mut runs), Ok(true));
            assert_eq!(places(&runs), self.expected(1, &range), "{range:?}");
        }
    }
}

/// Names that share beginnings of every length about a word's.
fn row() -> impl Strategy<Value = Row> {
    let name = prop::option::weighted(0.95, "(|same|the same long start)[\0ab]{0,2}");
    (name, prop_oneof![4 => -2..3i64, 1 => any::<i64>()])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn indexes_find_exactly_the_rows_in_a_range(
        mut rows in prop::collection::vec(row(), 0..150),
        one_name: bool,
        batch_rows in 1..40usize,
        probes in prop::collection::vec(row(), 20),
    ) {
        if let Some((name, _)) = rows.first().filter(|_| one_name).cloned() {
            rows.iter_mut().for_each(|row| row.0.clone_from(&name));
        }
        let stored = Stored::new(rows.clone(), batch_rows);
        let probes: Vec<_> = probes.into_iter().chain(rows.into_iter().take(20)).collect();
        let oracle = Oracle::new(&stored);
        probes.windows(2).for_each(|pair| oracle.check(pair[0].clone(), pair[1].clone()));
    }
}

#[test]
fn a_search_goes_on_across_pages() {
    // Long keys fill pages quickly, and one row to a batch gives a repeated key an entry for each row.
    let name = |n: i64| Some(format!("{}{:03}", "x".repeat(5000), n / 50 * 2));
    let stored = Stored::new((0..1000).map(|n| (name(n), n % 2)).collect(), 1);
    assert!(stored.partition().key_index.as_ref().unwrap().bytes > 4 << 20);
    let oracle = Oracle::new(&stored);
    for n in (-50..1100).step_by(50) {
        (0..3).for_each(|number| oracle.check((name(n), number), (name(n + 300), 1)));
    }
}

#[test]
fn every_key_of_a_large_partition_is_found_and_no_other() {
    let row = |n: i64| (Some("one".to_owned()), n * n);
    let stored = Stored::new((0..70_000).map(row).collect(), keyway_store::BATCH_ROWS);
    let (table, mut runs) = (stored.table(), Vec::new());
    for ((name, number), batch, at) in &stored.rows[1..] {
        for (number, expected) in [(*number, vec![(*batch, *at)]), (number + 1, Vec::new())] {
            let keys = KeySet::one(&[name.as_deref().into(), number.into()], &KEY).unwrap();
            table.find(0, &keys.ranges()[0], &mut runs).unwrap();
            assert_eq!(places(&std::mem::take(&mut runs)), expected);
        }
    }
}

#[test]
fn a_secondary_search_past_its_limit_adds_nothing() {
    let stored = Stored::new((0..10).map(|n| (Some(n.to_string()), n % 2)).collect(), 100);
    let odd = &ranges(vec![compare(0, Comparison::Equal, 1)], &KEY[1..])[0];
    let earlier = vec![Run { partition: 9, batch: 9, rows: 0..9 }];
    let mut runs = earlier.clone();
    assert_eq!(stored.table().find_indexed(0, 0, odd, 5, &mut runs), Ok(false));
    assert_eq!(runs, earlier);
    assert_eq!(stored.table().find_indexed(0, 0, odd, 6, &mut runs), Ok(true));
    assert_eq!((&runs[0], runs.len()), (&earlier[0], 6));
}

#[test]
fn a_partition_is_a_plain_arrow_file() {
    let stored = Stored::new((0..10).map(|n| ((n % 3 > 0).then(|| n.to_string()), n)).collect(), 4);
    let file = File::open(stored.version.path(&stored.partition().data)).unwrap();
    let read: Vec<_> = FileReader::try_new(file, None).unwrap().map(Result::unwrap).collect();
    assert_eq!(read, stored.batches);
    let table = stored.table();
    assert_eq!(table.batches(0), Ok(3));
    (0..).zip(&stored.batches).for_each(|(number, batch)| assert_eq!(table.batch(0, number), Ok(batch)));
}
