//! `POST /v1/query`, over HTTP/1.0, 1.1 and 2.

use std::io::{Read, Write};
use std::net::TcpStream;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use keyway_tests::Node;
use serde_json::{Value, json};

/// `admin:test-password`.
const ADMIN: &str = "Basic YWRtaW46dGVzdC1wYXNzd29yZA==";
const FORMATS: [&str; 3] = ["json", "csv", "arrow"];
const LONG: &str = "SELECT CAST(n AS BIGINT) AS n FROM generate_series(1, 100000) AS s(n)";
const FAILS_LATE: &str = "SELECT n, 1 / (200000 - n) AS q FROM generate_series(1, 200000) AS s(n)";

#[derive(Debug)]
struct Reply {
    status: u16,
    body: Vec<u8>,
    /// As far as HTTP can tell.
    whole: bool,
}

impl Reply {
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&self.body)))
    }

    fn batches(&self) -> Result<Vec<RecordBatch>, ArrowError> {
        StreamReader::try_new(&self.body[..], None)?.collect()
    }

    #[track_caller]
    fn assert_error(&self, status: u16, state: &str, words: &str) {
        let error = &self.json()["error"];
        assert_eq!((self.status, error["sqlstate"].as_str()), (status, Some(state)), "{error}");
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
}

fn post(node: &Node, options: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let agent: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    let request = agent.post(format!("http://{}/v1/query?{options}", node.address));
    let mut response =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send(body).unwrap();
    let mut body = Vec::new();
    let whole = response.body_mut().as_reader().read_to_end(&mut body).is_ok();
    Reply { status: response.status().as_u16(), body, whole }
}

fn http_11(node: &Node, options: &str, body: &str) -> Reply {
    post(node, options, &[("Authorization", ADMIN)], body)
}

fn send(node: &Node, version: &str, options: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&node.address).unwrap();
    let headers = format!("Host: node\r\nAuthorization: {ADMIN}\r\nContent-Length: {}", body.len());
    stream.write_all(format!("POST /v1/query?{options} HTTP/{version}\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
    stream
}

fn http_10(node: &Node, options: &str, body: &str) -> Reply {
    let mut head = Vec::new();
    send(node, "1.0", options, body).read_to_end(&mut head).unwrap();
    let body = head.split_off(head.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8(head).unwrap().to_lowercase();
    Reply {
        status: head[9..12].parse().unwrap(),
        whole: head.contains(&format!("content-length: {}\r\n", body.len())),
        body,
    }
}

fn http_2(node: &Node, options: &str, body: &str) -> Reply {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let socket = tokio::net::TcpStream::connect(&node.address).await.unwrap();
        let (client, connection) = h2::client::Builder::new()
            .initial_window_size(1 << 30)
            .initial_connection_window_size(1 << 30)
            .handshake(socket)
            .await
            .unwrap();
        tokio::spawn(connection);
        let request =
            ureq::http::Request::post(format!("http://node/v1/query?{options}")).header("Authorization", ADMIN);
        let (response, mut upload) =
            client.ready().await.unwrap().send_request(request.body(()).unwrap(), false).unwrap();
        upload.send_data(std::io::Cursor::new(body.as_bytes().to_vec()), true).unwrap();
        let mut response = response.await.unwrap();
        let mut reply = Reply { status: response.status().as_u16(), body: Vec::new(), whole: true };
        while reply.whole
            && let Some(data) = response.body_mut().data().await
        {
            reply.whole = data.map(|data| reply.body.extend(data)).is_ok();
        }
        reply
    })
}

#[test]
fn json_is_typed_and_loses_no_digit() {
    let sql = "SELECT 9007199254740991 AS a, 9007199254740993 AS b, CAST(-0.5 AS DECIMAL(30,2)) AS c, \
               CAST('NaN' AS DOUBLE PRECISION) AS d, CAST(1e300 AS DOUBLE PRECISION) AS e, DATE '1500-01-01' AS f, \
               CAST('\\x00ff' AS BYTEA) AS g, 'a\"' || chr(10) AS h, CAST(NULL AS INT) AS i, true AS j";
    let reply = http_11(&Node::start(), "", sql).json();
    let row = json!([
        9007199254740991u64,
        "9007199254740993",
        "-0.50",
        "NaN",
        1e300,
        "1500-01-01",
        "\\x00ff",
        "a\"\n",
        null,
        true
    ]);
    assert_eq!(reply["rows"], json!([row]));
    let [name, ty, precision, scale] = ["name", "type", "precision", "scale"].map(|key| &reply["columns"][2][key]);
    assert_eq!(json!([name, ty, precision, scale]), json!(["c", "numeric", 30, 2]));
}

#[test]
fn parameters_keep_their_digits_and_stay_values() {
    let body = r#"{"sql": "SELECT ? AS a, ? AS b, ? AS c, CAST(? AS INT) AS d, DATE '2024-01-31' - CAST(? AS DATE) AS e, ? AS f",
        "parameters": [9007199254740993, 0.10000000000000000001, "'; --", null, "2024-01-01", ""], "format": "csv"}"#;
    let reply = http_11(&Node::start(), "", body);
    assert_eq!(
        String::from_utf8(reply.body).unwrap(),
        "a,b,c,d,e,f\n9007199254740993,0.10000000000000000001,'; --,,30,\"\"\n"
    );
}

