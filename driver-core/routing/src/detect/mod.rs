//! Works out, once for a shape, where each table's key comes from.
//!
//! This is the driver's guess at where to send a statement. The server decides what to read, so whatever is not
//! understood here, such as a computed value, just leaves more partitions.

mod facts;
mod scope;

use std::borrow::Cow;

use keyway_protocol::key::{Condition, KeySet, TableMap, TablespaceMap};
use keyway_protocol::{Type, Value};
use sqlparser::ast::Query;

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

/// The keyed tables that a shape mentions.
#[derive(Clone, Debug)]
pub struct KeySources {
    tables: Vec<KeyedTable>,
    mapped: bool,
}

#[derive(Clone, Debug)]
struct KeyedTable {
    /// In the map.
    place: usize,
    types: Vec<Type>,
    /// On its key, at each mention.
    conditions: Vec<Condition<Operand>>,
}

/// The partitions of one keyed table that a statement may need.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableRoute {
    pub table: String,
    pub partitions: Vec<u32>,
}

fn shallow_query(statement: &Statement) -> Option<Box<Query>> {
    limits::depth(&statement.tokens).ok().filter(|depth| *depth <= MAX_DEPTH)?;
    match statement.parse_within(MAX_NESTING).ok()?.command {
        Command::Query(query) => Some(query),
        _ => None,
    }
}

impl KeySources {
    /// `None` for a statement that is too deep, or no query.
    pub fn detect(statement: &Statement, map: &TablespaceMap) -> Option<KeySources> {
        scope::sources(&*shallow_query(statement)?, map)
    }

    /// Whether the shape reads tables of the map and nothing else, and so means the same on every node.
    pub fn is_mapped(&self) -> bool {
        self.mapped
    }

    /// Each keyed table of a statement of this shape, with the partitions that it may need. `parameters` have passed
    /// [`Statement::check_parameters`], and `key`, unless empty, acts as a prefix does.
    pub fn partitions<'a>(
        &'a self,
        statement: &'a Statement,
        parameters: &'a [Value<'a>],
        key: &'a [Value<'a>],
        map: &'a TablespaceMap,
    ) -> impl Iterator<Item = (&'a TableMap, Vec<u32>)> {
        let slot = |index: usize| statement.slots()[index].value(parameters);
        let value = move |operand: &'a Operand| match operand {
            Operand::Slot(index) => Some(slot(*index).borrowed()),
            Operand::Negated(index) => {
                let number = slot(*index).exact_number()?;
                Some(keyway_protocol::Decimal { unscaled: number.unscaled.checked_neg()?, ..number }.into())
            }
            Operand::Constant(value) => Some(value.borrowed()),
        };
        let key: Cow<[Value]> = match statement.prefix() {
            Prefix::Key(slots) => slots.iter().map(|slot| slot.value(parameters).borrowed()).collect(),
            _ => key.into(),
        };
        self.tables.iter().map(move |KeyedTable { place, types, conditions }| {
            let keys = match key.is_empty() {
                true => conditions.iter().map(|condition| condition.keys(types, value)).reduce(KeySet::union),
                false => KeySet::one(&key, types).ok(),
            };
            let table = &map.tables[*place];
            let mut partitions = table.scheme.prune(&keys.unwrap_or_else(KeySet::all));
            if let Prefix::Partition(only) = statement.prefix() {
                partitions.retain(|partition| partition == only);
            }
            (table, partitions)
        })
    }
}
