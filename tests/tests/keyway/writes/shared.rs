//! Sources that are one table, or lie in one database.

use keyway_tests::databases::{Database, PASSWORD, USER};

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
        for sql in ["UPDATE linked SET x = x + 10", "DELETE FROM linked", "TRUNCATE linked"] {
            fails(&client, sql, "0AK00", &["two connections"]);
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

/// A live table for each pair of a connection's tables or views, named `FIRST_SECOND`. `k` tells the two apart.
fn pairs(connection: &str, names: &[&str]) -> String {
    let table = |name: &&str| {
        let source = |table| format!("{{ connection = 'a', table = '{table}', constants = {{ k = '{table}' }} }}");
        let sources = Vec::from_iter(name.split('_').map(source)).join(", ");
        format!("[tables.{name}]\ncolumns = 'id BIGINT, x BIGINT, k TEXT'\nsources = [{sources}]\n")
    };
    connection.to_owned() + &String::from_iter(names.iter().map(table))
}

fn mariadb_by_odbc(Database { port, name, .. }: &Database) -> String {
    let url =
        format!("Driver={{MariaDB Unicode}};Server=127.0.0.1;Port={port};Database={name};UID={USER};PWD={PASSWORD}");
    format!("[connections.a]\nurl = 'odbc:{url}'\n")
}

/// `low` and `high` have no row in common, until an update moves one.
fn create_views(store: &Store) {
    store.run(
        "CREATE TABLE s (id BIGINT PRIMARY KEY, x BIGINT); CREATE TABLE other (id BIGINT PRIMARY KEY, x BIGINT);
         INSERT INTO s VALUES (1, 95); INSERT INTO other VALUES (2, 0);
         CREATE VIEW low AS SELECT id, x FROM s WHERE x < 100; CREATE VIEW high AS SELECT id, x FROM s WHERE x >= 100;
         CREATE VIEW nested AS SELECT l.id, l.x FROM low l; CREATE VIEW apart AS SELECT l.id, l.x FROM other l",
    );
    if matches!(store, Store::File(_)) {
        for (view, table) in [("low", "s"), ("high", "s"), ("nested", "s"), ("apart", "other")] {
            let update = format!("UPDATE {table} SET x = new.x WHERE id = old.id");
            store.run(&format!("CREATE TRIGGER {view}_update INSTEAD OF UPDATE ON {view} BEGIN {update}; END"));
        }
    }
}

#[test]
fn no_row_is_updated_twice_through_views() {
    on_each(|engine| {
        let node = Node::start();
        let store = Store::new(engine, &node, "a");
        create_views(&store);
        let mut connections = vec![store.connection("a")];
        if let Store::Server(database, Engine::MariaDb) = &store {
            connections.push(mariadb_by_odbc(database));
        }
        for connection in connections {
            store.run("UPDATE s SET x = 95; UPDATE other SET x = 0");
            let shared = ["s_low", "low_s", "low_high", "nested_s", "nested_high"];
            let client = deploy(&node, &pairs(&connection, &[&shared[..], &["s_other", "nested_apart"]].concat()));
            for name in shared {
                fails(&client, &format!("UPDATE {name} SET x = x + 10"), "0AK00", &["show one table", "twice"]);
            }
            assert_eq!(sorted(&client, "SELECT x FROM s_other"), ["0", "95"]);
            assert_eq!(count(&client, "UPDATE nested_apart SET x = 1"), 2);
            assert_eq!(count(&client, "UPDATE s_low SET x = 2 WHERE k = 'low'"), 1);
            assert_eq!(sorted(&client, "SELECT x FROM s_other"), ["1", "2"]);
        }
    });
}

#[test]
fn a_view_that_cannot_be_read_may_show_any_table() {
    let node = Node::start();
    let (file, database) = (Store::new(Engine::Sqlite, &node, "a"), Database::mariadb());
    create_views(&file);
    file.run(&format!("DROP VIEW high; CREATE VIEW high AS SELECT id, /* {} */ x FROM s", "-".repeat(70_000)));
    let (name, server) = (&database.name, Store::Server(database.clone(), Engine::MariaDb));
    create_views(&server);
    server.run(&format!("CREATE USER {name} IDENTIFIED BY '{PASSWORD}'; GRANT SELECT, UPDATE ON {name}.* TO {name}"));
    for connection in [file.connection("a"), server.connection("a").replace(&format!("{USER}:"), &format!("{name}:"))] {
        let client = deploy(&node, &pairs(&connection, &["s_high", "high_s"]));
        for name in ["s_high", "high_s"] {
            fails(&client, &format!("UPDATE {name} SET x = 1"), "0AK00", &["cannot read", "twice"]);
        }
    }
}

#[test]
fn a_database_that_is_not_recognised_tells_its_tables_by_odbc() {
    let node = Node::start();
    let store = Store::new(Engine::Sqlite, &node, "a");
    create_views(&store);
    let connection = store.connection("a").replace("sqlite:", "odbc:Driver=SQLite3;Database=");
    let tables = pairs(&connection, &["low", "s_S", "s_other"]).replace("table = 'S'", "table = 'S', schema = 'main'");
    let client = deploy(&node, &tables);
    fails(&client, "UPDATE low SET x = 1", "0AK00", &["view", "`sqlite:`"]);
    fails(&client, "UPDATE s_s SET x = x + 1", "0AK00", &["are one table", "twice"]);
    assert_eq!(count(&client, "UPDATE s_other SET x = x + 1"), 2);
    assert_eq!(sorted(&client, "SELECT x FROM s_other"), ["1", "96"]);
}

#[test]
fn the_rows_that_a_view_of_sqlite_changes_are_counted() {
    let node = Node::start();
    let store = Store::new(Engine::Sqlite, &node, "a");
    create_views(&store);
    store.run(
        "CREATE TRIGGER added INSTEAD OF INSERT ON low BEGIN INSERT INTO s VALUES (new.id, new.x); END;
         CREATE TRIGGER removed INSTEAD OF DELETE ON low BEGIN DELETE FROM s WHERE id = old.id; END",
    );
    let client = deploy(&node, &pairs(&store.connection("a"), &["low", "high"]));
    assert_eq!(count(&client, "INSERT INTO low (id, x) VALUES (2, 0)"), 1);
    assert_eq!(count(&client, "INSERT INTO low (id, x) VALUES (3, 0), (4, 0), (5, 0)"), 3);
    assert_eq!(count(&client, "UPDATE low SET x = 1"), 5);
    assert_eq!(lines(&client, "DELETE FROM low RETURNING x"), ["1"; 5]);
    store.run("INSERT INTO s VALUES (1, 0), (2, 0)");
    assert_eq!(count(&client, "DELETE FROM low"), 2);
    store.run("INSERT INTO s VALUES (1, 0)");
    count(&client, "TRUNCATE low");
    assert_eq!(ids(&client, "low"), "");
    // `high` has a trigger only for updates.
    for sql in ["INSERT INTO high (id, x) VALUES (6, 100)", "DELETE FROM high"] {
        for returning in ["", " RETURNING id"] {
            let error = keyway_tests::query(&client, &format!("{sql}{returning}"), &[]).unwrap_err();
            assert!(error.message().contains("because it is a view"), "{error:?}");
        }
    }
}

#[test]
fn no_row_is_updated_through_both_a_parent_and_its_child() {
    for engine in [Engine::Postgres, Engine::Odbc] {
        let node = Node::start();
        let store = Store::new(engine, &node, "a");
        store.run(
            "CREATE TABLE whole (id BIGINT PRIMARY KEY, x BIGINT) PARTITION BY RANGE (id);
             CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (100);
             CREATE TABLE high PARTITION OF whole DEFAULT; INSERT INTO whole VALUES (1, 0), (101, 0)",
        );
        let client = deploy(&node, &pairs(&store.connection("a"), &["whole_low", "high_whole", "low_high"]));
        for name in ["whole_low", "high_whole"] {
            fails(&client, &format!("UPDATE {name} SET x = x + 1"), "0AK00", &["show one table", "twice"]);
        }
        assert_eq!(count(&client, "UPDATE low_high SET x = x + 1"), 2);
        assert_eq!(lines(&client, "SELECT x FROM low_high"), ["1", "1"]);
    }
}

#[test]
fn no_write_waits_for_a_lock_in_postgresql_for_ever() {
    for engine in [Engine::Postgres, Engine::Odbc] {
        let node = Node::start();
        let store = Store::new(engine, &node, "a");
        store.run("CREATE TABLE s (id BIGINT, x BIGINT DEFAULT extract(epoch FROM current_setting('lock_timeout')::interval))");
        let client = deploy(&node, &pairs(&store.connection("a"), &["s"]));
        assert_eq!(count(&client, "INSERT INTO s (id) VALUES (1), (2)"), 2);
        assert_eq!(lines(&client, "SELECT x FROM s"), ["50", "50"]);
    }
}

#[test]
fn a_table_that_cannot_roll_back_is_not_written_through_a_view_or_odbc() {
    let node = Node::start();
    let database = Database::mariadb();
    database.run("CREATE TABLE s (id BIGINT, x BIGINT) ENGINE = MyISAM; CREATE VIEW v AS SELECT * FROM s");
    for connection in [mariadb_by_odbc(&database), Store::Server(database, Engine::MariaDb).connection("a")] {
        let client = deploy(&node, &pairs(&connection, &["s", "v"]));
        for name in ["s", "v"] {
            fails(&client, &format!("INSERT INTO {name} (id) VALUES (1)"), "0AK00", &["MyISAM", "\"s\""]);
        }
    }
}
