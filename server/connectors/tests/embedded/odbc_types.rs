//! Each database's types through its ODBC driver.

use keyway_tests::databases::Kind;

use super::odbc::{SERVERS, server, sqlite};
use super::*;

/// The column `v` of a table as a live table reads it: its type and its values, or the error.
async fn read_column(db: &mut Session, name: &str) -> String {
    let source = db.columns(&table(name)).await.remove(0);
    let (before, after) = source.read_as.unwrap_or_default();
    match db.read(&format!("SELECT {before}v{after} FROM {name}"), &[], source.column.ty).await {
        Ok(values) if source.readable => format!("{}: {}", source.column.ty, values.join(", ")),
        Ok(_) => "read, though unreadable".into(),
        Err(error) => error.to_string(),
    }
}

/// Each line is a type, a literal, and the end of what is read, or a part of the error.
async fn check(db: &mut Session, cases: &str) {
    let mut wrong = Vec::new();
    for (number, case) in cases.trim().lines().enumerate() {
        let [native, literal, expected] = Vec::from_iter(case.split('|').map(str::trim))[..] else { panic!("{case}") };
        db.run(&format!("CREATE TABLE t{number} (v {native})")).await;
        db.run(&format!("INSERT INTO t{number} VALUES ({literal}), (NULL)")).await;
        let read = read_column(db, &format!("t{number}")).await;
        let is_right = match expected.strip_prefix("refused ") {
            Some(words) => read.starts_with("column \"v\"") && read.contains(words),
            None => read.ends_with(&format!("{}, NULL", expected.trim_end_matches(','))),
        };
        wrong.extend((!is_right).then(|| format!("{} -> {read}", case.trim())));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn postgresqls_types_are_exact_or_refused() {
    let (mut db, database) = server(Kind::Postgres).await;
    database.run("CREATE TYPE mood AS ENUM ('calm')");
    let cases = r#"
        boolean | true | boolean: true
        smallint | -32768 | smallint: -32768
        integer | -2147483648 | integer: -2147483648
        bigint | -9223372036854775808 | bigint: -9223372036854775808
        oid | 4294967295 | bigint: 4294967295
        real | 16777215 | real: 1.6777215e+07
        float8 | 0.30000000000000004 | precision: 0.30000000000000004
        float8 | 'NaN' | NaN
        float8 | '-Infinity' | -Infinity
        numeric(38,10) | -1234567890123456789012345678.0123456789 | (38,10): -1234567890123456789012345678.0123456789
        numeric | 1.5 | : 1.500000
        numeric | 0.1234567 | refused 0.1234567
        numeric(60,2) | 1e50 | refused 10000
        numeric(5,2) | 'NaN' | refused NaN
        money | 1.5 | refused money
        char(3) | 'é' | varying: é  ,
        bytea | '\x00ff' | bytea: \x00ff
        date | '0044-03-15 BC' | date: 0044-03-15 BC
        date | 'infinity' | refused infinity
        time | '23:59:59.999999' | zone: 23:59:59.999999
        timetz | '01:02:03+04' | varying: 01:02:03+04
        timestamp | '2024-03-31 02:30:00.000001' | without time zone: 2024-03-31 02:30:00.000001
        timestamp | '-infinity' | refused infinity
        timestamptz | '2024-03-31 02:30:00.5+02' | with time zone: 2024-03-31 00:30:00.5+00
        interval | '1 year 2 days 00:00:00.000001' | varying: 1 year 2 days 00:00:00.000001
        uuid | '123e4567-e89b-12d3-a456-426614174000' | uuid: 123e4567-e89b-12d3-a456-426614174000
        jsonb | '{"a":1}' | varying: {"a": 1}
        int[] | '{1,2}' | varying: {1,2}
        bit(3) | '101' | varying: 101
        inet | '127.0.0.1/8' | varying: 127.0.0.1/8
        mood | 'calm' | varying: calm"#;
    check(&mut db, cases).await;
}

#[tokio::test]
async fn only_signed_integers_and_postgresqls_plain_text_are_compared_at_the_source() {
    use Comparing::*;
    let (mut db, database) = server(Kind::Postgres).await;
    database.run(
        "CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('calm');
         CREATE TABLE t (a serial, b int8, c text, d varchar(3), e char(3), f oid, g mood, h citext, i inet, j json,
             k text[], l name, m xml, n interval, o \"char\", p xid);
         INSERT INTO t (c) VALUES ('a\\''?{d ''x''} 😀')",
    );
    let columns = db.columns(&table("t")).await;
    let expected = [&[Alike, Alike, Loosely, Loosely][..], &[Unknown; 12]].concat();
    assert_eq!(Vec::from_iter(columns.iter().map(|it| it.comparing)), expected, "{columns:?}");
    let found = db.read("SELECT a FROM t WHERE c = ?", &["a\\'?{d 'x'} 😀".into()], Type::Int).await;
    assert_eq!(found.unwrap(), ["1"]);
    let (mut db, _) = server(Kind::MariaDb).await;
    db.run("CREATE TABLE t (a tinyint, b mediumint, c bigint, d int unsigned, e year, f bit(1), g text)").await;
    assert_eq!(db.alike(&table("t")).await, ["a", "b", "c"]);
}

#[tokio::test]
async fn mariadbs_types_are_exact_or_refused() {
    let cases = r#"
        tinyint | -128 | tinyint: -128
        tinyint unsigned | 255 | smallint: 255
        smallint unsigned | 65535 | integer: 65535
        mediumint unsigned | 16777215 | : 16777215
        int unsigned | 4294967295 | bigint: 4294967295
        bigint | -9223372036854775808 | bigint: -9223372036854775808
        bigint unsigned | 18446744073709551615 | numeric(20,0): 18446744073709551615
        int(5) zerofill | 7 | : 7
        bit(1) | 1 | boolean: true
        bit(12) | 4095 | bytea: \x0fff
        float | 16777215 | real: 1.6777215e+07
        double | 0.30000000000000004 | precision: 0.30000000000000004
        decimal(38,10) | -1234567890123456789012345678.0123456789 | (38,10): -1234567890123456789012345678.0123456789
        decimal(5,2) unsigned | 999.99 | : 999.99
        decimal(65,2) | 1e50 | refused 10000
        char(3) | '😀😀😀' | varying: 😀😀😀
        varchar(3) character set latin1 | 'é€é' | varying: é€é
        text | '' | varying: ,
        binary(3) | x'00ff' | bytea: \x00ff00
        blob | x'00ff' | bytea: \x00ff
        date | '1000-01-01' | date: 1000-01-01
        date | '0000-00-00' | refused 0000-00-00
        datetime | '0000-00-00' | refused 0000-00-00
        datetime(6) | '2024-03-31 02:30:00.000001' | without time zone: 2024-03-31 02:30:00.000001
        timestamp(1) null | '2024-03-31 02:30:00.5' | with time zone: 2024-03-31 02:30:00.5+00
        time(6) | '23:59:59.999999' | zone: 23:59:59.999999
        time | '-100:00:00' | refused -100
        year | 2024 | : 2024
        enum('a', 'b') | 'b' | varying: b
        set('a', 'b') | 'b,a' | varying: a,b
        json | '{"a":1}' | varying: {"a":1}
        uuid | '123e4567-e89b-12d3-a456-426614174000' | : 123e4567-e89b-12d3-a456-426614174000"#;
    check(&mut server(Kind::MariaDb).await.0, cases).await;
}

#[tokio::test]
async fn sqlites_values_are_exact_or_refused() {
    let cases = r"
        integer | 9223372036854775807 | bigint: 9223372036854775807
        integer | 'seven' | refused seven
        integer | 1.5 | refused 1.5
        integer | '' | refused the text
        real | 0.1 + 0.2 | precision: 0.30000000000000004
        boolean | 1 | boolean: true
        varchar(1) | 'é😀' | varying: é😀
        text | 'X''41''' | varying: X'41'
        blob | x'00ff' | bytea: \x00ff
        date | '2024-02-30' | refused 2024-02-30
        timestamp | '2024-03-31 02:30:00.000001' | zone: 2024-03-31 02:30:00.000001";
    let (mut db, _folder) = sqlite().await;
    check(&mut db, cases).await;
}

#[tokio::test]
async fn every_value_is_stored_as_it_was_bound() {
    for kind in SERVERS {
        let (mut db, _) = server(kind).await;
        for (number, value) in every_value().into_iter().enumerate() {
            let ty = value.ty().unwrap_or(Type::Date);
            let native = match (kind, ty) {
                (_, Type::Text) => "text".into(),
                (Kind::MariaDb, Type::Boolean) => "bit(1)".into(),
                (Kind::MariaDb, Type::Binary) => "blob".into(),
                (Kind::MariaDb, Type::Time) => "time(6)".into(),
                (Kind::MariaDb, Type::Timestamp) => "datetime(6)".into(),
                (Kind::MariaDb, Type::TimestampTz) => "timestamp(6)".into(),
                _ => ty.to_string(),
            };
            db.run(&format!("CREATE TABLE t{number} (v {native})")).await;
            let stored = db.0.execute(&format!("INSERT INTO t{number} VALUES (?)"), &[value.borrowed()]).await;
            assert_eq!(stored, Ok(1), "{kind:?} {value}");
            let read = read_column(&mut db, &format!("t{number}")).await;
            assert!(read.ends_with(&format!(": {value}")), "{kind:?} {value}: {read}");
        }
    }
}
