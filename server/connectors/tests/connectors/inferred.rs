//! The types that a file's values call for.

use crate::{Table, assert_refused, read};

/// Reads a column whose values are given with `|` between them.
fn column(values: &str, delimiter: char, options: &str) -> keyway_protocol::Result<Table> {
    let rows = String::from_iter(values.split('|').map(|value| format!("1{delimiter}\"{value}\"\n")));
    let table = read("t.csv", format!("n{delimiter}v\n{rows}"), options, "")?;
    let rows = Vec::from_iter(table.rows.iter().map(|row| &row[2..])).join("|");
    Ok(Table { columns: table.columns.replace("n bigint, v ", ""), rows: vec![rows] })
}

#[track_caller]
fn assert_column(table: keyway_protocol::Result<Table>, ty: &str, values: &str) {
    assert_eq!(table, Ok(Table { columns: ty.into(), rows: vec![values.into()] }));
}

#[test]
fn a_column_takes_the_type_that_holds_every_value() {
    let cases = [
        ("1|-2|", "bigint", "1|-2|∅"),
        ("1|9223372036854775808", "numeric(19,0)", "1|9223372036854775808"),
        ("10|0.25", "numeric(4,2)", "10.00|0.25"),
        ("1.5e300|2", "double precision", "1.5e+300|2"),
        ("0.30000000000000004|1", "double precision", "0.30000000000000004|1"),
        ("1.5|NaN", "double precision", "1.5|NaN"),
        ("0.12345678901234567891|1", "numeric(21,20)", "0.12345678901234567891|1.00000000000000000000"),
        ("1.5e0|9007199254740993", "numeric(17,1)", "1.5|9007199254740993.0"),
        ("TRUE|false", "boolean", "true|false"),
        ("2024-01-31", "date", "2024-01-31"),
        ("2024-01-31|2024-01-31T10:00", "timestamp", "2024-01-31 00:00:00|2024-01-31 10:00:00"),
        ("2024-01-31 10:00+02", "timestamp with time zone", "2024-01-31 08:00:00+00"),
        ("10:00:05", "time", "10:00:05"),
        ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ];
    for (values, ty, read) in cases {
        assert_column(column(values, ',', ""), ty, read);
    }
}

#[test]
fn what_a_type_would_change_stays_text() {
    let long = "1234567890123456789012345678901234567890";
    let codes = ["1234-56-78|0000-00-00", "2024-02-30|2024-01-31|soon", "2024-01-31|2024-01-31 10:00+02|soon"];
    let others =
        ["12|007", "NA|EU", "NA", "+4930123|1", "12E3|1", "Nan", "y|n", "1|true", "12:30", "123 456 789", long];
    for values in others.into_iter().chain(codes) {
        assert_column(column(values, ',', ""), "text", values);
    }
    assert_column(column("1.5e300|9007199254740993", ',', ""), "text", "1.5e300|9007199254740993");
}

#[test]
fn a_type_may_change_after_a_hundred_thousand_rows() {
    let table = read("t.csv", format!("a,b\n{}1.5,x\n", "1,2\n".repeat(100_001)), "", "").unwrap();
    assert_eq!(table.columns, "a numeric(2,1), b text");
    assert_eq!([&table.rows[0], &table.rows[100_001]], ["1.0|2", "1.5|x"]);
}

#[test]
fn an_ambiguous_column_is_refused_until_an_option_settles_it() {
    let cases = [
        ("5|NA", ',', "null = \"NA\"", "bigint", "5|∅"),
        ("5|1.234", ';', "thousands = \".\"", "bigint", "5|1234"),
        ("5|1.234", ';', "decimal = \".\"", "numeric(4,3)", "5.000|1.234"),
        ("5|1,234", ',', "thousands = \",\"", "bigint", "5|1234"),
        ("5|1,234", ';', "decimal = \",\"", "numeric(4,3)", "5.000|1.234"),
        ("5.5|1 234.5", ',', "thousands = \" \"", "numeric(5,1)", "5.5|1234.5"),
        ("5|1'234", ',', "thousands = \"'\"", "bigint", "5|1234"),
        ("5|12,5", ',', "decimal = \",\"", "numeric(3,1)", "5.0|12.5"),
        ("|01/02/2024", ',', "date_format = \"%d/%m/%Y\"", "date", "∅|2024-02-01"),
    ];
    for (values, delimiter, option, ty, read) in cases {
        let value = values.rsplit('|').next().unwrap();
        assert_refused(column(values, delimiter, ""), &["line 3: column \"v\"", value, option, "VARCHAR"]);
        assert_column(column(values, delimiter, option), ty, read);
    }
}

