//! Runs a statement as its user wrote it. If it may have set anything, its client is closed afterwards.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use keyway_catalog::definition::{Fetch, Origin, Relation};
use keyway_protocol::{Column, Error, Result, SqlState};
use tokio::time::timeout;

use super::Dialect;
use super::flow::{flow, timed_out, within};
use super::intent::{Intent, calls_nothing};
use super::pool::{Lease, Pool};
use super::read::Read;
use super::split::Split;
use super::sql::{self, Statement};
use super::transaction::in_doubt;
use crate::select::{Input, Select, Table, Term};
use crate::{Description, Leaf, Passed, Rows};

/// A statement that may run.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pool: &'a Arc<Pool>,
    text: &'a str,
    intent: Intent,
    only_reads: bool,
}

impl<'a> Pass<'a> {
    pub fn new(pool: &'a Arc<Pool>, text: &'a str, only_reads: bool) -> Result<Pass<'a>> {
        let intent = Intent::of(Some(pool.driver.manifest().name), text);
        if only_reads && intent != Intent::Query {
            Err(not_a_query())
        } else {
            Ok(Pass { pool, text, intent, only_reads })
        }
    }

    pub async fn columns(self) -> Result<Vec<Column>> {
        readable(&self.describe(&mut self.pool.take().await?).await?)
    }

    pub async fn run(self, fetch: &Fetch) -> Result<Passed> {
        let seconds = fetch.query_timeout;
        let late = |_| if self.intent == Intent::Query { timed_out(seconds) } else { unknown(timed_out(seconds)) };
        match seconds {
            0 => start(self, fetch).await,
            _ => timeout(Duration::from_secs(seconds.into()), start(self, fetch)).await.map_err(late)?,
        }
    }

    async fn describe(self, lease: &mut Lease) -> Result<Description> {
        // A PRAGMA may take effect as soon as it is prepared.
        lease.altered |= lease.client().dialect() == Dialect::Sqlite;
        let may_be_script = !self.only_reads && self.text.trim_end().trim_end_matches(';').contains(';');
        match lease.describe(&Relation::Query(self.text.into())).await {
            // Databases describe one statement only. If this is one after all, to run it gives the same error.
            Err(error) if may_be_script && error.state() != SqlState::SOURCE_UNAVAILABLE => Ok(Description::default()),
            Ok(description) if self.only_reads && description.columns.is_empty() => Err(not_a_query()),
            described => described,
        }
    }
}

fn not_a_query() -> Error {
    SqlState::READ_ONLY.error("the connection or the transaction is read-only, and the statement is no plain query")
}

fn unknown(cause: Error) -> Error {
    SqlState::OUTCOME_UNKNOWN.error(format!("the statement may have taken effect: {cause}"))
}

/// The error of a statement that has been sent. Only a database's refusal of a single one says that it did nothing.
fn sent(intent: Intent, dialect: Dialect, gives_rows: bool, error: Error) -> Error {
    let is_refusal = match &error.state().as_str()[..2] {
        // It may be of a row that came back.
        "22" => !gives_rows,
        "23" | "40" => true,
        _ => [SqlState::SOURCE_FAILED, SqlState::SOURCE_UNAVAILABLE, SqlState::DISK_FULL].contains(&error.state()),
    };
    match intent {
        Intent::Query => error,
        Intent::Change if is_refusal => in_doubt(dialect, error),
        Intent::Change | Intent::Script => unknown(error),
    }
}

async fn start(pass @ Pass { pool, text, intent, only_reads }: Pass<'_>, fetch: &Fetch) -> Result<Passed> {
    // To describe also shows that the client is alive, which the statement itself cannot safely do.
    let mut lease = pool.take().await?;
    let description = pass.describe(&mut lease).await?;
    let (columns, dialect) = (readable(&description)?, lease.client().dialect());
    lease.forbid_retry();
    lease.altered |= !(intent == Intent::Query && dialect == Dialect::Postgres && calls_nothing(text));
    if columns.is_empty() {
        return lease.execute(text).await.map(Passed::Count).map_err(|error| sent(intent, dialect, false, error));
    }
    let mut read = Read {
        pool: pool.clone(),
        statement: Statement { text: text.into(), slots: Vec::new() },
        columns: columns.clone(),
        fetch: fetch.clone(),
        split: None,
        is_passed: true,
        only_reads,
    };
    let converts = description.columns.iter().any(|column| column.read_as.is_some());
    let mut changes = intent != Intent::Query;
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
    if only_reads {
        lease.forbid_changes().await?;
    }
    let unread = pool.rest();
    let rows = flow(|outlet| async move {
        drop(unread);
        Arc::new(read).all(lease, Vec::new(), outlet).await
    });
    let rows = if changes { finished_first(rows, (fetch.max_buffer_mb as usize) << 20) } else { rows };
    let rows = within(fetch.query_timeout, rows).map_err(move |error| sent(intent, dialect, true, error));
    Ok(Passed::Rows(columns, rows.boxed()))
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

fn readable(description: &Description) -> Result<Vec<Column>> {
    if let Some(source) = description.columns.iter().find(|source| !source.readable) {
        let (name, native) = (&source.column.name, &source.native);
        let message = format!("column {name:?} has the type {native}, which Keyway cannot read; cast it in the query");
        return Err(SqlState::NOT_SUPPORTED.error(message));
    }
    Ok(description.columns.iter().map(|source| source.column.clone()).collect())
}
