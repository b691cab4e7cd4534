//! Deploys and rollbacks switch every node, whatever goes wrong on the way.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::*;

fn count(node: &Node, folder: &str) -> usize {
    std::fs::read_dir(node.data_dir().join(folder)).unwrap().count()
}

#[test]
fn a_deploy_places_its_replicas_and_every_node_serves_it_on_return() {
    let cluster = Cluster::start_with(3, &QUICK);
    assert_eq!(deploy(&cluster[0], "shop", TWICE, "one"), "Deployed shop as version 1");
    all_serve(&*cluster, "shop", "one");
    for node in cluster.iter() {
        assert_eq!((holdings(node), shortages(node), files(node).len()), (vec![4, 4, 4], 0, 8));
        let stored = ["manifests", "."].map(|folder| std::fs::read_dir(node.data_dir().join(folder)).unwrap());
        for file in stored.into_iter().flatten().flatten().filter(|file| file.path().is_file()) {
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
        }
    }
    succeeds(begin_deploy(&cluster[1], &["shop", "depot"], "two").wait_with_output().unwrap());
    all_serve(&*cluster, "shop", "two");
    all_serve(&*cluster, "depot", "two");

    assert_eq!(succeeds(cluster[2].administer(&["rollback", "shop"])), ["shop now serves version 1"]);
    all_serve(&*cluster, "shop", "one");
    // No node has all of the table, and it is still known to be unchanged.
    let again = succeeds(cluster[2].administer(&["deploy", &worded(&cluster[0], "shop", TWICE, "one", ROWS)]));
    assert!(again[0].ends_with("version 3") && again[2].ends_with("unchanged"), "{again:?}");
    all_serve(&*cluster, "shop", "one");
}

#[test]
fn a_table_without_a_key_is_on_every_node() {
    let mut cluster = Cluster::start_with(2, &QUICK);
    cluster[0].file("label.csv", "word\neverywhere\n");
    cluster[0].deploy(&cluster[0].file("labels.toml", "name = 'labels'\n[tables.label]\nfrom = 'label.csv'"));
    cluster.add(&[]);
    cluster[2].await_health();
    cluster.kill(0);
    cluster.kill(1);
    assert_eq!(lines(&cluster[2].connect("labels"), "SELECT word FROM label"), ["everywhere"]);
}

#[test]
fn others_stand_in_for_a_node_that_hangs_and_without_a_majority_nothing_switches() {
    let mut cluster = Cluster::start_with(3, &QUICK);
    deploy(&cluster[0], "shop", TWICE, "one");
    cluster.pause(2);
    deploy(&cluster[0], "shop", TWICE, "two");
    assert_eq!((holdings(&cluster[1]), shortages(&cluster[1])), (vec![6, 6, 0], 0));

    cluster.kill(1);
    let refused = ["58K02", "nothing was switched: only 1 of 3 nodes answered", "node n1 at", "node n2 at"];
    fails(begin_deploy(&cluster[0], &["shop"], "three").wait_with_output().unwrap(), &refused);
    fails(cluster[0].administer(&["rollback", "shop"]), &refused);
    cluster.resume(2);
    cluster.restart(1);
    all_serve(&*cluster, "shop", "two");
    eventually("the stand-ins have handed over", || holdings(&cluster[0]) == [4, 4, 4]);
}

