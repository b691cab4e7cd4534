//! Reading a deployed table: its runs of rows, their filters, and the operator that does it.

mod cursor;
mod exec;
mod filter;
mod joined;
mod provider;
mod remote;
mod sample;
#[cfg(feature = "search")]
mod search;
mod spec;
mod table;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{concat, filter_record_batch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use keyway_dialect::external;
use keyway_store::Run;

pub(crate) use self::cursor::Cursor;
pub use self::exec::ScanExec;
use self::filter::Filter;
use self::joined::Sieving;
pub(crate) use self::provider::{Provider, takes_filters};
#[cfg(feature = "search")]
pub(crate) use self::search::ask_for_leaders;
pub use self::spec::ScanSpec;
pub(crate) use self::table::{SMALL_TABLE, StoredTable};
use crate::bindings::Bindings;
use crate::expression::batch_of;
use crate::peers::Peers;
use crate::prune::Pruner;

/// A planned read of one table. It chooses its fragments at each execution, from the values bound then.
pub(crate) struct Scan {
    pub spec: ScanSpec,
    pub table: Arc<StoredTable>,
    pub bindings: Arc<Bindings>,
    /// The session's, in which a key prefix is read.
    zone: String,
    peers: Option<Arc<dyn Peers>>,
    /// The partitions that are here but damaged, and are fetched instead.
    shunned: Vec<u32>,
    pruner: Pruner,
    #[cfg(feature = "search")]
    searches: Option<search::Searches>,
    /// The table's columns that are read: those of the result, then those that only filters need.
    columns: Vec<usize>,
    schema: SchemaRef,
    /// The cheap ones first, and otherwise as written.
    filters: Vec<Filter>,
}

impl Scan {
    fn new(
        spec: ScanSpec,
        table: Arc<StoredTable>,
        bindings: Arc<Bindings>,
        zone: String,
        peers: Option<Arc<dyn Peers>>,
    ) -> Result<Scan> {
        #[cfg(feature = "search")]
        let (searches, filters) = search::Searches::take(&table, &spec.filters);
        #[cfg(not(feature = "search"))]
        let filters = spec.filters.clone();
        let mut columns = spec.columns.clone();
        for column in filters.iter().flat_map(Expr::column_refs) {
            let index = table.schema.index_of(&column.name)?;
            columns.extend((!columns.contains(&index)).then_some(index));
        }
        let (read, (pruner, covered)) = (table.schema.project(&columns)?, Pruner::new(&table, &filters));
        let filters = filters.iter().zip(covered).map(|(filter, covered)| Filter::new(filter, &read, covered));
        let mut filters = filters.collect::<Result<Vec<_>>>()?;
        filters.sort_by_key(|filter| !filter.is_cheap);
        let schema = Arc::new(table.schema.project(&spec.columns)?);
        let shunned = Vec::new();
        Ok(Scan {
            spec,
            table,
            bindings,
            zone,
            peers,
            shunned,
            pruner,
            #[cfg(feature = "search")]
            searches,
            columns,
            schema,
            filters,
        })
    }

    /// It is settled once, as all streams of a scan must agree on it.
    fn shunning_damage(self) -> Scan {
        let shunned = self.table.store.damaged().filter(|partition| !self.holders(*partition).is_empty()).collect();
        Scan { shunned, ..self }
    }

    /// Starts to read, as stream `share.0` of `share.1` that divide the rows among them.
    pub fn open(&self, share: (u32, u32)) -> keyway_protocol::Result<Cursor> {
        let selection = self
            .bindings
            .with(|values, restriction| self.pruner.select(&self.table, values, restriction, &self.zone))?;
        let cursor = Cursor::new(selection, share);
        #[cfg(feature = "search")]
        if let Some(searches) = &self.searches {
            let sieve = self.bindings.with(|values, _| searches.bind(values, self.passes_all(&cursor)))?;
            return Ok(cursor.through(sieve));
        }
        Ok(cursor)
    }

