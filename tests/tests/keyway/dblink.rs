//! `dblink`, against real databases.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use keyway::blocking::Client;
use keyway::{Error, Query, SqlState};
use keyway_tests::databases::{Database, PASSWORD, USER};
use keyway_tests::proxy::Proxy;
use keyway_tests::{Node, lines, query};

const SLEEPERS: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
const NOTHING_RUNS: &str = "SELECT count(*) = 1 FROM pg_stat_activity
    WHERE datname = current_database() AND state <> 'idle' AND backend_type = 'client backend'";

/// A node with a public tablespace `s`, and a PostgreSQL database that it knows as the cid `pgdb`.
struct Site {
    node: Node,
    client: Client,
    postgres: Database,
    cids: tempfile::NamedTempFile,
}

impl Site {
    fn new(options: &[&str]) -> Site {
        let (postgres, cids) = (Database::postgres(), tempfile::NamedTempFile::new().unwrap());
        postgres.run(
            "CREATE TABLE buyer (id int PRIMARY KEY, land int, phone text);
             INSERT INTO buyer SELECT n, nullif(n % 5, 0), '555-' || n FROM generate_series(1, 1000) n;
             CREATE TABLE log (n serial, note text)",
        );
        std::fs::write(&cids, format!("\u{feff}pgdb:{}\r\n# A comment: no cid\r\n\r\n", postgres.url())).unwrap();
        let node = Node::start_with(&[&["--dblink-cids", cids.path().to_str().unwrap()], options].concat());
        node.file("land.csv", "name,zone\nChile,1\nPeru,1\nChad,2\nAtlantis,9\n");
        node.deploy(&node.file("s.toml", "name = 's'\npublic = true\n[tables.land]\nfrom = 'land.csv'"));
        Site { client: node.connect("s"), node, postgres, cids }
    }

    fn add_cid(&self, name: &str, address: &str) {
        let mut cids = std::fs::read_to_string(&self.cids).unwrap();
        writeln!(cids, "{name}:{address}\r").unwrap();
        std::fs::write(&self.cids, cids).unwrap();
    }

    #[track_caller]
    fn lines(&self, sql: &str) -> Vec<String> {
        lines(&self.client, sql)
    }

    #[track_caller]
    fn error(&self, sql: &str) -> Error {
        query(&self.client, sql, &[]).expect_err(sql)
    }

    fn logged(&self) -> usize {
        self.postgres.run("SELECT count(*) FROM log").trim().parse().unwrap()
    }
}

fn odbc(driver: &str, database: &Database) -> String {
    let Database { port, name, .. } = database;
    format!("Driver={{{driver}}};Server=127.0.0.1;Port={port};Database={name};UID={USER};PWD={PASSWORD}")
}

