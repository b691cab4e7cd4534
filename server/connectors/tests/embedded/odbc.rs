//! Sessions through Debian's ODBC drivers for PostgreSQL, MariaDB and SQLite.

use keyway_connectors::database::odbc::{MANIFEST, Odbc};
use keyway_connectors::database::{Dialect, Driver};
use keyway_connectors::{Settings, connect};
use keyway_tests::databases::{Database, Kind, PASSWORD, USER};
use keyway_tests::proxy::Proxy;
use tempfile::TempDir;

use super::*;

pub const SERVERS: [Kind; 2] = [Kind::Postgres, Kind::MariaDb];

fn url(database: &Database, port: u16) -> String {
    let driver = if database.kind == Kind::Postgres { "PostgreSQL Unicode" } else { "MariaDB Unicode" };
    format!("odbc:Driver={{{driver}}};Server=127.0.0.1;Port={port};Database={};", database.name)
}

async fn open(url: &str, properties: &[(&str, &str)]) -> Result<Session> {
    let settings = Settings::new(&connection(url, Path::new(""), properties), &MANIFEST)?;
    Odbc::new(&settings)?.connect().await.map(Session)
}

async fn through(database: &Database, port: u16) -> Result<Session> {
    open(&url(database, port), &[("user", USER), ("password", PASSWORD)]).await
}

pub async fn server(kind: Kind) -> (Session, Database) {
    let database = Database::new(kind);
    (through(&database, database.port).await.unwrap(), database)
}

pub async fn sqlite() -> (Session, TempDir) {
    let folder = tempfile::Builder::new().prefix("日本").tempdir().unwrap();
    std::fs::write(folder.path().join("a.db"), "").unwrap();
    (open(&format!("odbc:Driver=SQLite3;Database={}/a.db", folder.path().display()), &[]).await.unwrap(), folder)
}

async fn all() -> ([Session; 3], TempDir) {
    let (sqlite, folder) = sqlite().await;
    ([server(Kind::Postgres).await.0, server(Kind::MariaDb).await.0, sqlite], folder)
}

fn numbers(kind: Kind, count: u64) -> String {
    match kind {
        Kind::Postgres => format!("(SELECT generate_series(1, {count}) seq) n"),
        Kind::MariaDb => format!("seq_1_to_{count}"),
    }
}

#[tokio::test]
async fn tables_are_listed_described_and_read_by_any_name() {
    let (sessions, _folder) = all().await;
    for ((mut db, quote), alike) in sessions.into_iter().zip(['"', '`', '"']).zip([&["größe"][..], &["größe"], &[]])
    {
        let dialect = db.0.dialect();
        assert_eq!(dialect, Dialect::Odbc { quote: Some(quote) });
        let (name, column) = (dialect.name("日本 t"), dialect.name("größe"));
        db.run(&format!("CREATE TABLE {name} ({column} integer, t varchar(9))")).await;
        db.run(&format!("CREATE VIEW v AS SELECT t FROM {name}")).await;
        assert_eq!(db.run(&format!("INSERT INTO {name} VALUES (1, 'é😀'), (2, 'b')")).await, 2);
        assert_eq!(db.0.tables(None).await.unwrap(), ["v", "日本 t"]);
        assert_eq!(db.0.tables(Some("%")).await.unwrap(), [""; 0]);
        assert_eq!(db.columns(&table("日本 t")).await[0].column.name, "größe");
        assert_eq!(db.alike(&table("日本 t")).await, alike);
        assert_eq!(db.columns(&Relation::Query(format!("DELETE FROM {name}"))).await, []);
        for (key, expected) in [(1, &["é😀"][..]), (3, &[]), (2, &["b"])] {
            let lookup = format!("SELECT t FROM {name} WHERE {column} = ?");
            assert_eq!(db.read(&lookup, &[key.into()], Type::Text).await.unwrap(), expected);
        }
        assert_fails(db.0.describe(&table("absent")).await, SqlState::SOURCE_FAILED, &["absent"]);
        assert_eq!(db.batches("SELECT 1 FROM v", &[], &[]).await.unwrap()[0].num_rows(), 2);
    }
}

