//! Views, functions, schemas and connections, and what depends on what.

use keyway_tests::query;

use super::Site;

#[test]
fn a_view_keeps_its_text_and_holds_what_it_names() {
    let site = Site::new();
    site.run("CREATE TABLE t AS SELECT 1 AS a, 2 AS b; CREATE SCHEMA o");
    site.run(r"CREATE VIEW v (n, s) AS SELECT a, 'it''''s \'' é' FROM t -- the end");
    assert_eq!(site.run("CREATE VIEW o.w AS SELECT {fn ucase(s)} AS s FROM s.v; SELECT * FROM o.w"), [r"IT''S \' É"]);
    site.refuses("CREATE VIEW bad AS SELECT c FROM t", "42703", "no column");
    site.refuses("CREATE OR REPLACE VIEW v AS SELECT * FROM o.w", "54001", "itself");
    site.refuses("CREATE OR REPLACE VIEW v AS SELECT 1 AS n", "2BP01", "view o.w");
    site.refuses("CREATE OR REPLACE VIEW t AS SELECT 1", "42P07", "table");
    site.refuses("DROP TABLE v", "42809", "is a view");
    for sql in [
        "DROP TABLE t",
        "DROP TABLE t RESTRICT",
        "ALTER TABLE t DROP a",
        "ALTER TABLE t RENAME a TO c",
        "ALTER TABLE t RENAME TO u",
    ] {
        site.refuses(sql, "2BP01", "view s.v");
    }
    site.run("ALTER TABLE t DROP b; CREATE OR REPLACE VIEW v AS SELECT a, 'x' AS s FROM t");
    assert_eq!(site.run("SELECT * FROM o.w"), ["X"]);
    site.refuses("DROP SCHEMA s", "2BP01", "CASCADE");
    site.run("DROP SCHEMA s CASCADE; DROP SCHEMA o; DROP SCHEMA IF EXISTS o; CREATE SCHEMA s");
    assert_eq!(site.run("CREATE TABLE t (n INT); SELECT count(*) FROM t"), ["0"]);
}

const FUNCTIONS: &str = "
    CREATE FUNCTION net(price NUMERIC(10,2), rate NUMERIC) RETURNS NUMERIC LANGUAGE SQL IMMUTABLE RETURN price * (1 - rate);
    CREATE FUNCTION half(BIGINT) RETURNS BIGINT RETURN $1 / 2;
    CREATE FUNCTION third(x DOUBLE PRECISION) RETURNS INT AS $$ SELECT third.x / 3; $$ LANGUAGE SQL;
    CREATE FUNCTION word(n INT, s VARCHAR(1)) RETURNS TEXT STRICT AS 'SELECT coalesce(s, ''-'') || half($1)' LANGUAGE SQL;";

#[test]
fn a_function_means_what_it_does_in_postgres() {
    let (site, postgres) = (Site::new(), keyway_tests::databases::Database::postgres());
    site.run(FUNCTIONS);
    postgres.run(FUNCTIONS);
    for sql in [
        "SELECT net(10.005, 0.25), half(7), half('9'), third(8), word(5, 'abc'), word(5, NULL) IS NULL OR NULL IS NULL AND 1 / 1 = 1",
        "SELECT half(x + 1) + half(half(x)), third(x) FROM generate_series(1, 9) x WHERE half(x) > 2 ORDER BY x",
        "SELECT half(n), half(count(*)), sum(half(n)) FROM generate_series(1, 6) n GROUP BY half(n) ORDER BY 1",
        "SELECT (SELECT max(half(n + m)) FROM generate_series(1, 3) m) FROM generate_series(1, 2) n ORDER BY 1",
    ] {
        let expected = postgres.run(sql).replace("\tt\n", "\ttrue\n").replace('\t', "|");
        assert_eq!(site.run(sql), Vec::from_iter(expected.lines()), "{sql}");
    }
    for n in [4, 6] {
        assert_eq!(query(&site.client, "SELECT s.half(?)", &[n.into()]).unwrap(), [[Some((n / 2).to_string())]]);
    }
    site.refuses("SELECT half(1.5)", "42883", "cast it");
    site.refuses("SELECT half(1, 2)", "42883", "takes 1");
    site.refuses("CREATE FUNCTION lower(s TEXT) RETURNS TEXT RETURN s", "42723", "built-in");
    site.refuses("CREATE FUNCTION f(n INT) RETURNS INT RETURN f(n)", "42P19", "itself");
    site.refuses("CREATE OR REPLACE FUNCTION half(INT) RETURNS TEXT RETURN word($1, 'a')", "42P19", "itself");
    site.refuses("CREATE FUNCTION f(n INT) RETURNS DATE RETURN n", "42804", "returns");
    site.refuses("CREATE FUNCTION f(n INT) RETURNS INT RETURN (SELECT n)", "0AK00", "subquery");
    site.refuses("CREATE FUNCTION f(n INT) RETURNS INT RETURN m", "42703", "no column");
    site.run("CREATE FUNCTION zero(x FLOAT8) RETURNS FLOAT8 RETURN x - x");
    site.refuses("SELECT zero(random())", "0AK00", "twice");
    site.refuses(&format!("SELECT {}1{}", "zero(".repeat(40), ")".repeat(40)), "54001", "too large");
    site.refuses("DROP FUNCTION half(BIGINT)", "2BP01", "function s.word");
    site.run("DROP FUNCTION half CASCADE");
    site.refuses("SELECT word(1, 'a')", "42883", "no function");
}

