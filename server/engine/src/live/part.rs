//! Another node's part of a live table, and what is known of its rows without asking.

use keyway_catalog::definition::{Located, find_column};
use keyway_protocol::key::Holding;
use keyway_protocol::{Column, fold};

use super::LiveTable;
use super::fit::constant;
use super::source::{Constants, holding};
use crate::federation::{FarReader, SourceOutline, TableOutline};

pub(crate) struct Part {
    /// Each of its rows meets one.
    pub claims: Vec<Claim>,
    pub reader: FarReader,
    /// Whether it lies beyond a link, where the user is not known.
    pub is_linked: bool,
}

/// What one source says of its rows.
pub(crate) struct Claim {
    /// Its place among the table's sources, if it is a deployed one.
    pub(super) source: Option<usize>,
    pub(super) holding: Option<Holding>,
    pub(super) constants: Constants,
    /// `None` where that is not known, or the table's own source says it.
    pub(super) holds_messages: Option<bool>,
}

impl Claim {
    pub fn anything(table: &LiveTable) -> Claim {
        Claim { source: None, holding: None, constants: vec![None; table.shape.columns.len()], holds_messages: None }
    }

    pub fn of_source(table: &LiveTable, place: usize) -> Claim {
        let source = &table.sources[place];
        let (holding, constants) = (source.holding.clone(), source.constants.clone());
        Claim { source: Some(place), holding, constants, holds_messages: None }
    }

    /// What cannot be put in the table's terms is not claimed. `node` is the one that reads the sources.
    pub fn all(part: &TableOutline, node: Option<&str>, table: &LiveTable) -> Vec<Claim> {
        let (shape, columns) = (&table.shape, table.columns(false));
        let key = |column: &Column| (fold(&column.name), column.ty);
        let has_key = part.shape().key_columns().map(key).eq(shape.key.iter().map(|it| key(it.column(&shape.columns))));
        let value = |text, column: &Column| constant(text, &Column::new(&column.name, column.ty)).ok();
        let theirs = std::collections::HashSet::<String>::from_iter(part.columns.iter().map(|it| fold(&it.name)));
        let lacking =
            columns.iter().map(|column| value(None, column).filter(|_| !theirs.contains(&fold(&column.name))));
        let shared = Constants::from_iter(lacking.chain([node.map(Into::into), None]));
        let claim = |source: &SourceOutline| {
            let mut constants = shared.clone();
            for (name, text) in &source.constants {
                if let Ok(place) = find_column(name, columns) {
                    constants[place] = constant(Some(text), &Column::new(name, columns[place].ty)).ok();
                }
            }
            let holds = source.holds.clone().filter(|_| has_key);
            let holding = holds.and_then(|holds| holding(&Located::new(holds, ""), shape).ok());
            Claim {
                source: None,
                holding: holding.map(|it| if source.null_key { it.with_null() } else { it }),
                constants,
                holds_messages: Some(source.holds_messages),
            }
        };
        part.sources.iter().map(claim).collect()
    }
}
