//! The operator that reads live tables.

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties, StatisticsArgs,
};
use futures::{StreamExt, TryStreamExt};
use keyway_dialect::external;
use parking_lot::Mutex;

use super::Lifted;
use super::lift::Origin;
use crate::batches::sized_for;
use crate::joins::JoinKeys;
use crate::live::read::{Execution, Read, Step};
use crate::live::table::column;

pub(crate) struct LiveExec(Arc<Live>, Arc<PlanProperties>);

struct Live {
    lifted: Lifted,
    execution: Execution,
    /// For every execution that brings no filter of its own.
    usual: OnceLock<Arc<Read>>,
    /// The keys of joins' small sides, each with the column that must have them.
    passed: Mutex<Vec<(Origin, JoinKeys)>>,
    /// Of the latest execution, where it had its own.
    latest: Mutex<Option<Arc<Read>>>,
    /// What `EXPLAIN` shows below the operator.
    notes: Mutex<Vec<String>>,
}

impl LiveExec {
    pub const NAME: &str = "LiveExec";

    pub(super) fn new(lifted: Lifted, schema: SchemaRef, execution: Execution) -> LiveExec {
        let (one, columns) = (Partitioning::UnknownPartitioning(1), EquivalenceProperties::new(schema));
        let properties = PlanProperties::new(columns, one, EmissionType::Incremental, Boundedness::Bounded);
        let (usual, passed, latest, notes) = Default::default();
        let live = Live { lifted, execution, usual, passed, latest, notes };
        LiveExec(live.into(), properties.with_scheduling_type(SchedulingType::Cooperative).into())
    }

    /// Whether one thread and a cached plan suit it. Beside other scans, only a lookup has no use for their keys.
    pub fn is_narrow(&self, is_alone: bool) -> bool {
        self.0.lifted.is_lookup || is_alone && self.0.lifted.is_small
    }

    /// About the bytes of a row.
    pub fn row_bytes(&self) -> usize {
        self.schema().fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(32)).sum()
    }

    /// Has it read only the rows whose column has one of the keys, if that column is a table's.
    pub fn filter_by(&self, column: usize, keys: JoinKeys) -> bool {
        self.0.lifted.origins[column].map(|origin| self.0.passed.lock().push((origin, keys))).is_some()
    }

    /// The fragments that it would read.
    pub async fn route(&self) -> keyway_protocol::Result<Vec<Step>> {
        self.0.read(Vec::new())?.route().await
    }

    /// Asks the sources for their columns, so that the operator shows what it sends them, or last sent them.
    pub async fn explain(&self) -> keyway_protocol::Result<()> {
        let latest = self.0.latest.lock().clone();
        let notes = latest.map_or_else(|| self.0.read(Vec::new()), Ok)?.explain().await?;
        *self.0.notes.lock() = notes;
        Ok(())
    }
}

impl Live {
    fn read(&self, keys: Vec<(usize, datafusion::logical_expr::Expr)>) -> keyway_protocol::Result<Arc<Read>> {
        let is_usual = keys.is_empty() && !self.execution.has_null_in_prefix();
        if let Some(usual) = self.usual.get().filter(|_| is_usual) {
            return Ok(usual.clone());
        }
        let read = Arc::new(Read::new(&self.lifted, keys, &self.execution)?);
        match is_usual && !read.is_particular() {
            true => drop(self.usual.set(read.clone())),
            false => *self.latest.lock() = Some(read.clone()),
        }
        Ok(read)
    }
}

impl ExecutionPlan for LiveExec {
    fn name(&self) -> &str {
        LiveExec::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.1
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let live = self.0.clone();
        let rows = async move {
            let (passed, mut keys) = (live.passed.lock().clone(), Vec::new());
            for ((scan, place), joined) in passed {
                let shape = &live.lifted.tables[scan].0.shape;
                let (column, ty) = (column(shape, place), shape.schema.field(place).data_type());
                keys.extend(joined.wait().await.and_then(|found| Some((scan, found.filter(column, ty)?))));
            }
            live.read(keys)?.rows()
        };
        let rows = futures::stream::once(rows).try_flatten().map_err(external);
        // Rows that are at hand would otherwise keep a cancel waiting.
        let rows = rows.then(async |rows| {
            tokio::task::consume_budget().await;
            rows
        });
        Ok(sized_for(&context, Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows))))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let rows = self.0.lifted.rows as usize;
        let statistics = Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Inexact(rows));
        Ok(statistics.with_total_byte_size(Precision::Inexact(rows.saturating_mul(self.row_bytes()))).into())
    }
}

impl DisplayAs for LiveExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let Live { lifted, passed, notes, .. } = &*self.0;
        let tables =
            Vec::from_iter(lifted.tables.iter().map(|(table, _)| format!("{}.{}", table.tablespace, table.shape.name)));
        write!(f, "{}: tables=[{}]", LiveExec::NAME, tables.join(", "))?;
        for ((scan, column), _) in &*passed.lock() {
            write!(f, ", takes a join's keys for {}", lifted.tables[*scan].0.shape.columns[*column].name)?;
        }
        notes.lock().iter().try_for_each(|note| write!(f, "\n    → {}", note.replace('\n', " ")))
    }
}

impl fmt::Debug for LiveExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
