//! Reads some columns of an endpoint into batches.

use std::fmt;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::filter_record_batch;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_protocol::{Column, Error, Result, SqlState, Value, schema};

use super::columns::{Columns, Found};
use super::pages::pages;
use super::reply::Node;
use super::requests::{Request, equated, requests};
use crate::cells::{Builder, Cell, Notation, shown};
use crate::select::{Plain, Term};
use crate::{Prepared, Rows, ahead};

const REQUESTS_AT_ONCE: usize = 4;
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 2 << 20;

pub struct Scan {
    columns: Arc<Columns>,
    /// By their places among the endpoint's, each with the column that it is read into.
    outputs: Vec<(usize, Column)>,
    /// For each column that can be sent, the slots of its values.
    slots: Vec<Option<Vec<usize>>>,
    limit: Option<u64>,
}

impl Scan {
    pub fn new(plain: Plain) -> Option<Scan> {
        let columns = plain.table.description.state.clone()?.downcast::<Columns>().ok()?;
        let hints = Term::And(plain.hints.into());
        let slots = columns.sent.iter().map(|(place, _)| equated(&hints, *place)).collect();
        Some(Scan { columns, outputs: plain.columns, slots, limit: plain.limit })
    }

    fn rows(self: Arc<Self>, Request { url, values }: Request) -> Rows {
        let layout = self.columns.layout.clone();
        let (count, limit) = (layout.endpoint.read_ahead as usize, self.limit);
        let pages = pages(layout, url, move |rows| self.batches(rows, &values));
        // Under a limit, the next page may never be needed.
        let pages = if limit.is_some() { pages } else { ahead(pages, count) };
        pages.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten().boxed()
    }

    fn batches(&self, mut rows: &[Node], sent: &[(usize, Value)]) -> Result<Vec<RecordBatch>> {
        self.check(rows)?;
        let (mut batches, mut done) = (Vec::new(), 0);
        // A value that was sent is in every row.
        let repeated: usize = sent.iter().map(|(_, value)| value.to_string().len()).sum();
        while !rows.is_empty() {
            let mut bytes = 0;
            let fits = |row: &&Node| {
                let before = bytes;
                bytes += row.text().len() + repeated + self.outputs.len() * 8;
                before < BATCH_BYTES
            };
            let count = rows.iter().take(BATCH_ROWS).take_while(fits).count();
            batches.push(self.batch(&rows[..count], done, sent)?);
            (rows, done) = (&rows[count..], done + count);
        }
        Ok(batches)
    }

    /// Refuses what would otherwise pass for rows of NULLs.
    fn check(&self, rows: &[Node]) -> Result<()> {
        let found = || self.columns.all.iter().map(|(_, found)| found).filter(|it| !matches!(it, Found::InRequest));
        let has_some = |row: Node| {
            found().any(
                |it| matches!(it, Found::ByName(path) | Found::ByPath(path) if !matches!(row.value(path), Ok(None))),
            )
        };
        let needs_names = found().any(|found| matches!(found, Found::ByName(_)));
        let message = match rows.iter().position(|row| needs_names && !row.can_have_names()) {
            Some(place) => format!("row {} is not an object, but {}", place + 1, shown(rows[place].text())),
            None if rows.is_empty() || found().next().is_none() || rows.iter().map(Node::copy).any(has_some) => {
                return Ok(());
            }
            None => {
                let names = shown(&rows[0].names()?.join(", "));
                format!("no row has any of the table's columns, and the first has {names}; check `rows`")
            }
        };
        Err(SqlState::SOURCE_FAILED.error(message))
    }

    fn batch(&self, rows: &[Node], done: usize, sent: &[(usize, Value)]) -> Result<RecordBatch> {
        let (all, notation) = (&self.columns.all, Notation::plain(false));
        // A service may ignore a parameter or match loosely. The rows of other values would then come once for each.
        let checked = Vec::from_iter(sent.iter().filter(|(place, _)| !matches!(all[*place].1, Found::InRequest)));
        let outputs = self.outputs.iter().map(|(place, column)| (*place, column));
        let reader = |(place, column): (usize, _)| {
            let value = sent.iter().find(|(sent, _)| *sent == place).map_or(&Value::Null, |(_, value)| value);
            (&all[place], value, Builder::new(column, &notation, rows.len()))
        };
        let mut readers =
            Vec::from_iter(outputs.chain(checked.iter().map(|(place, _)| (*place, &all[*place].0))).map(reader));
        for (row, number) in rows.iter().map(Node::copy).zip(done + 1..) {
            for ((column, found), value, builder) in &mut readers {
                let pushed = match found {
                    Found::InRequest => builder.push_value(value),
                    Found::ByName(path) | Found::ByPath(path) => row
                        .value(path)
                        .map_err(|error| error.context(format_args!("column {:?}", column.name)))
                        .and_then(|cell| builder.push_exactly(&cell.unwrap_or(Cell::NULL))),
                };
                pushed.map_err(|error| error.context(format_args!("row {number}")))?;
            }
        }
        let mut outputs = Vec::from_iter(readers.into_iter().map(|(.., builder)| builder.finish()));
        let arrays = outputs.split_off(self.outputs.len());
        let columns = Vec::from_iter(self.outputs.iter().map(|(_, column)| column.clone()));
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        let batch = RecordBatch::try_new_with_options(schema(&columns), outputs, &options);
        let batch = batch.expect("builders make their columns' types");
        if checked.is_empty() {
            return Ok(batch);
        }
        let is_asked = |row| {
            arrays.iter().zip(&checked).all(|(array, (_, value))| Value::from_arrow(array, row).as_ref() == Some(value))
        };
        let asked = BooleanArray::from(Vec::from_iter((0..rows.len()).map(is_asked)));
        Ok(filter_record_batch(&batch, &asked).expect("they have one length"))
    }
}

impl Prepared for Scan {
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows {
        let left = self.limit.unwrap_or(u64::MAX);
        let rows = stream::once(async move {
            let requests = stream::iter(requests(&self.columns, &self.slots, &values)?);
            // Without a task of its own, a request that is not polled would run into its timeout.
            let at_once = if self.limit.is_some() { 1 } else { REQUESTS_AT_ONCE };
            Ok::<_, Error>(requests.flat_map_unordered(at_once, move |request| self.clone().rows(request)))
        });
        let next = async |(mut rows, left): (Rows, u64)| {
            let batch = if left > 0 { rows.try_next().await? } else { None };
            Ok(batch.map(|batch| {
                let count = left.min(batch.num_rows() as u64);
                (batch.slice(0, count as usize), (rows, left - count))
            }))
        };
        stream::try_unfold((rows.try_flatten().boxed(), left), next).boxed()
    }
}

impl fmt::Display for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GET /{}", self.columns.layout.endpoint.shown().trim_start_matches('/'))?;
        let sent = self.columns.sent.iter().zip(&self.slots).filter(|(_, slots)| slots.is_some());
        let names = Vec::from_iter(sent.map(|((place, _), _)| &*self.columns.all[*place].0.name));
        if !names.is_empty() {
            write!(f, " for each {}", names.join(" and "))?;
        }
        self.limit.map_or(Ok(()), |limit| write!(f, " LIMIT {limit}"))
    }
}
