//! Data folders that an earlier program wrote open whole. `tests/cases/stored` has one for each format, and they never change.

use std::process::Command;

use keyway_tests::{Node, lines, repository};

#[test]
fn a_folder_of_format_1_opens() {
    let mut node = Node::start();
    node.kill();
    std::fs::remove_dir_all(node.data_dir()).unwrap();
    let copied =
        Command::new("cp").arg("-R").arg(repository("tests/cases/stored/format-1")).arg(node.data_dir()).status();
    assert!(copied.unwrap().success());
    node.restart();
    let client = node.connect("shop");
    assert_eq!(lines(&client, "SELECT * FROM t ORDER BY k"), ["1|Ann|1.50", "2|Bo|NULL"]);
    assert_eq!(lines(&client, "key=2; SELECT * FROM v"), ["Bo"]);
    assert_eq!(lines(&client, "SELECT k FROM t WHERE name = 'Ann'"), ["1"]);
}
