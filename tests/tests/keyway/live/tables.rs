//! Columns, mappings, constants, pruning and sources in memory.

use keyway_tests::{Node, lines, query};

use super::{Engine, Store, deploy, explain, fails, refusal, route, sorted, wait_until};

fn sqlite(node: &Node, name: &str, script: &str) -> String {
    let store = Store::new(Engine::Sqlite, node, name);
    store.run(script);
    store.connection(name)
}

#[test]
fn sources_are_mapped_by_name_position_or_expression() {
    let node = Node::start_with(&["--name", "here", "--constant", "site=7"]);
    let eu = sqlite(
        &node,
        "eu",
        "CREATE TABLE account (ID integer, balance decimal(10,2), extra text); INSERT INTO account VALUES (1, 1.5, 'x');",
    );
    node.file("us.csv", "Number,cents\n2,275\n");
    node.file("old.csv", "a,b\n3,4.25\n");
    let client = deploy(
        &node,
        &format!(
            r#"{eu}[tables.account]
            columns = "id INT, balance DECIMAL(10,2), area TEXT, site INT"
            constants = {{ area = "elsewhere" }}
            node_constants = ["site"]
            sources = [
              {{ connection = "eu", table = "account", constants = {{ area = "eu" }} }},
              {{ connection = "eu", query = "SELECT id + 10 AS id, 2 AS balance FROM account -- more", name = "sums" }},
              {{ path = "us.csv", map = {{ id = "number", balance = "cents / 100.0" }} }},
              {{ path = "old.csv", match = "position" }},
              {{ path = "old.csv", map = {{ id = 1, balance = 1 }} }},
            ]"#
        ),
    );
    let all = ["11|2.00|elsewhere|7", "1|1.50|eu|7", "2|2.75|elsewhere|7", "3|3.00|elsewhere|7", "3|4.25|elsewhere|7"];
    assert_eq!(sorted(&client, "SELECT * FROM account"), all);
    assert_eq!(lines(&client, "SELECT id FROM account WHERE balance = 2.75"), ["2"]);
    assert_eq!(lines(&client, "SELECT * FROM Account_P WHERE id = 11"), ["11|2.00|elsewhere|7|here|sums"]);
    assert_eq!(route(&client, "SELECT * FROM account_p WHERE gdb_leaf = 'sums'"), ["sums"]);
    assert_eq!(route(&client, "SELECT * FROM account WHERE upper(area) = 'EU' OR site = 8"), ["eu:account"]);
    assert_eq!(lines(&client, "SELECT count(*) FROM account WHERE site <> 7"), ["0"]);
}

#[test]
fn columns_are_taken_from_the_first_source_with_room_for_later_values() {
    let node = Node::start();
    let file = node.file("year=2024/a.csv", "Id,Price,cents\n1,1.5,20\n");
    let client = deploy(
        &node,
        "[tables.sale]\nsources = [{ path = 'year=*/a.csv', map = { Number = 'id', euros = 'cents * 0.01' }, constants = { area = 'eu' } }]",
    );
    let columns = lines(
        &client,
        "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'sale' ORDER BY ordinal_position",
    );
    assert_eq!(
        columns,
        ["Number|bigint", "Price|numeric", "cents|bigint", "year|bigint", "euros|numeric", "area|character varying"]
    );
    std::fs::write(file, "Id,Price,cents\n5000000000,12345.5,30\n").unwrap();
    assert_eq!(lines(&client, "SELECT * FROM sale"), ["5000000000|12345.5|30|2024|0.30|eu"]);
}

#[test]
fn key_sets_ranges_shards_and_expressions_prune() {
    let node = Node::start();
    for (name, rows) in [("a", "1,x\n2,x"), ("b", "10,x\n19,x"), ("c", "23,x\n-1,x"), ("d", "100,x\n,x")] {
        node.file(&format!("{name}.csv"), format!("k,v\n{rows}\n"));
    }
    node.file("even.csv", "tenant\nb\n");
    node.file("odd.csv", "tenant\na\n");
    let client = deploy(
        &node,
        r#"[tables.t]
        key = "k"
        sources = [
          { path = "a.csv", keys = [1, 2] },
          { path = "b.csv", range = [10, 20] },
          { path = "c.csv", shard = { modulus = 24, remainder = 23 } },
          { path = "d.csv", range = { from = 100 }, null_key = true },
        ]
        [tables.app]
        key = "abs(hashcode(tenant))"
        sources = [{ path = "even.csv", shard = { modulus = 2, remainder = 0 } }, { path = "odd.csv", shard = { modulus = 2, remainder = 1 } }]"#,
    );
    for (sql, fragments, rows) in [
        ("SELECT k FROM t WHERE k = 2", "a", 1),
        ("SELECT k FROM t WHERE k IN (19, -1)", "b c", 2),
        ("SELECT k FROM t WHERE k = 20", "", 0),
        ("SELECT k FROM t WHERE k > 2 AND k < 23", "b", 2),
        ("SELECT k FROM t WHERE k > 22.5 AND k <= 23", "c", 1),
        ("SELECT k FROM t WHERE k > 23 AND k < 47", "", 0),
        ("SELECT k FROM t WHERE k < 0", "c", 1),
        ("SELECT k FROM t WHERE k IS NULL", "d", 1),
        ("SELECT k FROM t WHERE k = 1 OR v = 'x'", "a b c d", 8),
        ("key=10; SELECT k FROM t", "b", 1),
        ("key=19; SELECT k FROM t", "b", 1),
        ("key=NULL; SELECT k FROM t", "d", 1),
        ("partition=2; SELECT k FROM t", "c", 2),
        ("SELECT * FROM app WHERE tenant = 'a'", "odd", 1),
        ("key=98; SELECT * FROM app", "even", 1),
    ] {
        assert_eq!(route(&client, sql).join(" ").replace(".csv", ""), fragments, "{sql}");
        assert_eq!(lines(&client, sql).len(), rows, "{sql}");
    }
    fails(&client, "key=x; SELECT * FROM t", "22P02", &["does not fit the key of t"]);
    let mut rows = client.query("SELECT k FROM t WHERE k = ?", &[23.into()]).unwrap();
    while rows.next_batch().unwrap().is_some() {}
    assert_eq!(rows.summary().unwrap().partitions, [2]);
}

