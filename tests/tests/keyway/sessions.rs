//! Sessions: signing in, streaming, cancelling, limits and shutdown.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use keyway::blocking::Client;
use keyway::{Query, SqlState, Value};
use keyway_tests::{Node, PASSWORD, cases, collect, lines, program, query, repository};

const ENDLESS: &str = "SELECT n, repeat('x', 100) FROM generate_series(1, 1000000000000) s(n)";
const SLOW: &str = "SELECT count(*) FROM generate_series(1, 1000000000000) s(n) WHERE n % 7 = 9";

fn state<T>(outcome: keyway::Result<T>) -> String {
    outcome.err().expect("it fails").state().to_string()
}

#[test]
fn nobody_reads_without_a_password_unless_the_tablespace_is_public() {
    let node = Node::start();
    let closed = cases::deploy(&node, ("hash", 1));
    node.deploy(&repository("examples/world/world.toml"));
    let sql = format!("SELECT label FROM {closed}.region WHERE region_id = 1");
    // The administrator's cached plan must not serve anyone else.
    assert_eq!(lines(&node.connect("world"), &sql), ["north"]);

    let anybody = Client::connect(&node.url("world")).unwrap();
    assert_eq!(lines(&anybody, "SELECT count(*) FROM city WHERE country_code = 'AFG'"), ["10"]);
    assert_eq!(lines(&anybody, "SELECT DISTINCT table_schema FROM information_schema.columns"), ["world"]);
    for sql in [sql.clone(), format!("EXPLAIN ROUTE {sql}"), format!("EXPLAIN {sql}")] {
        assert_eq!(state(query(&anybody, &sql, &[])), "28000");
    }
    assert_eq!(state(anybody.describe(&sql)), "28000");
    for (url, refusal) in [
        (node.url(&closed), "28000"),
        (node.url("missing"), "28000"),
        (node.url(""), "28000"),
        (node.url("world?user=admin&password=wrong"), "28P01"),
        (node.url(&format!("world?user=nobody&password={PASSWORD}")), "28P01"),
        (node.admin_url("missing"), "3F000"),
    ] {
        assert_eq!(state(Client::connect(&url)), refusal, "{url}");
    }

    node.deploy(&node.file("open.toml", format!("name = 'open'\npublic = true\n[views]\nv = '{sql}'")));
    assert_eq!(
        lines(&anybody, "SELECT view_definition FROM information_schema.views WHERE table_name = 'v'"),
        ["NULL"]
    );
    assert_eq!(state(query(&anybody, "SELECT * FROM open.v", &[])), "28000");

    // A tablespace that stops being public is closed to sessions that are open.
    cases::deploy_as(&node, "world", |text| text);
    assert_eq!(state(query(&anybody, "SELECT * FROM region", &[])), "28000");
}

#[test]
fn a_first_start_without_a_password_leaves_one_in_a_private_file() {
    let mut node = Node::start();
    let unset = || {
        let mut command = Command::new("env");
        command.args(["-u", "KEYWAY_ADMIN_PASSWORD"]).arg(program());
        command
    };
    node.restart_as(unset());
    assert_eq!(lines(&node.connect(""), "SELECT current_user"), ["admin"]);
    assert!(!std::fs::read_to_string(node.data_dir().join("users.json")).unwrap().contains(PASSWORD));

    node.kill();
    std::fs::remove_dir_all(node.data_dir()).unwrap();
    node.restart_as(unset());
    let file = node.data_dir().join("admin-password");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(state(Client::connect(&node.admin_url(""))), "28P01");
    let password = std::fs::read_to_string(file).unwrap();
    Client::connect(&node.url(&format!("?user=admin&password={}", password.trim()))).unwrap().ping().unwrap();
}

#[test]
fn endless_results_stream_side_by_side_in_bounded_memory_and_close_early() {
    let node = Node::start();
    let client = node.connect("");
    let resident = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", node.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("RssAnon")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    };
    let mut results = [client.query(ENDLESS, &[]).unwrap(), client.query(ENDLESS, &[]).unwrap()];
    let (before, mut bytes) = (resident(), 0);
    while bytes < 200 << 20 {
        let batch = results[0].next_batch().unwrap().unwrap();
        assert!(batch.bytes().len() < 256 << 10);
        bytes += batch.bytes().len();
    }
    assert!(resident() < before + (64 << 20));
    assert_eq!(results[1].next_row().unwrap().unwrap().get::<i64>(0).unwrap(), 1);
    // A request that fills the socket while the server is writing to it must not stall both.
    let long = "y".repeat(20 << 20);
    assert_eq!(query(&client, "SELECT length(?)", &[long.as_str().into()]).unwrap(), [[Some(long.len().to_string())]]);
    drop(results);
    assert_eq!(lines(&client, "SELECT 1"), ["1"]);
}

