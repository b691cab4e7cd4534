//! Logical tables: their columns and their constants.

use keyway_catalog::definition::{LiveTable, find_column, sortable_column};
use keyway_protocol::{Result, SqlState, Value, same_name};
use toml_edit::{Array, DocumentMut, InlineTable, Item, TableLike};

use super::columns::{self, Declared};
use super::{invalid, items, mapping, unknown};
use crate::own::document;

pub fn all(file: &mut DocumentMut) -> Result<&mut dyn TableLike> {
    document::find_or_add(file.as_table_mut(), "tables")
}

pub fn find<'a>(file: &'a mut DocumentMut, name: &str) -> Result<&'a mut dyn TableLike> {
    changeable(document::find(all(file)?, name).ok_or_else(|| unknown("table", name))?, name)
}

/// To replace a table that owns its rows would lose them.
fn changeable<'a>(table: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    let owned = format!("{name:?} was made by CREATE TABLE, and changes by ALTER TABLE and DROP TABLE");
    if table.contains_key("created") { Err(SqlState::WRONG_OBJECT_TYPE.error(owned)) } else { Ok(table) }
}

/// The name, in quotes, that a created table has in the database of a connection.
pub fn created_as(file: &mut DocumentMut, name: &str, connection: &str) -> Option<String> {
    let created = document::find(document::find(all(file).ok()?, name)?, "created")?;
    document::text(created, "connection").filter(|own| same_name(own, connection))?;
    Some(format!("\"{}\"", document::text(created, "table")?))
}

/// The columns that sources supply, and the constant ones.
pub fn declared(table: &dyn TableLike) -> Result<(Vec<Declared>, Vec<Declared>)> {
    let constants = table.get("constants").and_then(Item::as_table_like);
    let is_supplied = |column: &Declared| constants.and_then(|it| document::key_of(it, &column.name)).is_none();
    let text = document::text(table, "columns").unwrap_or_default();
    Ok(items(&text).map(Declared::read).collect::<Result<Vec<_>>>()?.into_iter().partition(is_supplied))
}

pub fn empty(file: &mut DocumentMut, name: &str) -> Result<()> {
    let table = changeable(document::find_or_add(all(file)?, &name.to_uppercase())?, name)?;
    // Its policy stays, or to define a table again would open it.
    let policy = ["rows", "masks"].map(|key| table.remove(key).map(|item| (key, item)));
    table.clear();
    policy.into_iter().flatten().for_each(|(key, item)| drop(table.insert(key, item)));
    document::set(table, "node_constants", Some("*"));
    document::set(table, "sources", Some(Array::new()));
    Ok(())
}

pub fn remove(file: &mut DocumentMut, name: &str) -> Result<()> {
    find(file, name)?;
    document::remove(all(file)?, name);
    Ok(())
}

/// A table keeps its sources, and their mappings of the columns that stay.
pub fn set(file: &mut DocumentMut, name: &str, columns: Option<&str>, constants: Option<&str>) -> Result<()> {
    if columns.is_some() && find(file, name).is_err() {
        empty(file, name)?;
    }
    let table = find(file, name)?;
    let (before, mut constant) = declared(table)?;
    let supplied = match columns {
        Some(list) => items(list).map(Declared::read).collect::<Result<_>>()?,
        None => declared(table)?.0,
    };
    if supplied.is_empty() {
        return Err(invalid(format!("the table {name:?} needs its columns, as in 'ID INT, LABEL VARCHAR(20)'")));
    }
    if let Some(list) = constants {
        let given = columns::constants(list)?;
        let values = InlineTable::from_iter(given.iter().map(|(column, value)| (&*column.name, &**value)));
        document::set(table, "constants", Some(values).filter(|values| !values.is_empty()));
        constant = given.into_iter().map(|(column, _)| column).collect();
    }
    let text = Vec::from_iter(supplied.iter().chain(&constant).map(Declared::sql)).join(", ");
    document::set(table, "columns", Some(text));
    for source in document::tables(table, "sources").into_iter().filter(|source| mapping::is_named_for(*source, name)) {
        let mut map = mapping::read_map(source, &before);
        map.retain(|column, _| supplied.iter().any(|kept| same_name(&kept.name, column)));
        mapping::write_map(source, map, &supplied);
    }
    Ok(())
}

/// What a node would refuse of a table before it opens a source.
pub fn check(table: &LiveTable) -> Result<()> {
    let columns = table.columns.as_deref().unwrap_or_default();
    for source in &table.sources {
        for constant in &source.constants {
            let column = &columns[find_column(&constant.column, columns).map_err(invalid)?];
            Value::parse(&constant.value.text, column.ty).map_err(|error| error.context(&column.name))?;
        }
        let mut indexed = source.memory.iter().flat_map(|memory| &memory.indexes).flat_map(|index| index.iter());
        indexed.try_for_each(|column| sortable_column(column, columns).map(drop).map_err(invalid))?;
    }
    Ok(())
}
