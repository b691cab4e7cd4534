//! Makes a change with as few statements as a database allows.

use std::fmt::Write;

use arrow::array::RecordBatch;
use futures::{FutureExt, TryStreamExt};
use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Result, SqlState, Type, Value};

use super::Dialect;
use super::pool::Lease;
use super::sql::{Changer, Statement};
use crate::change::{Action, Change, Changed, Given};

/// Of one INSERT, unless one row has more. Both are well below what any database takes.
const MAX_VALUES: usize = 2000;
const MAX_BYTES: usize = 1 << 20;

/// An error with the reason, unless the change can be made.
pub fn check(change: &Change) -> Result<()> {
    let sql = Changer::new(change)?;
    let is_odbc = matches!(sql.dialect, Dialect::Odbc { .. });
    let refuse = |why| Err(SqlState::NOT_SUPPORTED.error(why));
    let needs_key = !sql.is_modern() && !change.returning.is_empty();
    match &change.action {
        Action::Update { set, filters } => sql.update(set, filters).map(drop),
        Action::Delete(filters) => sql.delete(filters).map(drop),
        Action::Insert { columns, conflict } => {
            let (key, generated) = (&change.storage.primary_key, change.storage.generated);
            let is_known = |place: &usize| columns.contains(place) || generated == Some(*place);
            if needs_key && (key.is_empty() || !key.iter().all(is_known)) {
                return refuse(
                    "it can return an inserted row only if the row's primary key is given or auto-incremented",
                );
            }
            match conflict.as_deref() {
                Some([]) if is_odbc => refuse("ON CONFLICT must name the columns of a key"),
                Some(key) if !key.iter().all(|place| columns.contains(place)) && !sql.is_modern() => {
                    refuse("ON CONFLICT needs a value for each of its columns")
                }
                _ => Ok(()),
            }
        }
        Action::UpdateByKey { defaults, key, .. } if needs_key && key.iter().any(|place| defaults.contains(place)) => {
            refuse("it cannot return a row whose key is set to its default")
        }
        _ => Ok(()),
    }
}

/// Whether the change is one statement, of which nothing can fail once the database has carried it out.
pub fn is_one_statement(change: &Change, given: Given) -> bool {
    matches!(change.action, Action::Insert { conflict: None, .. })
        && given.rows.len() == 1
        && change.returning.is_empty()
}

pub async fn apply(lease: &mut Lease, change: &Change, given: Given<'_>) -> Result<Changed> {
    let columns = change.returning.iter().map(|(_, column)| column.clone()).collect();
    let mut work = Work { lease, change, sql: Changer::new(change)?, columns, changed: Changed::default() };
    let returns_apart = !work.sql.is_modern() && !change.returning.is_empty();
    match &change.action {
        Action::Insert { columns, conflict } if returns_apart || conflict.is_some() && !work.sql.is_modern() => {
            for row in given.rows {
                work.insert_by_steps(columns, conflict.as_deref(), row).await?;
            }
        }
        Action::Insert { columns, conflict } => work.insert(columns, conflict.as_deref(), given.rows).await?,
        Action::Update { set, filters } => work.run(&work.sql.update(set, filters)?, given.slots).await?,
        Action::Delete(filters) => work.run(&work.sql.delete(filters)?, given.slots).await?,
        Action::Truncate => work.run(&work.sql.truncate(), &[]).await?,
        Action::UpdateByKey { set, defaults, key } => {
            let update = work.sql.update_by_key(set, defaults, key);
            for row in given.rows {
                work.run(&update, row).await?;
                if returns_apart {
                    // The new values come first.
                    work.give_back(key, &picked(key, &[&set[..], key].concat(), row)).await?;
                }
            }
        }
        Action::DeleteByKey(key) => {
            let delete = work.sql.delete_by_key(key);
            for row in given.rows {
                if returns_apart {
                    work.give_back(key, row).await?;
                }
                work.run(&delete, row).await?;
            }
        }
        Action::LockByKey(key) => {
            for row in given.rows {
                let found = work.find(key, row, true).await?;
                work.changed.add(found);
            }
        }
    }
    Ok(work.changed)
}

struct Work<'a> {
    lease: &'a mut Lease,
    change: &'a Change,
    sql: Changer<'a>,
    /// What the returned columns are read into.
    columns: Vec<Column>,
    changed: Changed,
}

