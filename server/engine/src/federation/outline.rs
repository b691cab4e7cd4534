//! What a node tells others of its tables: enough to plan and prune, and nothing of where the rows come from.

use std::sync::Arc;

use keyway_catalog::definition::{Holds, Source};
use keyway_catalog::manifest::{self, KeyPart};
use keyway_protocol::{Column, Error, SqlState, fold, same_name};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, PartialEq)]
pub struct Outlines {
    /// Of the node's own parts.
    pub own: Vec<Arc<TablespaceOutline>>,
    /// Of what its whole cluster serves.
    pub deployed: Vec<Arc<TablespaceOutline>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct TablespaceOutline {
    pub name: String,
    pub(crate) public: bool,
    pub(crate) tables: Vec<TableOutline>,
    /// Folded.
    pub(crate) source_lists: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableOutline {
    pub name: String,
    pub columns: Vec<Column>,
    pub key: Vec<KeyPart>,
    pub rows: Option<u64>,
    pub sources: Vec<SourceOutline>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceOutline {
    pub holds: Option<Holds>,
    pub null_key: bool,
    /// Each a column and its value. A later one overrules an earlier.
    pub constants: Vec<(String, String)>,
    #[serde(default)]
    pub holds_messages: bool,
}

impl TablespaceOutline {
    /// False if it contradicts itself, as one from beyond a link might.
    pub fn is_sound(&self) -> bool {
        let has_no_shards = |source: &SourceOutline| matches!(source.holds, Some(Holds::Shard { modulus: 0, .. }));
        let is_sound =
            |table: &TableOutline| table.shape().flaw().is_none() && !table.sources.iter().any(has_no_shards);
        self.tables.iter().all(is_sound)
    }

    pub(crate) fn table(&self, name: &str) -> Option<&TableOutline> {
        let name = fold(name);
        self.tables.iter().find(|table| fold(&table.name) == name)
    }
}

impl TableOutline {
    /// `constants` are those of the node that reads the sources, if that is known.
    pub fn live(table: &manifest::LiveTable, sources: &[Source], constants: &[(String, String)]) -> TableOutline {
        let source = |source: &Source| {
            let is_used = |name: &str| source.node_constants.iter().any(|used| same_name(used, name));
            let of_node = constants.iter().filter(|(name, _)| is_used(name)).cloned();
            let given = source.constants.iter().map(|constant| (constant.column.clone(), constant.value.text.clone()));
            let (holds, holds_messages) = (source.holds.as_deref().cloned(), source.topic().is_some());
            SourceOutline {
                holds,
                null_key: source.null_key,
                constants: of_node.chain(given).collect(),
                holds_messages,
            }
        };
        let mut sources = Vec::from_iter(sources.iter().map(source));
        sources.dedup();
        let (name, columns, key) = (table.name.clone(), table.columns.clone(), table.key.clone());
        TableOutline { name, columns, key, rows: table.rows, sources }
    }

    pub fn shape(&self) -> manifest::Outline<'_> {
        manifest::Outline { name: &self.name, columns: &self.columns, key: &self.key }
    }
}

/// For a column that has two types. Each is given with its node.
pub(crate) fn conflict(of: &str, (first, here): (&Column, &str), (second, there): (&Column, &str)) -> Error {
    let (name, one, other) = (&first.name, first.ty, second.ty);
    SqlState::TYPE_MISMATCH
        .error(format!("column {name:?} of {of} is {one} on node {here}, and {other} on node {there}"))
}
