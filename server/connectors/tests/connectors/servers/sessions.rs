//! What both drivers do alike: catalogs, batches, changed tables and faults.

use futures::{StreamExt, TryStreamExt};
use keyway_connectors::select::Term;
use keyway_protocol::key::Comparison;
use keyway_protocol::{Column, SqlState, Type, Value};
use keyway_tests::databases::{Database, Kind, Server};
use keyway_tests::proxy::Proxy;

use super::{KINDS, Remote, lines, numbers, query, source, table};
use crate::assert_refused;

#[tokio::test]
async fn tables_are_listed_estimated_and_suggested() {
    for database in KINDS.map(Database::new) {
        let (quote, analyse) = if database.kind == Kind::Postgres { ('"', "ANALYZE") } else { ('`', "ANALYZE TABLE") };
        let (name, rows) = (format!("{quote}Orders{quote}"), numbers(database.kind, 100));
        database.run(&format!("CREATE TABLE {name} AS {rows}; {analyse} {name}; CREATE VIEW v AS SELECT 1 one"));
        let remote = Remote::to(&database);
        assert_eq!(remote.0.tables(None).await.unwrap(), ["Orders", "v"]);
        assert!(remote.0.tables(Some("information_schema")).await.unwrap().len() > 10);
        assert_eq!(source(&remote.select(table("Orders")).await.unwrap()).description.rows, Some(100));
        let error = assert_refused(remote.read(table("orders")).await, &["orders", "did you mean \"Orders\"?"]);
        assert_eq!(error.state(), SqlState::SOURCE_FAILED);
        let script = format!("DELETE FROM {name} WHERE n <= 3; SELECT 1; UPDATE {name} SET n = n WHERE n = 9");
        assert_eq!(remote.pass(&script).await.unwrap(), "4");
    }
}

#[tokio::test]
async fn declared_columns_are_filled_exactly_or_not_at_all() {
    for database in KINDS.map(Database::new) {
        let remote = Remote::to(&database);
        let tenths = Type::Decimal { precision: 3, scale: 1 };
        for (value, ty, read) in [
            ("127", Type::TinyInt, Some("127")),
            ("128", Type::TinyInt, None),
            ("12", tenths, Some("12.0")),
            ("12.50", tenths, Some("12.5")),
            ("12.55", tenths, None),
            ("100.5", tenths, None),
            ("12.00", Type::Int, Some("12")),
            ("12.5", Type::Int, None),
            ("12.5", Type::Double, Some("12.5")),
            ("'7'", Type::BigInt, Some("7")),
            ("'x'", Type::BigInt, None),
            ("DATE '2024-01-02'", Type::Timestamp, Some("2024-01-02 00:00:00")),
            ("TIMESTAMP '2024-01-02 03:00:00'", Type::Date, None),
            ("NULL", Type::Date, Some("∅")),
        ] {
            match (remote.read_as(&format!("SELECT {value} v"), ty).await, read) {
                (found, Some(read)) => assert_eq!(found.unwrap(), read),
                (found, None) => {
                    _ = assert_refused(found, &["\"declared\"", value.split('\'').nth(1).unwrap_or(value)])
                }
            }
        }
        let mut select = remote.select(query("SELECT 'abc' v UNION ALL SELECT NULL")).await.unwrap();
        select.outputs[0].1 = Column { width: Some(2), ..Column::new("v", Type::Text) };
        assert_refused(remote.rows(&select).await, &["\"v\"", "\"abc\""]);
        select.outputs[0].1 = Column { nullable: false, ..Column::new("v", Type::Text) };
        assert_refused(remote.rows(&select).await, &["\"v\"", "NOT NULL"]);
        select.outputs.clear();
        assert_eq!(remote.rows(&select).await.unwrap().len(), 2);
    }
}

#[tokio::test]
async fn a_table_that_changes_under_a_kept_statement_is_never_misread() {
    for database in KINDS.map(Database::new) {
        database.run("CREATE TABLE t (v int, w int); INSERT INTO t VALUES (7, 8)");
        let remote = Remote::to(&database);
        let select = remote.select(table("t")).await.unwrap();
        let change = if database.kind == Kind::Postgres { "ALTER v TYPE" } else { "MODIFY v" };
        for ty in ["int", "float4", "numeric(9,2)", "text"] {
            database.run(&format!("ALTER TABLE t {change} {ty}"));
            assert_eq!(remote.rows(&select).await.unwrap(), ["7|8"], "{ty}");
        }
        database.run("ALTER TABLE t DROP COLUMN w");
        assert_eq!(remote.rows(&select).await.unwrap_err().state(), SqlState::SOURCE_FAILED);
        database.run("ALTER TABLE t ADD COLUMN w bigint DEFAULT 9");
        assert_eq!(remote.rows(&select).await.unwrap(), ["7|9"]);
    }
}

