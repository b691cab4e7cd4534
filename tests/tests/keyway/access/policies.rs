//! Row filters and masks, on every route to a table.

use keyway::blocking::Client;
use keyway_tests::{Node, lines, normalized, query};
use serde_json::{Value, json};

use super::{add_users, connect, is_routed, refuses, request, run, state, warnings};
use crate::live::{Engine, Store};

pub(super) const COLUMNS: &str = "id INT NOT NULL, region TEXT, owner TEXT, card TEXT NOT NULL, n INT, code TEXT";

/// Those that `ann` does not see have an `n` of 0, or one that overflows, and a `code` that is no number.
pub(super) fn people() -> Vec<String> {
    let row = |id: i32| match id % 4 {
        0 => format!("{id},north,bob,SECRET{id},{},{id}", id + 1),
        1 => format!("{id},south,ann,SECRET{id},{id},{}", id % 3),
        2 => format!("{id},south,bob,SECRET{id},0,SECRET"),
        _ => format!("{id},west,eve,SECRET{id},2000000000,SECRET"),
    };
    (0..40).map(row).collect()
}

pub(super) fn csv(rows: &[String]) -> String {
    format!("id,region,owner,card,n,code\n{}\n", rows.join("\n"))
}

pub(super) fn policy(table: &str) -> String {
    format!(
        "[tables.{table}.rows]\nnorth = \"region = 'north'\"\npublic = 'owner = current_user'\nauditor = 'true'\n\
         [tables.{table}.masks]\ncard = {{ value = \"'*' || right(card, 1)\", except = 'auditor' }}\n"
    )
}

/// A database with the table `person`, as the connection `name`.
pub(super) fn database(engine: Engine, node: &Node, name: &str) -> Store {
    let store = Store::new(engine, node, name);
    let values = Vec::from_iter(people().iter().map(|row| format!("('{}')", row.replace(',', "','")))).join(", ");
    store.run(&format!("CREATE TABLE person ({COLUMNS}, PRIMARY KEY (id)); INSERT INTO person VALUES {values}"));
    store
}

/// What `ann` is to see, for an administrator to ask.
const SEEN: &str = "(SELECT id, region, owner, '*' || right(card, 1) AS card, n, code FROM plain \
                    WHERE id % 4 < 2 OFFSET 0)";

const QUERIES: &[&str] = &[
    "SELECT * FROM $ t",
    "SELECT count(*) FROM $ t",
    "SELECT card FROM $ t",
    "SELECT id, n FROM $ t WHERE id = 4",
    "SELECT id, n FROM $ t WHERE id = 2",
    "SELECT * FROM $ t WHERE id IN (1, 2, 3, 4)",
    "SELECT id FROM $ t WHERE card = 'SECRET4' OR card LIKE 'S%'",
    "SELECT id FROM $ t WHERE card = '*4'",
    "SELECT id FROM $ t WHERE card > '*5' AND id < 20 AND region = 'north'",
    "SELECT id FROM $ t WHERE 100 / n > 3",
    "SELECT id FROM $ t WHERE id = 2 AND 100 / n > 3",
    "SELECT id FROM $ t WHERE n * 2 > 10 AND n + n < 50",
    "SELECT count(*) FROM $ t WHERE CAST(code AS INT) = 1",
    "SELECT sum(n * 2), max(card), min(CAST(code AS INT)) FROM $ t",
    "SELECT card, count(*) FROM $ t GROUP BY card HAVING max(100 / n) > 2",
    "SELECT id, card FROM $ t ORDER BY card DESC, id LIMIT 3",
    "SELECT id FROM $ t ORDER BY n * 2 DESC, id LIMIT 3",
    "SELECT count(*) FROM (SELECT * FROM $ t LIMIT 15) x",
    "SELECT * FROM (SELECT n * 2 AS twice FROM $ t) x WHERE twice > 60",
    "SELECT a.id, b.id FROM $ a JOIN $ b ON a.card = b.card AND a.id < 5",
    "SELECT a.id, b.id FROM $ a LEFT JOIN $ b ON a.id = b.n * 2",
    "SELECT t.id FROM (VALUES ('SECRET4'), ('*8')) v(card) JOIN $ t USING (card)",
    "SELECT v.id FROM (VALUES (2), (4)) v(id) WHERE EXISTS (SELECT 1 FROM $ t WHERE t.id = v.id AND 9 / t.n > 0)",
    "SELECT hundred(n) FROM $ t WHERE hundred(n) > 20",
];

