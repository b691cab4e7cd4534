//! Who gets into a cluster, and what a node brings and gets.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use keyway::blocking::Client;
use keyway_tests::{PASSWORD, SECRET, program};

use super::*;

fn member(name: &str, options: &[&str]) -> Node {
    member_as(Cluster::command(), name, options)
}

fn member_as(command: Command, name: &str, options: &[&str]) -> Node {
    Node::start_as(command, "127.0.0.1:0", &[&["--name", name], &QUICK[..], options].concat())
}

fn with(variable: &str, value: &str) -> Command {
    let mut command = Cluster::command();
    command.env(variable, value);
    command
}

#[track_caller]
fn is_kept_out(node: &Node, reason: &str) {
    eventually(reason, || node.health().1.contains(reason));
    assert_eq!(node.health().0, 503);
    assert!(Client::connect(&node.admin_url("")).is_err());
}

fn signs_in(node: &Node, password: &str) -> bool {
    Client::connect(&format!("{}?user=admin&password={password}", node.url(""))).is_ok()
}

#[test]
fn a_node_that_joins_gets_the_tablespaces_and_brings_its_own() {
    let first = member("first", &[]);
    deploy(&first, "shop", TWICE, "theirs");
    let mut second = member("second", &[]);
    deploy(&second, "depot", TWICE, "its own");
    second.kill();
    let options = ["--name", "second", "--join", &format!("127.0.0.1:1,{}", first.address)];
    second.restart_with(Cluster::command(), &options);
    second.await_health();
    all_serve([&first, &second], "shop", "theirs");
    all_serve([&first, &second], "depot", "its own");
    eventually("both hold everything", || holdings(&first) == [12, 12] && shortages(&second) == 0);
}

#[test]
fn a_node_whose_tablespace_would_replace_another_is_refused_and_loses_nothing() {
    let (first, mut second) = (member("first", &[]), member("second", &[]));
    deploy(&first, "shop", "", "one");
    deploy(&second, "shop", "", "two");
    second.kill();
    let error = Node::refusal(Cluster::command(), &second.data_dir(), &["--name", "second", "--join", &first.address]);
    assert!(error.contains("each have a tablespace \"shop\""), "{error}");
    second.restart_as(Cluster::command());
    assert_eq!([served(&first, "shop"), served(&second, "shop")], [whole("one"), whole("two")]);
    assert_eq!(names(&first), ["first"]);
}

#[test]
fn an_address_to_join_is_tried_until_it_answers_and_may_be_the_nodes_own() {
    let mut cluster = Cluster::start_with(1, &QUICK);
    cluster.kill(0);
    cluster.add(&[]);
    is_kept_out(&cluster[1], "node n1 cannot join: the node at");
    let (own, command) = (cluster.advertised(0), Cluster::command());
    cluster.node(0).restart_with(command, &["--name", "n0", "--join", &own]);
    cluster.settle();
}

