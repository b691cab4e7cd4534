//! What holds for the rows that are written to a created table.

use keyway::blocking::Client;
use keyway_tests::{lines, query};

use super::Site;

const ITEM: &str =
    "CREATE TABLE item (id SERIAL PRIMARY KEY, label VARCHAR(3) NOT NULL, price NUMERIC(6,2) DEFAULT 1 + 0.5,
    added TIMESTAMP DEFAULT now() NOT NULL, token UUID DEFAULT gen_random_uuid())";

fn check_keys_and_defaults(site: &Site, clause: &str) {
    site.run(&format!("{ITEM} {clause}"));
    let eastern = Client::connect(&format!("{}&zone=Asia/Kolkata", site.node.admin_url("s"))).unwrap();
    assert_eq!(
        lines(&eastern, "INSERT INTO item (label) VALUES ('a'), ('b') RETURNING id, price"),
        ["1|1.50", "2|1.50"]
    );
    lines(&eastern, "INSERT INTO item (label) SELECT 'c' FROM generate_series(1, 2)");
    let recent = "SELECT count(DISTINCT token) FROM item WHERE added BETWEEN localtimestamp - INTERVAL '1 hour' AND localtimestamp";
    assert_eq!(lines(&eastern, recent), ["4"]);
    site.refuses("INSERT INTO item (id, label) VALUES (9, 'x'), (1, 'y')", "23505", "");
    site.refuses("INSERT INTO item (label) VALUES (NULL)", "23502", "label");
    site.refuses("INSERT INTO item (price) VALUES (1)", "23502", "label");
    site.refuses("INSERT INTO item (label) VALUES ('long')", "22001", "label");
    site.run("ALTER TABLE item ALTER price SET DEFAULT 7; UPDATE item SET price = DEFAULT WHERE id = 2; DELETE FROM item WHERE id > 2");
    site.run("ALTER TABLE item ALTER price DROP DEFAULT; INSERT INTO item (id, label) VALUES (50, 'z')");
    site.run("INSERT INTO item (id, label) VALUES (1, 'up') ON CONFLICT (id) DO UPDATE SET label = excluded.label");
    assert_eq!(site.run("SELECT id, label, price FROM item ORDER BY id"), ["1|up|1.50", "2|b|7.00", "50|z|NULL"]);

    site.run(&format!("CREATE TABLE log (n INT GENERATED ALWAYS AS IDENTITY, word VARCHAR(9) PRIMARY KEY) {clause}"));
    site.refuses("INSERT INTO log VALUES (1, 'a')", "428C9", "ALWAYS");
    site.run("INSERT INTO log VALUES (DEFAULT, 'a'), (DEFAULT, 'A'), (DEFAULT, 'a ')");
    site.refuses("UPDATE log SET n = 9", "428C9", "ALWAYS");
    site.refuses("INSERT INTO log (word) VALUES ('A')", "23505", "");
    assert_eq!(site.run("SELECT n, word FROM log ORDER BY n"), ["1|a", "2|A", "3|a "]);
}

#[test]
fn keys_and_defaults_hold_in_each_database() {
    for site in Site::everywhere() {
        check_keys_and_defaults(&site, "");
        site.run("ALTER TABLE item ADD CONSTRAINT once UNIQUE (label)");
        site.refuses("INSERT INTO item (label) VALUES ('z')", "23505", "");
        site.run("ALTER TABLE item DROP CONSTRAINT once; INSERT INTO item (label) VALUES ('z')");
    }
}

#[test]
fn equal_values_are_one_primary_key() {
    let site = Site::new();
    site.run("CREATE CONNECTION m URL 'memory:' WITH (table_row_limit = 9)");
    for connection in ["keyway_store", "m"] {
        for (ty, first, second) in [
            ("FLOAT8", "'-0'", "0"),
            ("REAL", "'NaN'", "'nan'"),
            ("NUMERIC(38,10)", "1234567890123456789012.5", "1234567890123456789012.500"),
            ("TIMESTAMPTZ", "'2024-01-01 05:30:00+05:30'", "'2024-01-01 00:00:00.0Z'"),
            ("UUID", "'ABCDEF00-0000-0000-0000-000000000000'", "'abcdef00000000000000000000000000'"),
        ] {
            site.run(&format!(
                "CREATE TABLE t (k {ty} PRIMARY KEY) WITH (connection = {connection}); INSERT INTO t VALUES ({first})"
            ));
            site.refuses(&format!("INSERT INTO t VALUES ({second})"), "23505", "");
            assert_eq!(site.run(&format!("DELETE FROM t WHERE k = {second}; SELECT count(*) FROM t")), ["0"]);
            site.run("DROP TABLE t");
        }
    }
}

