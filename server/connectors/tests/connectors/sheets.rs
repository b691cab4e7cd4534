//! Spreadsheets, as programs write them and as people lay them out.

use keyway_protocol::{Result, SqlState};
use keyway_tests::workbooks::{xlsx, zipped};

use crate::{Folder, Table, assert_refused, read};

pub fn workbook(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/connectors/workbooks/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn sheet(rows: &str, options: &str, columns: &str) -> Result<Table> {
    read("t.xlsx", xlsx(&[("S", rows)]), options, columns)
}

fn ods(rows: &str) -> Vec<u8> {
    let content = format!("<office:spreadsheet><table:table table:name='S'>{rows}</table:table></office:spreadsheet>");
    let mime = "application/vnd.oasis.opendocument.spreadsheet";
    let parts = [("mimetype", mime), ("META-INF/manifest.xml", "<m/>"), ("content.xml", &content)];
    zipped(&parts.map(|(name, content)| (name.into(), content.into())))
}

#[test]
fn every_kind_of_workbook_gives_the_same_table() {
    for name in ["orders.xlsx", "orders-1904.xlsx", "orders.xls", "orders.ods", "orders.xlsb"] {
        for saved_as in [name, "other.xlsm"] {
            let table = read(saved_as, workbook(name), "merged = 'all'", "").unwrap();
            let types = "id bigint, code text, land text, price numeric(4,2), day date, at timestamp, opens time, took interval";
            assert_eq!(table.columns, format!("{types}, paid boolean"), "{name}");
            let rows = [
                "1|007|NA|0.30|2024-02-29|2024-01-31 10:30:00|08:15:00|30:00:00|true",
                "2|12|NA|19.99|1999-12-31|2024-02-01 00:00:00|23:59:59|00:05:00|false",
                "3|∅|Köln|-4.00|∅|∅|∅|∅|∅",
            ];
            assert_eq!(table.rows, rows, "{name}");
        }
        let words = [name, "sheet \"Q1 orders\", cell D5", "column \"land\"", "merged = \"all\""];
        assert_refused(read(name, workbook(name), "", ""), &words);
        assert_eq!(read(name, workbook(name), "merged = 'first'", "land TEXT").unwrap().rows, ["NA", "∅", "Köln"]);
        assert_eq!(read(name, workbook(name), "", "ID INT").unwrap().rows, ["1", "2", "3"]);
    }
}

#[test]
fn cells_are_a_range_or_a_defined_name() {
    for name in ["orders.xlsx", "orders.ods"] {
        let cells = |cells: &str| read(name, workbook(name), &format!("cells = {cells:?}"), "");
        for range in ["B3:C5", "codes", "'Q1 orders'!$B$3:$C$5"] {
            assert_eq!(cells(range).unwrap().rows, ["1|007", "2|12"], "{name} {range}");
        }
        assert_eq!(cells("b3:b").unwrap().rows, ["1", "2", "3"]);
        assert_refused(cells("Code"), &["\"Code\"", "Codes"]);
        for range in ["C5:B3", "B0:C5", "B3:", "ABCD1:B2"] {
            assert_refused(cells(range), &[range, "not a range"]);
        }
        assert_refused(cells("X1:Y9"), &["Q1 orders", "empty"]);
    }
}

#[test]
fn a_sheet_is_chosen_only_if_no_other_has_data() {
    let book = xlsx(&[("Blank", ""), ("North", "a\n1"), (".Lists", "a\n2"), ("South", "a\n3")]);
    assert_refused(read("t.xlsx", &book, "", ""), &["t.xlsx", "[\"North\", \"South\"]", "sheet = "]);
    assert_eq!(read("t.xlsx", &book, "sheet = 'south'", "").unwrap().rows, ["3"]);
    assert_refused(read("t.xlsx", &book, "sheet = 'Souht'", ""), &["did you mean \"South\""]);
    assert_eq!(read("t.xlsx", xlsx(&[(".Lists", "a\n2"), ("North", "a\n1")]), "", "").unwrap().rows, ["1"]);
    let both = "[{ path = 't.xlsx', sheet = 'North' }, { path = 't.xlsx', sheet = 'South' }]";
    assert_eq!(Folder::new().with("t.xlsx", book).read(both, "").unwrap().rows, ["1", "3"]);
}

#[test]
fn titles_and_margins_are_passed_over() {
    let clean = sheet("a|b|c\n1|x|2\n3|y|4", "", "").unwrap();
    for rows in [
        "\n\n||a|b|c\n||1|x|2\n||3|y|4\n\n' |\n",
        "Report\na|b|c\n1|x|2\n3|y|4",
        "Report\nof May\nby us\nfor you\n\n|a|b|c\n|1|x|2\n|3|y|4",
        "Printed:|@45000\n\na|b|c\n1|x|2\n3|y|4",
        "Report\n\na||b|' c \n\n1||x|2\n3||y|4",
    ] {
        assert_eq!(sheet(rows, "", "").unwrap(), clean, "{rows}");
    }
    assert_eq!(sheet("|b|c\n0|x|2\n1|y|4", "", "").unwrap().columns, "column1 bigint, b text, c bigint");
    assert_eq!(sheet("x|y\nb|a\n1|2||note\n|||more", "", "a INT, b INT").unwrap().rows, ["2|1"]);
}

#[test]
fn a_layout_in_doubt_names_the_option_that_settles_it() {
    let cases = [
        ("Sales||Costs\na|b|c|d\n1|2|3|4\n1|2|3|4", "row 1", "skip = 1", 2),
        ("a|b|c\n1|2|3\n\nSource: us", "row 3", "cells = \"A1:C2\"", 1),
        ("a|b|c\n1|2|3\n\n4|5|6", "row 3", "empty_rows = \"skip\"", 2),
        ("a|b|c\n1|2|3\n\n4|5|6", "row 3", "empty_rows = \"keep\"", 3),
        ("Report\n\nname\nx", "row 2", "skip = 2", 1),
        ("Report|May\n\nname|town\nx|y", "row 2", "skip = 2", 1),
        ("1|2\n3|4", "row 1", "header = false", 2),
        ("name|n\nx|1\ny|2\nAll|=SUM(B2:B3):=3", "cell B4", "cells = \"A1:B3\"", 2),
        ("|a|b\n|1|2\n|3|4\nTotal|4|6", "cell A4", "cells = \"A1:C3\"", 2),
        ("a|b\n1|2\na|b\n3|4", "row 3", "cells = \"A1:B2\"", 1),
        ("a|b\nkg|m\n1|2\n1|2\n1|2", "row 2", "header = true", 4),
    ];
    for (rows, place, option, count) in cases {
        assert_refused(sheet(rows, "", ""), &["sheet \"S\"", place, option]);
        assert_eq!(sheet(rows, option, "").unwrap().rows.len(), count, "{rows}");
    }
    assert_refused(sheet("a|b\n1|2||note\n3|4\n5|6", "", ""), &["column D has values and no name"]);
    assert_refused(sheet("a|A\n1|2", "", ""), &["two columns are named"]);
    assert_eq!(sheet("n|so_far\n1|=SUM(A2:A2):=1\n2|=SUM(A2:A3):=3", "", "").unwrap().rows, ["1|1", "2|3"]);
}

#[test]
fn without_a_header_columns_go_by_position() {
    assert_eq!(sheet("\n|1||x\n|2||y", "header = false", "a INT, b INT, c TEXT").unwrap().rows, ["1|∅|x", "2|∅|y"]);
    assert_refused(sheet("|1\n|2", "header = false", "a INT, b INT"), &["column B", "cells"]);
    assert_eq!(sheet("|1\n|2", "header = false, cells = 'A:B'", "a INT, b INT").unwrap().rows, ["∅|1", "∅|2"]);
    assert_refused(sheet("1|2", "header = false", "a INT"), &["2 columns", "1 are declared"]);
}

#[test]
fn floats_are_the_numbers_that_they_stand_for() {
    let value = |cell: &str, options, ty: &str| {
        sheet(&format!("v\n{cell}"), options, &format!("v {ty}")).map(|it| it.rows.concat())
    };
    for (cell, ty, expected) in [
        ("0.30000000000000004", "DECIMAL(20,17)", "0.30000000000000000"),
        ("0.30000000000000004", "DOUBLE", "0.30000000000000004"),
        ("0.30000000000000004", "TEXT", "0.3"),
        ("0.09999999999999432", "DECIMAL(5,2)", "0.10"),
        ("5.551115123125783e-17", "DECIMAL(5,2)", "0.00"),
        ("28.999999999999996", "INT", "29"),
        ("1.2E3", "INT", "1200"),
        ("-0", "TEXT", "0"),
        ("999999999999999", "TEXT", "999999999999999"),
        ("6.02e23", "DOUBLE", "6.02e+23"),
        ("'1234567890123456789", "BIGINT", "1234567890123456789"),
        ("@1", "DATE", "1900-01-01"),
        ("@61", "DATE", "1900-03-01"),
        ("@45000.99999999999", "TIMESTAMP", "2023-03-16 00:00:00"),
        ("@45000.50000142361", "TIMESTAMP", "2023-03-15 12:00:00.123"),
    ] {
        assert_eq!(value(cell, "", ty).unwrap(), expected, "{cell} as {ty}");
    }
    for (cell, ty, words) in [
        ("1.005", "DECIMAL(5,2)", "round = true"),
        ("0.3333333333333333", "DECIMAL(5,2)", "round = true"),
        ("0.000000001", "DECIMAL(5,2)", "round = true"),
        ("1.5", "INT", "\"1.5\""),
        ("1.23456789012345E+18", "BIGINT", "store long ids as text"),
        ("4000000000000000", "TEXT", "store long ids as text"),
        ("@60", "DATE", "1900-02-29"),
        ("@-3", "DATE", "1900 to 9999"),
        ("@45000.5", "DATE", "its time"),
        ("45000", "DATE", "45000"),
    ] {
        assert_refused(value(cell, "", ty), &["sheet \"S\", cell A2", "column \"v\"", words]);
    }
    let mixed = sheet("v|d\n1.234|@45000\n'2,5|'16.03.2023", "decimal = ',', date_format = '%d.%m.%Y'", "").unwrap();
    assert_eq!(mixed.rows, ["1.234|2023-03-15", "2.500|2023-03-16"]);
}

#[test]
fn errors_and_missing_results_are_not_values() {
    let rows = "a|b\n1|x\n2|#N/A";
    assert_refused(sheet(rows, "", ""), &["cell B3", "null = \"#N/A\""]);
    assert_eq!(sheet(rows, "null = '#N/A'", "").unwrap().rows, ["1|x", "2|∅"]);
    assert_eq!(sheet(rows, "", "a INT").unwrap().rows, ["1", "2"]);
    for name in ["no-result.xlsx", "zero-result.xlsx"] {
        assert_refused(read(name, workbook(name), "", ""), &["cell B2", "formula", "save it"]);
    }
    let row = |cell: &str| format!("<table:table-row><table:table-cell office:value='1'/>{cell}</table:table-row>");
    let empty_text = row("<table:table-cell table:formula='of:=T(1)'><text:p/></table:table-cell>");
    assert_eq!(read("t.ods", ods(&empty_text), "header = false", "a INT, b TEXT").unwrap().rows, ["1|∅"]);
    let bare = ods(&(empty_text + &row("<table:table-cell table:formula='of:=1+1'/>")));
    assert_refused(read("t.ods", bare, "header = false", ""), &["cell B2", "formula"]);
}

#[test]
fn a_file_that_is_no_readable_workbook_says_what_it_is() {
    assert_refused(read("t.xls", "a\tb\n1\t2\n", "", ""), &["t.xls", "format = \"csv\""]);
    assert_eq!(read("t.xls", "a\tb\n1\t2\n", "format = 'csv'", "").unwrap().rows, ["1|2"]);
    assert_refused(read("t.xls", "\u{feff}\n<html><table>", "", ""), &["HTML"]);
    assert_refused(read("t.xlsx", workbook("locked.xlsx"), "", ""), &["password"]);
    assert_refused(read("t.xlsx", "", "", ""), &["empty"]);
    assert_refused(read("t.csv", "a\n1\n", "sheet = 'S'", ""), &["does not apply"]);
    for name in ["orders.xlsx", "orders.xls", "orders.ods", "orders.xlsb"] {
        let whole = workbook(name);
        for end in (1..8).map(|eighth| whole.len() * eighth / 9) {
            assert_refused(read(name, &whole[..end], "merged = 'all'", ""), &[name]);
        }
    }
}

#[test]
fn a_small_file_cannot_fill_the_memory() {
    let is_too_large = |name, book: Vec<u8>, words| {
        assert_eq!(assert_refused(read(name, book, "", ""), &[words]).state(), SqlState::LIMIT_EXCEEDED);
    };
    let stating = |size: u32| {
        let mut book = xlsx(&[("S", "a\n1")]);
        let entry = book.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
        book[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
        book
    };
    is_too_large("t.xlsx", stating(4_000_000_000), "unpacks to more than 64 MB");
    assert_refused(read("t.xlsx", stating(10), "", ""), &["damaged"]);
    let repeated = |rows: u32, cell: &str| {
        ods(&format!("<table:table-row table:number-rows-repeated='{rows}'>{cell}</table:table-row>"))
    };
    let wide = "<table:table-cell table:number-columns-repeated='16000' office:value='1'/>";
    is_too_large("t.ods", repeated(5_000, wide), "spans more than");
    let long = format!(
        "<table:table-cell office:value-type='string'><text:p>{}</text:p></table:table-cell>",
        "x".repeat(30_000)
    );
    is_too_large("t.ods", repeated(1_000_000, &long), "too much text");
    let merged =
        "<table:table-cell table:number-columns-spanned='16000' table:number-rows-spanned='1000000' office:value='1'/>";
    is_too_large("t.ods", repeated(1, merged), "more than 50000000 cells");
}
