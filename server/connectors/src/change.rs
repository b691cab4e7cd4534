//! The changes that a source may be asked to make to one of its tables. Everything here has Keyway's meaning.

use std::sync::Arc;

use arrow::array::RecordBatch;
use keyway_protocol::{Column, Value};

use crate::manifest::Operation;
use crate::select::{Table, Term};

/// Columns are named by their places among the table's.
#[derive(Clone, Debug)]
pub struct Change {
    pub table: Arc<Table>,
    pub storage: Arc<Storage>,
    pub action: Action,
    /// What to give back of each row that is changed, each with the column that it is read into.
    pub returning: Vec<(usize, Column)>,
}

/// What must be known of a table in order to change it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Storage {
    /// Empty if it has none.
    pub primary_key: Vec<usize>,
    /// The column that the source numbers by itself.
    pub generated: Option<usize>,
}

/// A value is stored exactly, or is an error: it is never rounded or cut to fit.
#[derive(Clone, Debug)]
pub enum Action {
    /// Each of [`Given::rows`] has values for these columns. The others take their defaults.
    Insert {
        columns: Vec<usize>,
        conflict: Option<Conflict>,
    },
    Update(Update),
    /// The rows that pass all of these.
    Delete(Vec<Term>),
    /// Each of [`Given::rows`] has values for the columns of `set`, and then a row's primary key. The engine asks
    /// for this where a connector does not accept an [`Action::Update`].
    UpdateByKey {
        set: Vec<usize>,
        defaults: Vec<usize>,
    },
    /// Each of [`Given::rows`] is a row's primary key.
    DeleteByKey,
    Truncate,
}

#[derive(Clone, Debug)]
pub struct Update {
    /// Over the row as it was. `None` is the column's default.
    pub set: Vec<(usize, Option<Term>)>,
    /// A row must pass them all.
    pub filters: Vec<Term>,
}

/// What to do with a row that would break a unique key.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// The key's columns; none for any key.
    pub key: Vec<usize>,
    /// Of the row that is there. Its terms are over that row's columns, and then those of the row that was to be
    /// inserted. Without it, the row is passed over.
    pub update: Option<Update>,
}

/// The values that a change is made with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Given<'a> {
    /// Each value is NULL, or one that its column's type holds exactly.
    pub rows: &'a [Vec<Value<'a>>],
    /// Those of the terms' slots.
    pub slots: &'a [Value<'a>],
}

#[derive(Debug, Default)]
pub struct Changed {
    /// Rows that were found count, also if they kept their values. Rows that were passed over do not.
    pub count: u64,
    /// An insert's come in the order of its rows.
    pub returned: Vec<RecordBatch>,
}

impl Action {
    pub fn operation(&self) -> Operation {
        match self {
            Action::Insert { .. } => Operation::Insert,
            Action::Update(_) | Action::UpdateByKey { .. } => Operation::Update,
            Action::Delete(_) | Action::DeleteByKey => Operation::Delete,
            Action::Truncate => Operation::Truncate,
        }
    }
}

impl Changed {
    pub fn add(&mut self, more: Changed) {
        self.count += more.count;
        self.returned.extend(more.returned);
    }
}
