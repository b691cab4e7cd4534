//! How replies in JSON and XML become rows.

use std::io::Write;

use keyway_tests::web::{Service, ok, reply};
use keyway_tests::{Node, lines};

use super::{connection, deploy, table};
use crate::live::{fails, refusal};

const ORDERS: &str = r#"{"data": [
    {"ID": 12345678901234567890123, "price": 0.10, "day": "2024-02-29", "at": {"city": "Zürich"}, "tags": ["a", 1.0]},
    {"id": 2, "price": null, "day": null, "at": null, "paid": true}]}"#;

const FEED: &str = r#"<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE feed SYSTEM "feed.dtd">
<feed xmlns="urn:a" xmlns:x="urn:x" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <entry id="1"><title>caf&#233; <![CDATA[<b>]]><!-- no -->&amp; <i>té</i></title><n> 7 </n><paid>
    true </paid><link rel="self" href="s"/><link rel="next" href="n"/><x:link>other</x:link></entry>
  <entry id="2"><title/><n/></entry>
  <entry id="3"><title xsi:nil="true"/></entry>
</feed>"#;

fn zipped(body: &[u8]) -> Vec<u8> {
    let mut zip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zip.write_all(body).unwrap();
    reply(200, "Content-Encoding: gzip\r\n", zip.finish().unwrap())
}

