//! Nodes that were away.

use keyway::SqlState;
use keyway::blocking::Client;

use super::*;

#[test]
fn a_node_that_was_down_serves_nothing_until_it_has_caught_up() {
    let mut cluster = Cluster::behind_proxies(3, &["--heartbeat", "20s"]);
    deploy(&cluster[0], "shop", TWICE, "old");
    cluster.kill(2);
    deploy(&cluster[0], "shop", TWICE, "new");
    cluster.proxies.iter().for_each(|proxy| proxy.hang());
    cluster.node(2).restart_as(Cluster::command());

    let (code, reason) = cluster[2].health();
    assert!(code == 503 && reason.contains("node n2 is catching up"), "{reason}");
    let refused = Client::connect(&cluster[2].admin_url("shop")).err().unwrap();
    assert!(refused.state() == SqlState::CATCHING_UP || refused.message().contains("catching up"), "{refused}");
    cluster.proxies.iter().for_each(|proxy| proxy.heal());
    cluster[2].await_health();
    assert_eq!((served(&cluster[2], "shop"), holdings(&cluster[2])[2]), (whole("new"), 4));
}

#[test]
fn a_node_that_stood_still_through_a_deploy_never_answers_from_the_old_version() {
    let cluster = Cluster::start_with(3, &QUICK);
    deploy(&cluster[0], "shop", "partitions = 2\nreplicas = 3", "old");
    cluster.pause(2);
    cluster.await_state(0, 2, "down");
    deploy(&cluster[0], "shop", "partitions = 2\nreplicas = 3", "new");
    cluster.resume(2);
    all_serve([&cluster[2]], "shop", "new");
    cluster.await_state(0, 2, "up");
}

#[test]
fn a_lone_survivor_comes_back_knowing_the_others_and_so_does_the_whole_cluster() {
    let mut cluster = Cluster::start_with(3, &QUICK);
    deploy(&cluster[0], "shop", TWICE, "kept");
    (0..3).for_each(|node| cluster.kill(node));
    cluster.restart(1);
    assert_eq!(cluster[1].states(), ["down", "up", "down"]);
    assert_eq!(holdings(&cluster[1]), [4, 4, 4]);
    let status = succeeds(cluster[1].administer(&["status"]));
    assert_eq!(status[1..3], ["node address partitions state".into(), format!("n0 {} 4 down", cluster[0].address)]);
    assert!(status.iter().any(|line| line.starts_with("Under-replicated: shop has 0 of 2 copies of partitions")));

    cluster.restart(2);
    cluster.restart(0);
    cluster.settle();
    all_serve(&*cluster, "shop", "kept");
}

#[test]
fn a_node_is_followed_to_a_new_address() {
    let cluster = Cluster::start_with(1, &QUICK);
    let mut mover = Node::start_as(Cluster::command(), "127.0.0.1:0", &["--name", "n1", "--join", &cluster[0].address]);
    mover.await_health();
    deploy(&mover, "shop", "partitions = 6", "moved");
    mover.restart_as(Cluster::command());
    mover.await_health();
    assert_eq!(cluster[0].members()[1]["address"], mover.address);
    all_serve([&cluster[0], &mover], "shop", "moved");
}

#[test]
fn a_forgotten_node_stays_out_and_its_name_is_free_again() {
    let mut cluster = Cluster::start_with(3, &QUICK);
    fails(cluster[0].administer(&["node", "forget", "n2"]), &["node n2 is running"]);
    fails(cluster[0].administer(&["node", "forget", "n0"]), &["cannot forget itself"]);
    fails(cluster[0].administer(&["node", "forget", "n7"]), &["there is no node \"n7\" (members: n0, n1, n2)"]);
    cluster.kill(1);
    cluster.kill(2);
    assert_eq!(succeeds(cluster[0].administer(&["node", "forget", "n2"])), ["Node n2 is forgotten"]);
    cluster.restart(1);
    assert_eq!([names(&cluster[0]), names(&cluster[1])], [["n0", "n1"]; 2]);

    let error = Node::refusal(Cluster::command(), &cluster[2].data_dir(), &["--name", "n2"]);
    assert!(error.contains("the cluster has forgotten node n2"), "{error}");
    let heir = Node::start_as(Cluster::command(), "127.0.0.1:0", &["--name", "n2", "--join", &cluster[1].address]);
    eventually("the heir is a member", || cluster[0].members().get(2).is_some_and(|it| it["address"] == heir.address));
}

#[test]
fn a_forgotten_node_takes_none_with_it_that_it_had_forgotten_itself() {
    let mut cluster = Cluster::start(3);
    cluster.kill(1);
    cluster.kill(2);
    succeeds(cluster[0].administer(&["node", "forget", "n1"]));
    cluster.kill(0);
    cluster.restart(1);
    cluster.restart(2);
    succeeds(cluster[2].administer(&["node", "forget", "n0"]));
    let error = Node::refusal(Cluster::command(), &cluster[0].data_dir(), &["--name", "n0"]);
    assert!(error.contains("the cluster has forgotten node n0"), "{error}");
    assert_eq!(names(&cluster[2]), ["n1", "n2"]);
}
