//! Each statement means the same at every database.

use keyway::Type;
use keyway_tests::collect;

use super::*;

#[test]
fn inserts_go_to_their_owners_and_take_the_sources_defaults() {
    on_each(|engine| {
        let Shop { client, node: _node, .. } = Shop::new([engine; 2]);
        assert_eq!(count_with(&client, "INSERT INTO item (id, name) VALUES (?, ?)", &[1.into(), "it's".into()]), 1);
        let several = "INSERT INTO item VALUES (2, upper('b'), DEFAULT, 1.005, '2024-02-29'), (100, 'c', 1, -3, NULL), (3, 'd', NULL, NULL, NULL)";
        assert_eq!(count(&client, several), 3);
        assert_eq!(
            count(&client, "INSERT INTO item (name, id) SELECT name || '2', id + 200 FROM item WHERE id < 3"),
            2
        );
        assert_eq!(
            count(
                &client,
                "INSERT INTO item (id, name, due) VALUES ((SELECT max(id) + 1 FROM item), 'e', '2020-01-01')"
            ),
            1
        );
        assert_eq!([ids(&client, "low"), ids(&client, "high")], ["1 2 3", "100 201 202 203"]);
        assert_eq!(
            sorted(
                &client,
                "SELECT name, stock, coalesce(price, 0), coalesce(due::text, '-') FROM item WHERE id IN (1, 2, 100)"
            ),
            ["B|7|1.01|2024-02-29", "c|1|-3.00|-", "it's|7|0.00|-"]
        );
        let returning =
            "INSERT INTO item (id, name) VALUES (300, 'x'), (4, 'y'), (301, 'z') RETURNING id, stock + 1 AS more";
        assert_eq!(lines(&client, returning), ["300|8", "4|8", "301|8"]);
    });
}

#[test]
fn updates_and_deletes_find_the_rows_that_a_query_finds() {
    on_each(|engine| {
        let Shop { client, node: _node, .. } = Shop::new([engine; 2]);
        count(
            &client,
            "INSERT INTO item VALUES (1, 'Ann', 1, 1.50, '2020-01-01'), (2, 'bob', 2, 2.50, '2021-01-01'), (100, 'ann', 3, 10, NULL)",
        );
        for (sql, expected) in [
            ("UPDATE item SET stock = stock", 3),
            ("UPDATE item SET stock = stock + 10 WHERE name = 'ann'", 1),
            ("UPDATE item SET stock = 0 WHERE name = 'ann '", 0),
            ("UPDATE item i SET name = i.name || 'a' WHERE lower(name) = 'ann'", 2),
            ("UPDATE item SET price = price * 1.1 WHERE price < 9.5 AND due >= DATE '2021-01-01'", 1),
            ("UPDATE item SET stock = price, price = stock WHERE id = 1", 1),
            ("UPDATE item SET id = id + 50, stock = DEFAULT WHERE id = 2", 1),
            ("key=100; UPDATE item SET due = '2030-01-01'", 1),
            ("UPDATE item SET stock = 0 WHERE false", 0),
        ] {
            assert_eq!(count(&client, sql), expected, "{sql}");
        }
        let all = ["100|anna|13|10.00|2030-01-01", "1|Anna|2|1.00|2020-01-01", "52|bob|7|2.75|2021-01-01"];
        assert_eq!(sorted(&client, "SELECT * FROM item"), all);
        let joined = "UPDATE item SET stock = v.n FROM (VALUES (1, 5), (1, 5), (100, 6)) v(id, n) WHERE v.id = item.id";
        assert_eq!(count(&client, joined), 2);
        assert_eq!(
            count(&client, "UPDATE item SET stock = (SELECT count(*) FROM item o WHERE o.id < item.id) + stock"),
            3
        );
        assert_eq!(
            lines(&client, "UPDATE item SET stock = stock + 1 WHERE id = 100 RETURNING name, stock"),
            ["anna|9"]
        );
        assert_eq!(lines(&client, "DELETE FROM item WHERE id = (SELECT min(id) FROM item) RETURNING stock"), ["5"]);
        assert_eq!(count(&client, "DELETE FROM item WHERE name = 'BOB'"), 0);
        assert_eq!(count(&client, "DELETE FROM item USING high h WHERE h.id = item.id"), 1);
        assert_eq!(ids(&client, "item"), "52");
        assert_eq!(count(&client, "TRUNCATE item"), 0);
        assert_eq!(ids(&client, "item"), "");
    });
}