#[tokio::test]
async fn values_of_any_length_are_whole() {
    let (sessions, _folder) = all().await;
    let types = [("varchar", "bytea"), ("longtext", "longblob"), ("varchar(5)", "blob")];
    let lengths = [0, 1, 84, 85, 86, 254, 255, 256, 682, 683, 4096, 4097, 100_000, 2];
    for (mut db, (text, binary)) in sessions.into_iter().zip(types) {
        db.run(&format!("CREATE TABLE t (n integer, t {text}, b {binary})")).await;
        let (texts, bytes) = (lengths.map(|n| "a😀".repeat(n)), lengths.map(|n| Value::from([0, 255].repeat(n))));
        for (n, (text, bytes)) in (0..).zip(texts.iter().zip(&bytes)) {
            let values = [Value::Int(n), text.as_str().into(), bytes.borrowed()];
            assert_eq!(db.0.execute("INSERT INTO t VALUES (?, ?, ?)", &values).await.unwrap(), 1);
        }
        let columns = Vec::from_iter(db.columns(&table("t")).await.into_iter().map(|it| it.column));
        let batch = db.batches("SELECT * FROM t ORDER BY n", &[], &columns).await.unwrap().remove(0);
        for row in 0..lengths.len() {
            let read = [0, 1, 2].map(|column| Value::from_arrow(batch.column(column), row).unwrap());
            assert!(read[0].to_string() == row.to_string() && read[1] == texts[row].as_str().into(), "{text} {row}");
            assert!(read[2] == bytes[row], "{binary} {row}");
        }
    }
}

#[tokio::test]
async fn a_transaction_is_undone_unless_it_is_committed() {
    for kind in SERVERS {
        let (mut db, database) = server(kind).await;
        for sql in ["CREATE TABLE t (n int)", "BEGIN", "INSERT INTO t VALUES (1)", "COMMIT", "INSERT INTO t VALUES (2)"]
        {
            db.run(sql).await;
        }
        db.run("BEGIN").await;
        db.run("INSERT INTO t VALUES (4)").await;
        for _ in 0..2 {
            assert_eq!(db.read("SELECT sum(n) FROM t", &[], Type::Int).await.unwrap(), ["7"]);
        }
        drop(db);
        // It waits for the session's lock.
        assert_eq!(database.run("ALTER TABLE t ADD m int; SELECT sum(n) FROM t").trim(), "3");
    }
}

#[tokio::test]
async fn many_rows_come_in_order_at_any_rowset() {
    for kind in SERVERS {
        let (mut db, _) = server(kind).await;
        let sql = format!("SELECT seq, repeat('x', mod(seq, 300)) FROM {}", numbers(kind, 20_000));
        let columns = [Column::new("n", Type::BigInt), Column::new("t", Type::Text)];
        for rowset in [None, Some(7), Some(u32::MAX)] {
            let batches: Vec<_> = db.0.query(&sql, &[], &columns, rowset).try_collect().await.unwrap();
            let all = arrow::compute::concat_batches(&schema(&columns), &batches).unwrap();
            let is_right = |row: usize| {
                let [n, text] = [0, 1].map(|column| Value::from_arrow(all.column(column), row).unwrap());
                n == Value::BigInt(row as i64 + 1) && text == "x".repeat((row + 1) % 300).into()
            };
            assert!(all.num_rows() == 20_000 && (0..20_000).all(is_right), "{kind:?} {rowset:?}");
        }
    }
}

#[tokio::test]
async fn postgresql_streams_a_result_too_large_to_hold() {
    let (mut db, _) = server(Kind::Postgres).await;
    let endless = format!("SELECT seq FROM {}", numbers(Kind::Postgres, 1 << 60));
    assert_eq!(db.0.query(&endless, &[], &[], None).next().await.unwrap().unwrap().num_rows(), 8192);
}

