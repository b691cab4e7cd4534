//! `keyway deploy`, `versions`, `rollback` and `status`.

mod failures;
mod gate;
mod tables;
mod versions;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::{Command, Output};

use keyway_tests::{Node, PASSWORD, eventually, lines, program};

/// Writes a tablespace file with some settings, whose table `t` reads `csv` and has more settings.
fn tablespace(node: &Node, name: &str, settings: &str, table: &str, csv: &str) -> String {
    node.file(&format!("{name}.csv"), csv);
    let text = format!("name = {name:?}\n{settings}\n[tables.t]\nfrom = \"{name}.csv\"\n{table}\n");
    node.file(&format!("{name}.toml"), text).to_string_lossy().into()
}

/// A tablespace whose table `t` has `rows` keys `k`, each with the same `word`.
pub(crate) fn worded(node: &Node, name: &str, settings: &str, word: &str, rows: u32) -> String {
    tablespace(node, name, settings, "key = [\"k\"]", &csv("k,word", (0..rows).map(|k| format!("{k},{word}"))))
}

fn csv(header: &str, rows: impl Iterator<Item = impl Display>) -> String {
    rows.fold(format!("{header}\n"), |text, row| text + &format!("{row}\n"))
}

/// The word of a [`worded`] tablespace, and its rows.
#[track_caller]
pub(crate) fn served(node: &Node, name: &str) -> String {
    lines(&node.connect(name), "SELECT word, count(*) FROM t GROUP BY word").join(" ")
}

/// What a command printed, with single spaces between words.
#[track_caller]
pub(crate) fn succeeds(output: Output) -> Vec<String> {
    assert!(output.status.success() && output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        .collect()
}

#[track_caller]
pub(crate) fn fails(output: Output, expected: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert!(expected.iter().all(|part| message.contains(part)), "{expected:?} in {message}");
}

/// The program under limits that `ulimit` sets. Passing the one on a file's size fails the write.
fn limited(limits: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("trap '' XFSZ; ulimit {limits} && exec \"$0\" \"$@\"")]).arg(program());
    command.env("KEYWAY_PASSWORD", PASSWORD);
    command
}

/// Everything in the node's folder of partitions and indexes.
pub(crate) fn files(node: &Node) -> BTreeSet<PathBuf> {
    std::fs::read_dir(node.data_dir().join("files")).unwrap().map(|entry| entry.unwrap().path()).collect()
}
