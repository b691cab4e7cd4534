//! Sends each new row to the source that owns it.

use std::collections::BTreeMap;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::sql::sqlparser::ast::{self, Ident};
use futures::TryStreamExt;
use futures::future::{join_all, try_join_all};
use keyway_connectors::change::{Action, Changed, Given};
use keyway_dialect::{Parameter, RowBinder, error};
use keyway_protocol::{Result, SqlState, Value};
use keyway_routing::write::{Conflict, Input};

use super::defaults::Filler;
use super::prepared::check_count;
use super::{Prepared, Set, Writer, cell};
use crate::bindings::Restriction;
use crate::live::{Accepted, Row, Target};
use crate::scope::Scope;
use crate::spool::Spool;
use crate::transaction::Committing;

/// A row, with its owner's place among the table's sources.
pub(super) type Routed = (usize, Row);

/// Rows for one source that have values for the same columns.
struct Parcel {
    accepted: Accepted,
    rows: Vec<Vec<Value<'static>>>,
    /// Their places among all the rows.
    places: Vec<u32>,
}

fn route(scope: &Scope, prepared: &Prepared, row: Row, restriction: &Restriction) -> Result<Routed> {
    let owner = prepared.owners.owner(&row)?;
    prepared.check_seen(owner, &row)?;
    prepared.owners.check_prefix(owner, &row, restriction, &scope.planner).map(|()| (owner, row))
}

/// The slot of a value that is only a parameter.
fn slot(value: &ast::Expr) -> Option<usize> {
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) = value else { return None };
    name[1..].parse::<usize>().ok()?.checked_sub(1)
}

/// Works out the rows of `VALUES`. Plain parameters need no binder, and so cost next to nothing.
pub(super) fn route_values(
    scope: &Scope,
    prepared: &Prepared,
    values: &[Vec<Option<ast::Expr>>],
    parameters: &[Value],
    restriction: &Restriction,
    routed: &mut Vec<Routed>,
) -> Result<()> {
    let computes = values.iter().flatten().flatten().any(|value| slot(value).is_none());
    let known = if computes { prepared.values(parameters) } else { Vec::new() };
    let given = |slot: usize| prepared.statement.slots()[slot].value(parameters).borrowed();
    evaluate(scope, prepared, values, &known, given, |row| {
        route(scope, prepared, row, restriction).map(|row| routed.push(row))
    })
}

fn evaluate<'v>(
    scope: &Scope,
    prepared: &Prepared,
    values: &[Vec<Option<ast::Expr>>],
    known: &[Parameter],
    given: impl Fn(usize) -> Value<'v>,
    mut take: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let (names, mut binder, columns) = (scope.names(), None, prepared.columns());
    let mut filler = Filler::new(scope, prepared);
    for values in values {
        let mut row = vec![None; columns.len()];
        for (value, &place) in values.iter().zip(&prepared.inserted) {
            let Some(value) = value else { continue };
            let column = &columns[place];
            let value = match (slot(value), &mut binder) {
                (Some(slot), _) => {
                    let assigned = prepared.assigner.assign(&given(slot), column);
                    assigned.map_err(|error| error.context(format_args!("column {:?}", column.name)))?
                }
                (None, Some(binder)) => RowBinder::constant(binder, value, column)?,
                (None, None) => {
                    binder.insert(RowBinder::new(&*names, known, &scope.planner.settings)?).constant(value, column)?
                }
            };
            row[place] = Some(prepared.checked(place, value)?);
        }
        take(filler.fill(row)?)?;
    }
    Ok(())
}

