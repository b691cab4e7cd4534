//! Connections, queries and requests past their limits.

use std::io::Write;
use std::process::Command;

use keyway::Query;
use keyway::blocking::Client;
use keyway_tests::{Node, collect, eventually, lines, program, query};

use super::{ENDLESS, LOOKUP, assert_fails, endless_queries, guest, heard, node, post, posted, sent};

#[test]
fn a_full_node_refuses_a_connection_and_still_lets_an_administrator_in() {
    let node = node(&["--max-connections", "2"]);
    let [first, second] = [(); 2].map(|()| guest(&node).unwrap());
    assert_fails(guest(&node), "53300", "its 2 connections");
    let reply = heard(posted(&node, LOOKUP));
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("53300"), "{reply}");
    assert_eq!(node.health().0, 200);

    // Even administrators' pools leave a way in.
    let admins = [(); 8].map(|()| node.connect(""));
    assert_fails(Client::connect(&node.admin_url("")), "53300", "--max-connections");
    assert_eq!(node.request("/v1/query", Some("CALL listqueries(0)")).0, 200);
    assert_eq!(node.metric("keyway_refused_connections_total"), 3.0);

    drop((admins, first));
    eventually("a seat is free", || guest(&node).is_ok());
    assert_eq!(lines(&second, LOOKUP), ["one"]);
}

#[test]
fn silent_sockets_make_way_for_users() {
    let node = node(&["--max-connections", "2", "--stall-timeout", "1h"]);
    let (seated, oldest) = (guest(&node).unwrap(), sent(&node, ""));
    let _crowd = Vec::from_iter((0..400).map(|_| sent(&node, "GET /")));
    assert_eq!(heard(oldest), "");
    assert_eq!([lines(&seated, LOOKUP), lines(&guest(&node).unwrap(), LOOKUP)], [["one"]; 2]);
    eventually("the rest are closed", || node.metric("keyway_sockets") <= 260.0);
}

#[test]
fn a_node_raises_its_limit_of_descriptors_and_keeps_its_connections_within_it() {
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -Sn 100; ulimit -Hn 800; exec "$0" "$@""#]).arg(program());
    let node = Node::start_as(limited, "127.0.0.1:0", &[]);
    assert_eq!(node.metric("keyway_max_connections"), 172.0);
    let clients = Vec::from_iter((0..180).map(|_| node.connect("")));
    assert_fails(Client::connect(&node.admin_url("")), "53300", "172");
    clients.iter().for_each(|client| client.ping().unwrap());
}

#[test]
fn a_node_full_of_queries_answers_lookups_and_lets_an_administrator_cancel() {
    let node = node(&["--max-queries", "2"]);
    let (client, admin) = (guest(&node).unwrap(), node.connect("open"));
    lines(&admin, "CREATE TABLE w (n INT)");
    lines(&admin, "BEGIN");
    lines(&admin, "INSERT INTO w VALUES (1)");
    // Neither is read, so each waits for its client.
    let (unread, unread_over_http) = (guest(&node).unwrap().query(ENDLESS, &[]).unwrap(), posted(&node, ENDLESS));
    // Until it has its place, the administrator's own query could take that.
    unread_over_http.peek(&mut [0]).unwrap();
    eventually("both run", || endless_queries(&admin).len() == 2);

    let sum = "SELECT sum(n) FROM generate_series(1, 10) n";
    assert_fails(query(&client, sum, &[]), "53000", "--max-queries");
    assert!(heard(posted(&node, sum)).starts_with("HTTP/1.1 503"));
    assert_fails(query(&admin, "INSERT INTO w VALUES (2)", &[]), "53000", "its 2 queries");
    assert_eq!(lines(&client, LOOKUP), ["one"]);
    lines(&admin, "COMMIT");
    // As the dashboard asks.
    let everywhere = "GaianQuery('SELECT query_text FROM information_schema.queries', 'with_provenance') q";
    assert_eq!(lines(&admin, &format!("SELECT count(*) FROM {everywhere} WHERE query_text LIKE '%repeat%'")), ["2"]);

    for id in endless_queries(&admin) {
        query(&admin, "CALL cancelquery(?)", &[id.into()]).unwrap();
    }
    eventually("they have ended, though nobody reads", || node.metric("keyway_running_queries") == 0.0);
    assert_eq!([lines(&client, sum), lines(&admin, "SELECT n FROM w")], [["55"], ["1"]]);
    assert_fails(collect(unread), "57014", "cancelquery");
    let reply = heard(unread_over_http);
    assert!(reply.contains("57014") && !reply.ends_with("0\r\n\r\n"));
}

#[test]
fn a_request_that_is_too_large_is_refused_and_its_session_goes_on() {
    let node = node(&["--max-request", "1MB"]);
    let client = guest(&node).unwrap();
    let length = |bytes| query(&client, "SELECT length(?)", &["x".repeat(bytes).into()]);
    assert_fails(length(5 << 20), "54000", "at most 1 MB");
    assert_eq!(length(1_000_000).unwrap(), [[Some("1000000".into())]]);
    assert!(heard(posted(&node, &" ".repeat((1 << 20) + 1))).starts_with("HTTP/1.1 413"));

    let mut unfinished = Vec::new();
    eventually("large requests fill their memory", || {
        let mut stream = sent(&node, post(1 << 20));
        _ = stream.write_all(&[b' '; 1_000_000]);
        unfinished.push(stream);
        let is_full = |error: keyway::Error| error.message().contains("16 MB for large requests");
        unfinished.len() > 16 && length(1_000_000).is_err_and(is_full)
    });
    assert_eq!(lines(&client, LOOKUP), ["one"]);
    drop(unfinished);
    eventually("it is free again", || length(1_000_000).is_ok());
}