#[test]
fn only_a_public_tablespace_is_read_without_a_password() {
    let node = Node::start();
    node.file("t.csv", "k,v\na,1\nb,2\n");
    for (name, public) in [("open", true), ("closed", false)] {
        node.deploy(
            &node.file("t.toml", format!("name = '{name}'\npublic = {public}\n[tables.t]\nkey = 'k'\nfrom = 't.csv'")),
        );
    }
    assert_eq!(
        post(&node, "tablespace=open", &[("Accept", "text/html, text/csv")], "key=b; SELECT v FROM t").body,
        b"v\n2\n"
    );
    assert_eq!(http_11(&node, "tablespace=closed", "SELECT sum(v) > 2 FROM t").json()["rows"], json!([[true]]));
    assert_eq!(post(&node, "tablespace=closed", &[], "SELECT v FROM t").status, 401);
    assert_ne!(post(&node, "tablespace=open", &[], "SELECT v FROM closed.t").status, 200);
    post(&node, "tablespace=open", &[("Authorization", "Basic YWRtaW46bm8=")], "SELECT 1")
        .assert_error(401, "28P01", "password");
}

#[test]
fn a_bad_request_names_its_cause() {
    let node = Node::start();
    let cases = [
        ("", r#"{"sql": "SELECT 1", "params": []}"#, 400, "22023", "unknown field `params`"),
        ("", r#"{"sql": "SELECT 1""#, 400, "22023", "EOF"),
        ("", r#"{"format": "csv"}"#, 400, "22023", "no \"sql\""),
        ("", r#"{"sql": "SELECT ?", "parameters": [[1]]}"#, 400, "22023", "parameter 1"),
        ("", r#"{"sql": "SELECT ?"}"#, 400, "07001", "parameter"),
        ("format=xml", "SELECT 1", 400, "22023", "`json`, `csv`, `arrow`"),
        ("tablespace=nowhere", "SELECT 1", 404, "3F000", "nowhere"),
        ("format=csv", "SELECT 1 / (3 - n) FROM generate_series(1, 3) AS s(n)", 400, "22012", "zero"),
        ("timeout_ms=50", "SELECT sum(n % 7) FROM generate_series(1, 1000000000000) AS s(n)", 504, "HYT00", "timeout"),
        ("", &" ".repeat((8 << 20) + 1), 413, "54000", "8 MB"),
    ];
    for (options, body, status, state, words) in cases {
        http_11(&node, options, body).assert_error(status, state, words);
    }
    assert_eq!(http_11(&node, "", "SELECT\n  nothing").json()["error"]["position"], json!({ "line": 2, "column": 3 }));
}

#[test]
fn a_long_result_arrives_whole_in_every_format_and_version() {
    let node = Node::start();
    for request in [http_10, http_11, http_2] {
        let [json, csv, arrow] = FORMATS.map(|format| request(&node, &format!("format={format}"), LONG));
        assert!([&json, &csv, &arrow].iter().all(|reply| reply.status == 200 && reply.whole));
        let sums: [i64; 3] = [
            json.json()["rows"].as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap()).sum(),
            String::from_utf8_lossy(&csv.body).lines().skip(1).map(|line| line.parse::<i64>().unwrap()).sum(),
            arrow
                .batches()
                .unwrap()
                .iter()
                .flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values())
                .sum(),
        ];
        assert_eq!(sums, [5_000_050_000; 3]);
    }
}

#[test]
fn a_late_failure_breaks_both_the_reply_and_its_format() {
    let node = Node::start();
    for request in [http_11, http_2] {
        let [json, csv, arrow] = FORMATS.map(|format| request(&node, &format!("format={format}"), FAILS_LATE));
        assert!([&json, &csv, &arrow].iter().all(|reply| reply.status == 200 && !reply.whole));
        assert!(serde_json::from_slice::<Value>(&json.body).is_err());
        let last_line = json.body.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap();
        assert_eq!(serde_json::from_slice::<Value>(last_line).unwrap()["error"]["sqlstate"], "22012");
        assert_eq!(csv.body.iter().filter(|byte| **byte == b'"').count() % 2, 1);
        assert!(arrow.batches().is_err());
    }
}

#[test]
fn http_10_gets_a_whole_result_or_an_error_status() {
    let node = Node::start();
    for format in FORMATS {
        http_10(&node, &format!("format={format}"), FAILS_LATE).assert_error(400, "22012", "zero");
    }
    let endless = "SELECT n FROM generate_series(1, 1000000000000) AS s(n)";
    http_10(&node, "format=arrow", endless).assert_error(413, "54000", "HTTP/1.1");
}

/// Returns once the node's processor time moves, or stands still.
fn until_working(node: &Node, working: bool) {
    let ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", node.pid())).unwrap();
        stat.rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .skip(11)
            .take(2)
            .map(|ticks| ticks.parse::<u64>().unwrap())
            .sum::<u64>()
    };
    let (first, mut last) = (ticks(), ticks());
    for _ in 0..200 {
        std::thread::sleep(std::time::Duration::from_millis(300));
        let now = ticks();
        if if working { now > first + 30 } else { now == last } {
            return;
        }
        last = now;
    }
    panic!("the node's being at work never became {working}");
}

#[test]
fn a_query_waits_for_a_slow_client_and_stops_when_its_client_leaves() {
    let node = Node::start();
    let mut slow = send(&node, "1.1", "format=arrow", "SELECT n FROM generate_series(1, 1000000000000) AS s(n)");
    slow.read_exact(&mut [0; 1000]).unwrap();
    until_working(&node, false);
    assert_eq!(std::io::copy(&mut (&slow).take(30 << 20), &mut std::io::sink()).unwrap(), 30 << 20);
    drop(slow);

    let sum = "SELECT sum(n % 7) FROM generate_series(1, 1000000000000) AS s(n)";
    for (version, sql) in [("1.0", sum), ("1.1", sum), ("1.1", &format!("{LONG} UNION ALL {sum}"))] {
        let leaving = send(&node, version, "", sql);
        until_working(&node, true);
        drop(leaving);
        until_working(&node, false);
    }
}
