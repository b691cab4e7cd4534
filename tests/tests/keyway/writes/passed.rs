//! Changes that `dblink` and source lists pass to a database.

use super::*;
use crate::operations::logs::log;

/// With the connections `db`, which is also the source list `all`, and `ro`, which is read-only.
fn site(engine: Engine) -> (Node, Store, Client) {
    let node = Node::start();
    let store = Store::new(engine, &node, "db");
    store.run("CREATE TABLE log (id INT PRIMARY KEY)");
    let connections =
        format!("{}source_lists = ['all']\n{}read_only = true\n", store.connection("db"), store.connection("ro"));
    let client = deploy(&node, &(connections + "[tables.log]\nsources = [{ connection = 'db', table = 'log' }]"));
    (node, store, client)
}

fn call(connection: &str, sql: &str) -> String {
    format!("SELECT * FROM dblink('{connection}', '{}')", sql.replace('\'', "''"))
}

#[test]
fn a_failure_after_a_change_leaves_its_outcome_open() {
    on_each(|engine| {
        let (node, _store, client) = site(engine);
        let insert = |id: u32| format!("dblink('db', 'INSERT INTO log VALUES ({id})')");
        let slow = match engine {
            Engine::Postgres | Engine::Odbc => "COMMIT; SELECT pg_sleep(600)",
            Engine::MariaDb => "SELECT sleep(600)",
            Engine::Sqlite => "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
        };
        let mut doubtful = vec![
            format!("SELECT 1 / (count - 1) FROM {}", insert(1)),
            format!("EXPLAIN ANALYZE SELECT 1 / (count - 1) FROM {}", insert(2)),
            format!("INSERT INTO log SELECT count FROM {}", insert(3)),
            format!("CREATE TABLE t AS SELECT 1 / (count - 1) n FROM {}", insert(4)),
            "SELECT 1 / (count - 1) FROM GaianQuery('INSERT INTO log VALUES (5)', '', 'SOURCELIST=all')".into(),
        ];
        if engine != Engine::Odbc {
            let commit = if engine == Engine::Postgres { "COMMIT;" } else { "" };
            doubtful.push(call("db", &format!("INSERT INTO log VALUES (6); {commit} INSERT INTO log VALUES (1)")));
        }
        doubtful.iter().for_each(|sql| drop(fails(&client, sql, "40003", &["may have taken effect"])));
        assert_eq!(lines(&client, "SELECT count(*) FROM log"), [doubtful.len().to_string()]);
        let stopped = format!("SELECT * FROM dblink('db', 'INSERT INTO log VALUES (7); {slow}', query_timeout => 1)");
        if engine != Engine::Odbc {
            fails(&client, &stopped, "40003", &["query_timeout"]);
            doubtful.push(stopped);
        }

        fails(&client, &format!("SELECT * FROM {}", insert(1)), "23505", &[]);
        fails(&client, "SELECT 1 / (id - 1) FROM dblink('db', 'SELECT id FROM log')", "22012", &[]);
        let outcomes = |name| log(&node, name, &["outcome", "sqlstate"]);
        assert_eq!(outcomes("audit/failures.log"), ["failed|23505", "failed|22012"]);
        let changes = [&outcomes("audit/changes.log")[1..], &outcomes("audit/writes.log")].concat();
        assert_eq!(changes, vec!["unknown|40003"; doubtful.len()]);
    });
}

#[test]
fn only_a_plain_query_is_passed_where_anything_is_read_only() {
    on_each(|engine| {
        let (node, store, client) = site(engine);
        store.run("INSERT INTO log VALUES (1), (2)");
        let wipe = match engine {
            Engine::Postgres | Engine::Odbc => "LANGUAGE sql AS 'DELETE FROM log; SELECT 1'",
            Engine::MariaDb => "RETURN NEXTVAL(numbers)",
            Engine::Sqlite => "",
        };
        if engine != Engine::Sqlite {
            store.run(&format!("CREATE SEQUENCE numbers; CREATE FUNCTION change_it() RETURNS INT {wipe}"));
        }
        let reading = node.connect("t");
        lines(&reading, "BEGIN READ ONLY");
        for (client, connection, read_only) in [(&reading, "db", false), (&client, "db", true), (&client, "ro", false)]
        {
            let ask = |sql: &str| {
                execute(client, Query { sql, read_only, ..Query::default() }).and_then(keyway_tests::collect)
            };
            for sql in [
                "DELETE FROM log",
                "/* SELECT */ DELETE FROM log RETURNING id",
                "SELECT 1; COMMIT; DELETE FROM log",
                "WITH gone AS (DELETE FROM log RETURNING id) SELECT * FROM gone",
                "EXPLAIN ANALYZE DELETE FROM log",
                "SELECT * INTO copy FROM log",
                "PRAGMA user_version = 7",
                "DROP TABLE log",
            ] {
                assert_eq!(ask(&call(connection, sql)).unwrap_err().state().as_str(), "25006", "{connection}: {sql}");
            }
            for sql in [
                "SELECT id FROM log WHERE 'delete;' <> 'into' -- ; update",
                "WITH w AS (SELECT id, replace('a', 'b', 'c') FROM log) SELECT id FROM w;",
            ] {
                assert_eq!(ask(&call(connection, sql)).unwrap().len(), 2, "{connection}: {sql}");
            }
            let split = format!(
                "SELECT * FROM dblink('{connection}', 'SELECT id FROM log', split_column => 'id', num_threads => 2)"
            );
            assert_eq!(ask(&split).unwrap().len(), 2);
            if engine != Engine::Sqlite {
                let refusal = ask(&call(connection, "SELECT change_it()")).unwrap_err().message().to_lowercase();
                assert!(refusal.replace('-', " ").contains("read only"), "{refusal}");
            }
        }
        fails(&reading, "SELECT * FROM GaianQuery('DELETE FROM log', '', 'SOURCELIST=all')", "25006", &[]);
        fails(&reading, &format!("SELECT * FROM GaianQuery($${}$$)", call("db", "DELETE FROM log")), "25006", &[]);
        assert_eq!(ids(&client, "log"), "1 2");
        assert_eq!(lines(&client, &call("db", "DELETE FROM log")), ["2"]);
    });
}
