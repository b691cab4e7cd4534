//! The changes that a source may be asked to make to one of its tables. Everything here has Keyway's meaning.

use std::sync::Arc;

use arrow::array::RecordBatch;
use keyway_protocol::{Column, Value};

use crate::SourceColumn;
use crate::manifest::Operation;
use crate::select::{Table, Term};

/// Columns are named by their places among the table's, whose last ones are those of [`Storage::row_id`].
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
    pub place: Place,
    /// Empty if it has none.
    pub primary_key: Vec<usize>,
    /// Hidden columns that name a row while it is locked. They serve before the primary key.
    pub row_id: Vec<SourceColumn>,
    /// The column that the source numbers by itself.
    pub generated: Option<usize>,
    /// In the source's language, where it has no word for a column's default.
    pub defaults: Vec<(usize, String)>,
    /// Whether the source's count leaves out its changed rows, as SQLite's does those of a view.
    pub is_uncounted: bool,
}

/// Whose rows a table has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// The same for every spelling of the table's name, and for no other table of the connection.
    pub name: String,
    /// The same for every connection that has these rows under that name, if it is known.
    pub database: Option<String>,
    /// The names of all tables whose rows it may show: itself, its children and those that it is a view of.
    pub tables: Vec<String>,
    /// Whether it may also show the rows of any other table of the connection.
    pub is_opaque: bool,
}

impl Place {
    /// Of a table that has only its own rows.
    pub fn table(name: String) -> Place {
        Place { tables: vec![name.clone()], name, ..Place::default() }
    }
}

/// A value is stored exactly, or is an error: it is never rounded or cut to fit. A key is compared as the source's
/// own unique index compares it.
#[derive(Clone, Debug)]
pub enum Action {
    /// Each of [`Given::rows`] has values for `columns`, and the others take their defaults. With `conflict`, a row
    /// is passed over if it would repeat the unique key of those columns, or any if there are none.
    Insert {
        columns: Vec<usize>,
        conflict: Option<Vec<usize>>,
    },
    /// Of the rows that pass all filters. A value is over the row as it was, and `None` is the column's default.
    Update {
        set: Vec<(usize, Option<Term>)>,
        filters: Vec<Term>,
    },
    /// The rows that pass all of these.
    Delete(Vec<Term>),
    /// Each of [`Given::rows`] has values for the columns of `set`, and then for those of `key`. The engine asks for
    /// this where a connector does not accept an [`Action::Update`].
    UpdateByKey {
        set: Vec<usize>,
        defaults: Vec<usize>,
        key: Vec<usize>,
    },
    /// Each of [`Given::rows`] has values for these columns.
    DeleteByKey(Vec<usize>),
    /// Only locks and returns the rows that [`Action::DeleteByKey`] would delete.
    LockByKey(Vec<usize>),
    Truncate,
}

/// The values that a change is made with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Given<'a> {
    /// Each new value has come through [`Table::storable`].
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
            Action::Update { .. } | Action::UpdateByKey { .. } | Action::LockByKey(_) => Operation::Update,
            Action::Delete(_) | Action::DeleteByKey(_) => Operation::Delete,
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