#[test]
fn json_keeps_its_digits_whether_it_is_declared_inferred_or_copied() {
    let service = Service::start(|request| match request.path() {
        "/v1/marked" => ok(format!("\u{feff}{ORDERS}")),
        "/v1/zipped" => zipped(ORDERS.as_bytes()),
        _ => ok(ORDERS),
    });
    let columns = "id DECIMAL(30,0), price DECIMAL(4,2), day DATE, tags JSON, paid BOOLEAN, city TEXT";
    let source = |endpoint: &str, rows: &str| {
        format!("endpoint = '{endpoint}', rows = '{rows}', fields = {{ city = '$.at.city' }}")
    };
    let tables = [
        table("declared", columns, &source("orders", "$.data")),
        table("marked", columns, &source("marked", "$.data[*]")),
        table("zipped", columns, &source("zipped", "$..data[?@.ID || @.id]")),
        table("inferred", "", &source("orders", "$.data")),
        table("copied", "", &source("orders", "$.data")).replace("sources", "key = ['id']\nfrom"),
        table("mapped", "cents INT", "endpoint = 'orders', rows = '$.data', map = { cents = 'price * 100' }"),
    ];
    let (_node, client) = deploy(&service, "", &tables);
    for name in ["declared", "marked", "zipped", "inferred", "copied"] {
        let rows = lines(&client, &format!("SELECT id, price, day + 1, tags, paid, city FROM {name} ORDER BY id"));
        let expected =
            ["2|NULL|NULL|NULL|true|NULL", r#"12345678901234567890123|0.10|2024-03-01|["a", 1.0]|NULL|Zürich"#];
        assert_eq!(rows, expected, "{name}");
    }
    assert_eq!(lines(&client, "SELECT sum(cents), count(*) FROM mapped"), ["10|2"]);
    fails(&client, "DELETE FROM declared", "25006", &["a web service is read-only"]);
}

#[test]
fn xml_gives_attributes_and_the_text_of_elements() {
    let service = Service::start(|_| ok(Vec::from_iter(FEED.chars().map(|letter| letter as u8))));
    let xml = |rest: &str| format!("endpoint = 'feed', format = 'xml', {rest}");
    let fields = r#"fields = { next = "link[@rel='next']/@href", first = 'link[1]/@rel', other = 'x:link' }"#;
    let tables = [
        table("t", "ID INT, title TEXT, n INT, paid BOOLEAN, next TEXT, first TEXT, other TEXT", &xml(fields)),
        table("inferred", "", &xml("rows = '//entry', fields = { link = 'x:link' }")),
        table("several", "link TEXT", &xml("rows = '/feed/entry'")),
        table("none", "id INT", &xml("rows = '/feed/item'")),
        table("elsewhere", "id INT", &xml("rows = '/rss/item'")),
    ];
    let (_node, client) = deploy(&service, "", &tables);
    assert_eq!(
        lines(&client, "SELECT * FROM t"),
        ["1|café <b>& té|7|true|n|self|other", "2||NULL|NULL|NULL|NULL|NULL", "3|NULL|NULL|NULL|NULL|NULL|NULL"]
    );
    assert_eq!(lines(&client, "SELECT sum(id + n), max(link), bool_and(paid) FROM inferred"), ["8|other|true"]);
    fails(&client, "SELECT * FROM several", "21000", &["row 1", "link matches 3 values"]);
    assert_eq!(lines(&client, "SELECT count(*) FROM none"), ["0"]);
    fails(&client, "SELECT * FROM elsewhere", "58K03", &["nothing at /rss/item"]);
}

#[test]
fn a_reply_that_is_not_the_tables_is_an_error_and_not_rows_of_nulls() {
    let deep = "<a>".repeat(50_000) + &"</a>".repeat(50_000);
    let cases: Vec<(&str, Vec<u8>, &str, &str)> = vec![
        ("", ok(r#"{"data": [{"n": 1}]}"#), "58K03", "the first has \"data\""),
        ("rows = '$.data[*]'", ok(r#"{"error": "quota"}"#), "58K03", "nothing at $.data[*]"),
        ("rows = '$.data'", ok(r#"{"data": null, "error": "quota"}"#), "58K03", "nothing at $.data"),
        ("rows = '$.data[*]'", ok(r#"{"data": "quota"}"#), "58K03", "nothing at $.data[*]"),
        ("format = 'xml'", ok("<error>quota</error>"), "58K03", "nothing at its root"),
        ("paging = { next = '$.nxt', total = '$.all' }", ok(r#"{"n": 1}"#), "58K03", "no total at $.all"),
        ("", ok(r#"[{"n": 1}, 2]"#), "58K03", "row 2 is not an object"),
        ("", ok(r#"[{"n": 1}, {"n": 1.5}]"#), "22P02", "page 1: row 2: column \"n\": \"1.5\""),
        ("", ok(r#"[{"n": 1, "n": 2}]"#), "22P02", "comes twice"),
        ("", ok(r#"[{"n": 1}, {"n""#), "58K03", "JSON is not valid"),
        ("", ok(""), "58K03", "JSON is not valid"),
        ("", ok("<html/>"), "58K03", "format = \"xml\""),
        ("", ok(b"[{\"n\": 1, \"a\": \"\xe9\"}]"), "58K03", "not valid UTF-8"),
        ("", reply(206, "", "[]"), "58K03", "206"),
        ("", ok(" ".repeat(1 << 20) + "[]"), "54000", "max_reply_mb"),
        ("", zipped(&[b' '; 1 << 21]), "54000", "max_reply_mb"),
        ("", format!("HTTP/1.1 200 OK\r\n\r\n{}", " ".repeat(2_000_000)).into(), "54000", "max_reply_mb"),
        ("format = 'xml'", ok("<a><b n='1'></a>"), "58K03", "XML is not valid"),
        ("format = 'xml'", ok("<!DOCTYPE a [<!ENTITY e '1'>]><a><b n='&e;'/></a>"), "58K03", "entities"),
        ("format = 'xml'", ok(deep), "58K03", "no row has any"),
    ];
    let source = |(place, (keys, ..)): (usize, &(&str, _, _, _))| {
        table(&format!("t{place}"), "n INT", format!("endpoint = 'r?case={place}', {keys}").trim_end_matches(", "))
    };
    let (tables, replies) = (Vec::from_iter(cases.iter().enumerate().map(source)), cases.clone());
    let service = Service::start(move |request| replies[request.number("case")].1.clone());
    let (_node, client) = deploy(&service, "max_reply_mb = 1", &tables);
    for (place, (_, _, state, words)) in cases.iter().enumerate() {
        fails(&client, &format!("SELECT n FROM t{place}"), state, &["source \"api:r\"", words]);
    }
}

#[test]
fn a_mistake_in_a_source_stops_the_deploy() {
    let (node, service) = (Node::start(), Service::start(|_| ok("[]")));
    for (columns, source, words) in [
        ("n INT", "endpoint = 'a/{m}'", "there is no column \"m\""),
        ("n INT", "endpoint = 'a/{n'", "braces"),
        ("n DOUBLE", "endpoint = 'a/{n}'", "cannot be sent"),
        ("", "endpoint = 'a/{n}'", "declare the table's `columns`"),
        ("", "endpoint = 'a'", "declare the table's `columns`"),
        ("n INT", "endpoint = 'http://127.0.0.1/a'", "follow the connection's URL"),
        ("n INT", "endpoint = 'a', rows = 'data'", "not a JSON path"),
        ("n INT", "endpoint = 'a', format = 'xml', rows = '/a/../b'", "not an XML path"),
        ("n INT", "endpoint = 'a', fields = { m = '$.m' }", "there is no column \"m\""),
        ("n INT", "endpoint = 'a', paging = { cursor = 'c' }", "\"from\" is missing"),
        ("n INT", "endpoint = 'a', fields = { n = '$.a', N = '$.b' }", "given twice"),
        ("n INT", "endpoint = '{n}', memory = { expiry = 5 }", "cannot be read whole"),
        ("n INT", "table = 'a'", "has an `endpoint`"),
    ] {
        let said = refusal(&node, &(connection(&service, "") + &table("t", columns, source)));
        assert!(said.contains(words), "{source}: {said}");
    }
}
