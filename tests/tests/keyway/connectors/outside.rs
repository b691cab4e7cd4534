//! A node and a connector in Python, which may be wrong or may fail.

use keyway::blocking::Client;
use keyway::{Query, SqlState};
use keyway_tests::outside::{Outside, TOKEN, python};
use keyway_tests::proxy::Proxy;
use keyway_tests::{Node, collect, lines, query};
use serde_json::{Value as Json, json};

use super::{assert_conforms, conform};
use crate::live::{deploy, fails, sorted};

const IMPORT: &str = "imports = [{ connection = 'c' }]\n";

/// `changes` are to the example's manifest.
fn start(changes: &str) -> Outside {
    Outside::start(python("tests/connectors/faulty.py").args([changes, "0"]))
}

fn source(table: &str) -> String {
    format!("[tables.{table}]\nsources = [{{ connection = 'c', table = '{table}' }}]\n")
}

/// A statement's rows, and the columns, filters and limit that the connector was asked for.
fn asked(client: &Client, outside: &Outside, sql: &str) -> (String, Json) {
    let rows = sorted(client, sql).join(" ");
    let request: Json = serde_json::from_str(&outside.line()).unwrap();
    let filter = |it: &Json| json!([it["column"], it["test"], it["values"]]);
    let filters = Vec::from_iter(request["filters"].as_array().unwrap().iter().map(filter));
    (rows, json!([request["columns"], filters, request["limit"]]))
}

#[test]
fn columns_filters_and_limits_are_sent_where_they_mean_the_same() {
    let (node, outside) = (Node::start(), start("{}"));
    let client = deploy(&node, &(IMPORT.to_owned() + &outside.connection()));
    for (sql, rows, request) in [
        ("name FROM planet WHERE place > 6 LIMIT 1", "Uranus", json!([["name"], [["place", ">", ["6"]]], 1])),
        (
            "place FROM planet WHERE name IN ('Mars', 'Io')",
            "4",
            json!([["place"], [["name", "in", ["Mars", "Io"]]], null]),
        ),
        ("count(*) FROM planet WHERE rings", "4", json!([["place"], [["rings", "=", ["true"]]], null])),
        ("small FROM typed WHERE word = 'a''; --'", "-128", json!([["small"], [["word", "=", ["a'; --"]]], null])),
        (
            "small FROM typed WHERE big = 9007199254740993",
            "0",
            json!([["small"], [["big", "=", ["9007199254740993"]]], null]),
        ),
        // The manifest or the field declines, the column cannot hold the value, or floats are compared.
        ("place FROM unindexed WHERE place = 2", "2", json!([["place"], [], null])),
        ("place FROM planet WHERE discovered IS NULL LIMIT 1", "1", json!([["place", "discovered"], [], null])),
        ("small FROM typed WHERE small < 300", "-128 0 127", json!([["small"], [], null])),
        ("price FROM typed WHERE price < 0.001", "-1.50 0.00", json!([["price"], [], null])),
        ("small FROM typed WHERE ratio > 1", "-128 127", json!([["small", "ratio"], [], null])),
    ] {
        assert_eq!(asked(&client, &outside, &format!("SELECT {sql}")), (rows.into(), request), "{sql}");
    }
    assert_eq!(
        lines(&client, "SELECT * FROM typed WHERE small = 127"),
        [
            "127|9223372036854775807|18446744073709551615|999.99|1.5|é😀|x|9999-12-31|2024-03-01 00:00:00|2024-01-01 02:00:00+00|[2,null]"
        ]
    );
    for (value, count) in [(3.into(), 1), (keyway::Value::Null, 0), (i64::MAX.into(), 0), (4.into(), 1)] {
        assert_eq!(query(&client, "SELECT name FROM planet WHERE place = ?", &[value]).unwrap().len(), count);
    }
    fails(&client, "DELETE FROM planet", "0AK00", &["lacks the operation"]);
}

