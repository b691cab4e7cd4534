//! The place from which sources are read.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use datafusion::execution::memory_pool::{MemoryPool, UnboundedMemoryPool};
use keyway_catalog::definition::{Connection, Origin, Relation, Source};
use keyway_connectors::Connector;
use keyway_protocol::{Result, SqlState, fold, same_name};
use parking_lot::Mutex;

use super::Subscriptions;
use crate::activity::Queries;
use crate::partial::Gaps;
use crate::transaction::Commits;

/// A node, or a command that reads sources itself.
pub struct Site {
    pub(crate) node: String,
    /// Each a name and its value, for tables' `node_constants`.
    pub(crate) constants: Vec<(String, String)>,
    /// Sources that are held in memory count against it.
    pub(crate) memory: Arc<dyn MemoryPool>,
    pub(crate) gaps: Arc<Gaps>,
    /// By a connection's name and a table of it.
    pub(crate) commits: Mutex<HashMap<(String, Relation), Commits>>,
    pub(crate) queries: Arc<Queries>,
    pub(crate) subscriptions: Subscriptions,
}

impl Site {
    pub fn new(node: &str, constants: Vec<(String, String)>) -> Site {
        Site {
            node: node.into(),
            constants,
            memory: Arc::new(UnboundedMemoryPool::default()),
            gaps: Arc::default(),
            commits: Mutex::default(),
            queries: Queries::new(node),
            subscriptions: Subscriptions::default(),
        }
    }

    /// Shared by every source that names the same table.
    pub(super) fn commits(&self, source: &Source) -> Commits {
        let (Some(connection), Origin::Database { relation, .. }) = (&source.connection, &source.origin) else {
            return Commits::default();
        };
        let mut commits = self.commits.lock();
        // Tables come and go, so those that no source names are forgotten before the map grows.
        if commits.len() == commits.capacity() {
            commits.retain(|_, commits| Arc::strong_count(commits) > 1);
        }
        commits.entry((fold(connection), relation.clone())).or_default().clone()
    }
}

type Opened = Arc<OnceLock<Result<Arc<dyn Connector>>>>;

/// A tablespace's connections, each with the one connector, and so the one pool, that all its sources share.
pub(crate) struct Connections(Vec<(Connection, Opened)>);

impl Connections {
    pub fn new(connections: &[Connection]) -> Connections {
        Connections(connections.iter().map(|connection| (connection.clone(), Opened::default())).collect())
    }

    /// Takes over the connectors, with their pools, of the connections that have not changed.
    pub fn after(mut self, earlier: &Connections) -> Connections {
        for (connection, opened) in &mut self.0 {
            earlier.0.iter().filter(|(same, _)| same == connection).for_each(|(_, earlier)| opened.clone_from(earlier));
        }
        self
    }

    pub fn get(&self, name: &str) -> Result<Option<Arc<dyn Connector>>> {
        let found = self.0.iter().find(|(connection, _)| same_name(&connection.name, name));
        found
            .map(|(connection, opened)| opened.get_or_init(|| keyway_connectors::connect(connection)).clone())
            .transpose()
    }

    pub fn named(&self, name: &str) -> Result<Arc<dyn Connector>> {
        self.get(name)?.ok_or_else(|| SqlState::BAD_CONFIGURATION.error(format!("there is no connection {name:?}")))
    }

    /// Whether a source, or its connection, says that it is never written.
    pub fn is_read_only(&self, source: &Source) -> bool {
        let is_own = |connection: &Connection| source.connection.as_deref().map(fold) == Some(fold(&connection.name));
        source.read_only || self.0.iter().any(|(connection, _)| is_own(connection) && connection.read_only)
    }

    pub fn of(&self, source: &Source) -> Result<Arc<dyn Connector>> {
        source.connection.as_deref().map_or_else(|| Ok(keyway_connectors::files()), |name| self.named(name))
    }
}
