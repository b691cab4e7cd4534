//! Works out, once for a shape, where each table's key comes from.
//!
//! This is the driver's guess at where to send a statement. The server decides what to read, so whatever is not
//! understood here, such as a view or a computed value, just leaves more partitions.

mod facts;
mod scope;

use keyway_protocol::key::{Condition, KeySet, TablespaceMap};
use keyway_protocol::{Type, Value};

use crate::{Command, Prefix, Statement, limits};

/// A driver parses on its caller's stack, so it gives up on deep statements long before the server does.
const MAX_NESTING: usize = 8;
const MAX_DEPTH: usize = 100;

/// Where a key's value comes from.
#[derive(Clone, Debug)]
enum Operand {
    Slot(usize),
    Negated(usize),
    Constant(Value<'static>),
}

/// For each mention of a keyed table in a shape, the table's place in the map and the condition on its key.
#[derive(Clone, Debug)]
pub struct KeySources(Vec<(usize, Condition<Operand>)>);

/// The partitions of one keyed table that a statement may need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableRoute {
    pub table: String,
    pub partitions: Vec<u32>,
}

impl KeySources {
    /// `None` for a statement that is too deep, or no query.
    pub fn detect(statement: &Statement, map: &TablespaceMap) -> Option<KeySources> {
        limits::depth(&statement.tokens).ok().filter(|depth| *depth <= MAX_DEPTH)?;
        match statement.parse_within(MAX_NESTING).ok()?.command {
            Command::Query(query) => scope::conditions(&query, map).map(KeySources),
            _ => None,
        }
    }

    /// The route of a statement of this shape, whose `parameters` have passed [`Statement::check_parameters`].
    pub fn route(&self, statement: &Statement, parameters: &[Value], map: &TablespaceMap) -> Vec<TableRoute> {
        let slot = |index: usize| statement.slots()[index].value(parameters);
        let value = |operand: &Operand| match operand {
            Operand::Slot(index) => Some(slot(*index).borrowed()),
            Operand::Negated(index) => {
                let number = slot(*index).exact_number()?;
                Some(keyway_protocol::Decimal { unscaled: number.unscaled.checked_neg()?, ..number }.into())
            }
            Operand::Constant(value) => Some(value.clone()),
        };
        let mut routes = Vec::new();
        for (index, table) in map.tables.iter().enumerate() {
            let types: Vec<Type> = table.key.iter().map(|column| column.ty).collect();
            let mentions = self.0.iter().filter(|(table, _)| *table == index);
            let Some(mut keys) = mentions.map(|(_, condition)| condition.keys(&types, value)).reduce(KeySet::union)
            else {
                continue;
            };
            if let Prefix::Key(slots) = statement.prefix() {
                let values: Vec<_> = slots.iter().map(|slot| slot.value(parameters).borrowed()).collect();
                keys = KeySet::one(&values, &types).map_or(KeySet::all(), |key| key.intersect(&keys));
            }
            let mut partitions = table.scheme.prune(&keys);
            if let Prefix::Partition(only) = statement.prefix() {
                partitions.retain(|partition| partition == only);
            }
            routes.push(TableRoute { table: table.name.clone(), partitions });
        }
        routes
    }
}
