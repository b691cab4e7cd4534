//! Secrets, other hosts, retries and cancels.

use std::io::Read;
use std::net::Shutdown;
use std::sync::mpsc;

use keyway::{Query, SqlState};
use keyway_tests::web::{Service, ok, reply};
use keyway_tests::{Node, collect, lines};

use super::{deploy, numbers, table};
use crate::live::{explain, fails};

#[test]
fn only_listed_hosts_are_called_and_only_the_connections_own_gets_its_secrets() {
    let other = Service::start(|_| ok(r#"{"rows": [{"n": 2}]}"#));
    let elsewhere = format!("{}/there?signature=hush", other.url);
    let service = Service::start(move |request| match request.path() {
        "/v1/moved" => reply(302, &format!("Location: {elsewhere}\r\n"), ""),
        "/v1/bare" => reply(307, &format!("Location: {}\r\n", &elsewhere["http:".len()..]), ""),
        "/v1/linked" => reply(200, &format!("Link: <{elsewhere}>; rel=next\r\n"), r#"{"rows": []}"#),
        "/v1/named" => ok(format!(r#"{{"rows": [], "next": "{elsewhere}"}}"#)),
        "/v1/near" => reply(301, "Location: /v2/near\r\n", ""),
        "/v2/near" => ok(r#"{"rows": [{"n": 1}]}"#),
        "/v1/round" => reply(302, "Location: round\r\n", ""),
        _ => reply(401, "", format!("{} {}", request.target, request.headers)),
    });
    let node = Node::start();
    let open = |hosts: &str| {
        let headers = node.file("headers", "X-Key: hush-1\r\n\r\nX-Other: a:b\r\n");
        let url = service.url.replace("//", "//ann:hush-2@");
        let mut text = format!(
            "[connections.api]\nurl = '{url}/v1?key=hush-3'\nheaders_file = '{}'\n{hosts}\n",
            headers.display()
        );
        for name in ["moved", "bare", "linked", "named", "near", "round", "closed"] {
            let paging = if name == "named" { "{ next = '$.next' }" } else { "'link'" };
            text +=
                &table(name, "n INT", &format!("endpoint = '{name}?own=hush-4', rows = '$.rows', paging = {paging}"));
        }
        crate::live::deploy(&node, &text)
    };
    let (client, leaving, mut shown) = (open(""), ["moved", "bare", "linked", "named"], String::new());
    for name in leaving {
        shown += fails(&client, &format!("SELECT n FROM {name}"), "58K03", &[&other.url, "`hosts`"]).message();
    }
    assert_eq!(other.targets(), [""; 0]);
    shown += fails(&client, "SELECT n FROM round", "58K03", &["redirects more than"]).message();
    shown += fails(&client, "SELECT n FROM closed", "58K03", &["401 Unauthorized"]).message();
    shown += &explain(&client, "ANALYZE SELECT n FROM near");
    for sql in [
        "EXPLAIN ROUTE SELECT n FROM near",
        "SELECT * FROM near_p",
        "CALL listrdbc()",
        "CALL listds()",
        "CALL listconfig()",
    ] {
        shown += &lines(&client, sql).concat();
    }
    assert!(shown.contains("GET /near") && !shown.contains("hush"), "{shown}");
    for request in service.take() {
        let sent = ["x-key: hush-1\n", "x-other: a:b\n", "authorization: Basic YW5uOmh1c2gtMg==\n"];
        assert!(sent.iter().all(|line| request.headers.contains(line)), "{}", request.headers);
        assert_eq!(request.parameter("key"), Some("hush-3"));
    }

    let client = open(&format!("hosts = '{}'\ntoken = 'hush-5'", other.url));
    for name in leaving {
        assert_eq!(lines(&client, &format!("SELECT n FROM {name}")), ["2"]);
        let request = other.take().remove(0);
        assert_eq!(request.target, "/there?signature=hush");
        assert!(!request.headers.contains("hush") && !request.headers.contains("authorization"), "{}", request.headers);
    }
    assert!(service.take().iter().all(|request| request.headers.contains("authorization: Bearer hush-5\n")));
}

#[test]
fn a_proxy_is_used_only_if_the_connection_names_it() {
    let (service, proxy) = (Service::start(|_| ok(numbers(1..2))), Service::start(|_| ok(numbers(2..3))));
    let mut command = std::process::Command::new(keyway_tests::program());
    command.env("http_proxy", &proxy.url).env_remove("no_proxy").env_remove("NO_PROXY");
    let node = Node::start_as(command, "127.0.0.1:0", &[]);
    for (keys, row) in [(String::new(), "1"), (format!("proxy = '{}'", proxy.url), "2")] {
        let client =
            crate::live::deploy(&node, &(super::connection(&service, &keys) + &table("t", "n INT", "endpoint = 'r'")));
        assert_eq!(lines(&client, "SELECT n FROM t"), [row]);
    }
    assert_eq!(proxy.targets(), [format!("{}/v1/r", service.url)]);
}

#[test]
fn a_request_is_repeated_no_sooner_than_the_service_asks() {
    let service = Service::start(|request| match (request.path(), request.repeats) {
        ("/v1/seconds", 0) => reply(429, "Retry-After: 1\r\n", ""),
        ("/v1/date", 0) => {
            reply(503, "Date: Sun, 06 Nov 1994 08:49:37 GMT\r\nRetry-After: Sun, 06 Nov 1994 08:49:38 GMT\r\n", "")
        }
        ("/v1/cut", 0) => {
            std::io::Write::write_all(&mut &*request.socket, &ok(numbers(0..9))[..60]).unwrap();
            request.socket.shutdown(Shutdown::Both).unwrap();
            Vec::new()
        }
        ("/v1/hour", _) => reply(429, "Retry-After: 3600\r\n", ""),
        ("/v1/down", _) => reply(502, "", ""),
        _ => ok(numbers(0..1)),
    });
    let (_node, client) = deploy(&service, "retries = 2", &[table("t", "way TEXT, n INT", "endpoint = '{way}'")]);
    for (way, seconds) in [("seconds", 1), ("date", 1), ("cut", 0)] {
        assert_eq!(lines(&client, &format!("SELECT n FROM t('{way}')")), ["0"]);
        let [first, second] = &service.take()[..] else { panic!("{way} is not asked twice") };
        assert!((second.time - first.time).as_secs() >= seconds, "{way}");
    }
    fails(&client, "SELECT n FROM t('hour')", "58K01", &["429", "3600 s"]);
    fails(&client, "SELECT n FROM t('down')", "58K01", &["502", "2 retries"]);
    assert_eq!(service.targets(), ["/v1/down", "/v1/down", "/v1/down", "/v1/hour"]);
}

#[test]
fn a_cancel_and_a_timeout_close_the_request() {
    let (sender, events) = mpsc::channel();
    let service = Service::start(move |request| {
        sender.send("asked").unwrap();
        _ = (&*request.socket).read(&mut [0]);
        sender.send("closed").unwrap();
        Vec::new()
    });
    let tables = [table("t", "n INT", "endpoint = 'r'")];
    let (_node, client) = deploy(&service, "timeout = 3600", &tables);
    let (ticket, next) = (client.ticket(), || events.recv_timeout(std::time::Duration::from_secs(120)).unwrap());
    let canceller = client.canceller(&ticket);
    std::thread::scope(|scope| {
        let running = scope
            .spawn(|| client.execute(ticket, Query { sql: "SELECT n FROM t", ..Query::default() }).and_then(collect));
        assert_eq!(next(), "asked");
        canceller.cancel().unwrap();
        assert_eq!(running.join().unwrap().unwrap_err().state(), SqlState::CANCELLED);
    });
    assert_eq!(next(), "closed");
    let (_node, client) = deploy(&service, "timeout = 1", &tables);
    fails(&client, "SELECT n FROM t", "HYT00", &["did not answer within 1s"]);
}
