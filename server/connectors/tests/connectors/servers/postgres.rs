//! PostgreSQL's types and collations.

use keyway_protocol::{Decimal, SqlState, Type};
use keyway_tests::databases::{Database, Kind, Server};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::{Remote, query, source, table};
use crate::assert_refused;

/// A native type, the type that it is read as, and values as both print them.
const TYPED: &[(&str, &str, &[&str])] = &[
    ("bool", "boolean", &["true", "false"]),
    ("int2", "smallint", &["-32768", "32767"]),
    ("int4", "integer", &["-2147483648", "2147483647"]),
    ("int8", "bigint", &["-9223372036854775808", "9223372036854775807"]),
    ("oid", "bigint", &["0", "4294967295"]),
    ("float4", "real", &["3.4028235e+38", "1e-45", "-0", "NaN", "-Infinity"]),
    ("float8", "double precision", &["1.7976931348623157e+308", "5e-324", "0.30000000000000004", "Infinity"]),
    ("numeric", "numeric(38,20)", &["-999999999999999999.99999999999999999999", "0.00000000000000000001"]),
    ("numeric(38,0)", "numeric(38,0)", &["99999999999999999999999999999999999999", "0", "-10000"]),
    ("numeric(38,38)", "numeric(38,38)", &["-0.99999999999999999999999999999999999999"]),
    ("numeric(2,-3)", "numeric(5,0)", &["99000"]),
    ("numeric(2,5)", "numeric(5,5)", &["0.00099"]),
    ("numeric(100,2)", "numeric(38,2)", &["12.50"]),
    ("money", "numeric(19,2)", &["-92233720368547758.08", "92233720368547758.07"]),
    ("text", "text", &["", " a\t\"\\😀 ", "NULL"]),
    ("varchar(2)", "text", &["😀😀", "a "]),
    ("bpchar(5)", "text", &[" a", "", "a\t"]),
    ("bytea", "bytea", &["\\x", "\\x00ff5c"]),
    ("date", "date", &["4713-01-01 BC", "1582-10-10", "1999-12-31", "5874897-12-31"]),
    ("time", "time", &["00:00:00", "23:59:59.999999"]),
    ("timestamp", "timestamp", &["4713-01-01 00:00:00 BC", "2024-03-10 02:30:00.000001", "294246-12-31 23:59:59"]),
    ("timestamptz", "timestamp with time zone", &["1500-01-01 00:00:00+00", "1969-12-31 23:59:59.999999+00"]),
    ("interval", "interval", &["-178000000 years", "1 mon -2 days +03:00:00.000001", "-2562047:00:00"]),
    ("uuid", "uuid", &["00112233-4455-6677-8899-aabbccddeeff"]),
    ("json", "json", &["{\"a\":  1e999, \"a\": null}", "null"]),
    ("jsonb", "json", &["{\"a\": [1.10, \"é\"]}"]),
    ("positive", "numeric(5,2)", &["1.50"]),
];

/// Types that are read as the text that PostgreSQL prints.
const PRINTED: &str = r#"
    char a; name n; regproc now; regprocedure abs(integer); regoper ||/; regoperator +(integer,integer);
    regclass pg_type; regtype integer; regrole keyway; regnamespace public; regconfig english;
    regdictionary simple; regcollation "C"; tid (1,2); xid 4294967295; xid8 5; cid 6; int2vector 1 2;
    oidvector 3 4; xml <a b="c">d</a>; point (0.1,2); lseg [(1,2),(3,4)]; path ((1,2),(3,4)); box (3,4),(1,2);
    polygon ((0,0),(1,1),(1,0)); line {1,2,3}; circle <(1,2),3>; inet ::1/64; cidr 10.0.0.0/8;
    macaddr 08:00:2b:01:02:03; macaddr8 08:00:2b:01:02:03:04:05; aclitem keyway=r/keyway; timetz 24:00:00-15:59;
    bit 1; varbit 0101; refcursor c; pg_lsn 16/B374D848; tsvector 'a':1; tsquery 'a' & 'b'; jsonpath $."a";
    txid_snapshot 1:2:; pg_snapshot 1:2:; int4range [1,3); int8range empty; numrange (1.50,);
    tsrange ["2024-01-02 03:00:00",infinity); tstzrange ["2024-01-02 03:00:00+00",);
    daterange [2024-01-02,2024-02-01); int4multirange {[1,3),[5,7)}; int8multirange {}; nummultirange {[1,2]};
    tsmultirange {}; tstzmultirange {}; datemultirange {}; mood so so; citext Ab; hstore "a"=>NULL"#;

/// A database whose own settings would print values otherwise.
fn unusual() -> Database {
    let database = Database::postgres();
    let settings = "TimeZone='Asia/Kathmandu' DateStyle='German' IntervalStyle=sql_standard extra_float_digits=-5 \
        bytea_output=escape client_encoding=LATIN1 standard_conforming_strings=off";
    let set = |setting| format!("ALTER DATABASE {} SET {setting};", database.name);
    database.run(
        "CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('so so', 'bad');
         CREATE DOMAIN positive AS numeric(5,2) CHECK (VALUE > 0);",
    );
    database.run(&String::from_iter(settings.split(' ').map(set)));
    database
}