/// `from` stands for the table. Each query runs twice, the second time from the cache.
#[track_caller]
pub(super) fn sees_as_ann(ann: &Client, admin: &Client, from: &str, queries: &[&str]) {
    for sql in queries {
        let rows = |client, from| query(client, &sql.replace('$', from), &[]).map(|rows| normalized(rows, false));
        let wanted = rows(admin, SEEN).unwrap();
        (0..2).for_each(|_| assert_eq!(rows(ann, from).as_ref(), Ok(&wanted), "{sql} of {from}"));
    }
}

#[track_caller]
pub(super) fn sees_all_as_ann(ann: &Client, admin: &Client, from: &str) {
    sees_as_ann(ann, admin, from, QUERIES);
}

/// Deploys the tablespace `firm`, with the table `plain` and more, and makes `ann` its reader.
pub(super) fn firm(node: &Node, settings: &str, more: &str) {
    node.file("people.csv", csv(&people()));
    let plain = format!("[tables.plain]\ncolumns = '{COLUMNS}'\nfrom = 'people.csv'\n");
    let function = "[functions]\nhundred = '(n INT) RETURNS INT RETURN 100 / n'\n";
    node.deploy(&node.file("firm.toml", format!("name = 'firm'\npartitions = 4\n{settings}\n{function}{plain}{more}")));
    let admin = node.connect("");
    if state(&admin, "CREATE ROLE north") == super::ALLOWED {
        add_users(&admin, &["ann"]);
        run(&admin, "GRANT north TO ann; GRANT WRITE ON TABLESPACE firm TO ann");
    }
}

pub(super) fn deployed(table: &str, key: &str) -> String {
    format!(
        "[tables.{table}]\ncolumns = '{COLUMNS}'\nkey = ['{key}']\nindexes = ['card']\nfrom = 'people.csv'\n{}",
        policy(table)
    )
}

#[test]
fn a_deployed_table_shows_the_same_by_every_route() {
    let node = Node::start();
    let tables = deployed("person", "id") + &deployed("by_card", "card") + "[views]\nshown = 'SELECT * FROM person'\n";
    firm(&node, "public = true", &tables);
    let (ann, admin) = (connect(&node, "ann", "firm"), node.connect("firm"));
    ["person", "by_card"].iter().for_each(|from| sees_all_as_ann(&ann, &admin, from));
    let others = ["shown", "person_0", "GaianTable('person')", "GaianQuery('SELECT * FROM person')"];
    let whole = ["(SELECT id, region, owner, card, n, code FROM person_P)", "GaianTable('person', 'maxSourceRows=20')"];
    let few = [QUERIES[0], QUERIES[6], QUERIES[9]];
    others.iter().chain(&whole).for_each(|from| sees_as_ann(&ann, &admin, from, &few));

    assert_eq!(lines(&ann, "key=4; SELECT card FROM person"), ["*4"]);
    assert!(lines(&ann, "key=2; SELECT card FROM person").is_empty());
    let in_partition = |number| lines(&ann, &format!("partition={number}; SELECT id FROM person")).len();
    assert_eq!((0..4).map(in_partition).sum::<usize>(), 20);
    assert_eq!(lines(&ann, "SELECT gdbx_count FROM person_X"), ["20"]);
    assert_eq!(lines(&ann, "EXPLAIN ROUTE SELECT * FROM person WHERE id = 4 AND 1 / n > 0").len(), 1, "it prunes");
    for sql in [
        "key='SECRET4'; SELECT count(*) FROM by_card t",
        "partition=1; SELECT count(*) FROM by_card t",
        "EXPLAIN ROUTE SELECT * FROM by_card",
        "EXPLAIN SELECT * FROM shown",
        "EXPLAIN ANALYZE SELECT * FROM person_P",
    ] {
        refuses(&ann, sql);
    }
    let counts = "SELECT table_name, row_count FROM information_schema.tables WHERE table_name LIKE 'p%' ORDER BY 1";
    assert_eq!(lines(&ann, counts), ["person|NULL", "plain|40"]);
    let widths = "SELECT count(character_maximum_length) FROM information_schema.columns WHERE table_name = 'person'";
    assert_eq!([lines(&ann, widths), lines(&admin, widths)], [["0"], ["4"]]);
    assert!(ann.query("SELECT * FROM person", &[]).unwrap().columns().iter().all(|column| column.width.is_none()));
    let policies = "SELECT count(*) FROM information_schema.policies";
    assert_eq!([lines(&ann, policies), lines(&admin, policies)], [["0"], ["8"]]);

    let splout = |key: i32| {
        let path = format!("/api/query/firm?key={key}&sql=SELECT+card+FROM+person");
        serde_json::from_str::<Value>(&request(&node, Some(("ann", "ann")), "GET", &path, "").1).unwrap()["result"]
            .take()
    };
    assert_eq!([splout(4), splout(2)], [json!([{ "card": "*4" }]), json!([])]);
    assert_eq!(lines(&Client::connect(&node.url("firm")).unwrap(), "SELECT count(*) FROM person"), ["0"]);

    let look = || lines(&ann, "SELECT card FROM person WHERE id = 2");
    assert!(look().is_empty());
    run(&admin, "CREATE ROLE auditor; GRANT auditor TO ann");
    assert_eq!(look(), ["SECRET2"]);
    run(&admin, "DROP ROLE auditor");
    assert!(look().is_empty());
    assert!(warnings(&admin, "CREATE USER Auditor").contains("firm.person"));
    assert_eq!(warnings(&admin, "CREATE USER clerk"), "");
}

