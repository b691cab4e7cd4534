//! Changes that take effect together.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use keyway_protocol::{Error, Result, SqlState, Value};
use tokio::runtime::Handle;

use super::driver::POSTGRES_BEGIN;
use super::pool::{Lease, Pool, Rest};
use super::{Dialect, change, sql};
use crate::Transaction;
use crate::change::{Change, Changed, Given};
use crate::select::Select;

/// SQLite can wait for the right to write only at the start. Once it spills changed pages, it shuts readers out.
const SQLITE_BEGIN: &str = "PRAGMA cache_spill = 65536; BEGIN IMMEDIATE";

pub struct Changes {
    /// Until the transaction ends.
    lease: Option<Lease>,
    pool: Arc<Pool>,
    /// A transaction may be dropped on any thread.
    runtime: Handle,
    _rest: Rest,
}

impl Changes {
    pub async fn begin(pool: &Arc<Pool>) -> Result<Changes> {
        let mut lease = pool.take().await?;
        lease.altered = true;
        let begin = match lease.client().dialect() {
            Dialect::Postgres => POSTGRES_BEGIN,
            Dialect::Sqlite => SQLITE_BEGIN,
            Dialect::MySql | Dialect::Odbc { .. } => "BEGIN",
        };
        lease.execute(begin).await?;
        if begin != POSTGRES_BEGIN && lease.client().product() == Dialect::Postgres {
            // Its ODBC driver must begin a transaction itself.
            lease.execute(POSTGRES_BEGIN.trim_start_matches("BEGIN; ")).await?;
        }
        Ok(Changes { lease: Some(lease), pool: pool.clone(), runtime: Handle::current(), _rest: pool.rest() })
    }

    fn lease(&mut self) -> &mut Lease {
        self.lease.as_mut().expect("only the end of a transaction takes its lease")
    }
}

#[async_trait]
impl Transaction for Changes {
    async fn apply(&mut self, change: &Change, given: Given<'_>) -> Result<Changed> {
        change::apply(self.lease(), change, given).await
    }

    fn read<'a>(
        &'a mut self,
        select: &'a Select,
        values: &'a [Value<'a>],
        locking: bool,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        // The stream borrows its statement, so the two are driven as one future that sends its batches.
        let (sender, mut batches) = tokio::sync::mpsc::channel(1);
        let (pool, lease) = (self.pool.clone(), self.lease());
        let read = async move {
            let mut statement =
                sql::write(select).ok_or_else(|| SqlState::INTERNAL.error("the select was not prepared"))?;
            if locking && lease.client().dialect() != Dialect::Sqlite {
                statement.text += sql::LOCKING;
            }
            let (values, columns) = (statement.bound(values), select.columns());
            lease.busy = true;
            let mut rows = lease.client().query(&statement.text, &values, &columns, None);
            while let Some(batch) = pool.watch(rows.try_next()).await? {
                _ = sender.send(Ok(batch)).await;
            }
            drop(rows);
            lease.busy = false;
            Ok(())
        };
        let failure = read.into_stream().filter_map(|end: Result<()>| std::future::ready(end.err().map(Err)));
        stream::select(stream::poll_fn(move |cx| batches.poll_recv(cx)), failure).boxed()
    }

    async fn commit(mut self: Box<Self>) -> Result<()> {
        let dialect = self.lease().client().dialect();
        self.lease().execute("COMMIT").await.map_err(|error| in_doubt(dialect, error))?;
        self.lease.take().into_iter().for_each(|mut lease| lease.altered = false);
        Ok(())
    }

    async fn rollback(mut self: Box<Self>) {
        if let Some(lease) = self.lease.take() {
            undo(lease).await;
        }
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        if let Some(lease) = self.lease.take() {
            self.runtime.spawn(undo(lease));
        }
    }
}

/// A client that cannot roll back is closed, which undoes its transaction too.
async fn undo(mut lease: Lease) {
    lease.altered = lease.busy || lease.execute("ROLLBACK").await.is_err();
}

/// The error of a statement that commits. SQLite is within the node, and loses no reply.
pub fn in_doubt(dialect: Dialect, error: Error) -> Error {
    match error.state() == SqlState::SOURCE_UNAVAILABLE && dialect != Dialect::Sqlite {
        true => SqlState::OUTCOME_UNKNOWN.error(format!("the change may or may not have taken effect: {error}")),
        false => error,
    }
}
