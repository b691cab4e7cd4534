//! `keyway serve --init`.

use std::process::Command;

use keyway_tests::lines;
use keyway_tests::{Node, program};

#[test]
fn a_script_runs_once_and_goes_on_after_its_failure() {
    let mut node = Node::start();
    node.kill();
    let start = "\u{feff}CREATE SCHEMA s;\nUSE s;\n-- ;\nCREATE TABLE t AS SELECT 'a;b' AS word;\nCREATE VIEW v AS\n";
    let script = node.file("init.sql", format!("{start}SELECT FROM WHERE;"));
    let mut serve = node.command();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(node.data_dir()).arg("--init").arg(&script);
    let failed = serve.output().unwrap();
    let log = String::from_utf8_lossy(&failed.stderr);
    assert!(!failed.status.success() && failed.stdout.is_empty() && log.contains("init.sql, line 6: syntax"), "{log}");

    node.file("init.sql", format!("{start}SELECT * FROM t"));
    node.restart_with(Command::new(program()), &["--init", script.to_str().unwrap()]);
    assert_eq!(lines(&node.connect("s"), "SELECT * FROM v"), ["a;b"]);
    node.file("init.sql", "DROP SCHEMA s CASCADE");
    node.restart();
    assert_eq!(lines(&node.connect("s"), "SELECT * FROM v"), ["a;b"]);
}
