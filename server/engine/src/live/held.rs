//! A fragment's rows, held in memory with indexes.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use futures::{FutureExt, StreamExt, TryStreamExt};
use keyway_catalog::definition::{InMemory, sortable_column};
use keyway_catalog::manifest::KeyPart;
use keyway_connectors::select::{Select, Table, Term};
use keyway_connectors::{Description, Prepared, Rows, SourceColumn};
use keyway_dialect::error;
use keyway_protocol::key::{Comparison, Condition, KeyRange, encode_row};
use keyway_protocol::{Column, Result, Type, Value};

use super::LiveTable;
use super::fragment::{Fragment, Mapping, Reader};
use super::push::Pipe;
use super::source::LiveSource;
use super::table::own_columns;
use crate::expression::batch_of;
use crate::prune::Shape;
use crate::transaction::Commits;

/// The rows of one batch that is put together from an index.
const BATCH_ROWS: usize = 2048;

pub(super) struct Held {
    batches: Vec<RecordBatch>,
    indexes: Vec<Index>,
    /// With their count when the rows were read.
    commits: (Commits, u64),
    _memory: MemoryReservation,
}

struct Index {
    columns: Vec<usize>,
    types: Vec<Type>,
    names: String,
    /// Each row's encoded values, its batch and its place in it. Sorted.
    entries: Vec<(Box<[u8]>, u32, u32)>,
}

/// The columns of each index: the key's, where it is made of columns, and then the declared ones.
pub(super) fn indexed(memory: &InMemory, table: &Shape) -> Result<Vec<Vec<usize>>> {
    let key = table.key.iter().map_while(|part| if let KeyPart::Column(place) = part { Some(*place) } else { None });
    let declared = memory.indexes.iter().map(|names| {
        names.iter().map(|name| sortable_column(name, &table.columns).map_err(|why| names.error(why))).collect()
    });
    Some(Vec::from_iter(key)).filter(|key| !key.is_empty()).map(Ok).into_iter().chain(declared).collect()
}

/// Reads a fragment, and gives one that stands for it.
pub(super) async fn load(
    table: &Arc<LiveTable>,
    source: &Arc<LiveSource>,
    fragment: Arc<Fragment>,
    memory: &InMemory,
) -> Result<Fragment> {
    let expires = memory.expiry.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    let commits = (source.commits.clone(), source.commits.load(SeqCst));
    let reservation = MemoryConsumer::new(source.name()).register(&table.site.memory);
    let reserve = |bytes| {
        reservation.try_grow(bytes).map_err(|cause| source.blame(error(cause).context("it cannot be held in memory")))
    };
    let columns = own_columns(&table.shape);
    let index = |places: Vec<usize>| Index {
        types: places.iter().map(|place| columns[*place].ty).collect(),
        names: Vec::from_iter(places.iter().map(|place| columns[*place].name.as_str())).join(", "),
        columns: places,
        entries: Vec::new(),
    };
    let mut indexes = Vec::from_iter(indexed(memory, &table.shape)?.into_iter().map(index));
    let (mut batches, mut rows) = (Vec::new(), Pipe::whole(table, source, &fragment)?);
    while let Some(batch) = rows.try_next().await? {
        reserve(batch.get_array_memory_size())?;
        for index in &mut indexes {
            reserve(index.add(&batch, batches.len() as u32)?)?;
        }
        batches.push(batch);
    }
    indexes.iter_mut().for_each(|index| index.entries.sort_unstable());

    let kept = |(place, mapping): (usize, &Mapping)| match mapping {
        Mapping::Constant(_) => mapping.clone(),
        _ => Mapping::Column(place),
    };
    let description = Description {
        columns: columns.iter().cloned().map(SourceColumn::new).collect(),
        rows: Some(batches.iter().map(|batch| batch.num_rows() as u64).sum()),
        ..Description::default()
    };
    Ok(Fragment {
        table: Arc::new(Table { leaf: fragment.leaf().clone(), description }),
        mapping: fragment.mapping.iter().enumerate().map(kept).collect(),
        reader: Reader::Memory(Arc::new(Held { batches, indexes, commits, _memory: reservation })),
        expires,
        spoiled: false.into(),
    })
}

impl Index {
    /// Gives the bytes that the batch's entries take.
    fn add(&mut self, batch: &RecordBatch, number: u32) -> Result<usize> {
        let values = Vec::from_iter(self.columns.iter().map(|place| batch.column(*place).clone()));
        let (mut encoded, mut bytes) = (Vec::new(), 0);
        for row in 0..batch.num_rows() {
            encoded.clear();
            encode_row(&values, row, &mut encoded)?;
            bytes += size_of::<(Box<[u8]>, u32, u32)>() + encoded.len().next_multiple_of(8);
            self.entries.push((encoded.as_slice().into(), number, row as u32));
        }
        Ok(bytes)
    }

