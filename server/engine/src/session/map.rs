//! A tablespace's map, by which a driver sends a query to a node that holds its rows.

use keyway_catalog::{Level, Version};
use keyway_protocol::key::{Scheme, TableMap, TablespaceMap};
use keyway_protocol::{Result, fold};

use super::Session;
use crate::epoch::Tablespace;
use crate::scope::Scope;

/// The nodes that hold a partition of the table at some place in a version; `None` from a node that is alone.
pub(crate) type Holders<'a> = &'a dyn Fn(&Version, usize, u32) -> Option<Vec<u32>>;

impl Session {
    /// Without its nodes.
    pub fn map(&self, holders: Holders) -> Result<TablespaceMap> {
        let Some(name) = self.tablespace() else { return Ok(TablespaceMap::default()) };
        let scope = self.present_scope()?;
        Ok(map(scope.epoch.tablespace(&scope.user, name)?, &scope, holders))
    }
}

/// Without the tables whose routes a policy keeps from the user, for which a driver asks any node.
fn map(tablespace: &Tablespace, scope: &Scope, holders: Holders) -> TablespaceMap {
    let manifest = tablespace.manifest();
    let tables = manifest.tables.iter().zip(manifest.outlines()).enumerate();
    let tables = tables.filter_map(|(place, (table, outline))| {
        let (guard, mut columns) = (scope.guard(manifest, outline).ok()?, table.columns.clone());
        if let Some(guard) = guard {
            (!guard.secrecy(matches!(table.scheme, Scheme::Hash { .. })).route).then_some(())?;
            guard.widen(&mut columns);
        }
        Some(TableMap {
            name: table.name.clone(),
            columns,
            key: table.key_columns().cloned().collect(),
            scheme: table.scheme.clone(),
            holders: (0..if table.key.is_empty() { 0 } else { table.scheme.partitions() })
                .map_while(|partition| holders(tablespace.version.as_ref()?, place, partition))
                .collect(),
        })
    });
    let views = tablespace.version.iter().flat_map(|version| &version.manifest.views);
    let views = views.filter(|view| scope.user.may(Level::Read, manifest, Some(&view.name)));
    let views = views.map(|view| (view.name.clone(), view.sql.clone())).collect();
    let built_in = keyway_dialect::function_names().chain(keyway_dialect::ALIASES.iter().map(|(alias, _)| *alias));
    let deployed = tablespace.version.iter().flat_map(|version| &version.manifest.functions);
    let functions = built_in.map(String::from).chain(deployed.map(|function| fold(&function.name))).collect();
    let (name, version) = (tablespace.name().into(), tablespace.number());
    TablespaceMap { name, version, tables: tables.collect(), views, functions, nodes: Vec::new() }
}
