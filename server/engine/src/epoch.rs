//! The deployed data between two switches, and the plans made for it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use keyway_catalog::definition::nearest;
use keyway_catalog::{Snapshot, Version};
use keyway_connectors::Connector;
use keyway_protocol::key::{TableMap, TablespaceMap};
use keyway_protocol::{Error, Result, SqlState, fold};

use crate::access::User;
use crate::cache::Cache;
use crate::live::{Connections, LiveTable, Site};
use crate::plan::Pool;
use crate::scan::StoredTable;

/// A query or a transaction holds one epoch from start to end.
pub(crate) struct Epoch {
    pub number: u64,
    pub plans: Cache<Pool>,
    pub site: Arc<Site>,
    tablespaces: BTreeMap<String, Arc<Tablespace>>,
    damaged: BTreeMap<String, Error>,
}

pub(crate) struct Tablespace {
    pub version: Arc<Version>,
    tables: Box<[OnceLock<Arc<StoredTable>>]>,
    live: Box<[OnceLock<Result<Arc<LiveTable>>>]>,
    connections: Connections,
    site: Arc<Site>,
}

impl Epoch {
    /// A tablespace that has not changed since `previous` keeps its mapped and checked files.
    pub fn new(snapshot: &Snapshot, previous: Option<&Epoch>, plans: usize, site: &Arc<Site>) -> Arc<Epoch> {
        let open = |(name, version): (&String, &Arc<Version>)| {
            let same = previous.and_then(|previous| previous.tablespaces.get(name));
            let tablespace = same.filter(|same| Arc::ptr_eq(&same.version, version)).cloned().unwrap_or_else(|| {
                let tables = version.manifest.tables.iter().map(|_| OnceLock::new()).collect();
                let live = version.manifest.live.iter().map(|_| OnceLock::new()).collect();
                let connections = Connections::new(&version.manifest.connections);
                Arc::new(Tablespace { version: version.clone(), tables, live, connections, site: site.clone() })
            });
            (name.clone(), tablespace)
        };
        let tablespaces = snapshot.tablespaces.iter().map(open).collect();
        let damaged = snapshot.damaged.clone();
        Arc::new(Epoch { number: snapshot.epoch, plans: Cache::new(plans), site: site.clone(), tablespaces, damaged })
    }

    pub fn tablespaces<'a>(&'a self, user: &User) -> impl Iterator<Item = &'a Tablespace> {
        self.tablespaces.values().map(Arc::as_ref).filter(|tablespace| user.may_read(&tablespace.version))
    }

    /// Without a password, a closed tablespace and a missing one look the same.
    pub fn tablespace(&self, user: &User, name: &str) -> Result<&Tablespace> {
        if let Some(found) = self.tablespaces.get(&fold(name)).filter(|found| user.may_read(&found.version)) {
            return Ok(found);
        }
        let near = nearest(name, self.tablespaces(user).map(Tablespace::name));
        let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        Err(match user {
            User::Anonymous => SqlState::NOT_AUTHENTICATED.error(format!(
                "there is no public tablespace {name:?}, and any other needs a user and password{hint}"
            )),
            User::Named(_) if let Some(damage) = self.damaged.get(&fold(name)) => damage.clone(),
            User::Named(_) => SqlState::UNKNOWN_TABLESPACE.error(format!("there is no tablespace {name:?}{hint}")),
        })
    }

    /// The version of a tablespace; 0 if there is none.
    pub fn version(&self, tablespace: &str) -> u64 {
        self.tablespaces.get(&fold(tablespace)).map_or(0, |tablespace| tablespace.version.number)
    }
}

impl Tablespace {
    pub fn name(&self) -> &str {
        &self.version.manifest.tablespace
    }

    pub fn table(&self, name: &str) -> Option<&Arc<StoredTable>> {
        let name = fold(name);
        let index = self.version.manifest.tables.iter().position(|table| fold(&table.name) == name)?;
        Some(self.tables[index].get_or_init(|| Arc::new(StoredTable::new(self.version.clone(), index))))
    }

    pub fn live_table(&self, name: &str) -> Result<Option<Arc<LiveTable>>> {
        let mut tables = self.version.manifest.live.iter().zip(&self.live);
        let open = |table| LiveTable::new(self.name(), table, &self.connections, &self.site).map(Arc::new);
        tables
            .find(|(table, _)| fold(&table.name) == fold(name))
            .map(|(table, live)| live.get_or_init(|| open(table)).clone())
            .transpose()
    }

    pub fn connector(&self, name: &str) -> Result<Option<Arc<dyn Connector>>> {
        self.connections.get(name)
    }

    pub fn map(&self) -> TablespaceMap {
        let tables = self.version.manifest.tables.iter().map(|table| TableMap {
            name: table.name.clone(),
            columns: table.columns.clone(),
            key: table.key_columns().cloned().collect(),
            scheme: table.scheme.clone(),
        });
        TablespaceMap { name: self.name().into(), version: self.version.number, tables: tables.collect() }
    }
}
