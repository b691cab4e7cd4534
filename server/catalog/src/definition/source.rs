//! Where some of a table's rows are, how they become its columns, and what is known of their keys.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;

use keyway_protocol::{Result, fold, same_name};
use serde::{Deserialize, Serialize};

use super::document::{Item, Literal, Located};
use super::{Connection, Endpoint, Files, MAX_COLUMNS, Topic, endpoint, files, topic};

const KEYS: &str = "name connection map match constants allow_missing";
const DATABASE_KEYS: &str = "table schema query";
const FETCH_KEYS: &str =
    "split_column split_min split_max num_threads rowset max_buffer_mb max_total_buffer_mb query_timeout";
const LIVE_KEYS: &str = "keys range shard null_key node memory pushdown read_only";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// As errors, routes and `GDB_LEAF` show it.
    pub name: Located<String>,
    /// Files without one are the node's own, or are named by a URL.
    pub connection: Option<String>,
    pub origin: Origin,
    pub map: Vec<Mapped>,
    /// Whether the columns that are neither mapped nor constant take the source's in order, and not by name.
    pub by_position: bool,
    pub constants: Vec<Constant>,
    /// Columns whose value is the constant of that name of the node that reads it.
    pub node_constants: Vec<Located<String>>,
    /// A column that the source lacks is NULL in its rows.
    pub allow_missing: bool,
    /// Without it, any key.
    pub holds: Option<Located<Holds>>,
    /// Whether it holds the rows whose key is NULL, besides those of `holds`.
    pub null_key: bool,
    /// The one node that reads it.
    pub node: Option<String>,
    pub memory: Option<InMemory>,
    /// Whether the source may do part of a query's work.
    pub pushdown: bool,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Files(Box<Files>),
    Database { relation: Relation, fetch: Fetch },
    Topic(Box<Topic>),
    Web(Box<Endpoint>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Relation {
    Table {
        schema: Option<String>,
        name: String,
    },
    /// In the database's own SQL.
    Query(String),
}

/// How a database's rows are fetched. The names are those of Vertica's DBLINK.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fetch {
    /// An integer column, whose range the threads divide.
    pub split_column: Option<String>,
    pub split_min: Option<i64>,
    pub split_max: Option<i64>,
    pub num_threads: u32,
    /// The most rows of one fetch. Without it, the connector chooses.
    pub rowset: Option<u32>,
    pub max_buffer_mb: u32,
    /// What all of a node's fetches may hold between them, once this one has started.
    pub max_total_buffer_mb: u32,
    /// In seconds; 0 is none.
    pub query_timeout: u32,
}

/// A column that is not the source's column of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mapped {
    pub column: String,
    /// Text is a column of the source or an expression over them; a number is a column's place, from 1.
    pub to: Located<Literal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    pub column: String,
    pub value: Located<Literal>,
}

/// The keys that a source holds. Each key or bound has a value for each of the key's first parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Holds {
    Keys(Vec<Vec<Literal>>),
    /// From `from`, up to but not including `to`. An empty bound is open.
    Range {
        from: Vec<Literal>,
        to: Vec<Literal>,
    },
    /// Of the key's first part. The remainder is never negative.
    Shard {
        modulus: u32,
        remainder: u32,
    },
}

/// Keeps a source's rows in the node's memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InMemory {
    /// Columns of the table.
    pub indexes: Vec<Located<Vec<String>>>,
    /// In seconds. Without it, rows are kept until their file changes.
    pub expiry: Option<u32>,
}

impl Source {
    /// A source whose columns are the table's, and of which nothing more is known.
    pub fn plain(name: Located<String>, connection: Option<String>, origin: Origin) -> Source {
        let (map, by_position, constants, node_constants, allow_missing, holds, null_key, node, memory) =
            Default::default();
        let pushdown = true;
        Source {
            name,
            connection,
            origin,
            map,
            by_position,
            constants,
            node_constants,
            allow_missing,
            holds,
            null_key,
            node,
            memory,
            pushdown,
            read_only: false,
        }
    }

    /// If its rows are a broker's messages.
    pub fn topic(&self) -> Option<&Topic> {
        if let Origin::Topic(topic) = &self.origin { Some(topic) } else { None }
    }

    /// Whether it is a web service that gives rows only for the values that a query names.
    pub fn needs_values(&self) -> bool {
        matches!(&self.origin, Origin::Web(endpoint) if !endpoint.arguments().is_empty())
    }

    /// The table's columns whose values a web service is sent: those that it needs, and then those that it may take.
    pub fn arguments(&self) -> Vec<String> {
        let Origin::Web(endpoint) = &self.origin else { return Vec::new() };
        let own = endpoint.arguments().into_iter().chain(endpoint.parameters.iter().map(|(name, _)| &**name));
        let mapped = |name: &str| self.map.iter().find(|mapped| same_name(&mapped.to.text, name));
        own.map(|name| mapped(name).map_or(name, |mapped| &mapped.column).into()).collect()
    }