#[test]
fn of_two_deploys_at_once_one_wins_every_tablespace_and_the_other_says_so() {
    let cluster = Cluster::behind_proxies(3, &[]);
    // Each coordinator then makes its record before the other's arrives.
    cluster.proxies.iter().for_each(|proxy| proxy.delay(Duration::from_millis(100)));
    let mut round = 0;
    eventually("one was overtaken", || {
        round += 1;
        let words = [0, 1].map(|node| format!("through {node} in {round}"));
        let deploys = [0, 1].map(|node| begin_deploy(&cluster[node], &["shop", "depot"], &words[node]));
        let outputs = deploys.map(|deploy| deploy.wait_with_output().unwrap());
        let winner = words.iter().position(|word| served(&cluster[2], "shop") == whole(word)).unwrap();
        all_serve(&*cluster, "shop", &words[winner]);
        all_serve(&*cluster, "depot", &words[winner]);
        let printed = succeeds(outputs[winner].clone());
        let other = outputs[1 - winner].clone();
        if other.status.success() {
            assert_ne!(succeeds(other)[0], printed[0], "two versions have one number");
            return false;
        }
        fails(other, &["40001", &format!("overtaken by a deploy or rollback through node n{winner}")]);
        true
    });
}

#[test]
fn a_coordinator_that_is_killed_leaves_all_on_the_old_version_or_all_on_the_new() {
    let mut cluster = Cluster::behind_proxies(3, &[]);
    succeeds(begin_deploy(&cluster[0], &["shop", "depot"], "old").wait_with_output().unwrap());
    let record = |node: &Node| std::fs::read(node.data_dir().join("catalog.json")).unwrap();
    for (word, is_recorded) in [("staged", false), ("recorded", true)] {
        cluster.proxies.iter().for_each(|proxy| proxy.delay(Duration::from_millis(200)));
        let (before, deploy) = (record(&cluster[0]), begin_deploy(&cluster[0], &["shop", "depot"], word));
        match is_recorded {
            true => eventually("it has made its record", || record(&cluster[0]) != before),
            false => eventually("a replica is staging", || count(&cluster[1], "manifests") > 2),
        }
        // What it has sent is lost with it.
        cluster.kill(0);
        cluster.proxies.iter().for_each(|proxy| (proxy.cut(), proxy.heal()).0);
        fails(deploy.wait_with_output().unwrap(), &["`keyway versions` tells whether it switched"]);
        // A replica keeps what it has staged through a restart of its own.
        cluster.restart(1);
        converge(&[&cluster[1], &cluster[2]]);
        assert_eq!(served(&cluster[1], "shop"), served(&cluster[2], "depot"));

        cluster.restart(0);
        cluster.settle();
        converge(&Vec::from_iter(cluster.iter()));
        let expected = if record(&cluster[0]) == before { "old" } else { word };
        all_serve(&*cluster, "shop", expected);
        all_serve(&*cluster, "depot", expected);
        let kept = if expected == "old" { 2 } else { 4 };
        eventually("nothing is left over", || cluster.iter().all(|node| count(node, "manifests") == kept));
    }
}

#[test]
fn a_split_lets_only_a_majority_switch_and_ends_with_all_on_its_version() {
    let mut cluster = Cluster::behind_proxies(3, &QUICK);
    let everywhere = "partitions = 6\nreplicas = 3";
    deploy(&cluster[0], "shop", everywhere, "before");
    cluster.proxies.iter().for_each(|proxy| proxy.hang());
    fails(begin_deploy(&cluster[1], &["shop"], "nowhere").wait_with_output().unwrap(), &["no majority"]);
    cluster.proxies.iter().for_each(|proxy| (proxy.cut(), proxy.heal()).0);

    // It neither calls nor answers the others.
    let own = ["--name", "n2", "--advertise", &cluster.advertised(2)];
    cluster.node(2).restart_with(Cluster::command(), &[&own[..], &["--deny", "127.0.0.1"]].concat());
    cluster[2].await_health();
    fails(begin_deploy(&cluster[2], &["shop"], "minority").wait_with_output().unwrap(), &["no majority"]);
    deploy(&cluster[0], "shop", everywhere, "majority");
    assert_eq!(lines(&cluster[2].connect("shop"), "SELECT word FROM t WHERE k = 1"), ["before"]);

    cluster.node(2).restart_with(Cluster::command(), &own);
    cluster[2].await_health();
    all_serve(&*cluster, "shop", "majority");
}

