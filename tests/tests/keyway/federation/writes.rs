//! A write runs on one node, and never passes over another's part.

use keyway_tests::lines;

use super::*;
use crate::live::{Engine, Store};

#[test]
fn a_write_that_may_concern_another_node_is_refused_and_names_it() {
    let nodes = [("hub", "{ to = 10 }"), ("edge", "{ from = 10 }")].map(|(name, range)| {
        let node = Node::start_with(&["--name", name]);
        let store = Store::new(Engine::Sqlite, &node, "db");
        store.run(&format!("CREATE TABLE a (n INT); INSERT INTO a VALUES ({})", if name == "hub" { 1 } else { 11 }));
        let table = format!("[tables.a]\nkey = 'n'\nsources = [{{ connection = 'db', table = 'a', range = {range} }}]");
        define(&node, "t", &(store.connection("db") + &table));
        node
    });
    let _link = link("up", (&nodes[0], &["--read", "t"]), (&nodes[1], &["--share", "t"]));
    awaits(&nodes[0], "SELECT n FROM t.a", &["1", "11"]);
    let client = nodes[0].connect("t");
    for sql in ["INSERT INTO a VALUES (2), (12)", "DELETE FROM a", "UPDATE a SET n = n WHERE n > 5", "TRUNCATE a"] {
        fails(&client, sql, "0AK00", &["node edge"]);
    }
    assert_eq!(lines(&client, "INSERT INTO a VALUES (2) RETURNING n"), ["2"]);
    assert_eq!(lines(&client, "DELETE FROM a WHERE n = 1 RETURNING n"), ["1"]);
    assert_eq!(lines(&client, "UPDATE a_0 SET n = a_0.n + 1 RETURNING n"), ["3"]);
    assert_eq!(sorted(&client, "SELECT n FROM a"), ["11", "3"]);
}
