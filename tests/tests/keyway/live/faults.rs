//! A source that fails gives an error that names it, never fewer rows, and works again when it returns.

use keyway::blocking::Client;
use keyway::{Query, SqlState};
use keyway_tests::databases::{Database, Kind, PASSWORD, Server};
use keyway_tests::proxy::Proxy;
use keyway_tests::{Node, collect, lines, query};

use super::{deploy, explain, fails, refusal, sorted};

const KINDS: [Kind; 2] = [Kind::Postgres, Kind::MariaDb];

/// A table whose key 1 is in a database and whose key 2 is in a file.
fn two_sources(node: &Node, url: &str, options: &str) -> Client {
    node.file("two.csv", "k,n\n2,20\n");
    deploy(
        node,
        &format!(
            "[connections.db]\nurl = '{url}'\n[tables.t]\ncolumns = 'k INT, n INT'\nkey = 'k'
             sources = [{{ connection = 'db', table = 't', keys = [1] {options} }}, {{ path = 'two.csv', keys = [2] }}]"
        ),
    )
}

fn one_row(database: Database) -> Database {
    database.run("CREATE TABLE t (k int, n int); INSERT INTO t VALUES (1, 10);");
    database
}

fn partial(node: &Node, options: &str) -> Client {
    Client::connect(&format!("{}&partial=true{options}", node.admin_url("t"))).unwrap()
}

/// The first cells of a result, and its warnings.
fn with_warnings(client: &Client, sql: &str) -> (Vec<i64>, Vec<String>) {
    let (mut rows, mut cells) = (client.query(sql, &[]).unwrap(), Vec::new());
    while let Some(row) = rows.next_row().unwrap() {
        cells.push(row.get(0).unwrap());
    }
    (cells, rows.warnings().iter().map(|warning| format!("{} {warning}", warning.state())).collect())
}

#[test]
fn a_source_that_is_down_fails_by_name_until_it_returns() {
    for kind in KINDS {
        let (node, mut server) = (
            Node::start(),
            Server::start(kind, if kind == Kind::MariaDb { &["--innodb-flush-log-at-trx-commit=1"] } else { &[] }),
        );
        let client = two_sources(&node, &one_row(server.database()).url(), "");
        assert_eq!(sorted(&client, "SELECT n FROM t"), ["10", "20"]);
        server.stop();
        for sql in ["SELECT n FROM t", "SELECT count(*) FROM t", "SELECT n FROM t WHERE k = 1"] {
            fails(&client, sql, "58K01", &["source \"db:t\""]);
        }
        assert_eq!(lines(&client, "SELECT n FROM t WHERE k = 2"), ["20"]);

        let lenient = partial(&node, "");
        let (cells, warnings) = with_warnings(&lenient, "SELECT sum(n) FROM t");
        assert!(
            cells == [20] && warnings[0].starts_with("01K01") && warnings[0].contains("t in \"db:t\""),
            "{warnings:?}"
        );
        assert_eq!(lines(&client, "SELECT missing, sqlstate FROM information_schema.gaps"), ["t in \"db:t\"|58K01"]);

        server.resume();
        assert_eq!(sorted(&client, "SELECT n FROM t"), ["10", "20"]);
        assert_eq!(with_warnings(&lenient, "SELECT sum(n) FROM t"), (vec![30], vec![]));
    }
}

#[test]
fn a_source_that_drops_in_the_middle_of_its_rows_is_an_error() {
    for kind in KINDS {
        let (node, database) = (Node::start(), one_row(Database::new(kind)));
        database.run(&"INSERT INTO t SELECT * FROM t;".repeat(16));
        let proxy = Proxy::to(database.port);
        let client = two_sources(&node, &database.url_through(proxy.port), "");
        proxy.cut_after(300_000);
        fails(&client, "SELECT n FROM t", "58K01", &["source \"db:t\""]);
        proxy.cut_after(300_000);
        let (cells, warnings) = with_warnings(&partial(&node, ""), "SELECT n FROM t");
        assert!(cells.contains(&20) && cells.len() < 65_537 && warnings.len() == 1);
        assert_eq!(lines(&client, "SELECT n FROM t").len(), 65_537);
    }
}

