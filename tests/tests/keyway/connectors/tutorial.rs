//! The steps of `docs/connectors.md`, and its two examples.

use std::process::Command;

use keyway_tests::manual::blocks;
use keyway_tests::outside::{Outside, TOKEN, python};
use keyway_tests::{Node, PASSWORD, lines, program, repository};

use super::assert_conforms;
use crate::live::deploy;

/// All the page's code in one language.
fn code(language: &str) -> String {
    blocks("docs/connectors.md", language).into_iter().map(|(_, block)| block).collect()
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

#[test]
fn the_code_of_the_tutorial_is_that_of_the_examples() {
    for (language, file) in [("python", "planets.py"), ("toml", "planets.toml"), ("rust", "primes.rs")] {
        let (example, shown) = (read(&format!("examples/connectors/{file}")), code(language));
        assert!(!shown.is_empty());
        shown.lines().for_each(|line| assert!(example.contains(line.trim()), "{line}"));
    }
}

#[test]
fn the_commands_of_the_tutorial_print_what_it_shows() {
    let (node, outside) = (Node::start(), Outside::start(python("examples/connectors/planets.py").arg("0")));
    let text = read("examples/connectors/planets.toml").replace("8815", &outside.port.to_string());
    let (file, mut node) = (node.file("planets.toml", text), node);
    let mut with_token = Command::new(program());
    with_token.env("CONNECTOR_TOKEN", TOKEN);
    node.restart_as(with_token);
    let steps = code("console");
    assert!(steps.contains("$ keyway conform"));
    for step in steps.split("$ keyway ").skip(1) {
        let (arguments, shown) = step.split_once('\n').unwrap();
        let line = format!("\"$0\" {}", arguments.replace("127.0.0.1:4412", &node.address));
        let mut shell = Command::new("sh");
        shell.args(["-c", &line]).arg(program()).current_dir(file.parent().unwrap());
        let output = shell.env("CONNECTOR_TOKEN", TOKEN).env("KEYWAY_PASSWORD", PASSWORD).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && said.contains(shown), "{arguments}\n{said}");
    }
}

#[test]
fn the_example_in_rust_conforms_and_is_queried_and_deployed() {
    let example = program().with_file_name("examples/primes");
    assert!(example.is_file(), "build the example first: cargo build --workspace --example primes");
    let (node, outside) = (Node::start(), Outside::start(Command::new(example).arg("0")));
    let live = outside.connection() + "[tables.prime]\nsources = [{ connection = 'c', table = 'prime' }]\n";
    assert_conforms(&live, &["tables", "missing table", "limit", "filters"]);
    let client = deploy(&node, &(live + "[tables.copied]\nkey = 'n'\nfrom = { connection = 'c', table = 'prime' }"));
    assert_eq!(lines(&client, "SELECT n, gap FROM prime WHERE gap >= 20"), ["907|20"]);
    drop(outside);
    assert_eq!(lines(&client, "SELECT count(*), count(gap), sum(n) FROM copied"), ["168|167|76127"]);
}
