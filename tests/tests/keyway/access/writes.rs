//! Writes under a policy.

use keyway_tests::{Node, lines, query};

use super::policies::{COLUMNS, database, firm, policy};
use super::{connect, refuses};
use crate::live::{Engine, fails};

#[test]
fn a_write_meets_only_the_rows_and_values_that_its_user_sees() {
    for engine in [Engine::Postgres, Engine::Sqlite] {
        let node = Node::start();
        let store = database(engine, &node, "db");
        let table =
            format!("[tables.person]\ncolumns = '{COLUMNS}'\nsources = [{{ connection = 'db', table = 'person' }}]\n");
        firm(&node, "", &(store.connection("db") + &table + &policy("person")));
        let (ann, admin) = (connect(&node, "ann", "firm"), node.connect("firm"));
        let hidden = || lines(&admin, "SELECT * FROM person WHERE region <> 'north' AND owner <> 'ann' ORDER BY id");
        let (before, conflict) = (hidden(), "'north', 'x', 'c', 1, '1') ON CONFLICT (id) DO UPDATE SET");
        for (sql, wanted) in [
            ("UPDATE person SET n = n + 1 WHERE id IN (2, 4) RETURNING id, card, n", &["4|*4|6"][..]),
            (
                "UPDATE person SET code = '7' WHERE 100 / n = 100 AND n * 2 > 1 AND id > 0 RETURNING *",
                &["1|south|ann|*1|1|7"],
            ),
            (
                "UPDATE person p SET n = v.n FROM (VALUES (2, 5), (8, 5)) v(id, n) WHERE p.id = v.id RETURNING id",
                &["8"],
            ),
            ("DELETE FROM person WHERE CAST(code AS INT) = 12 RETURNING card || '!'", &["*2!"]),
            ("INSERT INTO person VALUES (50, 'north', 'x', 'NEW7', 1, '1') RETURNING card", &["*7"]),
            (&format!("INSERT INTO person VALUES (4, {conflict} card = excluded.card RETURNING card"), &["*c"]),
        ] {
            assert_eq!(lines(&ann, sql), wanted, "{engine:?}: {sql}");
        }
        for sql in [
            "INSERT INTO person VALUES (51, 'west', 'eve', 'c', 1, '1')",
            "INSERT INTO person (id, card) VALUES (51, 'c')",
            "INSERT INTO person SELECT id + 100, 'west', 'x', card, n, code FROM person",
            &format!("INSERT INTO person VALUES (2, {conflict} n = 1 / person.n"),
            &format!("INSERT INTO person VALUES (4, {conflict} code = person.card"),
            "UPDATE person SET region = 'west' WHERE id = 4",
            "UPDATE person SET code = card",
            "UPDATE person AS excluded SET code = excluded.card",
            "UPDATE person SET code = CAST(\"keyway row\" AS TEXT) FROM (VALUES (1)) v",
            "DELETE FROM person WHERE card LIKE 'SECRET1%'",
            "DELETE FROM person p WHERE EXISTS (SELECT 1 WHERE p.card = 'SECRET1')",
            "UPDATE person p SET code = (SELECT CAST(a AS TEXT) FROM (SELECT p.*) s(a))",
            "UPDATE person SET code = CAST(a AS TEXT) FROM LATERAL (SELECT firm.person.*) s(a)",
            "DELETE FROM person p WHERE EXISTS (SELECT 1 FROM (SELECT P.*) s(a, b, c, d) WHERE d = 'SECRET1')",
            "TRUNCATE person",
        ] {
            refuses(&ann, sql);
        }
        let taken = query(&ann, "INSERT INTO person VALUES (2, 'north', 'x', 'c', 1, '1')", &[]).unwrap_err();
        assert_eq!(taken.state().as_str(), "23505");
        assert_eq!(ann.query("DELETE FROM person", &[]).unwrap().update_count(), Some(20));
        assert_eq!((hidden(), lines(&admin, "SELECT count(*) FROM person")), (before, vec!["20".into()]));
    }
}

#[test]
fn a_wildcard_in_a_write_is_the_tables_columns_and_no_more() {
    let node = Node::start();
    let store = database(Engine::Sqlite, &node, "db");
    let table = "[tables.person]\nsources = [{ connection = 'db', table = 'person' }]\nrows.north = 'id < 9'";
    firm(&node, "", &(store.connection("db") + table));
    for client in [connect(&node, "ann", "firm"), node.connect("firm")] {
        for sql in [
            "UPDATE person p SET code = (SELECT a || c FROM (SELECT p.*) s(a, b, c)) WHERE id = 4",
            "UPDATE person p SET code = a || c FROM LATERAL (SELECT p.*) s(a, b, c) WHERE p.id = 4",
        ] {
            assert_eq!(lines(&client, &format!("{sql} RETURNING code")), ["4bob"], "{sql}");
        }
        let seventh = "UPDATE person p SET code = (SELECT g FROM (SELECT p.*) s(a, b, c, d, e, f, g))";
        fails(&client, seventh, "42P10", &[]);
    }
}
