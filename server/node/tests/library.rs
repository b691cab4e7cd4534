//! The node as a library.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use keyway::blocking::Client;
use keyway_node::{Limits, Policy, Reading, Server, ServerOptions, Sight};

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

/// Panics once it has been asked so many more times.
struct Faulty(AtomicI32);

impl Policy for Faulty {
    fn governs(&self, _: &str, _: &str) -> bool {
        true
    }

    fn sight(&self, _: &Reading) -> keyway::Result<Sight> {
        assert!(self.0.fetch_sub(1, Relaxed) > 0, "a bug");
        Ok(Sight::default())
    }
}

/// Gives a session that the policy holds, of a node with a table `s.t`.
fn with_faulty_policy(test: impl FnOnce(&Client, &Faulty)) {
    let (folder, policy) = (tempfile::tempdir().unwrap(), Arc::new(Faulty(0.into())));
    let server = Server::start(ServerOptions {
        listen: "127.0.0.1:0".into(),
        admin_password: Some("secret".into()),
        policy: Some(policy.clone()),
        plan_cache: 0,
        limits: Limits { query_memory: Some(1 << 20), ..Limits::default() },
        ..ServerOptions::new(folder.path())
    })
    .unwrap();
    let connect = |user| Client::connect(&format!("keyway://{}/?user={user}&password=secret", server.address()));
    let admin = connect("admin").unwrap();
    for sql in [
        "CREATE SCHEMA s",
        "CREATE TABLE s.t AS SELECT 1 AS n",
        "CREATE USER ann PASSWORD 'secret'",
        "GRANT READ ON s.t TO ann",
    ] {
        admin.query(sql, &[]).unwrap();
    }
    let ann = connect("ann").unwrap();
    test(&ann, &policy);
    assert_eq!(ann.query("SELECT 7", &[]).unwrap().next_row().unwrap().unwrap().get::<i32>(0).unwrap(), 7);
    server.stop().unwrap();
}

#[test]
fn a_panic_in_planning_fails_one_statement_and_not_its_session() {
    with_faulty_policy(|ann, _| {
        for error in [ann.query("SELECT n FROM s.t", &[]).err(), ann.describe("SELECT n FROM s.t").err()] {
            assert_eq!(error.unwrap().message(), "internal error: a bug");
        }
    });
}

#[test]
fn a_panic_while_rows_are_computed_fails_one_statement_and_not_its_session() {
    with_faulty_policy(|ann, policy| {
        // The first asks again on a worker, for its sub-query. The second does when it has run out of memory.
        for sql in [
            "SELECT n FROM GaianQuery('SELECT n FROM s.t') q",
            "SELECT string_agg(n || ' ' || m, '') FROM s.t, generate_series(1, 1000000) m",
        ] {
            policy.0.store(i32::MAX, Relaxed);
            ann.query(&format!("EXPLAIN {sql}"), &[]).unwrap();
            let asked_in_planning = i32::MAX - policy.0.load(Relaxed);
            policy.0.store(asked_in_planning, Relaxed);
            let error = ann.query(sql, &[]).and_then(|mut rows| rows.next_row().map(drop)).unwrap_err();
            assert!(error.state().as_str() == "XX000" && error.message().contains("a bug"), "{sql}: {error}");
        }
    });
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