#[test]
fn a_cancel_stops_its_own_query_whenever_it_arrives() {
    let node = Node::start();
    let client = node.connect("");
    let early = client.ticket();
    client.canceller(&early).cancel().unwrap();
    assert_eq!(lines(&client, "SELECT 1"), ["1"]);
    assert_eq!(state(client.execute(early, Query { sql: SLOW, ..Query::default() })), "57014");

    let running = client.ticket();
    let canceller = client.canceller(&running);
    let mut rows = client.execute(running, Query { sql: ENDLESS, ..Query::default() }).unwrap();
    std::thread::spawn(move || canceller.cancel()).join().unwrap().unwrap();
    let failure = std::iter::repeat_with(|| rows.next_batch()).find_map(Result::err).unwrap();
    assert_eq!(failure.state(), SqlState::CANCELLED);
    assert_eq!(state(rows.next_batch()), "57014");
    assert_eq!(lines(&client, "SELECT 2"), ["2"]);
}

#[test]
fn a_timeout_ends_a_slow_query_whose_progress_keeps_the_connection_alive() {
    let node = Node::start();
    let client = Client::connect(&format!("{}&network_timeout=2", node.admin_url(""))).unwrap();
    assert_eq!(
        state(client.execute(client.ticket(), Query { sql: SLOW, timeout_millis: 3000, ..Query::default() })),
        "HYT00"
    );
    assert_eq!(lines(&client, "SELECT 1"), ["1"]);
    node.signal("STOP");
    assert_eq!(state(query(&client, SLOW, &[])), "08006");
}

#[test]
fn a_node_that_dies_mid_result_is_an_error_and_never_an_end() {
    let mut node = Node::start();
    let rows = node.connect("").query(ENDLESS, &[]).unwrap();
    node.kill();
    assert_eq!(state(collect(rows)), "08006");
}

#[test]
fn a_shutdown_lets_a_running_query_finish_and_exits_cleanly() {
    let mut node = Node::start();
    let (idle, stalled) = (node.connect(""), node.connect("").query(ENDLESS, &[]).unwrap());
    let mut rows = node.connect("").query(&format!("{ENDLESS} LIMIT 60000"), &[]).unwrap();
    node.signal("TERM");
    assert_eq!(std::iter::from_fn(|| rows.next_batch().unwrap()).map(|batch| batch.rows()).sum::<usize>(), 60000);
    assert!(node.wait().success());
    assert_eq!(state(idle.ping()), "57P01");
    assert!(["57P01", "08006"].contains(&state(collect(stalled)).as_str()));
}

#[test]
fn a_transaction_reads_one_version() {
    let node = Node::start();
    let deploy = |rows: &str| {
        node.file("t.csv", format!("n\n{rows}\n"));
        node.deploy(&node.file("t.toml", "name = 't'\nkeep = 1\n[tables.t]\nfrom = 't.csv'"));
    };
    deploy("1");
    let client = node.connect("t");
    lines(&client, "BEGIN");
    deploy("2");
    deploy("3");
    assert_eq!(lines(&client, "SELECT n FROM t"), ["1"]);
    lines(&client, "COMMIT");
    assert_eq!(lines(&client, "SELECT n FROM t"), ["3"]);
}

#[test]
fn statements_past_a_limit_are_refused_and_those_below_it_run() {
    let node = Node::start();
    let client = node.connect(&cases::deploy(&node, ("hash", 8)));
    let keys = || (10_000..20_000).chain([7]);
    let joined = |text: fn(i32) -> String, by: &str| keys().map(text).collect::<Vec<_>>().join(by);
    for (sql, answer) in [
        (format!("SELECT count(*) FROM orders WHERE {}", joined(|k| format!("customer_id = {k}"), " OR ")), "5"),
        (format!("SELECT count(*) FROM orders WHERE customer_id IN ({})", joined(|k| k.to_string(), ",")), "5"),
        (format!("SELECT count(*) FROM orders WHERE order_id{} = 901", " + 1".repeat(900)), "1"),
        (format!("SELECT {}1{}", "(".repeat(90), ")".repeat(90)), "1"),
        (format!("{}SELECT 1{}", "SELECT * FROM (".repeat(90), ") x".repeat(90)), "1"),
    ] {
        assert_eq!(lines(&client, &sql), [answer]);
    }
    let doubling: String = (1..30).map(|n| format!(", c{n} AS (SELECT a.v FROM c{0} a, c{0} b)", n - 1)).collect();
    for (sql, refusal) in [
        (format!("SELECT 1 -- {}", "x".repeat(4 << 20)), "54000"),
        (format!("SELECT {}1{}", "(".repeat(100_000), ")".repeat(100_000)), "54001"),
        (format!("SELECT 1{}", " + 1".repeat(100_000)), "54001"),
        (format!("SELECT {}true", "NOT ".repeat(100_000)), "54001"),
        (format!("SELECT 1{}", "::int".repeat(100_000)), "54001"),
        (format!("SELECT 1{}", " UNION SELECT 1".repeat(100_000)), "54001"),
        (format!("SELECT 1 FROM region{}", joined(|n| format!(", region r{n}"), "")), "54001"),
        (format!("SELECT 1 FROM region{}", joined(|n| format!(" JOIN region r{n} ON true AND true"), "")), "54001"),
        (format!("SELECT {}1", "position(".repeat(90)), "54001"),
        (format!("WITH c0 AS (SELECT 1 AS v){doubling} SELECT * FROM c29"), "54001"),
    ] {
        let error = query(&client, &sql, &[]).unwrap_err();
        assert_eq!(error.state().as_str(), refusal, "{}: {error}", &sql[..60]);
    }
    assert_eq!(state(query(&client, "SELECT ?", &[Value::Binary(vec![0; 65 << 20].into())])), "54000");
    assert_eq!(lines(&client, "SELECT 1"), ["1"]);
}

