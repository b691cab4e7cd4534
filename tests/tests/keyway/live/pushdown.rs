//! What a source is asked to do never changes an answer.

use keyway_tests::{Node, lines, normalized, query};

use super::{Engine, Store, deploy, explain};
use crate::meaning::generate::{Generator, Grammar};

const COLUMNS: &str = "id INT, k BIGINT, n INT, m DECIMAL(12,2), f DOUBLE PRECISION, s VARCHAR(20), t TEXT, d DATE";

/// Texts that collations confuse or order otherwise, and that would break out of a literal.
const TEXTS: [&str; 16] = ["a", "A", "a ", "á", "b", "B", "", " ", "ß", "ss", "🍁", "🍂", "a%", "a_", "\\", "it''s"];

const QUERIES: Grammar = &[
    (
        "statement",
        "",
        "SELECT id, {column} FROM a x WHERE {test};SELECT id FROM a x WHERE {test} AND {test};SELECT count(*) FROM a x WHERE {test};\
         SELECT {column}, {total}, {total} FROM a x GROUP BY 1;SELECT {total}, {total} FROM a x WHERE {test};\
         SELECT {column}, {column}, {total} FROM a x WHERE {test} GROUP BY 1, 2;SELECT DISTINCT {column} FROM a x;\
         SELECT upper(x.s), x.side, {total} FROM a x GROUP BY 1, 2;SELECT x.side, count(*) FROM a x WHERE {test} GROUP BY 1;\
         SELECT id, {column} FROM a x ORDER BY {column} {way}, id LIMIT 5;\
         SELECT id FROM a x WHERE {test} ORDER BY {column} {way}, {column} {way}, id DESC LIMIT 4 OFFSET 2;\
         SELECT count(*) FROM (SELECT id FROM a x WHERE {test} LIMIT 7) z;\
         SELECT x.id, y.id FROM a x {join} b y ON x.k = y.k AND {pair} WHERE {test};\
         SELECT x.id, y.s FROM a x {join} b y ON x.k = y.k;SELECT x.id, y.id, y.side FROM a x {join} b y ON {pair} AND x.k = y.k;\
         SELECT y.s, {total} FROM a x {join} b y ON x.k = y.k GROUP BY 1;\
         SELECT x.id, y.id FROM a x {join} b y ON x.k = y.k ORDER BY {column} {way}, 1, 2 LIMIT 6;\
         SELECT x.id, y.id, z.id FROM a x {join} (b y JOIN a z ON z.k = y.k AND z.n = y.n) ON x.k = y.k WHERE {test};\
         SELECT x.id, y.id FROM c x {join} c y ON {equal} WHERE {test};SELECT x.id, y.id FROM b x {join} a y ON {equal} WHERE {test};\
         SELECT y.id FROM a y WHERE EXISTS (SELECT 1 FROM b x WHERE {equal} AND {test});\
         SELECT x.id FROM b x WHERE {test} AND x.s NOT IN (SELECT s FROM a WHERE n = {int});\
         SELECT x.id FROM b x WHERE {test} AND NOT EXISTS (SELECT 1 FROM a y WHERE {equal})",
    ),
    ("join", "JOIN;JOIN;LEFT JOIN;RIGHT JOIN;FULL JOIN", ""),
    ("equal", "x.s = y.s;x.t = y.s;x.n = y.k;x.m = y.m;x.d = y.d;x.n = y.m;x.k = y.k;x.f = y.f", ""),
    ("pair", "{equal};x.s < y.s;x.n <> y.n;y.n > {int};y.s = {text};x.m >= y.n;y.d IS NULL", ""),
    ("way", "ASC;DESC;ASC NULLS FIRST;DESC NULLS LAST", ""),
    ("column", "x.k;x.n;x.m;x.f;x.s;x.s;x.t;x.d", ""),
    (
        "total",
        "count(*);count({column});sum(x.n);sum(x.k);sum(x.m);avg(x.m);min({column});max({column});sum(x.m * (1 - x.m));\
         sum(x.n * 2 + x.k);count(*) FILTER (WHERE {test});sum(CASE WHEN {test} THEN x.m ELSE 0 END);count(DISTINCT x.s)",
        "",
    ),
    ("cmp", "=;=;<>;<;<=;>;>=", ""),
    ("int", "0;1;2;3;(-1);7;2147483647;9007199254740993;NULL", ""),
    ("number", "{int};1.5;(-0.05);2.00;1e0;0.1::float8;'NaN'::float8", ""),
    ("text", "'a';'A';'a ';'á';'b';'';' ';'ß';'ss';'🍁';'\\';'it''s';'a%';NULL", ""),
    ("pattern", "'a%';'_';'%\\%';'A%';'a_';'% ';'\\\\';'%';'s_';'a\\_'", ""),
    (
        "date",
        "DATE '2024-02-29';DATE '1500-03-01';'2024-01-01';TIMESTAMP '2024-02-29 12:00';DATE '9999-12-31' + 1;DATE '2024-03-01' - INTERVAL '1 day'",
        "",
    ),
    ("words", "x.s;x.t", ""),
    ("amount", "x.k;x.n;x.m;x.f;x.n + x.k;x.m * 2;x.n - 1.5;x.n / 2;x.k % 3", ""),
    (
        "test",
        "{amount} {cmp} {number};{amount} {cmp} {amount};x.k {cmp} {int};{words} {cmp} {text};{words} {cmp} {text};x.s {cmp} x.t;\
         {words} IN ({text}, {text});{words} NOT IN ({text}, {text});x.k IN ({int}, {int}, {int});x.n NOT IN ({int}, 1);\
         {words} LIKE {pattern};{words} NOT LIKE {pattern};{words} ILIKE {pattern};{column} IS NULL;{column} IS NOT NULL;\
         x.d {cmp} {date};x.side = 'left';x.k BETWEEN {int} AND {int};lower({words}) = {text};x.s || x.t = 'aa';\
         {words} IS DISTINCT FROM {text}",
        "({test} AND {test});({test} OR {test});(NOT {test});{words} {cmp} {text};{amount} {cmp} {number}",
    ),
];

