//! MariaDB's types, collations and settings.

use keyway_connectors::select::Term;
use keyway_protocol::key::Comparison;
use keyway_protocol::{Type, Value};
use keyway_tests::databases::{Database, Kind, Server};

use super::{Remote, lines, query, table};
use crate::assert_refused;

/// A native type, the type that it is read as, and values as Keyway prints them.
const TYPED: &[(&str, &str, &[&str])] = &[
    ("tinyint", "tinyint", &["-128", "127"]),
    ("boolean", "tinyint", &["0", "2"]),
    ("tinyint unsigned", "smallint", &["255"]),
    ("smallint", "smallint", &["-32768", "32767"]),
    ("smallint unsigned", "integer", &["65535"]),
    ("mediumint", "integer", &["-8388608", "8388607"]),
    ("mediumint unsigned", "integer", &["16777215"]),
    ("int", "integer", &["-2147483648", "2147483647"]),
    ("int(12) zerofill", "bigint", &["4294967295", "1"]),
    ("bigint", "bigint", &["-9223372036854775808", "9223372036854775807"]),
    ("bigint unsigned", "numeric(20,0)", &["18446744073709551615", "0"]),
    ("float", "real", &["1.6777216e+07", "-3.4e+38", "0.1"]),
    ("double", "double precision", &["1.7976931348623157e+308", "0.30000000000000004"]),
    ("decimal(38,0)", "numeric(38,0)", &["-99999999999999999999999999999999999999"]),
    ("decimal(5,5)", "numeric(5,5)", &["-0.99999"]),
    ("decimal(6,2) zerofill", "numeric(6,2)", &["9999.99", "0.10"]),
    ("decimal(65,30)", "numeric(38,20)", &["999999999999999999.00000000000000000001", "0.00000000000000000000"]),
    ("bit", "boolean", &["true", "false"]),
    ("bit(63)", "bigint", &["9223372036854775807", "49"]),
    ("bit(64)", "numeric(20,0)", &["18446744073709551615"]),
    ("year", "smallint", &["1901", "2155"]),
    ("date", "date", &["0001-01-01", "1582-10-10", "9999-12-31"]),
    ("time(6)", "time", &["00:00:00", "23:59:59.999999"]),
    ("datetime(6)", "timestamp", &["1000-01-01 00:00:00", "2024-03-10 02:30:00", "9999-12-31 23:59:59.999999"]),
    ("timestamp(6) null", "timestamp with time zone", &["1970-01-01 00:00:01+00", "2038-01-19 03:14:07.999999+00"]),
    ("char(3)", "text", &["😀😀😀", " a", ""]),
    ("varchar(2)", "text", &["😀😀", "a ", ""]),
    ("varchar(2) charset latin1", "text", &["é€"]),
    ("varchar(2) charset utf16", "text", &["😀"]),
    ("varchar(2) collate utf8mb4_bin", "text", &["a"]),
    ("tinytext", "text", &["a"]),
    ("text", "text", &["a\tb"]),
    ("mediumtext", "text", &["a"]),
    ("longtext", "text", &["a"]),
    ("binary(2)", "bytea", &["\\xff00"]),
    ("varbinary(2)", "bytea", &["\\x", "\\x00ff"]),
    ("tinyblob", "bytea", &["\\xfe"]),
    ("blob", "bytea", &["\\xfb"]),
    ("mediumblob", "bytea", &["\\x80"]),
    ("longblob", "bytea", &["\\x5c"]),
    ("enum('z', 'é')", "text", &["é", "z"]),
    ("set('z', 'a')", "text", &["z,a", ""]),
    ("json", "json", &["{\"a\":  [1.10]}"]),
    ("uuid", "uuid", &["00112233-4455-1677-8899-aabbccddeeff"]),
    ("inet4", "text", &["10.0.0.1"]),
    ("inet6", "text", &["2001:db8::1"]),
    ("point", "bytea", &[POINT]),
    ("geometry", "bytea", &[POINT]),
];
const POINT: &str = "\\x000000000101000000000000000000f03f0000000000000040";

