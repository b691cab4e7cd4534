//! Puts a table together from this node's sources and the parts that other nodes hold.

use std::collections::BTreeMap;
use std::sync::Arc;

use keyway_protocol::{Column, Result, fold};

use super::Scope;
use crate::epoch::Tablespace;
use crate::federation::{Address, FarReader, Remote, Share, TableOutline, conflict};
use crate::live::{Claim, LiveTable, Part};

/// Which parts of a table are wanted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Union {
    /// In hops; 0 is this node alone.
    pub max_depth: Option<u32>,
    /// Whether other nodes give each leaf's result as it is, and do not merge them.
    pub by_leaf: bool,
}

impl Union {
    /// `None` if the tablespace has no live table of that name on any node.
    pub fn table(self, scope: &Scope, tablespace: &Tablespace, name: &str) -> Result<Option<Arc<LiveTable>>> {
        Ok(self.target(scope, tablespace, name)?.map(LiveTable::for_reading))
    }

    /// Like [`Self::table`], with the columns that a write must fit.
    pub fn target(mut self, scope: &Scope, tablespace: &Tablespace, name: &str) -> Result<Option<Arc<LiveTable>>> {
        self.max_depth = self.max_depth.or(scope.engine.own().settings().max_propagation);
        let Some(local) = scope.live_table(tablespace, name)? else { return Ok(None) };
        let (folded, mut table) = (fold(tablespace.name()), LiveTable::clone(&local));
        if self.max_depth == Some(0) {
            // Over the nodes of a sub-query, `T_0` gives each row once.
            let deployed = tablespace.deployed_sources(name);
            let is_own = |source: &usize| *source >= deployed || local.sources[*source].definition.node.is_some();
            table.here.retain(|source| scope.nesting.leads || is_own(source));
            return Ok(Some(LiveTable { is_local: true, ..table }.into()));
        }
        table.elsewhere = self.pinned(scope, tablespace, &local);
        let is_near = |node: &&Remote| node.depth(Some(&folded)).is_some_and(|it| it <= self.max_depth.unwrap_or(it));
        let mut typed_by = BTreeMap::new();
        for node in scope.epoch.directory.nodes.iter().filter(is_near) {
            let stake = node.stakes.get(&folded);
            let own = stake.and_then(|stake| stake.own.as_ref()?.table(name));
            let deployed = stake.and_then(|stake| stake.deployed.as_ref()?.table(name));
            for outline in own.into_iter().chain(deployed) {
                widen(&mut table, outline, &node.name, &mut typed_by)?;
            }
            let part = |id: &String, share, claims| {
                let to = Address { id: id.clone(), name: node.name.clone(), tablespace: Some(folded.clone()) };
                let (reader, is_linked) = (self.reader(scope, to, name, share), node.cluster.is_some());
                Arc::new(Part { claims, reader, is_linked })
            };
            if node.is_stale {
                table.shown.iter_mut().for_each(|column| *column = Column::new(&column.name, column.ty));
                table.elsewhere.push(part(&node.id, Share::Own, vec![Claim::anything(&local)]));
            } else if let Some(own) = own {
                table.elsewhere.push(part(&node.id, Share::Own, Claim::all(own, Some(&node.name), &local)));
            }
            if let Some((deployed, cluster)) = deployed.zip(node.cluster.as_ref()) {
                table.elsewhere.push(part(cluster, Share::Deployed, Claim::all(deployed, None, &local)));
            }
        }
        Ok(Some(if table.elsewhere.is_empty() { local } else { table.into() }))
    }

    /// The deployed sources that other members must read. The version says which, so no gossip is waited for.
    pub fn pinned(self, scope: &Scope, tablespace: &Tablespace, table: &LiveTable) -> Vec<Arc<Part>> {
        let mut by_node = BTreeMap::<&str, Vec<Claim>>::new();
        for (number, source) in table.sources.iter().enumerate() {
            if let Some(node) = source.definition.node.as_deref().filter(|node| *node != table.site.node) {
                by_node.entry(node).or_default().push(Claim::of_source(table, number));
            }
        }
        let part = |(name, claims): (&str, _)| {
            let id = scope.epoch.directory.member(name).map(|member| member.id.clone()).unwrap_or_default();
            let to = Address { id, name: name.into(), tablespace: Some(fold(tablespace.name())) };
            Arc::new(Part {
                claims,
                reader: self.reader(scope, to, &table.shape.name, Share::Pinned),
                is_linked: false,
            })
        };
        by_node.into_iter().map(part).collect()
    }

    fn reader(self, scope: &Scope, to: Address, table: &str, share: Share) -> FarReader {
        FarReader { asker: scope.asker(to, share == Share::Pinned), table: table.into(), share, by_leaf: self.by_leaf }
    }
}

/// Has a table's columns admit a part's rows. `typed_by` is for a table of which this node has no source.
fn widen<'a>(
    table: &mut LiveTable,
    part: &TableOutline,
    node: &'a str,
    typed_by: &mut BTreeMap<usize, &'a str>,
) -> Result<()> {
    let theirs = BTreeMap::from_iter(part.columns.iter().map(|column| (fold(&column.name), column)));
    for place in 0..table.columns(false).len() {
        let column = &mut table.shown[place];
        match theirs.get(table.shape.schema.field(place).name()) {
            None => column.nullable = true,
            Some(their) if their.ty == column.ty => {
                column.nullable |= their.nullable;
                column.width = column.width.zip(their.width).map(|(ours, theirs)| ours.max(theirs));
                typed_by.entry(place).or_insert(node);
            }
            Some(their) => {
                let first = typed_by.get(&place).filter(|_| table.sources.is_empty());
                return Err(conflict(&table.shape.name, (column, first.unwrap_or(&&*table.site.node)), (their, node)));
            }
        }
    }
    table.rows = table.rows.zip(part.rows).map(|(rows, more)| rows.saturating_add(more));
    Ok(())
}
