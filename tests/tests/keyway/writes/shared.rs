//! Sources that are one table, or lie in one database.

use super::*;

#[test]
fn no_row_is_updated_twice_and_no_connection_waits_for_another() {
    on_each(|engine| {
        let node = Node::start();
        let store = Store::new(engine, &node, "a");
        store.run(
            "CREATE TABLE s (id BIGINT PRIMARY KEY, x BIGINT, y BIGINT); CREATE TABLE other (id BIGINT PRIMARY KEY, x BIGINT);
             INSERT INTO s VALUES (1, 100, 200), (101, 0, 0); INSERT INTO other VALUES (101, 0)",
        );
        let respelled = match &store {
            Store::File(_) => "table = 'S', schema = 'main'".into(),
            Store::Server(database, Engine::MariaDb) => format!("table = 's', schema = '{}'", database.name),
            Store::Server(..) => "table = 's', schema = 'public'".into(),
        };
        let table = |name: &str, first: &str, second: &str| {
            let sources = format!("{{ name = 'one', {first} }}, {{ name = 'two', {second} }}");
            format!(
                "[tables.{name}]\ncolumns = 'id BIGINT, x BIGINT, k TEXT'\nkey = 'id'\nallow_missing = true\nsources = [{sources}]\n"
            )
        };
        let (s, low) = ("connection = 'a', table = 's'", "connection = 'a', table = 's', range = [0, 100]");
        let tagged = |tag: &str, more: &str| format!("{s}, constants = {{ k = '{tag}' }}{more}");
        let tables = [
            table("tagged", &tagged("a", ""), &tagged("b", "")),
            table("respelled", s, &format!("connection = 'a', {respelled}")),
            table("ranged", low, &format!("connection = 'a', {respelled}, range = [100, 200]")),
            table("unpivoted", &tagged("a", ""), &tagged("b", ", map = { x = 'y' }")),
            table("apart", s, "connection = 'a', table = 'other'"),
            table("linked", s, "connection = 'b', table = 's'"),
            table("beside", low, "connection = 'b', table = 'other', range = [100, 200]"),
        ];
        let client = deploy(&node, &(store.connection("a") + &store.connection("b") + &tables.concat()));
        let values = || lines(&client, "SELECT x FROM unpivoted WHERE id = 1 ORDER BY k");
        for name in ["tagged", "respelled", "ranged"] {
            for value in ["x + 10", "(SELECT x + 10)", "DEFAULT"] {
                fails(&client, &format!("UPDATE {name} SET x = {value}"), "0AK00", &["\"one\" and \"two\"", "twice"]);
            }
        }
        if engine != Engine::Odbc {
            for sql in ["UPDATE linked SET x = x + 10", "DELETE FROM linked", "TRUNCATE linked"] {
                fails(&client, sql, "0AK00", &["two connections"]);
            }
        }
        assert_eq!(values(), ["100", "200"]);

        for (rest, rows) in [
            ("tagged SET x = x + 1 WHERE k = 'a'", 1),
            ("ranged SET x = x + 1 WHERE true", 1),
            ("apart SET x = x + 1 WHERE true", 1),
        ] {
            assert_eq!(count(&client, &format!("UPDATE {rest} AND id = 1")), rows, "{rest}");
        }
        assert_eq!(values(), ["103", "200"]);
        assert_eq!(count(&client, "UPDATE unpivoted SET x = x + 1 WHERE id = 1"), 2);
        assert_eq!(values(), ["104", "201"]);
        assert_eq!(count(&client, "INSERT INTO ranged (id) VALUES (2), (102)"), 2);
        assert_eq!(count(&client, "DELETE FROM respelled WHERE id IN (2, 102)"), 2);
        for sql in ["INSERT INTO beside (id) VALUES (3), (103)", "DELETE FROM beside WHERE id IN (3, 103)"] {
            match engine {
                Engine::Sqlite => drop(fails(&client, sql, "0AK00", &["one SQLite file"])),
                _ => assert_eq!(count(&client, sql), 2),
            }
        }
    });
}