#[tokio::test]
async fn every_type_is_read_and_bound_exactly() {
    let database = unusual();
    let remote = Remote::to(&database);
    let printed =
        Vec::from_iter(PRINTED.split(';').flat_map(|it| it.trim().split_once(' ')).map(|(ty, it)| (ty, [it])));
    let all = TYPED.iter().copied().chain(printed.iter().map(|(native, value)| (*native, "text", &value[..])));
    let mut script = String::new();
    for (at, (native, _, values)) in all.clone().enumerate() {
        let values = String::from_iter(values.iter().map(|value| format!("($v${value}$v$), ")));
        let native = if native == "char" { "\"char\"" } else { native };
        script += &format!("CREATE TABLE t{at} (v {native}); CREATE TABLE c{at} (LIKE t{at});");
        script += &format!("INSERT INTO t{at} VALUES {values}(NULL);");
    }
    database.run(&script);
    for (at, (native, ty, values)) in all.clone().enumerate() {
        remote.copy(&format!("t{at}"), &format!("c{at}")).await;
        let both = remote.pass(&format!("TABLE t{at} UNION ALL TABLE c{at}")).await.unwrap();
        assert_eq!(both, format!("v {ty}: {0} ∅ {0} ∅", values.join(" ")), "{native}");
    }

    let natives = database.run(
        "SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
         AND typarray <> 0 AND typname <> 'gtsvector'",
    );
    let is_tried = |native: &&str| all.clone().any(|(tried, ..)| tried.split('(').next() == Some(native));
    assert_eq!(Vec::from_iter(natives.lines().filter(|native| !is_tried(native))), [""; 0]);
    // The rest cannot be written: those of the server's own trees and statistics, and the rows of its catalogs.
    let every = database.run("SELECT string_agg('NULL::' || oid::regtype, ',') FROM pg_type WHERE typtype <> 'p'");
    assert!(remote.pass(&format!("SELECT {every}")).await.unwrap().ends_with("∅|∅"));
    let tree = remote.pass("SELECT ev_action, pg_sleep(0), ROW(1, 'a b') FROM pg_rewrite LIMIT 1").await.unwrap();
    assert!(tree.starts_with("ev_action text, pg_sleep text, row text: ({QUERY") && tree.ends_with("||(1,\"a b\")"));
}

