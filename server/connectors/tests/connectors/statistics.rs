//! Parquet's row groups are skipped only where no row of theirs can be wanted.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, UInt32Array};
use keyway_connectors::select::Term;
use keyway_protocol::key::Comparison;
use keyway_protocol::{Type, Value};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::Folder;
use crate::live::{Live, wait};

fn grouped(columns: Vec<(&str, ArrayRef)>, rows: usize) -> Vec<u8> {
    let (batch, mut bytes) = (RecordBatch::try_from_iter(columns).unwrap(), Vec::new());
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(rows)).build();
    let mut writer = ArrowWriter::try_new(&mut bytes, batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
    bytes
}

/// A column `n` that counts from 0, and a wider one.
pub fn ordered(groups: usize, rows: usize) -> Vec<u8> {
    let numbers = 0..(groups * rows) as i64;
    let notes = StringArray::from_iter_values(numbers.clone().map(|n| format!("{n:060}")));
    grouped(vec![("n", Arc::new(Int64Array::from_iter_values(numbers))), ("note", Arc::new(notes))], rows)
}

fn compare(comparison: Comparison, slot: usize) -> Term {
    Term::Compare(Term::Column(0).into(), comparison, Term::Slot(slot, Type::BigInt).into())
}

fn rows(file: Vec<u8>, columns: &str, hint: Term, values: Vec<Value<'static>>) -> Vec<String> {
    let folder = Folder::new().with("t.parquet", file);
    let live = Live::new(&folder, "'t.parquet'", columns).unwrap();
    wait(async {
        let mut select = live.select().await.unwrap();
        select.hints = vec![hint];
        live.rows(&select, values).await.unwrap()
    })
}

#[test]
fn groups_outside_a_filter_are_skipped() {
    let numbers = |hint, values: &[i64]| {
        rows(ordered(4, 2), "n DECIMAL(30,0)", hint, values.iter().map(|n| Value::BigInt(*n)).collect())
    };
    let slot = |slot| Term::Slot(slot, Type::BigInt);
    let [equal, less, greater] = [Comparison::Equal, Comparison::Less, Comparison::Greater];
    assert_eq!(numbers(compare(equal, 0), &[3]), ["2", "3"]);
    assert_eq!(numbers(Term::Compare(slot(0).into(), less, Term::Column(0).into()), &[5]), ["6", "7"]);
    assert_eq!(numbers(Term::In(Term::Column(0).into(), vec![slot(0), slot(1)]), &[0, 99]), ["0", "1"]);
    assert_eq!(numbers(Term::And(vec![compare(greater, 0), compare(less, 1)]), &[3, 6]), ["4", "5"]);
    assert_eq!(numbers(Term::Or(vec![compare(greater, 0), compare(less, 1)]), &[5, 2]), ["0", "1", "6", "7"]);
    assert_eq!(numbers(Term::IsNull(Term::Column(0).into()), &[]), [""; 0]);
    assert_eq!(numbers(Term::Not(compare(equal, 0).into()), &[3]).len(), 8);
}

#[test]
fn statistics_are_not_trusted_where_reading_changes_the_order() {
    let column = |array: ArrayRef| grouped(vec![("v", array)], 2);
    let texts = column(Arc::new(StringArray::from(vec!["10", "9"])));
    assert_eq!(rows(texts, "v INT", compare(Comparison::Less, 0), vec![Value::Int(10)]).len(), 2);
    let blank = column(Arc::new(StringArray::from(vec!["", "9"])));
    assert_eq!(rows(blank, "v INT", Term::IsNull(Term::Column(0).into()), Vec::new()), ["∅", "9"]);
    let floats = column(Arc::new(Float64Array::from(vec![1.0, f64::NAN])));
    assert_eq!(rows(floats, "", compare(Comparison::Greater, 0), vec![Value::Double(5.0)]).len(), 2);
    let unsigned = column(Arc::new(UInt32Array::from(vec![1, u32::MAX])));
    assert_eq!(rows(unsigned, "", compare(Comparison::Greater, 0), vec![Value::Int(5)]).len(), 2);
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_row_that_passes_is_skipped(
        texts in prop::collection::vec(prop::option::of("(x{70})?[aZé😀]{0,2}"), 1..12),
        wanted in "(x{70})?[aZé😀]{0,2}",
        way in 0..5usize,
    ) {
        use Comparison::*;
        let passes = |text: &&String| [**text == wanted, **text < wanted, **text <= wanted, **text > wanted, **text >= wanted][way];
        let file = grouped(vec![("v", Arc::new(StringArray::from(texts.clone())))], 2);
        let hint = compare([Equal, Less, LessOrEqual, Greater, GreaterOrEqual][way], 0);
        let found = rows(file, "", hint, vec![Value::Text(wanted.clone().into())]);
        let found = found.iter().filter(|text| *text != "∅").filter(passes);
        prop_assert!(found.eq(texts.iter().flatten().filter(passes)));
    }
}