#[test]
fn verticas_examples_run() {
    let (site, mariadb) = (Site::new(&[]), Database::mariadb());
    mariadb.run("CREATE TABLE zone (id int, title text); INSERT INTO zone VALUES (1, 'Andes'), (2, 'Sahel')");
    site.add_cid("mysql", &mariadb.url());
    let call = |parameters: &str| site.lines(&format!("SELECT DBLINK(USING PARAMETERS\n{parameters}\n) OVER();"));

    assert_eq!(call("cid='pgdb', query='SELECT COUNT(*) FROM buyer'"), ["1000"]);
    assert!((1..500).contains(&call("cid='pgdb', query='SELECT * FROM buyer WHERE RANDOM() < 0.1'").len()));
    assert!(call("cid='pgdb', query='SELECT * FROM buyer LIMIT 0'").is_empty());
    let joined = "SELECT z.title, count(*) FROM land l LEFT OUTER JOIN
        (SELECT DBLINK(USING PARAMETERS cid='mysql', query='SELECT title, id FROM zone') OVER()) z
        ON l.zone = z.id GROUP BY 1 ORDER BY 1";
    assert_eq!(site.lines(joined), ["Andes|2", "Sahel|1", "NULL|1"]);
    assert_eq!(call("cid='pgdb', query='DROP TABLE IF EXISTS public.log'"), ["0"]);
    assert_eq!(site.postgres.run("SELECT to_regclass('log') IS NULL"), "t\n");
    let script = site.node.file("script.sql", "\u{feff}-- Zones\r\nSELECT title FROM zone\r\nORDER BY id DESC;\r\n");
    assert_eq!(call(&format!("cid='mysql', query='@{}'", script.display())), ["Sahel", "Andes"]);

    let ordered = call("cid='pgdb', query='SELECT id, phone FROM buyer ORDER BY 1', rowset=50");
    assert_eq!(ordered, Vec::from_iter((1..=1000).map(|id| format!("{id}|555-{id}"))));
    let mut parallel = call(
        "cid='pgdb', query='SELECT id, phone FROM buyer', split_column='id', num_threads=4, split_min=-5, \
         split_max=700, max_buffer_mb=64, max_total_buffer_mb=128, query_timeout=600",
    );
    parallel.sort_by_key(|line| (line.len(), line.clone()));
    assert_eq!(parallel, ordered);

    let secret = odbc("PostgreSQL Unicode", &site.postgres);
    assert_eq!(call(&format!("connect_secret='{secret}', query='SELECT max(id) FROM buyer'")), ["1000"]);
    site.lines(&format!("ALTER SESSION SET UDPARAMETER FOR ldblink dblink_secret = '{secret}' ;"));
    assert_eq!(call("query='SELECT min(id) FROM buyer'"), ["1"]);
    let renamed = "SELECT DBLINK(USING PARAMETERS query='SELECT 1, 2') OVER() AS (a, b) ORDER BY b";
    assert_eq!(site.lines(renamed), ["1|2"]);
    assert_eq!(query(&site.node.connect("s"), renamed, &[]).unwrap_err().state(), SqlState::INVALID_PARAMETER);
    site.lines("ALTER SESSION CLEAR UDPARAMETER ALL");
    assert!(site.error(renamed).message().contains("needs a connection"));
}

