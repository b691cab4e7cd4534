//! Changes that take effect together. A transaction that is dropped closes its client, which undoes it.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use keyway_catalog::definition::Relation;
use keyway_protocol::{Result, SqlState, Value};

use super::Dialect;
use super::pool::{Lease, Pool, Rest};
use crate::Transaction;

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
    async fn insert(&mut self, table: &Relation, rows: &RecordBatch) -> Result<u64> {
        self.check()?;
        self.broken = true;
        let (dialect, width) = (self.lease.client().dialect(), rows.num_columns());
        if width == 0 || matches!(table, Relation::Query(_)) {
            return Err(SqlState::WRONG_OBJECT_TYPE.error("an insert needs a table and some of its columns"));
        }
        let names = Vec::from_iter(rows.schema_ref().fields().iter().map(|field| dialect.name(field.name())));
        let head = format!("INSERT INTO {} ({}) VALUES", dialect.relation(table), names.join(", "));
        // Not every database behind ODBC takes a list of rows.
        let max_values = if matches!(dialect, Dialect::Odbc { .. }) { width } else { MAX_VALUES };
        let (mut count, mut values, mut bytes) = (0, Vec::new(), 0);
        for row in 0..rows.num_rows() {
            for column in rows.columns() {
                let unknown = || SqlState::TYPE_MISMATCH.error(format!("cannot insert a {}", column.data_type()));
                let value = Value::from_arrow(column, row).ok_or_else(unknown)?;
                bytes += match &value {
                    Value::Text(text) => text.len(),
                    Value::Binary(binary) => binary.len(),
                    _ => 0,
                };
                values.push(value);
            }
            if values.len() + width > max_values || bytes > MAX_BYTES || row + 1 == rows.num_rows() {
                let places = Vec::from_iter((1..=values.len()).map(|number| dialect.placeholder(number)));
                let tuples = Vec::from_iter(places.chunks(width).map(|row| format!("({})", row.join(", "))));
                let insert = (format!("{head} {}", tuples.join(", ")), std::mem::take(&mut values));
                count += self.lease.call(&insert, |client, (sql, values)| client.execute(sql, values)).await?;
                bytes = 0;
            }
        }
        self.broken = false;
        Ok(count)
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        self.check()?;
        self.lease.execute("COMMIT").await?;
        self.lease.altered = false;
        Ok(())
    }
}
