//! Versions: switching, sharing files, rolling back and cleaning up.

use std::fs::File;

use keyway_tests::{Node, PASSWORD, lines};

use super::gate::HeldDeploy;
use super::{csv, eventually, fails, files, served, succeeds, tablespace, worded};

/// The first and last word of each line under the header.
fn ends(lines: &[String]) -> Vec<String> {
    let ends = |line: &String| format!("{} {}", line.split(' ').next().unwrap(), line.rsplit(' ').next().unwrap());
    lines[1..].iter().map(ends).collect()
}

#[test]
fn versions_are_listed_and_rolled_back_to() {
    let mut node = Node::start();
    assert_eq!(succeeds(node.administer(&["status"]))[1], "No tablespace is deployed");
    for (number, word) in (1..).zip(["a", "b", "c", "d"]) {
        let report = succeeds(node.administer(&["deploy", &worded(&node, "Shop", "", word, 1000 + number)]));
        assert_eq!(
            report[..2],
            [format!("Deployed Shop as version {number}"), "table rows partitions size state".into()]
        );
    }
    let listed = succeeds(node.administer(&["versions", "shop"]));
    assert_eq!(ends(&listed), ["2 KiB", "3 KiB", "4 current"]);
    assert!(listed[1].contains(" 1 1,002 "), "{listed:?}");

    let open_session = node.connect("shop");
    assert_eq!(succeeds(node.administer(&["rollback", "shop"])), ["shop now serves version 3"]);
    assert_eq!(lines(&open_session, "SELECT word FROM t WHERE k = 1"), ["c"]);
    succeeds(node.administer(&["rollback", "shop", "--to", "2"]));
    node.restart();
    assert_eq!(served(&node, "shop"), "b|1002");
    assert_eq!(ends(&succeeds(node.administer(&["versions", "shop"]))), ["2 current", "3 KiB", "4 KiB"]);
    let status = succeeds(node.administer(&["status"]));
    assert!(status[2].starts_with("Shop 2 ") && status[2].ends_with(" private"), "{status:?}");

    fails(node.administer(&["rollback", "shop"]), &["no version before 2 is kept"]);
    fails(node.administer(&["rollback", "shop", "--to", "1"]), &["version 1 is not kept (kept: 2, 3, 4)"]);
    fails(node.administer(&["versions", "shp"]), &["3F000", "did you mean \"shop\""]);
}

#[test]
fn only_the_administrator_administers() {
    let node = Node::start();
    let file = worded(&node, "s", "public = true", "a", 1);
    for arguments in [&["deploy", &file][..], &["versions", "s"], &["rollback", "s"], &["status"]] {
        let run = |password| {
            node.command().env("KEYWAY_PASSWORD", password).args(arguments).args(["--url", &node.url("")]).output()
        };
        fails(run("wrong").unwrap(), &["28P01"]);
        fails(run("").unwrap(), &["28000", "KEYWAY_PASSWORD"]);
    }
    for path in ["status", "versions?tablespace=s", "rollback", "lacking", "deploy"] {
        let url = format!("http://{}/v1/admin/{path}", node.address);
        let reply = if path.contains("s") { ureq::get(url).call() } else { ureq::post(url).send_empty() };
        assert!(matches!(reply, Err(ureq::Error::StatusCode(401))), "{path}: {reply:?}");
    }
}

#[test]
fn the_first_node_of_a_url_that_answers_is_used() {
    let (node, mut gone) = (Node::start(), Node::start());
    gone.kill();
    let status = |hosts: String| {
        node.command().args(["status", "--url", &format!("keyway://{hosts}?password={PASSWORD}")]).output()
    };
    succeeds(status(format!("{},{}", gone.address, node.address)).unwrap());
    fails(status(gone.address.clone()).unwrap(), &["08001", &gone.address]);
}

#[test]
fn an_unchanged_table_is_neither_built_nor_stored_again() {
    let node = Node::start();
    let other = "key = [\"k\"]\n[tables.other]\nfrom = \"other.csv\"";
    let deploy = |number: u32| {
        node.file("other.csv", format!("n\n{number}\n"));
        let file = tablespace(&node, "s", "", other, &csv("k", 0..100));
        (ends(&succeeds(node.administer(&["deploy", &file]))[1..]), files(&node).len())
    };
    let (_, stored) = deploy(1);
    assert_eq!(deploy(2), (vec!["t unchanged".into(), "other built".into()], stored + 1));
    assert_eq!(deploy(1), (vec!["t unchanged".into(), "other unchanged".into()], stored + 1));
    assert_eq!(lines(&node.connect("s"), "SELECT count(*), max(n) FROM t, other"), ["100|1"]);
}

