//! A source that is opened for writing, and how the table's columns become its own.

mod apart;
mod owners;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::logical_expr::Expr;
use futures::stream::{self, StreamExt};
use keyway_connectors::change::{Action, Change, Changed, Given, Storage};
use keyway_connectors::select::{Table, Term};
use keyway_connectors::{Description, Leaf, Rows};
use keyway_dialect::error;
use keyway_protocol::{Column, Error, Result, SqlState, Value, fold};

use self::owners::value_of;
pub(crate) use self::owners::{Owners, Row};
use super::fragment::{Fragment, Mapping};
use super::push::{Direct, Opened, Pipe};
use super::{LiveSource, LiveTable};
use crate::expression::batch_of;
use crate::transaction::{Transaction, Turn};

/// Its fragment reads the source itself, and has the hidden columns that name a row.
#[derive(Clone)]
pub(super) struct Writable {
    fragment: Arc<Fragment>,
    storage: Arc<Storage>,
}

pub(crate) struct Target {
    /// Its place among the table's sources.
    pub number: usize,
    opened: Opened,
    storage: Arc<Storage>,
}

/// A change that its source will make.
pub(crate) struct Accepted {
    pub source: Arc<LiveSource>,
    pub change: Change,
    /// Turns what the source returns into the table's columns.
    pipe: Option<Pipe>,
    fragment: Arc<Fragment>,
}

impl Writable {
    async fn open(source: &LiveSource, table: &LiveTable) -> Result<Writable> {
        let fragment = Fragment::open(source, &Leaf::whole(&source.definition.origin), &table.shape).await?;
        let storage = source.connector.storage(&fragment.table).await?;
        let Table { leaf, description } = &*fragment.table;
        let columns = [&description.columns[..], &storage.row_id].concat();
        let table = Table { leaf: leaf.clone(), description: Description { columns, ..description.clone() } };
        let fragment = Fragment { table: table.into(), ..fragment };
        Ok(source.writable.lock().insert(Writable { fragment: fragment.into(), storage: storage.into() }).clone())
    }
}

impl Target {
    pub async fn open(owners: &Owners, number: usize) -> Result<Target> {
        owners.obstacle(number).map_or(Ok(()), Err)?;
        let (table, source) = (owners.table.clone(), owners.table.sources[number].clone());
        let known = source.writable.lock().clone().filter(|known| known.fragment.is_fresh());
        let Writable { fragment, storage } = match known {
            Some(known) => known,
            None => Box::pin(Writable::open(&source, &table)).await.map_err(|error| source.blame(error))?,
        };
        Ok(Target { number, opened: Opened { table, source, fragment }, storage })
    }

    pub fn source(&self) -> &Arc<LiveSource> {
        &self.opened.source
    }

    fn own(&self) -> &Arc<Table> {
        &self.opened.fragment.table
    }

    /// Whether a transaction takes the one right to write there.
    pub fn has_one_writer(&self) -> bool {
        self.own().description.dialect == Some(keyway_connectors::database::Dialect::Sqlite)
    }

    pub fn has_declared_keys(&self) -> bool {
        self.opened.source.holding.is_some()
    }

    fn refusal(&self, column: usize, why: &str) -> Error {
        let name = &self.opened.table.shape.columns[column].name;
        self.source().blame(SqlState::NOT_SUPPORTED.error(format!("column {name:?} {why}")))
    }

    /// Where the source keeps one of the table's columns. `None` if it is a constant.
    pub fn place(&self, column: usize) -> Result<Option<usize>> {
        match &self.opened.fragment.mapping[column] {
            Mapping::Column(place) => Ok(Some(*place)),
            Mapping::Constant(_) => Ok(None),
            Mapping::Expression(_) => Err(self.refusal(column, "is mapped to an expression, and so cannot be written")),
        }
    }

    /// The source's places for those of some columns that it keeps.
    pub fn places(&self, columns: impl IntoIterator<Item = usize>) -> Result<Vec<usize>> {
        columns.into_iter().filter_map(|column| self.place(column).transpose()).collect()
    }

