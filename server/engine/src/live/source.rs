//! One source of a live table: what is known of it without asking, and its leaves as they were last opened.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::ScalarValue;
use keyway_catalog::definition::{Holds, Literal, Located, Origin, Source, find_column};
use keyway_connectors::manifest::Operation;
use keyway_connectors::{Connector, Leaf};
use keyway_protocol::key::{Holding, cast, encode_row};
use keyway_protocol::{Error, Result, SqlState, Value, same_name};
use parking_lot::Mutex;

use super::fit::constant;
use super::fragment::Fragment;
use super::overlap::Overlap;
use super::table::own_columns;
use super::target::Writable;
use super::{Connections, LiveTable, Site, held};
use crate::prune::Shape;
use crate::transaction::{Commits, Party};

/// For each of a table's columns, its one value in some rows, if it has one.
pub(super) type Constants = Vec<Option<ScalarValue>>;

pub(crate) struct LiveSource {
    pub definition: Source,
    pub connector: Arc<dyn Connector>,
    pub(super) holding: Option<Holding>,
    pub(super) constants: Constants,
    overlap: Option<Overlap>,
    pub commits: Commits,
    pub(super) is_read_only: bool,
    /// As it was last opened for writing.
    pub(super) writable: Mutex<Option<Writable>>,
    /// By the names of their leaves.
    opened: Mutex<HashMap<String, Arc<Fragment>>>,
    /// So that queries which come together load the rows once.
    loading: tokio::sync::Mutex<()>,
}

impl LiveSource {
    /// A table's sources.
    pub(super) fn all(
        tablespace: &str,
        sources: &[Source],
        table: &Shape,
        connections: &Connections,
        site: &Site,
    ) -> Result<Vec<Arc<LiveSource>>> {
        let source = |(source, overlap)| {
            let mut opened = LiveSource { overlap, ..LiveSource::new(source, table, connections, site)? };
            if let Some(inbox) = site.subscriptions.inbox(tablespace, &table.name, source) {
                opened.connector = opened.connector.with_inbox(inbox)?;
            }
            Ok(Arc::new(opened))
        };
        sources.iter().zip(Overlap::of(sources)).map(source).collect()
    }