/// The name, niceness and state of each.
fn threads(node: &Node) -> Vec<(String, i32, String)> {
    let tasks = std::fs::read_dir(format!("/proc/{}/task", node.pid())).unwrap().flatten();
    let stats = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("stat")).ok());
    Vec::from_iter(stats.map(|stat| {
        let fields = Vec::from_iter(stat.split(' '));
        (fields[1].into(), fields[18].parse().unwrap(), fields[2].into())
    }))
}

#[test]
fn long_work_runs_below_the_priority_of_lookups_and_an_idle_session_has_no_thread() {
    let node = node(&[]);
    let threads = || Vec::from_iter(threads(&node).into_iter().map(|(name, nice, _)| (name, nice)));
    let mut rows = guest(&node).unwrap().query(ENDLESS, &[]).unwrap();
    let lowered = (threads()[0].1 + 5).min(19);
    while !threads().contains(&("(keyway-long)".into(), lowered)) {
        rows.next_batch().unwrap();
    }
    drop(rows);
    let (all, own) = (threads(), threads()[0].1);
    assert!(all.iter().filter(|(name, _)| name == "(keyway-query)").all(|(_, nice)| *nice == lowered));
    assert!(all.iter().filter(|(name, _)| name == "(keyway)").all(|(_, nice)| *nice == own));

    let clients = Vec::from_iter((0..200).map(|_| guest(&node).unwrap()));
    clients.iter().for_each(|client| assert_eq!(lines(client, LOOKUP), ["one"]));
    eventually("their threads have ended", || threads().len() <= all.len() + 64);
    clients.iter().for_each(|client| assert_eq!(lines(client, LOOKUP), ["one"]));
}

/// With a public table `slow.n`, which is small enough for cached plans.
fn slow_node(options: &[&str]) -> Node {
    let node = node(options);
    node.file("n.csv", String::from_iter((0..2000).map(|n| format!("{n}\n"))));
    let table = "[tables.n]\nkey = ['k']\ncolumns = 'k INT'\nfrom = { path = 'n.csv', header = false }";
    node.deploy(&node.file("slow.toml", format!("name = 'slow'\npublic = true\n{table}")));
    node
}

/// Each row has a large pattern of its own to compile, so that all of them take minutes.
fn slow(from: u32) -> String {
    format!(r"SELECT k FROM slow.n WHERE k >= {from} AND regexp_like('', '\w{{100}}' || k)")
}

#[test]
fn a_costly_cached_plan_is_listed_counted_cancelled_and_timed_out() {
    let node = slow_node(&["--max-queries", "1"]);
    let (client, other, admin) = (guest(&node).unwrap(), guest(&node).unwrap(), node.connect(""));
    let (listed, like) = (
        "SELECT query_id FROM information_schema.queries WHERE query_text LIKE 'SELECT k FROM%'",
        "SELECT v FROM t WHERE k = 1 AND v LIKE ?",
    );
    assert_eq!(query(&other, like, &["o%".into()]).unwrap(), [[Some("one".into())]]);
    // This leaves an idle plan for the next.
    assert!(lines(&client, &slow(2000)).is_empty());
    std::thread::scope(|scope| {
        let running = scope.spawn(|| {
            loop {
                // The administrator's look may have the one place.
                match query(&client, &slow(0), &[]) {
                    Err(error) if error.state().as_str() == "53000" => {}
                    outcome => break outcome,
                }
            }
        });
        let seen = "SELECT 1 FROM information_schema.queries WHERE elapsed_ms > 2000";
        eventually("it runs", || !lines(&admin, seen).is_empty());
        assert_fails(query(&other, like, &["o%".into()]), "53000", "--max-queries");
        assert_eq!(lines(&other, LOOKUP), ["one"]);
        query(&admin, "CALL cancelquery(?)", &[lines(&admin, listed).remove(0).into()]).unwrap();
        assert_fails(running.join().unwrap(), "57014", "cancelquery");
    });
    assert!(lines(&client, &slow(2000)).is_empty());
    let timed = Query { sql: &slow(0), timeout_millis: 300, ..Query::default() };
    assert_fails(client.execute(client.ticket(), timed), "HYT00", "timeout");

    let is_working = || threads(&node).iter().any(|thread| thread.0 == "(keyway-query)" && thread.2 == "R");
    eventually("their work has stopped", || !is_working());
}

#[test]
fn slow_filters_of_cached_plans_keep_no_one_from_the_listener() {
    let node = slow_node(&[]);
    let listeners = std::thread::available_parallelism().unwrap().get();
    let mut running = Vec::new();
    for count in 1..=listeners {
        // This leaves an idle plan for the next.
        assert!(heard(posted(&node, &slow(2000))).starts_with("HTTP/1.1 200"));
        running.push(posted(&node, &slow(0)));
        eventually("it has begun", || node.metric("keyway_connections") == count as f64);
    }
    assert!(heard(posted(&node, LOOKUP)).contains("one"));
    for stream in running {
        stream.set_nonblocking(true).unwrap();
        assert_eq!(stream.peek(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }
}
