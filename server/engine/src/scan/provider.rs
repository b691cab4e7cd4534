//! How DataFusion sees a deployed table: its estimates, and the scans that it plans.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr_rewriter::unnormalize_cols;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableScan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use keyway_dialect::{Watch, external};
use keyway_protocol::Column;
use keyway_protocol::key::Scheme;
use parking_lot::Mutex;

use super::exec::Expected;
use super::{Scan, ScanExec, ScanSpec, StoredTable};
use crate::bindings::{Bindings, Restriction};
use crate::peers::Peers;
use crate::policy::Guard;
use crate::prune::Pruner;

/// A table as one plan sees it.
pub(crate) struct Provider {
    table: Arc<StoredTable>,
    guard: Option<Guard>,
    bindings: Arc<Bindings>,
    zone: String,
    peers: Option<Arc<dyn Peers>>,
    /// The rows that were estimated to pass some filters.
    estimates: Mutex<Vec<(Vec<Expr>, f64)>>,
}

impl Provider {
    /// Every scan is held to the guard. A key prefix is read in `zone`.
    pub fn new(
        table: Arc<StoredTable>,
        guard: Option<Guard>,
        bindings: Arc<Bindings>,
        zone: String,
        peers: Option<Arc<dyn Peers>>,
    ) -> Provider {
        let is_hashed = matches!(table.manifest().scheme, Scheme::Hash { .. });
        guard.iter().for_each(|guard| bindings.keep_secret(guard.secrecy(is_hashed)));
        Provider { table, guard, bindings, zone, peers, estimates: Mutex::default() }
    }

    /// As the user sees them.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns = self.table.columns.clone();
        self.guard.iter().for_each(|guard| guard.widen(&mut columns));
        columns
    }

    /// Asks the table that a scan reads, if it is a deployed one.
    pub fn of<T>(scan: &TableScan, ask: impl FnOnce(&Provider) -> T) -> Option<T> {
        source_as_provider(&scan.source).ok()?.downcast_ref().map(ask)
    }

    /// How many rows pass the filters, judging by a sample. A scan that is planned later goes by it too.
    pub fn estimate(&self, filters: &[Expr]) -> f64 {
        // As a scan is given them.
        let filters = &unnormalize_cols(filters.iter().cloned());
        self.estimated(filters).unwrap_or_else(|| {
            let all = self.table.manifest().rows() as f64;
            let can_try = self.may_sample()
                && !filters.is_empty()
                && !self.lists_values(filters)
                && !filters.iter().any(Expr::is_volatile);
            let tried = can_try.then(|| self.table.sample().passing(&self.planned(Vec::new(), filters).ok()?));
            let rows = tried.flatten().map_or_else(|| self.guess(filters) as f64, |share| share * all);
            self.estimates.lock().push((filters.to_vec(), rows));
            rows
        })
    }

    /// About how many values a column has.
    pub fn distinct(&self, column: usize) -> f64 {
        match self.may_sample() {
            true => self.table.sample().distinct(&self.table.store, column),
            false => self.table.manifest().rows().max(1) as f64,
        }
    }

    /// A plan's shape would tell of rows and values that a policy hides.
    fn may_sample(&self) -> bool {
        self.guard.is_none()
    }

    fn estimated(&self, filters: &[Expr]) -> Option<f64> {
        self.estimates.lock().iter().find(|(known, _)| known == filters).map(|(_, rows)| *rows)
    }

    fn guess(&self, filters: &[Expr]) -> u64 {
        match self.table.manifest().rows() {
            rows if self.is_lookup(filters) => rows.isqrt().isqrt(),
            rows if filters.is_empty() => rows,
            rows => rows.div_ceil(5),
        }
    }

    fn planned(&self, columns: Vec<usize>, filters: &[Expr]) -> Result<Scan> {
        let spec = ScanSpec {
            tablespace: self.table.version.manifest.tablespace.clone(),
            version: self.table.version.id,
            table: self.table.manifest().name.clone(),
            columns,
            filters: filters.to_vec(),
        };
        Scan::new(spec, self.table.clone(), self.bindings.clone(), self.zone.clone(), self.peers.clone())
    }

    /// Of these columns, or of all.
    pub fn row_bytes(&self, columns: Option<&[usize]>) -> usize {
        self.table.row_bytes(columns.unwrap_or(&Vec::from_iter(0..self.table.schema.fields().len())))
    }

    /// Whether a scan with these filters is likely to read few rows.
    pub fn is_narrow(&self, filters: &[Expr]) -> bool {
        let divided = self.guard.as_ref().map(|guard| guard.divide(&self.table, &[], filters));
        self.table.is_small() || self.is_lookup(divided.as_ref().map_or(filters, |divided| &divided.filters))
    }

    fn is_lookup(&self, filters: &[Expr]) -> bool {
        #[cfg(feature = "search")]
        if super::search::Searches::take(&self.table, filters).0.is_some() {
            return true;
        }
        self.lists_values(filters)
    }

    /// Of the key, or of a secondary index.
    fn lists_values(&self, filters: &[Expr]) -> bool {
        let has_key = self.bindings.with(|_, restriction| matches!(restriction, Restriction::Key(_)));
        (has_key && !self.table.key_types.is_empty()) || Pruner::new(&self.table, filters).0.is_lookup()
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        if self.guard.is_some() { keyway_dialect::schema(&self.columns()) } else { self.table.schema.clone() }
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// The scan applies its filters itself, before it copies any column.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        takes_filters(filters)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let wanted = projection.cloned().unwrap_or_else(|| (0..self.table.columns.len()).collect());
        let streams = if self.is_narrow(filters) { 1 } else { state.config().target_partitions() };
        let estimate = self.estimated(filters).filter(|_| self.may_sample());
        let watched = |guard: &Guard| {
            let watch = state.config().get_extension::<Watch>().expect("each plan has a watch");
            guard.watched(&self.table, &watch).map_err(external)
        };
        let guard = self.guard.as_ref().map(watched).transpose()?;
        let divided = guard.map(|guard| guard.divide(&self.table, &wanted, filters));
        let (columns, filters) = divided.as_ref().map_or((&wanted, filters), |it| (&it.columns, &it.filters));
        let expected = match estimate {
            Some(rows) => {
                let distinct = columns.iter().map(|column| self.distinct(*column) as usize).collect();
                Expected { rows: rows.ceil() as usize, distinct }
            }
            None => Expected { rows: self.guess(filters) as usize, distinct: Vec::new() },
        };
        let scan =
            Arc::new(ScanExec::new(self.planned(columns.clone(), filters)?.shunning_damage(), streams, expected));
        match divided {
            Some(divided) => divided.over(scan),
            None => Ok(scan),
        }
    }
}

/// A scan takes every filter that is of its own rows alone.
pub(crate) fn takes_filters(filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
    use Expr::{Exists, InSubquery, OuterReferenceColumn, ScalarSubquery, SetComparison};
    let reaches_out = |expr: &Expr| {
        Ok(matches!(expr, Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_) | OuterReferenceColumn(..)))
    };
    let support = |filter: &&Expr| match filter.exists(reaches_out)? {
        true => Ok(TableProviderFilterPushDown::Unsupported),
        false => Ok(TableProviderFilterPushDown::Exact),
    };
    filters.iter().map(support).collect()
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.table.manifest().name)
    }
}
