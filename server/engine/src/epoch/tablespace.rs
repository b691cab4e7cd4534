//! A tablespace as an epoch serves it: its deployed version, the node's own file and other nodes' tables together.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use keyway_catalog::Version;
use keyway_catalog::definition::{Connection, Source};
use keyway_catalog::manifest::{self, Manifest};
use keyway_connectors::Connector;
use keyway_protocol::{Error, Result, fold, same_name};

use crate::federation::Directory;
use crate::live::{Connections, LiveTable, Site};
use crate::own::merge;
use crate::scan::StoredTable;

/// A deployed version, the node's own file of that name, or both.
#[derive(Clone)]
pub(crate) struct Tablespace {
    pub version: Option<Arc<Version>>,
    pub own: Option<Arc<Manifest>>,
    /// Of the two together, where there is an own file.
    merged: Option<Arc<Manifest>>,
    /// By folded name, the tables and views that the two disagree on.
    conflicts: BTreeMap<String, Error>,
    tables: Arc<[OnceLock<Arc<StoredTable>>]>,
    /// For those of the live tables that this node defines, which come first.
    live: Arc<[OnceLock<Result<Arc<LiveTable>>>]>,
    connections: Arc<Connections>,
    site: Arc<Site>,
}

impl Tablespace {
    pub(super) fn new(
        version: Option<&Arc<Version>>,
        own: Option<&Arc<Manifest>>,
        earlier: Option<&Arc<Tablespace>>,
        site: &Arc<Site>,
    ) -> Arc<Tablespace> {
        let same_version = earlier.filter(|it| it.version.as_ref().map(Arc::as_ptr) == version.map(Arc::as_ptr));
        if let Some(same) = same_version.filter(|it| it.own.as_ref().map(Arc::as_ptr) == own.map(Arc::as_ptr)) {
            return same.clone();
        }
        let (merged, conflicts) = match version.zip(own).map(|(version, own)| merge(&version.manifest, own)) {
            Some((merged, conflicts)) => (Some(merged.into()), conflicts),
            None => (own.cloned(), BTreeMap::new()),
        };
        let manifest = merged.as_deref().or(version.map(|version| &version.manifest)).expect("it has one of the two");
        let connections = Connections::new(&manifest.connections);
        Arc::new(Tablespace {
            tables: same_version
                .map_or_else(|| manifest.tables.iter().map(|_| OnceLock::new()).collect(), |same| same.tables.clone()),
            live: manifest.live.iter().map(|_| OnceLock::new()).collect(),
            connections: earlier
                .into_iter()
                .fold(connections, |connections, earlier| connections.after(&earlier.connections))
                .into(),
            version: version.cloned(),
            own: own.cloned(),
            merged,
            conflicts,
            site: site.clone(),
        })
    }

    /// All that it has on this node.
    pub fn manifest(&self) -> &Manifest {
        self.merged
            .as_deref()
            .or(self.version.as_ref().map(|version| &version.manifest))
            .expect("it has one of the two")
    }

    /// 0 if it is not deployed.
    pub fn number(&self) -> u64 {
        self.version.as_ref().map_or(0, |version| version.number)
    }

    pub fn name(&self) -> &str {
        &self.manifest().tablespace
    }

    /// Fails if the deployed version and the node's own file disagree on what a name is.
    pub fn check(&self, name: &str) -> Result<()> {
        self.conflicts.get(&fold(name)).cloned().map_or(Ok(()), Err)
    }

    pub fn table(&self, name: &str) -> Option<&Arc<StoredTable>> {
        let (name, version) = (fold(name), self.version.as_ref()?);
        let index = version.manifest.tables.iter().position(|table| fold(&table.name) == name)?;
        Some(self.tables[index].get_or_init(|| Arc::new(StoredTable::new(version.clone(), index))))
    }

    /// Whoever may read it. Statements go through `Scope::live_table`.
    pub fn live_table(&self, name: &str) -> Result<Option<Arc<LiveTable>>> {
        self.check(name)?;
        let open = |table| LiveTable::new(self.name(), table, &self.connections, &self.site).map(Arc::new);
        let found = self.manifest().live.iter().enumerate().find(|(_, table)| same_name(&table.name, name));
        let kept = |(place, table)| match self.live.get::<usize>(place) {
            Some(live) => live.get_or_init(|| open(table)).clone(),
            None => open(table),
        };
        found.map(kept).transpose()
    }

    /// The live tables that have a source with a `topic`.
    pub(super) fn streams(&self) -> impl Iterator<Item = Arc<LiveTable>> {
        let streams = self.manifest().live.iter().filter(|table| table.sources.iter().any(|it| it.topic().is_some()));
        streams.filter_map(|table| {
            let opened = self.live_table(&table.name);
            opened.inspect_err(|error| tracing::warn!("{} receives nothing: {error}", table.name)).ok()?
        })
    }

    /// How many of a live table's sources are deployed. The node's own follow them.
    pub fn deployed_sources(&self, name: &str) -> usize {
        let mut tables = self.version.iter().flat_map(|version| &version.manifest.live);
        tables.find(|table| same_name(&table.name, name)).map_or(0, |table| table.sources.len())
    }

    /// A live table as it is served, and those of its sources that the node's own file gives it.
    pub fn own_part(&self, name: &str) -> Option<(&manifest::LiveTable, &[Source])> {
        let table = self.manifest().live.iter().find(|table| same_name(&table.name, name))?;
        Some((table, &table.sources[self.deployed_sources(name)..])).filter(|(_, own)| !own.is_empty())
    }

    /// The names of a source list's connections: the node's own, the deployed ones, or both.
    pub fn source_list(&self, list: &str, with_own: bool, with_deployed: bool) -> Vec<&str> {
        let is_own = |connection| self.own.as_ref().is_some_and(|own| own.connections.contains(connection));
        let is_listed = |connection: &&Connection| connection.source_lists.iter().any(|own| same_name(own, list));
        let listed = self.manifest().connections.iter().filter(is_listed);
        listed.filter(|it| if is_own(it) { with_own } else { with_deployed }).map(|it| it.name.as_str()).collect()
    }

    pub fn connector(&self, name: &str) -> Result<Option<Arc<dyn Connector>>> {
        self.connections.get(name)
    }
}

/// Other nodes' tables do not stand in for a tablespace that cannot be read here.
pub(super) fn with_foreign(
    local: &BTreeMap<String, Arc<Tablespace>>,
    directory: &Directory,
    damaged: &BTreeMap<String, Error>,
    site: &Arc<Site>,
) -> BTreeMap<String, Arc<Tablespace>> {
    let mut all = local.clone();
    for (name, mut foreign) in directory.manifests() {
        let tables = std::mem::take(&mut foreign.live);
        let found = match local.get(&name) {
            None if damaged.contains_key(&name) => continue,
            None => Tablespace::new(None, Some(&foreign.into()), None, site),
            Some(found) => found.clone(),
        };
        let own = found.manifest();
        let names = own.outlines().map(|table| table.name).chain(own.views.iter().map(|view| &*view.name));
        let names = std::collections::HashSet::<String>::from_iter(names.map(fold));
        let mut tables = tables.into_iter().filter(|table| !names.contains(&fold(&table.name))).peekable();
        let merged = tables.peek().is_some().then(|| own.clone()).map(|mut merged| {
            merged.live.extend(tables);
            Tablespace { merged: Some(merged.into()), ..Tablespace::clone(&found) }.into()
        });
        all.insert(name, merged.unwrap_or(found));
    }
    all
}
