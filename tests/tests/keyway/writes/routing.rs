//! Which source a write goes to, and what is refused before anything changes.

use super::*;

#[test]
fn what_cannot_be_done_is_refused_with_its_reason() {
    let more = "[tables.archive]
        key = 'id'
        sources = [{ name = 'old', connection = 'a', table = 'item', range = { to = 100 }, read_only = true },
            { connection = 'b', table = 'item', range = { from = 100 } }]
        [tables.twice]
        sources = [{ connection = 'a', table = 'item' }, { connection = 'b', table = 'item' }]
        [tables.asked]
        sources = [{ connection = 'a', query = 'SELECT id FROM item' }]
        [tables.copied]
        from = { connection = 'a', table = 'item' }
        [views]
        cheap = 'SELECT * FROM item'";
    let Shop { client, node: _node, .. } = Shop::with([Engine::Sqlite; 2], "", more);
    count(&client, "INSERT INTO item (id, name) VALUES (1, 'a'), (100, 'b')");
    for (sql, state, word) in [
        ("DELETE FROM copied", "25006", "deployed"),
        ("DELETE FROM cheap", "25006", "view"),
        ("DELETE FROM asked", "25006", "query"),
        ("DELETE FROM archive", "25006", "old"),
        ("TRUNCATE item, archive", "25006", "old"),
        ("INSERT INTO archive (id, name) VALUES (101, 'c'), (2, 'c')", "25006", "old"),
        ("INSERT INTO twice (id, name) VALUES (2, 'c')", "23514", "both"),
        ("INSERT INTO item (id, name) VALUES (2, 'c'), (-1, 'd')", "23514", "no source owns a row of item with id = "),
        ("INSERT INTO item (id, name) SELECT 5 - n, n FROM generate_series(0, 9) s(n)", "23514", "no source owns"),
        ("INSERT INTO item (name) VALUES ('c')", "23514", "needs a value for its key"),
        ("key=3; INSERT INTO item (id, name) VALUES (2, 'c')", "23514", "prefix"),
        ("UPDATE item SET id = id + 99", "23514", "move"),
        ("UPDATE item SET id = DEFAULT", "23514", "move"),
        ("INSERT INTO item (id, name) VALUES (2)", "42601", "1 value(s) for 2"),
        ("INSERT INTO item (id, nam) VALUES (2, 'c')", "42703", "name"),
        ("UPDATE item SET stock = 1, STOCK = 2", "42701", "twice"),
        ("UPDATE item SET stock = true", "42804", "stock"),
        ("DELETE FROM item WHERE nothing = 1", "42703", "nothing"),
        ("DELETE FROM item LIMIT 1", "0AK00", "DELETE"),
        ("DELETE FROM itme", "42P01", "item"),
    ] {
        fails(&client, sql, state, &[word]);
    }
    assert_eq!(sorted(&client, "SELECT id, name, stock FROM item"), ["100|b|7", "1|a|7"]);
    assert_eq!(count(&client, "DELETE FROM archive WHERE id BETWEEN 100 AND 200"), 1);
    assert_eq!(count(&client, "key=2; INSERT INTO item (id, name) VALUES (2, 'c')"), 1);
    assert_eq!(count(&client, "partition=0; DELETE FROM item"), 2);
}

#[test]
fn files_read_only_connections_and_anonymous_users_never_write() {
    let node = Node::start();
    let store = Store::new(Engine::Sqlite, &node, "a");
    store.run("CREATE TABLE n (id INT)");
    node.file("n.csv", "id\n1\n");
    let tables = "[tables.open]\nsources = [{ connection = 'a', table = 'n' }]
        [tables.shut]\nsources = [{ connection = 'b', table = 'n' }]\n[tables.file]\nsources = ['n.csv']";
    let client = deploy(
        &node,
        &format!("public = true\n{}{}read_only = true\n{tables}", store.connection("a"), store.connection("b")),
    );
    fails(&client, "INSERT INTO shut VALUES (1)", "25006", &["read-only"]);
    fails(&client, "DELETE FROM file", "25006", &["files"]);
    let sql = "INSERT INTO open VALUES (1)";
    fails(&Client::connect(&node.url("t")).unwrap(), sql, "42501", &["password"]);
    for (query, state) in [
        (Query { read_only: true, ..Query::default() }, "25006"),
        (Query { isolated: true, ..Query::default() }, "0AK00"),
    ] {
        assert_eq!(execute(&client, Query { sql, ..query }).err().unwrap().state().as_str(), state);
    }
    count(&client, "BEGIN READ ONLY");
    fails(&client, sql, "25006", &["transaction"]);
    count(&client, "COMMIT");
    assert_eq!((count(&client, sql), ids(&client, "shut")), (1, "1".into()));
}

#[test]
fn constants_mappings_and_computed_keys_decide_the_owner() {
    let more = "[tables.goods]
        columns = 'code BIGINT, label VARCHAR, region VARCHAR, twice BIGINT'
        sources = [
            { connection = 'a', table = 'item', constants = { region = 'eu' }, map = { code = 'id', label = 'name', twice = 'stock * 2' } },
            { connection = 'b', table = 'item', constants = { region = 'us' }, map = { code = 'id', label = 'name', twice = 'stock * 2' } }]
        [tables.hashed]
        key = 'length(name)'
        sources = [{ connection = 'a', table = 'item', shard = { modulus = 2, remainder = 0 } },
            { connection = 'b', table = 'item', shard = { modulus = 2, remainder = 1 } }]";
    let Shop { client, node: _node, .. } = Shop::with([Engine::Sqlite, Engine::Postgres], "", more);
    let insert = "INSERT INTO goods (code, label, region) VALUES (1, 'a', 'us'), (2, 'bb', 'eu') RETURNING *";
    assert_eq!(lines(&client, insert), ["1|a|us|14", "2|bb|eu|14"]);
    assert_eq!(count(&client, "UPDATE goods SET label = 'cc', region = 'eu' WHERE region = 'eu'"), 1);
    fails(&client, "UPDATE goods SET region = 'eu'", "23514", &["move"]);
    fails(&client, "UPDATE goods SET twice = 2", "0AK00", &["expression"]);
    assert_eq!(count(&client, "INSERT INTO hashed (id, name) VALUES (3, 'dddd'), (4, 'eee')"), 2);
    assert_eq!(count(&client, "UPDATE hashed SET name = name || 'xx'"), 4);
    fails(&client, "UPDATE hashed SET name = name || 'x'", "23514", &["move"]);
    assert_eq!(sorted(&client, "SELECT region, label FROM goods"), ["eu|ccxx", "eu|ddddxx", "us|axx", "us|eeexx"]);
}

#[test]
fn a_copy_in_memory_follows_writes_under_any_name() {
    let more = "[tables.held]\nsources = [{ connection = 'a', table = 'item', memory = { expiry = 3600 } }]";
    let Shop { client, node, .. } = Shop::with([Engine::Postgres; 2], "", more);
    assert_eq!(ids(&client, "held"), "");
    count(&client, "INSERT INTO item (id, name) VALUES (1, 'a')");
    assert_eq!(ids(&client, "held"), "1");
    count(&client, "BEGIN");
    count(&client, "UPDATE held SET id = 2");
    assert_eq!([ids(&client, "held"), ids(&node.connect("t"), "held")], ["2", "1"]);
    count(&client, "COMMIT");
    assert_eq!(ids(&node.connect("t"), "held"), "2");
}
