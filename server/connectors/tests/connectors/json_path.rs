//! Cells that are taken out of JSON by paths.

use keyway_connectors::json_path::{Json, Path};
use keyway_protocol::Result;

use crate::assert_refused;

const ORDER: &str = r#" {"id": 12345678901234567890123, "Note": "a\"\u00e9", "none": null, "a b": {"0": 1.10},
    "lines": [{"sku": "x", "price": 0.1000000000000000055}, {"sku": "y", "price": 1E3}]} "#;

fn cell(path: &Path, json: &str) -> Result<Option<String>> {
    Ok(path.value(&Json::parse(json)?)?.map(|cell| cell.text.into()))
}

#[test]
fn a_path_gives_a_value_as_it_is_written() {
    for (path, expected) in [
        ("$.id", Some("12345678901234567890123")),
        ("$.Note", Some("a\"é")),
        ("$.note", None),
        ("$.none", Some("")),
        ("$['a b']['0']", Some("1.10")),
        ("$['a b'][0]", None),
        ("$[\"a b\"].*", Some("1.10")),
        ("$.lines[0].price", Some("0.1000000000000000055")),
        ("$.lines[-1].price", Some("1E3")),
        ("$.lines[?@.sku == 'x'].price", Some("0.1000000000000000055")),
        ("$.lines[1]", Some(r#"{"sku": "y", "price": 1E3}"#)),
        ("$.lines[2].sku", None),
        ("$.id.deeper", None),
    ] {
        assert_eq!(cell(&Path::parse(path).unwrap(), ORDER).unwrap().as_deref(), expected, "{path}");
    }
}

#[test]
fn a_column_takes_the_key_in_its_own_case_before_any_other() {
    let padding = String::from_iter((0..100).map(|n| format!("\"k{n}\": {n}, ")));
    for padding in ["", &padding] {
        let json = format!(r#"{{{padding} "ID": 1, "id": 2, "Été": 3}}"#);
        assert_eq!(cell(&Path::column("id"), &json).unwrap().unwrap(), "2");
        assert_eq!(cell(&Path::column("été"), &json).unwrap().unwrap(), "3");
        assert_refused(cell(&Path::column("Id"), &json), &["\"Id\" comes twice"]);
    }
}

#[test]
fn what_is_ambiguous_or_broken_is_refused() {
    let path = |text| Path::parse(text).unwrap();
    assert_refused(cell(&path("$..sku"), ORDER), &["$..sku matches 2 values"]);
    assert_refused(cell(&path("$.a"), r#"{"a": 1, "a": 2}"#), &["comes twice"]);
    assert_refused(cell(&path("$.a"), r#"{"a": 1} x"#), &["not valid", "column 10"]);
    assert_refused(cell(&path("$.a"), r#"{"a": "\ud800"}"#), &["surrogate"]);
    assert_refused(cell(&path("$..a"), &("[".repeat(100_000) + &"]".repeat(100_000))), &["recursion"]);
    assert!(Path::parse("items").unwrap_err().contains("not a JSON path"));
    assert!(Path::parse(&format!("$[?{}@{}]", "(".repeat(99), ")".repeat(99))).unwrap_err().contains("deep"));
}
