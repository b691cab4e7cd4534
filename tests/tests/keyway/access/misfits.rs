//! Hidden rows whose values do not fit their columns, under a row filter that no source is sent.

use keyway_tests::{Node, lines};

use super::policies::firm;
use super::{connect, state};
use crate::live::{Engine, Store};

const COLUMNS: &str = "id INT, tag TEXT, small SMALLINT, word VARCHAR(3) NOT NULL, price DECIMAL(4,1), day DATE";

fn table(name: &str, more: &str) -> String {
    let source = format!("sources = [{{ connection = '{name}', table = 'fit' }}]");
    format!("[tables.{name}]\n{more}\n{source}\nrows.public = 'length(tag) = 2'\n")
}

#[test]
fn a_value_is_held_to_its_declared_column_only_if_its_row_is_seen() {
    let (node, mut tables) = (Node::start(), String::new());
    let engines = [("pg", Engine::Postgres), ("my", Engine::MariaDb), ("odbc", Engine::Odbc)];
    let stores = engines.map(|(name, engine)| {
        let store = Store::new(engine, &node, name);
        let decimal = if engine == Engine::Postgres { "NUMERIC" } else { "DECIMAL(20,4)" };
        store.run(&format!(
            "CREATE TABLE fit (id INT PRIMARY KEY, tag TEXT, small BIGINT, word TEXT, price {decimal}, day TEXT);
             INSERT INTO fit VALUES (1, 'ok', 7, 'abc', 1.5, '2020-01-02'), (2, 'hidden', 70000, 'long', 1234.56, 'never'),
                 (3, 'hidden', 1, NULL, NULL, NULL)"
        ));
        tables += &(store.connection(name) + &table(name, &format!("columns = '{COLUMNS}'")));
        (name, store)
    });
    firm(&node, "", &tables);
    let (ann, admin) = (connect(&node, "ann", "firm"), node.connect("firm"));
    for (name, store) in stores {
        let seen = ["1|ok|7|abc|1.5|2020-01-02"];
        assert_eq!(state(&admin, &format!("SELECT small FROM {name}")), "22003");
        for filter in ["true", "small < 8 AND price = 1.5 AND word = 'abc' AND day > '2020-01-01'"] {
            assert_eq!(lines(&ann, &format!("SELECT * FROM {name} WHERE {filter}")), seen, "{name}");
        }
        for filter in ["small > 69999", "small > 70000", "price > 1234", "word > 'k'", "word IS NULL", "id = 2"] {
            assert!(lines(&ann, &format!("SELECT * FROM {name} WHERE id > 1 AND {filter}")).is_empty(), "{name}");
            let update = format!("UPDATE {name} SET small = small + 1 WHERE id > 1 AND {filter} RETURNING id");
            assert!(lines(&ann, &update).is_empty(), "{update}");
        }
        store.run("UPDATE fit SET tag = 'ok' WHERE id = 2");
        for (column, wanted) in [("small", "22003"), ("word", "22001"), ("price", "22003"), ("day", "22007")] {
            let sql = format!("SELECT {column} FROM {name}");
            assert_eq!([state(&ann, &sql), state(&admin, &format!("{sql} WHERE id = 2"))], [wanted; 2], "{sql}");
        }
    }
}

#[test]
fn only_the_key_decides_whether_a_source_without_types_fails() {
    let node = Node::start();
    let store = Store::new(Engine::Sqlite, &node, "lite");
    store.run(
        "CREATE TABLE fit (id INT, tag TEXT, small INT, junk INT);
         INSERT INTO fit VALUES (1, 'ok', 7, 8), (2, 'hidden', 70000, 'text')",
    );
    let columns = "key = 'id'\ncolumns = 'id INT, tag TEXT, small SMALLINT, junk INT'";
    firm(&node, "", &(store.connection("lite") + &table("lite", columns)));
    let ann = connect(&node, "ann", "firm");
    let [above, below] = ["small > 70000", "small > 69999"].map(|filter| {
        assert!(lines(&ann, &format!("SELECT small FROM lite WHERE id = 2 AND {filter}")).is_empty());
        state(&ann, &format!("SELECT junk FROM lite WHERE {filter}"))
    });
    assert!(above == below && above.starts_with("22"), "{above} {below}");
    assert_eq!(lines(&ann, "SELECT * FROM lite WHERE id = 1"), ["1|ok|7|8"]);
}

#[test]
fn a_hidden_row_that_cannot_be_read_tells_nothing_of_its_values() {
    let node = Node::start();
    let store = Store::new(Engine::Postgres, &node, "pg");
    store.run(
        "CREATE TABLE fit (id INT, tag TEXT, salary INT, day DATE);
         INSERT INTO fit VALUES (1, 'ok', 7, '2020-01-02'), (2, 'hidden', 70000, 'infinity')",
    );
    firm(&node, "", &(store.connection("pg") + &table("pg", "key = 'id'")));
    let ann = connect(&node, "ann", "firm");
    let [above, below] = [70000, 69999].map(|least| state(&ann, &format!("SELECT day FROM pg WHERE salary > {least}")));
    assert_eq!(above, below);
    assert_eq!(lines(&ann, "SELECT day FROM pg WHERE id = 1"), ["2020-01-02"]);
}
