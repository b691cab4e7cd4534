//! A table's rows as a full scan gives them, and the reading and comparing of other answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use futures::TryStreamExt;
use keyway_protocol::{Column, Value, schema};

use crate::manifest::Operation;
use crate::select::{Input, Select, Table, Term};
use crate::{Connector, Prepared};

/// The table is read some fifty times for each column.
const MAX_ROWS: usize = 20_000;
const MAX_BATCH_BYTES: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(60);

/// Each value as a message shows it. Different values of a type are shown differently.
pub type Row = Vec<String>;

pub struct Sample {
    connector: Arc<dyn Connector>,
    table: Arc<Table>,
    /// The readable ones, each with its place among the table's.
    pub columns: Vec<(usize, Column)>,
    pub batch: RecordBatch,
    pub rows: Vec<Row>,
}

pub async fn patiently<T>(work: impl Future<Output = T>) -> Result<T, String> {
    tokio::time::timeout(PATIENCE, work).await.map_err(|_| format!("there is no answer within {PATIENCE:?}"))
}

impl Sample {
    pub async fn take(connector: &Arc<dyn Connector>, table: Table) -> Result<Sample, String> {
        let readable = table.description.columns.iter().enumerate().filter(|(_, own)| own.readable);
        let columns = readable.map(|(place, own)| (place, own.column.clone())).collect();
        let (connector, batch) = (connector.clone(), RecordBatch::new_empty(schema(&[])));
        let mut sample = Sample { connector, table: table.into(), columns, batch, rows: Vec::new() };
        let select = sample.select(&sample.every_column());
        sample.batch = fetch(sample.plain(&select)?, &select, Vec::new()).await?;
        sample.rows = rows(&sample.batch);
        if sample.rows.len() < 2 {
            return Err("the suite needs a table of two rows or more".into());
        }
        sample.read_again().await.map(|()| sample)
    }

    pub fn can(&self, operation: Operation) -> bool {
        self.connector.manifest().can(operation)
    }

    pub fn every_column(&self) -> Vec<usize> {
        (0..self.columns.len()).collect()
    }

    pub fn output(&self, column: usize) -> (Term, Column) {
        (Term::Column(self.columns[column].0), self.columns[column].1.clone())
    }

    pub fn select(&self, columns: &[usize]) -> Select {
        Select::of(Input::Table(self.table.clone()), columns.iter().map(|column| self.output(*column)).collect())
    }

    pub fn value(&self, column: usize, row: usize) -> Value<'_> {
        Value::from_arrow(self.batch.column(column), row).expect("the batch has its columns' types")
    }

    pub fn plain(&self, select: &Select) -> Result<Arc<dyn Prepared>, String> {
        self.connector.clone().prepare(select).ok_or_else(|| "it declines a plain select".into())
    }

    /// `None` if the connector declines the select, and may.
    pub async fn read(&self, select: &Select, values: Vec<Value<'static>>) -> Result<Option<Vec<Row>>, String> {
        match self.plain(select) {
            Ok(prepared) => Ok(Some(rows(&fetch(prepared, select, values).await?))),
            Err(fault) => select.plain().map_or(Ok(None), |_| Err(fault)),
        }
    }

    pub async fn read_again(&self) -> Result<(), String> {
        let again = self.read(&self.select(&self.every_column()), Vec::new()).await?.unwrap_or_default();
        same(&again, &self.rows).map_err(|fault| format!("on reading the table again: {fault}"))
    }
}

async fn fetch(
    prepared: Arc<dyn Prepared>,
    select: &Select,
    values: Vec<Value<'static>>,
) -> Result<RecordBatch, String> {
    let (mut stream, mut batches, mut count, schema) = (prepared.run(values), Vec::new(), 0, schema(&select.columns()));
    while let Some(batch) = patiently(stream.try_next()).await?.map_err(|error| error.to_string())? {
        let types = |fields: &arrow::datatypes::Fields| Vec::from_iter(fields.iter().map(|it| it.data_type().clone()));
        let (own, due) = (types(batch.schema_ref().fields()), types(schema.fields()));
        let bytes: usize = batch.columns().iter().flat_map(|array| array.to_data().get_slice_memory_size()).sum();
        count += batch.num_rows();
        if own != due {
            return Err(format!("a batch has the types {own:?} in place of {due:?}"));
        } else if bytes > MAX_BATCH_BYTES && batch.num_rows() > 1 {
            return Err(format!("a batch has {bytes} bytes, and should have at most {MAX_BATCH_BYTES}"));
        } else if count > MAX_ROWS {
            return Err(format!("the suite needs a table of at most {MAX_ROWS} rows"));
        }
        batches.push(batch);
    }
    concat_batches(&schema, &batches).map_err(|error| error.to_string())
}

pub fn shown(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Text(text) => format!("{text:?}"),
        value => value.to_string(),
    }
}

fn rows(batch: &RecordBatch) -> Vec<Row> {
    let cell = |array, row| shown(&Value::from_arrow(array, row).expect("the types are checked"));
    (0..batch.num_rows()).map(|row| batch.columns().iter().map(|array| cell(array, row)).collect()).collect()
}

/// A row that `rows` has more often than `others`, cut short for a message.
fn surplus(rows: &[Row], others: &[Row]) -> Option<String> {
    let mut counts = HashMap::<&Row, isize>::new();
    others.iter().for_each(|row| *counts.entry(row).or_default() += 1);
    let row = rows.iter().find(|row| *counts.entry(row).and_modify(|count| *count -= 1).or_insert(-1) < 0)?;
    Some(row.join(", ").chars().take(100).collect())
}

/// In any order, the rows are at least those of `least` and at most those of `most`.
pub fn between(rows: &[Row], least: &[Row], most: &[Row]) -> Result<(), String> {
    let missing = surplus(least, rows).map(|row| format!("the row ({row}) is missing"));
    missing
        .or_else(|| surplus(rows, most).map(|row| format!("the row ({row}) should not be there")))
        .map_or(Ok(()), Err)
}

pub fn same(rows: &[Row], due: &[Row]) -> Result<(), String> {
    between(rows, due, due)
}

/// The rows are any of `due`, as many as the limit allows.
pub fn some_of(rows: &[Row], due: &[Row], limit: usize) -> Result<(), String> {
    match due.len().min(limit) {
        count if count == rows.len() => between(rows, &[], due),
        count => Err(format!("there are {} rows in place of {count}", rows.len())),
    }
}
