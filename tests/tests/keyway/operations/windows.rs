//! Queries without an end, under the limits.

use std::io::Read;

use keyway::Query;
use keyway_tests::mosquitto::Mosquitto;
use keyway_tests::{eventually, query};

use super::{assert_fails, guest, node, posted};

#[test]
fn a_window_that_waits_takes_a_place_and_is_neither_silent_nor_slow() {
    let limits = ["--stall-timeout", "--hold-timeout", "--idle-timeout", "--slow-query"].map(|option| [option, "2s"]);
    let (broker, node) = (Mosquitto::start(), node(&[limits.as_flattened(), &["--max-queries", "3"]].concat()));
    let table = "[tables.m]\ncolumns = 'message VARCHAR, msg_received TIMESTAMPTZ'\n\
                 sources = [{ connection = 'b', topic = 'm' }]";
    let tablespace = format!("name = 'open'\npublic = true\n[connections.b]\nurl = '{}'\n{table}", broker.url());
    node.deploy(&node.file("open.toml", tablespace));
    let sql = "SELECT message FROM m WITH WINDOW 1 ROW";
    let (mut rows, mut over_http) = (guest(&node).unwrap().query(sql, &[]).unwrap(), posted(&node, sql));

    // A third, whose timeout tells when the others have outlasted every limit.
    let client = guest(&node).unwrap();
    let mut third = client.execute(client.ticket(), Query { sql, timeout_millis: 3000, ..Query::default() }).unwrap();
    eventually("all three run", || node.metric("keyway_running_queries") == 3.0);
    assert_fails(query(&guest(&node).unwrap(), sql, &[]), "53000", "--max-queries");
    assert_fails(third.next_row(), "HYT00", "its timeout of 3s");

    broker.publish("m", "hello");
    assert_eq!(rows.next_row().unwrap().unwrap().get::<&str>(0).unwrap(), "hello");
    let mut reply = Vec::new();
    while !reply.ends_with(b"hello") {
        assert_eq!((&mut over_http).take(1).read_to_end(&mut reply).unwrap(), 1);
    }
    drop((rows, over_http));
    eventually("their places are free", || node.metric("keyway_running_queries") == 0.0);
    assert_eq!(node.metric("keyway_slow_queries_total"), 0.0);
}
