//! Rows that come from a function, as a table of a plan.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableProviderFilterPushDown, TableScanBuilder, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{TryStreamExt, stream};
use keyway_dialect::{error, external};
use keyway_protocol::{Column, Result, SqlState};

use crate::batches::sized_for;
use crate::peers::Batches;

/// It is given the filters of its scan, which it may ignore.
type Open = dyn Fn(&[Expr]) -> Result<Batches> + Send + Sync;

#[derive(Clone)]
pub(crate) struct Supply {
    schema: SchemaRef,
    open: Arc<Open>,
    filters: Vec<Expr>,
    /// Whether reading it may change something.
    pub has_effects: bool,
}

impl Supply {
    pub fn new(schema: SchemaRef, open: impl Fn(&[Expr]) -> Result<Batches> + Send + Sync + 'static) -> Supply {
        Supply { schema, open: Arc::new(open), filters: Vec::new(), has_effects: false }
    }

    /// For all of its rows.
    pub fn operator(self) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(StreamingTableExec::try_new(self.schema.clone(), vec![Arc::new(self)], None, [], false, None)?))
    }
}

/// Rows that are under way already.
pub(crate) fn once(schema: SchemaRef, rows: Batches) -> Supply {
    let rows = parking_lot::Mutex::new(Some(rows));
    Supply::new(schema, move |_| rows.lock().take().ok_or_else(|| SqlState::INTERNAL.error("rows are read twice")))
}

/// For a result, which may have two columns of one name.
pub(crate) fn numbered(columns: &[Column]) -> SchemaRef {
    let numbered = |(column, place): (&Column, u32)| Column { name: format!("c{place}"), ..column.clone() };
    keyway_dialect::schema(&Vec::from_iter(columns.iter().zip(0..).map(numbered)))
}

/// All of a table.
pub(crate) fn scan(provider: Arc<dyn TableProvider>) -> Result<LogicalPlan> {
    TableScanBuilder::new("rows", provider_as_source(provider)).build().map(LogicalPlan::TableScan).map_err(error)
}

/// Such a plan must never be made again.
pub(crate) fn has_effects(plan: &LogicalPlan) -> bool {
    let has_effects = |step: &LogicalPlan| {
        let LogicalPlan::TableScan(scan) = step else { return Ok(false) };
        let provider = source_as_provider(&scan.source);
        Ok(provider.is_ok_and(|provider| provider.downcast_ref::<Supply>().is_some_and(|it| it.has_effects)))
    };
    plan.exists(has_effects).unwrap_or(true)
}

#[async_trait]
impl TableProvider for Supply {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::common::Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let rows = Arc::new(Supply { filters: filters.into(), ..self.clone() });
        Ok(Arc::new(StreamingTableExec::try_new(self.schema.clone(), vec![rows], projection, [], false, None)?))
    }
}

impl PartitionStream for Supply {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let supply = self.clone();
        let rows = stream::once(async move { (supply.open)(&supply.filters) }).try_flatten();
        sized_for(&context, Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), rows.map_err(external))))
    }
}

impl fmt::Debug for Supply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Supply")
    }
}
