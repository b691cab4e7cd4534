//! Nodes that form a cluster: membership, deploys across it, and the upkeep of copies.

mod copies;
mod deploys;
mod joining;
mod returning;

use std::process::{Child, Stdio};

use keyway_tests::{Cluster, Node, eventually, lines};

use crate::deploy::{fails, files, served, succeeds, worded};

const QUICK: [&str; 2] = ["--heartbeat", "250ms"];
const ROWS: u32 = 240;
const TWICE: &str = "partitions = 6\nreplicas = 2";

/// Deploys a tablespace whose rows all have one word, and gives what the command printed first.
#[track_caller]
fn deploy(node: &Node, name: &str, settings: &str, word: &str) -> String {
    succeeds(node.administer(&["deploy", &worded(node, name, settings, word, ROWS)])).remove(0)
}

/// Starts a deploy of tablespaces whose rows all have one word.
fn begin_deploy(node: &Node, names: &[&str], word: &str) -> Child {
    let mut command = node.command();
    command.arg("deploy").args(names.iter().map(|name| worded(node, name, TWICE, word, ROWS)));
    command.args(["--url", &node.url("")]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// What [`served`] gives for a whole tablespace with one word.
fn whole(word: &str) -> String {
    format!("{word}|{ROWS}")
}

#[track_caller]
fn all_serve<'a>(nodes: impl IntoIterator<Item = &'a Node>, name: &str, word: &str) {
    nodes.into_iter().for_each(|node| assert_eq!(served(node, name), whole(word), "at {}", node.address));
}

/// Waits until nodes serve the same version of every tablespace, and see each other's copies of it.
fn converge(nodes: &[&Node]) {
    let versions = |node: &Node| {
        let status = node.status();
        let tablespaces = status["tablespaces"].as_array().unwrap().iter();
        (Vec::from_iter(tablespaces.map(|version| version["deployed"].clone())), holdings(node))
    };
    eventually("all serve one version", || nodes.iter().all(|node| versions(node) == versions(nodes[0])));
}

/// How many partitions each member holds, as one node sees it.
fn holdings(viewer: &Node) -> Vec<u64> {
    viewer.members().iter().map(|member| member["partitions"].as_u64().unwrap()).collect()
}

fn shortages(viewer: &Node) -> usize {
    viewer.status()["under_replicated"].as_array().unwrap().len()
}

fn names(viewer: &Node) -> Vec<String> {
    viewer.members().iter().map(|member| member["name"].as_str().unwrap().into()).collect()
}