#[test]
fn errors_give_a_state_a_position_and_the_nearest_name() {
    let node = Node::start();
    let client = node.connect(&cases::deploy(&node, ("hash", 8)));
    for (sql, state, line, column, words) in [
        ("key=7; SELECT amont FROM orders", "42703", 1, 15, "amount"),
        ("SELECT 'é', *\n  FROM ordrs", "42P01", 2, 8, "orders"),
        ("SELECT uper(name) FROM customer", "42883", 1, 8, "upper"),
        ("SELECT * FROM orders WHERE", "42601", 1, 27, "the end of the statement"),
        ("SELECT 'open", "42601", 1, 8, "Unterminated"),
        ("SELECT E'\\xc3\\'", "42601", 1, 8, "Unterminated"),
        ("SELECT 1_000", "42601", 1, 8, "runs into"),
        ("SELECT 1; SELECT 2", "42601", 1, 9, "one statement"),
        ("DELETE FROM orders", "25006", 1, 13, "read-only"),
    ] {
        let error = query(&client, sql, &[]).unwrap_err();
        assert_eq!(
            (error.state().as_str(), error.position().map(|at| (at.line, at.column))),
            (state, Some((line, column)))
        );
        assert!(error.message().contains(words), "{sql}: {error}");
    }
    assert_eq!(state(query(&client, "SELECT ?, '?' /* ? */", &[])), "07001");
}

#[test]
fn a_malformed_frame_ends_only_its_own_session() {
    let node = Node::start();
    node.deploy(&repository("examples/world/world.toml"));
    let other = node.connect("world");
    for (frame, words) in [
        (&[0, 0, 0, 0, 9, 5, 0, 0, 1, 0, 0, 0][..], "speaks protocol 9"),
        (&[255, 255, 255, 255, 1, 1, 0, 0, 1, 0, 0, 0], "over the limit"),
        (&[1, 0, 0, 0, 1, 1, 0, 0, 1, 0, 0, 0, 7], "ends early"),
    ] {
        let mut stream = TcpStream::connect(&node.address).unwrap();
        let request =
            "GET /v1/session?tablespace=world HTTP/1.1\r\nHost: x\r\nConnection: upgrade\r\nUpgrade: keyway\r\n\r\n";
        stream.write_all(&[request.as_bytes(), frame].concat()).unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        assert!(String::from_utf8_lossy(&reply).contains(words), "{words}");
    }
    other.ping().unwrap();
}

#[test]
fn information_schema_describes_tables_views_keys_and_indexes() {
    let node = Node::start();
    node.deploy(&repository("examples/world/world.toml"));
    let client = node.connect("WORLD");
    let of = |sql: &str| lines(&client, &sql.replace("FROM ", "FROM information_schema."));
    assert_eq!(of("SELECT schema_name, version, is_public FROM schemata"), ["world|1|true"]);
    assert_eq!(
        of("SELECT table_name, table_type, row_count, partition_count FROM tables ORDER BY 1"),
        ["capital|VIEW|NULL|NULL", "city|BASE TABLE|6204|8", "continent|BASE TABLE|7|1", "country|BASE TABLE|252|8"]
    );
    assert_eq!(
        of(
            "SELECT table_name, data_type, character_maximum_length FROM columns WHERE column_name = 'country_code' ORDER BY 1"
        ),
        ["capital|character varying|3", "city|character varying|3"]
    );
    assert_eq!(
        of("SELECT is_key, column_name FROM indexes WHERE table_name = 'city' ORDER BY 1"),
        ["false|id", "true|country_code"]
    );
    assert_eq!(
        of("SELECT routine_type FROM routines WHERE routine_name IN ('sum', 'upper') ORDER BY 1"),
        ["FUNCTION"; 2]
    );
    assert!(lines(&client, "EXPLAIN ROUTE SELECT * FROM city WHERE id = 32767")[0].ends_with("|index on id"));
    assert!(lines(&client, "EXPLAIN ANALYZE SELECT count(*) FROM city").concat().contains("output_rows"));
}
