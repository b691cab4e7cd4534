//! The types that a write takes and gives, found without running it.

use keyway_dialect::{Parameter, RowBinder};
use keyway_protocol::{Result, Type};
use keyway_routing::write::{Input, Verb, Write};
use keyway_routing::{Slot, Statement};

use super::Prepared;
use crate::heading::{Description, Heading};
use crate::scope::Scope;

pub(crate) fn describe(scope: &Scope, statement: Statement, write: Write) -> Result<Description> {
    let prepared = Prepared::of(scope, statement.into(), write)?;
    let (statement, write, columns) = (&prepared.statement, &prepared.write, prepared.columns());
    let values = Vec::from_iter(statement.slots().iter().map(|slot| match slot {
        Slot::Literal(value) => Parameter::Known(value.clone()),
        Slot::Parameter(_) => Parameter::Open(None),
    }));
    let names = scope.names();
    let plain = || RowBinder::new(&*names, &values, &scope.planner.settings);
    let mut binder = prepared.binder(scope, &*names, &values, true)?;
    let mut implied = Vec::<Vec<Option<Type>>>::new();
    match &write.verb {
        Verb::Insert { input, conflict, .. } => {
            match input {
                Input::Query(query) => {
                    implied.push(plain()?.rows(query, &prepared.picked(&prepared.inserted), None)?.parameters)
                }
                Input::Values(rows) => {
                    let mut binder = plain()?;
                    for (value, place) in rows.iter().flat_map(|row| row.iter().zip(&prepared.inserted)) {
                        value.as_ref().map(|value| binder.value(value, &columns[*place])).transpose()?;
                    }
                    implied.push(binder.parameters());
                }
            }
            for update in conflict.iter().flat_map(|conflict| &conflict.update) {
                for (place, value) in prepared.assignments(update)? {
                    value.map(|value| binder.value(value, &columns[place])).transpose()?;
                }
                update.filter.as_ref().map(|filter| binder.condition(filter)).transpose()?;
            }
        }
        Verb::Revise(revision) => {
            let set = prepared.assignments(revision)?.into_iter();
            let (mut places, mut items): (Vec<_>, Vec<_>) =
                set.filter_map(|(place, value)| Some((place, value?.clone()))).unzip();
            // A select needs an item.
            places.push(0);
            items.push(super::found::null());
            let query = write.selection(items, &revision.from, revision.filter.clone())?;
            implied.push(plain()?.rows(&query, &prepared.picked(&places), None)?.parameters);
        }
        Verb::Truncate(_) => {}
    }
    let heading = Vec::from_iter(binder.returning(&write.returning)?.into_iter().map(|(_, column)| column));
    implied.push(binder.parameters());
    let mut parameters = vec![None; statement.parameters()];
    for (slot, ty) in implied.into_iter().flat_map(|types| statement.slots().iter().zip(types)) {
        if let Slot::Parameter(index) = slot {
            parameters[*index] = parameters[*index].or(ty);
        }
    }
    Ok(Description { parameters, heading: (!heading.is_empty()).then(|| Heading::new(heading)) })
}
