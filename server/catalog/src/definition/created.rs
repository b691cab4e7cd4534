//! What is known of a table that `CREATE TABLE` made, and whose rows are therefore Keyway's to drop.

use std::collections::BTreeMap;

use keyway_protocol::{Column, Result};
use serde::{Deserialize, Serialize};

use super::document::Item;
use super::{Connection, find_column};

/// Columns are named as the table spells them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Created {
    /// No other table has ever had it. It is the table's name in its database while that is being changed.
    pub id: String,
    /// Where the rows are. These are not taken from the sources, so an edit of those puts no other table at risk.
    pub connection: String,
    pub table: String,
    pub primary_key: Vec<String>,
    /// The column that counts up by itself.
    pub generated: Option<String>,
    /// Whether a statement may not give that column a value.
    pub always: bool,
    /// By column, an expression.
    pub defaults: BTreeMap<String, String>,
    pub indexes: BTreeMap<String, Index>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub columns: Vec<String>,
    pub unique: bool,
}

impl Created {
    pub(super) fn read(item: &Item, columns: &[Column], connections: &[Connection]) -> Result<Created> {
        item.allow("id connection table primary_key generated always defaults indexes")?;
        let spelled = |name: &str, item: &Item| {
            find_column(name, columns).map(|place| columns[place].name.clone()).map_err(|why| item.error(why))
        };
        let column = |item: &Item| spelled(&item.text()?, item);
        let flag = |item: &Item, key| item.optional(key, Item::boolean).map(Option::unwrap_or_default);
        let default = |(name, item): (String, Item)| Ok((spelled(&name, &item)?, item.text()?));
        let index = |(name, item): (String, Item)| {
            item.allow("columns unique")?;
            Ok((
                name,
                Index { columns: item.required("columns")?.at_least_one(column)?, unique: flag(&item, "unique")? },
            ))
        };
        let entries = |key| item.optional(key, Item::entries).map(|entries| entries.into_iter().flatten());
        Ok(Created {
            id: item.required("id")?.text()?,
            connection: Connection::named(&item.required("connection")?, connections)?,
            table: item.required("table")?.text()?,
            primary_key: item.optional("primary_key", |list| list.each(column))?.unwrap_or_default(),
            generated: item.optional("generated", column)?,
            always: flag(item, "always")?,
            defaults: entries("defaults")?.map(default).collect::<Result<_>>()?,
            indexes: entries("indexes")?.map(index).collect::<Result<_>>()?,
        })
    }
}
