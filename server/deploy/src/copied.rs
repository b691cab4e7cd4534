//! The rows of a table that is deployed from databases, or through a mapping: read as a live table's would be.

use std::sync::Arc;

use futures::StreamExt;
use keyway_catalog::definition::{Live, LiveTable, Origin, Table};
use keyway_connectors::{Chunk, Part, Rows, Source};
use keyway_engine::{Copied, Session, Site};
use keyway_protocol::{Column, Error, Result};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

struct Copy {
    columns: Vec<Column>,
    names: Vec<String>,
    rows: Mutex<Vec<Rows>>,
    runtime: Runtime,
}

/// Finds a table's input. `live` has the connections.
pub(crate) fn open(table: &Table, live: &Live) -> Result<Box<dyn Source>> {
    let is_plain = |source: &keyway_catalog::definition::Source| {
        matches!(source.origin, Origin::Files(_))
            && source.map.is_empty()
            && source.constants.is_empty()
            && !source.by_position
    };
    if table.from.iter().all(is_plain) {
        return keyway_connectors::open(&table.from, table.columns.clone(), &live.connections);
    }
    let (name, columns, sources, runtime) = (table.name.clone(), table.columns.clone(), table.from.clone(), runtime()?);
    let site = Arc::new(Site::new("", Vec::new()));
    let (key, created, all_node_constants) = Default::default();
    let table = LiveTable { name, columns, key, sources, created, all_node_constants };
    let Copied { columns, sources } = runtime.block_on(site.copy(table, live))?;
    let (names, rows): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
    Ok(Box::new(Copy { columns, names, rows: rows.into(), runtime }))
}

pub(crate) fn runtime() -> Result<Runtime> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(Session::STACK).build();
    runtime.map_err(|cause| Error::io("cannot start threads", cause))
}

impl Source for Copy {
    /// Only reading the rows would tell whether they have changed, so no two are the same.
    fn fingerprint(&self) -> Result<String> {
        Ok(keyway_catalog::secret())
    }

    fn bytes(&self) -> u64 {
        0
    }

    fn columns(&self) -> Result<Vec<Column>> {
        Ok(self.columns.clone())
    }

    fn parts(&self) -> Result<Vec<Part<'_>>> {
        let part = |mut rows: Rows| -> Part {
            let chunk = |batch| Chunk { batch, bytes_read: 0 };
            Box::new(std::iter::from_fn(move || Some(self.runtime.block_on(rows.next())?.map(chunk))))
        };
        Ok(self.rows.lock().drain(..).map(part).collect())
    }

    fn place(&self, part: usize, row: u64) -> Result<String> {
        Ok(format!("source {:?}, row {}", self.names[part], row + 1))
    }
}
