//! One table over the parts of a cluster's nodes.

use keyway::blocking::Client;
use keyway_tests::databases::{Database, PASSWORD};
use keyway_tests::{Cluster, Node, eventually, lines, normalized, query};

use super::{awaits, define, fails, hold, sorted, table};

#[test]
fn columns_match_by_name_on_a_node_with_a_part_and_on_one_without_the_tablespace() {
    let cluster = Cluster::start(3);
    define(&cluster[0], "t", &table(&cluster[0], "a", "n INT NOT NULL, x VARCHAR(1) NOT NULL", "n,x\n1,p\n", ""));
    define(&cluster[1], "t", &table(&cluster[1], "A", "y TEXT, N INT", "y,N\nq,2\n", ""));
    awaits(&cluster[0], "SELECT * FROM t.a", &["1|p", "2|NULL"]);
    awaits(&cluster[1], "SELECT * FROM t.a", &["NULL|1", "q|2"]);
    awaits(&cluster[2], "SELECT * FROM t.a", &["1|p|NULL", "2|NULL|q"]);

    let (first, third) = (cluster[0].connect("t"), cluster[2].connect("t"));
    assert_eq!(lines(&first, "SELECT n FROM a WHERE x IS NULL"), ["2"]);
    assert_eq!(lines(&first, "SELECT count(*), count(x), min(x) FROM a"), ["2|1|p"]);
    assert_eq!(
        lines(&third, "SELECT column_name FROM information_schema.columns ORDER BY ordinal_position"),
        ["n", "x", "y"]
    );
    assert_eq!(lines(&third, "SELECT count(*) FROM a_0"), ["0"]);

    define(&cluster[1], "t", &table(&cluster[1], "a", "n TEXT", "n\nq\n", ""));
    for client in [&first, &third] {
        eventually("the types conflict", || query(client, "EXPLAIN ROUTE SELECT * FROM a", &[]).is_err());
        fails(client, "SELECT * FROM a", "42804", &["\"n\"", "integer on node n0", "character varying on node n1"]);
    }
    assert_eq!(lines(&first, "SELECT * FROM a_0"), ["1|p"]);

    std::fs::remove_file(cluster[1].data_dir().join("catalog/t.toml")).unwrap();
    awaits(&cluster[2], "SELECT * FROM t.a", &["1|p"]);
}

#[test]
fn a_reader_without_a_password_gets_no_part_that_is_not_public() {
    let cluster = Cluster::start(3);
    let part =
        |node: &Node, head: &str| define(node, "t", &(head.to_owned() + &table(node, "a", "n INT", "n\n1\n", "")));
    part(&cluster[0], "public = true\n");
    part(&cluster[1], "");
    cluster.iter().for_each(|node| awaits(node, "SELECT n FROM t.a", &["1", "1"]));
    let nobody = |node: &Node| Client::connect(&format!("{}?direct=false", node.url("t")));
    let first = nobody(&cluster[0]).unwrap();
    fails(&first, "SELECT * FROM a", "28000", &["node n1"]);
    fails(&first, "SELECT * FROM GaianQuery('SELECT * FROM a_0', 'nodes=n1')", "28000", &["node n1"]);
    fails(&first, "SELECT * FROM GaianQuery('SELECT 1', '', 'SOURCELIST=all')", "42501", &["administrator"]);
    assert!(nobody(&cluster[2]).is_err());
    part(&cluster[1], "public = true\n");
    eventually("all is public", || nobody(&cluster[2]).is_ok());
    assert_eq!(lines(&nobody(&cluster[2]).unwrap(), "SELECT count(*) FROM a"), ["2"]);
}

#[test]
fn a_deployed_source_is_read_once_and_by_the_node_that_it_is_pinned_to() {
    let mut cluster = Cluster::start(3);
    [("any.csv", "n\n1\n"), ("pinned.csv", "n\n2\n")].iter().for_each(|(name, rows)| _ = cluster[0].file(name, rows));
    let sources = "[{ path = 'any.csv', keys = [1] }, { path = 'pinned.csv', node = 'n1', keys = [2] }]";
    cluster[0].deploy(
        &cluster[0]
            .file("t.toml", format!("name = 't'\n[tables.a]\ncolumns = 'n INT'\nkey = ['n']\nsources = {sources}")),
    );
    define(&cluster[2], "t", &table(&cluster[2], "a", "n INT", "n\n3\n", ""));
    for (node, name) in cluster.iter().zip(["n0", "n1", "n2"]) {
        awaits(node, "SELECT n, gdb_node FROM t.a_p", &[&format!("1|{name}"), "2|n1", "3|n2"]);
        let client = node.connect("t");
        assert_eq!(sorted(&client, "SELECT * FROM GaianQuery('SELECT * FROM a_0')"), ["1", "2", "3"]);
        assert_eq!(lines(&client, "partition=1; SELECT * FROM a"), ["2"]);
    }
    cluster.kill(1);
    let client = cluster[0].connect("t");
    fails(&client, "SELECT * FROM a", "58K02", &["node n1"]);
    assert_eq!(lines(&client, "SELECT * FROM a WHERE n = 3"), ["3"]);
}

