//! SQLite files.

use keyway_connectors::database::Driver;
use keyway_connectors::database::sqlite::{MANIFEST, Sqlite};
use keyway_connectors::{Settings, connect};
use keyway_protocol::Decimal;
use proptest::prelude::*;
use tempfile::{TempDir, tempdir};

use super::*;

const MONEY: Type = Type::Decimal { precision: 10, scale: 2 };
const COUNTING: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

async fn open(folder: &TempDir, file: &str, properties: &[(&str, &str)]) -> Result<Session> {
    let settings = Settings::new(&connection(&format!("sqlite:{file}"), folder.path(), properties), &MANIFEST)?;
    Sqlite::new(&settings)?.connect().await.map(Session)
}

async fn create(folder: &TempDir, file: &str, script: &str) -> Session {
    let mut session = open(folder, file, &[("create", "true")]).await.unwrap();
    session.run(script).await;
    session
}

async fn database(script: &str) -> (Session, TempDir) {
    let folder = tempdir().unwrap();
    (create(&folder, "a.db", script).await, folder)
}

#[tokio::test]
async fn types_come_from_declarations_or_else_from_values() {
    let (mut db, _folder) = database(
        "CREATE TABLE t (a INT NOT NULL, b VARCHAR(3), c BLOB, d FLOAT, e DECIMAL(10, 2), f BOOLEAN, g DATE, h TIME,
             i DATETIME, j TIMESTAMPTZ, k UUID, l JSON, m, n NUMERIC, o STRING, p, q);
         INSERT INTO t (a, m, n, o, p) VALUES (1, 1, 1, 1, 'x'), (2, 2, 1.5, 'x', x'00')",
    )
    .await;
    let description = db.0.describe(&table("T")).await.unwrap();
    use Type::*;
    let declared = [BigInt, Text, Binary, Double, MONEY, Boolean, Date, Time, Timestamp, TimestampTz, Uuid, Json];
    let types = Vec::from_iter(description.columns.iter().map(|it| it.column.ty));
    assert_eq!(types, [&declared[..], &[BigInt, Double, Text, Binary, Text]].concat());
    let [a, b, ..] = &description.columns[..] else { panic!() };
    assert_eq!((a.column.nullable, b.column.nullable, b.column.width, &*b.native), (false, true, None, "varchar(3)"));
    assert_eq!(description.rows, Some(2));
    let computed = db.columns(&Relation::Query("SELECT count(*), avg(a), max(g) FROM t; -- end".into())).await;
    assert_eq!(Vec::from_iter(computed.iter().map(|it| it.column.ty)), [BigInt, Double, Text]);
}

#[tokio::test]
async fn only_columns_that_affinity_guards_compare_alike() {
    let script = "CREATE TABLE t (i INT, r REAL, t TEXT, n TEXT COLLATE NOCASE, p TEXT COLLATE RTRIM, b BLOB, u,
                      d DATE, m DECIMAL(9,2), f BOOLEAN);
                  INSERT INTO t (u) VALUES (7);
                  CREATE TABLE s (b BLOB, a ANY) STRICT;
                  CREATE VIEW v AS SELECT i FROM t UNION ALL SELECT '7';
                  CREATE VIRTUAL TABLE x USING rtree(id, low, high)";
    let (mut db, folder) = database(script).await;
    assert_eq!(db.alike(&table("t")).await, ["i", "r", "t"]);
    assert!(db.columns(&table("t")).await[3..5].iter().all(|it| it.comparing == Comparing::Loosely));
    assert_eq!(db.alike(&table("s")).await, ["b"]);
    assert_eq!(db.columns(&table("s")).await[0].native, "blob strict");
    for other in [table("v"), table("x"), Relation::Query("SELECT i FROM t".into())] {
        assert_eq!(db.alike(&other).await, [""; 0]);
    }
    assert_eq!(db.0.tables(None).await.unwrap(), ["s", "t", "v", "x"]);
    assert_fails(db.0.tables(Some("other")).await, SqlState::SOURCE_FAILED, &["other"]);
    let mut wide = create(&folder, "wide.db", &format!("PRAGMA encoding = 'UTF-16'; {script}")).await;
    assert_eq!(wide.alike(&table("t")).await, ["i", "r"]);
}

