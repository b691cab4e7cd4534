//! A named database or store, with its credentials.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use keyway_protocol::{Result, fold, same_name};
use serde::{Deserialize, Serialize};

use super::document::{Item, Located};
use super::nearest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub name: String,
    /// Its scheme picks the connector.
    pub url: Located<Secret>,
    /// Where a relative path starts.
    pub folder: PathBuf,
    /// The names by which `GaianQuery` passes SQL to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_lists: Vec<String>,
    pub read_only: bool,
    /// Every other key. The connector's manifest says which there are.
    pub properties: BTreeMap<String, Located<Secret>>,
}

/// Text that may hold a password, and so does not print.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("…")
    }
}

impl Connection {
    pub(super) fn read_all(file: &Item, folder: &Path) -> Result<Vec<Connection>> {
        let mut names = HashSet::new();
        let read = |(name, item): (String, Item)| {
            if !names.insert(fold(&name)) {
                return Err(item.error("another connection has this name; names match without regard to case"));
            }
            if !item.is_table() {
                return Err(item.error(format!("expected a table, as in [connections.{name}] and then url = \"…\"")));
            }
            let secret = |item: &Item| item.located(|item| Ok(Secret(item.literal()?.text)));
            let properties =
                item.entries()?.into_iter().filter(|(key, _)| !["url", "source_lists", "read_only"].contains(&&**key));
            let properties = properties.map(|(key, item)| Ok((key, secret(&item)?))).collect::<Result<_>>()?;
            let source_lists = item.optional("source_lists", |lists| lists.each(Item::text))?.unwrap_or_default();
            Ok(Connection {
                name,
                url: secret(&item.required("url")?)?,
                folder: folder.into(),
                source_lists,
                read_only: item.optional("read_only", Item::boolean)?.unwrap_or(false),
                properties,
            })
        };
        file.optional("connections", Item::entries)?.unwrap_or_default().into_iter().map(read).collect()
    }

    /// The name, as its definition spells it, of the connection that an item names.
    pub(super) fn named(item: &Item, connections: &[Connection]) -> Result<String> {
        let (name, names) = (item.text()?, connections.iter().map(|connection| connection.name.as_str()));
        if let Some(found) = names.clone().find(|known| same_name(known, &name)) {
            return Ok(found.into());
        }
        Err(item.error(match nearest(&name, names) {
            Some(near) => format!("there is no such connection; did you mean {near:?}?"),
            None => "there is no such connection; define it under [connections.NAME]".into(),
        }))
    }
}
