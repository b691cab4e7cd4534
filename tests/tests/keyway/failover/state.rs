//! What may be sent to a second node, and what must stay with the first.

use std::net::TcpListener;

use keyway::Query;
use keyway::routing::{Effect, Statement};
use keyway_tests::{collect, lines, query};

use super::*;

#[test]
fn a_transaction_stays_on_its_node_and_is_lost_with_it() {
    let mut cluster = shop(3);
    let client = Client::connect(&cluster.admin_url("shop")).unwrap();
    let implicit = |id: i64| {
        let query = Query { sql: LOOKUP, parameters: vec![id.into()].into(), transactional: true, ..Query::default() };
        client.execute(client.ticket(), query).map(|rows| rows.node().to_owned())
    };
    lines(&client, "BEGIN");
    let node = look_up(&client, 0).unwrap().1;
    deploy(&cluster[0], 2);
    (0..KEYS).for_each(|id| assert_eq!(look_up(&client, id).unwrap(), (1, node.clone())));
    cluster.kill(place(&node));
    client.ping().unwrap();
    (0..2).for_each(|id| assert_eq!(state(look_up(&client, id)), "40000"));
    lines(&client, "ROLLBACK");
    assert_eq!(look_up(&client, 0).unwrap().0, 2);

    cluster.restart(place(&node));
    cluster.settle();
    let node = implicit(1).unwrap();
    (0..KEYS).for_each(|id| assert_eq!(implicit(id).unwrap(), node));
    cluster.kill(place(&node));
    assert_eq!(state(query(&client, "COMMIT", &[])), "40003");
    assert_ne!(implicit(1).unwrap(), node);
}

#[test]
fn a_read_moves_only_before_its_first_row_and_never_after_an_error_of_its_own() {
    let (_nodes, proxies, client) = pair("");
    let connections = proxies[1].traffic().connections;
    assert_eq!(state(query(&client, "SELECT 1 / (id - id) FROM t", &[])), "22012");
    let slow = Query { sql: SLOW, timeout_millis: 2500, ..Query::default() };
    assert_eq!(state(client.execute(client.ticket(), slow)), "HYT00");
    assert_eq!(proxies[1].traffic().connections, connections);

    let rows = client.query(ENDLESS, &[]).unwrap();
    proxies[0].refuse();
    let failure = collect(rows).unwrap_err();
    assert!(failure.state().as_str() == "58K02" && failure.message().contains("n0"), "{failure}");
    assert_eq!(look_up(&client, 1).unwrap().1, "n1");

    // The columns arrive, and the rows do not.
    proxies[1].cut_after(50);
    assert_eq!(lines(&client, "SELECT repeat('x', 100)"), ["x".repeat(100)]);
}

#[test]
fn a_cancel_follows_a_query_that_has_moved() {
    let (_nodes, proxies, client) = pair("network_timeout=0");
    let (ticket, before) = (client.ticket(), proxies[1].traffic());
    let canceller = client.canceller(&ticket);
    proxies[0].hang();
    let sql = format!("{SLOW} -- {}", "x".repeat(10_000));
    std::thread::scope(|scope| {
        let running = scope.spawn(|| state(client.execute(ticket, Query { sql: &sql, ..Query::default() })));
        proxies[1].wait_until(|traffic| traffic.sent > before.sent + 10_000);
        canceller.cancel().unwrap();
        assert_eq!(running.join().unwrap(), "57014");
    });
}

#[test]
fn with_no_other_node_a_query_waits_for_a_silent_one() {
    let (_nodes, proxies, client) = pair("network_timeout=0");
    proxies[0].hang();
    proxies[1].refuse();
    let before = proxies[1].traffic().connections;
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| look_up(&client, 1));
        // More than one search makes.
        proxies[1].wait_until(|traffic| traffic.connections > before + 4);
        proxies[0].heal();
        assert_eq!(waiting.join().unwrap().unwrap().1, "n0");
    });
}

#[test]
fn a_connection_takes_no_answer_from_a_node_that_is_behind_what_it_has_seen() {
    let (nodes, proxies, client) = pair("connect_timeout=3");
    deploy(&nodes[0], 2);
    assert_eq!(look_up(&client, 1).unwrap(), (2, "n0".into()));
    proxies[0].refuse();
    assert_eq!(state(look_up(&client, 1)), "57P03");
    deploy(&nodes[1], 2);
    assert_eq!(look_up(&client, 1).unwrap(), (2, "n1".into()));
    assert!(nodes[1].administer(&["rollback", "shop"]).status.success());
    assert_eq!(look_up(&client, 1).unwrap().0, 1);
}

#[test]
fn a_node_speaks_while_it_plans_and_a_pass_through_is_never_sent_twice() {
    let (_nodes, proxies, client) = pair("");
    let database = TcpListener::bind("127.0.0.1:0").unwrap();
    let sql = format!("SELECT * FROM dblink('postgres://u@{}/d', 'SELECT 1')", database.local_addr().unwrap());
    let before = proxies.each_ref().map(Proxy::traffic);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| state(query(&client, &sql, &[])));
        let _planning_waits_for_this = database.accept().unwrap();
        // Ten frames of progress.
        proxies[0].wait_until(|traffic| traffic.received >= before[0].received + 120);
        proxies[0].refuse();
        assert_eq!(running.join().unwrap(), "40003");
    });
    assert_eq!(proxies[1].traffic(), before[1]);
    assert_eq!(look_up(&client, 1).unwrap().1, "n1");
}

#[test]
fn a_session_with_settings_ends_with_its_node() {
    let (_nodes, proxies, client) = pair("");
    lines(&client, "ALTER SESSION SET UDPARAMETER FOR ldblink dblink_secret = 'sqlite::memory:'");
    proxies[0].refuse();
    assert_eq!([state(look_up(&client, 1)), state(client.ping())], ["08006"; 2]);
}

#[test]
fn only_plain_queries_count_as_reads() {
    for (sql, effect) in [
        ("key=7; (SELECT 'insert', \"update\" FROM t) -- delete", Effect::Read),
        ("WITH a AS (VALUES (1)) SELECT * FROM a", Effect::Read),
        ("EXPLAIN ANALYZE SELECT 1", Effect::Read),
        ("start transaction", Effect::Begin),
        ("END", Effect::Commit),
        ("ROLLBACK WORK", Effect::Rollback),
        ("ROLLBACK TO SAVEPOINT a", Effect::Unknown),
        ("WITH a AS (DELETE FROM t RETURNING *) SELECT * FROM a", Effect::Unknown),
        ("EXPLAIN ANALYZE INSERT INTO t VALUES (1)", Effect::Unknown),
        ("SELECT * INTO u FROM t", Effect::Unknown),
        ("SELECT * FROM t, DBLink('c', 'SELECT 1')", Effect::Unknown),
        ("SELECT DBLINK(USING PARAMETERS cid='c', query='SELECT 1') OVER ()", Effect::Unknown),
        ("CALL p()", Effect::Unknown),
        ("TRUNCATE t", Effect::Unknown),
    ] {
        assert_eq!(Statement::scan(sql).unwrap().effect(), effect, "{sql}");
    }
}
