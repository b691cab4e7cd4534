//! What a node tells others of its tables: enough to plan and prune, and nothing of where the rows come from.

use std::sync::Arc;

use keyway_catalog::definition::{Holds, Source};
use keyway_catalog::manifest::{self, KeyPart, Manifest};
use keyway_protocol::{Column, fold};
use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::epoch::Epoch;
use crate::live::Site;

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
    pub(super) public: bool,
    pub(super) tables: Vec<TableOutline>,
    /// Folded.
    pub(super) source_lists: Vec<String>,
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

impl Engine {
    /// Changes whenever [`Self::outlines`] may.
    pub fn outlines_number(&self) -> u64 {
        self.catalog.epoch() + self.own().number()
    }

    pub fn outlines(&self) -> Outlines {
        let epoch = self.epoch();
        let own = |own: &Arc<Manifest>| {
            let served = epoch.local(&own.tablespace);
            let table = |table: &manifest::LiveTable| {
                // A part that is merged with a deployed table has that table's columns.
                let merged = served.and_then(|served| served.own_part(&table.name));
                let (table, sources) = merged.unwrap_or((table, &table.sources));
                let manifest = served.map_or(&**own, |served| served.manifest());
                self.discreet(&epoch, manifest, TableOutline::live(table, sources, Some(self.site())))
            };
            let public = served.map_or(own.public, |served| served.manifest().public);
            let lists = own.connections.iter().flat_map(|connection| &connection.source_lists).map(|list| fold(list));
            let (name, tables) = (own.tablespace.clone(), own.live.iter().map(table).collect());
            Arc::new(TablespaceOutline { name, public, tables, source_lists: lists.collect() })
        };
        let deployed = |manifest: &Manifest| {
            let copied = manifest.tables.iter().map(|table| TableOutline {
                name: table.name.clone(),
                columns: table.columns.clone(),
                key: table.key.clone(),
                rows: Some(table.rows()),
                sources: vec![SourceOutline::default()],
            });
            let live = manifest.live.iter().map(|table| TableOutline::live(table, &table.sources, None));
            let (name, tables) = (manifest.tablespace.clone(), copied.chain(live));
            let served = epoch.local(&name).map_or(manifest, |served| served.manifest());
            let tables = tables.map(|table| self.discreet(&epoch, served, table)).collect();
            Arc::new(TablespaceOutline { name, public: manifest.public, tables, source_lists: Vec::new() })
        };
        Outlines {
            own: self.own().snapshot().manifests.values().map(own).collect(),
            deployed: self.catalog.snapshot().tablespaces.values().map(|it| deployed(&it.manifest)).collect(),
        }
    }

    /// Another node must not prune by a value that some reader sees masked, or count rows that are hidden.
    fn discreet(&self, epoch: &Epoch, manifest: &Manifest, mut table: TableOutline) -> TableOutline {
        let policies = Vec::from_iter(epoch.policies(manifest, &table.name));
        let is_governed = self.governor(&manifest.tablespace, &table.name).is_some();
        let masks = Vec::from_iter(policies.iter().flat_map(|policy| &policy.masks).map(|mask| fold(&mask.column)));
        let is_masked = |column: &str| is_governed || masks.contains(&fold(column));
        let masks_key = table.key.iter().any(|part| match part {
            KeyPart::Column(place) => is_masked(&table.columns[*place].name),
            KeyPart::Expression { .. } => is_governed || !masks.is_empty(),
        });
        for source in &mut table.sources {
            source.constants.retain(|(column, _)| !is_masked(column));
            source.holds.take_if(|_| masks_key);
        }
        for column in table.columns.iter_mut().filter(|column| is_masked(&column.name)) {
            *column = Column::new(&column.name, column.ty);
        }
        table.rows.take_if(|_| is_governed || !policies.is_empty());
        table
    }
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
    /// Without a site, any node may read the sources, and its constants are not known.
    fn live(table: &manifest::LiveTable, sources: &[Source], site: Option<&Site>) -> TableOutline {
        let source = |source: &Source| {
            let is_used = |name: &str| source.node_constants.iter().any(|used| fold(used) == fold(name));
            let of_node = site.iter().flat_map(|site| &site.constants).filter(|(name, _)| is_used(name)).cloned();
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
