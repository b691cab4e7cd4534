//! Tables whose rows stay in their sources.

use std::collections::HashSet;
use std::path::Path;

use keyway_protocol::{Column, Result, fold, same_name};
use serde::{Deserialize, Serialize};

use super::document::{Item, Located};
use super::{Connection, Constant, Created, Source, columns};

/// The part of a tablespace that only a node can work out, since paths and secrets are the node's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub tables: Vec<LiveTable>,
    pub imports: Vec<Import>,
    pub connections: Vec<Connection>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveTable {
    pub name: String,
    /// Without them, the columns are those of the first source.
    pub columns: Option<Vec<Column>>,
    /// Names of columns, or SQL expressions.
    pub key: Vec<Located<String>>,
    /// At least one, unless the columns are declared. Each has taken in the table's constants and its `allow_missing`.
    pub sources: Vec<Source>,
    pub created: Option<Created>,
    /// Whether each constant in the node's settings is a column of it.
    pub all_node_constants: bool,
}

/// Makes a live table of every table and view of a remote schema.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub connection: Located<String>,
    /// Without one, the connection's own.
    pub schema: Option<String>,
    /// Goes before each table's name.
    pub prefix: String,
}

impl LiveTable {
    pub(super) fn read(name: String, table: &Item, folder: &Path, connections: &[Connection]) -> Result<LiveTable> {
        if let Some(from) = table.get("from")? {
            return Err(from.error("a table has either `from`, to be copied, or `sources`, to be read where they are"));
        }
        table.allow("columns key sources constants node_constants allow_missing created rows masks")?;
        let key = table.optional("key", |list| list.each(|item| item.located(Item::text)))?.unwrap_or_default();
        let node_constants = table.optional("node_constants", |list| list.each(|item| item.located(Item::text)))?;
        let (all, node_constants): (Vec<_>, _) = node_constants.into_iter().flatten().partition(|name| **name == "*");
        let (constants, columns) = (Constant::read_all(table)?, columns::read(table)?);
        let allow_missing = table.optional("allow_missing", Item::boolean)?.unwrap_or(false);
        // A node reads the files, and its working folder is another.
        let folder = std::path::absolute(Path::new(".").join(folder)).map_err(|cause| table.error(cause))?;
        let read = |item: &Item| {
            let mut source = Source::read(item, &folder, connections, true)?;
            let is_own = |constant: &Constant| {
                let names = source.constants.iter().map(|own| &own.column);
                names.chain(source.map.iter().map(|own| &own.column)).any(|own| same_name(own, &constant.column))
            };
            let inherited = Vec::from_iter(constants.iter().filter(|constant| !is_own(constant)).cloned());
            source.constants.extend(inherited);
            source.node_constants = node_constants.clone();
            source.allow_missing |= allow_missing;
            match source.holds.as_ref().filter(|_| key.is_empty()) {
                Some(holds) => Err(holds.error("the table has no key; name it in `key`")),
                None => Ok(source),
            }
        };
        let sources = table.required("sources")?;
        let sources = if columns.is_some() { sources.each(read)? } else { sources.at_least_one(read)? };
        let mut seen = HashSet::new();
        let likeness = |source: &Source| {
            format!("{:?}", (&source.connection, &source.origin, &source.node, &source.constants, &source.map))
        };
        if let Some(twice) = sources.iter().find(|source| !seen.insert(likeness(source))) {
            return Err(twice.name.error("this source is listed twice, and each of its rows would come twice"));
        }
        let mut streams = sources.iter().filter(|source| source.topic().is_some());
        if let Some(twice) = streams.find(|source| !seen.insert(fold(&source.name))) {
            return Err(twice.name.error("messages are stored under their source's `name`, and another has this one"));
        }
        let created = |item: &Item| Created::read(item, columns.as_deref().unwrap_or_default(), connections);
        Ok(LiveTable {
            name,
            created: table.optional("created", created)?,
            columns,
            key,
            sources,
            all_node_constants: !all.is_empty(),
        })
    }
}

impl Import {
    pub(super) fn read(item: &Item, connections: &[Connection]) -> Result<Import> {
        item.allow("connection schema prefix")?;
        Ok(Import {
            connection: item.required("connection")?.located(|name| Connection::named(name, connections))?,
            schema: item.optional("schema", Item::text)?,
            prefix: item.optional("prefix", Item::string)?.unwrap_or_default(),
        })
    }
}
