//! Holds the answers with filters at the server to those of a copy of the rows.

use keyway_tests::mongo::Mongo;
use keyway_tests::{lines, normalized, query};
use mongodb::bson::{Bson, DateTime, Document, doc};

use super::{ID, decimal, deploy, id, table, uuid};
use crate::live::explain;
use crate::meaning::generate::{Generator, Grammar};

const COLUMNS: &str = r#"id INT, k BIGINT, m DECIMAL(38,2), f DOUBLE, s TEXT, b BOOLEAN, d DATE, t TIMESTAMP, u UUID, j JSON, "in.n" INT"#;

const QUERIES: Grammar = &[
    (
        "statement",
        "SELECT id FROM a WHERE {test};SELECT id, s, m FROM a WHERE {test};SELECT count(*) FROM a WHERE {test} AND {test};\
         SELECT count(*) FROM (SELECT id FROM a WHERE {test} LIMIT 5) z",
        "",
    ),
    ("cmp", "=;=;<>;<;<=;>;>=", ""),
    ("in", "IN;NOT IN", ""),
    ("amount", r#"k;k;m;m;m;f;f;"in.n""#, ""),
    (
        "number",
        "0;1;(-1);7;0.1;0.10;0.3;1.5;(-0.05);0.1::float8;9007199254740993;9007199254740992;1152921504606846976;\
         1152921504606847000;0.100000000000000000000000000000000001;(-0.0500000000000000000000000000000000001);\
         12345678901234567890123456789012.341;12345678901234567890123456789012.34;'NaN'::float8;NULL",
        "",
    ),
    (
        "text",
        "'a';'A';'a ';'á';'';'$s';'$ne';'🍁';'ｚ';'6';'65a1b2c3d4e5f60718293a4b';'65A1B2C3D4E5F60718293A4B';\
         '65a1b2c3d4e5f60718293a4b0';'65a1g';NULL",
        "",
    ),
    (
        "moment",
        "DATE '2024-02-29';DATE '1969-12-31';TIMESTAMP '2024-02-29 00:00:00.001';TIMESTAMP '2024-02-29 00:00:00.0005';\
         TIMESTAMP '1969-12-31 23:59:59.9995';NULL",
        "",
    ),
    ("uuid", "'01010101-0101-0101-0101-010101010101';'90000000-0000-0000-0000-000000000000'", ""),
    ("column", r#"k;m;f;s;b;d;u;j;"in.n""#, ""),
    (
        "test",
        "{amount} {cmp} {number};{amount} {cmp} {number};{number} {cmp} {amount};{amount} {in} ({number}, {number}, 2, 3, 4);\
         s {cmp} {text};s {cmp} {text};s {in} ({text}, {text}, 'x', 'y');d {cmp} {moment};t {cmp} {moment};u {cmp} {uuid};b;\
         b {cmp} false;{column} IS NULL;{column} IS NOT NULL;s LIKE 'a%';k {cmp} m",
        "({test} AND {test});({test} OR {test});(NOT {test});{amount} {cmp} {number};s {cmp} {text}",
    ),
];

fn documents() -> Vec<Document> {
    let (large, day) = (1i64 << 53, 1_709_164_800_000);
    let moments = |millis: &[i64]| Vec::from_iter(millis.iter().map(|millis| DateTime::from_millis(*millis).into()));
    let texts = ["a", "A", "a ", "á", "", "$s", "$ne", "🍁", "ｚ", ID].map(Bson::from);
    let fields: [(&str, Vec<Bson>); 10] = [
        (
            "k",
            vec![
                0.into(),
                1.0.into(),
                decimal("7.0"),
                (large + 1).into(),
                (large as f64).into(),
                2f64.powi(60).into(),
                (-1).into(),
            ],
        ),
        (
            "m",
            vec![
                0.1.into(),
                decimal("0.1"),
                0.3.into(),
                (-0.05).into(),
                decimal("-0.050"),
                1.into(),
                (large + 1).into(),
                2f64.powi(60).into(),
                decimal("12345678901234567890123456789012.34"),
            ],
        ),
        (
            "f",
            vec![
                0.1.into(),
                (-0.0).into(),
                0.into(),
                f64::NAN.into(),
                f64::INFINITY.into(),
                large.into(),
                1.5.into(),
                (-1).into(),
            ],
        ),
        ("s", [&texts[..], &[id(ID), id("000000000000000000000000"), id("a00000000000000000000000")]].concat()),
        ("b", vec![true.into(), false.into()]),
        ("d", moments(&[day, -86_400_000, 0])),
        ("t", moments(&[day, day + 1, -1, 0])),
        ("u", vec![uuid(1), uuid(0x7f), uuid(0xf0)]),
        ("j", vec![vec![Bson::Null].into(), Bson::Array(Vec::new()), 1.into()]),
        (
            "in",
            vec![doc! { "n": 1 }.into(), doc! { "n": null }.into(), doc! {}.into(), 7.into(), doc! { "n": 7 }.into()],
        ),
    ];
    let document = |number: usize| {
        let mut document = doc! { "id": number as i32 };
        for (name, values) in &fields {
            // Each is also null, and missing.
            let place = number % (values.len() + 2);
            document
                .extend(values.iter().chain([&Bson::Null]).nth(place).map(|value| (name.to_string(), value.clone())));
        }
        document
    };
    (0..45).map(document).collect()
}

#[test]
fn pushed_and_unpushed_answers_are_the_same() {
    let mongo = Mongo::empty();
    let loose = doc! { "locale": "en", "strength": 1 };
    mongo.run(doc! { "create": "collated", "collation": &loose });
    mongo.run(doc! { "create": "viewed", "viewOn": "plain", "pipeline": [], "collation": loose });
    ["plain", "collated", "indexed"].iter().for_each(|name| mongo.insert(name, documents()));
    let indexes = ["k", "m", "f", "s", "in.n"].map(|field| doc! { "key": { field: 1 }, "name": field });
    mongo.run(doc! { "createIndexes": "indexed", "indexes": indexes.to_vec() });
    let names = ["plain", "collated", "indexed", "viewed", "unpushed"];
    let mut tables = Vec::from_iter(names[..4].iter().map(|name| table(name, COLUMNS, &format!("table = '{name}'"))));
    tables.push(table("unpushed", COLUMNS, "table = 'plain', pushdown = false"));
    tables.push(table("a", COLUMNS, "table = 'plain'").replace("sources", "from"));
    let (_node, client) = deploy(&mongo, &tables);

    let (mut generator, cases, mut pushed) = (Generator::new(), keyway_tests::dice::cases(100), 0);
    for _ in 0..cases {
        let sql = std::iter::repeat_with(|| generator.statement(QUERIES, "{statement}", 3))
            .find(|sql| !sql.is_empty())
            .unwrap();
        let of = |name: &str| sql.replace("FROM a", &format!("FROM {name}"));
        let answer = |name| query(&client, &of(name), &[]).map(|rows| normalized(rows, false));
        // A comparison may overflow on a row that the server skips.
        let Ok(right) = answer("a") else { continue };
        for name in names {
            assert_eq!(answer(name).as_ref(), Ok(&right), "{}\n{}", of(name), explain(&client, &of(name)));
        }
        pushed += u64::from(explain(&client, &of("plain")).contains(" WHERE "));
    }
    assert!(pushed > cases / 2, "{pushed}");
}

#[test]
fn a_collection_conforms() {
    let mongo = Mongo::empty();
    mongo.insert("c", documents());
    let text = format!("{}[connections.m]\nurl = '{}'", table("t", COLUMNS, "table = 'c', rowset = 20"), mongo.url());
    crate::connectors::assert_conforms(&text, &["tables", "missing table", "limit", "filters", "hints"]);
}

#[test]
fn a_key_and_a_joins_keys_are_found_through_an_index() {
    let mongo = Mongo::empty();
    mongo.insert("c", (0..2000).map(|n| doc! { "_id": id(&format!("{n:024x}")), "n": n, "m": f64::from(n) / 10.0 }));
    mongo.run(doc! { "createIndexes": "c", "indexes": [{ "key": { "n": 1 }, "name": "n" }, { "key": { "m": 1 }, "name": "m" }] });
    let (_node, client) = deploy(&mongo, &[table("t", "_id TEXT, n INT, m DECIMAL(9,1)", "table = 'c'")]);
    mongo.run(doc! { "profile": 2 });
    assert_eq!(lines(&client, &format!("SELECT n FROM t WHERE _id = '{:024x}'", 10)), ["10"]);
    assert_eq!(lines(&client, "SELECT n FROM t WHERE m = 0.3"), ["3"]);
    assert_eq!(lines(&client, "SELECT sum(m) FROM (VALUES (1), (2), (3::bigint)) v (k) JOIN t ON n = k"), ["0.6"]);
    let filtered = doc! { "command.find": "c", "command.filter": { "$ne": {} } };
    let found = mongo.run(doc! { "find": "system.profile", "filter": filtered });
    let finds = found.get_document("cursor").unwrap().get_array("firstBatch").unwrap();
    let is_indexed = |find: &Bson| find.as_document().unwrap().get_i32("docsExamined").unwrap() <= 6;
    assert!(finds.len() == 3 && finds.iter().all(is_indexed), "{found}");
}
