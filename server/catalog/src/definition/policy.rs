//! Which of a table's rows, and what of its columns, users see.

use keyway_protocol::{Result, same_name};
use serde::{Deserialize, Serialize};

use super::document::{Item, Located};

/// In a policy, the name that stands for every reader.
pub const EVERYONE: &str = "public";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TablePolicy {
    pub table: String,
    /// Each a user or a role, and a condition. A reader sees the rows that meet one of its own. `None` hides no row.
    pub rows: Option<Vec<(String, Located<String>)>>,
    pub masks: Vec<Mask>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mask {
    pub column: String,
    /// SQL over the row, which is shown in the column's place.
    pub value: Located<String>,
    /// The users and roles that see the column itself.
    pub except: Vec<String>,
}

impl TablePolicy {
    /// Whether it gives rows to a user or a role of this name, or spares it a mask.
    pub fn names(&self, account: &str) -> bool {
        let readers = self.rows.iter().flatten().map(|(reader, _)| reader);
        readers.chain(self.masks.iter().flat_map(|mask| &mask.except)).any(|name| same_name(name, account))
    }

    /// `None` if the table has none.
    pub(super) fn read(name: &str, table: &Item) -> Result<Option<TablePolicy>> {
        let condition = |(reader, item): (String, Item)| Ok((reader, item.located(Item::text)?));
        let rows = table.optional("rows", |rows| rows.entries()?.into_iter().map(condition).collect())?;
        let masks = table.optional("masks", Item::entries)?.unwrap_or_default();
        for (place, (column, item)) in masks.iter().enumerate() {
            if masks[..place].iter().any(|(earlier, _)| same_name(earlier, column)) {
                return Err(item.error("the column has a mask already; names match without regard to case"));
            }
        }
        let masks = masks.into_iter().map(|(column, item)| Mask::read(column, &item)).collect::<Result<Vec<_>>>()?;
        Ok((rows.is_some() || !masks.is_empty()).then(|| TablePolicy { table: name.into(), rows, masks }))
    }
}

impl Mask {
    fn read(column: String, item: &Item) -> Result<Mask> {
        if !item.is_table() {
            return Ok(Mask { column, value: item.located(Item::text)?, except: Vec::new() });
        }
        item.allow("value except")?;
        let except = item.optional("except", |names| names.each(Item::text))?.unwrap_or_default();
        Ok(Mask { column, value: item.required("value")?.located(Item::text)?, except })
    }
}