#[tokio::test]
async fn a_failure_after_many_rows_is_not_the_end() {
    for kind in SERVERS {
        let database = Database::new(kind);
        let (proxy, from) = (Proxy::to(database.port), numbers(kind, 30_000));
        let mut db = through(&database, proxy.port).await.unwrap();
        let failing = format!("SELECT 9223372036854755807 + CAST(seq AS integer) FROM {from}");
        assert_fails(db.read(&failing, &[], Type::BigInt).await, SqlState::OUT_OF_RANGE, &["out of range"]);
        assert_eq!(db.read("SELECT 1", &[], Type::Int).await.unwrap(), ["1"]);
        proxy.cut_after(200_000);
        assert_fails(
            db.read(&format!("SELECT seq FROM {from}"), &[], Type::Int).await,
            SqlState::SOURCE_UNAVAILABLE,
            &[],
        );
        assert!(!db.0.is_open());
        proxy.refuse();
        assert_fails(through(&database, proxy.port).await, SqlState::SOURCE_UNAVAILABLE, &["cannot connect"]);
    }
    let (mut db, _folder) = sqlite().await;
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT abs(-9223372036854775807 - i / 9) FROM n";
    assert_fails(db.read(sql, &[], Type::BigInt).await, SqlState::SOURCE_FAILED, &["overflow"]);
}

#[tokio::test]
async fn a_cancel_stops_the_statement_at_the_server() {
    for (kind, sleep, running) in [
        (
            Kind::Postgres,
            "SELECT pg_sleep(999)",
            "pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()",
        ),
        (
            Kind::MariaDb,
            "SELECT 1 FROM seq_1_to_2 WHERE sleep(999)",
            "information_schema.processlist WHERE state = 'User sleep' AND db = database()",
        ),
    ] {
        let ((mut db, database), count) = (server(kind).await, format!("SELECT count(*) FROM {running}"));
        db.cancel(sleep, async { database.wait_for(&count, "1") }).await;
        database.wait_for(&count, "0");
    }
}

#[tokio::test]
async fn a_password_may_hold_anything_and_is_never_shown() {
    const ODD: &str = "p;w={d}} é+%41";
    for kind in SERVERS {
        let database = Database::new(kind);
        let (user, url) = (format!("odd_{}", database.name), url(&database, database.port));
        database.run(&match kind {
            Kind::Postgres => format!("CREATE USER {user} PASSWORD '{ODD}'"),
            Kind::MariaDb => format!("GRANT ALL ON *.* TO {user} IDENTIFIED BY '{ODD}'"),
        });
        let mut db = open(&url, &[("user", &user), ("password", ODD)]).await.unwrap();
        let quoting = format!("SELECT {}", db.0.dialect().name(ODD));
        assert_fails(db.0.execute(&quoting, &[]).await, SqlState::SOURCE_FAILED, &["***"]);
        let refused = open(&format!("{url}UID=s3cret;PWD=s3cret"), &[]).await;
        assert!(!assert_fails(refused, SqlState::SOURCE_UNAVAILABLE, &["***"]).message().contains("s3cret"));
    }
}

#[tokio::test]
async fn a_bad_connection_string_is_named() {
    for (url, words) in [("odbc:sales", "KEYWORD=VALUE"), ("odbc:DSN=a;PWD={s3cret", "braces"), ("odbc:UID=a", "DSN=")]
    {
        assert_fails(connect(&connection(url, Path::new(""), &[])), SqlState::BAD_CONFIGURATION, &[words]);
    }
    assert_fails(open("odbc:DSN=a;pwd=b", &[("password", "c")]).await, SqlState::BAD_CONFIGURATION, &["password"]);
    assert_fails(open("odbc:Driver=Absent", &[]).await, SqlState::SOURCE_UNAVAILABLE, &["Absent"]);
    let folder = sqlite().await.1;
    let missing = format!("odbc:Driver=SQLite3;Database={}/missing.db", folder.path().display());
    assert_fails(open(&missing, &[]).await, SqlState::SOURCE_UNAVAILABLE, &["cannot connect"]);
    let database = Database::postgres();
    let narrow = url(&database, database.port).replace("Unicode", "ANSI") + "UID=postgres";
    assert_fails(open(&narrow, &[]).await, SqlState::BAD_CONFIGURATION, &["PostgreSQL Unicode"]);
}
