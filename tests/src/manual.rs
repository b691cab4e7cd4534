//! Runs the examples of a page of the manual.

use crate::{Node, lines, repository};

/// A page's blocks in one language, each after the rest of its first line.
pub fn blocks(page: &str, language: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(repository(page)).expect("the page exists");
    let all = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    all.filter_map(|(heading, body)| Some((heading.strip_prefix(language)?.trim().into(), body.into()))).collect()
}

/// Deploys the page's `toml` blocks with its `csv NAME` blocks, and runs each statement of its `sql` blocks, whose
/// rows follow it as comments. Gives the number of statements.
pub fn run_examples(page: &str, tablespace: &str) -> usize {
    run_examples_on(&Node::start(), page, tablespace, |definition| definition)
}

/// `moved` puts the test's own servers into a `toml` block.
pub fn run_examples_on(node: &Node, page: &str, tablespace: &str, moved: impl Fn(String) -> String) -> usize {
    blocks(page, "csv").into_iter().for_each(|(name, rows)| drop(node.file(&name, rows)));
    blocks(page, "toml").into_iter().for_each(|(_, text)| node.deploy(&node.file("example.toml", moved(text))));
    let (client, sql) = (node.connect(tablespace), blocks(page, "sql"));
    let examples = Vec::from_iter(sql.iter().flat_map(|(_, block)| block.split("\n\n")));
    for (sql, rows) in examples.iter().map(|example| example.split_once(";\n").expect("a statement ends its line")) {
        assert_eq!(lines(&client, sql), Vec::from_iter(rows.lines().map(|row| &row["-- ".len()..])), "{sql}");
    }
    examples.len()
}
