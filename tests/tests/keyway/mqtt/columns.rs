//! What is cut from a message, and how long it stays.

use keyway_tests::{eventually, query};

use super::{NUMBERS, Site, tablespace};

#[test]
fn columns_are_cut_by_delimiter_pattern_and_json_path_and_are_null_where_that_fails() {
    let site = Site::new(
        r#"
        [tables.pieces]
        columns = "t1 INT, t7 VARCHAR, label VARCHAR(5), amount DECIMAL(5,2), day DATE, msg_received TIMESTAMPTZ"
        [[tables.pieces.sources]]
        connection = "b"
        topic = "p/#"
        delimiter = "||"
        fields = { label = 1, amount = 3, day = [4, 5] }
        date_formats = { day = "%d.%m||%Y" }
        [tables.logged]
        sources = [{ connection = "b", topic = "l/+", pattern = '^(?<level>[A-Z]+): (?<said>.*)' }]
        [tables.nested]
        columns = "id BIGINT, tags JSON, message VARCHAR, payload BYTEA, msg_received TIMESTAMPTZ"
        sources = [{ connection = "b", topic = "j", fields = { id = "$.a[1].id", tags = "$.tags", message = "$.m" } }]
        "#,
    );
    site.broker.publish("p/7/a/b/c/d/e/last", " Genève || x || 1.5 || 29.02||2024");
    site.broker.publish("p/seven", "Bern||x||many");
    site.broker.publish("p", b"\xff\xfe");
    let cut = ["7|last|NULL|1.50|2024-02-29", "NULL|NULL|Bern|NULL|NULL", "NULL|NULL|NULL|NULL|NULL"];
    site.await_rows("SELECT t1, t7, label, amount, day FROM pieces ORDER BY msg_received", &cut);

    site.broker.publish_all("l/app", ["WARN: it's '; DROP TABLE --", "no level"]);
    site.broker.publish("l/too/deep", "INFO: unheard");
    site.broker.publish("l/", b"\xff\x00");
    let sql = "SELECT topic, t0, t1, t2, level, said, message, msg_redelivered FROM logged ORDER BY msg_received";
    let logged = [
        "l/app|l|app|NULL|WARN|it's '; DROP TABLE --|WARN: it's '; DROP TABLE --|false",
        "l/app|l|app|NULL|NULL|NULL|no level|false",
        "l/|l||NULL|NULL|NULL|NULL|false",
    ];
    site.await_rows(sql, &logged);
    assert_eq!(site.rows("SELECT payload FROM logged WHERE message IS NULL"), ["\\xff00"]);

    site.broker.publish_all("j", [r#"{"a":[0,{"id":9007199254740993}],"tags":["x"],"m":"é"}"#, "{broken", "[1]"]);
    let nested = ["9007199254740993|[\"x\"]|é", "NULL|NULL|NULL", "NULL|NULL|NULL"];
    site.await_rows("SELECT id, tags, message FROM nested ORDER BY msg_received", &nested);
    site.broker.publish("j", vec![b'x'; 20 << 20]);
    site.await_rows("SELECT max(length(payload)) FROM nested", &["20971520"]);
}

#[test]
fn filters_on_the_time_of_receipt_and_limits_give_the_rows_that_a_full_read_does() {
    let site = Site::new(NUMBERS);
    site.broker.publish_all("m/a", 1..=9000);
    site.await_rows("SELECT count(*), count(DISTINCT msg_received), sum(n) FROM m", &["9000|9000|40504500"]);
    let time = &site.rows("SELECT msg_received FROM m WHERE n = 100")[0];
    for (comparison, count) in [("<", "99"), ("<=", "100"), ("=", "1"), (">=", "8901"), (">", "8900"), ("<>", "8999")] {
        assert_eq!(site.rows(&format!("SELECT count(*) FROM m WHERE msg_received {comparison} '{time}'")), [count]);
    }
    assert_eq!(site.rows(&format!("SELECT count(*) FROM m WHERE '{time}' > msg_received")), ["99"]);
    let plan = site.rows("EXPLAIN SELECT n FROM m WHERE msg_received > now() - INTERVAL '1 minute'").concat();
    assert!(plan.contains("stored messages in a range of time"), "{plan}");
    assert_eq!(site.rows("SELECT n FROM m LIMIT 8500").len(), 8500);
    assert_eq!(query(&site.client, "DELETE FROM m", &[]).unwrap_err().state().as_str(), "25006");
}

#[test]
fn expired_messages_leave_the_table_and_the_file_and_fail_a_window_that_needs_them() {
    let site = Site::new(NUMBERS);
    site.broker.publish_all("m/a", 1..=3);
    site.await_rows("SELECT count(*) FROM m", &["3"]);
    let first = &site.rows("SELECT min(msg_received) FROM m")[0];
    site.deploy(&NUMBERS.replace("fields", "expiry = 1, fields"));
    site.await_rows("SELECT count(*) FROM m", &["0"]);

    let files = std::fs::read_dir(site.node.data_dir().join("messages")).unwrap().map(|file| file.unwrap().path());
    let file = files.into_iter().find(|file| file.extension().is_some_and(|end| end == "db")).unwrap();
    let stored = rusqlite::Connection::open(file).unwrap();
    eventually("the file is empty", || stored.query_row("SELECT count(*) FROM message", [], |row| row.get(0)) == Ok(0));
    let late = query(&site.client, &format!("SELECT n FROM m WITH WINDOW 1 SECOND SINCE '{first}'"), &[]).unwrap_err();
    assert!(late.state().as_str() == "58K03" && late.message().contains("expired"), "{late}");
}

#[test]
fn a_mistake_in_a_source_is_named() {
    let site = Site::new(NUMBERS);
    for (table, cause) in [
        ("sources = [{ connection = 'b', topic = 'a/#/b' }]", "no topic filter"),
        ("sources = [{ connection = 'b', table = 'a' }]", "has a `topic`"),
        ("sources = [{ connection = 'b', topic = 'a', expires = 1 }]", "did you mean \"expiry\""),
        ("sources = [{ connection = 'b', topic = 'a', memory = true }]", "not held in memory"),
        ("sources = [{ connection = 'b', topic = 'a', pattern = '(' }]", "unclosed group"),
        ("sources = [{ connection = 'b', topic = 'a', fields = { x = 'x' } }]", "not a JSON path"),
        ("sources = [{ connection = 'b', topic = 'a', fields = { x = [3, 2] } }]", "[first, last]"),
        ("sources = [{ connection = 'b', topic = 'a', fields = { msg_received = 1 } }]", "already"),
        ("sources = [{ connection = 'b', topic = 'a', date_formats = { x = '%Y' } }]", "no such column"),
        ("columns = 'x INT'\nsources = [{ connection = 'b', topic = 'a' }]", "no column \"x\""),
        ("columns = 'x INT NOT NULL'\nsources = [{ connection = 'b', topic = 'a', fields = { x = 1 } }]", "NOT NULL"),
        ("sources = [{ connection = 'b', topic = 'a' }, { connection = 'b', topic = 'a', expiry = 5 }]", "`name`"),
        ("from = { connection = 'b', topic = 'a' }", "in `sources`"),
    ] {
        let file = site.node.file("bad.toml", tablespace(&site.broker, &format!("[tables.bad]\n{table}")));
        let output = site.node.administer(&["deploy", &file.to_string_lossy()]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(cause), "{table}: {said}");
    }
}
