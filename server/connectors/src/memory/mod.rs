//! Tables in the node's memory, which are empty again after a restart.

mod table;
mod transaction;

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::Arc;

use async_trait::async_trait;
use keyway_catalog::definition::{Created, Origin, Relation};
use keyway_protocol::{Column, Result, SqlState};
use parking_lot::Mutex;

use self::table::{Read, Stored};
use self::transaction::Changes;
use crate::change::{Action, Change, Place, Storage};
use crate::define::Step;
use crate::manifest::{Behaviour, Manifest, Operation::*, Property};
use crate::select::{Select, Table};
use crate::{Connector, Description, Leaf, Prepared, Settings, SourceColumn, Transaction};

const ROW_LIMIT: Property = Property {
    name: "table_row_limit",
    required: true,
    secret: false,
    meaning: "The most rows that one table may hold.",
};
const UPSERT: Property = Property::optional(
    "upsert_on_insert",
    "Whether an inserted row replaces one with its primary key. By default that is an error.",
);

pub static MANIFEST: Manifest = Manifest {
    name: "memory",
    schemes: &["memory"],
    properties: &[ROW_LIMIT, UPSERT],
    behaviours: &[Behaviour::Transactional, Behaviour::Ephemeral],
    operations: &[ListTables, Project, Limit, Insert, Update, Delete, Truncate, CreateTable, DropTable],
};

struct Memory {
    row_limit: usize,
    upserts: bool,
    tables: Mutex<HashMap<String, Arc<Stored>>>,
    /// One transaction writes at a time. Readers never wait for it.
    writer: Arc<tokio::sync::Mutex<()>>,
}

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    if !settings.url().ends_with(':') {
        return Err(settings.bad_url("the URL is just memory:"));
    }
    let row_limit = settings.get::<NonZero<usize>>(ROW_LIMIT.name)?.map_or(0, NonZero::get);
    let (upserts, (tables, writer)) = (settings.get(UPSERT.name)?.unwrap_or(false), Default::default());
    Ok(Arc::new(Memory { row_limit, upserts, tables, writer }))
}

impl Memory {
    fn table(&self, leaf: &Leaf) -> Result<Arc<Stored>> {
        let Origin::Database { relation: Relation::Table { schema: None, name }, .. } = &*leaf.origin else {
            return Err(SqlState::BAD_CONFIGURATION.error("a source in memory has a `table`, and nothing else"));
        };
        let missing =
            || SqlState::SOURCE_FAILED.error(format!("there is no table {name:?}; make it with CREATE TABLE"));
        self.tables.lock().get(name).cloned().ok_or_else(missing)
    }
}

#[async_trait]
impl Connector for Memory {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn tables(&self, _schema: Option<&str>) -> Result<Vec<String>> {
        Ok(self.tables.lock().keys().cloned().collect())
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        Ok(vec![Leaf::whole(origin)])
    }

    async fn describe(&self, leaf: &Leaf, _expected: &[Column], _by_position: bool) -> Result<Description> {
        let table = self.table(leaf)?;
        let columns = table.columns[..table.width].iter().cloned().map(SourceColumn::new).collect();
        let rows = Some(table.rows.read().len() as u64);
        Ok(Description { columns, rows, ..Description::default() })
    }

    async fn define(&self, table: &str, step: Step<'_>) -> Result<()> {
        match step {
            Step::Create(declared, created) => {
                let columns = Vec::from_iter(declared.iter().map(|(column, _)| column.clone()));
                self.tables.lock().insert(table.into(), Stored::new(&columns, created).into());
            }
            Step::Drop => _ = self.tables.lock().remove(table),
            _ => return Err(MANIFEST.lacks(step.operation())),
        }
        Ok(())
    }

    fn restore(&self, columns: &[Column], created: &Created) {
        self.tables.lock().entry(created.table.clone()).or_insert_with(|| Stored::new(columns, created).into());
    }

    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        Some(Arc::new(Read::new(self, select)?))
    }

    async fn storage(&self, table: &Table) -> Result<Storage> {
        let stored = self.table(&table.leaf)?;
        Ok(Storage { place: Place::table(format!("{:p}", Arc::as_ptr(&stored))), ..stored.storage.clone() })
    }

    /// It evaluates no term, so the engine finds the rows and names them by their keys.
    fn accepts(&self, change: &Change) -> Result<()> {
        let key = match &change.action {
            Action::Insert { conflict: Some(key), .. } if !key.is_empty() => key,
            Action::UpdateByKey { key, .. } | Action::DeleteByKey(key) | Action::LockByKey(key) => key,
            Action::Update { .. } => return Err(MANIFEST.lacks(Filter)),
            Action::Delete(filters) if !filters.is_empty() => return Err(MANIFEST.lacks(Filter)),
            _ => return Ok(()),
        };
        let own = &self.table(&change.table.leaf)?.key;
        match key.len() == own.len() && own.iter().all(|place| key.contains(place)) {
            true => Ok(()),
            false => Err(SqlState::INVALID_REFERENCE.error("these columns are not the table's primary key")),
        }
    }

    async fn begin(self: Arc<Self>) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Changes::begin(self).await?))
    }
}
