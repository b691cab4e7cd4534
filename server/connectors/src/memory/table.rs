//! A table's rows in the order of their keys, and reading them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use arrow::array::{RecordBatch, RecordBatchOptions};
use futures::{StreamExt, stream};
use keyway_catalog::definition::Created;
use keyway_protocol::key::{Comparison, cast, encode};
use keyway_protocol::{Column, Result, SqlState, Type, Value, schema};
use parking_lot::RwLock;

use super::Memory;
use crate::cells::{Builder, Notation};
use crate::change::Storage;
use crate::select::{Select, Term};
use crate::{Leaf, Prepared, Rows, SourceColumn};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 2 << 20;

pub type Row = Arc<[Value<'static>]>;
pub type Key = Vec<u8>;
/// What a transaction has made of some keys: a row, or none.
pub type Pending = BTreeMap<Key, Option<Row>>;

pub struct Stored {
    /// A table without a primary key has one more than its `width`: the number of each row's arrival.
    pub columns: Vec<Column>,
    pub width: usize,
    pub key: Vec<usize>,
    pub storage: Storage,
    pub rows: RwLock<BTreeMap<Key, Row>>,
    pub arrivals: AtomicI64,
    /// The last value of the generated column.
    pub numbered: AtomicI64,
}

impl Stored {
    pub fn new(columns: &[Column], created: &Created) -> Stored {
        let place = |name: &String| columns.iter().position(|column| column.name == *name);
        let primary_key = Vec::from_iter(created.primary_key.iter().filter_map(place));
        let (width, hidden) = (columns.len(), primary_key.is_empty().then(|| Column::new("arrival", Type::BigInt)));
        let key = if hidden.is_some() { vec![width] } else { primary_key.clone() };
        let (generated, row_id) = (created.generated.as_ref().and_then(place), hidden.clone().map(SourceColumn::new));
        let storage = Storage { primary_key, generated, row_id: Vec::from_iter(row_id), ..Storage::default() };
        let (rows, arrivals, numbered) = Default::default();
        Stored {
            columns: columns.iter().cloned().chain(hidden).collect(),
            width,
            key,
            storage,
            rows,
            arrivals,
            numbered,
        }
    }

    /// From the values of some columns, among which are those of the key.
    pub fn key_of(&self, places: impl IntoIterator<Item = usize> + Clone, values: &[Value]) -> Result<Key> {
        let mut key = Key::new();
        for place in &self.key {
            let given = places.clone().into_iter().zip(values).find(|(given, _)| given == place);
            let (_, value) = given.ok_or_else(|| SqlState::INTERNAL.error("a part of the key is missing"))?;
            encode(&cast(value, self.columns[*place].ty)?, &mut key);
        }
        Ok(key)
    }

    pub fn get(&self, key: &Key, pending: &Pending) -> Option<Row> {
        pending.get(key).cloned().unwrap_or_else(|| self.rows.read().get(key).cloned())
    }
}

/// A plain select.
pub struct Read {
    memory: Arc<Memory>,
    pub leaf: Leaf,
    columns: Vec<(usize, Column)>,
    /// Each a column, and the slot that it must equal.
    equalities: Vec<(usize, usize)>,
    limit: usize,
}

impl Read {
    pub fn new(memory: Arc<Memory>, select: &Select) -> Option<Read> {
        let plain = select.plain()?;
        let equality = |hint: &Term| match hint {
            Term::Compare(left, Comparison::Equal, right) => match (left.unwidened(), right.unwidened()) {
                (Term::Column(place), Term::Slot(slot, _)) | (Term::Slot(slot, _), Term::Column(place)) => {
                    Some((*place, *slot))
                }
                _ => None,
            },
            _ => None,
        };
        let equalities = plain.hints.iter().filter_map(equality).collect();
        let limit = plain.limit.map_or(usize::MAX, |rows| rows as usize);
        Some(Read { memory, leaf: plain.table.leaf.clone(), columns: plain.columns, equalities, limit })
    }

    /// The rows as they are now, with a transaction's changes.
    pub fn rows(&self, values: &[Value], pending: &Pending) -> Rows {
        let found = self.memory.table(&self.leaf).map(|table| match self.only_key(&table, values) {
            Some(key) => table.get(&key, pending).into_iter().take(self.limit).collect(),
            None => {
                let rows = table.rows.read();
                let kept = rows.iter().filter(|(key, _)| !pending.contains_key(*key)).map(|(_, row)| row);
                Vec::from_iter(kept.chain(pending.values().flatten()).take(self.limit).cloned())
            }
        });
        match found {
            Ok(rows) => stream::iter(batches(rows, self.columns.clone())).boxed(),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    fn only_key(&self, table: &Stored, values: &[Value]) -> Option<Key> {
        let given = Vec::from_iter(self.equalities.iter().map(|(_, slot)| values[*slot].borrowed()));
        table.key_of(self.equalities.iter().map(|(place, _)| *place), &given).ok()
    }
}

impl Prepared for Read {
    fn run(self: Arc<Self>, values: Vec<Value<'static>>) -> Rows {
        stream::once(async move { self.rows(&values, &Pending::new()) }).flatten().boxed()
    }
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.columns.iter().map(|(_, column)| column.name.as_str()));
        write!(f, "rows in memory ({})", names.join(", "))
    }
}

/// `columns` are places in a row, each with the column that it is read into.
pub fn batches(rows: Vec<Row>, columns: Vec<(usize, Column)>) -> impl Iterator<Item = Result<RecordBatch>> {
    let (mut rows, (places, columns)): (_, (Vec<_>, Vec<_>)) = (rows.into_iter(), columns.into_iter().unzip());
    let notation = Notation::plain(false);
    let mut next = move || {
        let room = rows.len().min(BATCH_ROWS);
        let mut builders = Vec::from_iter(columns.iter().map(|column| Builder::new(column, &notation, room)));
        let (mut count, mut bytes) = (0, 0);
        while count < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(row) = rows.next()
        {
            for (builder, place) in builders.iter_mut().zip(&places) {
                bytes += match &row[*place] {
                    Value::Text(text) => text.len(),
                    Value::Binary(binary) => binary.len(),
                    _ => 8,
                };
                builder.push_value(&row[*place])?;
            }
            count += 1;
        }
        let arrays = builders.into_iter().map(Builder::finish).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let batch = RecordBatch::try_new_with_options(schema(&columns), arrays, &options);
        batch.map(|batch| (count > 0).then_some(batch)).map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))
    };
    std::iter::from_fn(move || next().transpose())
}