    /// All its runs, and whether they are exact, unless they have more than `rows` rows or some are elsewhere.
    pub fn few_runs(&self, rows: usize) -> keyway_protocol::Result<Option<(Vec<Run>, bool)>> {
        let cursor = self.open((0, 1))?;
        let (is_here, exact) = (self.is_here(&cursor), cursor.is_exact());
        Ok(if is_here { cursor.take_all(self, rows)?.map(|runs| (runs, exact)) } else { None })
    }

    /// Whether its filters list whole keys, or values of an index.
    pub fn is_lookup(&self) -> bool {
        self.pruner.is_lookup()
    }

    /// Whether the key says all that its filters do. Any other filter may take long, however few the rows.
    pub fn goes_by_key_alone(&self) -> bool {
        // A search is among the filters that were asked for, and not among those that are computed.
        self.filters.iter().filter(|filter| filter.is_covered).count() == self.spec.filters.len()
    }

    /// Why the cursor's rows are looked at, as a route shows it.
    pub fn reason(&self, cursor: &Cursor) -> String {
        let reason = cursor.selection.reason(&self.table);
        #[cfg(feature = "search")]
        if let Some(searches) = &self.searches {
            return format!("{reason}; {}", searches.reason(&self.table));
        }
        reason
    }

    /// Whether this node has every partition that the cursor looks in.
    #[inline]
    pub fn is_here(&self, cursor: &Cursor) -> bool {
        (self.table.is_whole && self.shunned.is_empty()) || cursor.spans(self).flatten().all(|it| self.has(it))
    }

    fn has(&self, partition: u32) -> bool {
        self.table.has(partition) && !self.shunned.contains(&partition)
    }

    /// The nodes to fetch a partition from, best first.
    fn holders(&self, partition: u32) -> Vec<String> {
        self.peers.iter().flat_map(|peers| peers.holders(&self.table.version, self.table.place, partition)).collect()
    }

    fn note_read(&self, partition: u32) {
        if !self.table.key_types.is_empty() {
            self.bindings.note_read(partition);
        }
    }

    /// Whether every row that the cursor finds passes the filters.
    pub fn passes_all(&self, cursor: &Cursor) -> bool {
        self.filters.iter().all(|filter| filter.is_covered && cursor.is_exact())
    }

    /// The rows of some runs that pass the filters, and perhaps only those that pass the sieves.
    pub fn read(&self, runs: &[Run], exact: bool, sieves: &mut [Sieving]) -> Result<RecordBatch> {
        let mut filters = self.filters.iter().filter(|filter| !(filter.is_covered && exact)).peekable();
        let (rows, wanted) = (runs.iter().map(|run| run.rows.len()).sum(), self.spec.columns.len());
        let mut read = self.gather(runs, if filters.peek().is_some() { self.columns.len() } else { wanted })?;
        let mut passed = sieves.iter_mut().fold(None, |passed, sieve| sieve.narrow(&read, passed));
        let is_empty = |passed: &Option<BooleanBuffer>| passed.as_ref().is_some_and(|it| it.count_set_bits() == 0);
        while let Some(filter) = filters.next().filter(|_| !is_empty(&passed)) {
            passed = Some(filter.narrow(&read, rows, passed)?);
        }
        read.truncate(wanted);
        let batch = batch_of(&self.schema, read, rows)?;
        match passed {
            Some(passed) => Ok(filter_record_batch(&batch, &passed.into())?),
            None => Ok(batch),
        }
    }

    /// So many of the columns that are read. One run is not copied.
    fn gather(&self, runs: &[Run], columns: usize) -> Result<Vec<ArrayRef>> {
        let slice = |run: &Run, column: usize| -> Result<ArrayRef> {
            let batch = self.table.store.batch(run.partition, run.batch).map_err(external)?;
            Ok(batch.column(column).slice(run.rows.start as usize, run.rows.len()))
        };
        let arrays = self.columns[..columns].iter().map(|&column| match runs {
            [] => Ok(datafusion::arrow::array::new_empty_array(self.table.schema.field(column).data_type())),
            [run] => slice(run, column),
            _ => {
                let slices = runs.iter().map(|run| slice(run, column)).collect::<Result<Vec<_>>>()?;
                Ok(concat(&slices.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
            }
        });
        arrays.collect()
    }
}
