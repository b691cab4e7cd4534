//! Filters, arguments and a join's keys, as they are sent.

use keyway_tests::web::{Service, ok, reply};
use keyway_tests::{lines, query};

use super::{deploy, table};
use crate::live::{explain, fails, sorted};

#[test]
fn values_are_encoded_and_stay_in_their_place() {
    let service = Service::start(|_| ok(r#"{"n": 1}"#));
    let tables = [
        table("t", "id TEXT, q TEXT, n INT", "endpoint = 'users/{id}/posts?q={q}&all=a+b'"),
        table("typed", "d DATE, at TIMESTAMPTZ, b BOOLEAN, m DECIMAL(4,2), n INT", "endpoint = '{d}/{at}/{b}/{m}'"),
    ];
    let (_node, client) = deploy(&service, "", &tables);
    for (value, sent) in [
        ("a.b", "a.b"),
        ("../../admin", "%2E%2E%2F%2E%2E%2Fadmin"),
        ("a?b=c&d#e", "a%3Fb%3Dc%26d%23e"),
        ("//@h\\%2e {q}+é\r\n", "%2F%2F%40h%5C%252e%20%7Bq%7D%2B%C3%A9%0D%0A"),
    ] {
        let rows = query(&client, "SELECT id, q FROM t(?, ?)", &[value.into(), value.into()]).unwrap();
        assert_eq!(rows, [[Some(value.to_owned()), Some(value.to_owned())]]);
        assert_eq!(service.targets(), [format!("/v1/users/{sent}/posts?q={sent}&all=a+b")]);
    }
    for value in ["..", ".", ""] {
        fails(&client, &format!("SELECT n FROM t('{value}', 'q')"), "22023", &["cannot stand for {id}"]);
    }
    assert_eq!(lines(&client, "SELECT n FROM t(q => '..', id => '1')"), ["1"]);
    assert_eq!(lines(&client, "SELECT n FROM typed('2024-02-29', '2024-01-01 01:00+01', true, 1.5)"), ["1"]);
    assert_eq!(
        service.targets(),
        ["/v1/2024-02-29/2024-01-01T00%3A00%3A00Z/true/1.50", "/v1/users/1/posts?q=%2E%2E&all=a+b"]
    );
    fails(&client, "SELECT * FROM t('a')", "22023", &["needs a value for \"q\""]);
    fails(&client, "SELECT * FROM t('a', 'b', 'c')", "42883", &["t takes the arguments id, q"]);
    fails(&client, "SELECT * FROM t('a', id => 'b')", "42601", &["given twice"]);
    fails(&client, "SELECT * FROM t(repeat('a', 40000), 'b')", "54000", &["URL"]);
    assert_eq!(service.targets(), [""; 0]);
}

#[test]
fn a_view_that_calls_a_table_can_be_created() {
    let service = Service::start(|_| ok(r#"{"n": 1}"#));
    let (_node, client) = deploy(&service, "", &[table("t", "id INT, n INT", "endpoint = '{id}'")]);
    lines(&client, "CREATE VIEW seventh AS SELECT id, n FROM t(7)");
    assert_eq!(lines(&client, "SELECT * FROM seventh"), ["7|1"]);
}

#[test]
fn each_key_is_asked_for_once() {
    let service = Service::start(|request| match &request.path()["/v1/users/".len()..] {
        "9" => reply(404, "", ""),
        id => ok(format!(r#"{{"name": "user {id}"}}"#)),
    });
    let tables = [
        table("users", "id INT, name TEXT", "endpoint = 'users/{id}', not_found = 'empty'"),
        table("strict", "k INT, name TEXT", "endpoint = 'users/{id}', map = { k = 'id' }"),
        "[views]\nfirst = 'SELECT name FROM users(1)'".into(),
    ];
    let (_node, client) = deploy(&service, "", &tables);
    lines(&client, "CREATE TABLE visits (who BIGINT)");
    lines(&client, "INSERT INTO visits VALUES (1), (2), (2), (9), (NULL)");
    let (both, joined) = (["user 1", "user 2"], ["user 1", "user 2", "user 2"]);
    for (sql, rows, asked) in [
        ("SELECT name FROM users WHERE id IN (1, 2, 1, 2.0, 2.5, 9, NULL, 3000000000)", &both[..], "1 2 9"),
        ("SELECT name FROM users WHERE id = 1 OR id = 2 AND name <> ''", &both, "1 2"),
        ("SELECT name FROM users WHERE id IN (SELECT who FROM visits)", &both, "1 2 9"),
        ("SELECT name FROM visits JOIN users ON id = who", &joined, "1 2 9"),
        ("SELECT name FROM users JOIN visits ON id = who", &joined, "1 2 9"),
        ("SELECT name FROM visits, users(who)", &joined, "1 2 9"),
        (
            "SELECT name FROM visits LEFT JOIN users ON id = who",
            &["NULL", "NULL", "user 1", "user 2", "user 2"],
            "1 2 9",
        ),
        ("SELECT (SELECT name FROM users(who)) FROM visits WHERE who < 9", &joined, "1 2"),
        ("SELECT who FROM visits WHERE NOT EXISTS (SELECT 1 FROM users(who))", &["9", "NULL"], "1 2 9"),
        ("SELECT name FROM generate_series(1, 2) g JOIN users ON id = g", &both, "1 2"),
        ("SELECT name FROM (VALUES (1), (2)) v (k) JOIN users ON id = k", &both, "1 2"),
        ("SELECT name FROM visits JOIN users ON id = who WHERE who > 100", &[], ""),
        ("SELECT name FROM users(NULL)", &[], ""),
        ("SELECT name FROM t.strict(k => 2)", &["user 2"], "2"),
        ("SELECT * FROM first", &["user 1"], "1"),
    ] {
        // The second time, its plan is cached.
        for _ in 0..3 {
            assert_eq!(sorted(&client, sql), rows, "{sql}");
            assert_eq!(service.targets().join(" ").replace("/v1/users/", ""), asked, "{sql}");
        }
    }
    assert!(explain(&client, "SELECT * FROM users(1)").contains("GET /users/{id} for each id"));
    fails(&client, "SELECT * FROM users WHERE id > 1", "22023", &["needs a value for \"id\""]);
    fails(&client, "SELECT * FROM strict(9)", "58K03", &["404", "not_found"]);
}

#[test]
fn a_parameter_that_the_service_ignores_changes_no_answer() {
    let service =
        Service::start(|_| ok(r#"[{"n": 1, "state": "a"}, {"n": 2, "state": "A"}, {"n": 3, "state": "b"}, {"n": 4}]"#));
    let tables = [table("t", "n INT, state TEXT", "endpoint = 'rows?v=2', parameters = { state = 'filter[state]' }")];
    let (_node, client) = deploy(&service, "", &tables);
    assert_eq!(sorted(&client, "SELECT n FROM t WHERE state IN ('a', 'b')"), ["1", "3"]);
    assert_eq!(service.targets(), ["/v1/rows?v=2&filter%5Bstate%5D=a", "/v1/rows?v=2&filter%5Bstate%5D=b"]);
    let many = String::from_iter((0..200).map(|n| format!("'{n}', ")));
    assert_eq!(sorted(&client, &format!("SELECT n FROM t WHERE state IN ({many} 'A')")), ["2"]);
    assert_eq!(sorted(&client, "SELECT n FROM t WHERE state = 'a' OR n = 4"), ["1", "4"]);
    assert_eq!(sorted(&client, "SELECT n FROM t WHERE state <> 'a'"), ["2", "3"]);
    assert_eq!(service.targets(), ["/v1/rows?v=2"; 3]);
}