#[tokio::test]
async fn every_type_is_read_and_bound_exactly_whatever_the_server_is_set_to() {
    let options = "--default-time-zone=+05:45 --sql-mode=PAD_CHAR_TO_FULL_LENGTH,EMPTY_STRING_IS_NULL,ANSI_QUOTES \
        --autocommit=0 --skip-character-set-client-handshake --character-set-server=latin1";
    let server = Server::start(Kind::MariaDb, &Vec::from_iter(options.split(' ')));
    let database = server.database();
    let mut script = String::from("SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1;");
    for (at, (native, _, values)) in TYPED.iter().enumerate() {
        let literal = |value: &&str| match value.strip_prefix("\\x") {
            Some(digits) => format!("(X'{digits}'), "),
            None if native.starts_with("bit") => format!("({value}), "),
            None => format!("('{}'), ", value.trim_end_matches("+00")),
        };
        script += &format!("CREATE TABLE t{at} (v {native}) ENGINE MyISAM; CREATE TABLE c{at} LIKE t{at};");
        script += &format!("INSERT INTO t{at} VALUES {}(NULL);", String::from_iter(values.iter().map(literal)));
    }
    database.run(&(script + "SET GLOBAL sql_select_limit = 1"));
    let remote = Remote::to(&database);
    for (at, (native, ty, values)) in TYPED.iter().enumerate() {
        remote.copy(&format!("t{at}"), &format!("c{at}")).await;
        let read = remote.pass(&format!("SELECT \"v\" FROM t{at}")).await.unwrap();
        assert_eq!(read, format!("v {ty}: {} ∅", values.join(" ")), "{native}");
        assert_eq!(remote.read(table(&format!("c{at}"))).await.unwrap(), [values, &["∅"][..]].concat(), "{native}");
    }
    assert_refused(remote.pass("INSERT INTO t0 VALUES (1), (128)").await, &["Out of range"]);
}

#[tokio::test]
async fn a_value_that_no_type_holds_is_refused_by_name_and_can_be_read_as_text() {
    let database = Database::mariadb();
    let remote = Remote::to(&database);
    for (native, value) in [
        ("date", "0000-00-00"),
        ("date", "2024-00-01"),
        ("date", "2023-02-30"),
        ("datetime", "2024-01-00 01:02:03"),
        ("timestamp", "0000-00-00 00:00:00"),
        ("time", "24:00:00"),
        ("time(6)", "-838:59:59.000001"),
        ("decimal(65,0)", "100000000000000000000000000000000000000"),
        ("decimal(65,30)", "0.000000000000000000000000000001"),
    ] {
        let create = format!("CREATE OR REPLACE TABLE t (odd {native}); INSERT INTO t VALUES ('{value}')");
        database.run(&format!("SET sql_mode = ALLOW_INVALID_DATES; {create}"));
        assert_refused(remote.read(table("t")).await, &["column \"odd\"", &format!("\"{value}\"")]);
        assert_eq!(remote.read_as("SELECT * FROM t", Type::Text).await.unwrap(), value);
    }
    assert_eq!(remote.read_as("SELECT TIME '-100:00:01'", Type::Interval).await.unwrap(), "-100:00:01");
    assert_refused(remote.read_as("SELECT 18446744073709551615", Type::BigInt).await, &["18446744073709551615"]);
    assert_eq!(remote.read_as("SELECT 1 = 1", Type::Boolean).await.unwrap(), "true");
    assert_refused(remote.read_as("SELECT 2", Type::Boolean).await, &["declared", "\"2\""]);
}

#[tokio::test]
async fn a_computed_bit_is_right_or_refused() {
    let database = Database::mariadb();
    database.run("CREATE TABLE t (b bit(8)); INSERT INTO t VALUES (5); CREATE VIEW v AS SELECT coalesce(b) b FROM t");
    let remote = Remote::to(&database);
    for sql in [
        "SELECT max(b) b FROM t",
        "SELECT coalesce(b) b FROM t",
        "SELECT b FROM t UNION SELECT b FROM t",
        "SELECT DISTINCT b FROM t",
        "SELECT (SELECT b FROM t) b",
        "SELECT b FROM v",
    ] {
        for read in [remote.pass(sql).await, remote.pass(&format!("SELECT q.b FROM ({sql}) q")).await] {
            match read {
                Ok(read) => assert!(read.ends_with(": 5"), "{sql}: {read}"),
                refused => _ = assert_refused(refused, &["\"b\"", "computed bit"]),
            }
        }
    }
}

