//! Limits, logs and metrics.

mod limits;
pub(crate) mod logs;
mod metrics;
mod silence;
mod windows;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use keyway::blocking::Client;
use keyway_tests::{Node, lines};

const ENDLESS: &str = "SELECT n, repeat('x', 100) FROM generate_series(1, 1000000000000) s(n)";
const LOOKUP: &str = "SELECT v FROM t WHERE k = 1";
const SESSION: &str =
    "GET /v1/session?tablespace=open HTTP/1.1\r\nHost: localhost\r\nConnection: upgrade\r\nUpgrade: keyway\r\n\r\n";

/// With a public tablespace `open`, so that a client without a password stands for any who is no administrator.
fn node(options: &[&str]) -> Node {
    let node = Node::start_with(options);
    node.file("t.csv", "k,v\n1,one\n2,two\n");
    node.deploy(&node.file("open.toml", "name = 'open'\npublic = true\n[tables.t]\nkey = ['k']\nfrom = 't.csv'"));
    node
}

fn guest(node: &Node) -> keyway::Result<Client> {
    Client::connect(&node.url("open"))
}

#[track_caller]
fn assert_fails<T>(outcome: keyway::Result<T>, state: &str, words: &str) {
    let error = outcome.err().expect("it fails");
    assert!(error.state().as_str() == state && error.message().contains(words), "{} {error}", error.state());
}

fn sent(node: &Node, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(&node.address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    stream.write_all(bytes.as_ref()).unwrap();
    stream
}

/// The head of a query without a password.
fn post(length: usize) -> String {
    let headers = format!("Host: localhost\r\nConnection: close\r\nContent-Length: {length}");
    format!("POST /v1/query?tablespace=open HTTP/1.1\r\n{headers}\r\n\r\n")
}

fn posted(node: &Node, sql: &str) -> TcpStream {
    sent(node, post(sql.len()) + sql)
}

/// All that comes until the node closes the connection.
fn heard(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    if let Err(cause) = stream.read_to_end(&mut bytes) {
        assert_eq!(cause.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&bytes).into()
}

fn endless_queries(admin: &Client) -> Vec<String> {
    lines(admin, "SELECT query_id FROM information_schema.queries WHERE query_text LIKE '%generate_series%'")
}
