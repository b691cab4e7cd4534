//! The tablespace file that users write.

mod columns;
mod connection;
mod created;
mod document;
mod endpoint;
mod files;
mod live;
mod names;
mod policy;
mod settings;
mod source;
mod splout;
mod topic;

use std::collections::HashSet;
use std::path::Path;

use keyway_protocol::{Column, Error, Result, SqlState, fold};

pub use columns::{declared_column, declared_type};
pub use connection::{Connection, Secret};
pub use created::{Created, Index};
use document::{Document, Item};
pub use document::{Literal, Located};
pub use endpoint::{Endpoint, Paging};
pub use files::{Empty, EmptyRows, FileOptions, Files, Format, Merged};
pub use live::{Import, Live, LiveTable};
pub use names::{find_column, is_name, sortable_column};
pub use policy::{EVERYONE, Mask, TablePolicy};
pub use settings::{LogLevel, NodeConstant, NodeSettings, parse_address, parse_hosts};
pub use source::{Constant, Fetch, Holds, InMemory, Mapped, Origin, Relation, Source};
pub use topic::{Field, Topic};

/// The latest format of tablespace files. A file need not state it.
pub const FORMAT: u32 = 1;
/// The most partitions of one table.
pub const MAX_PARTITIONS: u32 = 4096;
/// The most columns of one table.
pub const MAX_COLUMNS: usize = 4096;
const DEFAULT_KEEP: u32 = 3;
pub const MAX_NAME_BYTES: usize = 63;
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct Tablespace {
    pub name: String,
    pub partitions: u32,
    pub scheme: SchemeKind,
    pub replicas: u32,
    /// How many versions stay.
    pub keep: u32,
    pub public: bool,
    /// The deployed ones. In the file's order, as are the views.
    pub tables: Vec<Table>,
    pub live: Live,
    pub views: Vec<View>,
    /// Each is what follows the name in `CREATE FUNCTION`.
    pub functions: Vec<View>,
    pub policies: Vec<TablePolicy>,
    /// Where `CREATE TABLE` puts a table, if not in the node's own store.
    pub default_connection: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemeKind {
    Hash,
    Range,
}

/// A table whose rows are copied at deploy.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    /// Without them, the columns are taken from the source.
    pub columns: Option<Vec<Column>>,
    /// Names of columns, or SQL expressions. Empty for a table without a key.
    pub key: Vec<Located<String>>,
    /// Each a column's name, which `DESC` may follow.
    pub order_by: Vec<Located<String>>,
    pub indexes: Vec<Located<Vec<String>>>,
    pub search: Vec<Located<Search>>,
    /// At least one.
    pub from: Vec<Source>,
}

/// A text index.
#[derive(Clone, Debug)]
pub struct Search {
    pub column: String,
    pub language: Option<String>,
}

impl Search {
    fn read(item: &Item) -> Result<Search> {
        if !item.is_table() {
            return Ok(Search { column: item.text()?, language: None });
        }
        item.allow("column language")?;
        Ok(Search { column: item.required("column")?.text()?, language: item.optional("language", Item::text)? })
    }
}

#[derive(Clone, Debug)]
pub struct View {
    pub name: String,
    pub sql: Located<String>,
}

