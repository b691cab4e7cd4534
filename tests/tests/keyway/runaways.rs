//! Queries that would take all of a node's time or memory.

use keyway::Query;
use keyway_tests::{Node, eventually, lines, query};

/// `t` has nearly all of its rows under key 1. `doc` has a few long texts.
fn node(memory: &str) -> Node {
    let node = Node::start_with(&["--memory", memory]);
    let rows: String = (0..150_000).map(|id| format!("{},{id},{id:0200}\n", if id < 10 { id } else { 1 })).collect();
    node.file("t.csv", format!("k,id,s\n{rows}"));
    node.file("doc.csv", format!("id,body\n0,{0}\n1,{0}\n", "x".repeat(300_000)));
    let tables = "[tables.t]\nkey = ['k']\nfrom = 't.csv'\n[tables.doc]\nkey = ['id']\nfrom = 'doc.csv'";
    node.deploy(&node.file("s.toml", format!("name = 's'\n{tables}")));
    node
}

#[test]
fn a_timeout_stops_every_kind_of_long_join() {
    let mut node = node("1GB");
    let client = node.connect("s");
    for prefix in ["", "key=1;"] {
        for from in [
            "t a, t b",
            "t a JOIN t b USING (k)",
            "t a JOIN t b ON a.id + b.id < 0",
            "t a LEFT JOIN t b ON a.k = b.k AND a.id + b.id < 0",
        ] {
            let sql = &format!("{prefix} SELECT max(a.id + b.id) FROM {from}");
            let outcome = client.execute(client.ticket(), Query { sql, timeout_millis: 300, ..Query::default() });
            assert_eq!(outcome.err().unwrap().state().as_str(), "HYT00", "{sql}");
        }
    }
    // Had they gone on, they would hold more threads than a small machine has for queries.
    assert_eq!(lines(&node.connect("s"), "SELECT count(*) FROM t a JOIN t b USING (id)"), ["150000"]);
    node.signal("TERM");
    assert!(node.wait().success());
}

#[test]
fn what_can_spill_does_so_whether_or_not_its_plan_is_cached() {
    let node = node("24MB");
    let client = node.connect("s");
    for (sql, answer) in [
        ("SELECT id FROM t ORDER BY s DESC OFFSET 149999", "0"),
        ("SELECT id FROM t ORDER BY s LIMIT 1 OFFSET 140000", "140000"),
        ("SELECT count(*) FROM (SELECT s FROM t GROUP BY s) g", "150000"),
        ("SELECT count(*) FROM t a JOIN t b USING (s)", "150000"),
        (
            "key=1; SELECT count(*), count(b.id) FROM t a LEFT JOIN t b ON a.s = b.s AND a.id + b.id > 20",
            "149991|149989",
        ),
    ] {
        assert_eq!(lines(&client, sql), [answer], "{sql}");
    }
    for (sql, work) in [
        ("SELECT length(string_agg(s || id, '')) FROM t", "a grouping"),
        ("SELECT max(s || n) FROM (SELECT s, count(*) OVER () AS n FROM t) w", "a window"),
    ] {
        let error = query(&client, sql, &[]).unwrap_err();
        assert!(error.state().as_str() == "53200" && error.message().contains(work), "{sql}: {error}");
    }
}

#[test]
fn sorts_that_run_together_all_spill_and_give_their_memory_back() {
    let node = node("48MB");
    std::thread::scope(|scope| {
        for client in [(); 4].map(|()| node.connect("s")) {
            scope.spawn(move || assert_eq!(lines(&client, "SELECT id FROM t ORDER BY s DESC OFFSET 149999"), ["0"]));
        }
    });
    assert_eq!(node.metric("keyway_query_memory_bytes"), 0.0);
}

#[test]
fn a_query_that_others_crowd_out_waits_for_their_memory() {
    let node = Node::start_with(&["--memory", "32MB", "--query-memory", "32MB"]);
    // A window holds all of its rows, here 24 MB, for as long as they are not read.
    let sql = "SELECT n, count(*) OVER () FROM generate_series(1, 2000000) n";
    let (unread, waiter) = (node.connect("").query(sql, &[]).unwrap(), node.connect(""));
    assert!(node.metric("keyway_query_memory_bytes") > 20e6);
    std::thread::scope(|scope| {
        let counted = scope.spawn(|| lines(&waiter, &format!("SELECT max(n + count) FROM ({sql}) w")));
        let (admin, waited) = (node.connect(""), "SELECT 1 FROM information_schema.queries WHERE elapsed_ms > 1000");
        eventually("it has waited", || counted.is_finished() || lines(&admin, waited).len() == 2);
        drop(unread);
        assert_eq!(counted.join().unwrap(), ["4000000"]);
    });
}

#[test]
fn one_query_cannot_take_the_memory_of_the_others() {
    let node = Node::start_with(&["--query-memory", "8MB"]);
    let client = node.connect("");
    let joined = |rows: u32| {
        format!("SELECT length(string_agg(repeat('x', 100) || n, '')) > 0 FROM generate_series(1, {rows}) n")
    };
    let error = query(&client, &joined(200_000), &[]).unwrap_err();
    assert!(error.state().as_str() == "53200" && error.message().contains("8 MB for one query"), "{error}");
    assert_eq!(lines(&client, &joined(10_000)), ["true"]);
}

#[test]
fn a_join_of_wide_rows_streams() {
    let node = node("256MB");
    let sql = "SELECT body FROM doc JOIN generate_series(1, 9000) g ON id = g % 2";
    let mut rows = node.connect("s").query(sql, &[]).unwrap();
    assert_eq!(rows.next_row().unwrap().unwrap().get::<&str>(0).unwrap().len(), 300_000);
}