    /// A column's new value as the source is sent it. `None` for a constant, which it must equal.
    pub fn stored(&self, column: usize, value: Value<'static>) -> Result<Option<Value<'static>>> {
        match &self.opened.fragment.mapping[column] {
            Mapping::Constant(constant) if value_of(constant).as_ref() != Some(&value) => {
                Err(self.refusal(column, &format!("is {constant} in all of its rows")))
            }
            _ => {
                let stored = self.place(column)?.map(|place| self.own().storable(place, value));
                stored.transpose().map_err(|error| self.source().blame(error))
            }
        }
    }

    /// Whether the source, given an exact number for a column, refuses just those that the table would.
    pub fn checks_alike(&self, column: usize) -> bool {
        let Mapping::Column(place) = self.opened.fragment.mapping[column] else { return false };
        let (own, column) = (&self.own().description.columns[place].column, &self.opened.table.shape.columns[column]);
        own.ty == column.ty && (column.nullable || !own.nullable)
    }

    /// Refuses to set a column from which the source's mapping makes a part of the key, other than that column.
    pub fn check_key_is_apart(&self, column: usize, key_columns: &[usize]) -> Result<()> {
        let Some(place) = self.place(column)?.filter(|_| self.has_declared_keys()) else { return Ok(()) };
        let name = fold(&self.own().description.columns[place].column.name);
        let is_made_of_it = |part: &usize| match &self.opened.fragment.mapping[*part] {
            Mapping::Column(own) => *own == place && *part != column,
            Mapping::Expression(expr) => expr.column_refs().iter().any(|own| own.name == name),
            Mapping::Constant(_) => false,
        };
        match key_columns.iter().any(is_made_of_it) {
            true => {
                Err(self.refusal(column, "is mapped into the key, so to update it might move rows out of the source"))
            }
            false => Ok(()),
        }
    }

    /// The table's columns for the one that the source numbers, or else for its primary key.
    pub fn generated(&self) -> Vec<usize> {
        let own = self.storage.generated.as_ref().map_or(&self.storage.primary_key[..], std::slice::from_ref);
        let mapping = &self.opened.fragment.mapping;
        let column = |own: &usize| mapping.iter().position(|it| matches!(it, Mapping::Column(place) if place == own));
        own.iter().filter_map(column).collect()
    }

    /// The source's columns that name a row. Empty if there are none.
    pub fn identity(&self) -> Vec<usize> {
        let width = self.own().description.columns.len();
        match self.storage.row_id.len() {
            0 => self.storage.primary_key.clone(),
            hidden => (width - hidden..width).collect(),
        }
    }

    /// `None` unless the source can be sent all these filters and values.
    pub fn direct(&self, filters: &[Expr], values: &[&Expr]) -> Option<Direct> {
        self.opened.direct(filters, values)
    }

    /// Locks the rows that may pass some filters. Gives some columns of those that do, and then their identity.
    pub fn lock(&self, columns: &[usize], filters: &[Expr], transaction: &Transaction) -> Result<Rows> {
        let pipe = Arc::new(self.opened.pipe(columns, &self.identity(), Some(filters))?);
        let Some(values) = pipe.values() else { return Ok(stream::iter([Err(Pipe::refused(self.source()))]).boxed()) };
        let rows = transaction.read(&self.source().connector, pipe.select.clone(), values, true);
        Ok(pipe.over(rows))
    }

    /// An error with the reason, unless the source makes the change. `returned` are columns of the table.
    pub fn accept(&self, action: Action, returned: Option<&[usize]>) -> Result<Accepted> {
        let pipe = returned.map(|columns| self.opened.pipe(columns, &[], None)).transpose()?;
        let place = |(term, column): &(Term, Column)| match term {
            Term::Column(place) => Some((*place, column.clone())),
            _ => None,
        };
        let mut returning = Vec::from_iter(pipe.iter().flat_map(|pipe| pipe.select.outputs.iter().filter_map(place)));
        // Where only the table says NOT NULL, a default is read back, so that a NULL fails now and not at every read.
        for (mapping, column) in self.opened.fragment.mapping.iter().zip(&self.opened.table.shape.columns) {
            if let Mapping::Column(place) = mapping
                && !column.nullable
                && self.own().description.columns[*place].column.nullable
                && self.storage.generated != Some(*place)
                && takes_default(&action, *place)
            {
                returning.push((*place, column.clone()));
            }
        }
        let (source, fragment) = (self.source().clone(), self.opened.fragment.clone());
        let change = Change { table: self.own().clone(), storage: self.storage.clone(), action, returning };
        source.connector.accepts(&change).map_err(|error| source.blame(error))?;
        Ok(Accepted { source, change, pipe, fragment })
    }
}

fn takes_default(action: &Action, place: usize) -> bool {
    match action {
        Action::Insert { columns, .. } => !columns.contains(&place),
        Action::Update { set, .. } => set.contains(&(place, None)),
        Action::UpdateByKey { defaults, .. } => defaults.contains(&place),
        _ => false,
    }
}

impl Accepted {
    pub async fn apply(&self, turn: &Turn<'_>, given: Given<'_>) -> Result<Changed> {
        let sent = turn.apply(self.source.party(), &self.change, given).await;
        sent.map_err(|error| self.source.blame(error))?.map_err(|error| self.failed(error))
    }

    /// The columns that were asked for, of each changed row.
    pub fn returned(&self, changed: Changed) -> Result<Vec<RecordBatch>> {
        let Some(pipe) = self.pipe.as_ref().filter(|_| changed.count > 0) else { return Ok(Vec::new()) };
        let batches = match self.change.returning.is_empty() {
            true => vec![batch_of(&Schema::empty().into(), Vec::new(), changed.count as usize).map_err(error)?],
            false => changed.returned,
        };
        batches.into_iter().filter(|batch| batch.num_rows() > 0).map(|batch| pipe.finish(batch)).collect()
    }

    /// The source's error, after which it is described again in case its columns have changed.
    pub fn failed(&self, error: Error) -> Error {
        if !error.state().as_str().starts_with("23") {
            self.fragment.spoil();
        }
        self.source.blame(error)
    }
}