#[test]
fn the_parts_of_a_path_are_constants_that_prune_files() {
    let node = Node::start();
    node.file("logs/day=2024-01-01/eu-1.csv", "n\n1\n");
    node.file("logs/day=2024-01-02/us-1.csv", "n\n2\n");
    node.file("logs/day=2024-01-02/~$us-1.csv", "locked");
    let client = deploy(
        &node,
        r#"[tables.log]
        columns = "n INT, day DATE, area TEXT"
        key = "area"
        sources = [{ path = "logs", pattern = '.*/(?<area>[a-z]+)-\d+\.csv' }]"#,
    );
    assert_eq!(sorted(&client, "SELECT * FROM log"), ["1|2024-01-01|eu", "2|2024-01-02|us"]);
    node.file("logs/day=2024-01-03/eu-2.csv", "n\nbroken\n");
    assert_eq!(lines(&client, "SELECT n FROM log WHERE day < '2024-01-03' AND area <> 'us'"), ["1"]);
    assert_eq!(route(&client, "key=us; SELECT * FROM log"), ["logs/day=2024-01-02/us-1.csv"]);
    assert_eq!(lines(&client, "key=us; SELECT n FROM log"), ["2"]);
    fails(&client, "SELECT n FROM log", "22P02", &["eu-2.csv", "\"n\"", "broken"]);
}

#[test]
fn a_row_outside_its_declared_keys_fails_a_scan_and_is_reported_by_a_check() {
    let node = Node::start();
    let store = Store::new(Engine::Postgres, &node, "");
    store.run("CREATE TABLE t (k int, name text); INSERT INTO t VALUES (2, 'b'), (4, 'b'), (5, 'a'), (NULL, 'b');");
    let source = "sources = [{ connection = 'pg', table = 't', shard = { modulus = 2, remainder = 0 } }]";
    let client = deploy(
        &node,
        &format!(
            "{}[tables.t]\nkey = 'k'\n{source}\n[tables.u]\nkey = 'hashcode(name)'\n{source}",
            store.connection("pg")
        ),
    );
    for sql in [
        "SELECT name FROM t",
        "SELECT count(*) FROM t",
        "SELECT name, sum(k) FROM t GROUP BY 1",
        "SELECT count(*) FROM u",
    ] {
        fails(&client, sql, "23514", &["source \"pg:t\"", "outside"]);
    }
    assert_eq!(lines(&client, "SELECT name FROM t WHERE k = 4"), ["b"]);
    let file = node.data_dir().with_file_name("input/t.toml");
    for output in
        [node.command().arg("check").arg(&file).output().unwrap(), node.administer(&["check", &file.to_string_lossy()])]
    {
        let report = String::from_utf8(output.stdout).unwrap();
        assert!(
            !output.status.success() && report.contains("2 row(s) lie outside its declared keys, such as \"5\"; NULL"),
            "{report}"
        );
    }
    store.run("DELETE FROM t WHERE k IS DISTINCT FROM 2");
    assert!(node.command().arg("check").arg(&file).output().unwrap().status.success());
    assert_eq!(lines(&client, "SELECT count(*) FROM t"), ["1"]);
}