impl Tablespace {
    /// Reads and checks a file, which if it is JSON is Splout SQL's. Nothing that it refers to is opened.
    pub fn read(path: impl AsRef<Path>) -> Result<Tablespace> {
        let path = path.as_ref();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            return splout::parse(path, &read_text(path)?);
        }
        let tablespace = Tablespace::parse(path, &read_text(path)?, &[])?;
        if tablespace.tables.is_empty()
            && tablespace.views.is_empty()
            && tablespace.functions.is_empty()
            && tablespace.live == Live::default()
        {
            let message = format!("{}: there is no table; add one under [tables.NAME]", path.display());
            return Err(SqlState::BAD_CONFIGURATION.error(message));
        }
        if let Some(table) = tablespace.live.tables.iter().find(|table| table.all_node_constants) {
            let message = format!("table {:?}: node_constants = \"*\" is for a node's own catalog", table.name);
            return Err(SqlState::BAD_CONFIGURATION.error(message).context(path.display()));
        }
        Ok(tablespace)
    }

    /// Its sources may also name the connections of `inherited`.
    pub fn parse(path: &Path, text: &str, inherited: &[Connection]) -> Result<Tablespace> {
        check_size(path, text.len() as u64)?;
        let document = Document::parse(path, text)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let file = document.root();
        file.optional("format", |format| format.integer(1..=FORMAT))?;
        file.allow(
            "format name partitions scheme replicas keep public tables views functions connections \
             default_connection imports",
        )?;

        let mut names = HashSet::new();
        let mut named = |section: &'static str| -> Result<Vec<(String, Item)>> {
            let entries = file.optional(section, Item::entries)?.unwrap_or_default();
            for (name, item) in &entries {
                check_printable(name).map_err(|why| item.error(why))?;
                let kind = if section == "functions" { "function" } else { "table or view" };
                if !names.insert((kind, fold(name))) {
                    return Err(item.error(format!("another {kind} has this name; names match without regard to case")));
                }
            }
            Ok(entries)
        };
        let own = Connection::read_all(&file, folder)?;
        let connections = [&own, inherited].concat();
        let (mut tables, mut live, mut policies) = (Vec::new(), Vec::new(), Vec::new());
        for (name, item) in named("tables")? {
            policies.extend(TablePolicy::read(&name, &item)?);
            match item.get("sources")? {
                Some(_) => live.push(LiveTable::read(name, &item, folder, &connections)?),
                None => tables.push(Table::read(name, &item, folder, &connections)?),
            }
        }
        let imports = file.optional("imports", |list| list.each(|item| Import::read(item, &connections)))?;
        let schemes = [("hash", SchemeKind::Hash), ("range", SchemeKind::Range)];
        let mut definitions = |section| -> Result<Vec<View>> {
            named(section)?.into_iter().map(|(name, item)| Ok(View { name, sql: item.located(Item::text)? })).collect()
        };
        let tablespace = Tablespace {
            name: file.required("name").and_then(|item| {
                item.text().and_then(|name| check_name(&name).map(|()| name).map_err(|why| item.error(why)))
            })?,
            partitions: file.optional("partitions", |item| item.integer(1..=MAX_PARTITIONS))?.unwrap_or(8),
            scheme: file.optional("scheme", |item| item.choice(&schemes))?.unwrap_or(SchemeKind::Hash),
            replicas: file.optional("replicas", |item| item.integer(1..=64))?.unwrap_or(1),
            keep: file.optional("keep", |item| item.integer(1..=1000))?.unwrap_or(DEFAULT_KEEP),
            public: file.optional("public", Item::boolean)?.unwrap_or(false),
            tables,
            live: Live { tables: live, imports: imports.unwrap_or_default(), connections: own },
            views: definitions("views")?,
            functions: definitions("functions")?,
            policies,
            default_connection: file.optional("default_connection", |name| Connection::named(name, &connections))?,
        };
        Ok(tablespace)
    }
}

impl Table {
    fn read(name: String, table: &Item, folder: &Path, connections: &[Connection]) -> Result<Table> {
        table.allow("columns key from sources order_by indexes search rows masks")?;
        let texts = |key| table.optional(key, |list| list.each(|item| item.located(Item::text)));
        let index = |item: &Item| item.located(|names| names.at_least_one(Item::text));
        Ok(Table {
            name,
            columns: columns::read(table)?,
            key: texts("key")?.unwrap_or_default(),
            order_by: texts("order_by")?.unwrap_or_default(),
            indexes: table.optional("indexes", |list| list.each(index))?.unwrap_or_default(),
            search: table.optional("search", |list| list.each(|item| item.located(Search::read)))?.unwrap_or_default(),
            from: table.required("from")?.at_least_one(|item| Source::read(item, folder, connections, false))?,
        })
    }
}

/// The text of a tablespace file.
pub fn read_text(path: &Path) -> Result<String> {
    std::io::read_to_string(&*read_small(path)?).map_err(|cause| Error::io(path.display(), cause))
}

pub(crate) fn read_small(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| Error::io(path.display(), cause);
    check_size(path, std::fs::metadata(path).map_err(unreadable)?.len())?;
    std::fs::read(path).map_err(unreadable)
}

fn check_size(path: &Path, bytes: u64) -> Result<()> {
    if bytes > MAX_FILE_BYTES {
        let message = format!("{}: such a file holds at most {} MB", path.display(), MAX_FILE_BYTES >> 20);
        return Err(SqlState::LIMIT_EXCEEDED.error(message));
    }
    Ok(())
}

/// The rule for the name of anything within a tablespace.
pub fn check_printable(name: &str) -> Result<(), String> {
    match name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        true => Err(format!("a name takes 1 to {MAX_NAME_BYTES} bytes of printable text")),
        false => Ok(()),
    }
}

/// A tablespace's name stands in URLs, in SQL and in paths, so it is kept plain.
pub fn check_name(name: &str) -> Result<(), String> {
    let plain = name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'-');
    if !plain || name.is_empty() || name.starts_with('-') || name.len() > MAX_NAME_BYTES {
        return Err(format!("{name:?} is not a name of up to {MAX_NAME_BYTES} letters, digits, _ and -"));
    }
    if fold(name) == "information_schema" { Err(format!("{name:?} is reserved")) } else { Ok(()) }
}

/// The candidate that `name` most likely misspells, if one is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = fold(name);
    let length = name.chars().count();
    let allowed = (length / 3).clamp(1, 4);
    (candidates.into_iter())
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= allowed)
        .map(|candidate| (strsim::osa_distance(&name, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