#[test]
fn a_definition_never_commits_or_loses_a_transactions_writes() {
    let mut site = Site::new();
    site.run("BEGIN; CREATE TABLE t (n INT); INSERT INTO t VALUES (1)");
    site.refuses("DROP TABLE t", "25001", "COMMIT");
    assert_eq!(site.run("SELECT * FROM t"), ["1"]);
    assert!(site.run("ROLLBACK; SELECT * FROM t").is_empty());
    site.run("BEGIN READ ONLY");
    site.refuses("DROP TABLE t", "25006", "read-only");
    site.run("COMMIT; INSERT INTO t VALUES (2)");
    site.restart();
    assert_eq!(site.run("SELECT * FROM t"), ["2"]);
}

/// What Crossdata's tutorial does with its connector: attach it with a row limit, create, insert, select and truncate.
#[test]
fn crossdatas_in_memory_connector() {
    let mut site = Site::new();
    site.refuses("CREATE CONNECTION cluster URL 'memory:'", "F0000", "table_row_limit");
    site.run("CREATE CONNECTION cluster URL 'memory:' WITH (table_row_limit = 100)");
    let manifest = "SELECT name FROM information_schema.connectors WHERE connector_name = 'memory' AND (is_required OR name = 'EPHEMERAL')";
    assert_eq!(site.run(manifest), ["table_row_limit", "EPHEMERAL"]);
    site.run("CREATE TABLE t (id INT PRIMARY KEY, age INT) WITH (connection = cluster); INSERT INTO t VALUES (1, 99)");
    site.run("INSERT INTO t SELECT n, 100 - n FROM generate_series(2, 100) n");
    site.refuses("INSERT INTO t VALUES (101, 0)", "54000", "100 rows");
    for (operator, counts) in [("=", "1|1"), (">", "90|89"), ("<", "9|10"), (">=", "91|90"), ("<=", "10|11")] {
        let count = |column| format!("(SELECT count(*) FROM t WHERE {column} {operator} 10)");
        assert_eq!(site.run(&format!("SELECT {}, {}", count("id"), count("age"))), [counts]);
    }
    assert_eq!(site.run("SELECT age AS years, id FROM t LIMIT 2"), ["99|1", "98|2"]);
    site.refuses("CREATE INDEX ON t (age)", "0AK00", "CREATE_INDEX");
    site.refuses("ALTER TABLE t ADD n INT", "0AK00", "ALTER_TABLE");

    assert_eq!(site.run("BEGIN; TRUNCATE t; INSERT INTO t VALUES (7, 7); SELECT * FROM t"), ["7|7"]);
    assert_eq!(lines(&site.node.connect("s"), "SELECT count(*) FROM t"), ["100"]);
    assert_eq!(site.run("ROLLBACK; ALTER TABLE t RENAME TO u; SELECT count(*) FROM u"), ["100"]);
    site.restart();
    assert_eq!(site.run("INSERT INTO u VALUES (1, 1); SELECT * FROM u"), ["1|1"]);
    assert!(query(&site.client, "INSERT INTO u VALUES (1, 2)", &[]).is_err());
    site.run("DROP SCHEMA s CASCADE");
}

#[test]
fn tables_in_memory_take_every_write() {
    let site = Site::new();
    site.run("CREATE CONNECTION m URL 'memory:' WITH (table_row_limit = 9)");
    check_keys_and_defaults(&site, "WITH (connection = m)");
    site.run("CREATE TABLE bag WITH (connection = m) AS SELECT n % 3 AS n FROM generate_series(1, 6) n");
    assert_eq!(
        site.run("DELETE FROM bag WHERE n = 0; UPDATE bag SET n = n + 5 WHERE n = 2; SELECT sum(n) FROM bag"),
        ["16"]
    );
    site.run("CREATE CONNECTION u URL 'memory:' WITH (table_row_limit = 1, upsert_on_insert = true)");
    site.run("CREATE TABLE one (k INT PRIMARY KEY, v INT) WITH (connection = u); INSERT INTO one VALUES (1, 1)");
    assert_eq!(site.run("INSERT INTO one VALUES (1, 2); SELECT * FROM one"), ["1|2"]);
}