impl Writer<'_> {
    pub(super) async fn insert(
        &self,
        named: &[Ident],
        input: &Input,
        conflict: Option<&Conflict>,
        set: &Set,
    ) -> Result<u64> {
        let (scope, prepared) = (self.scope, self.prepared);
        let query = match input {
            Input::Query(query) => query,
            Input::Values(values) => {
                let given = |slot: usize| {
                    if let Parameter::Known(value) = &set.values[slot] { value.borrowed() } else { Value::Null }
                };
                let mut rows = Vec::new();
                evaluate(scope, prepared, values, &set.values, given, |row| {
                    route(scope, prepared, row, &set.restriction).map(|row| rows.push(row))
                })?;
                return self.insert_rows(rows, conflict, set).await;
            }
        };
        let columns = prepared.picked(&prepared.inserted);
        let (mut rows, width) = self.query(set, |names| {
            RowBinder::new(names, &set.values, &scope.planner.settings)?.rows(query, &columns, None)
        })?;
        check_count(width, columns.len(), named)?;
        // All is read, and found to have an owner, before anything is written: the query may read the same table.
        let mut spool = Spool::new(scope.planner.runtime());
        while let Some(batch) = rows.try_next().await? {
            self.route_batch(&batch, set)?;
            spool.push(batch)?;
        }
        drop(rows);
        let (mut rows, mut count) = (spool.rows(), 0);
        while let Some(batch) = rows.try_next().await? {
            count += self.insert_rows(self.route_batch(&batch, set)?, conflict, set).await?;
        }
        Ok(count)
    }

    fn route_batch(&self, batch: &RecordBatch, set: &Set) -> Result<Vec<Routed>> {
        let mut filler = Filler::new(self.scope, self.prepared);
        let routed = |number| {
            let mut row = vec![None; self.prepared.columns().len()];
            for (column, &place) in self.prepared.inserted[..batch.num_columns()].iter().enumerate() {
                row[place] = Some(self.prepared.checked(place, cell(batch, column, number))?);
            }
            route(self.scope, self.prepared, filler.fill(row)?, &set.restriction)
        };
        (0..batch.num_rows()).map(routed).collect()
    }

    async fn insert_rows(&self, rows: Vec<Routed>, conflict: Option<&Conflict>, set: &Set) -> Result<u64> {
        let targets = self.targets(&rows).await?;
        let key = conflict.map(|conflict| self.prepared.places(&conflict.key)).transpose()?;
        match (conflict.and_then(|conflict| conflict.update.as_ref()), key) {
            (Some(update), Some(key)) => self.upsert(&targets, rows, &key, update, set).await,
            (_, key) => self.send(&targets, self.parcels(&targets, rows, key.as_deref())?).await,
        }
    }

    /// Rows that are all that the statement writes.
    pub(super) async fn insert_alone(&self, rows: Vec<Routed>) -> Result<u64> {
        let targets = self.targets(&rows).await?;
        let parcels = self.parcels(&targets, rows, None)?;
        match (&parcels[..], self.alone) {
            // The source commits it by itself, in the same round trip.
            ([Parcel { accepted, rows, .. }], Some(commitment)) if rows.len() == 1 && self.returning.is_none() => {
                let _committing = Committing(vec![accepted.source.party()]);
                commitment.begin();
                let changed = accepted.source.connector.clone().apply(&accepted.change, Given { rows, slots: &[] });
                Ok(changed.await.map_err(|error| accepted.failed(error))?.count)
            }
            _ => self.send(&targets, parcels).await,
        }
    }

    /// The rows' owners, by their places among the sources.
    async fn targets(&self, rows: &[Routed]) -> Result<BTreeMap<usize, Target>> {
        let owners = std::collections::BTreeSet::from_iter(rows.iter().map(|(owner, _)| *owner));
        let targets = try_join_all(owners.into_iter().map(|owner| Target::open(&self.prepared.owners, owner))).await?;
        Target::check_connections(&targets, false)?;
        Ok(targets.into_iter().map(|target| (target.number, target)).collect())
    }

    /// In the order of their sources.
    fn parcels(
        &self,
        targets: &BTreeMap<usize, Target>,
        rows: Vec<Routed>,
        conflict: Option<&[usize]>,
    ) -> Result<Vec<Parcel>> {
        // With the columns that each one's rows have values for.
        let mut parcels = BTreeMap::<usize, Vec<(Vec<bool>, Parcel)>>::new();
        for (place, (owner, row)) in (0..).zip(rows) {
            let (target, own) = (&targets[&owner], parcels.entry(owner).or_default());
            let given = || row.iter().map(Option::is_some);
            if own.last().is_none_or(|(last, _)| !last.iter().copied().eq(given())) {
                let accepted = self.accept_insert(target, &row, conflict)?;
                own.push((given().collect(), Parcel { accepted, rows: Vec::new(), places: Vec::new() }));
            }
            let (_, parcel) = own.last_mut().expect("one has been added");
            parcel.rows.push(stored(target, row)?);
            parcel.places.push(place);
        }
        Ok(parcels.into_values().flatten().map(|(_, parcel)| parcel).collect())
    }

    /// Of rows that have values for the same columns as this one.
    pub(super) fn accept_insert(&self, target: &Target, row: &Row, conflict: Option<&[usize]>) -> Result<Accepted> {
        let columns = target.places((0..row.len()).filter(|place| row[*place].is_some()))?;
        let key = conflict.map(|key| target.places(key.iter().copied())).transpose()?;
        if key.as_ref().is_some_and(Vec::is_empty) && conflict.is_some_and(|key| !key.is_empty()) {
            let message = "the columns of ON CONFLICT are constants, and no key of the source";
            return Err(target.source().blame(SqlState::INVALID_REFERENCE.error(message)));
        }
        self.accept(target, Action::Insert { columns, conflict: key })
    }

    /// To all sources at once.
    async fn send(&self, targets: &BTreeMap<usize, Target>, parcels: Vec<Parcel>) -> Result<u64> {
        // In order, so that two statements never wait for each other.
        for target in targets.values().filter(|target| target.has_one_writer()) {
            self.turn.begin(&target.source().connector).await.map_err(|error| target.source().blame(error))?;
        }
        let sent =
            parcels.iter().map(|parcel| parcel.accepted.apply(&self.turn, Given { rows: &parcel.rows, slots: &[] }));
        // A failure waits for the others, since to stop one would cost its session. It names the first cause.
        let mut outcomes = join_all(Vec::from_iter(sent)).await;
        let is_cause =
            |end: &Result<Changed>| end.as_ref().is_err_and(|error| error.state() != SqlState::TRANSACTION_FAILED);
        if let Some(cause) = outcomes.iter().position(is_cause) {
            outcomes.swap_remove(cause)?;
        }
        let (mut count, mut returned, mut places) = (0, Vec::new(), Vec::<u32>::new());
        for (parcel, changed) in parcels.iter().zip(outcomes) {
            let changed = changed?;
            count += changed.count;
            returned.extend(parcel.accepted.returned(changed)?);
            places.extend(&parcel.places);
        }
        // Generated keys are told apart only by their order.
        if parcels.len() > 1 && !returned.is_empty() && count == places.len() as u64 && returned[0].num_columns() > 0 {
            let mut order = Vec::from_iter(0..places.len() as u32);
            order.sort_unstable_by_key(|at| places[*at as usize]);
            let all = concat_batches(returned[0].schema_ref(), &returned);
            returned = vec![
                all.and_then(|all| take_record_batch(&all, &UInt32Array::from(order)))
                    .map_err(|cause| error(cause.into()))?,
            ];
        }
        returned.iter().try_for_each(|rows| self.keep_rows(rows)).map(|()| count)
    }
}

/// A row's values as its source is sent them.
pub(super) fn stored(target: &Target, row: Row) -> Result<Vec<Value<'static>>> {
    let mut values = Vec::with_capacity(row.len());
    for (place, value) in row.into_iter().enumerate() {
        if let Some(value) = value {
            values.extend(target.stored(place, value)?);
        }
    }
    Ok(values)
}