#[test]
fn a_source_in_memory_is_searched_by_its_indexes_and_read_again_when_it_changes_or_expires() {
    let node = Node::start();
    let rows = |first: i32| String::from_iter((0..30_000).map(|n| format!("{n},v{}\n", n % 1000 + first)));
    let file = node.file("m.csv", format!("k,v\n{}", rows(0)));
    let store = Store::new(Engine::Sqlite, &node, "db");
    store.run("CREATE TABLE t (n integer); INSERT INTO t VALUES (1);");
    let client = deploy(
        &node,
        &format!(
            "{}[tables.m]\nkey = 'k'\nsources = [{{ path = 'm.csv', memory = {{ indexes = ['v'] }} }}]
             [tables.soon]\nsources = [{{ connection = 'db', table = 't', memory = {{ expiry = 1 }} }}]
             [tables.late]\nsources = [{{ connection = 'db', table = 't', memory = {{ expiry = 3600 }} }}]",
            store.connection("db")
        ),
    );
    assert!(explain(&client, "SELECT * FROM m WHERE v = 'v7'").contains("in memory, index on (v)"));
    for (filter, count) in [
        ("v = 'v7'", "30"),
        ("k BETWEEN 10 AND 19.5", "10"),
        ("k IN (1, 29999) OR k = 5", "3"),
        ("k > 5 AND v <> 'v7'", "29964"),
    ] {
        assert_eq!(lines(&client, &format!("SELECT count(*) FROM m WHERE {filter}")), [count], "{filter}");
    }
    assert_eq!(query(&client, "SELECT v FROM m WHERE k = ?", &[25_001.into()]).unwrap()[0][0].as_deref(), Some("v1"));
    std::fs::write(file, format!("k,v\n{}", rows(1))).unwrap();
    assert_eq!(query(&client, "SELECT v FROM m WHERE k = ?", &[25_001.into()]).unwrap()[0][0].as_deref(), Some("v2"));

    assert_eq!(lines(&client, "SELECT * FROM soon, late"), ["1|1"]);
    store.run("UPDATE t SET n = 2");
    wait_until("the expiry", || lines(&client, "SELECT * FROM soon, late") == ["2|1"]);
}

#[test]
fn a_rollback_restores_definitions_and_never_rows() {
    let node = Node::start();
    let file = node.file("a.csv", "n\n1\n");
    deploy(&node, "[tables.t]\nsources = ['a.csv']");
    let client = deploy(
        &node,
        "[tables.t]\nsources = [{ path = 'a.csv', map = { n = 'n * 10' } }]\n[views]\nv = 'SELECT n FROM t'",
    );
    std::fs::write(file, "n\n2\n").unwrap();
    assert_eq!(lines(&client, "SELECT * FROM v"), ["20"]);
    assert!(node.administer(&["rollback", "t"]).status.success());
    assert_eq!(lines(&client, "SELECT * FROM t"), ["2"]);
}

#[test]
fn system_tables_show_manifests_and_sources() {
    let node = Node::start();
    let db = sqlite(&node, "db", "CREATE TABLE a (n integer); CREATE VIEW b AS SELECT n FROM a;");
    let client = deploy(&node, &format!("imports = [{{ connection = 'db', prefix = 'x_' }}]\n{db}"));
    assert_eq!(
        sorted(&client, "SELECT table_name, source_name, connector_name FROM information_schema.sources"),
        ["x_a|db:a|sqlite", "x_b|db:b|sqlite"]
    );
    let manifest =
        lines(&client, "SELECT kind, name FROM information_schema.connectors WHERE connector_name = 'postgres'");
    for row in ["scheme|postgres", "property|password", "behaviour|SHARED_SNAPSHOT", "operation|JOIN"] {
        assert!(manifest.iter().any(|own| own == row), "{row} in {manifest:?}");
    }
}

#[test]
fn a_mistake_in_a_definition_is_refused_with_its_place() {
    let node = Node::start();
    node.file("a.csv", "k,name\n1,x\n");
    for (table, words) in [
        ("sources = [{ path = 'a.csv', keys = [1] }]", "line 3, tables.t.sources.keys: the table has no key"),
        ("key = 'k'\nsources = [{ path = 'a.csv', keys = ['x'] }]", "\"x\" is not a valid bigint"),
        ("key = 'k'\nsources = [{ path = 'a.csv', range = [5, 5] }]", "no key lies in this range"),
        (
            "key = 'name'\nsources = [{ path = 'a.csv', shard = { modulus = 2, remainder = 1 } }]",
            "only an integer has a remainder",
        ),
        ("columns = 'k INT'\nsources = [{ path = 'a.csv', constants = { kk = 1 } }]", "did you mean \"k\""),
        ("columns = 'k INT'\nsources = [{ path = 'a.csv', constants = { k = 'one' } }]", "\"one\""),
        ("columns = 'k INT'\nsources = [{ path = 'a.csv', map = { k = 'kk + 1' } }]", "tables.t.sources.map.k"),
        ("columns = 'k INT, nane TEXT'\nsources = ['a.csv']", "there is no column \"nane\" (the nearest is \"name\")"),
        ("columns = 'k INT'\nsources = ['b*.csv']", "no file matches"),
        ("sources = ['a.csv', 'a.csv']", "listed twice"),
        ("sources = ['a.csv']\nfrom = 'a.csv'", "either `from`"),
        ("sources = ['a.csv']\nnode_constants = ['site']", "--constant site=VALUE"),
        ("sources = [{ connection = 'db', table = 't' }]", "there is no such connection"),
        ("sources = ['a.csv']\n[connections.db]\nurl = 'oracle://x'", "the URL must begin with one of"),
        ("sources = ['a.csv']\n[connections.db]\nurl = 'postgres://x'\npasword = 'y'", "did you mean \"password\""),
    ] {
        let said = refusal(&node, &format!("[tables.t]\n{table}"));
        assert!(said.contains(words), "{table}: {said}");
    }
}
