//! Edits a tablespace's own file. An edit keeps the comments of all that it does not remove.

use keyway_catalog::definition::{self, Created, declared_type};
use keyway_protocol::{Column, Result, SqlState};
use keyway_routing::definition::Kind;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Key, Table, TableLike, Value};

use crate::own::document::{key_of, set};

fn section(document: &mut DocumentMut, kind: Kind) -> Result<&mut dyn TableLike> {
    let mut new = Table::new();
    new.set_implicit(true);
    as_table(document.entry(&format!("{kind}s")).or_insert(new.into()))
}

fn as_table(item: &mut Item) -> Result<&mut dyn TableLike> {
    item.as_table_like_mut()
        .ok_or_else(|| SqlState::BAD_CONFIGURATION.error("the catalog file is broken; mend it first"))
}

/// Only an imported table is served without being in the file.
fn own_key(section: &dyn TableLike, kind: Kind, name: &str) -> Result<String> {
    let unwritten = format!("the {kind} {name:?} is not spelled out in the node's catalog file; edit its `imports`");
    key_of(section, name).ok_or_else(|| SqlState::WRONG_OBJECT_TYPE.error(unwritten))
}

pub fn put_text(document: &mut DocumentMut, kind: Kind, name: &str, text: &str, may_replace: bool) -> Result<()> {
    let section = section(document, kind)?;
    match key_of(section, name) {
        Some(_) if !may_replace => return Err(super::taken(kind, name)),
        known => set(section, known.as_deref().unwrap_or(name), Some(text)),
    }
    Ok(())
}

fn add<'a>(section: &'a mut dyn TableLike, kind: Kind, name: &str) -> Result<&'a mut dyn TableLike> {
    if key_of(section, name).is_some() {
        return Err(super::taken(kind, name));
    }
    section.insert(name, Table::new().into());
    as_table(section.get_mut(name).expect("it was just put there"))
}

pub fn put_connection(
    document: &mut DocumentMut,
    name: &str,
    properties: &[(String, Value)],
    may_replace: bool,
) -> Result<()> {
    let section = section(document, Kind::Connection)?;
    let connection = match key_of(section, name).filter(|_| may_replace) {
        Some(known) => as_table(section.get_mut(&known).expect("it was just found"))?,
        None => add(section, Kind::Connection, name)?,
    };
    let old = Vec::from_iter(connection.iter().map(|(key, _)| key.to_owned()));
    old.iter().filter(|key| properties.iter().all(|(new, _)| new != *key)).for_each(|key| drop(connection.remove(key)));
    properties.iter().for_each(|(key, new)| set(connection, key, Some(new.clone())));
    Ok(())
}

pub fn remove(document: &mut DocumentMut, kind: Kind, name: &str) -> Result<()> {
    let section = section(document, kind)?;
    section.remove(&own_key(section, kind, name)?);
    Ok(())
}

pub fn rename_table(document: &mut DocumentMut, from: &str, to: &str) -> Result<()> {
    let section = section(document, Kind::Table)?;
    let from = own_key(section, Kind::Table, from)?;
    let decor = section.key(&from).map(|key| key.leaf_decor().clone()).unwrap_or_default();
    let table = section.remove(&from).unwrap_or_default();
    if key_of(section, to).is_some() {
        return Err(super::taken(Kind::Table, to));
    }
    section.entry_format(&Key::new(to).with_leaf_decor(decor)).or_insert(table);
    Ok(())
}

pub fn add_table(document: &mut DocumentMut, name: &str, columns: &[Column], created: &Created) -> Result<()> {
    let table = add(section(document, Kind::Table)?, Kind::Table, name)?;
    let source = InlineTable::from_iter([("connection", &created.connection), ("table", &created.table)]);
    set(table, "columns", Some(""));
    set(table, "sources", Some(Array::from_iter([source])));
    table.insert("created", Table::new().into());
    update_table(document, name, columns, created)
}

/// Of a table that is there, and whose one source is the created one.
pub fn update_table(document: &mut DocumentMut, name: &str, columns: &[Column], created: &Created) -> Result<()> {
    let section = section(document, Kind::Table)?;
    let key = own_key(section, Kind::Table, name)?;
    let table = as_table(section.get_mut(&key).expect("it was just found"))?;
    set(table, "columns", Some(Vec::from_iter(columns.iter().map(declaration)).join(", ")));
    let sources = table.get_mut("sources").and_then(|sources| sources.get_mut(0));
    if let Some(source) = sources.and_then(Item::as_table_like_mut) {
        set(source, "table", Some(&created.table));
    }
    let Created { id, connection, table: stored, primary_key, generated, always, defaults, indexes } = created;
    let list = |names: &[String]| Value::from(Array::from_iter(names));
    let indexes = indexes.iter().map(|(name, index)| {
        (name, InlineTable::from_iter([("columns", list(&index.columns)), ("unique", index.unique.into())]))
    });
    let filled = |table: InlineTable| (!table.is_empty()).then(|| table.into());
    let keys = [
        ("id", Some(id.into())),
        ("connection", Some(connection.into())),
        ("table", Some(stored.into())),
        ("primary_key", (!primary_key.is_empty()).then(|| list(primary_key))),
        ("generated", generated.as_ref().map(Value::from)),
        ("always", always.then(|| true.into())),
        ("defaults", filled(defaults.iter().collect())),
        ("indexes", filled(indexes.collect())),
    ];
    let record = as_table(table.entry("created").or_insert(Table::new().into()))?;
    keys.into_iter().for_each(|(key, new)| set(record, key, new));
    Ok(())
}

fn declaration(column: &Column) -> String {
    let Column { name, nullable, .. } = column;
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.is_ascii() && definition::is_name(name);
    let name =
        if is_plain && !name.contains(' ') { name.clone() } else { format!("\"{}\"", name.replace('"', "\"\"")) };
    format!("{name} {}{}", declared_type(column), if *nullable { "" } else { " NOT NULL" })
}
