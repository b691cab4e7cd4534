//! Transactions over several sources.

use keyway_tests::query;

use super::*;

#[test]
fn a_session_sees_its_own_writes_which_commit_or_roll_back_together() {
    on_each(|engine| {
        let Shop { client, node, .. } = Shop::new([engine; 2]);
        let other = node.connect("t");
        let name = |client: &Client| query(client, "SELECT name FROM item WHERE id = ?", &[100.into()]).unwrap().len();
        for (end, kept) in [("ROLLBACK", ""), ("COMMIT", "2 100")] {
            assert_eq!(name(&client), 0);
            let sql = "INSERT INTO item (id, name) VALUES (1, 'a'), (2, 'b'), (100, 'c')";
            execute(&client, Query { sql, transactional: true, ..Query::default() }).unwrap();
            assert_eq!(count(&client, "DELETE FROM item WHERE upper(name) = 'A'"), 1);
            assert_eq!((name(&client), name(&other)), (1, 0));
            assert_eq!(lines(&client, "SELECT count(*) FROM item a, item b, low WHERE a.name <= b.name"), ["3"]);
            assert_eq!(lines(&client, "SELECT stock FROM item LIMIT 1"), ["7"]);
            assert_eq!([ids(&client, "item"), ids(&other, "item")], ["2 100", ""]);
            count(&client, end);
            assert_eq!([ids(&client, "item"), ids(&other, "item")], [kept; 2]);
        }
        for sql in ["BEGIN", "TRUNCATE item", "ROLLBACK"] {
            count(&client, sql);
        }
        assert_eq!(ids(&client, "item"), "2 100");
    });
}

#[test]
fn a_refusal_leaves_a_transaction_open_and_a_failure_at_a_source_undoes_it() {
    on_each(|engine| {
        let Shop { client, node: _node, .. } = Shop::new([engine; 2]);
        count(&client, "BEGIN");
        count(&client, "INSERT INTO item (id, name) VALUES (1, 'a')");
        fails(&client, "INSERT INTO item (id, name) VALUES (2, 'b'), (-1, 'c')", "23514", &[]);
        fails(&client, "UPDATE item SET id = 100", "23514", &[]);
        assert_eq!(ids(&client, "item"), "1");
        fails(&client, "INSERT INTO item (id, name) VALUES (100, 'b'), (1, 'c')", "23505", &[]);
        fails(&client, "SELECT 1", "25P02", &["roll it back"]);
        fails(&client, "COMMIT", "40000", &["rolled back"]);
        assert_eq!(ids(&client, "item"), "");
    });
}

#[test]
fn concurrent_updates_lose_nothing_and_never_deadlock() {
    on_each(|engine| {
        let Shop { client, node, .. } = Shop::new([engine; 2]);
        count(&client, "INSERT INTO item (id, name, stock) VALUES (1, 'a', 0), (100, 'b', 0)");
        let statements = [
            "UPDATE item SET stock = stock + 1",
            "UPDATE item SET stock = stock + length(name)",
            "INSERT INTO item (id, name) VALUES (100, 'b'), (1, 'a') ON CONFLICT (id) DO UPDATE SET stock = item.stock + 1",
        ];
        std::thread::scope(|scope| {
            for sql in statements {
                let client = node.connect("t");
                scope.spawn(move || (0..5).for_each(|_| assert_eq!(count(&client, sql), 2)));
            }
        });
        assert_eq!(lines(&client, "SELECT stock FROM item"), ["15"; 2]);
    });
}

#[test]
fn a_lost_client_rolls_back() {
    let Shop { client, node, .. } = Shop::new([Engine::Postgres, Engine::MariaDb]);
    count(&client, "BEGIN");
    count(&client, "INSERT INTO item (id, name) VALUES (1, 'lost'), (100, 'lost')");
    client.close();
    // It waits for the locks of the other.
    let next = node.connect("t");
    assert_eq!(count(&next, "INSERT INTO item (id, name) VALUES (1, 'kept'), (100, 'kept')"), 2);
    assert_eq!(lines(&next, "SELECT name FROM item"), ["kept"; 2]);
}

#[test]
fn a_commit_that_fails_at_one_source_says_which_have_committed() {
    let script = "ALTER TABLE item ADD UNIQUE (due) DEFERRABLE INITIALLY DEFERRED";
    let Shop { client, node: _node, .. } = Shop::with([Engine::Postgres; 2], script, "");
    let twins = "INSERT INTO item (id, name, due) VALUES (100, 'a', '2020-01-01'), (101, 'b', '2020-01-01')";
    fails(&client, twins, "23505", &["nothing was committed"]);
    fails(
        &client,
        &format!("{twins}, (1, 'c', NULL)"),
        "58K04",
        &["committed at \"low\"", "failed at source \"high\""],
    );
    assert_eq!(ids(&client, "item"), "1");
}

#[test]
fn a_write_that_times_out_leaves_nothing() {
    let Shop { client, node, .. } = Shop::new([Engine::Postgres; 2]);
    count(&client, "INSERT INTO item (id, name) VALUES (1, 'a'), (100, 'b')");
    count(&client, "BEGIN");
    count(&client, "UPDATE item SET stock = 1 WHERE id = 100");
    let (other, sql) = (node.connect("t"), "UPDATE item SET stock = 50");
    let late = execute(&other, Query { sql, timeout_millis: 500, ..Query::default() }).err().unwrap();
    assert_eq!(late.state().as_str(), "HYT00");
    count(&client, "COMMIT");
    assert_eq!(count(&other, "UPDATE item SET stock = stock + 1"), 2);
    assert_eq!(sorted(&other, "SELECT stock FROM item"), ["2", "8"]);
}

#[test]
fn a_write_returns_a_column_whose_type_has_changed_wherever_it_stands_in_its_transaction() {
    let Shop { client, stores, node: _node } = Shop::new([Engine::Postgres; 2]);
    count(&client, "INSERT INTO low (id, name, stock) VALUES (1, 'a', 0)");
    let (update, mut stock) = ("UPDATE low SET name = 'b' WHERE id = 1 RETURNING stock", 0);
    for (ty, is_first) in [("BIGINT", true), ("INT", true), ("BIGINT", false), ("INT", false)] {
        stores[0].run(&format!("ALTER TABLE item ALTER stock TYPE {ty}"));
        count(&client, "BEGIN");
        if !is_first {
            stock += count(&client, &format!("UPDATE low SET stock = {stock} + 1"));
        }
        for _ in 0..2 {
            assert_eq!(lines(&client, update), [stock.to_string()], "{ty}");
        }
        count(&client, "COMMIT");
        assert_eq!(lines(&client, "SELECT stock FROM low"), [stock.to_string()]);
    }
}
