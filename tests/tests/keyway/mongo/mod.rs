//! Collections of a real MongoDB as tables.

mod faults;
mod pushdown;

use keyway::blocking::Client;
use keyway_tests::mongo::Mongo;
use keyway_tests::{Node, lines, manual};
use mongodb::bson::oid::ObjectId;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Bson, DateTime, doc};

use crate::live::{explain, fails, refusal};

const ID: &str = "65a1b2c3d4e5f60718293a4b";

fn decimal(text: &str) -> Bson {
    Bson::Decimal128(text.parse().unwrap())
}

fn id(text: &str) -> Bson {
    ObjectId::parse_str(text).unwrap().into()
}

fn uuid(byte: u8) -> Bson {
    Binary { subtype: BinarySubtype::Uuid, bytes: vec![byte; 16] }.into()
}

/// `source` has the keys of its one source. Empty `columns` are not declared.
fn table(name: &str, columns: &str, source: &str) -> String {
    let columns = if columns.is_empty() { String::new() } else { format!("columns = '{columns}'") };
    format!("[tables.{name}]\n{columns}\nsources = [{{ connection = 'm', {source} }}]\n")
}

fn deploy(mongo: &Mongo, tables: &[String]) -> (Node, Client) {
    let node = Node::start();
    let client = crate::live::deploy(&node, &format!("{}\n[connections.m]\nurl = '{}'", tables.concat(), mongo.url()));
    (node, client)
}

#[test]
fn the_documented_example_runs() {
    let (mongo, page) = (Mongo::empty(), "docs/mongodb.md");
    for (collection, documents) in manual::blocks(page, "json") {
        mongo.insert(&collection, documents.lines().map(|document| serde_json::from_str(document).unwrap()));
    }
    let moved = |text: String| text.replace("mongodb://localhost:27017/crm", &mongo.url());
    assert_eq!(manual::run_examples_on(&Node::start(), page, "people", moved), 2);
}

