//! The statements of `cases/routing`, and their tablespace in each layout.

use crate::{Node, Table, repository};

/// The keyed tables of the tablespace.
pub const KEYED: [&str; 3] = ["customer", "orders", "page"];
pub const LAYOUTS: [(&str, u32); 4] = [("hash", 1), ("hash", 8), ("range", 1), ("range", 8)];

#[derive(Debug, serde::Deserialize)]
pub struct Case {
    pub sql: String,
    pub ordered: bool,
    pub rows: Option<Table>,
    pub sqlstate: Option<String>,
    #[serde(default)]
    pub may_refuse: bool,
    pub partitions_at_most: Option<usize>,
}

/// The cases of `cases.jsonl` or `meaning.jsonl`.
pub fn read(file: &str) -> Vec<Case> {
    let text = std::fs::read_to_string(repository("tests/cases/routing").join(file)).expect("the file is there");
    text.lines().map(|line| serde_json::from_str(line).expect("each line is a case")).collect()
}

/// Deploys the tables under a name of their own, after `edit` has changed the tablespace file.
pub fn deploy_as(node: &Node, name: &str, edit: impl Fn(String) -> String) {
    let folder = repository("tests/cases/routing");
    let text = std::fs::read_to_string(folder.join("routing.toml")).expect("the file is there");
    let text = text
        .replace("\"routing\"", &format!("{name:?}"))
        .replace("from = \"", &format!("from = \"{}/", folder.display()));
    node.deploy(&node.file(&format!("{name}.toml"), edit(text)));
}

/// Deploys the tables in one layout, and gives the tablespace's name.
pub fn deploy(node: &Node, (scheme, partitions): (&str, u32)) -> String {
    let name = format!("{scheme}{partitions}");
    deploy_as(node, &name, |text| {
        text.replace("partitions = 8", &format!("partitions = {partitions}\nscheme = {scheme:?}"))
    });
    name
}
