//! Parquet, with the types that Arrow, Spark and Hive write.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{DataType, Field, Float64Type, Int32Type, TimestampNanosecondType};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::{Folder, assert_refused, read};

fn file(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(500)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn one(array: impl Array + 'static) -> Vec<u8> {
    file(vec![("v", Arc::new(array))])
}

/// A file of one column, in a type that Arrow does not write.
fn raw<T: parquet::data_type::DataType>(declaration: &str, values: &[T::T]) -> Vec<u8> {
    nested::<T>(&format!("required {declaration};"), values, None)
}

/// `levels` are those of definition and of repetition.
fn nested<T: parquet::data_type::DataType>(field: &str, values: &[T::T], levels: Option<[&[i16]; 2]>) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {field} }}")).unwrap();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, levels.map(|it| it[0]), levels.map(|it| it[1])).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

fn int96(julian_day: u32, nanos: u32) -> Vec<u8> {
    raw::<Int96Type>("int96 v", &[Int96::from(vec![nanos, 0, julian_day])])
}

#[test]
fn every_type_keeps_its_value() {
    let mut map = MapBuilder::new(None, Int32Builder::new(), StringBuilder::new());
    map.keys().append_value(7);
    map.values().append_value("a\"b");
    map.append(true).unwrap();
    let day: ArrayRef = Arc::new(Date32Array::from(vec![1]));
    let interval = [14u32, 3, 1500].map(u32::to_le_bytes).concat();
    let cases = [
        (one(UInt8Array::from(vec![255])), "smallint", "255"),
        (one(UInt32Array::from(vec![u32::MAX])), "bigint", "4294967295"),
        (one(UInt64Array::from(vec![u64::MAX])), "numeric(20,0)", "18446744073709551615"),
        (one(Float32Array::from(vec![0.1])), "real", "0.1"),
        (one(BooleanArray::from(vec![None])), "boolean", "∅"),
        (one(NullArray::new(1)), "text", "∅"),
        (one(Decimal128Array::from(vec![-5]).with_precision_and_scale(20, 2).unwrap()), "numeric(20,2)", "-0.05"),
        (one(StringViewArray::from(vec!["longer than twelve bytes"])), "text", "longer than twelve bytes"),
        (one(LargeStringArray::from(vec![""])), "text", ""),
        (one(DictionaryArray::<Int32Type>::from_iter(["NA"])), "text", "NA"),
        (one(BinaryArray::from(vec![&b"\xff"[..]])), "bytea", "\\xff"),
        (one(Date64Array::from(vec![86_400_000])), "date", "1970-01-02"),
        (one(Time32MillisecondArray::from(vec![1500])), "time", "00:00:01.5"),
        (one(Time64NanosecondArray::from(vec![1000])), "time", "00:00:00.000001"),
        (one(TimestampNanosecondArray::from(vec![-1000])), "timestamp", "1969-12-31 23:59:59.999999"),
        (
            one(TimestampSecondArray::from(vec![0]).with_timezone("Asia/Kolkata")),
            "timestamp with time zone",
            "1970-01-01 00:00:00+00",
        ),
        (one(DurationSecondArray::from(vec![90])), "interval", "00:01:30"),
        (
            one(ListArray::from_iter_primitive::<Float64Type, _, _>([Some([Some(f64::NAN), None, Some(1.5)])])),
            "json",
            "[\"NaN\",null,1.5]",
        ),
        (
            one(StructArray::from(vec![(Arc::new(Field::new("d", DataType::Date32, true)), day)])),
            "json",
            "{\"d\":\"1970-01-02\"}",
        ),
        (one(map.finish()), "json", "{\"7\":\"a\\\"b\"}"),
        (int96(5_373_484, 1000), "timestamp", "9999-12-31 00:00:00.000001"),
        (
            raw::<FixedLenByteArrayType>("fixed_len_byte_array(12) v (INTERVAL)", &[interval.into()]),
            "interval",
            "1 year 2 mons 3 days 00:00:01.5",
        ),
        (
            raw::<FixedLenByteArrayType>("fixed_len_byte_array(16) v (UUID)", &[vec![0x11; 16].into()]),
            "uuid",
            "11111111-1111-1111-1111-111111111111",
        ),
        (
            raw::<FixedLenByteArrayType>("fixed_len_byte_array(16) v", &[vec![0x11; 16].into()]),
            "bytea",
            "\\x11111111111111111111111111111111",
        ),
    ];
    for (content, ty, value) in cases {
        let table = read("t.parquet", content, "", "").unwrap_or_else(|error| panic!("{ty}: {error}"));
        assert_eq!((table.columns, table.rows), (format!("v {ty}"), vec![value.to_owned()]));
    }
}

#[test]
fn nanoseconds_are_rounded_only_on_request() {
    for content in [one(TimestampNanosecondArray::from(vec![1500])), int96(2_440_588, 1500)] {
        assert_refused(read("t.parquet", &content, "", ""), &["row 1: column \"v\"", "500 ns", "round = true"]);
        assert_eq!(read("t.parquet", &content, "round = true", "").unwrap().rows, ["1970-01-01 00:00:00.000002"]);
    }
}

