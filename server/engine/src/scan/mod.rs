//! Reading a table: which fragments, which of their rows, and the operator that does it.

mod bindings;
mod cursor;
mod exec;
mod prune;
mod remote;
#[cfg(feature = "search")]
mod search;
mod shape;
mod spec;
mod table;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{and, concat, filter_record_batch, prep_null_mask_filter};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use keyway_dialect::external;
use keyway_store::Run;

pub use self::bindings::Restriction;
pub(crate) use self::bindings::{Bindings, BoundValue};
pub(crate) use self::cursor::Cursor;
pub use self::exec::ScanExec;
pub(crate) use self::prune::{Pruner, Selection, comparison};
#[cfg(feature = "search")]
pub(crate) use self::search::ask_for_leaders;
pub(crate) use self::shape::Shape;
pub use self::spec::ScanSpec;
pub(crate) use self::table::{Provider, SMALL_TABLE, StoredTable, takes_filters};
use crate::peers::Peers;

/// A planned read of one table. It chooses its fragments at each execution, from the values bound then.
pub(crate) struct Scan {
    pub spec: ScanSpec,
    pub table: Arc<StoredTable>,
    bindings: Arc<Bindings>,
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
    read_schema: SchemaRef,
    schema: SchemaRef,
    /// Over the columns that are read, each with whether an exact set of keys makes it needless.
    filters: Vec<(Arc<dyn PhysicalExpr>, bool)>,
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
        let read_schema = Arc::new(table.schema.project(&columns)?);
        let names = DFSchema::try_from(read_schema.clone())?;
        let (pruner, covered) = Pruner::new(&table, &filters);
        let filters = filters.iter().map(|filter| compile(filter, &names));
        let filters = filters.collect::<Result<Vec<_>>>()?.into_iter().zip(covered).collect();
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
            read_schema,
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
        self.filters.iter().all(|(_, covered)| *covered && cursor.is_exact())
    }

    /// The rows of some runs that pass the filters.
    pub fn read(&self, runs: &[Run], exact: bool) -> Result<RecordBatch> {
        let filters = || self.filters.iter().filter(|(_, covered)| !(*covered && exact)).map(|(filter, _)| filter);
        if filters().next().is_none() {
            return self.gather(runs, &self.schema);
        }
        let batch = self.gather(runs, &self.read_schema)?;
        let passed = passing(&batch, filters())?;
        if passed.as_ref().is_some_and(|passed| passed.true_count() == 0) {
            return Ok(RecordBatch::new_empty(self.schema.clone()));
        }
        let wanted = batch_of(&self.schema, batch.columns()[..self.spec.columns.len()].to_vec(), batch.num_rows())?;
        Ok(passed.map_or(Ok(wanted.clone()), |passed| filter_record_batch(&wanted, &passed))?)
    }

    /// The first of the columns that are read, as many as `schema` has. One run is not copied.
    fn gather(&self, runs: &[Run], schema: &SchemaRef) -> Result<RecordBatch> {
        let slice = |run: &Run, column: usize| -> Result<ArrayRef> {
            let batch = self.table.store.batch(run.partition, run.batch).map_err(external)?;
            Ok(batch.column(column).slice(run.rows.start as usize, run.rows.len()))
        };
        let rows = runs.iter().map(|run| run.rows.len()).sum();
        let arrays = self.columns[..schema.fields().len()].iter().map(|&column| match runs {
            [] => Ok(datafusion::arrow::array::new_empty_array(self.table.schema.field(column).data_type())),
            [run] => slice(run, column),
            _ => {
                let slices = runs.iter().map(|run| slice(run, column)).collect::<Result<Vec<_>>>()?;
                Ok(concat(&slices.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
            }
        });
        batch_of(schema, arrays.collect::<Result<_>>()?, rows)
    }
}

/// Which rows pass all the filters; `None` if there are no filters.
pub(crate) fn passing<'a>(
    batch: &RecordBatch,
    filters: impl IntoIterator<Item = &'a Arc<dyn PhysicalExpr>>,
) -> Result<Option<BooleanArray>> {
    let mut passed: Option<BooleanArray> = None;
    for filter in filters {
        // A filter may fail on a row that an earlier one rejects, as in `n <> 0 AND 10 / n > 1`.
        let value = filter.evaluate(batch).or_else(|error| match &passed {
            Some(passed) => filter.evaluate_selection(batch, passed),
            None => Err(error),
        })?;
        let value = value.into_array(batch.num_rows())?;
        let mask = match value.as_boolean_opt() {
            Some(mask) if value.null_count() > 0 => prep_null_mask_filter(mask),
            Some(mask) => mask.clone(),
            None => BooleanArray::from(vec![false; batch.num_rows()]),
        };
        let mask = passed.map_or(Ok(mask.clone()), |passed| and(&passed, &mask))?;
        if mask.true_count() == 0 {
            return Ok(Some(mask));
        }
        passed = Some(mask);
    }
    Ok(passed)
}

/// The dialect has settled every type, so nothing is coerced.
pub(crate) fn compile(expr: &Expr, columns: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
    create_physical_expr(expr, columns, &Default::default(), &Default::default())
}

/// A batch that may have no columns.
pub(crate) fn batch_of(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}