#[tokio::test]
async fn arrays_and_composites_are_the_json_that_postgresql_makes_of_them() {
    let database = unusual();
    database.run(
        r#"CREATE TYPE pair AS ("a""" text, gone int, b positive[], c jsonb); CREATE TYPE nothing AS ();
        ALTER TYPE pair DROP ATTRIBUTE gone; CREATE TYPE nest AS (p pair, ps pair[], m mood, n nothing)"#,
    );
    let remote = Remote::to(&database);
    let pair = r#"ROW($$ "\,(){} $$, '{1.5,NULL}', $${"k": ["\"", null]}$$)::pair"#;
    for value in [
        "'{}'::int[]",
        "'{{1,NULL},{-3,4}}'::int8[]",
        "'{t,f}'::bool[]",
        "'{NaN,-Infinity,1e300,0.1}'::float8[]",
        "ARRAY['', 'NULL', NULL, '{', ' a,b ', $$\"\\$$, '😀\n']",
        "ARRAY[box '(1,2),(3,4)', box '(0,0),(1,1)']",
        "'{bad,\"so so\"}'::mood[]",
        "ARRAY['{\"a\": 1}'::json, '[]', 'null']",
        "ROW('', NULL, NULL)::pair",
        &format!("ROW({pair}, ARRAY[{pair}, NULL], 'bad', ROW())::nest"),
    ] {
        let row = remote.read(query(&format!("SELECT {value} a, to_json({value}) b"))).await.unwrap().remove(0);
        let json = Vec::from_iter(row.split('|').map(|json| serde_json::from_str::<serde_json::Value>(json).unwrap()));
        assert_eq!(json[0], json[1], "{value}");
    }

    database.run("CREATE TABLE t AS SELECT ROW('x', NULL, '1')::pair p");
    let select = remote.select(table("t")).await.unwrap();
    assert_eq!(remote.rows(&select).await.unwrap(), [r#"{"a\"":"x","b":null,"c":1}"#]);
    database.run("ALTER TYPE pair RENAME ATTRIBUTE c TO d");
    assert_eq!(remote.rows(&select).await.unwrap(), [r#"{"a\"":"x","b":null,"d":1}"#]);
}

#[tokio::test]
async fn a_value_that_no_type_holds_is_refused_by_name_and_can_be_read_as_text() {
    let remote = Remote::to(&unusual());
    for (native, value, named) in [
        ("date", "infinity", None),
        ("date", "-infinity", None),
        ("timestamp", "-infinity", None),
        ("timestamptz", "infinity", None),
        ("timestamp", "294276-12-31 00:00:00", Some("294276-12-31")),
        ("time", "24:00:00", None),
        ("interval", "2562048:00:00", Some("2562048 hours")),
        ("numeric", "NaN", None),
        ("numeric", "-Infinity", None),
        ("numeric", "1000000000000000000", None),
        ("numeric", "-0.000000000000000000001", None),
        ("numeric(60,0)", "100000000000000000000000000000000000000000000001", None),
        ("int[]", "[0:1]={1,2}", None),
    ] {
        let sql = format!("SELECT '{value}'::{native} odd");
        assert_refused(remote.pass(&sql).await, &["column \"odd\"", &format!("\"{}\"", named.unwrap_or(value))]);
        assert_eq!(remote.read_as(&sql, Type::Text).await.unwrap(), value);
    }
    assert_eq!(remote.pass("SELECT 1 / 0").await.unwrap_err().state(), SqlState::DIVISION_BY_ZERO);
    let sums = remote.pass("SELECT sum(n::int8), avg(n) FROM generate_series(0, 1) n").await.unwrap();
    assert!(sums.ends_with(": 1.00000000000000000000|0.50000000000000000000"), "{sums}");
}

#[tokio::test]
async fn a_numeric_is_read_at_any_scale_that_holds_it_and_at_no_other() {
    let remote = Remote::to(&Database::postgres());
    let (mut runner, cases) = (TestRunner::deterministic(), (any::<i128>(), 1..39u32, 0..9u32, 0..39u8, 0..39u8));
    for _ in 0..150 {
        let (digits, count, zeros, own, scale) = cases.new_tree(&mut runner).unwrap().current();
        let number =
            Decimal { unscaled: digits % 10i128.pow(count) / 10i128.pow(zeros) * 10i128.pow(zeros), scale: own };
        let sql = format!("SELECT '{number}'::numeric");
        let read = remote.read_as(&sql, Type::Decimal { precision: 38, scale }).await;
        let exact = number.floor(scale).filter(|(_, exact)| *exact).map(|(unscaled, _)| Decimal { unscaled, scale });
        assert_eq!(read.ok(), exact.filter(|it| it.precision() <= 38).map(|it| it.to_string()), "{number} at {scale}");
    }
}

#[tokio::test]
async fn text_compares_alike_only_under_a_collation_of_bytes() {
    let (server, database) = (Server::shared(Kind::Postgres), unusual());
    database.run(
        r#"CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE DOMAIN code AS varchar(3) COLLATE "POSIX";
        CREATE TABLE t (own text, c text COLLATE "C", ucs varchar COLLATE ucs_basic, code code NOT NULL,
            nd text COLLATE caseless, ci citext, padded char(2), m mood, i interval, o oid, n positive, j jsonb)"#,
    );
    let remote = Remote::to(&database);
    assert_eq!(
        remote.comparing(table("t")).await,
        "own EqualAlike, c Alike, ucs Alike, code Alike, nd Unknown, ci Unknown, padded EqualAlike, m Unknown, \
         i Unknown, o Unknown, n Alike, j Unknown"
    );
    let computed = query("SELECT c, c COLLATE caseless AS d, upper(c), 1 one FROM t");
    assert_eq!(remote.comparing(computed).await, "c Alike, d Unknown, upper Unknown, one Alike");
    let select = remote.select(table("t")).await.unwrap();
    let code = &source(&select).description.columns[3];
    assert_eq!((&*code.native, code.column.nullable, code.column.width), ("character varying(3)", false, Some(3)));

    for (encoding, comparing) in [("UTF8", "v Alike"), ("LATIN9", "v Unknown")] {
        let name = format!("{}_{}", database.name, encoding.to_lowercase());
        server.own_database().run(&format!("CREATE DATABASE {name} TEMPLATE template0 ENCODING {encoding}"));
        let other = Database { name, ..database.clone() };
        other.run("CREATE TABLE t AS SELECT '€'::text v");
        let remote = Remote::to(&other);
        assert_eq!(remote.comparing(table("t")).await, comparing);
        assert_eq!(remote.read(table("t")).await.unwrap(), ["€"]);
    }
}

#[tokio::test]
async fn a_prepared_statement_may_use_parallel_workers() {
    let database = Database::postgres();
    database.run("CREATE TABLE t AS SELECT generate_series(1, 1000) n");
    let eager = "parallel_setup_cost parallel_tuple_cost min_parallel_table_scan_size parallel_leader_participation";
    let options = String::from_iter(eager.split(' ').map(|name| format!("-c%20{name}%3D0%20")));
    database.run(
        "CREATE FUNCTION pid(int) RETURNS int PARALLEL SAFE LANGUAGE plpgsql AS 'BEGIN RETURN pg_backend_pid(); END'",
    );
    let remote = Remote::open(&format!("{}?options={options}", database.url()), "").unwrap();
    let by_workers = query("SELECT count(*) FROM t WHERE pid(n) <> (SELECT pg_backend_pid())");
    assert_eq!(remote.read(by_workers).await.unwrap(), ["1000"]);
}

#[tokio::test]
async fn a_copy_from_the_client_is_refused() {
    let remote = Remote::to(&Database::postgres());
    assert_refused(remote.pass("CREATE TABLE t (n int); COPY t FROM STDIN").await, &["COPY"]);
}