#[test]
fn the_node_does_what_the_manifest_lacks() {
    let (node, outside) = (Node::start(), start(r#"{"operations": [], "filters": []}"#));
    let client = deploy(&node, &(outside.connection() + &source("planet")));
    for (sql, rows) in [("WHERE place = 3", "Earth"), ("LIMIT 2", "Mercury Venus")] {
        let sql = format!("SELECT name FROM planet {sql}");
        assert_eq!(asked(&client, &outside, &sql), (rows.into(), json!([null, [], null])));
    }
    assert_conforms(&(outside.connection() + &source("planet")), &["columns", "limit"]);
}

#[test]
fn a_wrong_schema_or_a_broken_stream_is_an_error_and_the_connector_works_again_when_it_returns() {
    let (node, outside) = (Node::start(), start("{}"));
    let proxy = Proxy::to(outside.port);
    let connection = outside.connection().replace(&outside.port.to_string(), &proxy.port.to_string());
    let client = deploy(&node, &(IMPORT.to_owned() + &connection));
    fails(&client, "SELECT place FROM retyped", "58K03", &["c:retyped", "(place Utf8) in place of (place Int32)"]);
    fails(&client, "SELECT name, place FROM reordered", "58K03", &["in place of"]);
    fails(&client, "SELECT name FROM unlimited LIMIT 2", "58K03", &["more rows than the limit"]);
    assert!(!fails(&client, "SELECT count(*) FROM failing", "58K03", &["the disk broke"]).message().contains(TOKEN));
    proxy.cut_after(20_000);
    fails(&client, "SELECT count(*) FROM endless", "58K01", &["c:endless"]);
    proxy.refuse();
    fails(&client, "SELECT count(*) FROM planet", "58K01", &["c:planet"]);
    proxy.heal();
    assert_eq!(lines(&client, "SELECT count(*) FROM planet"), ["8"]);

    let mut rows = client.query("SELECT name FROM endless", &[]).unwrap();
    rows.next_row().unwrap();
    drop(outside);
    assert_eq!(collect(rows).unwrap_err().state(), SqlState::SOURCE_UNAVAILABLE);
}

#[test]
fn a_cancel_and_a_timeout_stop_the_connectors_work() {
    let (node, outside) = (Node::start(), start("{}"));
    let timed = "[tables.timed]\nsources = [{ connection = 'c', table = 'endless', query_timeout = 1 }]";
    let client = deploy(&node, &(outside.connection() + &source("endless") + timed));
    let ticket = client.ticket();
    let canceller = client.canceller(&ticket);
    let cancelling = std::thread::spawn(move || {
        outside.line();
        canceller.cancel().map(|()| outside)
    });
    let counting = Query { sql: "SELECT count(*) FROM endless", ..Query::default() };
    assert_eq!(client.execute(ticket, counting).and_then(collect).unwrap_err().state(), SqlState::CANCELLED);
    let outside = cancelling.join().unwrap().unwrap();
    assert_eq!(outside.line(), "stopped");
    fails(&client, "SELECT count(*) FROM timed", "HYT00", &["query_timeout"]);
}

#[test]
fn a_manifest_a_token_or_a_property_that_is_wrong_is_named() {
    let refusal = |connection: String| conform(&(connection + &source("planet"))).unwrap_err().concat();
    let outside = start(r#"{"properties": [{"name": "region", "required": true, "meaning": ""}]}"#);
    let with = |query: &str| outside.connection().replacen("'\ntoken", &format!("{query}'\ntoken"), 1);
    for (connection, words) in [
        (with(""), "the URL needs ?region="),
        (with("?region=eu&regoin=us"), r#"it takes ["region"]"#),
        (with("?region=eu").replace(TOKEN, "other"), "refuses the connection's `token`"),
    ] {
        assert!(refusal(connection.clone()).contains(words), "{}", refusal(connection));
    }
    for (changes, words) in [(r#"{"protocol": 2}"#, "protocol 2"), (r#"{"operations": ["SORT"]}"#, "\"SORT\"")] {
        let outside = start(changes);
        assert!(refusal(outside.connection()).contains(words), "{changes}");
    }
}

#[test]
fn the_suite_passes_every_type_over_tls_and_catches_a_wrong_connector() {
    let (folder, own) =
        (tempfile::tempdir().unwrap(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let [certificate, key] = ["certificate", "key"].map(|name| folder.path().join(name));
    std::fs::write(&certificate, own.cert.pem()).and(std::fs::write(&key, own.signing_key.serialize_pem())).unwrap();
    let outside = Outside::start(python("tests/connectors/faulty.py").args(["{}", "0"]).args([&certificate, &key]));
    let connection = outside.connection().replace("grpc:", "grpc+tls:") + &format!("sslrootcert = {certificate:?}\n");
    assert_conforms(&(connection.clone() + &source("typed")), &["tables", "columns", "limit", "filters", "hints"]);
    let wrong = ["unfiltered", "inclusive", "unlimited", "retyped", "failing"].map(source).concat();
    let lines = conform(&(connection + &wrong)).unwrap_err();
    for fault in [
        "c:unfiltered filters FAILED: where name = \"Neptune\": the row (\"Mercury\", 1,",
        "c:inclusive filters FAILED: where name < \"Neptune\": the row (\"Neptune\", 8,",
        "c:unlimited limit FAILED: with limit 0: the connector sent more rows",
        "c:retyped scan FAILED: the connector sent the columns",
        "c:failing scan FAILED: the connector failed: the disk broke",
    ] {
        assert!(lines.iter().any(|line| line.starts_with(fault)), "{fault}: {lines:#?}");
    }
}