#[test]
fn only_holders_of_the_secret_get_in() {
    let (inside, lone) = (member("inside", &[]), Node::start());
    let wrong = member_as(with("KEYWAY_CLUSTER_SECRET", "another secret, as long"), "x", &["--join", &inside.address]);
    is_kept_out(&wrong, "its KEYWAY_CLUSTER_SECRET is not this node's");
    is_kept_out(&member("y", &["--join", &lone.address]), "has no cluster secret");
    assert_eq!((names(&inside), names(&lone)), (vec!["inside".into()], vec!["keyway".into()]));

    // The paths of nodes are not among those of clients.
    let mut plain = TcpStream::connect(&inside.address).unwrap();
    plain.write_all(b"POST /meet HTTP/1.0\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(plain).unwrap().starts_with("HTTP/1.0 404"));
}

#[test]
fn settings_that_cannot_work_are_refused_at_the_start() {
    let folder = tempfile::tempdir().unwrap();
    for (command, options, expected) in [
        (with("KEYWAY_CLUSTER_SECRET", "short"), &[][..], "at least 16 characters"),
        (Command::new(program()), &["--join", "127.0.0.1:1"], "need KEYWAY_CLUSTER_SECRET"),
        (Cluster::command(), &["--join", "nowhere"], "expected a host and a port"),
        (Cluster::command(), &["--allow", "10.0.0.0/33"], "expected an IP address or a range"),
        (Cluster::command(), &["--heartbeat", "0s"], "from 10ms"),
        (Cluster::command(), &["--name", "two words"], "expected up to 64 letters"),
    ] {
        let error = Node::refusal(command, folder.path(), options);
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_name_belongs_to_one_node_and_a_member_keeps_its_name_and_secret() {
    let (mut cluster, folder) = (Cluster::start_with(2, &QUICK), tempfile::tempdir().unwrap());
    for name in ["n0", "n1"] {
        let error = Node::refusal(Cluster::command(), folder.path(), &["--name", name, "--join", &cluster[0].address]);
        assert!(error.contains(&format!("two nodes are named {name}")), "{error}");
    }
    assert_eq!(cluster[0].members()[1]["address"], cluster[1].address);

    cluster.kill(1);
    let renamed = Node::refusal(Cluster::command(), &cluster[1].data_dir(), &["--name", "other"]);
    assert!(renamed.contains("must keep its --name, n1"), "{renamed}");
    let bare = Node::refusal(Command::new(program()), &cluster[1].data_dir(), &["--name", "n1"]);
    assert!(bare.contains("needs its KEYWAY_CLUSTER_SECRET"), "{bare}");
}

#[test]
fn of_two_nodes_on_copies_of_one_folder_the_earlier_exits() {
    let mut cluster = Cluster::start_with(2, &QUICK);
    let identity = |node: &Node| node.data_dir().join("cluster.json");
    let mut copy = member("n1", &[]);
    copy.kill();
    std::fs::copy(identity(&cluster[1]), identity(&copy)).unwrap();
    copy.restart_as(Cluster::command());
    eventually("the earlier has stopped", || TcpStream::connect(&cluster[1].address).is_err());
    assert!(!cluster.node(1).wait().success());
    assert_eq!(cluster[0].members()[1]["address"], copy.address);
}

#[test]
fn allow_and_deny_decide_which_hosts_may_be_nodes() {
    let open = member("open", &["--allow", "10.1.2.3,127.0.0.0/8", "--deny", "127.0.0.2"]);
    for options in [&["--allow", "10.0.0.0/8"][..], &["--allow", "127.0.0.0/8", "--deny", "127.0.0.1"]] {
        let closed = member("closed", options);
        is_kept_out(&member("caller", &["--join", &closed.address]), "excludes this host");
        assert_eq!(names(&closed), ["closed"], "and clients are served all the same");
        is_kept_out(&member("picky", &[options, &["--join", &open.address]].concat()), "--allow or --deny excludes");
    }
    member("welcome", &["--join", &open.address]).await_health();
    assert_eq!(names(&open), ["open", "welcome"]);
}

#[test]
fn nothing_between_nodes_travels_in_the_clear() {
    let first = member("first", &[]);
    deploy(&first, "confidential", TWICE, "confidential");
    // The second node is reached only through a relay that keeps what passes.
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let second = member("second", &["--advertise", &relay.local_addr().unwrap().to_string(), "--join", &first.address]);
    let (target, (keep, kept)) = (second.address.clone(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        for caller in relay.incoming().flatten() {
            let Ok(callee) = TcpStream::connect(&target) else { return };
            for (from, to) in [(&caller, &callee), (&callee, &caller)] {
                let (mut from, mut to, keep) = (from.try_clone().unwrap(), to.try_clone().unwrap(), keep.clone());
                std::thread::spawn(move || {
                    let mut piece = [0; 1 << 16];
                    while let Ok(length @ 1..) = from.read(&mut piece) {
                        _ = (keep.send(piece[..length].to_vec()), to.write_all(&piece[..length]));
                    }
                });
            }
        }
    });
    second.await_health();
    deploy(&second, "confidential", TWICE, "confidential too");
    eventually("the first has fetched its copies", || holdings(&second) == [6, 6]);
    let passed = String::from_utf8_lossy(&kept.try_iter().flatten().collect::<Vec<_>>()).into_owned();
    assert!(passed.len() > 10_000 && passed.contains("keyway-peer/1"));
    assert_eq!(["confidential", "second", "argon2", SECRET].map(|clear| passed.contains(clear)), [false; 4]);
}

#[test]
fn all_nodes_come_to_one_password_and_a_changed_one_reaches_them() {
    let generating = || {
        let mut command = Cluster::command();
        command.env_remove("KEYWAY_ADMIN_PASSWORD");
        command
    };
    let first = member_as(generating(), "first", &[]);
    let file = |node: &Node| std::fs::read_to_string(node.data_dir().join("admin-password")).ok();
    let (generated, join) = (file(&first).unwrap(), ["--join", first.address.as_str()]);
    let second = member_as(generating(), "second", &join);
    second.await_health();
    assert!(signs_in(&second, generated.trim()) && file(&second).is_none());

    // A given password stands over a generated one, and the cluster's over a newcomer's.
    member("third", &join).await_health();
    let mut fourth = member_as(with("KEYWAY_ADMIN_PASSWORD", "late"), "fourth", &join);
    fourth.restart_as(with("KEYWAY_ADMIN_PASSWORD", "late"));
    fourth.await_health();
    eventually("all take the given one", || [&first, &second, &fourth].iter().all(|node| signs_in(node, PASSWORD)));
    assert!(!signs_in(&first, generated.trim()) && !signs_in(&fourth, "late") && file(&first).is_none());

    fourth.restart_as(with("KEYWAY_ADMIN_PASSWORD", "changed"));
    eventually("all take the changed one", || [&first, &second, &fourth].iter().all(|node| signs_in(node, "changed")));
    assert!(!signs_in(&first, PASSWORD));
}

#[test]
fn nodes_that_are_told_to_discover_find_those_with_their_secret() {
    if !keyway_tests::is_in_own_network("ip link set lo multicast on && ip route add 224.0.0.0/4 dev lo") {
        return;
    }
    let silent = member("silent", &[]);
    let stranger = member_as(with("KEYWAY_CLUSTER_SECRET", "another secret, as long"), "stranger", &["--discover"]);
    let found = ["a", "b", "c"].map(|name| member(name, &["--discover"]));
    eventually("they have found each other", || found.iter().all(|node| names(node) == ["a", "b", "c"]));
    assert_eq!((names(&silent), names(&stranger)), (vec!["silent".into()], vec!["stranger".into()]));
}