impl Work<'_> {
    async fn run(&mut self, statement: &Statement, slots: &[Value<'_>]) -> Result<()> {
        let values = statement.bound(slots);
        if self.change.storage.is_uncounted {
            // With `RETURNING`, SQLite takes a change for which its view has no trigger, and stores nothing.
            let plain = statement.text.trim_end_matches(&self.sql.returning());
            self.lease.describe(&Relation::Query(plain.into())).await?;
        }
        if self.sql.gives_rows() {
            let returned = query(self.lease, &statement.text, &values, &self.columns).await?;
            self.changed.add(returned);
        } else {
            let call = (&statement.text, values);
            self.changed.count += self.lease.call(&call, |client, (sql, values)| client.execute(sql, values)).await?;
        }
        Ok(())
    }

    async fn find(&mut self, key: &[usize], values: &[Value<'_>], locking: bool) -> Result<Changed> {
        query(self.lease, &self.sql.find(key, locking).text, values, &self.columns).await
    }

    /// Reads the returned columns of a row that is changed by another statement.
    async fn give_back(&mut self, key: &[usize], values: &[Value<'_>]) -> Result<()> {
        let found = self.find(key, values, true).await?;
        self.changed.returned.extend(found.returned);
        let lost = || SqlState::SOURCE_FAILED.error("a changed row cannot be found by its key, to be returned");
        (found.count == 1).then_some(()).ok_or_else(lost)
    }

    async fn insert(
        &mut self,
        columns: &[usize],
        conflict: Option<&[usize]>,
        mut rows: &[Vec<Value<'_>>],
    ) -> Result<()> {
        let arrays = if rows.len() > 1 { self.sql.insert_arrays(columns, conflict) } else { None };
        // Not every database behind ODBC takes a list of rows.
        let one_by_one = columns.is_empty() || matches!(self.sql.dialect, Dialect::Odbc { .. });
        while !rows.is_empty() {
            let mut bytes = 0;
            let fitting = rows.iter().take_while(|row| {
                bytes += row.iter().map(size).sum::<usize>();
                bytes <= MAX_BYTES
            });
            let count = match &arrays {
                Some(_) => fitting.count().max(1),
                None if one_by_one => 1,
                // Few lengths make few statements to prepare.
                None => 1 << fitting.take(MAX_VALUES / columns.len()).count().max(1).ilog2(),
            };
            let some = rows.split_off(..count).unwrap_or_default();
            match &arrays {
                Some(statement) => {
                    let values = Vec::from_iter((0..columns.len()).map(|at| array(some, at)));
                    self.run(statement, &values).await?
                }
                None => {
                    let values = Vec::from_iter(some.iter().flatten().map(Value::borrowed));
                    self.run(&self.sql.insert(columns, count, conflict), &values).await?
                }
            }
        }
        Ok(())
    }

    /// For a database without `ON CONFLICT` and `RETURNING`.
    async fn insert_by_steps(
        &mut self,
        columns: &[usize],
        conflict: Option<&[usize]>,
        row: &[Value<'_>],
    ) -> Result<()> {
        let key = conflict.filter(|key| !key.is_empty()).map(|key| (key, picked(key, columns, row)));
        // To lock a key that is absent would lock the gap around it, in which others insert.
        if let Some((key, values)) = &key
            && self.find(key, values, false).await?.count > 0
            && self.find(key, values, true).await?.count > 0
        {
            return Ok(());
        }
        if let Err(error) = self.run(&self.sql.insert(columns, 1, None), row).await {
            // Only MySQL is known to undo no more than the statement.
            let is_passed_over = error.state() == SqlState::UNIQUE_VIOLATION
                && self.sql.dialect == Dialect::MySql
                && match &key {
                    Some((key, values)) => self.find(key, values, true).await?.count > 0,
                    None => conflict.is_some(),
                };
            return if is_passed_over { Ok(()) } else { Err(error) };
        } else if self.columns.is_empty() {
            return Ok(());
        }
        let storage = &self.change.storage;
        let mut values = picked(&storage.primary_key, columns, row);
        for (place, value) in storage.primary_key.iter().zip(&mut values) {
            if storage.generated == Some(*place) && value.exact_number().is_none_or(|number| number.unscaled == 0) {
                let number = [Column::new("id", Type::Decimal { precision: 20, scale: 0 })];
                let last = query(self.lease, "SELECT LAST_INSERT_ID()", &[], &number).await?.returned;
                let last = last.first().and_then(|row| Value::from_arrow(row.column(0), 0));
                *value = last.map_or(Value::Null, Value::into_owned);
            }
        }
        self.give_back(&storage.primary_key, &values).await
    }
}

async fn query(lease: &mut Lease, sql: &str, values: &[Value<'_>], columns: &[Column]) -> Result<Changed> {
    let call = (sql, values, columns);
    let returned: Vec<RecordBatch> = lease
        .call(&call, |client, (sql, values, columns)| client.query(sql, values, columns, None).try_collect().boxed())
        .await?;
    Ok(Changed { count: returned.iter().map(|batch| batch.num_rows() as u64).sum(), returned })
}

/// The values that a row of `columns` has for those of `key`; NULL where it has none.
fn picked<'a>(key: &[usize], columns: &[usize], row: &'a [Value]) -> Vec<Value<'a>> {
    let value = |place| columns.iter().position(|own| own == place).map_or(Value::Null, |at| row[at].borrowed());
    key.iter().map(value).collect()
}

fn size(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len() + 4,
        Value::Binary(bytes) => bytes.len() + 4,
        _ => 16,
    }
}

/// A column of some rows, as PostgreSQL writes an array.
fn array(rows: &[Vec<Value>], at: usize) -> Value<'static> {
    let mut array = String::from("{");
    for row in rows {
        match &row[at] {
            Value::Null => array += "NULL",
            Value::Text(text) => {
                array.push('"');
                let mut rest = &**text;
                while let Some(special) = rest.find(['"', '\\']) {
                    array.extend([&rest[..special], "\\", &rest[special..=special]]);
                    rest = &rest[special + 1..];
                }
                array.extend([rest, "\""]);
            }
            // Its backslash is the only character of any other value that needs an escape.
            bytes @ Value::Binary(_) => _ = write!(array, "\"\\{bytes}\""),
            other => _ = write!(array, "\"{other}\""),
        }
        array.push(',');
    }
    array.pop();
    (array + "}").into()
}
