//! Changes that take effect together. A transaction that is dropped closes its client, which undoes it.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use keyway_catalog::definition::Origin;
use keyway_protocol::{Result, SqlState, Value};

use super::Dialect;
use super::pool::{Lease, Pool, Rest};
use crate::Transaction;
use crate::change::{Action, Change, Changed, Given};
use crate::select::Select;

/// Of one INSERT, unless one row has more. Both are well below what any database takes.
const MAX_VALUES: usize = 2000;
const MAX_BYTES: usize = 1 << 20;

pub struct Changes {
    lease: Lease,
    /// An insert failed or was dropped, so some of its rows may be missing.
    broken: bool,
    _rest: Rest,
}

impl Changes {
    pub async fn begin(pool: &Arc<Pool>) -> Result<Changes> {
        let mut lease = pool.take().await?;
        lease.altered = true;
        // SQLite can wait for the right to write only at the start.
        let begin = if lease.client().dialect() == Dialect::Sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" };
        lease.execute(begin).await?;
        Ok(Changes { lease, broken: false, _rest: pool.rest() })
    }

    fn check(&self) -> Result<()> {
        match self.broken {
            true => Err(SqlState::WRONG_STATE.error("the transaction is undone, since one of its changes failed")),
            false => Ok(()),
        }
    }
}

#[async_trait]
impl Transaction for Changes {
    async fn apply(&mut self, change: &Change, given: Given<'_>) -> Result<Changed> {
        self.check()?;
        self.broken = true;
        let (Action::Insert { columns, conflict: None }, Origin::Database { relation, .. }, []) =
            (&change.action, &*change.table.leaf.origin, &*change.returning)
        else {
            return Err(SqlState::NOT_SUPPORTED.error("a database takes only plain inserts"));
        };
        let (dialect, width) = (self.lease.client().dialect(), columns.len());
        let own = &change.table.description.columns;
        let names = Vec::from_iter(columns.iter().map(|place| dialect.name(&own[*place].column.name)));
        let head = format!("INSERT INTO {} ({}) VALUES", dialect.relation(relation), names.join(", "));
        // Not every database behind ODBC takes a list of rows.
        let max_values = if matches!(dialect, Dialect::Odbc { .. }) { width } else { MAX_VALUES };
        let (mut count, mut values, mut bytes) = (0, Vec::new(), 0);
        for (row, given_row) in given.rows.iter().enumerate() {
            for value in given_row.iter().map(Value::borrowed) {
                bytes += match &value {
                    Value::Text(text) => text.len(),
                    Value::Binary(binary) => binary.len(),
                    _ => 0,
                };
                values.push(value);
            }
            if values.len() + width > max_values || bytes > MAX_BYTES || row + 1 == given.rows.len() {
                let places = Vec::from_iter((1..=values.len()).map(|number| dialect.placeholder(number)));
                let tuples = Vec::from_iter(places.chunks(width).map(|row| format!("({})", row.join(", "))));
                let insert = (format!("{head} {}", tuples.join(", ")), std::mem::take(&mut values));
                count += self.lease.call(&insert, |client, (sql, values)| client.execute(sql, values)).await?;
                bytes = 0;
            }
        }
        self.broken = false;
        Ok(Changed { count, returned: Vec::new() })
    }

    fn read<'a>(&'a mut self, _: &'a Select, _: &'a [Value<'a>], _: bool) -> BoxStream<'a, Result<RecordBatch>> {
        Box::pin(futures::stream::iter([Err(SqlState::NOT_SUPPORTED.error("a database takes only plain inserts"))]))
    }

    async fn rollback(self: Box<Self>) {}

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.check()?;
        self.lease.execute("COMMIT").await?;
        self.lease.altered = false;
        Ok(())
    }
}
