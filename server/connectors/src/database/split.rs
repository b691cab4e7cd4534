//! Fetches ranges of an integer column at once, each through its own client and on its own task.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::join_all;
use futures::{FutureExt, TryStreamExt};
use keyway_catalog::definition::Fetch;
use keyway_protocol::key::Comparison;
use keyway_protocol::{Column, Result, SqlState, Type, Value, same_name};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::budget::Reservation;
use super::flow::{Last, Outlet};
use super::pool::Lease;
use super::read::Read;
use super::sql::{self, Statement};
use crate::manifest::Behaviour;
use crate::select::{Aggregate, Input, Select, Table, Term};
use crate::{Comparing, SourceColumn};

/// The slots of a range's bounds, beyond those of any select.
const FROM: usize = usize::MAX - 1;
const TO: usize = usize::MAX;

/// Fewer rows than this come sooner through one client.
const MIN_LIMIT: u64 = 10_000;

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

pub struct Split {
    /// Finds the column's least and greatest value, unless both are given.
    bounds: Option<Statement>,
    /// It is open below and takes the NULLs, and the last is open above: so wrong bounds lose no row.
    first: Statement,
    middle: Statement,
    last: Statement,
    limit: Option<u64>,
}

impl Split {
    pub fn of(select: &Select, fetch: &Fetch) -> Option<Split> {
        let (Input::Table(table), None, [], 2..) = (&select.from, &select.group, &*select.order, fetch.num_threads)
        else {
            return None;
        };
        if select.limit.is_some_and(|rows| rows < MIN_LIMIT) || select.filters.iter().chain(&select.hints).any(looks_up)
        {
            return None;
        }
        let name = fetch.split_column.as_ref().filter(|_| !table.description.is_numbered)?;
        let columns = &table.description.columns;
        let place = columns.iter().position(|source| source.column.name == *name);
        let place = place.or_else(|| columns.iter().position(|source| same_name(&source.column.name, name)))?;
        let own = Some(&columns[place]).filter(|own| own.readable && own.column.ty.is_integer())?;
        // The ranges need only some order, where filters need Keyway's. So they use a twin that is trusted.
        let (twin, mut description) = (Term::Column(columns.len()), table.description.clone());
        description.columns.push(SourceColumn { comparing: Comparing::Alike, ..own.clone() });
        let select =
            Select { from: Input::Table(Table { leaf: table.leaf.clone(), description }.into()), ..select.clone() };
        let column = Term::Widen(twin.clone().into(), Type::BigInt);
        let compare = |how, slot| Term::Compare(column.clone().into(), how, Term::Slot(slot, Type::BigInt).into());
        let (from, to) = (compare(Comparison::GreaterOrEqual, FROM), compare(Comparison::Less, TO));
        // As hints, since a row may fall in any range as long as it falls in just one. But none may be left out.
        let range = |more: &[Term]| {
            let statement = sql::write(&Select { hints: [more, &select.hints].concat(), ..select.clone() })?;
            (statement.slots.iter().filter(|slot| **slot >= FROM).count() == more.len()).then_some(statement)
        };
        let bounds = || {
            let bound = |kind| (Term::Aggregate(kind, Some(column.clone().into())), Column::new("bound", Type::BigInt));
            let ends = Select::of(select.from.clone(), vec![bound(Aggregate::Min), bound(Aggregate::Max)]);
            // Other filters could turn two steps into an index into a scan.
            let narrows = |term: &&Term| matches!(term, Term::Compare(left, ..) if column_of(left) == Some(place));
            let hints = select.filters.iter().chain(&select.hints).filter(narrows).cloned().collect();
            sql::write(&Select { hints, group: Some(Vec::new()), ..ends })
        };
        Some(Split {
            bounds: if fetch.split_min.and(fetch.split_max).is_some() { None } else { Some(bounds()?) },
            first: range(&[Term::Or(vec![to.clone(), Term::IsNull(twin.into())])])?,
            middle: range(&[from.clone(), to])?,
            last: range(&[from])?,
            limit: select.limit,
        })
    }

