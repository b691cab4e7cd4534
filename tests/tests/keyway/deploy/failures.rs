//! Kills, full disks and damaged files.

use std::fs;

use keyway::SqlState;
use keyway_tests::{Node, lines, query};

use super::gate::{HeldDeploy, Point};
use super::{csv, eventually, fails, files, limited, served, succeeds, tablespace, worded};

const ROWS: u32 = 20_000;
/// Before the build, after it, in the manifests, in the first tablespace's files and in the second's.
const POINTS: [Point; 5] =
    [("versions", 0), ("lacking", 0), ("deploy", 1000), ("deploy", 100_000), ("deploy", 1_100_000)];

/// Serves two tablespaces, and has the files for their next versions ready.
fn serving() -> (Node, [String; 2]) {
    let node = Node::start();
    succeeds(node.administer(&["deploy", &worded(&node, "a", "", "old", 5), &worded(&node, "b", "", "old", 6)]));
    let next = [worded(&node, "a", "", "new", ROWS), worded(&node, "b", "", "newer", ROWS)];
    (node, next)
}

#[track_caller]
fn assert_old_versions(node: &Node) {
    assert_eq!([served(node, "a"), served(node, "b")], ["old|5", "old|6"]);
}

#[track_caller]
fn assert_deploys(node: &Node, [a, b]: &[String; 2]) {
    assert_eq!(succeeds(node.administer(&["deploy", a, b]))[0], "Deployed a as version 2");
    assert_eq!([served(node, "a"), served(node, "b")], [format!("new|{ROWS}"), format!("newer|{ROWS}")]);
}

#[test]
fn killing_a_deploy_leaves_the_old_versions_and_no_files() {
    let (node, next) = serving();
    let (before, temporary) = (files(&node), tempfile::tempdir().unwrap());
    for point in POINTS {
        let arguments = [&next[0], &next[1], "--memory", "1MB", "--temp-dir", temporary.path().to_str().unwrap()];
        let deploy = HeldDeploy::start(&node, &arguments, point);
        eventually("the upload has begun", || point.1 < 100_000 || files(&node) != before);
        deploy.kill();
        eventually("it is removed", || files(&node) == before);
        assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
        assert_old_versions(&node);
    }
    assert_deploys(&node, &next);
}

#[test]
fn killing_the_node_leaves_the_old_versions_and_no_files() {
    let (mut node, next) = serving();
    let before = files(&node);
    for point in POINTS {
        let deploy = HeldDeploy::start(&node, &[&next[0], &next[1]], point);
        eventually("the upload has begun", || point.1 < 100_000 || files(&node) != before);
        node.kill();
        fails(deploy.cut(), &["08006", "lost the node"]);
        node.restart();
        assert_eq!(files(&node), before);
        assert_old_versions(&node);
    }
    assert_deploys(&node, &next);
    node.restart();
    assert_eq!(served(&node, "b"), format!("newer|{ROWS}"));
}

#[test]
fn a_node_that_cannot_write_says_so_and_serves_the_old_versions() {
    let (mut node, next) = serving();
    let before = files(&node);
    // In blocks of 512 bytes: too few for a partition, and then enough for small partitions but not their manifest.
    let many = worded(&node, "c", "partitions = 200", "x", 10);
    for (blocks, file, place) in [(20, &next[0], "files"), (20, &many, "manifests")] {
        node.restart_as(limited(&format!("-f {blocks}")));
        fails(node.administer(&["deploy", file]), &["File too large", place]);
        assert_eq!(files(&node), before);
        assert_old_versions(&node);
    }
    node.restart();
    assert_deploys(&node, &next);
}

#[test]
fn a_deploy_that_cannot_write_names_the_folder_and_the_option() {
    let (node, next) = serving();
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path().to_str().unwrap();
    for memory in ["64KB", "1GB"] {
        let arguments = ["deploy", &next[0], "--memory", memory, "--temp-dir", folder, "--url", &node.url("")];
        fails(limited("-f 100").args(arguments).output().unwrap(), &["File too large", folder, "--temp-dir"]);
    }
    fails(node.administer(&["deploy", &next[0], "--temp-dir", &format!("{folder}/absent")]), &["absent", "--temp-dir"]);
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
    assert_old_versions(&node);
}

#[test]
fn a_damaged_file_is_an_error_until_a_deploy_replaces_it() {
    let mut node = Node::start();
    let rows = csv("k,id,note", (0..2000).map(|n| format!("{},{n},note {n}", n / 4)));
    let file = tablespace(&node, "s", "partitions = 1", "key = [\"k\"]\nindexes = [\"id\"]", &rows);
    succeeds(node.administer(&["deploy", &file]));
    let statements = ["SELECT * FROM t", "SELECT * FROM t WHERE k = 250", "SELECT * FROM t WHERE id = 1000"];
    let answers = |node: &Node| statements.map(|sql| query(&node.connect("s"), sql, &[]));
    let right = answers(&node).map(Result::unwrap);

    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes[20] ^= 1,
        |bytes| *bytes.iter_mut().rev().nth(10_000).unwrap() ^= 1,
        |bytes| *bytes.iter_mut().rev().nth(100).unwrap() ^= 1,
        |bytes| bytes.truncate(4096),
        Vec::clear,
    ];
    assert_eq!(files(&node).len(), 3);
    for (path, damage) in files(&node).iter().flat_map(|path| damages.map(|damage| (path, damage))) {
        node.kill();
        let mut bytes = fs::read(path).unwrap();
        damage(&mut bytes);
        fs::write(path, bytes).unwrap();
        node.restart();

        let found = answers(&node);
        assert!(found.iter().any(Result::is_err), "{path:?}");
        for (found, right) in found.iter().zip(&right) {
            match found {
                Ok(rows) => assert_eq!(rows, right),
                Err(error) => {
                    assert_eq!(error.state(), SqlState::DAMAGED, "{error}");
                    assert!(error.message().contains("s.t") && error.message().contains(path.to_str().unwrap()));
                }
            }
        }
        succeeds(node.administer(&["deploy", &file]));
        assert_eq!(answers(&node).map(Result::unwrap), right);
    }
}

#[test]
fn a_damaged_manifest_stops_only_its_tablespace() {
    let (mut node, next) = serving();
    node.kill();
    for entry in fs::read_dir(node.data_dir().join("manifests")).unwrap() {
        let path = entry.unwrap().path();
        if fs::read_to_string(&path).unwrap().contains("\"tablespace\":\"a\"") {
            fs::write(path, "{}").unwrap();
        }
    }
    node.restart();
    let client = node.connect("b");
    assert_eq!(query(&client, "SELECT * FROM a.t", &[]).unwrap_err().state(), SqlState::DAMAGED);
    assert_eq!(lines(&client, "SELECT count(*) FROM t"), ["6"]);
    assert!(succeeds(node.administer(&["status"]))[2].contains("is damaged"));
    assert_deploys(&node, &next);
}
