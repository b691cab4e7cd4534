//! Cells read as the types that a table declares.

use keyway_protocol::SqlState;

use crate::{assert_refused, read};

fn cell(ty: &str, text: &str, options: &str) -> keyway_protocol::Result<String> {
    let content = format!("n,v\n1,\"{}\"\n", text.replace('"', "\"\""));
    Ok(read("t.csv", content, options, &format!("v {ty}"))?.rows.remove(0))
}

#[test]
fn every_type_is_read() {
    let cases = [
        ("BOOLEAN", "Yes", "true"),
        ("TINYINT", "-128", "-128"),
        ("SMALLINT", " 007 ", "7"),
        ("INT", "12.0", "12"),
        ("BIGINT", "9223372036854775807", "9223372036854775807"),
        ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
        ("REAL", "0.1", "0.1"),
        ("DOUBLE PRECISION", "-Infinity", "-Infinity"),
        ("DOUBLE", "9007199254740992", "9.007199254740992e+15"),
        ("DECIMAL(5,2)", "-1.500", "-1.50"),
        ("DECIMAL(5,2)", "1.2e2", "120.00"),
        ("VARCHAR(2)", "é😀", "é😀"),
        ("BYTEA", "\\x00ff", "\\x00ff"),
        ("DATE", "1500-01-01", "1500-01-01"),
        ("DATE", "2024-01-31 00:00:00", "2024-01-31"),
        ("TIME", "23:59:59.999999000", "23:59:59.999999"),
        ("TIMESTAMP", "2024-03-10T02:30:00Z", "2024-03-10 02:30:00"),
        ("TIMESTAMPTZ", "2024-01-01 05:30+05:30", "2024-01-01 00:00:00+00"),
        ("INTERVAL", "1 year 2 months 3 days", "1 year 2 mons 3 days"),
        ("INTERVAL", "1 year 2 mons 3 days -04:05:06.5", "1 year 2 mons 3 days -04:05:06.5"),
        ("UUID", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        ("JSON", "{\"a\": [1]}", "{\"a\": [1]}"),
        ("INT", "", "∅"),
    ];
    for (ty, text, value) in cases {
        assert_eq!(cell(ty, text, ""), Ok(value.into()), "{ty}");
    }
}

#[test]
fn a_value_that_its_column_would_change_is_refused() {
    let cases = [
        ("INT", "abc", SqlState::INVALID_TEXT, "not a valid integer"),
        ("INT", "1.5", SqlState::INVALID_TEXT, "not a valid integer"),
        ("INT", "NA", SqlState::INVALID_TEXT, "null = \"NA\""),
        ("INT", "1,234", SqlState::INVALID_TEXT, "thousands = \",\""),
        ("INT", "2147483648", SqlState::OUT_OF_RANGE, "out of range"),
        ("DECIMAL(4,2)", "100", SqlState::OUT_OF_RANGE, "out of range"),
        ("DECIMAL(4,2)", "1.005", SqlState::OUT_OF_RANGE, "round = true"),
        ("DOUBLE", "9007199254740993", SqlState::OUT_OF_RANGE, "BIGINT"),
        ("DOUBLE", "1e999", SqlState::OUT_OF_RANGE, "out of range"),
        ("REAL", "16777217", SqlState::OUT_OF_RANGE, "BIGINT"),
        ("VARCHAR(2)", "abc", SqlState::TEXT_TOO_LONG, "3 characters"),
        ("VARBINARY(2)", "abc", SqlState::TEXT_TOO_LONG, "3 bytes"),
        ("DATE", "01/02/2024", SqlState::INVALID_DATETIME, "\"%d/%m/%Y\" or \"%m/%d/%Y\""),
        ("DATE", "2023-02-29", SqlState::DATETIME_OVERFLOW, "not a valid date"),
        ("DATE", "0000-00-00", SqlState::DATETIME_OVERFLOW, "null = \"0000-00-00\""),
        ("DATE", "2024-01-01 10:00", SqlState::OUT_OF_RANGE, "TIMESTAMP"),
        ("TIME", "10:00+02", SqlState::OUT_OF_RANGE, "offset"),
        ("TIMESTAMP", "2024-01-01 10:00+02", SqlState::OUT_OF_RANGE, "TIMESTAMPTZ"),
        ("TIMESTAMP", "2024-01-01 10:00:00.1234567", SqlState::OUT_OF_RANGE, "round = true"),
        ("JSON", "{a}", SqlState::INVALID_TEXT, "not a valid json"),
        ("INT NOT NULL", "", SqlState::NULL_NOT_ALLOWED, "NOT NULL"),
    ];
    for (ty, text, state, why) in cases {
        let error = assert_refused(cell(ty, text, ""), &["t.csv, line 2: column \"v\"", text, why]);
        assert_eq!(error.state(), state, "{error}");
    }
}

#[test]
fn options_say_how_numbers_and_dates_are_written() {
    let cases = [
        ("DECIMAL(4,2)", "-1.005", "round = true", "-1.01"),
        ("TIME", "10:00:00.1234567", "round = true", "10:00:00.123457"),
        ("DECIMAL(9,2)", "1.234.567,5", "thousands = '.'", "1234567.50"),
        ("DECIMAL(9,2)", "1\u{202f}234,5", "thousands = ' ', decimal = ','", "1234.50"),
        ("INT", "12,34,567", "thousands = ','", "1234567"),
        ("DOUBLE", "1,5e-3", "decimal = ','", "0.0015"),
        ("DATE", "01/02/2024", "date_format = '%m/%d/%Y'", "2024-01-02"),
        ("DATE", "20240201", "date_format = '%Y%m%d'", "2024-02-01"),
        ("TIMESTAMP", "01.02.2024 10:30", "date_format = '%d.%m.%Y'", "2024-02-01 10:30:00"),
        ("TIMESTAMPTZ", "1/2/24 1:30 PM -0500", "date_format = '%m/%d/%y %I:%M %p %z'", "2024-01-02 18:30:00+00"),
    ];
    for (ty, text, options, value) in cases {
        assert_eq!(cell(ty, text, options), Ok(value.into()), "{options}");
    }
    let misfits = [("1,5", "thousands = ','"), ("1.234", "decimal = ','"), ("1.5", "thousands = '.'")];
    for (text, options) in misfits {
        assert_refused(cell("DECIMAL(9,3)", text, options), &[text]);
    }
    assert_refused(cell("DATE", "01/02/24", "date_format = '%d/%m/%Y'"), &["01/02/24"]);
    assert_refused(cell("DATE", "", "date_format = 'DD/MM/YYYY'"), &["line 3, tables.t.from.date_format"]);
}

#[test]
fn columns_are_found_by_name() {
    let text = "Amount,extra,ID\n5,x,1\n";
    assert_eq!(read("t.csv", text, "", "id INT, amount INT").unwrap().rows, ["1|5"]);
    assert_refused(read("t.csv", text, "", "id INT, amont INT"), &["no column \"amont\"", "nearest is \"Amount\""]);
}
