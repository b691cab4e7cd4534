//! Off loopback. Each test has a network of its own, in which it is the only host.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Stdio;

use keyway_tests::{Cluster, eventually, is_in_own_network};

use super::*;

const HOST: &str = "192.0.2.1";

fn has_address() -> bool {
    is_in_own_network(&format!("ip address add {HOST}/32 dev lo"))
}

#[test]
fn a_node_serves_other_machines_only_over_tls_unless_it_is_told_otherwise() {
    if !has_address() {
        return;
    }
    let mut node = Node::start_as(Command::new(program()), "0.0.0.0:4412", &[]);
    let certificate = own_certificate(&node);
    assert_eq!(attempt(&as_admin(HOST, &pin(&node))), "admin");
    assert_eq!(attempt(&as_admin(HOST, &format!("tls_ca={certificate}"))), "admin");
    assert_eq!(attempt(&as_admin("localhost", "")), "admin");
    assert_refused(&as_admin(HOST, ""), "08001", "give tls_ca, or the tls_fingerprint");
    assert_refused(&as_admin(HOST, "tls=false"), "08001", "takes only TLS");
    assert_eq!(status(&curl(&["--cacert", &certificate, &format!("https://{HOST}:4412/health")])), "200");
    for path in ["/", "/health", "/v1/node", "/v1/query", "/api/tablespaces", "/v1/admin/status"] {
        for version in ["--http1.1", "--http2-prior-knowledge"] {
            assert_eq!(status(&curl(&[version, &format!("http://{HOST}:4412{path}")])), "426");
        }
    }

    node.restart_with(Command::new(program()), &["--plaintext", "anywhere"]);
    assert_eq!(attempt(&as_admin(HOST, "tls=false")), "admin");
    assert_refused(&as_admin(HOST, ""), "08001", "no trusted authority");

    node.kill();
    let mut serve = Command::new(program());
    serve.args(["serve", "--listen", &format!("{HOST}:4412"), "--data-dir"]).arg(node.data_dir());
    let mut process = serve.stdout(Stdio::piped()).spawn().unwrap();
    let printed = BufReader::new(process.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    let outcome = attempt(&as_admin(HOST, printed.rsplit_once(' ').unwrap().1));
    process.kill().and_then(|()| process.wait()).unwrap();
    assert_eq!(outcome, "admin");
}

#[test]
fn no_client_sends_a_secret_in_the_clear_to_a_server_without_tls() {
    if !has_address() {
        return;
    }
    let (listener, (tell, heard)) = (TcpListener::bind((HOST, 4412)).unwrap(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).unwrap();
            tell.send(request[..length].to_vec()).unwrap();
            _ = stream.write_all(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n");
        }
    });
    for url in [as_admin(HOST, ""), as_admin(&format!("127.0.0.1,{HOST}"), ""), format!("keyway://{HOST}/?token=t")] {
        assert_refused(&url, "08001", "TLS failed");
        assert!(!Command::new(program()).args(["status", "--url", &url]).output().unwrap().status.success());
        let is_handshake = |first: Vec<u8>| first[0] == 0x16;
        assert_eq!(Vec::from_iter(heard.try_iter().map(is_handshake)), [true; 2]);
    }
}

#[test]
fn a_session_that_began_on_loopback_reaches_other_machines_over_tls() {
    if !has_address() {
        return;
    }
    let [first, second] = [4412, 4413].map(|port| format!("{HOST}:{port}"));
    let near = Node::start_as(Cluster::command(), "0.0.0.0:4412", &["--name", "near", "--advertise", &first]);
    let _far = Node::start_as(Cluster::command(), &second, &["--name", "far", "--join", &first]);
    eventually("both are up", || succeeds(near.command().arg("status")).matches(" up").count() == 2);
    succeeds(near.command().arg("deploy").arg(shop(&near)));
    let client = Client::connect(&as_admin("127.0.0.1", "tablespace=shop")).unwrap();
    eventually("the far node answers", || clusters::answering(&client).contains("far"));
}
