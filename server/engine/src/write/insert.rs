//! Sends each new row to the source that owns it.

use std::collections::BTreeMap;
use std::ops::Range;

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
use super::held::Held;
use super::prepared::check_count;
use super::{Prepared, Set, Writer, cell};
use crate::bindings::Restriction;
use crate::live::{Accepted, Row, Target};
use crate::scope::Scope;
use crate::spool::Spool;
use crate::transaction::Committing;

/// A row, with its owner's place among the table's sources.
pub(super) type Routed = (usize, Row);

/// Rows that are sent together.
#[derive(Default)]
pub(super) struct Load {
    pub rows: Vec<Routed>,
    pub held: Held,
}

/// Rows for one source that have values for the same columns.
struct Parcel {
    accepted: Accepted,
    rows: Vec<Vec<Value<'static>>>,
    /// Their places among all the rows.
    places: Vec<u32>,
}

impl Load {
    fn route(&mut self, scope: &Scope, prepared: &Prepared, row: Row, restriction: &Restriction) -> Result<()> {
        self.held.add(prepared, row.iter().map(Option::as_ref))?;
        let owner = prepared.owners.owner(&row)?;
        prepared.check_seen(owner, &row)?;
        prepared.owners.check_prefix(owner, &row, restriction, &scope.planner).map(|()| self.rows.push((owner, row)))
    }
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
    load: &mut Load,
) -> Result<()> {
    let computes = values.iter().flatten().flatten().any(|value| slot(value).is_none());
    let known = if computes { prepared.values(parameters) } else { Vec::new() };
    let given = |slot: usize| prepared.statement.slots()[slot].value(parameters).borrowed();
    evaluate(scope, prepared, values, &known, given, |row| load.route(scope, prepared, row, restriction))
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
        let (mut row, mut held) = (vec![None; columns.len()], Held::default());
        for (value, &place) in values.iter().zip(&prepared.inserted) {
            let Some(value) = value else { continue };
            let column = &columns[place];
            let value = match (slot(value), &mut binder) {
                (Some(slot), _) => {
                    let assigned = prepared.assigner.assign(&given(slot), column);
                    assigned.map_err(|error| error.context(format_args!("column {:?}", column.name)))?
                }
                (None, Some(binder)) => RowBinder::constant(binder, value, column, &prepared.watch)?,
                (None, None) => {
                    let binder = binder.insert(RowBinder::new(&*names, known, &scope.planner.settings)?);
                    binder.constant(value, column, &prepared.watch)?
                }
            };
            held.add(prepared, [Some(&value)])?;
            row[place] = Some(prepared.checked(place, value)?);
        }
        drop(held);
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
                let mut load = Load::default();
                evaluate(scope, prepared, values, &set.values, given, |row| {
                    load.route(scope, prepared, row, &set.restriction)
                })?;
                return self.insert_rows(load, conflict, set).await;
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
            self.loads(&batch, set).try_for_each(|load| load.map(drop))?;
            spool.push(batch)?;
        }
        drop(rows);
        let (mut rows, mut count) = (spool.rows(), 0);
        while let Some(batch) = rows.try_next().await? {
            for load in self.loads(&batch, set) {
                count += self.insert_rows(load?, conflict, set).await?;
            }
        }
        Ok(count)
    }

    /// A batch's rows, a portion at a time, since defaults may make them far larger.
    fn loads(&self, batch: &RecordBatch, set: &Set) -> impl Iterator<Item = Result<Load>> {
        let mut numbers = 0..batch.num_rows();
        std::iter::from_fn(move || (!numbers.is_empty()).then(|| self.load(batch, &mut numbers, set)))
    }

    fn load(&self, batch: &RecordBatch, numbers: &mut Range<usize>, set: &Set) -> Result<Load> {
        let (mut filler, mut load) = (Filler::new(self.scope, self.prepared), Load::default());
        while !load.held.is_full()
            && let Some(number) = numbers.next()
        {
            let mut row = vec![None; self.prepared.columns().len()];
            for (column, &place) in self.prepared.inserted[..batch.num_columns()].iter().enumerate() {
                row[place] = Some(self.prepared.checked(place, cell(batch, column, number))?);
            }
            load.route(self.scope, self.prepared, filler.fill(row)?, &set.restriction)?;
        }
        Ok(load)
    }

    async fn insert_rows(&self, load: Load, conflict: Option<&Conflict>, set: &Set) -> Result<u64> {
        let Load { rows, held: _held } = load;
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
