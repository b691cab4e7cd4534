//! Sources as people write them.

use keyway_tests::{Node, lines};

use super::{Engine, Store, deploy, explain, fails, refusal, sorted};

#[test]
fn a_querys_columns_need_no_names_of_their_own() {
    let node = Node::start();
    for engine in [Engine::Postgres, Engine::MariaDb, Engine::Sqlite, Engine::Odbc] {
        let store = Store::new(engine, &node, "own");
        store.run("CREATE TABLE t1 (id int); INSERT INTO t1 VALUES (1), (2);");
        let table = |name: &str, query: &str| {
            let source = format!("connection = 'db', query = \"{query}\", match = 'position'");
            format!("[tables.{name}]\ncolumns = 'a INT, b INT'\nsources = [{{ {source} }}]\n")
        };
        let pairs = "SELECT x.id, y.id FROM t1 x JOIN t1 y ON x.id < y.id";
        let long = format!("SELECT min(id), max(id){} FROM t1; -- A comment; another", " + 0".repeat(20));
        let client = deploy(&node, &(store.connection("db") + &table("pairs", pairs) + &table("long", &long)));
        for table in ["pairs", "long"] {
            assert_eq!(lines(&client, &format!("SELECT * FROM {table} WHERE b = 2")), ["1|2"], "{engine:?}");
        }
        let undeclared = format!("[tables.t]\nsources = [{{ connection = 'db', query = '{pairs}' }}]");
        assert!(refusal(&node, &(store.connection("db") + &undeclared)).contains("several columns are named \"id\""));
    }
}

#[test]
fn a_file_that_two_sources_match_is_not_read_twice() {
    let node = Node::start();
    node.file("in/a1.csv", "k,n\n1,10\n");
    node.file("in/b2.csv", "k,n\n2,20\n");
    let table = |sources| format!("[tables.t]\ncolumns = 'k INT'\nsources = [{sources}]");
    assert!(refusal(&node, &table("'in/*.csv', './in/a1.csv'")).contains("a1.csv would be read twice"));
    let client = deploy(&node, &table("'in/a*.csv', 'in/*2.csv', { path = 'in/a1.csv', map = { k = 'n' } }"));
    assert_eq!(sorted(&client, "SELECT k FROM t"), ["1", "10", "2"]);
    let both = node.file("in/a2.csv", "k,n\n3,30\n");
    fails(&client, "SELECT k FROM t", "F0000", &["a2.csv would be read twice", "in/a*.csv", "in/*2.csv"]);
    std::fs::remove_file(both).unwrap();
    assert_eq!(lines(&client, "SELECT count(*) FROM t"), ["3"]);
}

#[test]
fn explain_withholds_a_query_that_mentions_a_password() {
    let node = Node::start();
    let query = "SELECT length('host=db password=hunter2') AS n";
    let table = format!("[tables.t]\nsources = [{{ connection = 'db', query = \"{query}\" }}]");
    let client = deploy(&node, &(Store::new(Engine::Sqlite, &node, "own").connection("db") + &table));
    let plan = explain(&client, "SELECT n FROM t");
    assert!(plan.contains("FROM (withheld) t1") && !plan.contains("hunter2"), "{plan}");
}

#[test]
fn an_error_advises_no_option_that_would_not_help() {
    let node = Node::start();
    let store = Store::new(Engine::Sqlite, &node, "own");
    store.run("CREATE TABLE t (n text, d text); INSERT INTO t VALUES ('NA', '31/01/2024')");
    node.file("a.csv", "n\n1.5\n");
    let tables = "[tables.t]\ncolumns = 'n INT, d DATE'\nsources = [{ connection = 'db', table = 't' }]
        [tables.a]\ncolumns = 'n INT'\nsources = ['a.csv']";
    let client = deploy(&node, &(store.connection("db") + tables));
    for (sql, state, value) in
        [("n FROM t", "22P02", "NA"), ("d FROM t", "22007", "31/01"), ("n FROM a", "22P02", "1.5")]
    {
        let error = fails(&client, &format!("SELECT {sql}"), state, &[value]);
        assert!(!error.message().contains("set "), "{error}");
    }
}