#[tokio::test]
async fn only_what_compares_as_keyway_does_is_said_to() {
    let database = Database::mariadb();
    database.run(
        "CREATE TABLE t (n bigint unsigned, d decimal(5,2), b binary(2), at timestamp null, v varchar(9),
            x text collate utf8mb4_uca1400_ai_ci, l varchar(9) charset latin1, u char(9) charset utf8mb3,
            f float, y year, e enum('b', 'a'), s set('a'), i inet6, j json, bits bit(2));
         INSERT INTO t (at) VALUES ('2024-01-01');
         CREATE VIEW computed AS SELECT n / 3 third, e, v FROM t",
    );
    let remote = Remote::to(&database);
    assert_eq!(
        remote.comparing(table("t")).await,
        "n Alike, d Alike, b Alike, at Alike, v Loosely, x Loosely, l Loosely, u Loosely, f Unknown, y Unknown, \
         e Unknown, s Unknown, i Unknown, j Unknown, bits Unknown"
    );
    assert_eq!(remote.comparing(query("SELECT v, l, d / 3 q FROM t")).await, "v Loosely, l Loosely, q Unknown");
    assert_eq!(
        remote.comparing(query("SELECT concat(v, x) mixed, upper(v) u FROM t")).await,
        "mixed Unknown, u Loosely"
    );
    assert_eq!(remote.comparing(table("computed")).await, "third Unknown, e Unknown, v Loosely");

    // An instant that no TIMESTAMP holds still compares with one.
    let mut select = remote.select(table("t")).await.unwrap();
    let slot = |at| Box::new(Term::Slot(at, Type::TimestampTz));
    select.hints = vec![
        Term::Compare(Term::Column(3).into(), Comparison::Greater, slot(0)),
        Term::Compare(Term::Column(3).into(), Comparison::Less, slot(1)),
    ];
    let bounds = ["1900-01-01", "9999-01-01"].map(|text| Value::parse(text, Type::TimestampTz).unwrap());
    assert_eq!(lines(remote.run(&select, bounds.into())).await.unwrap().len(), 1);
}

#[tokio::test]
async fn rows_that_were_not_described_are_not_dropped_in_silence() {
    let database = Database::mariadb();
    database
        .run("CREATE TABLE t (n int); CREATE PROCEDURE gives() SELECT 5; CREATE PROCEDURE adds() INSERT t SET n = 1");
    let remote = Remote::to(&database);
    assert_eq!(remote.pass("CALL gives()").await.unwrap(), r#"row json: {"5":5}"#);
    assert_refused(remote.pass("EXECUTE IMMEDIATE 'SELECT 5'").await, &["has run", "rows"]);
    remote.pass("CALL adds()").await.unwrap();
    assert_eq!(database.run("SELECT n FROM t").trim(), "1");
}

#[tokio::test]
async fn the_server_is_given_no_local_file() {
    let (database, file) = (Database::mariadb(), tempfile::NamedTempFile::new().unwrap());
    database.run("CREATE TABLE t (v text)");
    let load = format!("LOAD DATA LOCAL INFILE '{}' INTO TABLE t", file.path().display());
    assert_refused(Remote::to(&database).pass(&load).await, &["local infile"]);
}

#[tokio::test]
async fn rows_and_values_longer_than_a_packet_arrive_whole() {
    let server = Server::start(Kind::MariaDb, &["--max-allowed-packet=64M"]);
    let database = server.database();
    // The first row fills its packet to the last byte.
    database.run(
        "CREATE TABLE t (v longblob) ENGINE MyISAM; CREATE TABLE c LIKE t;
         INSERT INTO t VALUES (repeat('a', 16777209)), (concat(repeat('b', 17000000), 'c'))",
    );
    Remote::to(&database).copy("t", "c").await;
    assert_eq!(database.run("SELECT length(v), md5(v) FROM c"), database.run("SELECT length(v), md5(v) FROM t"));
}
