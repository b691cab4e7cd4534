//! Everything that works in the clear works over TLS.

use keyway::{Query, SqlState, Value};
use keyway_tests::proxy::Proxy;

use super::*;

const ENDLESS: &str = "SELECT n, repeat('x', 100) FROM generate_series(1, 1000000000000) s(n)";
const SLOW: &str = "SELECT count(*) FROM generate_series(1, 1000000000000) s(n) WHERE n % 7 = 9";

/// So whatever succeeds had TLS.
fn strict() -> Node {
    Node::start_with(&["--plaintext", "never"])
}

/// Around the sizes of a record, of a write and of the sockets' buffers.
fn texts() -> impl Iterator<Item = String> {
    let text = |length| "abcdefghijklmnopqrstuvw".repeat(length / 23 + 1)[..length].into();
    [0, 1, 4096, 16_383, 16_384, 16_385, 65_536, 70_001, 6 << 20].into_iter().map(text)
}

#[test]
fn a_blocking_session_carries_any_size_both_ways_and_is_cancelled() {
    let node = strict();
    assert_refused(&as_admin(&node.address, ""), "08001", "takes only TLS");
    assert_refused(&as_admin(&format!("{0},{0}", node.address), ""), "08001", "takes only TLS");
    let client = Client::connect(&as_admin(&node.address, &pin(&node))).unwrap();
    let ticket = client.ticket();
    let canceller = client.canceller(&ticket);
    // Unread, so that the node writes into a full socket while the requests arrive.
    let mut endless = client.execute(ticket, Query { sql: ENDLESS, ..Query::default() }).unwrap();
    for text in texts() {
        let mut rows = client.query("SELECT ?", &[text.as_str().into()]).unwrap();
        assert!(rows.next_row().unwrap().unwrap().get::<String>(0).unwrap() == text);
    }
    (1..50_000).for_each(|n| assert_eq!(endless.next_row().unwrap().unwrap().get::<i64>(0).unwrap(), n));
    canceller.cancel().unwrap();
    assert_eq!(
        std::iter::repeat_with(|| endless.next_batch()).find_map(Result::err).unwrap().state(),
        SqlState::CANCELLED
    );
    // The node's pulse keeps this alive for longer than the client would bear silence.
    client.set_network_timeout(Some(std::time::Duration::from_secs(2))).unwrap();
    let slow = client.execute(client.ticket(), Query { sql: SLOW, timeout_millis: 2500, ..Query::default() });
    assert_eq!(slow.err().unwrap().state(), SqlState::TIMEOUT);
}

#[tokio::test]
async fn an_asynchronous_session_pipelines_and_is_cancelled() {
    let node = strict();
    let client = keyway::Client::connect(&as_admin(&node.address, &pin(&node))).await.unwrap();
    let echo = async |text: String| {
        let mut rows = client.query("SELECT ?", &[Value::from(text.as_str())]).await.unwrap();
        assert!(rows.next_row().await.unwrap().unwrap().get::<String>(0).unwrap() == text);
    };
    futures::future::join_all(texts().chain(texts()).map(echo)).await;
    let ticket = client.ticket();
    let canceller = client.canceller(&ticket);
    let (slow, cancel) =
        tokio::join!(biased; client.execute(ticket, Query { sql: SLOW, ..Query::default() }), canceller.cancel());
    assert_eq!((slow.err().unwrap().state(), cancel), (SqlState::CANCELLED, Ok(())));
    let untrusting = keyway::Client::connect(&as_admin(&node.address, "tls=true")).await;
    assert_eq!(untrusting.err().unwrap().state(), SqlState::CANNOT_CONNECT);
}

#[test]
fn a_cut_stream_is_an_error_and_a_hung_handshake_times_out() {
    let node = strict();
    let proxy = Proxy::to(node.address.rsplit_once(':').unwrap().1.parse().unwrap());
    let url = as_admin(&proxy.address(), &pin(&node));
    let client = Client::connect(&url).unwrap();
    proxy.cut_after(300_000);
    let cut = keyway_tests::query(&client, ENDLESS, &[]).unwrap_err();
    assert_eq!(cut.state(), SqlState::CONNECTION_LOST, "{cut}");
    proxy.hang();
    assert_refused(&format!("{url}&connect_timeout=0.1"), "08001", "did not answer in time");
}

#[test]
fn every_command_and_every_http_works() {
    let node = strict();
    let url = format!("{}?{}", node.url("shop"), pin(&node));
    let run = |arguments: &[&str]| succeeds(node.command().args(arguments).args(["--url", &url]));
    let file = shop(&node).display().to_string();
    assert!(run(&["deploy", &file]).contains("as version 1"));
    node.file("t.csv", "id\n".to_owned() + &String::from_iter((0..50_000).map(|id| format!("{id}\n"))));
    assert!(run(&["deploy", &file]).contains("50,000"));
    for command in [&["versions", "shop"][..], &["rollback", "shop"], &["status"], &["link", "list"], &["check", &file]]
    {
        run(command);
    }
    let count = "SELECT count(*) FROM t";
    assert_eq!(succeeds(node.command().args(["sql", &url, "--format", "csv", "-c", count])), "count\n100\n");
    for (options, words) in [("", "takes only TLS"), ("tls=true", "no trusted authority")] {
        let refused =
            node.command().args(["status", "--url", &format!("{}?{options}", node.url(""))]).output().unwrap();
        assert!(String::from_utf8_lossy(&refused.stderr).contains(words), "{refused:?}");
    }

    let (certificate, query) =
        (own_certificate(&node), format!("https://{}/v1/query?tablespace=shop&format=csv", node.address));
    for (option, version) in [("--http1.1", "HTTP/1.1 200"), ("--http2", "HTTP/2 200"), ("--tls-max 1.2", "HTTP/2 200")]
    {
        let reply = curl(&Vec::from_iter(option.split(' ').chain(["--cacert", &certificate, &query, "-d", count])));
        assert!(reply.starts_with(version) && reply.ends_with("count\n100\n"), "{reply}");
    }
}