    /// What a term says of the index's columns. The values are slots.
    fn condition(&self, term: &Term) -> Condition<usize> {
        let column = |term: &Term| match term.unwidened() {
            Term::Column(place) => self.columns.iter().position(|own| own == place),
            _ => None,
        };
        let compare = |left: &Term, comparison, right: &Term| match right {
            Term::Slot(slot, _) => Some(Condition::Compare { column: column(left)?, comparison, value: *slot }),
            _ => None,
        };
        let found = match term {
            Term::And(terms) => Some(Condition::And(terms.iter().map(|term| self.condition(term)).collect())),
            Term::Or(terms) => Some(Condition::Or(terms.iter().map(|term| self.condition(term)).collect())),
            Term::Compare(left, comparison, right) => {
                compare(left, *comparison, right).or_else(|| compare(right, comparison.swapped(), left))
            }
            Term::In(value, list) => list
                .iter()
                .map(|item| compare(value, Comparison::Equal, item))
                .collect::<Option<_>>()
                .map(Condition::Or),
            Term::IsNull(value) => column(value).map(|column| Condition::IsNull { column }),
            _ => None,
        };
        found.unwrap_or(Condition::Unknown)
    }

    fn find(&self, range: &KeyRange) -> &[(Box<[u8]>, u32, u32)] {
        let place = |bound: &[u8]| self.entries.partition_point(|(values, ..)| **values < *bound);
        &self.entries[place(range.start())..place(range.end())]
    }
}

impl Held {
    /// Whether a write has been committed to its source since it was read.
    pub fn is_stale(&self) -> bool {
        self.commits.0.load(SeqCst) != self.commits.1
    }

    pub fn prepare(self: &Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        let plain = select.plain()?;
        let (places, columns): (Vec<usize>, Vec<Column>) = plain.columns.into_iter().unzip();
        let condition = |(number, index): (usize, &Index)| {
            let mut terms = Vec::from_iter(plain.hints.iter().map(|hint| index.condition(hint)));
            terms.retain(|term| *term != Condition::Unknown);
            (!terms.is_empty()).then_some((number, Condition::And(terms)))
        };
        let conditions = self.indexes.iter().enumerate().filter_map(condition).collect();
        Some(Arc::new(Search { held: self.clone(), places, schema: keyway_protocol::schema(&columns), conditions }))
    }
}

struct Search {
    held: Arc<Held>,
    places: Vec<usize>,
    schema: SchemaRef,
    /// For each index that the hints bear on.
    conditions: Vec<(usize, Condition<usize>)>,
}

impl Search {
    /// The rows that the most selective index finds, unless that is so many that reading them all is quicker.
    fn found(&self, values: &[Value]) -> Option<Vec<(usize, usize)>> {
        let runs = self.conditions.iter().map(|(number, condition)| {
            let index = &self.held.indexes[*number];
            let keys = condition.keys(&index.types, |slot| Some(values[*slot].borrowed()));
            let runs = Vec::from_iter(keys.ranges().iter().map(|range| index.find(range)));
            (runs.iter().map(|run| run.len()).sum::<usize>(), index.entries.len(), runs)
        });
        let (.., runs) =
            runs.min_by_key(|(found, ..)| *found).filter(|(found, all, _)| *found <= BATCH_ROWS.max(all / 8))?;
        Some(runs.into_iter().flatten().map(|(_, batch, row)| (*batch as usize, *row as usize)).collect())
    }

    fn batch(
        &self,
        rows: usize,
        column: impl Fn(usize) -> datafusion::common::Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let arrays = self.places.iter().map(|place| column(*place)).collect::<Result<_, _>>();
        arrays.and_then(|arrays| batch_of(&self.schema, arrays, rows)).map_err(error)
    }

    fn pick(&self, rows: &[(usize, usize)]) -> Result<RecordBatch> {
        // Only the batches that hold one of the rows are handed over, as there may be thousands.
        let mut used = Vec::from_iter(rows.iter().map(|(batch, _)| *batch));
        used.sort_unstable();
        used.dedup();
        let rows = Vec::from_iter(rows.iter().map(|(batch, row)| (used.partition_point(|it| it < batch), *row)));
        self.batch(rows.len(), |place| {
            Ok(interleave(
                &Vec::from_iter(used.iter().map(|batch| self.held.batches[*batch].column(place).as_ref())),
                &rows,
            )?)
        })
    }
}

impl Prepared for Search {
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows {
        let Some(found) = self.found(&values) else {
            let batches = (0..self.held.batches.len()).map(move |number| {
                let batch = &self.held.batches[number];
                self.batch(batch.num_rows(), |place| Ok(batch.column(place).clone()))
            });
            return futures::stream::iter(batches)
                .then(async |batch| tokio::task::consume_budget().map(|()| batch).await)
                .boxed();
        };
        let starts = (0..found.len()).step_by(BATCH_ROWS);
        futures::stream::iter(starts.map(move |start| self.pick(&found[start..found.len().min(start + BATCH_ROWS)])))
            .boxed()
    }
}

impl fmt::Display for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("in memory")?;
        self.conditions
            .iter()
            .try_for_each(|(number, _)| write!(f, ", index on ({})", self.held.indexes[*number].names))
    }
}
