//! Creating, altering and dropping tables and indexes.

use keyway::blocking::Client;
use keyway::catalog::{Api, Listing, Scope};
use keyway_tests::Node;
use keyway_tests::databases::Database;
use keyway_tests::{collect, lines, query};

use super::Site;

const PUBLIC_TABLES: &str = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1";
const PAIRS: &str = "CREATE TABLE t (id, word) AS VALUES (1, 'a'), (2, 'a')";

#[test]
fn a_table_is_altered_and_dropped_in_each_database() {
    for site in Site::everywhere() {
        assert_eq!(site.client.query(PAIRS, &[]).unwrap().update_count(), Some(2));
        site.refuses("CREATE TABLE T (n INT)", "42P07", "already exists");
        site.run(
            r#"CREATE TABLE IF NOT EXISTS t (n INT); ALTER TABLE t ADD "a ""`b" VARCHAR(9) NOT NULL DEFAULT 'it''s \'"#,
        );
        site.run("ALTER TABLE t ADD COLUMN IF NOT EXISTS word INT; ALTER TABLE t RENAME id TO n");
        site.run(
            "CREATE UNIQUE INDEX by_n ON t (n); CREATE INDEX IF NOT EXISTS by_n ON t (word); CREATE INDEX ON t (n)",
        );
        assert_eq!(site.run("SELECT * FROM t WHERE n = 2"), [r"2|a|it's \"]);
        site.refuses("ALTER TABLE t RENAME word TO N", "42701", "two columns");
        site.refuses("ALTER TABLE t ADD c VARCHAR(1) DEFAULT 'ab'", "22001", "default");
        assert!(query(&site.client, r#"CREATE UNIQUE INDEX twice ON t ("a ""`b")"#, &[]).is_err());
        site.run(r#"CREATE INDEX twice ON t ("a ""`b"); DROP INDEX twice; DROP INDEX IF EXISTS twice"#);
        site.run(r#"ALTER TABLE t DROP COLUMN n; ALTER TABLE t ADD n INT; ALTER TABLE t RENAME TO "u; ""`""#);
        site.run("CREATE TABLE t (id INT PRIMARY KEY); CREATE INDEX by_n ON t (id)");
        assert_eq!(site.run(r#"SELECT word, n FROM "u; ""`""#), ["a|NULL", "a|NULL"]);
        site.refuses("DROP TABLE t, nothing", "42P01", "nothing");
        site.run(r#"DROP TABLE IF EXISTS t, nothing, nowhere.t, "u; ""`"; CREATE TABLE t (n INT)"#);
        assert_eq!((site.tables(), site.run("SELECT count(*) FROM t")), (vec!["t".into()], vec!["0".into()]));
        assert_eq!(std::fs::read_dir(site.node.data_dir().join("catalog/.pending")).unwrap().count(), 0);
    }
}

#[test]
fn only_a_created_table_loses_its_rows() {
    let postgres = Database::postgres();
    postgres.run("CREATE TABLE theirs AS SELECT 1 AS n");
    let site = Site::on(&postgres);
    let pointer = "\n[tables.pointer]\nsources = [{ connection = 'db', table = 'theirs' }]\n";
    std::fs::write(site.path(), std::fs::read_to_string(site.path()).unwrap() + pointer).unwrap();
    site.run(PAIRS);
    assert_eq!(postgres.run("SELECT count(*) FROM t"), "2\n");
    site.refuses("CREATE TABLE theirs (n INT)", "42P07", "left as it is");
    site.refuses("ALTER TABLE t RENAME TO theirs", "42P07", "left as it is");
    site.refuses("ALTER TABLE pointer DROP n", "42809", "did not create");
    site.refuses("CREATE TABLE broken AS SELECT 1 / (n - 9000) FROM generate_series(1, 9000) n", "22012", "zero");
    site.run(
        "CREATE TABLE kept (n INT) WITH (connection = keyway_store); ALTER TABLE pointer RENAME TO p; DROP TABLE t, p",
    );
    postgres.wait_for(PUBLIC_TABLES, "theirs");
    assert_eq!((postgres.run("SELECT n FROM theirs"), site.tables()), ("1\n".into(), vec!["kept".into()]));
}

#[test]
fn verticas_examples_create_tables() {
    let (site, postgres) = (Site::new(), Database::postgres());
    postgres.run(
        "CREATE SCHEMA tpch; CREATE TABLE tpch.customer AS SELECT n, 'c' || n AS name FROM generate_series(1, 2000) n",
    );
    site.run("CREATE SCHEMA public");
    query(&site.client, "CREATE CONNECTION pgdb URL ?", &[postgres.url().into()]).unwrap();
    let copied = |query: &str| {
        site.run(&format!(
            "CREATE TABLE public.customer AS\nSELECT DBLINK(USING PARAMETERS\ncid='pgdb',\nquery='{query}')\nOVER();"
        ));
        let count = site.run("SELECT count(*) FROM public.customer WHERE name = 'c' || n")[0].parse::<u32>().unwrap();
        site.run("DROP TABLE public.customer");
        count
    };
    assert!((50..500).contains(&copied("SELECT * FROM tpch.customer WHERE RANDOM() < 0.1")));
    assert_eq!(copied("SELECT * FROM tpch.customer LIMIT 0"), 0);
}

#[test]
fn what_would_not_hold_is_refused() {
    let site = Site::new();
    for (rest, state, words) in [
        ("(n INT CHECK (n > 0))", "0AK00", "CHECK"),
        ("(n INT, CONSTRAINT c CHECK (n > 0))", "0AK00", "CHECK"),
        ("(n INT REFERENCES u)", "0AK00", "REFERENCES"),
        ("(n INT, FOREIGN KEY (n) REFERENCES u (n))", "0AK00", "FOREIGN KEY"),
        ("(n INT UNIQUE DEFERRABLE)", "0AK00", "DEFERRABLE"),
        ("(n TEXT COLLATE \"de\")", "0AK00", "COLLATE"),
        ("(n INT, m INT GENERATED ALWAYS AS (n) STORED)", "0AK00", "computed"),
        ("(n TIMESTAMP(3))", "0AK00", "six places"),
        ("(n JSON PRIMARY KEY)", "0AK00", "json"),
        ("(n SERIAL, m SERIAL)", "0AK00", "one generated"),
        ("(n INT PRIMARY KEY, m INT PRIMARY KEY)", "42601", "one PRIMARY KEY"),
        ("(n INT, PRIMARY KEY (m))", "42703", "no column"),
        ("(n INT DEFAULT 'x')", "22P02", "default"),
        ("(n INT) WITH (connection = nowhere)", "42704", "nowhere"),
        ("AS SELECT 1 AS n, 2 AS N", "42701", "two columns"),
    ] {
        site.refuses(&format!("CREATE TABLE t {rest}"), state, words);
    }
    site.refuses("CREATE TEMPORARY TABLE t (n INT)", "0AK00", "TABLE, INDEX");
    site.refuses("key=1; CREATE TABLE t (n INT)", "0AK00", "no key");
    assert!(site.tables().is_empty());
}

#[test]
fn what_is_deployed_stays_and_only_an_administrator_defines() {
    let node = Node::start();
    node.file("land.csv", "name\nChile\n");
    let file = "name = 's'\npublic = true\n[tables.land]\nfrom = 'land.csv'\n[views]\nv = 'SELECT twice(count(*)) FROM land'\n\
                [functions]\ntwice = '(n BIGINT) RETURNS BIGINT RETURN 2 * n'";
    node.deploy(&node.file("s.toml", file));
    let site = Site::of(node);
    for sql in [
        "DROP TABLE land CASCADE",
        "ALTER TABLE land ADD n INT",
        "CREATE INDEX ON land (name)",
        "CREATE OR REPLACE VIEW v AS SELECT 1",
        "DROP FUNCTION twice",
        "DROP SCHEMA s CASCADE",
    ] {
        site.refuses(sql, "25006", "keyway deploy");
    }
    assert_eq!(site.run("CREATE TABLE t AS SELECT * FROM land, v; SELECT * FROM t"), ["Chile|2"]);
    let stranger = Client::connect(&site.node.url("s")).unwrap();
    assert_eq!(query(&stranger, "DROP TABLE t", &[]).unwrap_err().state().as_str(), "42501");

    // A transaction sees its new table, and keeps its version of what is deployed.
    site.run("BEGIN; SELECT * FROM land");
    site.node.file("land.csv", "name\nPeru\n");
    site.node.deploy(&site.node.file("s.toml", file));
    assert_eq!(site.run("CREATE TABLE u AS SELECT * FROM land; SELECT * FROM u, land"), ["Chile|Chile"]);
    assert_eq!(site.run("ROLLBACK; SELECT * FROM u, land"), ["Chile|Peru"]);
    assert_eq!(lines(&stranger, "SELECT * FROM v"), ["2"]);
}

#[test]
fn keys_and_defaults_show_in_the_drivers_metadata() {
    let site = Site::new();
    site.run("CREATE TABLE t (n SERIAL, b TEXT DEFAULT 'x' UNIQUE, a DATE, PRIMARY KEY (n, a))");
    let list = |listing: Listing, places: [usize; 3]| {
        let listed = listing.query(&Scope::default(), Api::Jdbc);
        let rows = collect(site.client.execute(site.client.ticket(), listed.query()).unwrap()).unwrap();
        Vec::from_iter(rows.iter().map(|row| places.map(|place| row[place].clone().unwrap_or_default()).join("|")))
    };
    assert_eq!(list(Listing::PrimaryKeys, [3, 4, 5]), ["a|2|t_pkey", "n|1|t_pkey"]);
    assert_eq!(list(Listing::Indexes { unique_only: true }, [3, 5, 8])[0], "false|t_b_key|b");
    assert_eq!(list(Listing::Columns, [12, 17, 22]), ["|NO|YES", "'x'|YES|NO", "|NO|NO"]);
}