#[test]
fn a_date_that_does_not_exist_does_not_turn_dates_into_text() {
    let cases = [
        ("2024-01-31", "0000-00-00", "", "date"),
        ("2024-01-31", "2024-02-30", "", "date"),
        ("2024-01-31", "infinity", "", "date"),
        ("2024-01-31", "NaT", "", "date"),
        ("2024-01-31 10:00:00", "0000-00-00 00:00:00", "", "timestamp"),
        ("2024-01-31 10:00:00", "2024-01-31 25:00:00", "", "timestamp"),
        ("10:00:00", "10:61:00", "", "time"),
        ("2024-01-31", "30.02.2024", "date_format = '%d.%m.%Y', ", "date"),
    ];
    for (good, bad, options, ty) in cases {
        let (values, null) = (format!("{bad}|{good}"), format!("null = {bad:?}"));
        let refusal = column(&values, ',', options.trim_end_matches(", "));
        assert_refused(refusal, &["line 2: column \"v\"", &null, "VARCHAR"]);
        assert_column(column(&values, ',', &format!("{options}{null}")), ty, &format!("∅|{good}"));
    }
    assert_refused(column("31/01/2024|30/02/2024", ',', ""), &["line 2", "date_format"]);
    let json = "{\"v\":\"2024-01-31\"}\n{\"v\":\"0000-00-00\"}\n";
    assert_refused(read("t.jsonl", json, "", ""), &["line 2", "does not exist", "null = \"0000-00-00\""]);
    assert_eq!(read("t.jsonl", json, "null = '0000-00-00'", "").unwrap().rows, ["2024-01-31", "∅"]);
}

#[test]
fn times_with_and_without_an_offset_need_a_declared_type() {
    for local in ["2024-01-31 00:00", "2024-01-31"] {
        let text = format!("v\n2024-01-31 10:00+02\n{local}\n");
        let without = format!("line 3: column \"v\": {local:?} has no offset");
        assert_refused(read("t.csv", &text, "", ""), &[&without, "line 2", "TIMESTAMPTZ", "VARCHAR"]);
        let rows = read("t.csv", &text, "", "v TIMESTAMPTZ").unwrap().rows;
        assert_eq!(rows, ["2024-01-31 08:00:00+00", "2024-01-31 00:00:00+00"]);
    }
}

#[test]
fn other_numbers_settle_the_decimal_mark_between_semicolons() {
    assert_column(column("1,234|12,5", ';', ""), "numeric(5,3)", "1.234|12.500");
    assert_column(column("1.234|12.5", ';', ""), "numeric(5,3)", "1.234|12.500");
    assert_refused(column("1\u{a0}234,5|12,5", ';', ""), &["decimal = \",\" and thousands = \" \""]);
    assert_refused(column("1.234|12,5", ';', ""), &["1.234", "thousands"]);
    assert_refused(read("t.csv", "n;v\n1;1.234\n", "", "v DECIMAL(9,3)"), &["1.234", "thousands"]);
}

#[test]
fn a_stray_cell_does_not_turn_numbers_into_text() {
    for (stray, advice) in [("Total:", "row of totals"), ("(1.05)", "as -1"), ("\u{2212}1", "as -1"), ("1-", "as -1")] {
        assert_refused(column(&format!("5|{stray}"), ',', ""), &["line 3", stray, advice]);
        assert_column(column(&format!("x|{stray}"), ',', ""), "text", &format!("x|{stray}"));
    }
    let units = "length,mass\nm,kg\n1,2\n3,4\n5,6\n";
    assert_refused(read("t.csv", units, "", ""), &["line 2", "units", "header = false and skip = 2"]);
    assert_eq!(read("t.csv", units, "header = false, skip = 2", "length INT, mass INT").unwrap().rows[0], "1|2");
    assert_refused(read("t.csv", units.replace("m,kg", ",kg"), "", ""), &["line 2", "units"]);
    assert_eq!(read("t.csv", units, "header = true", "").unwrap().rows[0], "m|kg");
}
