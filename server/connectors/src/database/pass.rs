//! Runs a statement as its user wrote it. Its client is closed afterwards, and with it whatever the statement set.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use keyway_catalog::definition::{Fetch, Origin, Relation};
use keyway_protocol::{Column, Result, SqlState};
use tokio::time::timeout;

use super::Dialect;
use super::flow::{flow, timed_out, within};
use super::pool::{Lease, Pool};
use super::read::Read;
use super::split::Split;
use super::sql::{self, Statement};
use crate::select::{Input, Select, Table, Term};
use crate::{Description, Leaf, Passed, Rows};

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
    let mut changes = may_change(text);
    if converts || changes || fetch.num_threads > 1 {
        let origin = Origin::Database { relation: Relation::Query(text.into()), fetch: fetch.clone() };
        let table = Table { leaf: Leaf::whole(&origin), description };
        let outputs = columns.iter().enumerate().map(|(place, column)| (Term::Column(place), column.clone()));
        let select = Select::of(Input::Table(table.into()), outputs.collect());
        // Only a plain query can stand in another's FROM.
        if let Some(wrapped) = sql::write(&select)
            && lease.describe(&Relation::Query(wrapped.text.clone())).await.is_ok()
        {
            (read.split, changes) = (Split::of(&select, fetch), false);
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
    let rows = if changes { finished_first(rows, (fetch.max_buffer_mb as usize) << 20) } else { rows };
    Ok(Passed::Rows(columns, within(fetch.query_timeout, rows)))
}

fn may_change(text: &str) -> bool {
    const VERBS: [&str; 9] = ["begin", "insert", "update", "delete", "merge", "replace", "call", "exec", "execute"];
    let mut words =
        text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty());
    !words.clone().next().is_some_and(|first| first.eq_ignore_ascii_case("select"))
        && words.any(|word| VERBS.iter().any(|verb| word.eq_ignore_ascii_case(verb)))
}

/// Holds rows back until their statement has ended, since a reader that stops early would undo its changes.
fn finished_first(mut rows: Rows, mut room: usize) -> Rows {
    flow(|outlet| async move {
        let mut held = Vec::new();
        while let Some(batch) = rows.try_next().await? {
            let full = || {
                SqlState::LIMIT_EXCEEDED
                    .error("a statement that may change data gave more rows than max_buffer_mb holds, and was stopped")
            };
            room = room.checked_sub(batch.get_array_memory_size()).ok_or_else(full)?;
            held.push(batch);
        }
        for batch in held {
            outlet.give(batch).await;
        }
        Ok(None)
    })
}

async fn describe(lease: &mut Lease, text: &str) -> Result<Description> {
    // A PRAGMA may take effect as soon as it is prepared.
    lease.altered |= lease.client().dialect() == Dialect::Sqlite;
    let may_be_script = text.trim_end().trim_end_matches(';').contains(';');
    match lease.describe(&Relation::Query(text.into())).await {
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
