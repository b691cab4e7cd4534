//! A data source's mapping of its table's columns.

use keyway_protocol::{fold, same_name};
use toml_edit::{InlineTable, Item, TableLike, Value};

use super::columns::Declared;
use crate::own::document::{self, set, text};

pub fn is_named_for(source: &dyn TableLike, table: &str) -> bool {
    text(source, "name").is_some_and(|name| fold(&name).starts_with(&format!("{}_ds", fold(table))))
}

fn is_by_position(source: &dyn TableLike) -> bool {
    text(source, "match").is_some_and(|way| fold(&way) == "position")
}

/// Without what [`write_map`] has added.
pub fn read_map(source: &dyn TableLike, columns: &[Declared]) -> InlineTable {
    let is_own_place = |name: &str, to: &Value| {
        let column = to.as_integer().and_then(|place| columns.get((place as usize).wrapping_sub(1)));
        is_by_position(source) && column.is_some_and(|column| same_name(&column.name, name))
    };
    let entries = source.get("map").and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
    let entries = entries.filter_map(|(name, to)| Some((name, to.as_value()?.clone())));
    entries.filter(|(name, to)| !is_own_place(name, to)).collect()
}

/// By position, GaianDB gives each column the source's at its own place, and Keyway the next that is left. So those
/// after a mapped one are given their places.
pub fn write_map(source: &mut dyn TableLike, mut map: InlineTable, columns: &[Declared]) {
    let unmapped = |(column, _): &(&Declared, i64)| document::key_of(&map, &column.name).is_none();
    let placed = columns.iter().zip(1..).skip_while(unmapped).filter(unmapped).filter(|_| is_by_position(source));
    let placed = Vec::from_iter(placed.map(|(column, place)| (&column.name, place)));
    map.extend(placed);
    map.fmt();
    set(source, "map", Some(map).filter(|map| !map.is_empty()));
}
