//! One map of the tablespace and the cluster, and the nodes that it suggests for a statement.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use keyway_protocol::Value;
use keyway_protocol::frame::Query;
use keyway_protocol::key::TablespaceMap;
use keyway_routing::{KeySources, Statement, TableRoute};

use super::host::Host;
use super::rotated;
use crate::config::Config;
use crate::link::Link;
use crate::lock::lock;

const REMEMBERED: usize = 256;
/// A longer statement costs more to read than a hop does.
const LONGEST_ROUTED: usize = 16 << 10;
/// How many nodes one connection spreads its unkeyed queries over.
const SPREAD: usize = 8;

/// Where a request would best go.
pub(crate) enum Wanted<T> {
    /// It may depend on its node, as a system table does, so it goes where the session is.
    Home,
    Link(Arc<Link<T>>),
    /// The first of these places among the members that can be reached.
    Members(Arc<Routes<T>>, Vec<u32>),
}

pub(crate) struct Routes<T> {
    pub map: TablespaceMap,
    /// In the order of the map's nodes.
    pub members: Vec<Arc<Host<T>>>,
    /// Where unkeyed queries go.
    spread: Vec<u32>,
    turn: AtomicUsize,
    shapes: Cache<KeySources>,
    /// By their text.
    prepared: Cache<Scanned>,
}

struct Scanned {
    statement: Statement,
    sources: Arc<KeySources>,
}

/// It remembers, too, that there is nothing to be found.
type Cache<V> = Mutex<HashMap<Box<[u8]>, Option<Arc<V>>>>;

fn remembered<V>(cache: &Cache<V>, key: &[u8], make: impl FnOnce() -> Option<Arc<V>>) -> Option<Arc<V>> {
    if let Some(known) = lock(cache).get(key) {
        return known.clone();
    }
    let (value, mut cache) = (make(), lock(cache));
    if cache.len() == REMEMBERED {
        cache.clear();
    }
    cache.insert(key.into(), value.clone());
    value
}

impl<T> Routes<T> {
    /// `offset` differs between connections, so that together they load the nodes evenly.
    pub(super) fn new(map: TablespaceMap, members: Vec<Arc<Host<T>>>, offset: usize) -> Arc<Self> {
        let (shapes, prepared) = Default::default();
        let serving = Vec::from_iter((0..).zip(&map.nodes).filter(|(_, node)| node.serves).map(|(place, _)| place));
        let spread = rotated(&serving, offset).take(SPREAD).copied().collect();
        Arc::new(Routes { map, members, spread, turn: offset.into(), shapes, prepared })
    }

    pub fn tables(&self, statement: &Statement, parameters: &[Value]) -> Option<Vec<TableRoute>> {
        let sources = self.sources(statement)?;
        let tables = sources.partitions(statement, parameters, &[], &self.map);
        Some(tables.map(|(table, partitions)| TableRoute { table: table.name.clone(), partitions }).collect())
    }

    /// The nodes that hold all that a query reads, or else any; each is first in turn.
    pub fn wanted(self: Arc<Self>, query: &Query, config: &Config) -> Wanted<T> {
        let Some(mut nodes) = self.holders(query) else { return Wanted::Home };
        // What a partial result lacks is noted on its node, where the session must be able to look it up.
        if nodes.is_empty() && !config.partial {
            nodes.clone_from(&self.spread);
        }
        let first = self.turn.fetch_add(1, Relaxed).checked_rem(nodes.len());
        nodes.rotate_left(first.unwrap_or_default());
        Wanted::Members(self, nodes)
    }

    /// `None` for a query that is not to leave home.
    fn holders(&self, query: &Query) -> Option<Vec<u32>> {
        if query.sql.len() > LONGEST_ROUTED {
            return None;
        }
        // Text with parameters comes again, so it is scanned once. Text without seldom does.
        let scanned = match query.parameters.is_empty() {
            true => self.scan(query.sql),
            false => remembered(&self.prepared, query.sql.as_bytes(), || self.scan(query.sql)),
        };
        let Scanned { statement, sources } = &*scanned?;
        statement.check_parameters(query.parameters.len()).ok()?;
        let mut common: Option<Vec<u32>> = None;
        for (table, partitions) in sources.partitions(statement, &query.parameters, &query.key, &self.map) {
            for holders in partitions.iter().filter_map(|partition| table.holders.get(*partition as usize)) {
                common.get_or_insert_with(|| holders.clone()).retain(|node| holders.contains(node));
            }
        }
        Some(common.unwrap_or_default())
    }

    fn scan(&self, sql: &str) -> Option<Arc<Scanned>> {
        let statement = Statement::scan(sql).ok()?;
        let sources = self.sources(&statement).filter(|sources| sources.is_mapped())?;
        Some(Arc::new(Scanned { statement, sources }))
    }

    fn sources(&self, statement: &Statement) -> Option<Arc<KeySources>> {
        remembered(&self.shapes, statement.shape(), || KeySources::detect(statement, &self.map).map(Arc::new))
    }
}