    pub(super) fn read(item: &Item, folder: &Path, connections: &[Connection], live: bool) -> Result<Source> {
        if !item.is_table() {
            let files = Files::read(item, folder)?;
            return Ok(Source::plain(files.path.clone(), None, Origin::Files(files.into())));
        }
        let connection = item.optional("connection", |name| Connection::named(name, connections))?;
        let is_database = connection.is_some() && item.get("path")?.is_none();
        let is_web = item.get("endpoint")?.is_some();
        let has_topic = is_database && item.get("topic")?.is_some();
        let own_keys = match is_database {
            _ if has_topic => topic::KEYS.into(),
            _ if is_web => endpoint::KEYS.into(),
            true => format!("{DATABASE_KEYS} {FETCH_KEYS} endpoint"),
            false => files::KEYS.into(),
        };
        item.allow(&format!("{KEYS} {own_keys} {}", if live { LIVE_KEYS } else { "" }))?;
        let (origin, what) = match is_database {
            false if is_web => return Err(item.error("an `endpoint` needs the `connection` of its service")),
            true if has_topic && !live => return Err(item.error("messages keep coming; list a `topic` in `sources`")),
            true if has_topic => {
                let topic = Topic::read(item)?;
                (Origin::Topic(topic.clone().into()), topic.filter.to_string())
            }
            true if is_web => {
                let endpoint = Endpoint::read(item)?;
                let what = endpoint.shown().to_owned();
                (Origin::Web(endpoint.into()), what)
            }
            true => {
                let relation = Relation::read(item)?;
                let what = match &relation {
                    Relation::Table { schema: Some(schema), name } => format!("{schema}.{name}"),
                    Relation::Table { name, .. } => name.clone(),
                    Relation::Query(_) => "query".into(),
                };
                (Origin::Database { relation, fetch: Fetch::read(item)? }, what)
            }
            false => Files::read(item, folder)
                .map(|files| (files.path.to_string(), files))
                .map(|(path, files)| (Origin::Files(files.into()), path))?,
        };
        let name = item.optional("name", Item::text)?;
        let name =
            name.unwrap_or(connection.as_ref().map_or(what.clone(), |connection| format!("{connection}:{what}")));
        let flag = |key, default| Ok(item.optional(key, Item::boolean)?.unwrap_or(default));
        let by_position = item.optional("match", |way| way.choice(&[("name", false), ("position", true)]))?;
        let source = Source {
            name: item.located(|_| Ok(name))?,
            map: Mapped::read_all(item)?,
            by_position: by_position.unwrap_or(false),
            constants: Constant::read_all(item)?,
            node_constants: Vec::new(),
            allow_missing: flag("allow_missing", false)?,
            holds: Holds::read(item)?,
            null_key: flag("null_key", false)?,
            node: item.optional("node", Item::text)?,
            memory: item.optional("memory", |memory| InMemory::read(memory, is_database))?.flatten(),
            pushdown: flag("pushdown", true)?,
            read_only: flag("read_only", false)?,
            connection,
            origin,
        };
        if source.needs_values() && (!live || source.memory.is_some() || !source.pushdown) {
            let advice = "list it in `sources`, without `memory` or `pushdown`; `cache` keeps its replies";
            return Err(
                item.error(format!("this endpoint needs a query's values, so it cannot be read whole; {advice}"))
            );
        }
        let mut seen = HashSet::new();
        let mapped = source.map.iter().map(|mapped| (&mapped.column, &mapped.to));
        let mut given = mapped.chain(source.constants.iter().map(|constant| (&constant.column, &constant.value)));
        match given.find(|(column, _)| !seen.insert(fold(column))) {
            Some((_, value)) => Err(value.error("this column is given twice in `map` and `constants`")),
            None => Ok(source),
        }
    }
}

impl Relation {
    fn read(source: &Item) -> Result<Relation> {
        let text = |key| source.optional(key, Item::text);
        match (text("schema")?, text("table")?, text("query")?) {
            (schema, Some(name), None) => Ok(Relation::Table { schema, name }),
            (None, None, Some(query)) => Ok(Relation::Query(query)),
            _ => Err(source.error(
                "a source with a connection has one of `table` (with its `schema`), `query`, `path`, `topic` and `endpoint`",
            )),
        }
    }
}

impl Fetch {
    pub const THREADS: RangeInclusive<u32> = 1..=16;
    pub const ROWSET: RangeInclusive<u32> = 1..=1_000_000;
    pub const BUFFER_MB: RangeInclusive<u32> = 16..=8192;
    pub const TOTAL_BUFFER_MB: RangeInclusive<u32> = 64..=65_536;
    pub const TIMEOUT: RangeInclusive<u32> = 0..=86_400;