#[test]
fn a_split_between_the_record_and_its_spreading_is_reported_and_heals() {
    let cluster = Cluster::behind_proxies(3, &[]);
    deploy(&cluster[0], "shop", TWICE, "old");
    cluster.proxies.iter().for_each(|proxy| proxy.delay(Duration::from_millis(250)));
    let record = || std::fs::read(cluster[0].data_dir().join("catalog.json")).unwrap();
    let (before, deploy) = (record(), begin_deploy(&cluster[0], &["shop"], "new"));
    eventually("it has made its record", || record() != before);
    cluster.proxies.iter().for_each(|proxy| proxy.refuse());
    fails(deploy.wait_with_output().unwrap(), &["58K02", "the switch is not acknowledged", "no majority"]);
    cluster.proxies.iter().for_each(|proxy| proxy.heal());
    cluster.settle();
    converge(&Vec::from_iter(cluster.iter()));
    all_serve(&*cluster, "shop", "new");
}

#[test]
fn a_node_that_could_not_store_a_record_takes_it_once_it_can() {
    let cluster = Cluster::start(2);
    let record = cluster[1].data_dir().join("catalog.json");
    std::fs::remove_file(&record).unwrap();
    std::fs::create_dir(&record).unwrap();
    let refused = ["the switch is not acknowledged", "catalog.json"];
    fails(begin_deploy(&cluster[0], &["shop"], "late").wait_with_output().unwrap(), &refused);
    std::fs::remove_dir(&record).unwrap();
    converge(&[&cluster[0], &cluster[1]]);
    all_serve(&*cluster, "shop", "late");
}

#[test]
fn a_record_that_never_spread_undoes_no_later_deploy_though_its_clock_was_ahead() {
    let mut cluster = Cluster::behind_proxies(3, &[]);
    // What a clock that is years ahead leaves behind.
    cluster.kill(2);
    let path = cluster[2].data_dir().join("cluster.json");
    let mut stored: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    stored["reserved"] = (1u64 << 50).into();
    std::fs::write(&path, stored.to_string()).unwrap();
    cluster.restart(2);
    cluster.settle();

    cluster.proxies.iter().for_each(|proxy| proxy.delay(Duration::from_millis(200)));
    let record = || std::fs::read(cluster[2].data_dir().join("catalog.json")).unwrap();
    let (before, mut lost) = (record(), begin_deploy(&cluster[2], &["shop"], "lost"));
    eventually("it has made its record", || record() != before);
    cluster.kill(2);
    cluster.proxies.iter().for_each(|proxy| (proxy.cut(), proxy.heal()).0);
    lost.wait().unwrap();
    eventually("a later one is acknowledged", || {
        begin_deploy(&cluster[0], &["shop"], "later").wait().unwrap().success()
    });
    cluster.restart(2);
    all_serve(&*cluster, "shop", "later");
}

#[test]
fn a_version_stays_on_every_node_for_as_long_as_any_reads_it() {
    let (cluster, settings) = (Cluster::start_with(3, &QUICK), "partitions = 6\nkeep = 1");
    deploy(&cluster[0], "shop", settings, "old");
    let (reader, sql) = (cluster[2].connect("shop"), "SELECT word, count(*) FROM t GROUP BY word");
    lines(&reader, "BEGIN");
    assert_eq!(lines(&reader, sql), [whole("old")]);
    deploy(&cluster[0], "shop", settings, "between");
    deploy(&cluster[1], "shop", settings, "new");
    eventually("the one that nobody reads has gone", || cluster.iter().all(|node| count(node, "manifests") == 2));
    assert_eq!(lines(&reader, sql), [whole("old")]);

    lines(&reader, "COMMIT");
    eventually("the old one has gone", || cluster.iter().all(|node| files(node).len() == 4));
    assert_eq!(lines(&reader, sql), [whole("new")]);
}