#[test]
fn keys_and_constants_keep_a_query_from_the_nodes_that_cannot_have_its_rows() {
    let mut cluster = Cluster::start(1);
    ["site=north", "site=south"].iter().for_each(|constant| cluster.add(&["--constant", constant]));
    cluster.settle();
    for (node, range, row) in [(1, "[0, 10]", 5), (2, "[10, 20]", 15)] {
        let part =
            table(&cluster[node], "a", "k INT, site TEXT", &format!("k\n{row}\n"), &format!(", range = {range}"));
        define(&cluster[node], "t", &format!("{part}key = ['k']\nnode_constants = ['site']"));
    }
    awaits(&cluster[0], "SELECT node FROM (SELECT gdb_node AS node FROM t.a_p) p", &["n1", "n2"]);
    let client = cluster[0].connect("t");
    let route = "EXPLAIN ROUTE SELECT * FROM a WHERE k = 5";
    eventually("both outlines are known", || lines(&client, route) == ["a|sources of n1|n1|one key (k)"]);

    cluster.kill(2);
    for sql in ["SELECT * FROM a WHERE k < 10", "SELECT * FROM a WHERE site LIKE 'n%'", "key=5; SELECT * FROM a"] {
        assert_eq!(lines(&client, sql), ["5|north"]);
    }
    assert_eq!(lines(&client, "SELECT k FROM a_p WHERE gdb_node = 'n1'"), ["5"]);
    assert_eq!(lines(&client, "SELECT a.k FROM (VALUES (5), (6)) v (k) JOIN a USING (k)"), ["5"]);
    for key in [5, 6, 5, 15, 5] {
        let found = query(&client, "SELECT k FROM a WHERE k = ?", &[key.into()]).map(|rows| rows.len()).ok();
        assert_eq!(found, (key < 10).then_some(usize::from(key == 5)));
    }
    fails(&client, "SELECT * FROM a WHERE k = 5 OR site = 'south'", "58K02", &["node n2"]);
}

#[test]
fn a_table_in_parts_answers_as_a_whole_one_does() {
    const COLUMNS: &str = "k INT, g TEXT, d DECIMAL(8, 2), f DOUBLE PRECISION, t TIMESTAMP";
    let rows = |keys: std::ops::Range<i32>| {
        let row = |k| {
            format!(
                "{k},{},{}.25,{}.5,2024-01-{:02} 10:00:00\n",
                ["a", "b", "", "É"][k as usize % 4],
                k * 7 % 50,
                k % 9,
                k % 28 + 1
            )
        };
        String::from("k,g,d,f,t\n") + &keys.map(row).collect::<String>()
    };
    let cluster = Cluster::start(3);
    for (node, keys) in cluster.iter().zip([0..40, 40..70, 70..100]) {
        define(node, "t", &(table(node, "a", COLUMNS, &rows(keys), "") + "key = ['k']"));
    }
    define(
        &cluster[0],
        "whole",
        &(table(&cluster[0], "b", COLUMNS, &rows(0..100), "").replace("tables.b", "tables.a") + "key = ['k']"),
    );
    awaits(&cluster[0], "SELECT count(*) FROM t.a UNION ALL SELECT count(*) FROM whole.a", &["100", "100"]);
    let (parts, whole) = (cluster[0].connect("t"), cluster[0].connect("whole"));
    for sql in [
        "SELECT * FROM a",
        "SELECT count(*) FROM a",
        "SELECT 1 FROM a LIMIT 60",
        "SELECT count(*), sum(k), max(t) FROM a WHERE k < 0",
        "SELECT g, count(g), sum(d), avg(d), sum(f), min(t), count(*) FILTER (WHERE k > 50) FROM a GROUP BY g",
        "SELECT k % 3, upper(g), sum(k * 2), max(d) FROM a WHERE g <> 'a' GROUP BY 1, 2 HAVING count(*) > 1",
        "SELECT DISTINCT g FROM a",
        "SELECT count(DISTINCT d), count(DISTINCT g) FROM a",
        "SELECT k, k FROM a ORDER BY g DESC, d + 1 NULLS FIRST, k LIMIT 7 OFFSET 3",
        "SELECT CASE WHEN f > 0.5 THEN k / (f - 0.5) END, coalesce(g, '?') || k, extract(day FROM t) FROM a WHERE t > '2024-01-20'",
        "SELECT k FROM a WHERE g IN ('a', 'É') AND k NOT BETWEEN 10 AND 90 AND g ~ '.' AND t < now() AND random() < 2",
        "SELECT x.k, y.k FROM a x LEFT JOIN a y ON x.k = y.k + 45 AND y.g = 'b'",
        "SELECT k FROM a WHERE d = (SELECT max(d) FROM a) OR k IN (SELECT k + 90 FROM a WHERE g IS NULL)",
        "SELECT k, rank() OVER (PARTITION BY g ORDER BY d) FROM a",
        "SELECT k / (k - 80) FROM a",
        "key=77; SELECT g, count(*) FROM a GROUP BY g",
    ] {
        // The second time, a plan may come from the cache.
        for _ in 0..2 {
            let answer = |client| {
                query(client, sql, &[]).map(|rows| normalized(rows, sql.contains("OFFSET"))).map_err(|it| it.state())
            };
            assert_eq!(answer(&parts), answer(&whole), "{sql}");
            assert_eq!(answer(&whole).is_ok(), !sql.contains("k - 80"), "{sql}");
        }
    }
}

