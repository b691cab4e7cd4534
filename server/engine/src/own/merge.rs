//! Adds what a node defines for itself to the deployed tablespace of the same name.

use std::collections::BTreeMap;

use keyway_catalog::definition::{Literal, Located, Mapped, Source};
use keyway_catalog::manifest::{LiveTable, Manifest, Outline};
use keyway_protocol::{Column, Error, Result, SqlState, Type, fold, same_name};

/// Also gives, by folded name, the tables and views that the two disagree on. To read one is an error.
pub(crate) fn merge(deployed: &Manifest, own: &Manifest) -> (Manifest, BTreeMap<String, Error>) {
    let (mut merged, mut conflicts) = (deployed.clone(), BTreeMap::new());
    merged.connections.retain(|shared| own.connections.iter().all(|own| !same_name(&own.name, &shared.name)));
    merged.connections.extend(own.connections.iter().cloned());
    let names = deployed.outlines().map(|table| table.name).chain(deployed.views.iter().map(|view| &*view.name));
    let names = Vec::from_iter(names.map(fold));
    let free = |name: &str| match names.contains(&fold(name)) {
        true => Err(conflict(name, "the deployed tablespace has another kind of table or a view of that name")),
        false => Ok(()),
    };
    for table in &own.live {
        let added = match merged.live.iter_mut().find(|shared| same_name(&shared.name, &table.name)) {
            Some(shared) => add_part(shared, table),
            None => free(&table.name).map(|()| merged.live.push(table.clone())),
        };
        conflicts.extend(added.err().map(|conflict| (fold(&table.name), conflict)));
    }
    for view in &own.views {
        let added = free(&view.name).map(|()| merged.views.push(view.clone()));
        conflicts.extend(added.err().map(|conflict| (fold(&view.name), conflict)));
    }
    for function in &own.functions {
        match deployed.functions.iter().any(|shared| same_name(&shared.name, &function.name)) {
            true => {
                _ = conflicts.insert(
                    format!("{}()", fold(&function.name)),
                    conflict(&function.name, "a deployed function has that name"),
                )
            }
            false => merged.functions.push(function.clone()),
        }
    }
    merged.policies.extend(own.policies.iter().cloned());
    merged.default_connection = own.default_connection.clone().or(merged.default_connection);
    (merged, conflicts)
}

fn conflict(name: &str, why: &str) -> Error {
    SqlState::BAD_CONFIGURATION.error(format!("this node's own catalog defines {name:?}, but {why}"))
}

/// Columns match by name. One that the part lacks is NULL in its rows, and one that only it has is ignored.
fn add_part(table: &mut LiveTable, part: &LiveTable) -> Result<()> {
    let named = |columns: &[Column], name: &str| {
        columns.iter().find(|column| same_name(&column.name, name)).map(|column| column.ty)
    };
    let key = |table: &LiveTable| {
        let outline = Outline { name: &table.name, columns: &table.columns, key: &table.key };
        Vec::from_iter(outline.key_columns().map(|column| fold(&column.name)))
    };
    if part.sources.iter().any(|source| source.holds.is_some()) && key(part) != key(table) {
        return Err(conflict(&part.name, "the deployed table has another key"));
    }
    let mut lacking = Vec::new();
    for Column { name, ty, .. } in &table.columns {
        match named(&part.columns, name) {
            Some(own) if own != *ty => {
                return Err(conflict(
                    &part.name,
                    &format!("its column {name:?} is {own}, and the deployed one is {ty}"),
                ));
            }
            Some(_) => {}
            None => lacking.push(name.clone()),
        }
    }
    let adopt = |source: &Source| {
        let (mut source, is_shared) = (source.clone(), |name: &str| named(&table.columns, name).is_some());
        let to = |text: String, ty| Located::new(Literal { text, ty }, source.name.place());
        let is_given = |column: &&Column| {
            let given = source.map.iter().map(|it| &it.column).chain(source.constants.iter().map(|it| &it.column));
            given.chain(source.node_constants.iter().map(|name| &**name)).any(|name| same_name(name, &column.name))
        };
        // Positions count the part's own columns.
        let by_position = part.columns.iter().filter(|column| source.by_position && !is_given(column)).zip(1..);
        let placed = by_position
            .map(|(column, place)| Mapped { column: column.name.clone(), to: to(format!("{place}"), Type::Int) });
        let nulls = lacking.iter().map(|column| Mapped { column: column.clone(), to: to("(NULL)".into(), Type::Text) });
        let more = Vec::from_iter(placed.chain(nulls));
        source.map.extend(more);
        source.map.retain(|mapped| is_shared(&mapped.column));
        source.constants.retain(|constant| is_shared(&constant.column));
        source.node_constants.retain(|name| is_shared(name));
        source
    };
    let sources = Vec::from_iter(part.sources.iter().map(adopt));
    table.sources.extend(sources);
    table.rows = table.rows.zip(part.rows).map(|(rows, more)| rows.saturating_add(more));
    Ok(())
}
