//! Web services as tables, against servers on loopback.

mod faults;
mod formats;
mod keys;
mod paging;

use std::collections::HashMap;

use keyway::blocking::Client;
use keyway_tests::web::{Service, ok, reply};
use keyway_tests::{Cluster, Node, lines, manual};

/// The connection `api`, with more of its keys.
fn connection(service: &Service, keys: &str) -> String {
    format!("[connections.api]\nurl = '{}/v1'\n{keys}\n", service.url)
}

/// `source` has the keys of its one source. Empty `columns` are not declared.
fn table(name: &str, columns: &str, source: &str) -> String {
    let columns = if columns.is_empty() { String::new() } else { format!("columns = '{columns}'") };
    format!("[tables.{name}]\n{columns}\nsources = [{{ connection = 'api', {source} }}]\n")
}

fn deploy(service: &Service, keys: &str, tables: &[String]) -> (Node, Client) {
    let node = Node::start();
    let client = crate::live::deploy(&node, &(connection(service, keys) + &tables.concat()));
    (node, client)
}

/// A list of objects with a key `n`.
fn numbers(range: impl Iterator<Item = usize>) -> String {
    format!("[{}]", Vec::from_iter(range.map(|n| format!(r#"{{"n": {n}}}"#))).join(","))
}

#[test]
fn the_documented_examples_run() {
    let replies = HashMap::<_, _>::from_iter(["json", "xml"].iter().flat_map(|it| manual::blocks("docs/web.md", it)));
    let service = Service::start(move |request| replies.get(&request.target).map_or(reply(404, "", ""), ok));
    let node = Node::start();
    node.file("api.token", "hush\n");
    let moved =
        |text: String| text.replace("https://api.example", &service.url).replace("http://localhost:8394", &service.url);
    assert_eq!(manual::run_examples_on(&node, "docs/web.md", "crm", moved), 4);
}

#[test]
fn a_service_conforms_and_one_that_needs_values_is_not_faulted_for_it() {
    let service = Service::start(|request| match (request.path(), request.number("page")) {
        ("/v1/xml", _) => ok("<r><i n='1'><s>a</s></i><i n='2'><s>A</s></i><i><s/></i></r>"),
        (_, 1) => ok(r#"[{"n": 1, "s": "a", "at": "2024-02-29"}, {"n": -2, "s": "A"}]"#),
        (_, 2) => ok(r#"[{"s": "a "}, {"n": 1, "s": ""}, {"n": 7}]"#),
        _ => ok("[]"),
    });
    let paged = "endpoint = 'json', paging = { page = 'page' }, parameters = { n = 'n', s = 's', at = 'at' }";
    let text = connection(&service, "")
        + &table("paged", "n INT, s TEXT, at DATE", paged)
        + &table("inferred", "", "endpoint = 'xml', format = 'xml', cache = 60")
        + &table("keyed", "n INT, s TEXT", "endpoint = 'one/{n}'");
    crate::connectors::assert_conforms(&text, &["columns", "limit", "hints", "abandoned reads"]);
    let node = Node::start();
    let output = node.command().arg("check").arg(node.file("t.toml", format!("name = 't'\n{text}"))).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("not read: it needs a query's values"), "{said}");
}

#[test]
fn a_source_on_another_node_is_sent_arguments_and_a_joins_keys() {
    let (service, cluster) = (Service::start(|_| ok(numbers(7..8))), Cluster::start(2));

    let keyed = table("t", "k INT, n INT", "endpoint = '{k}', node = 'n0'");
    crate::live::deploy(&cluster[0], &(connection(&service, "") + &keyed));
    let client = cluster[1].connect("t");
    assert_eq!(lines(&client, "SELECT k, n FROM t(5)"), ["5|7"]);
    assert_eq!(lines(&client, "SELECT sum(n) FROM generate_series(1, 2) g JOIN t ON k = g"), ["14"]);
    assert_eq!(service.targets(), ["/v1/1", "/v1/2", "/v1/5"]);
}