#[tokio::test]
async fn what_reads_from_an_alike_column_is_found_by_its_value() {
    let (mut db, _folder) = database("CREATE TABLE t (i INT, r REAL, t TEXT)").await;
    let stored = "7|'7'|' 7 '|'+7'|'7.0'|'7.'|'7e0'|7.0|'0x7'|x'37'|''|' '|'inf'|'-Infinity'|'nan'|'NaN'|9e999|-0.0|'.5'|\
                  9007199254740993|1152921504606846976.0|'9223372036854775808'|char(55, 0)|char(12, 55)|'1e999'";
    let mut read = 0;
    for literal in stored.split('|') {
        db.run(&format!("DELETE FROM t; INSERT INTO t VALUES ({literal}, {literal}, {literal})")).await;
        for SourceColumn { column, .. } in db.columns(&table("t")).await {
            let select = format!("SELECT {} FROM t", column.name);
            let Ok(batches) = db.batches(&select, &[], std::slice::from_ref(&column)).await else { continue };
            let value = Value::from_arrow(batches[0].column(0), 0).unwrap();
            let found = db.read(&format!("{select} WHERE {} = ?", column.name), &[value], column.ty).await;
            assert_eq!(found.unwrap().len(), 1, "{literal} in {}", column.name);
            read += 1;
        }
    }
    assert!(read > 40, "{read}");
}

#[tokio::test]
async fn a_value_is_read_exactly_or_refused() {
    use Type::*;
    let (mut db, _folder) = database("").await;
    for (literal, ty, text) in [
        ("12.3", MONEY, "12.30"),
        ("-7", MONEY, "-7.00"),
        ("'0.1'", MONEY, "0.10"),
        ("3.0", TinyInt, "3"),
        ("1152921504606846976.0", BigInt, "1152921504606846976"),
        ("0.1", Real, "0.1"),
        ("0.1 + 0.2", Text, "0.30000000000000004"),
        ("''", Text, ""),
        ("1", Boolean, "true"),
        ("'f'", Boolean, "false"),
        ("'2024-02-29T01:02:03.5Z'", TimestampTz, "2024-02-29 01:02:03.5+00"),
        ("'é\\'", Binary, "\\xc3a95c"),
        ("zeroblob(16)", Uuid, "00000000-0000-0000-0000-000000000000"),
        ("NULL", Date, "NULL"),
    ] {
        assert_eq!(db.read(&format!("SELECT {literal}"), &[], ty).await.unwrap(), [text]);
    }
    for (literal, ty, text) in [
        ("12.345", MONEY, "12.345"),
        ("100000000.0", MONEY, "100000000"),
        ("1.5", BigInt, "1.5"),
        ("''", BigInt, "\"\""),
        ("128", TinyInt, "128"),
        ("9007199254740993", Double, "9007199254740993"),
        ("0.123456789", Real, "0.123456789"),
        ("2", Boolean, "2"),
        ("20240229", Date, "20240229"),
        ("'2024-02-29 10:00'", Date, "10:00"),
        ("x'41'", Text, "x41"),
        ("CAST(x'41ff' AS TEXT)", Text, "UTF-8"),
        ("'{'", Json, "{"),
    ] {
        let error = db.read(&format!("SELECT {literal}"), &[], ty).await.unwrap_err();
        assert!(error.message().starts_with("column \"v\"") && error.message().contains(text), "{error}");
        assert!(!error.message().contains("round = true"));
    }
}

#[test]
fn a_float_is_a_decimal_just_if_its_shortest_digits_are() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (db, _folder) = runtime.block_on(database(""));
    let db = std::cell::RefCell::new(db);
    let config = ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    proptest!(config, |(digits: i64, shift in 0..60u32, written in 0..8u8, scale in 0..8u8)| {
        let float = Decimal { unscaled: (digits >> shift).into(), scale: written }.to_f64();
        let shortest = float.to_string().parse::<Decimal>().unwrap().floor(scale).unwrap();
        let ty = Type::Decimal { precision: 38, scale };
        let read = runtime.block_on(db.borrow_mut().read("SELECT ?", &[float.into()], ty));
        prop_assert_eq!(read.ok(), shortest.1.then(|| vec![Decimal { unscaled: shortest.0, scale }.to_string()]));
    });
}

#[tokio::test]
async fn every_value_comes_back_as_it_was_bound() {
    let (mut db, _folder) = database("").await;
    for value in every_value().into_iter().chain([f64::NAN.into(), "a\0b".into()]) {
        let read = db.read("SELECT ?", &[value.borrowed()], value.ty().unwrap_or(Type::Text)).await;
        assert_eq!(read.unwrap(), [value.to_string()]);
    }
    let day = db.read("SELECT date(?)", &[Value::TimestampTz(0)], Type::Text).await;
    assert_eq!(day.unwrap(), ["1970-01-01"]);
    assert_fails(db.read("SELECT ?", &[], Type::Text).await, SqlState::SOURCE_FAILED, &["parameters"]);
}