#[test]
fn filters_limits_and_groups_run_in_the_source_and_its_credentials_stay_on_its_node() {
    let (cluster, database) = (Cluster::behind_proxies(2, &[]), Database::postgres());
    database.run("CREATE TABLE a AS SELECT n, n % 3 AS g, md5(n::text) AS x FROM generate_series(1, 100000) n");
    // A row that is fetched or looked at fails, unless the database has been given the filter.
    database.run("CREATE VIEW b AS SELECT n, 1 / (n - 7) AS x FROM a");
    let tables =
        ["a", "b"].map(|name| format!("[tables.{name}]\nsources = [{{ connection = 'db', table = '{name}' }}]\n"));
    define(&cluster[1], "t", &format!("{}[connections.db]\nurl = '{}'", tables.concat(), database.url()));
    awaits(&cluster[0], "SELECT x FROM t.b WHERE n = 8", &["1"]);
    let client = cluster[0].connect("t");
    assert_eq!(lines(&client, "SELECT count(x) FROM (SELECT x FROM b WHERE n > 10 LIMIT 3) few"), ["3"]);
    fails(&client, "SELECT x FROM b", "22012", &["node n1", "db:b"]);
    let moved = |sql: &str, rows: usize| {
        let before = cluster.proxies[1].traffic().received;
        assert_eq!(lines(&client, sql).len(), rows);
        cluster.proxies[1].traffic().received - before
    };
    let all = moved("SELECT * FROM a", 100_000);
    for (sql, rows) in [
        ("SELECT g, count(*), sum(n), max(x) FROM a GROUP BY g", 3),
        ("SELECT * FROM a ORDER BY x DESC LIMIT 5", 5),
        ("SELECT * FROM a LIMIT 5", 5),
        ("SELECT * FROM a WHERE reverse(x) LIKE 'b94857f6%'", 1),
    ] {
        assert!(moved(sql, rows) < all / 50, "{sql}");
    }
    let told = std::fs::read_to_string(cluster[0].data_dir().join("federation.json")).unwrap();
    assert!(told.contains("\"g\"") && !told.contains(PASSWORD) && !told.contains(&database.name), "{told}");
}

#[test]
fn a_node_that_joins_knows_every_part_and_is_known_once_it_is_ready() {
    let mut cluster = Cluster::start(2);
    hold(&cluster[1], 1);
    cluster.add(&[]);
    cluster[2].await_health();
    assert_eq!(lines(&cluster[2].connect("t"), "SELECT n FROM a"), ["1"]);
    cluster.kill(2);
    define(&cluster[2], "t", &table(&cluster[2], "a", "n INT", "n\n2\n", ""));
    cluster.restart(2);
    assert_eq!(sorted(&cluster[1].connect("t"), "SELECT n FROM a"), ["1", "2"]);
}