#[test]
fn nanoseconds_within_lists_and_structs_are_rounded_only_on_request() {
    let times = [(5_373_484, 0), (2_440_588, 0), (2_440_588, 1500)].map(|(day, ns)| Int96::from(vec![ns, 0, day]));
    let [last, epoch, rounded] = ["9999-12-31 00:00:00", "1970-01-01 00:00:00", "1970-01-01 00:00:00.000002"];
    let list = "optional group v (LIST) { repeated group list { required group element { required int96 t; } } }";
    let nanos = [Some(vec![Some(0), Some(0)]), None, Some(vec![Some(1500)])];
    let cases = [
        (
            nested::<Int96Type>(list, &times, Some([&[2, 2, 0, 2], &[0, 1, 0, 0]])),
            format!("[{{\"t\":\"{last}\"}},{{\"t\":\"{epoch}\"}}]"),
            format!("[{{\"t\":\"{rounded}\"}}]"),
        ),
        (
            nested::<Int96Type>("required group v { required int96 t; }", &times, None),
            format!("{{\"t\":\"{last}\"}}"),
            format!("{{\"t\":\"{rounded}\"}}"),
        ),
        (
            one(ListArray::from_iter_primitive::<TimestampNanosecondType, _, _>(nanos)),
            format!("[\"{epoch}\",\"{epoch}\"]"),
            format!("[\"{rounded}\"]"),
        ),
    ];
    for (content, first, third) in cases {
        assert_refused(read("t.parquet", &content, "", ""), &["row 3: column \"v\"", "500 ns", "round = true"]);
        let rows = read("t.parquet", &content, "round = true", "").unwrap().rows;
        assert_eq!([&rows[0], &rows[2]], [&first, &third]);
    }
}

#[test]
fn files_with_and_without_a_zone_need_a_declared_type() {
    let times = || TimestampSecondArray::from(vec![0]);
    let folder = Folder::new().with("1.parquet", one(times())).with("2.parquet", one(times().with_timezone("+02:00")));
    assert_refused(
        folder.read("'*.parquet'", ""),
        &["1.parquet: column \"v\" has no offset", "2.parquet", "TIMESTAMPTZ"],
    );
    assert_eq!(folder.read("'*.parquet'", "v TIMESTAMPTZ").unwrap().rows, ["1970-01-01 00:00:00+00"; 2]);
}

#[test]
fn a_row_is_placed_by_its_number_in_the_file() {
    let folder = Folder::new().with("t.parquet", one(Int32Array::from_iter_values(0..600)));
    assert!(folder.open("'t.parquet'", "").unwrap().place(1, 7).unwrap().ends_with("t.parquet, row 508"));
}

#[test]
fn a_declared_type_must_hold_every_value() {
    let numbers = one(Int64Array::from_iter((0..700).map(Some).chain([Some((1 << 53) + 1), None])));
    assert_eq!(read("t.parquet", &numbers, "", "V VARCHAR").unwrap().rows[700], "9007199254740993");
    assert_eq!(read("t.parquet", &numbers, "", "v DECIMAL(20,1)").unwrap().rows[699], "699.0");
    for columns in ["v INT", "v DOUBLE", "v DECIMAL(5,2)", "v VARCHAR(3)"] {
        assert_refused(read("t.parquet", &numbers, "", columns), &["row 701: column \"v\"", "9007199254740993"]);
    }
    assert_refused(read("t.parquet", &numbers, "", "v BIGINT NOT NULL"), &["row 702", "NOT NULL"]);
    assert_refused(read("t.parquet", one(Float64Array::from(vec![1.5])), "", "v INT"), &["1.5"]);
    let bytes = one(BinaryArray::from(vec![&b"ok"[..], b"\xff"]));
    assert_refused(read("t.parquet", bytes, "", "v VARCHAR"), &["row 2", "BYTEA"]);
}

#[test]
fn files_of_different_types_share_the_widest() {
    let decimals = Decimal128Array::from(vec![25]).with_precision_and_scale(3, 1).unwrap();
    let folder = Folder::new()
        .with("1.parquet", file(vec![("a", Arc::new(Int8Array::from(vec![1]))), ("b", Arc::new(decimals))]))
        .with(
            "2.parquet",
            file(vec![("B", Arc::new(Int32Array::from(vec![3]))), ("a", Arc::new(Int64Array::from(vec![4])))]),
        )
        .with("3.parquet", file(vec![("a", Arc::new(NullArray::new(0))), ("b", Arc::new(NullArray::new(0)))]));
    let table = folder.read("'*.parquet'", "").unwrap();
    assert_eq!(table.columns, "a bigint, b numeric(11,1)");
    assert_eq!(table.rows, ["1|2.5", "4|3.0"]);
}

#[test]
fn a_long_value_that_a_dictionary_repeats_makes_bounded_chunks() {
    let values = Arc::new(StringArray::from(vec!["x".repeat(40_000)]));
    let content = one(DictionaryArray::new(Int32Array::from(vec![0; 500]), values));
    let folder = Folder::new().with("t.parquet", content);
    assert_eq!(folder.read("'t.parquet'", "").unwrap().rows.len(), 500);
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let content = one(Int32Array::from_iter_values(0..100));
    for length in [0, 4, content.len() / 2, content.len() - 1] {
        assert_refused(read("t.parquet", &content[..length], "", ""), &["t.parquet", "damaged"]);
    }
}
