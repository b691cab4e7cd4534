//! Outlines what this node serves, without what a policy hides.

use std::sync::Arc;

use keyway_catalog::manifest::{self, KeyPart, Manifest};
use keyway_protocol::{Column, fold};

use super::Engine;
use crate::epoch::Epoch;
use crate::federation::{Outlines, SourceOutline, TableOutline, TablespaceOutline};

impl Engine {
    /// Changes whenever [`Self::outlines`] may.
    pub fn outlines_number(&self) -> u64 {
        self.catalog.epoch() + self.own().number()
    }

    pub fn outlines(&self) -> Outlines {
        let epoch = self.epochs.present();
        let own = |own: &Arc<Manifest>| {
            let served = epoch.local(&own.tablespace);
            let table = |table: &manifest::LiveTable| {
                // A part that is merged with a deployed table has that table's columns.
                let merged = served.and_then(|served| served.own_part(&table.name));
                let (table, sources) = merged.unwrap_or((table, &table.sources));
                let manifest = served.map_or(&**own, |served| served.manifest());
                self.discreet(&epoch, manifest, TableOutline::live(table, sources, &self.site.constants))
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
            let live = manifest.live.iter().map(|table| TableOutline::live(table, &table.sources, &[]));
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
