//! The scan as an operator of a physical plan.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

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
use keyway_dialect::external;

use super::Scan;

/// Short runs are joined into batches of up to this many rows, or bytes.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 2 << 20;
/// How long the operators above a scan may work before it yields. tokio would count batches, however slow.
const TURN: Duration = Duration::from_millis(2);

pub(crate) struct ScanExec {
    pub scan: Arc<Scan>,
    properties: Arc<PlanProperties>,
    expected_rows: usize,
    batch_rows: usize,
}

impl ScanExec {
    pub const NAME: &str = "ScanExec";

    pub(super) fn new(scan: Scan, streams: usize, expected_rows: usize) -> ScanExec {
        // Keyway's hash is not DataFusion's, so the streams claim no partitioning.
        let properties = PlanProperties::new(
            EquivalenceProperties::new(scan.schema.clone()),
            Partitioning::UnknownPartitioning(streams),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let properties = properties.with_scheduling_type(SchedulingType::Cooperative).into();
        let batch_rows = (BATCH_BYTES / scan.table.row_bytes(&scan.columns).max(1)).clamp(1, BATCH_ROWS);
        ScanExec { scan: scan.into(), properties, expected_rows, batch_rows }
    }

    fn streams(&self) -> usize {
        self.properties.partitioning.partition_count()
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        ScanExec::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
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

    fn execute(&self, stream: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let scan = self.scan.clone();
        let mut cursor = scan.open((stream as u32, self.streams() as u32)).map_err(external)?;
        let (batch_rows, mut turn) = (self.batch_rows, None);
        let batches = futures::stream::poll_fn(move |cx| {
            if turn.get_or_insert_with(Instant::now).elapsed() > TURN {
                turn = None;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            let exact = cursor.is_exact();
            Poll::Ready(match cursor.take(&scan, batch_rows) {
                Ok([]) => None,
                Ok(runs) => Some(scan.read(runs, exact)),
                Err(error) => Some(Err(external(error))),
            })
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let rows = self.expected_rows / arguments.partition().map_or(1, |_| self.streams());
        let schema = &self.scan.schema;
        let row_size: usize =
            schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(32)).sum();
        let statistics = Statistics::new_unknown(schema).with_num_rows(Precision::Inexact(rows));
        Ok(statistics.with_total_byte_size(Precision::Inexact(rows * row_size)).into())
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let spec = &self.scan.spec;
        let columns: Vec<_> = self.scan.schema.fields().iter().map(|field| field.name().as_str()).collect();
        let filters: Vec<_> = spec.filters.iter().map(ToString::to_string).collect();
        write!(f, "{}: table={}.{}, version={}", ScanExec::NAME, spec.tablespace, spec.table, spec.version)?;
        write!(f, ", columns=[{}], filters=[{}]", columns.join(", "), filters.join(", "))
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