#[tokio::test]
async fn describing_changes_nothing_and_a_script_counts_its_changes() {
    let (mut db, _folder) = database("CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2)").await;
    assert_eq!(db.columns(&Relation::Query("DELETE FROM t RETURNING a + 1".into())).await.len(), 1);
    assert_eq!(db.columns(&Relation::Query("DELETE FROM t; SELECT 1".into())).await, []);
    assert_eq!(db.run("UPDATE t SET a = 3; CREATE TABLE u (a); INSERT INTO u VALUES (1) RETURNING a").await, 3);
}

#[tokio::test]
async fn a_missing_file_is_not_created_and_a_new_one_is_seen() {
    let folder = tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for name in ["a.db", ":memory:", "file:a.db?mode=rwc"] {
        assert_fails(open(&folder, name, &[]).await, SqlState::SOURCE_UNAVAILABLE, &[name]);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    for (name, value) in [("a.db", 1), ("b.db", 2), ("c.db", 3)] {
        create(&folder, name, &format!("CREATE TABLE t (a INT); INSERT INTO t VALUES ({value})")).await;
    }
    let mut db = open(&folder, "a.db", &[]).await.unwrap();
    let mut read = async || db.read("SELECT a FROM t", &[], Type::Int).await;
    assert_eq!(read().await.unwrap(), ["1"]);
    std::fs::copy(path("b.db"), path("a.db")).unwrap();
    assert_eq!(read().await.unwrap(), ["2"]);
    std::fs::remove_file(path("a.db")).unwrap();
    assert_fails(read().await, SqlState::SOURCE_UNAVAILABLE, &["a.db"]);
    std::fs::rename(path("c.db"), path("a.db")).unwrap();
    assert_eq!(read().await.unwrap(), ["3"]);
    std::fs::write(path("a.db"), "a,b\n".repeat(200)).unwrap();
    assert_fails(read().await, SqlState::SOURCE_FAILED, &["not a database"]);
    assert_fails(connect(&connection("sqlite:", folder.path(), &[])), SqlState::BAD_CONFIGURATION, &["name a file"]);
}

#[tokio::test]
async fn another_programs_changes_and_locks_are_noticed() {
    let (mut writer, folder) = database("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 a").await;
    let mut reader = open(&folder, "a.db", &[("busy_timeout", "0")]).await.unwrap();
    assert_eq!(reader.read("SELECT * FROM t", &[], Type::Int).await.unwrap(), ["1"]);
    writer.run("ALTER TABLE t ADD b INT; BEGIN IMMEDIATE").await;
    assert_eq!(reader.columns(&table("t")).await.len(), 2);
    assert_fails(reader.read("SELECT * FROM t", &[], Type::Int).await, SqlState::SOURCE_FAILED, &["2 columns"]);
    assert_fails(reader.0.execute("DELETE FROM t", &[]).await, SqlState::SOURCE_UNAVAILABLE, &["locked"]);
}

#[tokio::test]
async fn results_stream_in_bounded_batches_and_stop_when_cancelled() {
    let (mut db, _folder) = database("").await;
    let counted = db.batches(&format!("{COUNTING} SELECT 1 FROM n LIMIT 20000"), &[], &[]).await.unwrap();
    assert_eq!(Vec::from_iter(counted.iter().map(RecordBatch::num_rows)), [8192, 8192, 3616]);
    let (endless, columns) = (format!("{COUNTING} SELECT zeroblob(1000000) FROM n"), [Column::new("v", Type::Binary)]);
    assert_eq!(db.0.query(&endless, &[], &columns, None).next().await.unwrap().unwrap().num_rows(), 3);
    let late = format!("{COUNTING} SELECT iif(i < 9000, i, abs(-9223372036854775807 - i / 9000)) FROM n");
    assert_fails(db.read(&late, &[], Type::BigInt).await, SqlState::SOURCE_FAILED, &["overflow"]);
    assert_eq!(db.cancel(&format!("{COUNTING} SELECT max(i) FROM n"), async {}).await.state(), SqlState::CANCELLED);
    assert!(!db.0.is_open());
}