fn rows(count: usize, step: usize) -> Vec<(Option<i64>, String)> {
    let pick = |values: &[&str], number: usize| values[number % values.len()].to_owned();
    let text = |number: usize| TEXTS.get(number % (TEXTS.len() + 1)).map_or("NULL".into(), |text| format!("'{text}'"));
    let row = |id: usize| {
        let key = [Some(0), Some(1), Some(2), Some(3), Some(-1), Some(-2), None, Some(7), Some(9_007_199_254_740_993)]
            [id * step % 9];
        let cells = [
            id.to_string(),
            key.map_or("NULL".into(), |key| key.to_string()),
            pick(&["0", "1", "2", "3", "NULL", "-7", "1000000"], id * step),
            pick(&["1.50", "-0.05", "2.00", "NULL", "99999.99"], id + step),
            pick(&["0.1", "1.5", "NULL", "-1e100", "2", "0"], id / 2),
            text(id * step),
            text(id / 3 + step),
            pick(&["'2024-02-29'", "'1500-03-01'", "NULL", "'2024-01-01'"], id / step),
        ];
        (key, format!("({})", cells.join(", ")))
    };
    (0..count).map(row).collect()
}

/// `a` and `b` are sharded alike over two databases, and `c` lies in the first. Gives how many statements had each
/// kind of work pushed down.
fn compare(engines: [Engine; 2], cases: u64) -> [usize; 4] {
    let node = Node::start();
    let stores = [0, 1].map(|number| Store::new(engines[number], &node, &format!("shard{number}")));
    for (table, rows) in [("a", rows(70, 1)), ("b", rows(20, 2)), ("c", rows(18, 4))] {
        for (shard, store) in stores.iter().enumerate() {
            let is_here = |key: Option<i64>| {
                if table == "c" { shard == 0 } else { key.unwrap_or(0).rem_euclid(2) == shard as i64 }
            };
            let own = rows.iter().filter(|(key, _)| is_here(*key));
            let inserts = String::from_iter(own.map(|(_, row)| format!("INSERT INTO {table} VALUES {row};")));
            // Latin-1 has no emoji.
            let inserts = if (engines[shard], shard) == (Engine::MariaDb, 0) {
                inserts.replace(['🍁', '🍂'], "?")
            } else {
                inserts
            };
            let columns = match (engines[shard], shard) {
                (Engine::Sqlite, 0) => {
                    "(id INT, k INTEGER, n INT, m TEXT, f REAL, s TEXT COLLATE NOCASE, t TEXT, d TEXT) STRICT".into()
                }
                (Engine::Postgres, 1) => format!("({})", COLUMNS.replace("VARCHAR", "CHAR")),
                (Engine::MariaDb, 0) => format!("({})", COLUMNS.replace("(20)", "(20) CHARACTER SET latin1")),
                _ => format!("({COLUMNS})"),
            };
            store.run(&format!("CREATE TABLE {table} {columns}; CREATE INDEX {table}_d ON {table} (d); CREATE INDEX {table}_s ON {table} (s); {inserts}"));
        }
    }
    let file = |name: &str, rows: &str, options: [&str; 2]| {
        let mut text = format!("name = '{name}'\n{}{}", stores[0].connection("s0"), stores[1].connection("s1"));
        for table in ["a", "b", "c"] {
            let sources = [0, 1].map(|shard| {
                let (side, options) = (["left", "right"][shard], options[shard]);
                format!("{{ connection = 's{shard}', table = '{table}', constants = {{ side = '{side}' }} {options} }}")
            });
            let sources =
                if table == "c" { sources[0].replace("modulus = 2", "modulus = 1") } else { sources.join(", ") };
            text += &format!("[tables.{table}]\ncolumns = '{COLUMNS}, side TEXT'\nkey = ['k']\n{rows} = [{sources}]\n");
        }
        node.deploy(&node.file(&format!("{name}.toml"), text));
        node.connect(name)
    };
    let shards =
        [", shard = { modulus = 2, remainder = 0 }, null_key = true", ", shard = { modulus = 2, remainder = 1 }"];
    let (on, off) = (file("pushed", "sources", shards), file("fetched", "sources", [", pushdown = false"; 2]));
    let copied = file("copied", "from", [""; 2]);

    let (mut generator, mut faults, mut pushed) = (Generator::new(), Vec::new(), [0; 4]);
    for _ in 0..keyway_tests::dice::cases(cases) {
        let sql = std::iter::repeat_with(|| generator.statement(QUERIES, "{statement}", 3))
            .find(|sql| !sql.is_empty())
            .unwrap();
        let answer = |client| query(client, &sql, &[]).map(|rows| normalized(rows, sql.contains("ORDER BY")));
        // An error on a row's values may go unraised where that row is skipped.
        let Ok(right) = answer(&copied) else { continue };
        for (way, client) in [("on", &on), ("on, again", &on), ("off", &off)] {
            let given = answer(client);
            if given.as_ref() != Ok(&right) {
                faults.push(format!(
                    "{sql}\n  pushdown {way} gave {given:?}\n  and not {right:?}\n{}",
                    explain(client, &sql)
                ));
            }
        }
        let plan = explain(&on, &sql);
        for (count, words) in pushed.iter_mut().zip([" WHERE ", " GROUP BY ", " LIMIT ", " JOIN "]) {
            *count += usize::from(plan.contains(words));
        }
        assert!(!explain(&off, &sql).contains(" WHERE "));
    }
    assert!(faults.is_empty(), "{} differ:\n{}", faults.len(), faults[..faults.len().min(3)].join("\n"));
    pushed
}

