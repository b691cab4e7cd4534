//! Reads every row of every source: to find what is wrong with them, or to copy them.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::common::DFSchema;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_catalog::definition::{self, Live};
use keyway_connectors::Rows;
use keyway_dialect::error;
use keyway_protocol::{Column, Result};
use serde::{Deserialize, Serialize};

use super::define::with_imports;
use super::fragment::Fragment;
use super::push::Pipe;
use super::source::{LiveSource, shown_key};
use super::{Connections, LiveTable, Site};
use crate::expression::compile;

const AT_ONCE: usize = 4;
/// How many keys of stray rows a finding shows.
const EXAMPLES: usize = 10;

/// What a check found in one source.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Finding {
    pub table: String,
    pub source: String,
    pub rows: u64,
    /// The rows that lie outside the source's declared keys, and the first of their keys.
    pub strays: u64,
    pub stray_keys: Vec<String>,
    /// Why it could not be read to its end.
    pub failure: Option<String>,
    /// Why it is not read, if it is not.
    pub unread: Option<String>,
}

/// A table's rows, to be copied.
pub struct Copied {
    pub columns: Vec<Column>,
    /// Each source's name and rows.
    pub sources: Vec<(String, Rows)>,
}

impl Site {
    pub async fn check(self: &Arc<Self>, live: &Live) -> Result<Vec<Finding>> {
        let (connections, mut findings) = (Connections::new(&live.connections), Vec::new());
        for table in with_imports(live, &connections).await? {
            let (name, first) = (table.name.clone(), table.sources[0].name.to_string());
            match self.resolve(table, live, &connections).await {
                Ok((_, table)) => {
                    let checks = Vec::from_iter(table.sources.iter().map(|source| examine(&table, source)));
                    findings.extend(stream::iter(checks).buffered(AT_ONCE).collect::<Vec<_>>().await);
                }
                Err(error) => findings.push(Finding {
                    table: name,
                    source: first,
                    failure: Some(error.to_string()),
                    ..Finding::default()
                }),
            }
        }
        Ok(findings)
    }

    /// `live` has the connections.
    pub async fn copy(self: &Arc<Self>, table: definition::LiveTable, live: &Live) -> Result<Copied> {
        let (resolved, table) = self.resolve(table, live, &Connections::new(&live.connections)).await?;
        let sources =
            table.sources.iter().map(|source| (source.name().into(), all_rows(table.clone(), source.clone())));
        Ok(Copied { columns: resolved.columns, sources: sources.collect() })
    }
}

/// Leaf after leaf, from the source itself.
fn all_rows(table: Arc<LiveTable>, source: Arc<LiveSource>) -> Rows {
    let leaves = stream::once({
        let source = source.clone();
        async move { source.leaves().await.map(|leaves| stream::iter(leaves).map(Ok)) }
    });
    let rows = leaves.try_flatten().and_then(move |leaf| {
        let (table, source) = (table.clone(), source.clone());
        async move {
            let fragment = Fragment::open(&source, &leaf, &table.shape).await.map_err(|error| source.blame(error))?;
            Pipe::whole(&table, &source, &fragment.into())
        }
    });
    rows.try_flatten().boxed()
}

async fn examine(table: &Arc<LiveTable>, source: &Arc<LiveSource>) -> Finding {
    let pinned =
        source.definition.node.as_ref().filter(|node| **node != table.site.node && !table.site.node.is_empty());
    let mut finding = Finding { table: table.shape.name.clone(), source: source.name().into(), ..Finding::default() };
    if let Some(node) = pinned {
        return Finding { unread: Some(format!("it is pinned to node {node}")), ..finding };
    } else if let Some(why) = source.only_for_queries() {
        let failure = source.probe(&table.shape).await.err().map(|error| error.to_string());
        return Finding { unread: Some(why.into()), failure, ..finding };
    }
    let reading = async {
        let mut rows = all_rows(table.clone(), source.clone());
        while let Some(batch) = rows.try_next().await? {
            let key = key_of(table, &batch).map_err(error)?;
            finding.rows += batch.num_rows() as u64;
            for row in source.strays(&key) {
                finding.strays += 1;
                let shown = (finding.stray_keys.len() < EXAMPLES).then(|| shown_key(&key, row));
                finding.stray_keys.extend(shown.filter(|shown| !finding.stray_keys.contains(shown)));
            }
        }
        Ok::<_, keyway_protocol::Error>(())
    };
    let failure = reading.await.err().map(|error| error.to_string());
    Finding { failure, ..finding }
}

fn key_of(table: &LiveTable, batch: &RecordBatch) -> datafusion::common::Result<Vec<ArrayRef>> {
    let columns = DFSchema::try_from(table.shape.schema.clone())?;
    table.key.iter().map(|part| compile(part, &columns)?.evaluate(batch)?.into_array(batch.num_rows())).collect()
}
