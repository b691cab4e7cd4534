//! What the administrator of one tablespace can reach.

use keyway_tests::{Node, PASSWORD, lines};
use serde_json::{Value, json};

use super::{add_users, connect, refuses, request, run, shop};
use crate::operations::logs::log;

#[test]
fn a_tablespaces_administrator_reaches_neither_the_node_nor_other_tablespaces() {
    let node = Node::start();
    node.deploy(&shop(&node, "bank", ""));
    node.deploy(&shop(&node, "shop", "[connections.old]\nurl = 'postgres://me:hunter2@127.0.0.1:1/db'"));
    let admin = node.connect("");
    add_users(&admin, &["ann", "bob"]);
    run(&admin, "GRANT ADMIN ON TABLESPACE shop TO ann");
    let as_ann = |arguments: &[&str]| {
        let mut command = node.command();
        command.env("KEYWAY_USER", "ann").env("KEYWAY_PASSWORD", "ann");
        let output = command.args(arguments).args(["--url", &node.url("")]).output().unwrap();
        output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into_owned())
    };
    let deploy = |name, more| as_ann(&["deploy", &shop(&node, name, more).to_string_lossy()]);
    let ask = |method, path, body: Value| request(&node, Some(("ann", "ann")), method, path, &format!("{body}\n"));

    assert!(!ask("GET", "/v1/admin/versions?tablespace=shop", Value::Null).1.contains("hunter2"));
    deploy("shop", "").unwrap();
    deploy("shop", "keep = 5").unwrap();
    as_ann(&["rollback", "shop"]).unwrap();
    assert!(as_ann(&["status"]).unwrap_err().contains("only an administrator"));
    assert_eq!(ask("POST", "/v1/admin/rollback", json!({ "tablespace": "shop", "to": 1 })).0, 403);
    assert!(deploy("bank", "").unwrap_err().contains("ADMIN ON TABLESPACE bank"));
    assert!(deploy("shop", "[tables.peek]\nsources = ['bank.csv']").unwrap_err().contains("only an administrator"));

    // Manifests that the command would never send.
    let versions = request(&node, Some(("admin", PASSWORD)), "GET", "/v1/admin/versions?tablespace=bank", "").1;
    let mut bank = serde_json::from_str::<Value>(&versions).unwrap()[0]["manifest"]["Ok"].take();
    let files = json!([bank["tables"][0]["partitions"][0]["data"]]);
    assert_eq!(serde_json::from_str::<Value>(&ask("POST", "/v1/admin/lacking", files.clone()).1).unwrap(), files);
    bank["tablespace"] = "shop".into();
    let sent = |manifest: &Value| ask("POST", "/v1/admin/deploy", json!({ "manifests": [manifest], "files": [] }));
    assert!(sent(&bank).1.contains("does not bring"));
    let url = json!({ "value": "memory:", "place": "" });
    bank["tables"] = json!([]);
    bank["connections"] = json!([{ "name": "c", "url": url, "folder": "", "read_only": false, "properties": {} }]);
    assert_eq!(sent(&bank).0, 403);
    assert_eq!(ask("POST", "/v1/admin/deploy", json!("nonsense")).0, 400);
    assert_eq!(
        log(&node, "audit/failures.log", &["action", "user", "sqlstate", "tablespaces"]),
        [
            r#"rollback|ann|42501|["shop"]"#,
            r#"request|ann|42501|["bank"]"#,
            "request|ann|42501",
            r#"deploy|ann|55000|["shop"]"#,
            r#"deploy|ann|42501|["shop"]"#,
            "deploy|ann|22023|[]",
        ]
    );

    let ann = connect(&node, "ann", "shop");
    run(
        &ann,
        "CREATE TABLE note AS SELECT * FROM item; CREATE VIEW notes AS SELECT id FROM note; CREATE INDEX ON note (id)",
    );
    run(&ann, "GRANT ADMIN ON note TO bob");
    for sql in [
        "CREATE VIEW peek AS SELECT * FROM bank.item",
        "CREATE TABLE peek AS SELECT * FROM bank.item",
        "CREATE TABLE bank.t (id INT)",
        "CREATE CONNECTION c URL 'postgres://me@127.0.0.1:1/none'",
        "DROP SCHEMA shop CASCADE",
        "CALL setltforfile('peek', 'bank.csv')",
        "GRANT READ ON bank.item TO ann",
        "GRANT admin TO ann",
    ] {
        refuses(&ann, sql);
    }
    let bob = connect(&node, "bob", "shop");
    run(&bob, "ALTER TABLE note ADD COLUMN more INT");
    for sql in ["ALTER TABLE note RENAME TO item2", "DROP TABLE note CASCADE", "CREATE TABLE t (id INT)"] {
        refuses(&bob, sql);
    }
    assert_eq!(lines(&ann, "SELECT count(*) FROM notes"), ["2"]);
}