#[test]
fn range_bounds_stay_hidden_and_a_new_policy_holds_in_an_open_transaction() {
    let node = Node::start();
    let open = format!("[tables.person]\ncolumns = '{COLUMNS}'\nkey = ['id']\nfrom = 'people.csv'\n");
    firm(&node, "scheme = 'range'", &open);
    let (ann, sql) = (connect(&node, "ann", "firm"), "SELECT card FROM person WHERE id = 4");
    run(&ann, "BEGIN");
    assert_eq!([lines(&ann, sql), lines(&ann, sql)], [["SECRET4"]; 2]);
    assert!(is_routed(&ann, sql));
    firm(&node, "scheme = 'range'", &(open.clone() + &policy("person")));
    assert_eq!(lines(&ann, sql), ["*4"]);

    let ann = connect(&node, "ann", "firm");
    assert!(!is_routed(&ann, sql));
    refuses(&ann, &format!("EXPLAIN ROUTE {sql}"));
    let mut rows = ann.query(sql, &[]).unwrap();
    while rows.next_row().unwrap().is_some() {}
    assert!(rows.summary().unwrap().partitions.is_empty());

    for (mistake, words) in [
        ("rows.north = 'regoin = 1'", "regoin"),
        ("rows.north = 'random() < 0.5'", "random"),
        ("masks.cart = 'NULL'", "card"),
        ("masks.n = 'region'", "line 6"),
    ] {
        let file = node.file("bad.toml", format!("name = 'firm'\n{open}{mistake}"));
        let refusal = String::from_utf8(node.administer(&["deploy", &file.to_string_lossy()]).stderr).unwrap();
        assert!(refusal.contains(words), "{mistake}: {refusal}");
    }
}