#[test]
fn a_partial_result_does_not_wait_for_a_hung_source_beyond_its_deadline() {
    let (node, database) = (Node::start(), one_row(Database::postgres()));
    let proxy = Proxy::to(database.port);
    let client = two_sources(&node, &database.url_through(proxy.port), "");
    assert_eq!(lines(&client, "SELECT n FROM t").len(), 2);
    proxy.hang();
    let (cells, warnings) = with_warnings(&partial(&node, "&partial_deadline=3"), "SELECT n FROM t");
    assert!(cells == [20] && warnings[0].contains("db:t"), "{warnings:?}");
}

#[test]
fn a_source_that_changes_its_columns_is_read_rightly_or_refused() {
    for kind in KINDS {
        let (node, database) = (Node::start(), one_row(Database::new(kind)));
        let client = two_sources(&node, &database.url(), "");
        let keyed =
            || query(&client, "SELECT n FROM t WHERE k = ?", &[1.into()]).map(|rows| rows[0][0].clone().unwrap());
        let retype = |ty| {
            database.run(&format!(
                "ALTER TABLE t {} {ty}",
                if kind == Kind::Postgres { "ALTER n TYPE" } else { "MODIFY n" }
            ))
        };
        assert_eq!(keyed().unwrap(), "10");
        database.run("ALTER TABLE t RENAME COLUMN n TO m");
        let error = keyed().unwrap_err();
        assert!(
            error.state() == SqlState::SOURCE_FAILED && error.message().contains("\"db:t\": there is no column \"n\""),
            "{error}"
        );
        database.run("ALTER TABLE t RENAME COLUMN m TO n");
        assert_eq!(keyed().unwrap(), "10");
        retype("bigint");
        assert_eq!(keyed().unwrap(), "10");
        database.run("UPDATE t SET n = 5000000000");
        fails(&client, "SELECT n FROM t", "22003", &["db:t", "\"n\"", "5000000000"]);
        fails(&partial(&node, ""), "SELECT n FROM t", "22003", &["db:t"]);
        retype("varchar(20)");
        database.run("UPDATE t SET n = '9'");
        assert_eq!(lines(&client, "SELECT max(n) FROM t WHERE k = 1 AND n < 10"), ["9"]);
        database.run("DROP TABLE t");
        fails(&client, "SELECT n FROM t", "58K03", &["db:t"]);
    }
}

#[test]
fn a_missing_column_or_file_is_an_error_unless_the_table_allows_it() {
    let node = Node::start();
    let file = node.file("in/a.csv", "k,name\n1,x\n");
    let table = |name, more| format!("[tables.{name}]\ncolumns = 'k INT, name TEXT'\nsources = ['in/*.csv']\n{more}\n");
    let client = deploy(&node, &(table("strict", "") + &table("lenient", "allow_missing = true")));
    std::fs::write(&file, "k,names\n1,x\n").unwrap();
    fails(&client, "SELECT k FROM strict", "58K03", &["a.csv", "no column \"name\"", "\"names\"", "allow_missing"]);
    assert_eq!(lines(&client, "SELECT * FROM lenient"), ["1|NULL"]);
    std::fs::remove_file(&file).unwrap();
    assert!(query(&client, "SELECT * FROM lenient", &[]).unwrap_err().message().contains("no file matches"));
    std::fs::write(&file, "name,k\ny,2\n").unwrap();
    assert_eq!(lines(&client, "SELECT * FROM strict"), ["2|y"]);
}

