//! What every kind of source offers: its metadata, its queries and its storage.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use keyway_catalog::definition::{Created, Fetch, Origin, Topic};
use keyway_protocol::{Column, Result, Value};

use crate::change::{Change, Changed, Given, Storage};
use crate::define::Step;
use crate::description::{Description, Leaf};
use crate::inbox::{Inbox, Span, Starting};
use crate::manifest::{Manifest, Offer, Operation};
use crate::select::{Select, Table};

/// Batches of a few megabytes at most, unless one row is larger. They end with the last row or with an error, and
/// dropping them stops the work at the source. They are polled within a tokio runtime, and never block it.
pub type Rows = BoxStream<'static, Result<RecordBatch>>;

/// Among the expected columns, this name asks for the true types of all the others.
pub const OTHERS: &str = "*";

/// The code for one kind of source, set up for one connection. No error of its holds a password. The engine adds
/// the source's name to each.
#[async_trait]
pub trait Connector: Send + Sync {
    fn manifest(&self) -> &'static Manifest;

    /// Of a program outside the node: its own manifest, as it last gave it.
    fn offered(&self) -> Option<Arc<Offer>> {
        None
    }

    // Metadata

    /// The tables and views of a schema, or of the connection's own.
    async fn tables(&self, _schema: Option<&str>) -> Result<Vec<String>> {
        Err(self.manifest().lacks(Operation::ListTables))
    }

    /// What a source consists of now: a table, or each file of a glob. At least one. Every query asks.
    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>>;

    /// The columns that a leaf has now. `expected` are those that the table would take from it by name or, with
    /// `by_position`, in order. Where text has no types or no names of its own, they are these.
    async fn describe(&self, leaf: &Leaf, expected: &[Column], by_position: bool) -> Result<Description>;

    /// Makes, changes or drops a table of the connection's own schema.
    async fn define(&self, _table: &str, step: Step<'_>) -> Result<()> {
        Err(self.manifest().lacks(step.operation()))
    }

    /// Tells it of a table that the catalog has. An ephemeral connector makes that again, empty, if it is gone.
    fn restore(&self, _columns: &[Column], _created: &Created) {}

    // Query

    /// `None` unless the source gives exactly Keyway's answer. Every connector takes [`Select::plain`] ones. No I/O.
    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>>;

    /// The columns that [`Connector::pass`] would give: none if it would give a count. Runs nothing.
    async fn passed_columns(&self, _text: &str) -> Result<Vec<Column>> {
        Err(self.manifest().lacks(Operation::PassThrough))
    }

    /// Runs any statement of the source's own language, once. It or its rows fail with `OUTCOME_UNKNOWN` if it may
    /// have changed something all the same.
    async fn pass(self: Arc<Self>, _text: &str, _fetch: &Fetch) -> Result<Passed> {
        Err(self.manifest().lacks(Operation::PassThrough))
    }

    /// The same connector, which refuses with `READ_ONLY` to pass anything but a query.
    fn passing_only_queries(&self) -> Result<Arc<dyn Connector>> {
        Err(self.manifest().lacks(Operation::PassThrough))
    }

    // Streams

    /// The same connector, for one source with a `topic`, whose messages are kept in this inbox.
    fn with_inbox(&self, _inbox: Arc<Inbox>) -> Result<Arc<dyn Connector>> {
        Err(self.manifest().lacks(Operation::Subscribe))
    }

    /// Fills its inbox until it is dropped, through any failure.
    async fn subscribe(&self, _topic: &Topic, _starting: Starting) {}

    // Storage

    /// An error if the table cannot be changed, or its changes cannot be undone.
    async fn storage(&self, _table: &Table) -> Result<Storage> {
        Err(self.manifest().lacks(Operation::Insert))
    }

    /// An error with the reason, unless the source makes exactly this change. No I/O.
    fn accepts(&self, change: &Change) -> Result<()> {
        Err(self.manifest().lacks(change.action.operation()))
    }

    /// Makes a change that it accepts, whole or not at all, and commits it. Errors are those of a commit.
    async fn apply(self: Arc<Self>, change: &Change, given: Given<'_>) -> Result<Changed> {
        let mut transaction = self.begin().await?;
        let changed = transaction.apply(change, given).await?;
        transaction.commit().await.map(|()| changed)
    }

    async fn begin(self: Arc<Self>) -> Result<Box<dyn Transaction>> {
        Err(self.manifest().lacks(Operation::Insert))
    }
}

/// A select that a source will answer. It prints as `EXPLAIN` shows it.
pub trait Prepared: fmt::Display + Send + Sync {
    /// `values` are those of the select's slots. Nothing happens until the rows are polled.
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows;

    /// For a query `WITH WINDOW`. A source of messages gives all that it received in the span, and no others.
    fn run_within(self: Arc<Self>, values: Vec<Value<'static>>, _window: Span) -> Rows {
        self.run(values)
    }
}

/// What a statement that is passed through gives.
pub enum Passed {
    Rows(Vec<Column>, Rows),
    /// How many rows it changed.
    Count(u64),
}

/// Changes to one connection. Dropping it undoes them. After a call that failed or was dropped unfinished, it is
/// only rolled back or dropped.
#[async_trait]
pub trait Transaction: Send {
    /// Makes a change that the connector accepts. A broken constraint has PostgreSQL's SQLSTATE.
    async fn apply(&mut self, change: &Change, given: Given<'_>) -> Result<Changed>;

    /// Runs a select that the connector prepares, over the rows as this transaction has left them. With `locking`,
    /// it reads their latest state, and nobody else changes them until the transaction ends.
    fn read<'a>(
        &'a mut self,
        select: &'a Select,
        values: &'a [Value<'a>],
        locking: bool,
    ) -> BoxStream<'a, Result<RecordBatch>>;

    /// Fails with `OUTCOME_UNKNOWN` if the changes may have taken effect. After any other error they have not.
    async fn commit(self: Box<Self>) -> Result<()>;

    async fn rollback(self: Box<Self>);
}
