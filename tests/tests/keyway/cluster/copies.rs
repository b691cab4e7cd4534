//! Copies follow the members.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

/// Reads all rows through a node again and again while something happens. No read may fail or be wrong.
fn while_reading(url: &str, word: &str, happen: impl FnOnce()) {
    let (done, client) = (AtomicBool::new(false), keyway::blocking::Client::connect(url).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert_eq!(lines(&client, "SELECT word, count(*) FROM t GROUP BY word"), [whole(word)]);
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(happen));
        done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn a_new_node_takes_its_share_and_the_others_drop_theirs_while_they_are_read() {
    let mut cluster = Cluster::start(2);
    deploy(&cluster[0], "shop", "partitions = 12", "moving");
    while_reading(&cluster[0].admin_url("shop"), "moving", || {
        cluster.add(&[]);
        eventually("each has a third", || cluster.iter().all(|node| files(node).len() == 8));
    });
    eventually("all know it", || cluster.iter().all(|node| holdings(node) == [4, 4, 4]));
}

#[test]
fn copies_of_a_lost_node_are_made_again_and_dropped_when_it_returns() {
    let mut cluster = Cluster::start_with(3, &[&QUICK[..], &["--repair-after", "2s"]].concat());
    deploy(&cluster[0], "shop", TWICE, "first");
    deploy(&cluster[0], "shop", TWICE, "second");
    cluster.kill(2);
    eventually("both have all", || holdings(&cluster[0]) == [6, 6, 4] && shortages(&cluster[0]) == 0);
    let full = files(&cluster[0]).len();
    cluster.restart(2);
    eventually("they have dropped it", || holdings(&cluster[0]) == [4, 4, 4] && files(&cluster[0]).len() < full);
    succeeds(cluster[1].administer(&["rollback", "shop"]));
    all_serve(&*cluster, "shop", "first");
}

#[test]
fn within_the_grace_period_a_loss_is_only_shown_until_the_node_is_forgotten() {
    let mut cluster = Cluster::start_with(3, &QUICK);
    deploy(&cluster[0], "shop", TWICE, "word");
    cluster.kill(2);
    cluster.await_state(0, 2, "down");
    let status = succeeds(cluster[0].administer(&["status"]));
    let listed = status.last().unwrap().strip_prefix("Under-replicated: shop has 1 of 2 copies of partitions ");
    assert_eq!((listed.unwrap().split(", ").count(), holdings(&cluster[0])), (4, vec![4, 4, 4]));
    succeeds(cluster[0].administer(&["node", "forget", "n2"]));
    eventually("both have all", || holdings(&cluster[1]) == [6, 6] && shortages(&cluster[1]) == 0);
}

#[test]
fn a_drained_node_hands_over_every_kept_version_and_then_leaves() {
    let mut cluster = Cluster::start(3);
    deploy(&cluster[0], "shop", "partitions = 6", "first");
    deploy(&cluster[0], "shop", "partitions = 6", "second");
    while_reading(&cluster[1].admin_url("shop"), "second", || {
        let printed = succeeds(cluster[0].administer(&["node", "drain", "n2"]));
        assert!(printed.last().unwrap().starts_with("Node n2 is drained"), "{printed:?}");
        cluster.await_state(1, 2, "draining");
        succeeds(cluster[0].administer(&["node", "forget", "n2"]));
        assert!(!cluster.node(2).wait().success());
    });
    succeeds(cluster[0].administer(&["rollback", "shop"]));
    all_serve(&cluster[..2], "shop", "first");
}

#[test]
fn a_draining_node_takes_no_copies_until_that_is_undone() {
    let cluster = Cluster::start_with(2, &QUICK);
    succeeds(cluster[0].administer(&["node", "drain", "n0"]));
    fails(cluster[0].administer(&["node", "drain", "n1"]), &["no other node is there"]);
    deploy(&cluster[0], "shop", "partitions = 6", "word");
    assert_eq!((holdings(&cluster[0]), files(&cluster[0]).len()), (vec![0, 6], 0));
    succeeds(cluster[1].administer(&["node", "drain", "n0", "--undo"]));
    eventually("they share it", || holdings(&cluster[0]) == [3, 3]);
}

#[test]
fn a_transaction_reads_partitions_that_have_moved_to_its_node_since_it_began() {
    let cluster = Cluster::start_with(2, &QUICK);
    deploy(&cluster[0], "shop", "partitions = 6", "word");
    let reader = cluster[0].connect("shop");
    lines(&reader, "BEGIN");
    succeeds(cluster[0].administer(&["node", "drain", "n1"]));
    eventually("the others have moved", || holdings(&cluster[0]) == [6, 0]);
    assert_eq!(lines(&reader, "SELECT word, count(*) FROM t GROUP BY word"), [whole("word")]);
}

#[test]
fn damaged_and_missing_copies_are_read_from_a_replica_and_fetched_again() {
    let mut cluster = Cluster::start_with(2, &QUICK);
    deploy(&cluster[0], "shop", "partitions = 1\nreplicas = 2", "sound");
    let contents = |node: &Node| Vec::from_iter(files(node).iter().filter_map(|file| std::fs::read(file).ok()));
    let sound = contents(&cluster[0]);
    cluster.kill(1);
    files(&cluster[1]).iter().for_each(|file| std::fs::remove_file(file).unwrap());
    cluster.restart(1);
    assert_eq!(contents(&cluster[1]), sound);

    for sql in ["SELECT word FROM t WHERE k = 1", "SELECT max(word) FROM t"] {
        cluster.kill(1);
        for file in files(&cluster[1]) {
            std::fs::write(&file, vec![0; file.metadata().unwrap().len() as usize]).unwrap();
        }
        cluster.restart(1);
        assert_eq!(lines(&cluster[1].connect("shop"), sql), ["sound"]);
        eventually("it is mended", || contents(&cluster[1]) == sound);
    }
    cluster.kill(0);
    all_serve([&cluster[1]], "shop", "sound");
}