    fn new(source: &Source, table: &Shape, connections: &Connections, site: &Site) -> Result<LiveSource> {
        let columns = own_columns(table);
        let mut constants = vec![None; columns.len()];
        let mut set = |name: &str, text: &str| {
            let place = find_column(name, columns)?;
            constants[place] = Some(constant(Some(text), &columns[place]).map_err(|error| error.to_string())?);
            Ok::<_, String>(())
        };
        // The node that a source is pinned to has its own constants.
        for name in source.node_constants.iter().filter(|_| source.node.as_ref().is_none_or(|node| *node == site.node))
        {
            let value = site.constants.iter().find(|(own, _)| same_name(own, name));
            let lacking = || {
                name.error(format!("node {} has no such constant; start it with --constant {name}=VALUE", site.node))
            };
            set(name, &value.ok_or_else(lacking)?.1).map_err(|why| name.error(why))?;
        }
        for given in &source.constants {
            set(&given.column, &given.value.text).map_err(|why| given.value.error(why))?;
        }
        for mapped in &source.map {
            find_column(&mapped.column, columns).map_err(|why| mapped.to.error(why))?;
        }
        let node = source.node.as_deref().unwrap_or(&site.node);
        let is_own_leaf = !matches!(source.origin, Origin::Files(_));
        constants.extend([Some(node.into()), is_own_leaf.then(|| source.name.as_str().into())]);
        let holding = source.holds.as_ref().map(|holds| holding(holds, table)).transpose()?;
        Ok(LiveSource {
            definition: source.clone(),
            connector: connections.of(source)?,
            holding: holding.map(|holding| if source.null_key { holding.with_null() } else { holding }),
            constants,
            overlap: None,
            commits: site.commits(source),
            is_read_only: connections.is_read_only(source),
            writable: Mutex::default(),
            opened: Mutex::default(),
            loading: tokio::sync::Mutex::default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// As routes, errors and `GDB_LEAF` show a leaf.
    pub(super) fn label<'a>(&'a self, leaf: &'a Leaf) -> &'a str {
        if leaf.name.is_empty() { self.name() } else { &leaf.name }
    }

    /// As a transaction knows it.
    pub fn party(&self) -> Party {
        Party { name: self.name().into(), connector: self.connector.clone(), commits: self.commits.clone() }
    }

    pub fn blame(&self, error: Error) -> Error {
        error.context(format_args!("source {:?}", self.name()))
    }

    /// Why it has no rows to give for a check of its definition, if that is so.
    pub(super) fn only_for_queries(&self) -> Option<&'static str> {
        let stored = self.definition.topic().map(|_| "its messages are stored only once it is deployed");
        stored.or(self.definition.needs_values().then_some("it needs a query's values"))
    }

    /// Whether it may be asked to do this.
    pub(super) fn does(&self, operation: Operation) -> bool {
        self.definition.pushdown && self.definition.memory.is_none() && self.connector.manifest().can(operation)
    }

    /// The source's one fragment, if that is open and need not be looked at again.
    pub(super) fn whole(&self) -> Option<Arc<Fragment>> {
        self.opened.lock().get("").filter(|fragment| fragment.leaf().stamp.is_none() && fragment.is_fresh()).cloned()
    }

    pub(super) async fn leaves(&self) -> Result<Vec<Leaf>> {
        let leaves = self.connector.leaves(&self.definition.origin).await.map_err(|error| self.blame(error))?;
        let names = HashSet::<&str>::from_iter(leaves.iter().map(|leaf| &*leaf.name));
        let gone = Vec::from_iter(self.opened.lock().extract_if(|name, _| !names.contains(&**name)));
        if let Some(overlap) = &self.overlap {
            gone.iter().for_each(|(name, _)| overlap.forget(name));
            overlap.check(&leaves).map_err(|error| self.blame(error))?;
        }
        Ok(leaves)
    }

    /// A leaf's fragment, if it is still as it was when it was opened.
    pub(super) fn known(&self, leaf: &Leaf) -> Option<Arc<Fragment>> {
        let mut opened = self.opened.lock();
        let known = opened.get(&leaf.name).filter(|known| known.leaf() == leaf && known.is_fresh()).cloned();
        // Rows that are held make room for their successors.
        known.or_else(|| opened.remove(&leaf.name).and(None))
    }

    pub(super) async fn open(self: &Arc<Self>, leaf: &Leaf, table: &Arc<LiveTable>) -> Result<Arc<Fragment>> {
        let _turn = if self.definition.memory.is_some() { Some(self.loading.lock().await) } else { None };
        if let Some(known) = self.known(leaf) {
            return Ok(known);
        }
        let mut fragment = Arc::new(Fragment::open(self, leaf, &table.shape).await.map_err(|error| self.blame(error))?);
        if let Some(memory) = &self.definition.memory {
            fragment = held::load(table, self, fragment, memory).await?.into();
        }
        self.opened.lock().insert(leaf.name.clone(), fragment.clone());
        Ok(fragment)
    }

    /// Asks the source afresh for its leaves and for the columns of the first, and reads no row.
    pub async fn probe(&self, table: &Shape) -> Result<()> {
        let Some(leaf) = self.leaves().await?.into_iter().next() else { return Ok(()) };
        Fragment::open(self, &leaf, table).await.map(drop)
    }

    /// The rows whose key, given as its parts, lies outside the declared ones.
    pub(super) fn strays<'a>(&'a self, key: &'a [ArrayRef]) -> impl Iterator<Item = usize> + 'a {
        let mut encoded = Vec::new();
        (0..key.first().map_or(0, |part| part.len())).filter(move |row| {
            encoded.clear();
            let is_key = encode_row(key, *row, &mut encoded).is_ok();
            !is_key || self.holding.as_ref().is_some_and(|holding| !holding.holds(&encoded))
        })
    }

    /// `what` is a row's key, or says how many rows there are.
    pub(super) fn stray(&self, table: &Shape, what: &str) -> Error {
        let advice = "`keyway check` lists such rows";
        let message = format!(
            "{what} of {} ({}) lies outside the keys that the source declares; {advice}",
            table.name,
            table.key_names()
        );
        self.blame(SqlState::STRAY_ROW.error(message))
    }
}

/// A row's key, for a message.
pub(super) fn shown_key(key: &[ArrayRef], row: usize) -> String {
    let part = |part: &ArrayRef| match Value::from_arrow(part, row) {
        Some(Value::Null) | None => "NULL".into(),
        Some(value) => keyway_connectors::shown(&value.to_string()),
    };
    Vec::from_iter(key.iter().map(part)).join(", ")
}

/// A declared key or bound, in the key's types.
pub(super) fn declared(written: &[Literal], table: &Shape) -> Result<Vec<Value<'static>>> {
    if written.len() > table.key_types.len() {
        let message = format!("{} values are given for the key ({})", written.len(), table.key_names());
        return Err(SqlState::TYPE_MISMATCH.error(message));
    }
    let value = |(written, ty): (&Literal, _)| cast(&written.text.as_str().into(), ty).map(Value::into_owned);
    written.iter().zip(table.key_types.iter().copied()).map(value).collect()
}

pub(super) fn holding(holds: &Located<Holds>, table: &Shape) -> Result<Holding> {
    let declared = |written: &Vec<Literal>| declared(written, table).map_err(|error| holds.error(error));
    match &**holds {
        Holds::Keys(keys) => Ok(Holding::keys(&keys.iter().map(declared).collect::<Result<Vec<_>>>()?)),
        Holds::Range { from, to } => {
            Holding::range(&declared(from)?, &declared(to)?).ok_or_else(|| holds.error("no key lies in this range"))
        }
        Holds::Shard { modulus, remainder } if table.key_types.first().is_some_and(|ty| ty.is_integer()) => {
            Ok(Holding::shard(*modulus, *remainder))
        }
        Holds::Shard { .. } => Err(holds.error("only an integer has a remainder; make the key one, as in crc32(name)")),
    }
}
