//! Parts that do not answer, and queries that are given up.

use keyway_tests::databases::Database;
use keyway_tests::{Cluster, Node, eventually, lines, query};

use super::{administer, awaits, define, fails, hold, link, partial, sorted, table};
use crate::live::faults::{SLEEPING, cancel_and_time_out};

#[test]
fn a_part_that_is_down_fails_by_name_across_restarts_until_it_returns_or_is_forgotten() {
    let mut cluster = Cluster::start(2);
    define(
        &cluster[0],
        "t",
        &(table(&cluster[0], "a", "n INT", "n\n0\n", "") + &table(&cluster[0], "b", "n INT", "n\n9\n", "")),
    );
    hold(&cluster[1], 1);
    awaits(&cluster[0], "SELECT n FROM t.a", &["0", "1"]);
    let stored = cluster[0].data_dir().join("federation.json");
    eventually("the part is stored", || std::fs::read_to_string(&stored).is_ok_and(|text| text.contains("\"a\"")));
    let is_missed = |node: &Node| {
        let client = node.connect("t");
        for sql in
            ["SELECT n FROM a", "SELECT count(*) FROM a", "SELECT * FROM a_x", "SELECT * FROM GaianQuery('SELECT 1')"]
        {
            fails(&client, sql, "58K02", &["node n1"]);
        }
        assert_eq!(lines(&client, "SELECT n FROM b"), ["9"]);
        let (cells, warning) = partial(node, "", "SELECT n FROM a");
        assert!(cells == [0] && warning.contains("a on node n1"), "{warning}");
        assert_eq!(lines(&client, "SELECT missing, sqlstate FROM information_schema.gaps")[0], "a on node n1|58K02");
    };
    cluster.kill(1);
    is_missed(&cluster[0]);
    cluster.restart(0);
    is_missed(&cluster[0]);

    // It has never met the node.
    cluster.add(&[]);
    cluster[2].await_health();
    awaits(&cluster[2], "SELECT n FROM t.b", &["9"]);
    is_missed(&cluster[2]);

    cluster.restart(1);
    assert_eq!(sorted(&cluster[0].connect("t"), "SELECT n FROM a"), ["0", "1"]);
    cluster.kill(1);
    cluster.await_state(0, 1, "down");
    administer(&cluster[0], &["node", "forget", "n1"]).unwrap();
    assert_eq!(lines(&cluster[0].connect("t"), "SELECT n FROM a"), ["0"]);
    awaits(&cluster[2], "SELECT n FROM t.a", &["0"]);
}

#[test]
fn a_partial_result_lists_another_nodes_dead_source_and_does_not_wait_for_a_hung_node() {
    // No heartbeat notices the hang before the deadline does.
    let cluster = Cluster::behind_proxies(2, &["--heartbeat", "10s"]);
    hold(&cluster[0], 0);
    let (good, lost) = (cluster[1].file("good.csv", "n\n1\n"), cluster[1].file("lost.csv", "n\n2\n"));
    let sources = format!("[{{ path = '{}' }}, {{ path = '{}', name = 'lost' }}]", good.display(), lost.display());
    define(&cluster[1], "t", &format!("[tables.a]\ncolumns = 'n INT'\nsources = {sources}"));
    awaits(&cluster[0], "SELECT n FROM t.a", &["0", "1", "2"]);
    std::fs::remove_file(lost).unwrap();
    let error = query(&cluster[0].connect("t"), "SELECT n FROM a", &[]).unwrap_err();
    assert!(error.message().contains("node n1: source \"lost\""), "{error}");
    let queries = ["SELECT n FROM a", "SELECT * FROM GaianQuery('SELECT n FROM a_0')"];
    for sql in queries {
        let (cells, warning) = partial(&cluster[0], "", sql);
        assert!(cells == [0, 1] && warning.contains("a in \"lost\" on node n1"), "{warning}");
    }
    cluster.proxies[1].hang();
    for sql in queries {
        let (cells, warning) = partial(&cluster[0], "&partial_deadline=2", sql);
        assert!(cells == [0] && warning.contains("on node n1 (it sent nothing for 2s)"), "{warning}");
    }
}

#[test]
fn a_cancel_a_timeout_and_a_lost_client_reach_a_source_behind_a_member_and_a_link() {
    let (cluster, edge, database) = (Cluster::start(2), Node::start_with(&["--name", "edge"]), Database::postgres());
    database.run("CREATE VIEW a AS SELECT 1 AS n FROM pg_sleep(600)");
    let part = "[tables.a]\ncolumns = 'n INT'\nsources = [{ connection = 'db', table = 'a' }]";
    define(&edge, "t", &format!("{part}\n[connections.db]\nurl = '{}'", database.url()));
    let _link = link("l", (&cluster[1], &["--read", "t"]), (&edge, &["--share", "t"]));
    awaits(&cluster[0], "SELECT table_name FROM information_schema.tables", &["a"]);
    let client = cluster[0].connect("t");
    for sql in ["SELECT n FROM a", "SELECT * FROM GaianQuery('SELECT n FROM a_0')"] {
        cancel_and_time_out(&client, sql, &database);
        let mut shell = edge.command().args(["sql", &cluster[0].admin_url("t"), "-c", sql]).spawn().unwrap();
        database.wait_for(SLEEPING, "1");
        shell.kill().and_then(|()| shell.wait()).unwrap();
        database.wait_for(SLEEPING, "0");
    }
}
