//! No password or token is logged, listed or left in a file that others may read.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use keyway_tests::databases::{Database, PASSWORD};
use keyway_tests::{Node, lines, program, query};

use super::{run, sign_in};

/// The text of the files in a folder, all of which must be private.
fn private_text(path: &Path) -> String {
    if let Ok(entries) = std::fs::read_dir(path) {
        return entries.map(|entry| private_text(&entry.unwrap().path())).collect();
    }
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn no_log_or_listing_has_a_password_or_a_token() {
    let node = Node::start_with(&["--slow-query", "10ms"]);
    let (admin, url) = (node.connect(""), "postgres://me:hunter2@127.0.0.1:1/none");
    run(&admin, "CREATE SCHEMA shop; CREATE USER ann PASSWORD 'hunter2'; CALL setloglevel('ALL')");
    let token = query(&admin, "CREATE TOKEN t FOR ann", &[]).unwrap().remove(0).remove(0).unwrap();

    for sql in [
        "ALTER USER ann PASSWORD $$hunter2$$ -- hunter2",
        "ALTER USER ann PASSWORD \"hunter2\"",
        "ALTER USER ann PASSWORD 'TOKEN'",
        "ALTER USER nobody PASSWORD 'hunter2'",
        "CREATE USR bob PASSWORD 'hunter2'",
        "CREATE CONNECTION shop.c URL 'URI'",
        "CREATE CONNECTION shop.d URL \"URI\"",
        "{call setrdbc('e', NULL, 'jdbc:postgresql://127.0.0.1:1/none', 'me', 'hunter2')}",
        "CALL setrdbc('f', NULL, 'jdbc:postgresql://127.0.0.1:1/none', 'me', hunter2)",
        "CALL runsql('SELECT 1', 'org.postgresql.Driver,jdbc:postgresql://127.0.0.1:1/none,me,hunter2')",
        "ALTER SESSION SET UDPARAMETER FOR ldblink dblink_secret = 'URI'",
        "SELECT * FROM dblink('URI', 'SELECT 1')",
        "SELECT * FROM dblink(\"URI\", 'SELECT 1')",
        "SELECT * FROM GaianQuery('ALTER USER ann PASSWORD ''hunter2''')",
        "SELECT 'hunter2' FROM generate_series(1, 1000000000000) n WHERE n % 7 = 9 -- GDB_TIMEOUT=50",
        "DROP TOKEN \"TOKEN\" FOR ann",
    ] {
        let sql =
            sql.replace("URI", url).replace("'TOKEN", &format!("'{token}")).replace("\"TOKEN", &format!("\"{token}"));
        _ = query(&admin, &sql, &[]);
    }
    for (user, password) in [("ann", "hunter22"), ("hunter2", "ann"), ("admin", &token)] {
        assert!(sign_in(&node, user, password, "").is_err());
    }
    let endless = format!("SELECT 'hunter2', '{token}' FROM generate_series(1, 1000000000000) -- GDB_WID=w hunter2");
    let _running = admin.query(&endless, &[]).unwrap();
    let mut said = String::new();
    for listing in ["queries", "warnings", "connections", "properties", "data_sources", "tokens", "gaps"] {
        said += &lines(&admin, &format!("SELECT * FROM information_schema.{listing}")).join("\n");
    }
    assert!(said.contains("SELECT ?, ? FROM generate_series"), "{said}");
    let [slow, logs, users, _] =
        ["logs/slow.log", "logs", "users.json", "tls-key.pem"].map(|name| private_text(&node.data_dir().join(name)));
    assert!(slow.contains("SELECT ? FROM generate_series") && logs.contains("DROP TOKEN ? FOR ann"), "{logs}");
    assert!(logs.lines().any(|line| line.contains("\"sign-in\"") && line.contains("\"ann\"")), "{logs}");
    for line in [said, logs, users].concat().lines() {
        assert!(!line.contains("hunter2") && !line.contains(&token), "{line}");
    }
    assert!(private_text(&node.data_dir().join("catalog/shop.toml")).contains(url));
}

#[test]
fn a_sources_password_comes_from_the_nodes_environment() {
    for database in [Database::postgres(), Database::mariadb()] {
        database.run("CREATE TABLE item (id INT); INSERT INTO item VALUES (7)");
        let mut command = Command::new(program());
        command.env("SHOP_PASSWORD", PASSWORD);
        let mut node = Node::start_as(command, "127.0.0.1:0", &[]);
        let url = database.url().replace(&format!(":{PASSWORD}"), "");
        let definition = format!(
            "name = 'shop'
            connections.own = {{ url = '{url}', password_env = 'SHOP_PASSWORD' }}
            tables.item = {{ columns = 'id INT', sources = [{{ connection = 'own', table = 'item' }}] }}"
        );
        node.deploy(&node.file("shop.toml", definition));
        assert_eq!(lines(&node.connect("shop"), "SELECT id FROM item"), ["7"]);

        // The node has kept no copy, and does not quote the name, which may be a password by mistake.
        node.restart();
        let error = query(&node.connect("shop"), "SELECT id FROM item", &[]).unwrap_err().to_string();
        assert!(error.contains("this variable is not set") && !error.contains("SHOP_PASSWORD"), "{error}");
    }
}