#[test]
fn a_mapped_value_that_does_not_fit_names_source_column_and_value() {
    let node = Node::start();
    node.file("a.csv", "cents\n1234\n");
    let client = deploy(
        &node,
        "[tables.t]\ncolumns = 'euros DECIMAL(5,1)'\nsources = [{ path = 'a.csv', map = { euros = 'cents * 0.01' } }]",
    );
    fails(&client, "SELECT * FROM t", "22003", &["a.csv", "\"euros\"", "12.34"]);
}

/// Counts the statements that wait in `pg_sleep`.
pub(crate) const SLEEPING: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";

/// Each must end the statement that a query has sleep in the database.
pub(crate) fn cancel_and_time_out(client: &Client, sql: &str, database: &Database) {
    let slow = |timeout_millis| Query { sql, timeout_millis, ..Query::default() };
    let ticket = client.ticket();
    let canceller = client.canceller(&ticket);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            database.wait_for(SLEEPING, "1");
            canceller.cancel().unwrap();
        });
        assert_eq!(client.execute(ticket, slow(0)).and_then(collect).unwrap_err().state(), SqlState::CANCELLED);
    });
    database.wait_for(SLEEPING, "0");
    assert_eq!(client.execute(client.ticket(), slow(1500)).and_then(collect).unwrap_err().state(), SqlState::TIMEOUT);
    database.wait_for(SLEEPING, "0");
}

#[test]
fn a_cancel_and_a_timeout_stop_the_remote_statement() {
    let (node, database) = (Node::start(), Database::postgres());
    database.run("CREATE VIEW t AS SELECT 1 AS k, 1 AS n FROM pg_sleep(600)");
    let client = two_sources(&node, &database.url(), "");
    cancel_and_time_out(&client, "SELECT n FROM t", &database);
    fails(&two_sources(&node, &database.url(), ", query_timeout = 1"), "SELECT n FROM t", "HYT00", &["db:t"]);
    database.wait_for(SLEEPING, "0");
}

#[test]
fn no_password_is_shown() {
    for kind in KINDS {
        let (node, database) = (Node::start(), one_row(Database::new(kind)));
        let proxy = Proxy::to(database.port);
        let url = database.url_through(proxy.port);
        let client = two_sources(&node, &url, "");
        let mut shown = explain(&client, "ANALYZE SELECT * FROM t");
        proxy.refuse();
        shown += &explain(&client, "SELECT * FROM t");
        shown += query(&client, "SELECT * FROM t", &[]).unwrap_err().message();
        shown += &with_warnings(&partial(&node, ""), "SELECT n FROM t").1[0];
        for table in ["sources", "connectors", "gaps", "tables"] {
            shown += &lines(&client, &format!("SELECT * FROM information_schema.{table}")).concat();
        }
        let file = node.data_dir().with_file_name("input/t.toml");
        for command in [
            &["check", &file.to_string_lossy()][..],
            &["deploy", &file.to_string_lossy()],
            &["versions", "t"],
            &["status"],
        ] {
            let output = node.administer(command);
            shown += &String::from_utf8_lossy(&[output.stdout, output.stderr].concat());
        }
        assert!(shown.contains("warning: table \"t\": source \"db:t\""), "{shown}");
        for broken in
            [format!("url = '{url}"), format!("url = 'x{url}'"), format!("url = '{url}:?x'\npool_size = '{PASSWORD}x'")]
        {
            shown += &refusal(&node, &format!("[connections.db]\n{broken}"));
        }
        assert!(!shown.contains(PASSWORD), "{shown}");
    }
}

#[test]
fn a_sum_does_not_hide_values_that_do_not_fit() {
    let (node, database) = (Node::start(), Database::postgres());
    database.run("CREATE TABLE t (k int, n numeric); INSERT INTO t VALUES (1, 1.5), (1, 1.5);");
    fails(&two_sources(&node, &database.url(), ""), "SELECT sum(n) FROM t", "22P02", &["db:t", "1.5"]);
}
