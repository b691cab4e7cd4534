//! GaianDB's configuration in Keyway's terms. Its procedures and its properties both become [`Change`]s, which edit a
//! tablespace file or the node's settings; `shown` goes the other way.

mod columns;
mod connections;
mod import;
mod mapping;
pub(super) mod messages;
mod node;
mod properties;
pub(super) mod shown;
mod sources;
mod tables;

use std::path::Path;

use keyway_protocol::{Error, Result, SqlState, fold};
use toml_edit::DocumentMut;

pub(super) use self::columns::declaration;
pub(super) use self::connections::{Login, address};
pub use self::import::{Imported, import};
pub(super) use self::messages::Storer;
pub(super) use self::node::{Setting, with_port};
pub(super) use self::properties::changes;
pub(super) use self::sources::{FILE_CLASS, SHEET_CLASS, SourceChange, mappings};

/// GaianDB's name for the connection to a node's own database.
pub(super) const LOCAL: &str = "LOCALDERBY";

/// A part that is `None` stays as it is.
#[derive(Clone)]
pub(super) enum Change {
    Connection(String, Login),
    RemoveConnection(String),
    /// With its connections, between commas.
    SourceList(String, String),
    Table {
        name: String,
        columns: Option<String>,
        constants: Option<String>,
    },
    /// Leaves a table with nothing, not even columns.
    EmptyTable(String),
    RemoveTable(String),
    Source(SourceChange),
    RemoveSource(String),
    Storer(Storer),
    Node(Setting),
}

impl Change {
    /// Makes it in a tablespace file, unless it is to the node's settings. Relative paths start at `workspace`.
    pub fn apply(&self, file: &mut DocumentMut, workspace: &Path) -> Result<()> {
        match self {
            Change::Connection(name, login) => connections::set(file, name, login, workspace),
            Change::RemoveConnection(name) => connections::remove(file, name),
            Change::SourceList(list, names) => connections::set_list(file, list, names),
            Change::Table { name, columns, constants } => {
                tables::set(file, name, columns.as_deref(), constants.as_deref())
            }
            Change::EmptyTable(name) => tables::empty(file, name),
            Change::RemoveTable(name) => tables::remove(file, name),
            Change::Source(source) => source.apply(file, workspace),
            Change::RemoveSource(id) => sources::remove(file, id),
            Change::Storer(storer) => storer.apply(file),
            Change::Node(_) => Ok(()),
        }
    }

    pub fn setting(&self) -> Option<&Setting> {
        if let Change::Node(setting) = self { Some(setting) } else { None }
    }
}

pub(super) fn invalid(message: impl Into<String>) -> Error {
    SqlState::INVALID_PARAMETER.error(message)
}

/// What takes the place of a Java class that comes with GaianDB, from its name or that of one of its properties.
fn successor(name: &str) -> Option<&'static str> {
    let known = [
        ("icarest", "define a table of a web service, as docs/web.md shows"),
        ("spatialquery", "query the table with ST_Within and ST_Distance, as docs/spatial.md shows"),
        ("mongo", "define a table on a mongodb:// connection, as docs/mongodb.md shows"),
    ];
    known.into_iter().find(|(class, _)| fold(name).contains(class)).map(|(_, advice)| advice)
}

fn unknown(what: &str, name: &str) -> Error {
    SqlState::UNKNOWN_OBJECT.error(format!("this node's own catalog has no {what} {name:?}"))
}

/// Splits at the commas that no quote or bracket encloses, and trims. Blank text has no parts.
fn split(list: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0, None);
    let separates = |next: char| {
        match (quote, next) {
            (None, '\'' | '"') => quote = Some(next),
            (Some(open), _) if open == next => quote = None,
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            _ => {}
        }
        next == ',' && depth == 0 && quote.is_none()
    };
    if list.trim().is_empty() { Vec::new() } else { list.split(separates).map(str::trim).collect() }
}

/// Like [`split`], without the empty parts.
fn items(list: &str) -> impl Iterator<Item = &str> {
    split(list).into_iter().filter(|item| !item.is_empty())
}