#[test]
fn columns_are_inferred_for_live_imported_and_copied_tables() {
    let mongo = Mongo::empty();
    let at = DateTime::from_millis(1_709_164_800_123);
    let bytes = Binary { subtype: BinarySubtype::Generic, bytes: vec![0, 255] };
    let nested = doc! { "a": [1, 0.1, decimal("1.10"), f64::NAN, "\"", null], "id": id(ID), "at": at };
    mongo.insert(
        "c",
        [
            doc! { "_id": id(ID), "n": 1, "x": 1, "m": decimal("-0.5"), "ok": true, "at": at, "u": uuid(1), "b": bytes, "j": nested, "mixed": 1 },
            doc! { "_id": "z", "mixed": "one", "m": decimal("12.25"), "x": 0.5, "n": i64::MAX, "ok": null, "a.b": 1, "$p": 2 },
        ],
    );
    let tables =
        ["imports = [{ connection = 'm' }]\n".into(), table("copied", "", "table = 'c'").replace("sources", "from")];
    let (_node, client) = deploy(&mongo, &tables);
    let json = format!(r#"{{"a":[1,0.1,1.10,"NaN","\"",null],"id":"{ID}","at":"2024-02-29T00:00:00.123Z"}}"#);
    let first = format!(
        "{ID}|1|1|-0.50|true|2024-02-29 00:00:00.123+00|01010101-0101-0101-0101-010101010101|\\x00ff|{json}|1|NULL|NULL"
    );
    for name in ["c", "copied"] {
        let second = "z|9223372036854775807|0.5|12.25|NULL|NULL|NULL|NULL|NULL|\"one\"|1|2";
        assert_eq!(lines(&client, &format!("SELECT * FROM {name} ORDER BY n")), [&first, second]);
        assert_eq!(lines(&client, &format!(r#"SELECT _id FROM {name} WHERE "a.b" = 1 AND "$p" = 2"#)), ["z"]);
        assert_eq!(lines(&client, &format!("SELECT count(*) FROM {name}")), ["2"]);
    }
    fails(&client, "DELETE FROM c", "0AK00", &["mongodb connector lacks"]);
}

#[test]
fn nested_fields_are_named_with_dots() {
    let mongo = Mongo::empty();
    let early = (0..30).map(|n| doc! { "n": n, "Home": { "City": "Oslo" } });
    let late = doc! { "n": 30, "Home": { "City": "Rome", "geo": { "Zip": 7 } }, "Tags": ["a", { "b": 1 }] };
    mongo.insert("c", early.chain([late, doc! { "n": 31, "Home": "none", "Tags": [] }]));
    let map = "map = { city = 'home.city', zip = 'home.geo.zip', tag = 'tags.0', twice = 'n * 2' }";
    let columns = r#"N INT, city TEXT, zip SMALLINT, home JSON, tag TEXT, "tags.1.b" INT, twice INT, never INT"#;
    let (_node, client) = deploy(&mongo, &[table("t", columns, &format!("table = 'c', {map}"))]);
    assert_eq!(
        lines(&client, "SELECT * FROM t WHERE n >= 30"),
        [r#"30|Rome|7|{"City":"Rome","geo":{"Zip":7}}|a|1|60|NULL"#, r#"31|NULL|NULL|"none"|NULL|NULL|62|NULL"#]
    );
    assert_eq!(lines(&client, "SELECT n FROM t WHERE city IS NULL OR tag = 'a'"), ["30", "31"]);
    let plan = explain(&client, "SELECT city FROM t WHERE zip = 7 LIMIT 5");
    assert!(plan.contains("find Home.City, Home.geo.Zip in c WHERE Home.geo.Zip = ? LIMIT 5"), "{plan}");
}

#[test]
fn a_value_that_does_not_fit_its_column_is_an_error() {
    let mongo = Mongo::empty();
    let cases: [(&str, Bson, &str, &str); 13] = [
        ("INT", "7".into(), "22P02", "the String \"7\" does not fit integer"),
        ("INT", 1.5.into(), "22P02", "1.5"),
        ("INT", (1i64 << 40).into(), "22003", "out of range"),
        ("INT", decimal("NaN"), "22P02", "NaN"),
        ("INT", vec![7, 8].into(), "22P02", "the Array \"[7,8]\""),
        ("INT NOT NULL", Bson::Null, "22004", "NOT NULL"),
        ("DOUBLE", ((1i64 << 53) + 1).into(), "22P02", "9007199254740993"),
        ("DOUBLE", decimal("0.1"), "22P02", "Decimal128"),
        ("DECIMAL(5,2)", decimal("0.125"), "22003", "more digits"),
        ("TEXT", 7.into(), "22P02", "Int32"),
        ("VARCHAR(2)", "abc".into(), "22001", "abc"),
        ("DATE", DateTime::from_millis(1).into(), "22P02", "DateTime"),
        ("TIMESTAMP", DateTime::MAX.into(), "22P02", "DateTime"),
    ];
    let mut document = doc! { "list": [{ "a": 7 }] };
    let mut columns = vec![r#""list.a" INT"#.to_owned()];
    for (place, (ty, value, ..)) in cases.iter().enumerate() {
        document.insert(format!("c{place}"), value);
        columns.push(format!("c{place} {ty}"));
    }
    mongo.insert("c", [document]);
    let (node, client) = deploy(&mongo, &[table("t", &columns.join(", "), "table = 'c'")]);
    for (place, (.., state, words)) in cases.iter().enumerate() {
        fails(&client, &format!("SELECT c{place} FROM t"), state, &["source \"m:c\"", &format!("\"c{place}\""), words]);
    }
    // The server finds these by an item of the array.
    fails(&client, "SELECT count(*) FROM t WHERE c4 = 7", "22P02", &["Array"]);
    fails(&client, r#"SELECT count(*) FROM t WHERE "list.a" = 7"#, "22P02", &["an array stands before \"a\""]);
    for (source, words) in [("table = 'cc'", "did you mean \"c\""), ("query = '{}'", "names a collection")] {
        let said = refusal(&node, &format!("{}[connections.m]\nurl = '{}'", table("t", "n INT", source), mongo.url()));
        assert!(said.contains(words), "{said}");
    }
}