    pub async fn read(&self, read: &Arc<Read>, mut lease: Lease, values: Vec<Value<'static>>, outlet: Outlet) -> Last {
        lease.altered |= read.is_passed;
        let Some(reservation) = Reservation::new(&read.fetch) else {
            tracing::info!("a parallel fetch uses one thread, to stay within max_total_buffer_mb");
            return read.whole(&mut lease, &values, &outlet).await;
        };
        let shared = read.pool.driver.manifest().behaviours.contains(&Behaviour::SharedSnapshot);
        let snapshot = if shared { Some(export(&mut lease).await?) } else { None };
        let (min, max) = self.bounds(&mut lease, &read.fetch, &values).await?.unwrap_or_default();
        let others = max.abs_diff(min).min((reservation.threads - 1).into());
        let join = async |_| {
            let mut lease = read.pool.spare().await?;
            lease.altered = read.is_passed;
            if let Some(snapshot) = &snapshot {
                lease.altered = true;
                lease.execute(&format!("{BEGIN}; SET TRANSACTION SNAPSHOT '{snapshot}'")).await.ok()?;
            } else if read.only_reads {
                lease.forbid_changes().await.ok()?;
            }
            Some(lease)
        };
        let leases = Vec::from_iter(join_all((0..others).map(join)).await.into_iter().flatten().chain([lease]));

        let count = leases.len();
        let cut = |range: usize| {
            (i128::from(min) + (i128::from(max.abs_diff(min)) + 1) * range as i128 / count as i128) as i64
        };
        let (sender, batches) = mpsc::channel(count);
        let mut ranges = JoinSet::new();
        for (range, mut lease) in leases.into_iter().enumerate() {
            let statement = match (range == 0, range + 1 == count) {
                (true, true) => &read.statement,
                (true, false) => &self.first,
                (false, false) => &self.middle,
                (false, true) => &self.last,
            };
            let bind = |slot: &usize| match *slot {
                FROM => Value::BigInt(cut(range)),
                TO => Value::BigInt(cut(range + 1)),
                slot => values[slot].clone(),
            };
            let (sql, values) = (statement.text.clone(), Vec::from_iter(statement.slots.iter().map(bind)));
            let (read, sender) = (read.clone(), sender.clone());
            ranges.spawn(async move {
                let give = |batch| sender.send(batch).map(drop);
                let last = read.part(&mut lease, &sql, &values, give).await?;
                if shared {
                    lease.execute("COMMIT").await?;
                    lease.altered = read.is_passed;
                }
                drop(lease);
                if let Some(last) = last {
                    give(last).await;
                }
                Ok(())
            });
        }
        drop(sender);
        self.gather(ranges, batches, &outlet).await
    }

    /// To return drops the ranges, which stops those that still run.
    async fn gather(
        &self,
        mut ranges: JoinSet<Result<()>>,
        mut batches: mpsc::Receiver<RecordBatch>,
        outlet: &Outlet,
    ) -> Last {
        let mut wanted = self.limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX));
        loop {
            tokio::select! {
                biased;
                Some(ended) = ranges.join_next() => {
                    ended.map_err(|cause| SqlState::INTERNAL.error(format!("a range's fetch failed: {cause}")))??;
                }
                Some(batch) = batches.recv() => {
                    if batch.num_rows() >= wanted {
                        return Ok(Some(batch.slice(0, wanted)));
                    }
                    wanted -= batch.num_rows();
                    outlet.give(batch).await;
                }
                else => return Ok(None),
            }
        }
    }

    async fn bounds(&self, lease: &mut Lease, fetch: &Fetch, values: &[Value<'_>]) -> Result<Option<(i64, i64)>> {
        let mut found = [None; 2];
        if let Some(statement) = &self.bounds {
            let values = Vec::from_iter(statement.slots.iter().map(|slot| values[*slot].clone().into_owned()));
            let columns = ["min", "max"].map(|name| Column::new(name, Type::BigInt));
            let row = one_row(lease, &statement.text, values, columns.into()).await?;
            found = [0, 1].map(|end| if let Some(Value::BigInt(bound)) = row.get(end) { Some(*bound) } else { None });
        }
        Ok(fetch.split_min.or(found[0]).zip(fetch.split_max.or(found[1])).filter(|(min, max)| min <= max))
    }
}

/// Begins a transaction, and gives the name by which others may see what it sees.
async fn export(lease: &mut Lease) -> Result<String> {
    lease.altered = true;
    lease.execute(BEGIN).await?;
    let columns = vec![Column::new("snapshot", Type::Text)];
    let row = one_row(lease, "SELECT pg_catalog.pg_export_snapshot()", Vec::new(), columns).await?;
    Ok(row.iter().map(|name| name.to_string().replace('\'', "''")).collect())
}

async fn one_row(
    lease: &mut Lease,
    sql: &str,
    values: Vec<Value<'static>>,
    columns: Vec<Column>,
) -> Result<Vec<Value<'static>>> {
    let query = (sql.to_owned(), values, columns);
    let batches: Vec<RecordBatch> = lease
        .call(&query, |client, (sql, values, columns)| client.query(sql, values, columns, None).try_collect().boxed())
        .await?;
    let row = batches.iter().filter(|batch| batch.num_rows() > 0).take(1).flat_map(RecordBatch::columns);
    Ok(row.map(|column| Value::from_arrow(column, 0).map_or(Value::Null, Value::into_owned)).collect())
}

/// Whether a filter keeps only given values of a column, as a keyed query's does.
fn looks_up(filter: &Term) -> bool {
    let given = |term: &Term| matches!(term, Term::Slot(..));
    match filter {
        Term::Compare(left, Comparison::Equal, right) => {
            column_of(left).is_some() && given(right) || given(left) && column_of(right).is_some()
        }
        Term::In(term, _) => column_of(term).is_some(),
        Term::And(terms) => terms.iter().any(looks_up),
        Term::Or(terms) => terms.iter().all(looks_up),
        _ => false,
    }
}

fn column_of(term: &Term) -> Option<usize> {
    match term {
        Term::Column(place) => Some(*place),
        Term::Widen(term, _) => column_of(term),
        _ => None,
    }
}
