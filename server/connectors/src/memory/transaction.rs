//! Changes to tables in memory, which nobody else sees until they are committed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::{self, BoxStream, StreamExt};
use keyway_protocol::key::cast;
use keyway_protocol::{Error, Result, SqlState, Value};
use tokio::sync::OwnedMutexGuard;

use super::Memory;
use super::table::{Key, Pending, Read, Row, Stored, batches};
use crate::Transaction;
use crate::change::{Action, Change, Changed, Given};
use crate::select::Select;

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Changes {
    memory: Arc<Memory>,
    drafts: Vec<Draft>,
    _turn: OwnedMutexGuard<()>,
}

/// A table as the transaction has left it.
struct Draft {
    table: Arc<Stored>,
    pending: Pending,
    count: usize,
}

impl Changes {
    pub async fn begin(memory: Arc<Memory>) -> Result<Changes> {
        let busy = format!("another transaction has been writing to this connection for {PATIENCE:?}");
        let turn = tokio::time::timeout(PATIENCE, memory.writer.clone().lock_owned()).await;
        Ok(Changes { _turn: turn.map_err(|_| SqlState::SOURCE_UNAVAILABLE.error(busy))?, memory, drafts: Vec::new() })
    }

    fn draft(&mut self, table: Arc<Stored>) -> &mut Draft {
        let known = self.drafts.iter().position(|draft| Arc::ptr_eq(&draft.table, &table));
        let place = known.unwrap_or_else(|| {
            let count = table.rows.read().len();
            self.drafts.push(Draft { table, pending: Pending::new(), count });
            self.drafts.len() - 1
        });
        &mut self.drafts[place]
    }
}

impl Draft {
    fn take(&mut self, key: Key) -> Option<Row> {
        let row = self.table.get(&key, &self.pending)?;
        self.pending.insert(key, None);
        self.count -= 1;
        Some(row)
    }

    /// Checks a whole row, and gives its key.
    fn key_of(&self, row: &[Value]) -> Result<Key> {
        let mut cells = row.iter().zip(&self.table.columns);
        if let Some((_, column)) = cells.find(|(value, column)| **value == Value::Null && !column.nullable) {
            return Err(SqlState::NOT_NULL_VIOLATION.error(format!("column {:?} cannot be NULL", column.name)));
        }
        self.table.key_of(0..row.len(), row)
    }

    fn put(&mut self, key: Key, row: Row) -> Result<Row> {
        if self.table.get(&key, &self.pending).is_some() {
            let shown = self.table.storage.primary_key.iter().map(|place| crate::shown(&row[*place].to_string()));
            let message = format!("a row has the primary key ({}) already", Vec::from_iter(shown).join(", "));
            return Err(SqlState::UNIQUE_VIOLATION.error(message));
        }
        self.pending.insert(key, Some(row.clone()));
        self.count += 1;
        Ok(row)
    }

    /// `defaults` are the columns that take the table's own default, which only a generated one has.
    fn set(&self, row: &mut [Value<'static>], places: &[usize], values: &[Value], defaults: &[usize]) -> Result<()> {
        for place in defaults {
            let is_generated = self.table.storage.generated == Some(*place);
            let number = is_generated.then(|| self.table.numbered.fetch_add(1, Relaxed) + 1);
            row[*place] = cast(&number.into(), self.table.columns[*place].ty)?.into_owned();
        }
        places.iter().zip(values).for_each(|(place, value)| row[*place] = value.clone().into_owned());
        Ok(())
    }

    fn clear(&mut self) -> Vec<Row> {
        let keys = Vec::from_iter(self.table.rows.read().keys().chain(self.pending.keys()).cloned());
        keys.into_iter().filter_map(|key| self.take(key)).collect()
    }
}

fn full(limit: usize) -> Error {
    SqlState::LIMIT_EXCEEDED.error(format!("the table would have more than its table_row_limit of {limit} rows"))
}

#[async_trait]
impl Transaction for Changes {
    async fn apply(&mut self, change: &Change, given: Given<'_>) -> Result<Changed> {
        let (limit, upserts) = (self.memory.row_limit, self.memory.upserts);
        let draft = self.draft(self.memory.table(&change.table.leaf)?);
        let (table, mut changed) = (draft.table.clone(), Vec::new());
        let find = |key: &[usize], values: &[Value]| table.key_of(key.iter().copied(), values);
        match &change.action {
            Action::Insert { columns, conflict } => {
                let defaults = Vec::from_iter(table.storage.generated.filter(|place| !columns.contains(place)));
                for values in given.rows {
                    let mut row = vec![Value::Null; table.width];
                    row.resize_with(table.columns.len(), || table.arrivals.fetch_add(1, Relaxed).into());
                    draft.set(&mut row, columns, values, &defaults)?;
                    let key = draft.key_of(&row)?;
                    if conflict.is_some() && table.get(&key, &draft.pending).is_some() {
                        continue;
                    } else if upserts {
                        draft.take(key.clone());
                    }
                    changed.push(draft.put(key, row.into())?);
                    (draft.count <= limit).then_some(()).ok_or_else(|| full(limit))?;
                }
            }
            Action::UpdateByKey { set, defaults, key } => {
                // All go before any comes back, so that a row may take the key that another leaves.
                let mut taken = Vec::new();
                for values in given.rows {
                    taken.extend(draft.take(find(key, &values[set.len()..])?).map(|row| (row.to_vec(), values)));
                }
                for (mut row, values) in taken {
                    draft.set(&mut row, set, values, defaults)?;
                    changed.push(draft.put(draft.key_of(&row)?, row.into())?);
                }
            }
            Action::DeleteByKey(key) => {
                for values in given.rows {
                    changed.extend(draft.take(find(key, values)?));
                }
            }
            Action::LockByKey(key) => {
                for values in given.rows {
                    changed.extend(table.get(&find(key, values)?, &draft.pending));
                }
            }
            Action::Delete(filters) if filters.is_empty() => changed = draft.clear(),
            Action::Truncate => _ = draft.clear(),
            Action::Update { .. } | Action::Delete(_) => {
                return Err(SqlState::INTERNAL.error("the change was not accepted"));
            }
        }
        let count = changed.len() as u64;
        changed.retain(|_| !change.returning.is_empty());
        Ok(Changed { count, returned: batches(changed, change.returning.clone()).collect::<Result<_>>()? })
    }

    fn read<'a>(
        &'a mut self,
        select: &'a Select,
        values: &'a [Value<'a>],
        _: bool,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        let unprepared = || SqlState::INTERNAL.error("the select was not prepared");
        let rows = Read::new(self.memory.clone(), select).ok_or_else(unprepared).and_then(|read| {
            let table = self.memory.table(&read.leaf)?;
            Ok(read.rows(values, &self.draft(table).pending))
        });
        rows.unwrap_or_else(|error| stream::iter([Err(error)]).boxed())
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        let (tables, changes): (Vec<_>, Vec<_>) = self.drafts.drain(..).map(|it| (it.table, it.pending)).unzip();
        let locked = Vec::from_iter(tables.iter().map(|table| table.rows.write()));
        for (mut rows, pending) in locked.into_iter().zip(changes) {
            for (key, row) in pending {
                _ = if let Some(row) = row { rows.insert(key, row) } else { rows.remove(&key) };
            }
        }
        Ok(())
    }

    async fn rollback(self: Box<Self>) {}
}
