//! The node's log, the slow-query log and the audit log.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use keyway::Query;
use keyway::blocking::Client;
use keyway_tests::{Node, eventually, lines, query};
use serde_json::Value;

use super::{LOOKUP, guest, node};

fn text(node: &Node, name: &str) -> String {
    fs::read_to_string(node.data_dir().join("logs").join(name)).unwrap_or_default()
}

/// Some fields of each line, between bars. Every line must be JSON.
pub(crate) fn log(node: &Node, name: &str, fields: &[&str]) -> Vec<String> {
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let line = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        assert!(chrono::DateTime::parse_from_rfc3339(&shown(&line["time"])).is_ok() && line["format"] == 1);
        Vec::from_iter(fields.iter().filter_map(|field| line.get(field)).map(shown)).join("|")
    };
    text(node, name).split_terminator(['\n', '\r', '\u{85}', '\u{2028}']).map(line).collect()
}

#[test]
fn the_audit_log_has_every_change_and_refusal_and_no_secret() {
    let node = node(&[]);
    let (admin, hidden) = (node.connect("open"), "s3cret");
    for sql in [
        "CREATE CONNECTION c URL 'postgres://u:s3cret@127.0.0.1:1/d'",
        "CREATE TABLE w (n INT PRIMARY KEY, s TEXT)",
        "INSERT INTO w VALUES (1, 's3cret'), (2, $$s3cret$$) -- s3cret",
        "CREATE USER ann PASSWORD 's3cret'",
        "GRANT READ ON w TO ann",
        "BEGIN",
        "DELETE FROM w WHERE n = 1",
        "ROLLBACK",
        "CALL setloglevel('MORE')",
        "CALL listqueries(0)",
        "BEGIN",
        LOOKUP,
        "COMMIT",
    ] {
        lines(&admin, sql);
    }
    for sql in ["INSERT INTO w VALUES (2, 's3cret')", "CREATE CONNECTION d PASSWORD s3cret", "SELECT nothing"] {
        query(&admin, sql, &[]).unwrap_err();
    }
    query(&guest(&node).unwrap(), "DROP TABLE \"w\n{}\u{2028}\"", &[]).unwrap_err();
    assert_eq!(node.request("/v1/query?tablespace=open", Some("UPDATE w SET s = 'x'")).0, 200);
    assert!(Client::connect(&node.url("?user=admin&password=s3cret")).is_err());
    // A password may be typed in the wrong field.
    assert!(Client::connect(&node.url("?user=s3cret&password=admin")).is_err());
    node.deploy(&node.file("open.toml", "name = 'open'\n[tables.t]\nfrom = 't.csv'"));
    assert!(node.administer(&["rollback", "open"]).status.success());
    assert!(!node.administer(&["rollback", "missing"]).status.success());
    let granted = node.administer(&["link", "grant", "edge", "--read", "open"]);
    assert!(granted.status.success(), "{granted:?}");

    let fields =
        ["action", "user", "outcome", "sqlstate", "statement", "rows", "in_transaction", "tablespaces", "link"];
    let [changes, writes, failures] = ["changes", "writes", "failures"].map(|name| format!("audit/{name}.log"));
    assert_eq!(
        log(&node, &changes, &fields),
        [
            r#"deploy|admin|done|["open"]"#,
            "definition|admin|done|CREATE CONNECTION c URL ?",
            "definition|admin|done|CREATE TABLE w (n INT PRIMARY KEY, s TEXT)",
            "access|admin|done|CREATE USER ann PASSWORD ?",
            "access|admin|done|GRANT READ ON w TO ann",
            "procedure|admin|done|CALL setloglevel(?)",
            r#"deploy|admin|done|["open"]"#,
            r#"rollback|admin|done|["open"]"#,
            "link-grant|admin|done|edge",
        ]
    );
    assert_eq!(
        log(&node, &writes, &fields),
        [
            "write|admin|done|INSERT INTO w VALUES (?, ?), (?, ?)|2|false",
            "write|admin|done|DELETE FROM w WHERE n = ?|1|true",
            "transaction|admin|done|ROLLBACK",
            "write|admin|done|UPDATE w SET s = ?|2|false",
        ]
    );
    assert_eq!(
        log(&node, &failures, &fields),
        [
            "write|admin|failed|23505|INSERT INTO w VALUES (?, ?)|false",
            "definition|null|failed|42501|DROP TABLE \"w\n{}\u{2028}\"",
            "sign-in|admin|failed|28P01",
            "sign-in|null|failed|28P01",
            r#"rollback|admin|failed|3F000|["missing"]"#,
        ]
    );
    let token = String::from_utf8(granted.stdout).unwrap().trim().to_owned();
    for name in [&changes, &writes, &failures] {
        assert!(log(&node, name, &["from"]).iter().all(|from| from.starts_with("127.0.0.1:")));
    }
    for name in [&changes, &writes, &failures, "node.log"] {
        assert!(!text(&node, name).contains(hidden) && !text(&node, name).contains(&token), "{name}");
        assert_eq!(node.data_dir().join("logs").join(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn a_slow_query_is_logged_without_its_values() {
    let node = node(&["--slow-query", "2s"]);
    let (client, sql) =
        (node.connect("open"), "SELECT count(*) FROM generate_series(1, 1000000000000) n WHERE n % 7 = 9");
    assert!(client.execute(client.ticket(), Query { sql, timeout_millis: 2100, ..Query::default() }).is_err());
    assert_eq!(
        log(&node, "slow.log", &["user", "tablespace", "statement", "rows", "sqlstate"]),
        ["admin|open|SELECT count(*) FROM generate_series(?, ?) n WHERE n % ? = ?|0|HYT00"]
    );
    assert!(log(&node, "slow.log", &["seconds"])[0].parse::<f64>().unwrap() >= 2.0);
    assert_eq!(node.metric("keyway_slow_queries_total"), 1.0);
}

#[test]
fn the_level_of_the_log_changes_while_the_node_runs() {
    let node = node(&[]);
    let (admin, fields) = (node.connect(""), ["level", "message", "tablespace", "version"]);
    lines(&admin, "CALL listspfs()");
    assert_eq!(log(&node, "node.log", &fields)[1..], ["info|started", "info|deployed|open|1"]);
    lines(&admin, "CALL setloglevel('MORE')");
    eventually("details are logged", || {
        lines(&admin, "CALL listwarnings()");
        log(&node, "node.log", &fields).contains(&"debug|admin calls listwarnings".into())
    });
}

#[test]
fn logs_are_rotated_at_whole_lines_whatever_becomes_of_the_old_files() {
    let node = node(&["--log-size", "1KB", "--log-keep", "2"]);
    let client = guest(&node).unwrap();
    let refuse = |numbers: std::ops::Range<u32>| {
        numbers.for_each(|n| drop(query(&client, &format!("DROP TABLE t{n}"), &[]).unwrap_err()));
    };
    refuse(0..20);
    fs::remove_file(node.data_dir().join("logs/audit/failures.log.1")).unwrap();
    refuse(20..40);
    let kept = [".3", ".2", ".1", ""].map(|age| log(&node, &format!("audit/failures.log{age}"), &["statement"]));
    assert!(kept[0].is_empty() && kept[1..3].iter().all(|lines| (4..=8).contains(&lines.len())), "{kept:?}");
    let kept = kept.concat();
    assert_eq!(kept, Vec::from_iter((40 - kept.len()..40).map(|n| format!("DROP TABLE t{n}"))));
    assert_eq!(log(&node, "audit/changes.log", &["action"]), ["deploy"]);
}

#[test]
fn a_line_that_the_audit_log_cannot_take_goes_to_the_nodes_log() {
    let node = node(&[]);
    fs::create_dir(node.data_dir().join("logs/audit/failures.log")).unwrap();
    query(&guest(&node).unwrap(), "DROP TABLE t", &[]).unwrap_err();
    let last = log(&node, "node.log", &["level", "message", "line"]).pop().unwrap();
    assert!(last.starts_with("error|cannot write to") && last.contains("DROP TABLE t"), "{last}");
}