#[test]
fn postgresql_with_a_locale_gives_the_same_answers_with_pushdown_as_without() {
    assert!(compare([Engine::Postgres; 2], 150).iter().all(|pushed| *pushed >= 6));
}

#[test]
fn mariadb_with_its_default_collation_gives_the_same_answers_with_pushdown_as_without() {
    assert!(compare([Engine::MariaDb; 2], 150).iter().all(|pushed| *pushed >= 6));
}

#[test]
fn sqlite_gives_the_same_answers_with_pushdown_as_without() {
    assert!(compare([Engine::Sqlite; 2], 100).iter().all(|pushed| *pushed >= 2));
}

#[test]
fn a_mix_with_odbc_gives_the_same_answers_with_pushdown_as_without() {
    assert!(compare([Engine::Odbc, Engine::MariaDb], 100)[0] >= 10);
}

fn shop(node: &Node) -> keyway::blocking::Client {
    let (postgres, mariadb) = (Store::new(Engine::Postgres, node, ""), Store::new(Engine::MariaDb, node, ""));
    postgres.run(
        "CREATE TABLE orders (id int, customer int, total numeric(10,2), note text); CREATE TABLE customer (id int, name text);
         INSERT INTO orders SELECT n, n % 50, n, 'n' || n FROM generate_series(1, 1000) n;
         INSERT INTO customer SELECT n, 'c' || n FROM generate_series(0, 49) n; ANALYZE;",
    );
    mariadb.run("CREATE TABLE vip (id int, name varchar(10)); INSERT INTO vip VALUES (3, 'Ann'), (4, 'ann'), (NULL, 'Bo'); ANALYZE TABLE vip;");
    let imports = "imports = [{ connection = 'pg' }, { connection = 'my' }]\n";
    deploy(node, &format!("{imports}{}{}", postgres.connection("pg"), mariadb.connection("my")))
}