#[test]
fn every_kind_of_database_takes_any_statement() {
    let site = Site::new(&[]);
    let sqlite = |name| site.node.file(name, "").display().to_string();
    for address in [
        site.postgres.url(),
        Database::mariadb().url(),
        format!("sqlite:{}", sqlite("own.db")),
        odbc("PostgreSQL Unicode", &Database::postgres()),
        odbc("MariaDB Unicode", &Database::mariadb()),
        format!("Driver=SQLite3;Database={}", sqlite("odbc.db")),
    ] {
        let pass = |sql: &str| {
            let rows = query(&site.client, "SELECT * FROM dblink(?, ?)", &[address.as_str().into(), sql.into()]);
            let rows = rows.unwrap_or_else(|error| panic!("{address}: {sql}: {error}"));
            Vec::from_iter(rows.into_iter().flatten().map(|cell| cell.unwrap_or("NULL".into()))).join("|")
        };
        assert_eq!(pass("CREATE TABLE t (id integer, word varchar(10))"), "0", "{address}");
        assert_eq!(pass("INSERT INTO t VALUES (1, 'é;'), (2, 'b'), (NULL, 'c')"), "3", "{address}");
        assert_eq!(pass("/* first */ WITH w AS (SELECT * FROM t) SELECT id, word, id FROM w WHERE id = 1;"), "1|é;|1");
        assert_eq!(pass("UPDATE t SET id = id + 1 WHERE id > 1"), "1", "{address}");
        if !address.starts_with("Driver") {
            pass("INSERT INTO t VALUES (7, 'd'), (8, 'e'); DELETE FROM t WHERE id = 8");
            pass("SELECT 1; DELETE FROM t WHERE id = 7");
        }
        // However a driver finds the columns, it does not run the change for them.
        let returning = "INSERT INTO t VALUES (9, 'f') RETURNING id";
        let returning = format!("SELECT * FROM dblink('{address}', $${returning}$$)");
        site.client.describe(&returning).unwrap();
        match address.split(':').next() {
            Some("postgres" | "sqlite") => assert_eq!(site.lines(&returning), ["9"]),
            Some("mysql") => assert_eq!(site.lines(&returning), [r#"{"id":9}"#]),
            _ if address.contains("MariaDB") => {
                assert!(site.error(&returning).message().contains("the statement has run"))
            }
            _ => assert_eq!(site.lines(&returning).len(), 1),
        }
        assert_eq!(pass("DELETE FROM t WHERE id = 9"), "1", "{address}");
        let split = format!("dblink('{address}', 'SELECT * FROM t', split_column => 'ID', num_threads => 3)");
        assert_eq!(site.lines(&format!("SELECT * FROM {split} ORDER BY id")), ["1|é;", "3|b", "NULL|c"], "{address}");
    }
    assert_eq!(site.lines("SELECT * FROM dblink('pgdb', '(SELECT 1) UNION ALL (SELECT 2)')"), ["1", "2"]);
    let converted = "SELECT * FROM dblink('pgdb', 'SELECT ARRAY[1, 2], ''10.0.0.0/8''::cidr')";
    assert_eq!(site.lines(converted), ["[1,2]|10.0.0.0/8"]);
}

#[test]
fn rows_that_mariadb_does_not_describe_beforehand_are_given() {
    let (site, mariadb) = (Site::new(&[]), Database::mariadb());
    site.add_cid("my", &mariadb.url());
    let pass = |select: &str, sql: &str| site.lines(&format!("SELECT {select} FROM dblink('my', $${sql}$$)"));
    pass("*", "CREATE TABLE log (note text)");
    pass("*", "CREATE PROCEDURE silent() INSERT INTO log VALUES ('silent')");
    let body = "SELECT 1.50 n, NULL z; INSERT INTO log VALUES ('report'); SELECT seq FROM seq_1_to_20000";
    pass("*", &format!("CREATE PROCEDURE report() BEGIN {body}; END"));
    let call = "SELECT * FROM dblink('my', 'CALL report()')";
    site.client.describe(call).unwrap();
    site.lines(&format!("EXPLAIN {call}"));
    assert_eq!(site.lines(&format!("{call} LIMIT 2")), [r#"{"n":1.50,"z":null}"#, r#"{"seq":1}"#]);
    assert_eq!(pass("count(*)", "call report()"), ["20001"]);
    assert_eq!(pass("count(*)", "CALL silent()"), ["0"]);
    assert_eq!(pass("*", "INSERT INTO log VALUES ('returning')"), ["1"]);
    assert_eq!(pass("*", "SELECT note FROM log"), ["report", "report", "silent", "returning"]);
    assert_eq!(pass("*", "BEGIN NOT ATOMIC SELECT 7 n; END"), [r#"{"n":7}"#]);
    assert_eq!(pass("*", "EXECUTE IMMEDIATE 'DELETE FROM log'"), ["4"]);
    assert!(pass("engine", "SHOW ENGINES").contains(&"InnoDB".into()));
    assert!(pass("info", "SHOW FULL PROCESSLIST").contains(&"SHOW FULL PROCESSLIST".into()));
}

#[test]
fn mariadb_behind_odbc_is_held_to_a_read_only_transaction() {
    let (site, mariadb) = (Site::new(&[]), Database::mariadb());
    mariadb.run("CREATE SEQUENCE numbers");
    site.add_cid("my", &odbc("MariaDB Unicode", &mariadb));
    site.lines("BEGIN READ ONLY");
    assert_eq!(site.lines("SELECT * FROM dblink('my', 'SELECT 7')"), ["7"]);
    assert!(site.error("SELECT * FROM dblink('my', 'SELECT NEXTVAL(numbers)')").message().contains("READ ONLY"));
}

#[test]
fn a_connection_of_the_tablespace_comes_before_a_cid_and_keeps_no_state() {
    let (site, other) = (Site::new(&[]), Database::postgres());
    other.run("CREATE TABLE buyer AS SELECT 7 id");
    let connection = format!("[connections.PGDB]\nurl = '{}'\npool_size = 1", other.url());
    let file =
        format!("name = 'own'\n{connection}\n[tables.buyer]\nsources = [{{ connection = 'pgdb', table = 'buyer' }}]");
    std::fs::write(site.node.data_dir().join("catalog/own.toml"), file).unwrap();
    let served = (0..2400).find_map(|_| {
        thread::sleep(Duration::from_millis(50));
        Client::connect(&site.node.admin_url("own")).ok()
    });
    let client = served.expect("the node serves its own file");
    assert_eq!(lines(&client, "SELECT * FROM dblink('pgdb', 'SET search_path = none')"), ["0"]);
    let call = "dblink('pgdb', 'SELECT id FROM buyer')";
    assert_eq!(lines(&client, &format!("SELECT * FROM buyer, {call} a, {call} b")), ["7|7|7"]);
}

#[test]
fn a_change_runs_exactly_once() {
    let site = Site::new(&["--memory", "16MB"]);
    let insert = "dblink('pgdb', 'INSERT INTO log (note) VALUES (''x'') RETURNING n, note')";
    let described = site.client.describe(&format!("SELECT * FROM {insert}")).unwrap();
    assert_eq!(Vec::from_iter(described.columns.iter().map(|column| column.name.as_str())), ["n", "note"]);
    assert!(site.lines(&format!("EXPLAIN SELECT * FROM {insert}")).concat().contains("sql=INSERT INTO log"));
    site.lines(&format!("EXPLAIN ROUTE SELECT * FROM {insert}"));
    assert_eq!(site.logged(), 0);

    for (count, (sql, answer)) in (1..).zip([
        ("SELECT n FROM @", "1"),
        ("SELECT n FROM @", "2"),
        ("WITH w AS (SELECT * FROM @) SELECT a.n, b.n FROM w a, w b", "3|3"),
        ("SELECT (SELECT count(*) FROM land WHERE zone < d.n) FROM @ d", "3"),
        ("SELECT sum(n) FROM land, LATERAL @", "20"),
        ("WITH RECURSIVE r AS (SELECT 0 i UNION ALL SELECT i + n FROM r, @ WHERE i < 15) SELECT max(i) FROM r", "18"),
        ("SELECT count(*) FROM @", "1"),
    ]) {
        assert_eq!(site.lines(&sql.replace('@', insert)), [answer], "{sql}");
        assert_eq!(site.logged(), count, "{sql}");
    }
    assert_eq!(site.lines(&format!("SELECT a.n + b.n, a.n = b.n FROM {insert} a, {insert} b")), ["17|false"]);

    // Any other query that runs out of memory is planned and run again.
    let hungry = "SELECT length(string_agg(g || repeat(note, 10000), '')) FROM generate_series(1, 4000) g";
    let error = site.error(&format!("{hungry}, {insert}"));
    assert!(error.state() == SqlState::OUTCOME_UNKNOWN && error.message().contains("memory"), "{error}");
    assert_eq!(site.logged(), 10);

    let many = "'INSERT INTO log (note) SELECT repeat(''x'', 100) FROM generate_series(1, 50000) RETURNING *'";
    let first =
        format!("SELECT n FROM dblink('pgdb', {many}, rowset => 900, split_column => 'n', num_threads => 4) LIMIT 1");
    assert_eq!(site.lines(&first), ["11"]);
    assert_eq!(site.logged(), 50_010);
}

#[test]
fn only_an_administrator_may_use_it() {
    let site = Site::new(&[]);
    let (anyone, call) =
        (Client::connect(&site.node.url("s")).unwrap(), "dblink('pgdb', 'INSERT INTO log DEFAULT VALUES')");
    for sql in [
        format!("SELECT * FROM {call}"),
        format!("EXPLAIN SELECT * FROM {call}"),
        format!("SELECT 1 FROM land WHERE EXISTS (SELECT 1 FROM {call})"),
        format!("SELECT DBLINK(USING PARAMETERS cid='pgdb', query='@{}') OVER()", site.cids.path().display()),
    ] {
        assert_eq!(query(&anyone, &sql, &[]).unwrap_err().state(), SqlState::NOT_ALLOWED, "{sql}");
        assert_eq!(anyone.describe(&sql).err().unwrap().state(), SqlState::NOT_ALLOWED, "{sql}");
    }
    let set = "ALTER SESSION SET UDPARAMETER FOR ldblink dblink_secret = 'DSN=x'";
    assert_eq!(query(&anyone, set, &[]).unwrap_err().state(), SqlState::NOT_ALLOWED);

    let view = format!("name = 'v'\n[tables.land]\nfrom = 'land.csv'\n[views]\nv = \"SELECT * FROM {call}\"");
    let refusal = site.node.administer(&["deploy", site.node.file("v.toml", view).to_str().unwrap()]).stderr;
    assert!(String::from_utf8_lossy(&refusal).contains("dblink cannot be used in a view"));
    assert_eq!(site.logged(), 0);
}

#[test]
fn mistakes_are_named_and_passwords_are_not() {
    let site = Site::new(&[]);
    let (url, wrong) = (site.postgres.url(), site.postgres.url().replace(PASSWORD, "s3cret-2"));
    for (sql, state, words) in [
        ("dblink('pgdb', 'SELECT nothing FROM buyer')", "58K03", "dblink pgdb: "),
        ("dblink('pgdb', 'SELECT 1 / (1000 - id) FROM buyer')", "22012", "division by zero"),
        ("dblink('pgbd', 'SELECT 1')", "42704", "no connection \"pgbd\""),
        ("dblink('me/s3cret@host', 'SELECT 1')", "42704", "no connection of this name"),
        ("dblink('me:s3cret@host', 'SELECT 1')", "F0000", "must begin with"),
        (&format!("dblink('{wrong}', 'SELECT 1')"), "58K01", "password"),
        ("dblink('Driver=None;PWD=s3cret', 'SELECT 1')", "58K01", "None"),
        (&format!("dblink(\"{url}\", 'SELECT 1')"), "22023", "single quotes"),
        (&format!("dblink('{url}'::int, 'SELECT 1')"), "22023", "constant"),
        (&format!("dblink('SELECT 1' '{url}')"), "42601", "expected )"),
        ("dblink('PWD='s3cret'', 'SELECT 1')", "42601", "syntax error"),
        ("dblink(PWD=$s3cret)", "42601", "syntax error"),
        (&format!("(SELECT DBLINK(USING PARAMETERS connect_secret '{url}') OVER()) d"), "42601", "syntax error"),
        (&format!("(SELECT 1, DBLINK(USING PARAMETERS cid='{url}') OVER()) d"), "42601", "expected SELECT DBLINK"),
        ("land, dblink('pgdb', name)", "22023", "constant"),
        ("dblink('pgdb')", "22023", "needs a query"),
        ("dblink('pgdb', ' ')", "22023", "empty"),
        ("dblink('pgdb', '@/no/such.sql')", "58030", "/no/such.sql"),
        ("dblink('pgdb', 'SELECT 1', cid => 'pgdb')", "22023", "cid is given twice"),
        ("dblink('pgdb', 'SELECT 1', rowsets => 1)", "22023", "did you mean rowset?"),
        ("dblink('pgdb', 'SELECT 1', num_threads => 17)", "22023", "from 1 to 16"),
        ("dblink('pgdb', 'SELECT 1', num_threads => 2)", "22023", "needs a split_column"),
    ] {
        let error = site.error(&format!("SELECT * FROM {sql}"));
        assert_eq!(error.state().as_str(), state, "{sql}: {error}");
        assert!(error.message().contains(words) && !error.message().contains("s3cret"), "{sql}: {error}");
    }
    for end in ["dblink_secret 's3cret'", "dblink_secret = 'PWD='s3cret", "secret = 's3cret'"] {
        let error = site.error(&format!("ALTER SESSION SET UDPARAMETER FOR ldblink {end}"));
        assert!(error.state() == SqlState::SYNTAX && !error.message().contains("s3cret"), "{error}");
    }
    for sql in ["SELECT 1", "CREATE USER u PASSWORD ''s3cret''"] {
        let plan = site.lines(&format!("EXPLAIN SELECT * FROM dblink('{url}', '{sql}')")).concat();
        assert!(plan.contains("DblinkExec") && !plan.contains("s3cret"), "{plan}");
    }
}

#[test]
fn a_cancel_or_a_timeout_stops_the_remote_statement() {
    let site = Site::new(&[]);
    let split = "'SELECT id FROM buyer WHERE id % 100 <> 50 OR pg_sleep(600 + id) IS NULL', split_column => 'id', \
                 num_threads => 3, split_min => 1, split_max => 1000";
    for (arguments, sleepers) in
        [("'SELECT 1 FROM pg_sleep(600)'", "1"), ("'DO $$BEGIN PERFORM pg_sleep(600); END$$'", "1"), (split, "3")]
    {
        let sql = &format!("SELECT count(*) FROM dblink('pgdb', {arguments})");
        let run =
            |ticket, query| site.client.execute(ticket, query).and_then(keyway_tests::collect).unwrap_err().state();
        let ended_by = |state| if arguments.contains("DO ") { SqlState::OUTCOME_UNKNOWN } else { state };
        let ticket = site.client.ticket();
        let (canceller, postgres) = (site.client.canceller(&ticket), &site.postgres);
        thread::scope(|scope| {
            scope.spawn(move || {
                postgres.wait_for(SLEEPERS, sleepers);
                canceller.cancel().unwrap();
            });
            assert_eq!(run(ticket, Query { sql, ..Query::default() }), ended_by(SqlState::CANCELLED));
        });
        postgres.wait_for(NOTHING_RUNS, "t");

        assert_eq!(
            run(site.client.ticket(), Query { sql, timeout_millis: 700, ..Query::default() }),
            ended_by(SqlState::TIMEOUT)
        );
        postgres.wait_for(NOTHING_RUNS, "t");
        let error = site.error(&format!("SELECT count(*) FROM dblink('pgdb', {arguments}, query_timeout => 1)"));
        assert!(error.state() == ended_by(SqlState::TIMEOUT) && error.message().contains("query_timeout"), "{error}");
        postgres.wait_for(NOTHING_RUNS, "t");
    }

    let mariadb = Database::mariadb();
    let error =
        site.error(&format!("SELECT * FROM dblink('{}', 'SELECT sleep(600)', query_timeout => 1)", mariadb.url()));
    assert_eq!(error.state(), SqlState::TIMEOUT);
    mariadb.wait_for("SELECT count(*) FROM information_schema.processlist WHERE db = database()", "1");

    // Also where the reader has stopped reading, or wants no more.
    let endless = "SELECT * FROM dblink('pgdb', 'SELECT generate_series(1, 2000000000), repeat(''x'', 500)'";
    let unread = site.client.query(&format!("{endless}, query_timeout => 5)"), &[]);
    site.postgres.wait_for(NOTHING_RUNS, "t");
    assert_eq!(unread.and_then(keyway_tests::collect).unwrap_err().state(), SqlState::TIMEOUT);
    assert_eq!(site.lines(&format!("{endless}) LIMIT 2")).len(), 2);
    site.postgres.wait_for(NOTHING_RUNS, "t");
}

#[test]
fn ranges_share_one_snapshot_while_rows_move_between_them() {
    let (site, done) = (Site::new(&[]), AtomicBool::new(false));
    let proxy = Proxy::to(site.postgres.port);
    proxy.delay(Duration::from_millis(5));
    let url = site.postgres.url_through(proxy.port);
    let fetch = "'SELECT id, land, pg_backend_pid() pid, pg_current_snapshot()::text snapshot FROM buyer', \
                 split_column => 'land', num_threads => 4";
    let sql = format!(
        "SELECT count(*), sum(id), count(DISTINCT pid), count(DISTINCT snapshot) FROM dblink('{url}', {fetch})"
    );
    let answers = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                site.postgres.run(&"UPDATE buyer SET land = land % 4 + 1;".repeat(30));
            }
        });
        let answers = Vec::from_iter((0..8).map(|_| query(&site.client, &sql, &[])));
        done.store(true, Relaxed);
        answers
    });
    for answer in answers {
        assert_eq!(Vec::from_iter(answer.unwrap().concat().into_iter().flatten()), ["1000", "500500", "4", "1"]);
    }
}
