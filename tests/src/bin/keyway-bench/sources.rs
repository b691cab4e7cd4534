//! Nodes over the sources of the other parts, a cluster and a link, for clients in other programs.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::s3::Bucket;
use keyway_tests::web::Service;
use keyway_tests::{Cluster, Node, workbooks};

use crate::plain::{COLUMNS, Row};
use crate::{flight, keyed, mongo, mqtt, web};

/// Prints a line of JSON with a URL for each, and serves until standard input ends.
pub fn serve(rows: i64) -> io::Result<()> {
    let ((_mongo, documents), (_outside, connector)) = (mongo::deploy(rows), flight::deploy(rows));
    let (broker, cluster) = (Mosquitto::start(), Cluster::start(3));
    let (messages, pages, [hub, _edge]) = (mqtt::deploy(&broker), over_service(rows), linked(rows));
    mqtt::publish(&broker, &messages.connect("s"), rows, 64);
    keyed::deploy(&cluster[0], "bench", rows, 16);
    let files = over_files(rows);
    let urls = serde_json::json!({
        "files": files.admin_url("t"),
        "broker": broker.url(),
        "web": pages.admin_url("t"),
        "mongodb": documents.admin_url("t"),
        "connector": connector.admin_url("t"),
        "mqtt": messages.admin_url("s"),
        "cluster": cluster.admin_url("bench"),
        "link": hub.admin_url("bench"),
    });
    println!("{urls}");
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// A node whose tables `t.sheet` and `t.s3` are a spreadsheet, and a CSV file in a bucket.
fn over_files(rows: i64) -> Node {
    let text = |between: &str| {
        let line = |Row { n, label, .. }| format!("\n{n}{between}{label}");
        format!("n{between}label{}", String::from_iter((0..rows).map(Row::new).map(line)))
    };
    let (node, bucket) = (Node::start(), Bucket::private());
    node.file("t.xlsx", workbooks::xlsx(&[("Sheet", &text("|"))]));
    bucket.put("t.csv", text(","));
    let table = |name, source| format!("[tables.{name}]\ncolumns = 'n BIGINT, label TEXT'\nsources = [{source}]\n");
    let tables = table("sheet", "'t.xlsx'") + &table("s3", "{ connection = 'c', path = 't.csv' }");
    node.deploy(&node.file("t.toml", format!("name = 't'\n[connections.c]\n{}{tables}", bucket.connection(""))));
    node
}

/// A node whose tables `t.small` and `t.large` are a web service's.
fn over_service(rows: i64) -> Node {
    let tables = [("small", 100), ("large", rows)];
    let replies = HashMap::<_, _>::from_iter(tables.iter().flat_map(|(name, rows)| web::pages(name, *rows, web::json)));
    let (service, node) = (Service::start(move |request| replies[&request.target].clone()), Node::start());
    let table = |(name, _)| {
        format!("[tables.{name}]\ncolumns = '{COLUMNS}'\nsources = [{{ connection = 'c', endpoint = '{name}/0' }}]\n")
    };
    let file = format!("name = 't'\n[connections.c]\nurl = '{}'\n{}", service.url, tables.map(table).concat());
    node.deploy(&node.file("t.toml", file));
    // The service slows down as its record of requests grows.
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(Duration::from_millis(100));
            service.take();
        }
    });
    node
}

/// A hub, and the edge whose table `bench.t` it reads.
fn linked(rows: i64) -> [Node; 2] {
    let [hub, edge] = ["hub", "edge"].map(|name| Node::start_with(&["--name", name]));
    keyed::deploy(&edge, "bench", rows, 16);
    let granted = hub.administer(&["link", "grant", "edge", "--read", "bench"]);
    let token = String::from_utf8_lossy(&granted.stdout);
    let added = edge.administer(&["link", "add", "hub", &hub.address, "--token", token.trim(), "--share", "bench"]);
    assert!(added.status.success(), "{}", String::from_utf8_lossy(&added.stderr));
    [hub, edge]
}