#[test]
fn a_conflict_is_passed_over_or_updates_the_row_of_its_own_key() {
    on_each(|engine| {
        let Shop { client, node: _node, .. } = Shop::new([engine; 2]);
        count(&client, "INSERT INTO item (id, name, stock) VALUES (1, 'a', 1), (100, 'b', 1)");
        let insert =
            "INSERT INTO item (id, name, stock) VALUES (1, 'a2', 5), (2, 'c', 5), (100, 'b2', 6) ON CONFLICT (id) DO";
        assert_eq!(lines(&client, &format!("{insert} NOTHING RETURNING id")), ["2"]);
        let update = "UPDATE SET stock = item.stock + excluded.stock, name = excluded.name || '!' WHERE item.id <> 2";
        assert_eq!(count(&client, &format!("{insert} {update}")), 2);
        assert_eq!(sorted(&client, "SELECT id, name, stock FROM item"), ["100|b2!|7", "1|a2!|6", "2|c|5"]);
        fails(&client, "INSERT INTO item (id, name) VALUES (3, 'c') ON CONFLICT (id) DO NOTHING", "23505", &["low"]);
        fails(&client, &format!("{insert} UPDATE SET id = item.id + 100"), "23514", &["move"]);
        if engine != Engine::Odbc {
            assert_eq!(count(&client, "INSERT INTO item (id, name) VALUES (3, 'c') ON CONFLICT DO NOTHING"), 0);
        }
        assert_eq!(ids(&client, "item"), "1 2 100");
    });
}

#[test]
fn broken_constraints_have_postgresqls_states_and_leave_nothing() {
    on_each(|engine| {
        let script = "CREATE TABLE part (item BIGINT, FOREIGN KEY (item) REFERENCES item (id))";
        let shop = Shop::with([engine; 2], script, "[tables.part]\nsources = [{ connection = 'a', table = 'part' }]");
        count(&shop.client, "INSERT INTO item (id, name) VALUES (1, 'a')");
        for (row, state) in
            [("1, 'b', 1", "23505"), ("2, NULL, 1", "23502"), ("NULL, 'b', 1", "23502"), ("2, 'b', -1", "23514")]
        {
            fails(&shop.client, &format!("INSERT INTO item (id, name, stock) VALUES ({row})"), state, &[]);
            fails(
                &shop.client,
                &format!("INSERT INTO item (id, name, stock) VALUES (100, 'x', 1), (5, 'y', 1), ({row})"),
                state,
                &[],
            );
        }
        fails(&shop.client, "INSERT INTO item (id) VALUES (2)", "23502", &[]);
        fails(&shop.client, "INSERT INTO part VALUES (9)", "23503", &[]);
        assert_eq!(ids(&shop.client, "item"), "1");
    });
}

#[test]
fn a_batch_has_a_count_for_each_statement_and_is_whole_or_nothing() {
    on_each(|engine| {
        let Shop { client, node: _node, .. } = Shop::new([engine; 2]);
        let insert = "INSERT INTO item (id, name) VALUES (?, ?)";
        let row = |id: i32| [id.into(), format!("\"{{{id}\\,").into()];
        assert_eq!(client.batch(insert, &Vec::from_iter((0..177).map(row))).unwrap(), [1; 177]);
        assert_eq!(lines(&client, "SELECT name FROM item WHERE id = 150"), ["\"{150\\,"]);
        assert_eq!(client.batch(insert, &[row(500), row(5)]).unwrap_err().state().as_str(), "23505");
        let unowned = client.batch(insert, &[row(500), row(-5)]).unwrap_err();
        assert!(unowned.message().starts_with("statement 2 of the batch: no source owns"), "{unowned}");
        let limits = [[Value::from(3)], [3.into()], [105.into()]];
        assert_eq!(client.batch("DELETE FROM item WHERE id < ?", &limits).unwrap(), [3, 0, 102]);
        assert_eq!(lines(&client, "SELECT count(*) FROM item"), ["72"]);
    });
}

