//! The connector of every database.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use keyway_catalog::definition::{Fetch, Origin, Relation};
use keyway_protocol::{Column, Result, SqlState};

use super::pass::Pass;
use super::pool::Pool;
use super::read::Read;
use super::split::Split;
use super::storage::storage;
use super::transaction::{Changes, in_doubt};
use super::{Driver, change, sql};
use crate::change::{Change, Changed, Given, Storage};
use crate::define::Step;
use crate::manifest::{Manifest, Operation, Property};
use crate::select::{Input, Select, Table};
use crate::{Connector, Description, Leaf, Passed, Prepared, Settings, Transaction};

pub const POOL_SIZE: Property =
    Property::optional("pool_size", "The most sessions that work at once, and that are kept open. By default 16.");
pub const CONNECT_TIMEOUT: Property =
    Property::optional("connect_timeout", "The seconds that opening a session may take. By default 10.");

pub fn connector(driver: impl Driver + 'static, settings: &Settings) -> Result<Arc<dyn Connector>> {
    let number = |property: Property, default| {
        settings.get::<NonZero<u16>>(property.name).map(|given| given.map_or(default, NonZero::get))
    };
    let connect_timeout = Duration::from_secs(number(CONNECT_TIMEOUT, 10)?.into());
    let pool = Pool::new(Box::new(driver), number(POOL_SIZE, 16)?.into(), connect_timeout);
    Ok(Arc::new(Database { pool, only_reads: settings.is_read_only() }))
}

struct Database {
    pool: Arc<Pool>,
    /// Whether it is passed only plain queries.
    only_reads: bool,
}

impl Database {
    fn require(&self, operation: Operation) -> Result<()> {
        if self.manifest().can(operation) { Ok(()) } else { Err(self.manifest().lacks(operation)) }
    }

    /// Whether the manifest has every operation of a select.
    fn takes(&self, select: &Select) -> bool {
        let needs = [
            (!select.filters.is_empty(), Operation::Filter),
            (select.group.is_some(), Operation::Group),
            (!select.order.is_empty(), Operation::Order),
            (select.limit.is_some() && select.plain().is_none(), Operation::Limit),
        ];
        needs.iter().all(|(needed, operation)| !needed || self.manifest().can(*operation)) && self.reads(&select.from)
    }

    fn reads(&self, input: &Input) -> bool {
        match input {
            Input::Table(_) => true,
            Input::Join { left, right, .. } => {
                self.manifest().can(Operation::Join) && self.reads(left) && self.reads(right)
            }
        }
    }
}

#[async_trait]
impl Connector for Database {
    fn manifest(&self) -> &'static Manifest {
        self.pool.driver.manifest()
    }

    async fn tables(&self, schema: Option<&str>) -> Result<Vec<String>> {
        self.require(Operation::ListTables)?;
        let schema = schema.map(String::from);
        self.pool.take().await?.call(&schema, |client, schema| client.tables(schema.as_deref())).await
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        parts(origin).map(|_| vec![Leaf::whole(origin)])
    }

    async fn describe(&self, leaf: &Leaf, _expected: &[Column], _by_position: bool) -> Result<Description> {
        let (relation, _) = parts(&leaf.origin)?;
        self.pool.take().await?.describe(relation).await
    }

    async fn define(&self, table: &str, step: Step<'_>) -> Result<()> {
        self.require(step.operation())?;
        super::define::run(&self.pool, table, step).await
    }

    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        let statement = sql::write(select).filter(|_| self.takes(select))?;
        let fetch = fetch_of(&select.from)?;
        let split = Split::of(select, &fetch).filter(|_| self.manifest().can(Operation::ParallelFetch));
        let (pool, columns) = (self.pool.clone(), select.columns());
        Some(Arc::new(Read { pool, statement, columns, fetch, split, is_passed: false, only_reads: false }))
    }

    async fn passed_columns(&self, text: &str) -> Result<Vec<Column>> {
        self.require(Operation::PassThrough)?;
        Pass::new(&self.pool, text, self.only_reads)?.columns().await
    }

    async fn pass(self: Arc<Self>, text: &str, fetch: &Fetch) -> Result<Passed> {
        self.require(Operation::PassThrough)?;
        let num_threads = if self.manifest().can(Operation::ParallelFetch) { fetch.num_threads } else { 1 };
        Pass::new(&self.pool, text, self.only_reads)?.run(&Fetch { num_threads, ..fetch.clone() }).await
    }

    fn passing_only_queries(&self) -> Result<Arc<dyn Connector>> {
        Ok(Arc::new(Database { pool: self.pool.clone(), only_reads: true }))
    }

    async fn storage(&self, table: &Table) -> Result<Storage> {
        self.pool.take().await?.call(table, |client, table| Box::pin(storage(client, table))).await
    }

    fn accepts(&self, change: &Change) -> Result<()> {
        self.require(change.action.operation()).and_then(|()| change::check(change))
    }

    async fn apply(self: Arc<Self>, change: &Change, given: Given<'_>) -> Result<Changed> {
        if !change::is_one_statement(change, given) {
            let mut transaction = self.begin().await?;
            let changed = transaction.apply(change, given).await?;
            return transaction.commit().await.map(|()| changed);
        }
        let mut lease = self.pool.take().await?;
        lease.forbid_retry();
        let dialect = lease.client().dialect();
        change::apply(&mut lease, change, given).await.map_err(|error| in_doubt(dialect, error))
    }

    async fn begin(self: Arc<Self>) -> Result<Box<dyn Transaction>> {
        self.require(Operation::Insert)?;
        Ok(Box::new(Changes::begin(&self.pool).await?))
    }
}

fn parts(origin: &Origin) -> Result<(&Relation, &Fetch)> {
    match origin {
        Origin::Database { relation, fetch } => Ok((relation, fetch)),
        _ => Err(SqlState::BAD_CONFIGURATION.error("a source in a database has a `table` or a `query`")),
    }
}

/// A join is fetched as its first table is, within the shortest timeout of them all.
fn fetch_of(input: &Input) -> Option<Fetch> {
    match input {
        Input::Table(table) => parts(&table.leaf.origin).ok().map(|(_, fetch)| fetch.clone()),
        Input::Join { left, right, .. } => {
            let (left, right) = (fetch_of(left)?, fetch_of(right)?);
            let timeouts = [left.query_timeout, right.query_timeout].into_iter().filter(|seconds| *seconds > 0);
            Some(Fetch { query_timeout: timeouts.min().unwrap_or(0), ..left })
        }
    }
}
