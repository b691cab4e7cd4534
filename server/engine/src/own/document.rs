//! Edits to a TOML document that keep its comments, in whichever of TOML's forms it is written.

use keyway_protocol::{Result, SqlState, fold};
use toml_edit::{Array, ArrayOfTables, InlineTable, Item, Table, TableLike, Value};

/// As the table spells it. Names match without regard to case.
pub fn key_of(table: &dyn TableLike, name: &str) -> Option<String> {
    let name = fold(name);
    table.iter().find(|(key, _)| fold(key) == name).map(|(key, _)| key.into())
}

pub fn find<'a>(table: &'a mut dyn TableLike, name: &str) -> Option<&'a mut dyn TableLike> {
    let key = key_of(table, name)?;
    table.get_mut(&key)?.as_table_like_mut()
}

pub fn find_or_add<'a>(table: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    if key_of(table, name).is_none() {
        let mut added = Table::new();
        added.set_implicit(true);
        table.insert(name, added.into());
    }
    find(table, name)
        .ok_or_else(|| SqlState::INVALID_PARAMETER.error(format!("{name} is not a table in the file; mend that first")))
}

/// False if there was none.
pub fn remove(table: &mut dyn TableLike, name: &str) -> bool {
    key_of(table, name).and_then(|key| table.remove(&key)).is_some()
}

pub fn text(table: &dyn TableLike, key: &str) -> Option<String> {
    table.get(key)?.as_str().map(String::from)
}

/// A single text is a list of one.
pub fn texts(table: &dyn TableLike, key: &str) -> Vec<String> {
    let listed = table.get(key).and_then(Item::as_array).into_iter().flatten().filter_map(Value::as_str);
    listed.map(String::from).chain(text(table, key)).collect()
}

/// `None` removes the key.
pub fn set(table: &mut dyn TableLike, key: &str, value: Option<impl Into<Value>>) {
    let Some(mut value) = value.map(Into::into) else { return drop(table.remove(key)) };
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(known) => {
            *value.decor_mut() = known.decor().clone();
            *known = value;
        }
        None => drop(table.insert(key, value.into())),
    }
}

/// An empty list removes the key.
pub fn set_texts(table: &mut dyn TableLike, key: &str, texts: Vec<String>) {
    set(table, key, (!texts.is_empty()).then(|| Array::from_iter(texts)));
}

/// The tables of a list, or the one that stands for a list. A text among them becomes the `path` of one.
pub fn tables<'a>(owner: &'a mut dyn TableLike, key: &str) -> Vec<&'a mut dyn TableLike> {
    fn table(value: &mut Value) -> Option<&mut dyn TableLike> {
        if let Some(path) = value.as_str() {
            let mut spelled = Value::from(InlineTable::from_iter([("path", path)]));
            *spelled.decor_mut() = value.decor().clone();
            *value = spelled;
        }
        value.as_inline_table_mut().map(|table| table as _)
    }
    match owner.get_mut(key) {
        Some(Item::ArrayOfTables(list)) => list.iter_mut().map(|table| table as _).collect(),
        Some(Item::Value(Value::Array(list))) => list.iter_mut().filter_map(table).collect(),
        Some(Item::Value(one)) => table(one).into_iter().collect(),
        Some(Item::Table(one)) => vec![one],
        _ => Vec::new(),
    }
}

/// Appends an empty table to a list.
pub fn push(owner: &mut dyn TableLike, key: &str) {
    match owner.get_mut(key) {
        Some(Item::ArrayOfTables(list)) => list.push(Table::new()),
        Some(Item::Value(Value::Array(list))) if !list.is_empty() => list.push(InlineTable::new()),
        _ => {
            let only = owner.remove(key).and_then(|item| item.into_value().ok()).filter(|only| !only.is_array());
            let list = match only {
                Some(only) => Value::from_iter([only, InlineTable::new().into()]).into(),
                None => ArrayOfTables::from_iter([Table::new()]).into(),
            };
            owner.insert(key, list);
        }
    }
}

/// Takes a table out of a list, which stays.
pub fn pull(owner: &mut dyn TableLike, key: &str, place: usize) {
    match owner.get_mut(key) {
        Some(Item::ArrayOfTables(list)) if list.len() > 1 => drop(list.remove(place)),
        Some(Item::Value(Value::Array(list))) => drop(list.remove(place)),
        _ => set(owner, key, Some(Array::new())),
    }
}
