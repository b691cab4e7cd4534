//! The node as a library.

use keyway::blocking::Client;
use keyway_node::{Server, ServerOptions};

#[path = "../examples/embedded.rs"]
mod example;
#[path = "../examples/policy.rs"]
mod policy;

#[test]
fn a_policy_in_rust_is_asked_for_each_statement() {
    policy::main().unwrap();
    let example = include_str!("../examples/policy.rs");
    let shown = &example[example.find("impl Policy").unwrap()..example.find("\npub fn main").unwrap()];
    assert!(include_str!("../../../docs/access.md").contains(shown));
}

#[test]
fn the_documented_example_runs() {
    example::main().unwrap();
    let example = include_str!("../examples/embedded.rs");
    let body = example.split_once("folder\");\n").unwrap().1.trim_end().trim_end_matches('}');
    let documented = include_str!("../../../docs/server.md");
    body.lines().for_each(|line| assert!(documented.contains(line.trim()), "{line}"));
}

#[test]
fn a_stopped_node_wakes_those_who_wait_and_frees_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let options = || ServerOptions {
        listen: "127.0.0.1:0".into(),
        admin_password: Some("secret".into()),
        ..ServerOptions::new(folder.path())
    };
    let create = |server: &Server| {
        let client = Client::connect(&format!("keyway://{}/?user=admin&password=secret", server.address()))?;
        client.query("CREATE SCHEMA shop", &[]).map(drop)
    };
    let first = Server::start(options()).unwrap();
    create(&first).unwrap();
    assert!(Server::start(options()).is_err(), "one node uses a folder at a time");
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| first.wait());
        first.stop().unwrap();
        waiter.join().unwrap().unwrap();
    });
    assert_eq!(create(&first).unwrap_err().state().as_str(), "08001");

    let second = Server::start(options()).unwrap();
    assert_eq!(create(&second).unwrap_err().state().as_str(), "42P06");
    second.stop().unwrap();
}
