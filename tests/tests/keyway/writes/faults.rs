//! Lost replies, lost sources and a killed node.

use keyway_tests::databases::Database;
use keyway_tests::proxy::Proxy;

use super::*;

/// A table `log` without a key, where a repeated insert would show. Its database is behind a proxy.
fn proxied() -> (Node, Database, Proxy, Client) {
    let (node, database) = (Node::start(), Database::postgres());
    database.run("CREATE TABLE log (id int); CREATE TABLE copy (id int)");
    let proxy = Proxy::to(database.port);
    let port = proxy.address().rsplit(':').next().unwrap().parse().unwrap();
    let text = format!(
        "[connections.far]\nurl = '{}'\n[connections.near]\nurl = '{}'
        [tables.log]\nsources = [{{ connection = 'far', table = 'log' }}]
        [tables.copy]\nsources = [{{ connection = 'near', table = 'copy' }}]",
        database.url_through(port),
        database.url()
    );
    let client = deploy(&node, &text);
    (node, database, proxy, client)
}

/// Makes each commit wait for a lock, has `fault` strike meanwhile, and gives the statement's state.
fn interrupted(database: &Database, client: &Client, sql: &str, fault: impl FnOnce()) -> String {
    database.run(
        "CREATE OR REPLACE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM count(*) FROM copy; RETURN NULL; END';
        DROP TRIGGER IF EXISTS wait ON log;
        CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON log INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()",
    );
    std::thread::scope(|scope| {
        let waits = "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database AND d.datname = current_database()";
        let holder = scope.spawn(|| database.try_run("BEGIN; LOCK copy; SELECT pg_sleep(300)"));
        database.wait_for(&format!("{waits} WHERE mode = 'AccessExclusiveLock' AND granted"), "1");
        let write = scope.spawn(|| client.query(sql, &[]).err().unwrap());
        database.wait_for(&format!("{waits} WHERE NOT granted"), "1");
        fault();
        let state = write.join().unwrap().state().to_string();
        database.run("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()");
        holder.join().unwrap().unwrap_err();
        state
    })
}

#[test]
fn a_reply_that_a_source_loses_is_an_unknown_outcome_and_is_not_repeated() {
    let (_node, database, proxy, client) = proxied();
    for sql in ["INSERT INTO log VALUES (1)", "INSERT INTO log VALUES (2), (3)"] {
        assert_eq!(interrupted(&database, &client, sql, || proxy.cut()), "40003");
    }
    assert_eq!(database.run("SELECT count(*) - count(DISTINCT id) FROM log"), "0\n");
    assert_eq!(count(&client, "INSERT INTO log VALUES (4)"), 1);
}

#[test]
fn a_reply_that_the_client_loses_is_an_unknown_outcome() {
    let (node, database, _far, _) = proxied();
    let proxy = Proxy::to(node.address.rsplit(':').next().unwrap().parse().unwrap());
    let connect = || Client::connect(&node.admin_url("t").replace(&node.address, &proxy.address())).unwrap();
    assert_eq!(interrupted(&database, &connect(), "INSERT INTO log VALUES (1)", || proxy.cut()), "40003");
    let client = connect();
    count(&client, "BEGIN");
    count(&client, "INSERT INTO log VALUES (2)");
    proxy.cut();
    fails(&client, "COMMIT", "40003", &["may or may not"]);
}

#[test]
fn a_source_that_is_lost_undoes_its_transaction_everywhere() {
    let (_node, database, proxy, client) = proxied();
    for sql in ["BEGIN", "INSERT INTO copy VALUES (1)", "INSERT INTO log VALUES (1)"] {
        count(&client, sql);
    }
    proxy.cut();
    fails(&client, "SELECT * FROM log", "58K01", &[]);
    fails(&client, "COMMIT", "40000", &[]);
    assert_eq!(database.run("TABLE log; TABLE copy"), "");
}

#[test]
fn a_partial_result_never_feeds_a_write() {
    let (node, database, proxy, _) = proxied();
    let mut config = keyway::Config::parse(&node.admin_url("t")).unwrap();
    config.set("partial", "true").unwrap();
    let client = Client::connect_with(&config).unwrap();
    proxy.refuse();
    assert_eq!(ids(&client, "log"), "");
    fails(&client, "INSERT INTO copy SELECT count(*) FROM log", "58K01", &[]);
    assert_eq!(database.run("TABLE copy"), "");
}

#[test]
fn acknowledged_writes_survive_a_kill_and_open_ones_do_not() {
    let Shop { mut node, client, stores: _stores } = Shop::new([Engine::Sqlite, Engine::Postgres]);
    for id in 90..110 {
        count_with(&client, "INSERT INTO item (id, name) VALUES ($1, $1)", &[id.into()]);
    }
    for sql in ["BEGIN", "DELETE FROM item WHERE id IN (90, 109)", "COMMIT", "BEGIN", "DELETE FROM item"] {
        count(&client, sql);
    }
    node.restart();
    assert_eq!(lines(&node.connect("t"), "SELECT count(*), min(id), max(id) FROM item"), ["18|91|108"]);
}