#[test]
fn generated_keys_come_back_in_the_order_of_their_rows() {
    for (engine, id) in
        [(Engine::Postgres, "serial"), (Engine::MariaDb, "int AUTO_INCREMENT"), (Engine::Sqlite, "integer")]
    {
        let script = format!("CREATE TABLE note (body VARCHAR(9) DEFAULT 'none', id {id} PRIMARY KEY)");
        let shop = Shop::with([engine; 2], &script, "[tables.note]\nsources = [{ connection = 'a', table = 'note' }]");
        let (sql, parameters) = ("INSERT INTO note (body) VALUES (?)", vec![Value::from("a"), "b".into()]);
        let batch =
            Query { sql, parameters: parameters.into(), batch: 2, generated: Some(Vec::new()), ..Query::default() };
        let keys = execute(&shop.client, batch).unwrap();
        assert_eq!(keys.update_counts(), [1, 1]);
        assert_eq!(collect(keys).unwrap(), [[Some("1".into())], [Some("2".into())]]);
        assert_eq!(lines(&shop.client, "INSERT INTO note DEFAULT VALUES RETURNING *"), ["none|3"]);
    }
}

#[test]
fn rows_without_a_primary_key_are_changed_where_the_database_can_name_them() {
    on_each(|engine| {
        let script =
            "CREATE TABLE tally (n BIGINT, word VARCHAR(9)); INSERT INTO tally VALUES (1, 'A'), (1, 'A'), (2, 'a')";
        let shop = Shop::with([engine; 2], script, "[tables.tally]\nsources = [{ connection = 'a', table = 'tally' }]");
        assert_eq!(count(&shop.client, "UPDATE tally SET n = n + 1 WHERE n > 0"), 3);
        let computed = "UPDATE tally SET n = n + 1 WHERE lower(word) = 'a'";
        let expected = match engine {
            Engine::Postgres | Engine::Sqlite => (count(&shop.client, computed) == 3).then_some(["3", "3", "4"]),
            _ => Some(fails(&shop.client, computed, "0AK00", &["differently", "no primary key"]))
                .and(Some(["2", "2", "3"])),
        };
        assert_eq!(sorted(&shop.client, "SELECT n FROM tally"), expected.unwrap());
    });
}

#[test]
fn an_insert_that_reads_its_own_table_reads_it_once() {
    let script = "CREATE TABLE pile (filler TEXT)";
    let shop =
        Shop::with([Engine::Sqlite; 2], script, "[tables.pile]\nsources = [{ connection = 'a', table = 'pile' }]");
    // More than is held in memory.
    assert_eq!(
        count(&shop.client, "INSERT INTO pile SELECT repeat('x', 2000) || n FROM generate_series(1, 12000) s(n)"),
        12_000
    );
    assert_eq!(count(&shop.client, "INSERT INTO pile SELECT * FROM pile"), 12_000);
    for (sql, expected) in [
        ("BEGIN", 0),
        ("DELETE FROM pile WHERE filler LIKE '%0'", 2400),
        ("INSERT INTO pile SELECT * FROM pile", 21_600),
        ("COMMIT", 0),
    ] {
        assert_eq!(count(&shop.client, sql), expected);
    }
    assert_eq!(lines(&shop.client, "SELECT count(*) FROM pile"), ["43200"]);
}

#[test]
fn a_write_is_described_without_running() {
    let Shop { client, node: _node, .. } = Shop::new([Engine::Sqlite; 2]);
    let (id, price) = (Some(Type::BigInt), Some(Type::Decimal { precision: 8, scale: 2 }));
    for (sql, types, columns) in [
        ("INSERT INTO item (id, price, due) VALUES (?, ?, ?) RETURNING name", &[id, price, Some(Type::Date)][..], 1),
        ("INSERT INTO item (id, price) SELECT ?, ? ON CONFLICT (id) DO UPDATE SET stock = ?", &[id, price, id], 0),
        ("UPDATE item SET price = ? WHERE id = ?", &[price, id], 0),
        ("DELETE FROM item WHERE due < ? RETURNING *", &[Some(Type::Date)], 5),
    ] {
        let description = client.describe(sql).unwrap();
        assert_eq!((&description.parameters[..], description.columns.len()), (types, columns), "{sql}");
    }
    assert_eq!(ids(&client, "item"), "");
}
