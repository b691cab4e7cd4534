//! Clients that fall silent, or send what is no request.

use std::io::Write;
use std::net::Shutdown;

use keyway::Query;
use keyway::protocol::frame::Request;
use keyway_tests::databases::Database;
use keyway_tests::{collect, eventually, lines, query};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{ENDLESS, LOOKUP, SESSION, assert_fails, guest, heard, node, post, posted, sent};
use crate::live::deploy;

#[test]
fn a_request_that_stalls_is_ended_wherever_it_stops() {
    let node = node(&["--stall-timeout", "1s"]);
    let idle = guest(&node).unwrap();
    let stalled = [
        (String::new(), ""),
        ("\x16\x03\x01\x02\0\x01".into(), ""),
        ("PRI * HT".into(), ""),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".into(), ""),
        ("GET /health HTTP/1.1\r\nHo".into(), ""),
        ("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n".into(), "200 OK"),
        (post(100) + "SELECT", "408"),
        ("POST /v1/cancel HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n".into(), "HYT01"),
        (format!("{SESSION}\x09\0\0"), "in the middle of a request"),
        (format!("{SESSION}\x09\0\0\0\x01\x02\0\0\x01\0\0\0SEL"), "--stall-timeout"),
    ];
    for (stream, words) in stalled.map(|(bytes, words)| (sent(&node, bytes), words)) {
        let reply = heard(stream);
        assert!(reply.contains(words), "{words}: {reply}");
    }
    let mut trickle = sent(&node, post(1 << 20));
    eventually("a body that trickles is cut off", || trickle.write_all(b" ").is_err());
    assert_eq!(lines(&idle, LOOKUP), ["one"]);
}

#[test]
fn a_silent_client_loses_its_transaction_and_its_results_and_a_busy_one_does_not() {
    let (node, database) = (node(&["--hold-timeout", "2s", "--uncommitted-timeout", "2s"]), Database::postgres());
    database.run("CREATE TABLE item (id INT PRIMARY KEY)");
    let table = "[tables.item]\nsources = [{ connection = 'c', table = 'item' }]";
    let (writer, idle) =
        (deploy(&node, &format!("[connections.c]\nurl = '{}'\n{table}", database.url())), guest(&node));
    // A transaction that has only read holds no lock.
    let idle = idle.inspect(|idle| assert_eq!([lines(idle, "BEGIN"), lines(idle, LOOKUP)].concat(), ["one"]));
    lines(&writer, "BEGIN");
    lines(&writer, "INSERT INTO item VALUES (1)");
    let (unread, unread_over_http) = (guest(&node).unwrap().query(ENDLESS, &[]).unwrap(), posted(&node, ENDLESS));

    let (busy, slow) =
        (guest(&node).unwrap(), "SELECT count(*) FROM generate_series(1, 1000000000000) n WHERE n % 7 = 9");
    let timed = Query { sql: slow, timeout_millis: 3000, transactional: true, ..Query::default() };
    assert_fails(busy.execute(busy.ticket(), timed), "HYT00", "its timeout of 3s");
    drop(busy);

    // This waits for the lock that the transaction holds.
    database.run("INSERT INTO item VALUES (1)");
    assert_fails(query(&writer, "SELECT 1", &[]), "08006", "in a transaction, which is rolled back");
    eventually("only the idle session is left", || node.metric("keyway_connections") == 1.0);
    assert_fails(collect(unread), "08006", "");
    assert!(!heard(unread_over_http).ends_with("0\r\n\r\n"));
    assert_eq!(lines(&idle.unwrap(), LOOKUP), ["one"]);
}

#[test]
fn an_idle_session_is_ended_at_last_and_told_why() {
    let node = node(&["--idle-timeout", "1s"]);
    assert!(heard(sent(&node, SESSION)).contains("--idle-timeout"));
}

#[test]
fn no_damaged_frame_harms_the_node_or_leaves_anything_behind() {
    let (node, mut random) = (node(&[]), TestRng::from_seed(RngAlgorithm::ChaCha, &[8; 32]));
    let query = Query {
        sql: "SELECT v, ? FROM t WHERE k = ?",
        parameters: vec!["a".into(), 1.into()].into(),
        ..Query::default()
    };
    let mut frames = Vec::new();
    for request in
        [Request::Execute { query, credit: 1 }, Request::Credit { bytes: 99 }, Request::Describe { sql: LOOKUP }]
    {
        request.write(1, &mut frames).unwrap();
    }
    for _ in 0..300 {
        let mut damaged = frames.clone();
        for _ in 0..2 {
            damaged[random.next_u32() as usize % frames.len()] = random.next_u32() as u8;
        }
        let stream = sent(&node, SESSION);
        stream.peek(&mut [0]).unwrap();
        (&stream).write_all(&damaged).unwrap();
        _ = stream.shutdown(Shutdown::Write);
        assert!(!heard(stream).contains("internal error"), "{damaged:?}");
    }
    eventually("every session has ended", || node.metric("keyway_connections") == 0.0);
    assert_eq!(lines(&guest(&node).unwrap(), LOOKUP), ["one"]);
}
