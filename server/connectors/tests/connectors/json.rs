//! JSON Lines.

use crate::{assert_refused, read};

#[test]
fn every_key_of_every_object_is_a_column() {
    let text = concat!(
        "\u{feff}{\"id\": 9007199254740993, \"code\": \"12\", \"tags\": [1.10, {\"a\": null}], \"at\": \"2024-01-31\"}\r\n",
        "\n",
        "{\"Code\": \"\", \"id\": null, \"tags\": \"a\\\"\\ud83d\\ude00\", \"ok\": true, \"x\": 1e3, \"sum\": 0.10}\n",
        "{}",
    );
    let table = read("t.jsonl", text, "", "").unwrap();
    assert_eq!(
        table.columns,
        "id bigint, code text, tags json, at date, ok boolean, x double precision, sum numeric(3,2)"
    );
    let rows = [
        "9007199254740993|12|[1.10, {\"a\": null}]|2024-01-31|∅|∅|∅",
        "∅||\"a\\\"😀\"|∅|true|1000|0.10",
        "∅|∅|∅|∅|∅|∅|∅",
    ];
    assert_eq!(table.rows, rows);
}

#[test]
fn a_declared_column_must_be_in_some_object() {
    let text = format!("{}{{\"a\": \"2\", \"late\": 3}}\n", "{\"a\": 1, \"other\": []}\n".repeat(1000));
    let table = read("t.jsonl", &text, "", "late INT, a INT").unwrap();
    assert_eq!([&table.rows[0], &table.rows[1000]], ["∅|1", "3|2"]);
    assert_refused(read("t.jsonl", &text, "", "a INT, lat INT"), &["no column \"lat\"", "allow_missing"]);
    assert_refused(read("t.jsonl", &text, "", "late INT NOT NULL"), &["line 1: column \"late\"", "NOT NULL"]);
}

#[test]
fn a_broken_line_is_named() {
    let cases = [
        ("{\"a\": 1}\n{\"a\": 2", "line 2: EOF"),
        ("[\n{\"a\": 1}\n]", "one whole JSON object"),
        ("{\"a\": 1} {\"a\": 2}", "line 1: trailing characters"),
        ("{\"a\": 1, \"A\": 2}", "comes twice"),
        ("{\"a\": \"\\ud83d\"}", "surrogate"),
        ("{\"a\": \"01/02/2024\"}", "date_format"),
        ("", "empty"),
    ];
    for (text, cause) in cases {
        assert_refused(read("t.jsonl", text, "", ""), &["t.jsonl", cause]);
    }
}

#[test]
fn sparse_objects_make_bounded_chunks_up_to_the_column_limit() {
    let objects = |keys: usize| String::from_iter((0..keys).map(|key| format!("{{\"k{key}\": 1}}\n")));
    assert_eq!(read("t.jsonl", objects(1100), "", "").unwrap().rows.len(), 1100);
    assert_refused(read("t.jsonl", objects(4097), "", ""), &["line 4097", "more than 4096"]);
}