#[test]
fn no_error_shows_a_connections_password() {
    let site = Site::new();
    for rest in [
        "URL 'oracle://app:hush@127.0.0.1/db'",
        "URL 'postgres://app:hush@127.0.0.1:port/db'",
        "'postgres://app:hush@127.0.0.1/db'",
        "URL 'postgres://app:hush@127.0.0.1/db",
        "URL 'postgres://127.0.0.1/db' WITH (password 'hush')",
        "URL 'postgres://127.0.0.1/db' WITH (password = hush)",
        "URL 'postgres://127.0.0.1/db' WITH (pasword = 'hush')",
        "URL 'postgres://127.0.0.1/db' WITH (password = 'a' 'hush')",
        "URL 'postgres://127.0.0.1/db' 'hush'",
    ] {
        let error = query(&site.client, &format!("CREATE CONNECTION c {rest}"), &[]).expect_err(rest);
        assert!(!error.to_string().contains("hush"), "{error}");
    }
    site.run(
        "CREATE CONNECTION c URL 'sqlite:c.db' WITH (create = true); CREATE TABLE t (n INT) WITH (connection = 'c')",
    );
    site.refuses("CREATE CONNECTION C URL 'sqlite:d.db'", "42710", "exists");
    site.run("CREATE OR REPLACE CONNECTION c URL 'sqlite:c.db' WITH (busy_timeout = 30); SELECT * FROM t");
    site.refuses("CREATE OR REPLACE CONNECTION c URL 'sqlite:d.db' WITH (create = true)", "2BP01", "must stay");
    site.refuses("CALL setrdbc('c', '', 'sqlite:d.db', '', '')", "2BP01", "must stay");
    site.refuses("DROP CONNECTION c", "2BP01", "table s.t");
    site.run("DROP CONNECTION c CASCADE; DROP CONNECTION IF EXISTS c");
    assert!(site.tables().is_empty());
}

#[test]
fn comments_in_the_file_survive() {
    let site = Site::new();
    site.run("CREATE TABLE t (id INT PRIMARY KEY); CREATE VIEW v AS SELECT 1 AS n");
    let file = std::fs::read_to_string(site.path()).unwrap();
    let commented = |(number, line)| format!("# above {number}.\n{line} # after {number}.\n");
    let lines = Vec::from_iter(file.lines().filter(|line| !line.is_empty()));
    std::fs::write(site.path(), String::from_iter(lines.iter().enumerate().map(commented))).unwrap();
    site.run("ALTER TABLE t ADD n INT DEFAULT 1; CREATE INDEX ON t (n); ALTER TABLE t RENAME id TO k; ALTER TABLE t RENAME TO u");
    site.run("CREATE OR REPLACE VIEW v AS SELECT 2 AS n; CREATE TABLE w (n INT); DROP TABLE w");
    let file = std::fs::read_to_string(site.path()).unwrap();
    for number in 0..lines.len() {
        assert!(file.contains(&format!("# above {number}.")) && file.contains(&format!("# after {number}.")), "{file}");
    }
}
