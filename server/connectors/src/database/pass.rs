//! Runs a statement as its user wrote it. Its client is closed afterwards, and with it whatever the statement set.

use std::sync::Arc;
use std::time::Duration;

use keyway_catalog::definition::{Fetch, Origin, Relation};
use keyway_protocol::{Column, Result, SqlState};
use tokio::time::timeout;

use super::flow::{flow, timed_out, within};
use super::pool::{Lease, Pool};
use super::read::Read;
use super::split::Split;
use super::sql::{self, Statement};
use crate::select::{Input, Select, Table, Term};
use crate::{Description, Leaf, Passed};

pub async fn columns(pool: &Arc<Pool>, text: &str) -> Result<Vec<Column>> {
    readable(&describe(&mut pool.take().await?, text).await?)
}

pub async fn run(pool: &Arc<Pool>, text: &str, fetch: &Fetch) -> Result<Passed> {
    let seconds = fetch.query_timeout;
    match seconds {
        0 => start(pool, text, fetch).await,
        _ => timeout(Duration::from_secs(seconds.into()), start(pool, text, fetch))
            .await
            .map_err(|_| timed_out(seconds))?,
    }
}

async fn start(pool: &Arc<Pool>, text: &str, fetch: &Fetch) -> Result<Passed> {
    // To describe also shows that the client is alive, which the statement itself cannot safely do.
    let mut lease = pool.take().await?;
    let description = describe(&mut lease, text).await?;
    let columns = readable(&description)?;
    lease.forbid_retry();
    lease.altered = true;
    if columns.is_empty() {
        return lease.execute(text).await.map(Passed::Count);
    }
    let mut read = Read {
        pool: pool.clone(),
        statement: Statement { text: text.into(), slots: Vec::new() },
        columns: columns.clone(),
        fetch: fetch.clone(),
        split: None,
        is_passed: true,
    };
    let converts = description.columns.iter().any(|column| column.read_as.is_some());
    if converts || fetch.num_threads > 1 {
        let origin = Origin::Database { relation: Relation::Query(text.into()), fetch: fetch.clone() };
        let table = Table { leaf: Leaf::whole(&origin), description };
        let outputs = columns.iter().enumerate().map(|(place, column)| (Term::Column(place), column.clone()));
        let select = Select::of(Input::Table(table.into()), outputs.collect());
        // Only a plain query can stand in another's FROM.
        if let Some(wrapped) = sql::write(&select)
            && describe_one(&mut lease, &wrapped.text).await.is_ok()
        {
            read.split = Split::of(&select, fetch);
            if converts {
                read.statement = wrapped;
            }
        }
        if fetch.num_threads > 1 && read.split.is_none() {
            tracing::info!("dblink uses one thread: its statement is no plain query with an integer split_column");
        }
    }
    let unread = pool.rest();
    let rows = flow(|outlet| async move {
        drop(unread);
        Arc::new(read).all(lease, Vec::new(), outlet).await
    });
    Ok(Passed::Rows(columns, within(fetch.query_timeout, rows)))
}

async fn describe_one(lease: &mut Lease, text: &str) -> Result<Description> {
    lease.describe(&Relation::Query(text.into())).await
}

async fn describe(lease: &mut Lease, text: &str) -> Result<Description> {
    let may_be_script = text.trim_end().trim_end_matches(';').contains(';');
    match describe_one(lease, text).await {
        // Databases describe one statement only. If this is one after all, to run it gives the same error.
        Err(error) if may_be_script && error.state() != SqlState::SOURCE_UNAVAILABLE => Ok(Description::default()),
        described => described,
    }
}

fn readable(description: &Description) -> Result<Vec<Column>> {
    if let Some(source) = description.columns.iter().find(|source| !source.readable) {
        let (name, native) = (&source.column.name, &source.native);
        let message = format!("column {name:?} has the type {native}, which Keyway cannot read; cast it in the query");
        return Err(SqlState::NOT_SUPPORTED.error(message));
    }
    Ok(description.columns.iter().map(|source| source.column.clone()).collect())
}
