//! Every type comes back from a created table as it went in.

use keyway::Value;
use keyway_tests::databases::Database;
use keyway_tests::query;

use super::Site;

/// Each type with some values. Those after a `!` are beyond MariaDB.
const TYPES: [(&str, &str); 18] = [
    ("BOOLEAN", "true;false"),
    ("TINYINT", "-128;127"),
    ("SMALLINT", "-32768;32767"),
    ("INT", "-2147483648;2147483647"),
    ("BIGINT", "-9223372036854775808;9223372036854775807"),
    ("REAL", "0.1;3.4028235e38;1e-30!-0;NaN;Infinity;1e-45"),
    ("DOUBLE PRECISION", "0.1;1.7976931348623157e308;2;1e-300!-0;NaN;-Infinity;5e-324"),
    ("NUMERIC(38,0)", "99999999999999999999999999999999999999;-9223372036854775809;10"),
    ("NUMERIC(38,20)", "123456789012345678.12345678901234567891;-0.00000000000000000001;1.5;100"),
    ("TEXT", "; ;a;a ;A;007;1e3;NULL;it's \\ é😀"),
    ("BYTEA", "\\x;\\x00ff27;abc"),
    ("DATE", "2024-02-29;1582-10-05;9999-12-31!0044-03-15 BC;12000-01-01"),
    ("TIME", "00:00:00;23:59:59.999999;12:00:10.5"),
    ("TIMESTAMP", "2024-03-10 02:30:00;1500-01-01 00:00:00.000001!0044-03-15 12:00:00 BC"),
    ("TIMESTAMPTZ", "2024-03-10 02:30:00.5+05:30;2100-01-01 00:00:00Z!0044-03-15 12:00:00+00 BC"),
    ("INTERVAL", "0 seconds;1 year 2 months -3 days 04:05:06.000007;-1 month;-100000 hours;1 day"),
    ("UUID", "00000000-0000-0000-0000-000000000000;12345678-1234-1234-1234-1234567890ab"),
    ("JSON", "null;1.0;\"a\"; {\"b\": 1,  \"a\": [1e400]} "),
];

fn round_trip(site: &Site, clause: &str, is_narrow: bool) {
    for (number, (ty, values)) in TYPES.into_iter().enumerate() {
        let values = if is_narrow { values.split('!').next().unwrap() } else { values };
        let literals = values.split([';', '!']).map(|text| format!("CAST('{}' AS {ty})", text.replace('\'', "''")));
        let literals = Vec::from_iter(literals);
        let rows = Vec::from_iter(literals.iter().zip(1..).map(|(literal, n)| format!("({n}, {literal})")));
        let given = format!("(VALUES {}, (0, NULL)) given (n, v)", rows.join(", "));
        site.run(&format!("CREATE TABLE t{number} {clause} AS SELECT * FROM {given}"));
        let mut checks = vec!["SELECT v FROM # ORDER BY n".to_owned()];
        if !matches!(ty, "JSON" | "INTERVAL") {
            checks.push("SELECT n FROM # ORDER BY v, n LIMIT 3".into());
            checks.push(format!("SELECT n FROM # WHERE v > {} ORDER BY n", literals[0]));
            checks.extend(literals.iter().map(|literal| format!("SELECT n FROM # WHERE v = {literal} ORDER BY n")));
        }
        for check in checks {
            let stored = site.run(&check.replacen('#', &format!("t{number}"), 1));
            assert_eq!(stored, site.run(&check.replacen('#', &given, 1)), "{ty}: {check}");
        }
        if clause.is_empty() {
            for (place, literal) in literals.iter().enumerate().filter(|(place, _)| place % 3 != 1) {
                site.run(&format!("ALTER TABLE t{number} ADD d{place} {ty} DEFAULT {literal}"));
                let filled = site.run(&format!("SELECT d{place} FROM t{number} LIMIT 1"));
                assert_eq!(filled, site.run(&format!("SELECT {literal}")), "the default {literal}");
            }
        }
    }
}

#[test]
fn every_type_is_exact_in_the_nodes_store() {
    let site = Site::new();
    round_trip(&site, "", false);
    query(&site.client, "CREATE TABLE nul AS SELECT ? AS v UNION ALL SELECT 'a'", &["a\0b".into()]).unwrap();
    assert_eq!(site.run("SELECT v FROM nul WHERE v > 'a'"), ["a\0b"]);
    assert_eq!(site.run("CREATE TABLE midnight AS SELECT TIME '24:00:00' AS v; SELECT * FROM midnight"), ["24:00:00"]);
}

#[test]
fn every_type_is_exact_in_memory() {
    let site = Site::new();
    site.run("CREATE CONNECTION m URL 'memory:' WITH (table_row_limit = 100)");
    round_trip(&site, "WITH (connection = m)", false);
}

#[test]
fn every_type_is_exact_in_postgres() {
    let site = Site::on(&Database::postgres());
    round_trip(&site, "", false);
    assert!(query(&site.client, "CREATE TABLE nul AS SELECT ? AS v", &["a\0b".into()]).is_err());
    site.refuses("CREATE TABLE midnight AS SELECT TIME '24:00:00' AS v", "22003", "24:00");
}

#[test]
fn every_type_is_exact_in_mariadb_or_is_refused() {
    let site = Site::on(&Database::mariadb());
    round_trip(&site, "", true);
    for beyond in ["'NaN'::float8", "'-0'::float8", "'-0'::real", "DATE '12000-01-01'", "DATE '0044-03-15 BC'"] {
        assert!(query(&site.client, &format!("CREATE TABLE beyond AS SELECT {beyond} AS v"), &[]).is_err(), "{beyond}");
    }
}

#[test]
fn the_store_looks_a_primary_key_up() {
    let site = Site::new();
    let keys = TYPES.into_iter().filter(|(ty, _)| !matches!(*ty, "JSON" | "INTERVAL"));
    for (number, (ty, values)) in keys.chain([("SERIAL", "1")]).enumerate() {
        site.run(&format!("CREATE TABLE t{number} (id {ty} PRIMARY KEY)"));
        let explain = format!("EXPLAIN SELECT * FROM t{number} WHERE id = '{}'", values.split(';').next().unwrap());
        let plan = site.run(&explain).concat();
        assert!(plan.contains("`id` = ?"), "{ty}: {plan}");
    }
    site.run("CREATE TABLE whole AS SELECT 1 AS n, 1.50 AS d");
    let near = Value::Decimal("1.00000000000000000001".parse().unwrap());
    assert!(query(&site.client, "SELECT n FROM whole WHERE n = ?", &[near]).unwrap().is_empty());
    assert_eq!(site.run("SELECT n FROM whole WHERE d = 1.500 AND d IN (1.5, 2) AND n < 1.5"), ["1"]);
}