#[test]
fn explain_shows_the_sql_that_a_source_is_sent_with_its_values_bound() {
    let node = Node::start();
    let client = shop(&node);
    for (sql, remote) in [
        (
            "SELECT id FROM orders WHERE note = 'x'' OR 1=1'",
            r#"SELECT t1."id" FROM "orders" t1 WHERE (t1."note" = $1::text)"#,
        ),
        ("SELECT id FROM orders LIMIT 3 OFFSET 2", r#"SELECT t1."id" FROM "orders" t1 LIMIT 5"#),
        ("SELECT note FROM orders ORDER BY note LIMIT 3", r#"ORDER BY t1."note" COLLATE "C" LIMIT 3"#),
        (
            "SELECT customer, avg(total) FROM orders GROUP BY 1",
            r#"SUM(t1."total"), COUNT(t1."total") FROM "orders" t1 GROUP BY t1."customer""#,
        ),
        ("SELECT name FROM orders o JOIN customer c ON c.id = o.customer", r#"FROM "orders" t1 JOIN "customer" t2 ON"#),
        (
            "SELECT id FROM vip WHERE name = 'ann'",
            "WHERE ((t1.`name` = ?) AND (CAST(CONVERT(t1.`name` USING utf8mb4) AS BINARY) =",
        ),
        ("SELECT id FROM orders WHERE upper(note) = 'N1'", r#"FROM "orders" t1; the node checks 1 filter(s)"#),
    ] {
        let plan = explain(&client, sql);
        assert!(plan.contains(remote), "{sql}:\n{plan}");
    }
}

#[test]
fn a_join_across_sources_sends_the_keys_of_its_small_side() {
    let node = Node::start();
    let client = shop(&node);
    for join in ["orders o JOIN vip v ON v.id = o.customer", "vip v JOIN orders o ON v.id = o.customer"] {
        let sql = format!("SELECT count(*) FROM {join}");
        assert_eq!(lines(&client, &sql), ["40"]);
        let plan = explain(&client, &format!("ANALYZE {sql}"));
        assert!(plan.contains(r#"WHERE (t1."customer" IN ($1::bigint, $2::bigint))"#), "{plan}");
    }
}

#[test]
fn a_value_that_a_database_would_refuse_is_compared_on_the_node() {
    let node = Node::start();
    let client = shop(&node);
    for (note, count) in [("n1", "999"), ("n\0", "1000"), ("n2", "999")] {
        let rows =
            query(&client, "SELECT count(*) FROM orders WHERE note <> ? AND id IN (id)", &[note.into()]).unwrap();
        assert_eq!(rows[0][0].as_deref(), Some(count));
    }
}

#[test]
fn of_a_long_list_each_source_is_sent_the_keys_that_it_may_hold() {
    let node = Node::start();
    let store = Store::new(Engine::Postgres, &node, "");
    store.run(
        "CREATE TABLE low AS SELECT k, 'n' || k s FROM generate_series(0, 99) k;
         CREATE TABLE mid AS SELECT k, 'n' || k s FROM generate_series(100, 199) k;",
    );
    for hundreds in 2..10 {
        let rows = String::from_iter((hundreds * 100..hundreds * 100 + 100).map(|k| format!("{k},n{k}\n")));
        node.file(&format!("in/{hundreds}.csv"), format!("k,s\n{rows}"));
    }
    let table = "[tables.t]\ncolumns = 'k INT, s TEXT'\nkey = 'k'\nsources = [{ path = 'in/*.csv', range = { from = 200 } },
        { connection = 'db', table = 'low', range = [0, 100] }, { connection = 'db', table = 'mid', range = [100, 200] }]";
    let client = deploy(&node, &(store.connection("db") + table));
    let list = |item: fn(i64) -> String| Vec::from_iter((0..300).map(|n| item(n * 25))).join(", ");
    let (numbers, texts) = (list(|k| k.to_string()), list(|k| format!("'n{k}'")));
    for (test, count) in [
        (format!("k IN ({numbers})"), "40"),
        (format!("k IN ({numbers}, 9000000000, NULL) OR s = 'n1'"), "41"),
        (format!("k NOT IN ({numbers})"), "960"),
        (format!("k NOT IN ({})", list(|k| (k + 500).to_string())), "980"),
        (format!("k NOT IN ({numbers}, NULL)"), "0"),
        (format!("k + 1 IN ({numbers})"), "40"),
        (format!("s IN ({texts})"), "40"),
    ] {
        assert_eq!(lines(&client, &format!("SELECT count(*) FROM t WHERE {test}")), [count], "{test}");
    }
    let plan = explain(&client, &format!("SELECT s FROM t WHERE k IN ({numbers})"));
    assert!(plan.contains("$4::bigint") && !plan.contains("$5::bigint"), "{plan}");
    let sql = format!("SELECT min(k), count(*) FROM t WHERE k IN ({})", list(|_| "?".into()));
    for first in [0, 1, 2] {
        let values = Vec::from_iter((0..300i64).map(|n| (n * 25 + first).into()));
        assert_eq!(query(&client, &sql, &values).unwrap(), [[Some(first.to_string()), Some("40".into())]]);
    }
}
