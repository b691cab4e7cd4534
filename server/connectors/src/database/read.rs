//! Reads the rows of one statement through one client.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use arrow::array::RecordBatch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, poll};
use keyway_catalog::definition::Fetch;
use keyway_protocol::{Column, Result, Value};

use super::flow::{Last, Outlet, flow, within};
use super::pool::{Lease, Pool};
use super::split::Split;
use super::sql::Statement;
use crate::{Prepared, Rows};

/// A statement with all that is needed to run it.
pub struct Read {
    pub pool: Arc<Pool>,
    pub statement: Statement,
    pub columns: Vec<Column>,
    pub fetch: Fetch,
    pub split: Option<Split>,
    /// The user wrote it, so it may change data or its session.
    pub is_passed: bool,
    /// Whether each session that it runs in must refuse changes.
    pub only_reads: bool,
}

impl Read {
    pub async fn all(self: Arc<Self>, mut lease: Lease, values: Vec<Value<'static>>, outlet: Outlet) -> Last {
        match &self.split {
            Some(split) => Box::pin(split.read(&self, lease, values, outlet)).await,
            None => self.whole(&mut lease, &values, &outlet).await,
        }
    }

    pub async fn whole(&self, lease: &mut Lease, values: &[Value<'_>], outlet: &Outlet) -> Last {
        let values = self.statement.bound(values);
        self.part(lease, &self.statement.text, &values, |batch| outlet.give(batch)).await
    }

    /// Runs the statement, or one for a range of it.
    pub async fn part<F: Future<Output = ()>>(
        &self,
        lease: &mut Lease,
        sql: &str,
        values: &[Value<'_>],
        give: impl Fn(RecordBatch) -> F,
    ) -> Last {
        if self.is_passed {
            lease.forbid_retry();
        }
        loop {
            lease.busy = true;
            let mut given = false;
            let rows = lease.client().query(sql, values, &self.columns, self.fetch.rowset);
            match self.pass_on(rows, &give, &mut given).await {
                Ok(last) => {
                    lease.busy = false;
                    return Ok(last);
                }
                Err(error) if given => return Err(error),
                Err(error) => lease.recover(error).await?,
            }
        }
    }

    async fn pass_on<F: Future<Output = ()>>(
        &self,
        mut rows: BoxStream<'_, Result<RecordBatch>>,
        give: impl Fn(RecordBatch) -> F,
        given: &mut bool,
    ) -> Last {
        let mut next = self.pool.watch(rows.try_next()).await?;
        while let Some(batch) = next {
            *given = true;
            // The end of a small result has usually come with its rows.
            let ahead = match poll!(rows.next()) {
                Poll::Ready(None) => return Ok(Some(batch)),
                Poll::Ready(Some(ahead)) => Some(ahead?),
                Poll::Pending => None,
            };
            let rest = self.pool.rest();
            give(batch).await;
            drop(rest);
            next = if ahead.is_some() { ahead } else { self.pool.watch(rows.try_next()).await? };
        }
        Ok(None)
    }
}

impl Prepared for Read {
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows {
        let seconds = self.fetch.query_timeout;
        let work = |outlet| async move {
            let lease = self.pool.take().await?;
            self.all(lease, values, outlet).await
        };
        within(seconds, flow(work))
    }
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.statement.text)?;
        match (&self.split, &self.fetch.split_column) {
            (Some(_), Some(column)) => write!(f, " (in up to {} ranges of {column})", self.fetch.num_threads),
            _ => Ok(()),
        }
    }
}