#[test]
fn a_changed_table_is_never_taken_for_unchanged() {
    let node = Node::start();
    let variants = [
        ("", "", "k,v\n1,a\n"),
        ("", "", "k,v\n1,b\n"),
        ("", "columns = \"k TEXT, v TEXT\"", "k,v\n1,a\n"),
        ("", "columns = \"k TEXT, v VARCHAR(9)\"", "k,v\n1,a\n"),
        ("", "key = [\"k\"]", "k,v\n1,a\n"),
        ("", "key = [\"k + 1\"]", "k,v\n1,a\n"),
        ("partitions = 2", "key = [\"k\"]", "k,v\n1,a\n"),
        ("scheme = \"range\"", "key = [\"k\"]", "k,v\n1,a\n"),
        ("", "order_by = [\"k\"]", "k,v\n1,a\n"),
        ("", "order_by = [\"k DESC\"]", "k,v\n1,a\n"),
        ("", "indexes = [\"k\"]", "k,v\n1,a\n"),
    ];
    for (settings, table, rows) in variants {
        let file = tablespace(&node, "s", &format!("keep = 20\n{settings}"), table, rows);
        // Neither the length nor the time tells the inputs apart.
        File::open(file.replace(".toml", ".csv")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(ends(&succeeds(node.administer(&["deploy", &file]))[1..]), ["t built"], "{settings} {table}");
    }
}

#[test]
fn a_change_at_the_end_of_a_large_input_is_noticed() {
    let node = Node::start();
    let rows = format!("1,{}\n", "x".repeat(100_000)).repeat(90);
    for (last, end) in [("a", "t built"), ("b", "t built"), ("b", "t unchanged")] {
        let file = tablespace(&node, "s", "", "", &format!("k,v\n{rows}2,{last}\n"));
        assert_eq!(ends(&succeeds(node.administer(&["deploy", &file]))[1..]), [end]);
    }
}

#[test]
fn one_command_switches_all_its_tablespaces_or_none() {
    let node = Node::start();
    succeeds(node.administer(&["deploy", &worded(&node, "a", "", "old", 5), &worded(&node, "b", "", "old", 6)]));
    let (before, good) = (files(&node), worded(&node, "a", "", "new", 5));
    let bad = tablespace(&node, "b", "", "columns = \"k INT, word TEXT\"", "k,word\n1,new\nseven,new\n");
    fails(node.administer(&["deploy", &good, &bad]), &["b.csv, line 3", "seven"]);
    fails(node.administer(&["deploy", &good, &good]), &["both define \"a\""]);
    assert_eq!((served(&node, "a"), served(&node, "b"), files(&node)), ("old|5".into(), "old|6".into(), before));
}

#[test]
fn a_running_query_ends_on_its_version_whose_files_go_afterwards() {
    let node = Node::start();
    // The result is far more than a client's credit, so its last partitions are opened only after the deploys.
    let word = "old".repeat(300);
    succeeds(node.administer(&["deploy", &worded(&node, "s", "keep = 1\npartitions = 32", &word, 40_000)]));
    let (old, client) = (files(&node), node.connect("s"));
    let mut rows = client.query("SELECT word FROM t", &[]).unwrap();
    assert!(rows.next_row().unwrap().is_some());

    for word in ["newer", "newest"] {
        succeeds(node.administer(&["deploy", &worded(&node, "s", "keep = 1", word, 10)]));
    }
    assert_eq!(served(&node, "s"), "newest|10");
    assert!(files(&node).is_superset(&old));
    let mut count = 1;
    while let Some(row) = rows.next_row().unwrap() {
        assert_eq!(row.get::<String>(0).unwrap(), word);
        count += 1;
    }
    assert_eq!(count, 40_000);
    // The session stays open and idle.
    eventually("the old files have gone", || files(&node).is_disjoint(&old));
    assert_eq!(lines(&client, "SELECT word FROM t WHERE k = 1"), ["newest"]);
}

#[test]
fn a_deploy_outlives_others_and_the_clean_up_of_files_that_it_shares() {
    let node = Node::start();
    let settings = "keep = 1\n[tables.shared]\nfrom = \"shared.csv\"";
    node.file("shared.csv", "n\n7\n");
    succeeds(node.administer(&["deploy", &worded(&node, "s", settings, "first", 10)]));
    let first = files(&node);

    let slow = HeldDeploy::start(&node, &[&worded(&node, "s", settings, "slow", 20_000)], ("deploy", 200_000));
    node.file("quick.csv", "k,word\n1,quick\n");
    let quick = node.file("quick.toml", "name = \"s\"\nkeep = 1\n[tables.t]\nfrom = \"quick.csv\"");
    (0..2).for_each(|_| node.deploy(&quick));
    assert!(files(&node).is_disjoint(&first));

    assert_eq!(succeeds(slow.finish())[0], "Deployed s as version 4");
    assert_eq!(lines(&node.connect("s"), "SELECT word, n, count(*) FROM t, shared GROUP BY 1, 2"), ["slow|7|20000"]);
}
