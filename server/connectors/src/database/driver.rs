//! What differs between databases: how to connect, to describe and to move values.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Error, Result, SqlState, Value};

use super::Dialect;
use crate::Description;
use crate::manifest::Manifest;
use crate::manifest::Operation::{self, *};

/// A failure to reach the database, or the loss of it, is `SOURCE_UNAVAILABLE`. No error has a state of class 08,
/// for which a pool would discard its connection to Keyway.
#[async_trait]
pub trait Driver: Send + Sync {
    fn manifest(&self) -> &'static Manifest;

    /// The new client's session is set up so that no setting of the server changes a value or a statement's meaning.
    async fn connect(&self) -> Result<Box<dyn Client>>;
}

/// Those of a database whose SQL Keyway knows.
pub const OPERATIONS: &[Operation] = &[
    ListTables,
    CreateTable,
    AlterTable,
    DropTable,
    CreateIndex,
    DropIndex,
    Project,
    Filter,
    Limit,
    Order,
    Group,
    Join,
    ParallelFetch,
    PassThrough,
    Insert,
    Update,
    Delete,
    Truncate,
];

/// Two transactions that wait for each other in two databases are a deadlock that neither can see. MySQL and SQLite
/// have such limits of their own.
pub const POSTGRES_BEGIN: &str = "BEGIN; SET LOCAL lock_timeout = '50s'";

/// After this a session changes nothing. A client whose database has no such words passes over them.
pub fn forbid_changes(dialect: Dialect) -> &'static str {
    if dialect == Dialect::Sqlite { "PRAGMA query_only = ON" } else { "START TRANSACTION READ ONLY" }
}

/// For a statement that gave rows after it was described as giving none.
pub fn lost_rows() -> Error {
    let lost = "the statement has run, but its rows cannot be given: the server did not describe them beforehand";
    SqlState::NOT_SUPPORTED.error(lost)
}

/// Stops whatever a client is doing, from outside it.
pub type Cancel = BoxFuture<'static, ()>;

/// One session with a database. No call blocks its thread. A client whose call or stream was dropped unfinished is
/// cancelled and dropped, never used again.
#[async_trait]
pub trait Client: Send {
    fn dialect(&self) -> Dialect;

    /// The dialect in which its catalog is asked. Behind ODBC, that of a database which is recognised.
    fn product(&self) -> Dialect {
        self.dialect()
    }

    /// False once the session is known to be lost.
    fn is_open(&mut self) -> bool;

    fn cancel(&self) -> Cancel;

    async fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>>;

    /// Changes nothing. A statement that returns no rows has no columns.
    async fn describe(&mut self, relation: &Relation) -> Result<Description>;

    /// The names of its columns, from a database whose catalog cannot be asked in SQL.
    async fn primary_key(&mut self, _schema: Option<&str>, _table: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// From such a database, the schema of each table that a name may mean. Empty unless all of them are plain tables.
    async fn table_schemas(&mut self, _schema: Option<&str>, _table: &str) -> Result<Vec<Option<String>>> {
        Ok(Vec::new())
    }

    /// Runs a statement, prepared and kept for the next time, and reads its result into `columns`. A value that its
    /// column cannot hold exactly is an error that names both. With no columns, the batches only count rows.
    fn query<'a>(
        &'a mut self,
        sql: &'a str,
        values: &'a [Value<'a>],
        columns: &'a [Column],
        rowset: Option<u32>,
    ) -> BoxStream<'a, Result<RecordBatch>>;

    /// Runs a statement, or without values a script, and gives the count of rows that it changed.
    async fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64>;
}