#[test]
fn no_source_tries_a_users_expression_on_a_hidden_row() {
    let node = Node::start();
    let stores =
        [("pg", Engine::Postgres), ("lite", Engine::Sqlite)].map(|(name, it)| (name, database(it, &node, name)));
    let live = |name: &str, sources: &str| {
        format!("[tables.{name}]\ncolumns = '{COLUMNS}'\nkey = ['id']\nsources = [{sources}]\n{}", policy(name))
    };
    let mut tables = live("files", "'people.csv'") + &live("held", "{ path = 'people.csv', memory = true }");
    for (name, store) in &stores {
        tables += &(store.connection(name) + &live(name, &format!("{{ connection = '{name}', table = 'person' }}")));
    }
    let broken = node.file("broken.csv", csv(&["1,west,eve,x,1,x".into()]));
    firm(&node, "", &(tables + &live("broken", "'broken.csv'")));
    let (ann, admin) = (connect(&node, "ann", "firm"), node.connect("firm"));
    ["pg", "lite", "files", "held"].iter().for_each(|from| sees_all_as_ann(&ann, &admin, from));
    sees_as_ann(&ann, &admin, "GaianTable('pg', 'maxSourceRows=20')", &[QUERIES[0], QUERIES[9]]);
    assert_eq!(lines(&ann, "key=4; SELECT card, gdb_leaf FROM pg_P"), ["*4|(withheld)"]);
    assert!(lines(&ann, "key=2; SELECT card FROM pg").is_empty());
    assert_eq!(lines(&ann, "SELECT gdbx_count FROM lite_X"), ["20"]);
    for explain in ["EXPLAIN", "EXPLAIN ROUTE", "EXPLAIN ANALYZE"] {
        refuses(&ann, &format!("{explain} SELECT * FROM pg"));
    }

    std::fs::write(broken, csv(&["1,west,eve,x,SECRET,x".into()])).unwrap();
    let [told, withheld] = [&admin, &ann].map(|client| query(client, "SELECT * FROM broken", &[]).unwrap_err());
    assert!(told.to_string().contains("SECRET") && !withheld.to_string().contains("SECRET"), "{told}\n{withheld}");
}

#[test]
fn a_policy_on_the_key_prunes_sources() {
    let node = Node::start();
    let source = |region| format!("{{ path = '{region}.csv', constants = {{ region = '{region}' }} }}");
    let [_, south] = ["north", "south"].map(|region| node.file(&format!("{region}.csv"), "id\n1\n"));
    let sources = format!("sources = [{}, {}]", source("north"), source("south"));
    let rows = "rows.north = \"region = 'north' AND now() > '2020-01-01'\"";
    firm(&node, "", &format!("[tables.site]\ncolumns = 'id INT, region TEXT'\n{sources}\n{rows}\n"));
    std::fs::remove_file(south).unwrap();
    assert_eq!(lines(&connect(&node, "ann", "firm"), "SELECT * FROM site"), ["1|north"]);
    assert!(query(&node.connect("firm"), "SELECT * FROM site", &[]).is_err());
}

#[test]
fn no_error_or_warning_quotes_a_true_value_or_names_a_source() {
    let node = Node::start();
    let table = |name, more| format!("[tables.{name}]\ncolumns = '{COLUMNS}'\n{more}\n");
    let lost = node.file("SECRET.csv", csv(&people()));
    let tables = [
        table("by_rows", "from = 'people.csv'\nrows.north = 'CAST(code AS INT) > 0'"),
        table("by_mask", "from = 'people.csv'\nmasks.card = 'CAST(CAST(card AS INT) / 100 AS TEXT)'"),
        table("lost", "sources = ['SECRET.csv']\nmasks.card = 'NULL'"),
    ];
    firm(&node, "", &tables.concat());
    std::fs::remove_file(lost).unwrap();
    run(&node.connect("firm"), "CREATE TABLE copy (card TEXT)");
    let ann = connect(&node, "ann", "firm");
    for table in ["by_rows", "by_mask", "lost"] {
        for sql in
            ["SELECT card FROM $", "SELECT max(card) FROM GaianTable('$') t", "INSERT INTO copy SELECT card FROM $"]
        {
            let error = query(&ann, &sql.replace('$', table), &[]).unwrap_err().to_string();
            assert!(error.contains("policy") && !error.contains("SECRET"), "{sql} of {table}: {error}");
        }
    }
    let lenient = Client::connect(&format!("{}?user=ann&password=ann&partial=true", node.url("firm"))).unwrap();
    let told = warnings(&lenient, "SELECT * FROM lost") + &lines(&ann, "SELECT * FROM information_schema.gaps")[0];
    assert!(told.contains("lacks rows of lost") && !told.contains("SECRET"), "{told}");
}