#[tokio::test]
async fn a_kept_statement_takes_one_request_and_few_are_kept() {
    for database in KINDS.map(Database::new) {
        database.run(&format!("CREATE TABLE t AS {}", numbers(database.kind, 9)));
        let proxy = Proxy::to(database.port);
        let remote = Remote::open(&database.url_through(proxy.port), "").unwrap();
        let mut select = remote.select(table("t")).await.unwrap();
        select.filters =
            vec![Term::Compare(Term::Column(0).into(), Comparison::Equal, Term::Slot(0, Type::BigInt).into())];
        for key in [Value::BigInt(3), Value::Null, Value::BigInt(4), Value::BigInt(5)] {
            let before = proxy.traffic().sent;
            let found = lines(remote.run(&select, vec![key.clone()])).await.unwrap();
            assert_eq!(found.concat(), key.to_string().replace("NULL", ""));
            assert!(key == Value::BigInt(3) || proxy.traffic().sent - before < 50, "{:?}", proxy.traffic());
        }
        for count in 1..=100 {
            assert_eq!(remote.read(query(&numbers(database.kind, count))).await.unwrap().len() as u64, count);
        }
        let kept = match database.kind {
            Kind::Postgres => "SELECT count(*) FROM pg_prepared_statements",
            Kind::MariaDb => {
                "SELECT sum(IF(variable_name = 'COM_STMT_CLOSE', -1, 1) * variable_value)
                 FROM information_schema.session_status WHERE variable_name IN ('COM_STMT_PREPARE', 'COM_STMT_CLOSE')"
            }
        };
        assert_eq!(remote.read(query(kept)).await.unwrap(), ["64"]);
        assert_eq!(proxy.traffic().connections, 1);
    }
}

#[tokio::test]
async fn batches_are_bounded_in_rows_and_bytes() {
    for database in KINDS.map(Database::new) {
        let remote = Remote::to(&database);
        for (count, width, most_rows) in [(16_384, 1, 8192), (20_000, 1, 8192), (100, 100_000, 21)] {
            let sql = format!("SELECT n, repeat('x', {width}) x FROM ({}) q", numbers(database.kind, count));
            let select = remote.select(query(&sql)).await.unwrap();
            let batches: Vec<_> = remote.run(&select, Vec::new()).try_collect().await.unwrap();
            assert_eq!(batches.iter().map(|batch| batch.num_rows()).max(), Some(most_rows));
            assert_eq!(batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>(), count);
        }
    }
}

#[tokio::test]
async fn a_result_that_is_cut_anywhere_is_an_error() {
    for database in KINDS.map(Database::new) {
        let proxy = Proxy::to(database.port);
        let remote = Remote::open(&database.url_through(proxy.port), "").unwrap();
        let select = remote.select(query(&numbers(database.kind, 20_000))).await.unwrap();
        let received = async || {
            let before = proxy.traffic().received;
            assert_eq!(remote.rows(&select).await.unwrap().len(), 20_000);
            proxy.traffic().received - before
        };
        let whole = received().await.min(received().await);
        // The last cuts fall after the last row, where the server says that there are no more.
        for left in [50_001, 30, 9, 6, 1] {
            proxy.cut_after(whole - left);
            assert_eq!(remote.rows(&select).await.unwrap_err().state(), SqlState::SOURCE_UNAVAILABLE);
            received().await;
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_server_that_stops_is_an_error_until_it_returns() {
    for kind in KINDS {
        let mut server = Server::start(kind, &[]);
        let remote = Remote::to(&server.database());
        let mut rows = remote.run(&remote.select(query(&numbers(kind, 1 << 40))).await.unwrap(), Vec::new());
        rows.next().await.unwrap().unwrap();
        server.stop();
        assert_eq!(rows.try_for_each(async |_| Ok(())).await.unwrap_err().state(), SqlState::SOURCE_UNAVAILABLE);
        let error = assert_refused(remote.pass("SELECT 1").await, &["cannot connect to 127.0.0.1"]);
        assert_eq!(error.state(), SqlState::SOURCE_UNAVAILABLE);
        server.resume();
        assert_eq!(remote.read(query("SELECT 1 n")).await.unwrap(), ["1"]);
    }
}

/// Starts a statement that sends nothing and would outlast the test, and drops it.
pub async fn assert_cancels(database: &Database, remote: &Remote) {
    let (sleep, running) = match database.kind {
        Kind::Postgres => {
            ("pg_sleep(999)", "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")
        }
        // It would notice by itself that the client of a sleep has gone.
        Kind::MariaDb => (
            "benchmark(1e12, md5(rand()))",
            "information_schema.processlist WHERE db = database() AND command = 'Execute'",
        ),
    };
    let wait_for = async |count: &'static str| {
        let database = database.clone();
        let wait = move || database.wait_for(&format!("SELECT count(*) FROM {running}"), count);
        tokio::task::spawn_blocking(wait).await.unwrap();
    };
    let select = remote.select(query(&format!("SELECT {sleep} v"))).await.unwrap();
    tokio::select! {
        ended = remote.rows(&select) => panic!("{ended:?}"),
        () = wait_for("1") => {}
    }
    wait_for("0").await;
}

#[tokio::test]
async fn dropping_the_rows_stops_the_statement() {
    for database in KINDS.map(Database::new) {
        assert_cancels(&database, &Remote::to(&database)).await;
    }
}
