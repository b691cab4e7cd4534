//! A connector on the Rust trait, served over Flight: `cargo run --example primes PORT`, with its token in
//! `CONNECTOR_TOKEN`. Its one table, `prime`, has the primes below 1,000 and the gap before each.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, RecordBatchOptions};
use async_trait::async_trait;
use futures::{StreamExt, stream};
use keyway_catalog::definition::{Origin, Relation};
use keyway_connectors::flight::Adapter;
use keyway_connectors::manifest::{Manifest, Operation};
use keyway_connectors::select::Select;
use keyway_connectors::{Connector, Description, Leaf, Prepared, Rows, SourceColumn, conform};
use keyway_protocol::{Column, Result, SqlState, Type, Value, schema};

static MANIFEST: Manifest = Manifest {
    name: "primes",
    schemes: &[],
    properties: &[],
    behaviours: &[],
    operations: &[Operation::ListTables, Operation::Project, Operation::Limit],
};

struct Primes;

/// A select that the connector has taken.
struct Scan {
    columns: Vec<(usize, Column)>,
    limit: usize,
}

#[async_trait]
impl Connector for Primes {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn tables(&self, _schema: Option<&str>) -> Result<Vec<String>> {
        Ok(vec!["prime".into()])
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        match origin {
            Origin::Database { relation: Relation::Table { schema: None, name }, .. } if name == "prime" => {
                Ok(vec![Leaf::whole(origin)])
            }
            _ => Err(SqlState::SOURCE_FAILED.error("the one table is named prime")),
        }
    }

    async fn describe(&self, _leaf: &Leaf, _expected: &[Column], _by_position: bool) -> Result<Description> {
        let columns = ["n", "gap"].map(|name| SourceColumn::new(Column::new(name, Type::Int)));
        Ok(Description { columns: columns.into(), ..Description::default() })
    }

    /// It takes columns and a limit, and declines the rest.
    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        let plain = select.plain()?;
        Some(Arc::new(Scan { columns: plain.columns, limit: plain.limit.map_or(usize::MAX, |rows| rows as usize) }))
    }
}

impl Scan {
    fn batch(&self) -> Result<RecordBatch> {
        let primes = Vec::from_iter((2..1000).filter(|n| (2..*n).all(|factor| n % factor != 0)).take(self.limit));
        let gaps = (0..primes.len()).map(|place| Some(primes[place] - primes[place.checked_sub(1)?]));
        let own: [ArrayRef; 2] = [Arc::new(Int32Array::from(primes.clone())), Arc::new(Int32Array::from_iter(gaps))];
        // A table may declare other types than the source has.
        let arrays = self.columns.iter().map(|(place, column)| conform(&own[*place], Type::Int, column, false));
        let arrays = arrays.collect::<Result<_, _>>().map_err(|refusal| refusal.error)?;
        let columns = Vec::from_iter(self.columns.iter().map(|(_, column)| column.clone()));
        let options = RecordBatchOptions::new().with_row_count(Some(primes.len()));
        RecordBatch::try_new_with_options(schema(&columns), arrays, &options)
            .map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))
    }
}

impl Prepared for Scan {
    fn run(self: Arc<Self>, _values: Vec<Value<'static>>) -> Rows {
        stream::once(async move { self.batch() }).boxed()
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("primes")
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let port = std::env::args().nth(1).ok_or("give a port")?.parse::<u16>()?;
    let token = std::env::var("CONNECTOR_TOKEN").map_err(|_| "set CONNECTOR_TOKEN")?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(Adapter::new(Arc::new(Primes)).token(&token).serve(listener).await?)
}
