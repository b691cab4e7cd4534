//! Changes that meet each other, a cancel or `kill -9`.

use keyway_tests::databases::Database;
use keyway_tests::{lines, query};

use super::Site;

const COUNT_TABLES: &str = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'";
const ENDLESS: &str = "CREATE TABLE t AS SELECT * FROM generate_series(1, 2000000000) n";

#[test]
fn fifty_concurrent_changes_lose_none_and_survive_a_kill() {
    let mut site = Site::new();
    site.run("CREATE TABLE wide AS SELECT 0 AS n");
    let clients = Vec::from_iter((0..50).map(|_| site.node.connect("s")));
    std::thread::scope(|scope| {
        for (n, client) in clients.iter().enumerate() {
            let sql = match n % 5 {
                0 | 1 => format!("CREATE TABLE x{n} AS SELECT {n} AS n"),
                2 => format!("CREATE VIEW x{n} AS SELECT {n} AS n"),
                3 => format!("CREATE FUNCTION x{n}() RETURNS INT RETURN {n}"),
                _ => format!("ALTER TABLE wide ADD x{n} INT DEFAULT {n}"),
            };
            scope.spawn(move || lines(client, &sql));
        }
    });
    site.restart();
    for n in 0..50 {
        let sql =
            ["SELECT n FROM x#", "SELECT n FROM x#", "SELECT n FROM x#", "SELECT x#()", "SELECT x# FROM wide"][n % 5];
        assert_eq!(site.run(&sql.replace('#', &n.to_string())), [n.to_string()]);
    }
}

#[test]
fn of_those_who_create_one_table_one_does() {
    let site = Site::new();
    let clients = Vec::from_iter((0..8).map(|_| site.node.connect("s")));
    let outcomes = std::thread::scope(|scope| {
        let create = |client| scope.spawn(move || query(client, "CREATE TABLE t AS SELECT 1 AS n", &[]));
        Vec::from_iter(Vec::from_iter(clients.iter().map(create)).into_iter().map(|thread| thread.join().unwrap()))
    });
    let refusals = Vec::from_iter(outcomes.into_iter().filter_map(Result::err).map(|error| error.state().to_string()));
    assert_eq!((refusals, site.run("SELECT * FROM t")), (vec!["42P07".into(); 7], vec!["1".into()]));
}

#[test]
fn a_create_that_is_cancelled_or_killed_leaves_nothing() {
    let postgres = Database::postgres();
    let mut site = Site::on(&postgres);
    for kills in [false, true] {
        let client = site.node.connect("s");
        let ticket = client.ticket();
        let canceller = client.canceller(&ticket);
        let endless = keyway::Query { sql: ENDLESS, ..Default::default() };
        let creating = std::thread::spawn(move || client.execute(ticket, endless).map(drop).unwrap_err());
        postgres.wait_for(COUNT_TABLES, "1");
        site.run("CREATE OR REPLACE VIEW meanwhile AS SELECT 1 AS n");
        if kills {
            site.restart()
        } else {
            canceller.cancel().unwrap()
        }
        assert_eq!(creating.join().unwrap().state().as_str() == "57014", !kills);
        postgres.wait_for(COUNT_TABLES, "0");
    }
    assert_eq!(site.run("CREATE TABLE t AS SELECT 1 AS n; SELECT * FROM t"), ["1"]);
}

#[test]
fn a_change_that_is_killed_half_way_is_finished_at_the_next_start() {
    let postgres = Database::postgres();
    let mut site = Site::on(&postgres);
    site.run("CREATE TABLE t AS SELECT 1 AS a, 2 AS b");
    // The catalog loses the column at once, and the database cannot.
    postgres.run("CREATE VIEW holds AS SELECT b FROM t");
    let dropped = site.client.query("ALTER TABLE t DROP b", &[]).unwrap();
    assert!(dropped.warnings()[0].message().contains("will follow"));
    site.node.kill();
    postgres.run("DROP VIEW holds");
    site.restart();
    postgres.wait_for("SELECT * FROM t", "1");
    assert_eq!(site.run("ALTER TABLE t ADD b INT; SELECT * FROM t"), ["1|NULL"]);
}