    fn read(source: &Item) -> Result<Fetch> {
        let number = |key, range| source.optional(key, |item| item.integer(range));
        let bound = |item: &Item| item.literal()?.text.parse().map_err(|_| item.error("expected a whole number"));
        let defaults = Fetch::default();
        let fetch = Fetch {
            split_column: source.optional("split_column", Item::text)?,
            split_min: source.optional("split_min", bound)?,
            split_max: source.optional("split_max", bound)?,
            num_threads: number("num_threads", Fetch::THREADS)?.unwrap_or(defaults.num_threads),
            rowset: number("rowset", Fetch::ROWSET)?,
            max_buffer_mb: number("max_buffer_mb", Fetch::BUFFER_MB)?.unwrap_or(defaults.max_buffer_mb),
            max_total_buffer_mb: number("max_total_buffer_mb", Fetch::TOTAL_BUFFER_MB)?
                .unwrap_or(defaults.max_total_buffer_mb),
            query_timeout: number("query_timeout", Fetch::TIMEOUT)?.unwrap_or(defaults.query_timeout),
        };
        fetch.flaw().map_or(Ok(fetch), |flaw| Err(source.error(flaw)))
    }

    /// How its settings contradict each other, if they do.
    pub fn flaw(&self) -> Option<&'static str> {
        if self.num_threads > 1 && self.split_column.is_none() {
            return Some("num_threads above 1 needs a split_column");
        }
        self.split_min.zip(self.split_max).filter(|(min, max)| min > max).map(|_| "split_min is above split_max")
    }
}

impl Default for Fetch {
    fn default() -> Fetch {
        let (split_column, split_min, split_max, rowset) = Default::default();
        Fetch {
            split_column,
            split_min,
            split_max,
            num_threads: 1,
            rowset,
            max_buffer_mb: 256,
            max_total_buffer_mb: 4096,
            query_timeout: 0,
        }
    }
}

impl Mapped {
    fn read_all(source: &Item) -> Result<Vec<Mapped>> {
        let target = |item: &Item| match item.literal()? {
            place if place.ty.is_integer() => item.integer(1..=MAX_COLUMNS as u32).map(|_| place),
            text => item.text().map(|_| text),
        };
        let entries = source.optional("map", Item::entries)?.unwrap_or_default();
        entries.into_iter().map(|(column, item)| Ok(Mapped { column, to: item.located(target)? })).collect()
    }
}

impl Constant {
    pub(super) fn read_all(owner: &Item) -> Result<Vec<Constant>> {
        let entries = owner.optional("constants", Item::entries)?.unwrap_or_default();
        entries.into_iter().map(|(column, item)| Ok(Constant { column, value: item.located(Item::literal)? })).collect()
    }
}

impl Holds {
    fn read(source: &Item) -> Result<Option<Located<Holds>>> {
        let key = |item: &Item| item.at_least_one(Item::literal);
        let keys = |list: &Item| list.each(key).map(Holds::Keys);
        let range = |item: &Item| {
            if item.is_list() {
                let bounds = <[_; 2]>::try_from(item.each(key)?);
                let [from, to] = bounds.map_err(|_| item.error("expected [from, to], { from = … } or { to = … }"))?;
                return Ok(Holds::Range { from, to });
            }
            item.allow("from to")?;
            let bound = |name| Ok::<_, keyway_protocol::Error>(item.optional(name, key)?.unwrap_or_default());
            Ok(Holds::Range { from: bound("from")?, to: bound("to")? })
        };
        let shard = |item: &Item| {
            item.allow("modulus remainder")?;
            let modulus = item.required("modulus")?.integer(1..=u32::MAX)?;
            Ok(Holds::Shard { modulus, remainder: item.required("remainder")?.integer(0..=modulus - 1)? })
        };
        let declared = [
            source.optional("keys", |item| item.located(keys))?,
            source.optional("range", |item| item.located(range))?,
            source.optional("shard", |item| item.located(shard))?,
        ];
        let mut declared = declared.into_iter().flatten();
        match (declared.next(), declared.next()) {
            (_, Some(second)) => Err(second.error("a source declares one of `keys`, `range` and `shard`")),
            (first, None) => Ok(first),
        }
    }
}

impl InMemory {
    fn read(item: &Item, is_database: bool) -> Result<Option<InMemory>> {
        let memory = match item.is_table() {
            true => {
                item.allow("indexes expiry")?;
                let index = |item: &Item| item.located(|names| names.at_least_one(Item::text));
                let indexes = item.optional("indexes", |list| list.each(index))?.unwrap_or_default();
                Some(InMemory { indexes, expiry: item.optional("expiry", |seconds| seconds.integer(1..=u32::MAX))? })
            }
            false => item.boolean()?.then_some(InMemory { indexes: Vec::new(), expiry: None }),
        };
        match memory {
            Some(InMemory { expiry: None, .. }) if is_database => Err(item.error(
                "a database or a service does not tell when it changes, so set an expiry, as in { expiry = 60 }",
            )),
            memory => Ok(memory),
        }
    }
}
