//! The other nodes in reach, and what each is known to hold, whether or not it answers at present.

use std::collections::BTreeMap;
use std::sync::Arc;

use keyway_catalog::manifest::{self, KeyPart, Manifest};
use keyway_protocol::{Column, fold};

use super::{TableOutline, TablespaceOutline};

#[derive(Debug, Default, PartialEq)]
pub struct Directory {
    /// The cluster's members come first.
    pub nodes: Vec<Remote>,
}

#[derive(Debug, PartialEq)]
pub struct Remote {
    /// Unlike its name, it is unique across clusters.
    pub id: String,
    pub name: String,
    /// Stands for its cluster, unless that is this node's own.
    pub cluster: Option<String>,
    /// Its outlines are known to have changed since those that are here, so it may hold anything.
    pub is_stale: bool,
    /// By folded tablespace. A node of another cluster has one for each that the links to it carry.
    pub stakes: BTreeMap<String, Stake>,
}

/// A node's part in a tablespace.
#[derive(Debug, Default, PartialEq)]
pub struct Stake {
    /// The hops of the shortest way to it.
    pub depth: u32,
    pub own: Option<Arc<TablespaceOutline>>,
    /// What another cluster has deployed. Only the nearest of its nodes has it.
    pub deployed: Option<Arc<TablespaceOutline>>,
}

impl Remote {
    /// `None` if it is out of reach. The tablespace is folded; without one, any will do.
    pub(crate) fn depth(&self, tablespace: Option<&str>) -> Option<u32> {
        match (&self.cluster, tablespace) {
            (None, _) => Some(1),
            (_, Some(tablespace)) => self.stakes.get(tablespace).map(|stake| stake.depth),
            (_, None) => self.stakes.values().map(|stake| stake.depth).min(),
        }
    }
}

impl Directory {
    pub(crate) fn member(&self, name: &str) -> Option<&Remote> {
        self.nodes.iter().find(|node| node.cluster.is_none() && node.name == name)
    }

    /// By folded name, the other nodes' tablespaces. Their tables have no sources, and every column that a part has.
    pub(crate) fn manifests(&self) -> BTreeMap<String, Manifest> {
        let mut all = BTreeMap::<String, (Manifest, BTreeMap<String, manifest::LiveTable>)>::new();
        for node in &self.nodes {
            let stakes = node.stakes.iter();
            for (name, outline) in
                stakes.flat_map(|(name, it)| it.own.iter().chain(&it.deployed).map(move |it| (name, it)))
            {
                // No other cluster opens this node to readers without a password.
                let is_member = node.cluster.is_none();
                let empty = || (Manifest::undeployed(outline.name.clone(), is_member), BTreeMap::new());
                let (manifest, tables) = all.entry(name.clone()).or_insert_with(empty);
                manifest.public &= outline.public || !is_member;
                for part in &outline.tables {
                    let (name, columns, key, sources, rows) = (part.name.clone(), vec![], vec![], vec![], Some(0));
                    let first = manifest::LiveTable { name, columns, key, sources, rows, created: None };
                    add(tables.entry(fold(&part.name)).or_insert(first), part);
                }
            }
        }
        let whole = |(manifest, tables): (Manifest, BTreeMap<_, _>)| Manifest {
            live: tables.into_values().collect(),
            ..manifest
        };
        all.into_iter().map(|(name, parts)| (name, whole(parts))).collect()
    }
}

/// The first part to have a column, or a key, settles it.
fn add(table: &mut manifest::LiveTable, part: &TableOutline) {
    let mut known = BTreeMap::from_iter(table.columns.iter().map(|column| fold(&column.name)).zip(0..));
    let place = |column: &Column| {
        *known.entry(fold(&column.name)).or_insert_with(|| {
            table.columns.push(Column::new(&column.name, column.ty));
            table.columns.len() - 1
        })
    };
    let places = Vec::from_iter(part.columns.iter().map(place));
    let is_alike = part.columns.iter().zip(&places).all(|(column, place)| table.columns[*place].ty == column.ty);
    if table.key.is_empty() && is_alike {
        let moved =
            |key: &KeyPart| if let KeyPart::Column(own) = key { KeyPart::Column(places[*own]) } else { key.clone() };
        table.key = part.key.iter().map(moved).collect();
    }
}
