//! The benchmark of web services, beside a program that fetches the same pages and parses them into structs.

use std::collections::HashMap;
use std::ops::Range;

use keyway_tests::Node;
use keyway_tests::web::{Service, ok, reply};

use crate::plain::{self, COLUMNS, Row};

const PAGE_ROWS: i64 = 5000;
const SMALL: i64 = 100;

pub fn json(rows: Range<i64>) -> String {
    serde_json::to_string(&Vec::from_iter(rows.map(Row::new))).expect("they are plain values")
}

fn xml(rows: Range<i64>) -> String {
    let element = |Row { n, price, label, paid }| {
        format!(r#"<row n="{n}"><price>{price}</price><label>{label}</label><paid>{paid}</paid></row>"#)
    };
    format!("<rows>{}</rows>", String::from_iter(rows.map(Row::new).map(element)))
}

fn of_json(text: &str) -> Vec<Row> {
    serde_json::from_str(text).expect("it is a list of rows")
}

fn of_xml(text: &str) -> Vec<Row> {
    let document = roxmltree::Document::parse(text).expect("it is XML");
    let row = |row: roxmltree::Node| {
        let part = |name| row.children().find(|child| child.has_tag_name(name))?.text();
        let (n, price, paid) = (row.attribute("n")?.parse(), part("price")?.parse(), part("paid")?.parse());
        Some(Row { n: n.ok()?, price: price.ok()?, label: part("label")?.into(), paid: paid.ok()? })
    };
    document.root_element().children().map(row).collect::<Option<_>>().expect("it is a list of rows")
}

/// Each after its request's target.
pub fn pages(name: &str, rows: i64, write: fn(Range<i64>) -> String) -> impl Iterator<Item = (String, Vec<u8>)> {
    (0..rows).step_by(PAGE_ROWS as usize).map(move |first| {
        let end = rows.min(first + PAGE_ROWS);
        let link = if end < rows { format!("Link: </{name}/{end}>; rel=next\r\n") } else { String::new() };
        (format!("/{name}/{first}"), reply(200, &link, write(first..end)))
    })
}

pub fn run(is_small: bool) {
    let (large, keys, repeats) = if is_small { (10_000, 20, 5) } else { (1_000_000, 1000, 200) };
    let (json, xml) = (("json", json as fn(_) -> _, of_json as fn(&str) -> _), ("xml", xml as _, of_xml as _));
    let inputs = [(json, SMALL, repeats), (json, large, 1), (xml, SMALL, repeats), (xml, large / 2, 1)];
    let mut replies = HashMap::<_, _>::from_iter((0..keys).map(|n| (format!("/one/{n}"), ok(json.1(n..n + 1)))));
    let table = |name: &str, endpoint: &str, format| {
        let source = format!("{{ connection = 'c', endpoint = '{endpoint}', format = '{format}' }}");
        format!("[tables.{name}]\ncolumns = '{COLUMNS}'\nsources = [{source}]\n")
    };
    let mut tables = table("one", "one/{n}", "json");
    for ((format, write, _), rows, _) in inputs {
        let name = format!("{format}{rows}");
        replies.extend(pages(&name, rows, write));
        tables += &table(&name, &format!("{name}/0"), format);
    }
    let (service, node) = (Service::start(move |request| replies[&request.target].clone()), Node::start());
    node.deploy(&node.file("t.toml", format!("name = 't'\n[connections.c]\nurl = '{}'\n{tables}", service.url)));
    let (client, agent) = (node.connect("t"), ureq::Agent::config_builder().proxy(None).build().new_agent());
    let sum = |target: String, read: fn(&str) -> Vec<Row>| {
        let mut reply = agent.get(format!("{}{target}", service.url)).call().expect("the service answers");
        service.take();
        read(&reply.body_mut().read_to_string().expect("it is text")).iter().map(|row| row.n).sum::<i64>()
    };

    plain::heading("Web service", "ureq, and serde_json or roxmltree");
    for ((format, _, read), rows, times) in inputs {
        let firsts = || (0..rows).step_by(PAGE_ROWS as usize);
        let peer = || firsts().map(|first| sum(format!("/{format}{rows}/{first}"), read)).sum();
        let name = format!("Fetch {rows} rows of {}", format.to_uppercase());
        plain::time(&name, (&client, &format!("SELECT * FROM {format}{rows}")), peer, rows, times);
    }
    let sql = format!("SELECT one.* FROM generate_series(0, {}) g JOIN one ON n = g", keys - 1);
    let peer = || (0..keys).map(|n| sum(format!("/one/{n}"), of_json)).sum();
    plain::time(&format!("A join that asks for {keys} keys"), (&client, &sql), peer, keys, 1);
    println!();
}
