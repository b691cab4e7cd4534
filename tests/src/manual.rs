//! Runs the examples of a page of the manual.

use crate::{Node, lines, repository};

/// Deploys the page's `toml` block with its `csv NAME` blocks, and runs each statement of its `sql` blocks, whose
/// rows follow it as comments. Gives the number of statements.
pub fn run_examples(page: &str, tablespace: &str) -> usize {
    let (node, text) = (Node::start(), std::fs::read_to_string(repository(page)).expect("the page exists"));
    let blocks = Vec::from_iter(text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')));
    let of = |kind| blocks.iter().filter_map(move |(heading, body)| Some((heading.strip_prefix(kind)?.trim(), *body)));
    of("csv").for_each(|(name, rows)| drop(node.file(name, rows)));
    of("toml").for_each(|(_, definition)| node.deploy(&node.file("example.toml", definition)));
    let (client, examples) = (node.connect(tablespace), Vec::from_iter(of("sql").flat_map(|it| it.1.split("\n\n"))));
    for (sql, rows) in examples.iter().map(|example| example.split_once(";\n").expect("a statement ends its line")) {
        assert_eq!(lines(&client, sql), Vec::from_iter(rows.lines().map(|row| &row["-- ".len()..])), "{sql}");
    }
    examples.len()
}
