//! The scan as an operator of a physical plan.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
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
use futures::{Stream, TryStreamExt, stream};
use keyway_catalog::{Version, manifest};
use keyway_dialect::external;

use super::{Cursor, Scan, ScanSpec, remote};
use crate::engine::Engine;

/// Short runs are joined into batches of up to this many rows, or bytes.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 2 << 20;
/// How long the operators above a scan may work before it yields. tokio would count batches, however slow.
const TURN: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub struct ScanExec {
    pub(crate) scan: Arc<Scan>,
    /// In order, the only partitions to read, if other nodes read the rest.
    own: Option<Vec<u32>>,
    /// On the coordinator of those nodes, which reads each partition.
    readers: Option<Arc<[String]>>,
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
        ScanExec { scan: scan.into(), own: None, readers: None, properties, expected_rows, batch_rows }
    }

    pub fn spec(&self) -> &ScanSpec {
        &self.scan.spec
    }

    pub fn table(&self) -> &manifest::Table {
        self.scan.table.manifest()
    }

    /// The version, and the table's place in it.
    pub fn source(&self) -> (&Version, usize) {
        (&self.scan.table.version, self.scan.table.place)
    }

    pub fn is_here(&self, partition: u32) -> bool {
        self.scan.has(partition)
    }

    /// Those that the filters and the prefix leave, on all nodes.
    pub fn partitions(&self) -> keyway_protocol::Result<Vec<u32>> {
        Ok(self.scan.open((0, 1))?.selected(&self.scan))
    }

    /// The scan on `node`, as one of several that each read the partitions which `readers` gives them.
    pub fn shared_among(&self, readers: &Arc<[String]>, node: &str) -> keyway_protocol::Result<ScanExec> {
        let shared = ScanExec { readers: Some(readers.clone()), ..self.clone() };
        Ok(ScanExec { own: Some(shared.partitions_of(node)?), ..shared })
    }

    /// Counts what the other nodes read as read by the query.
    pub fn note_shared_reads(&self) -> keyway_protocol::Result<()> {
        if self.readers.is_some() {
            self.partitions()?.into_iter().for_each(|partition| self.scan.note_read(partition));
        }
        Ok(())
    }

    /// The scan as `node` is to run it.
    pub fn to_bytes(&self, node: &str) -> keyway_protocol::Result<Vec<u8>> {
        self.scan.to_bytes(self.streams(), &self.partitions_of(node)?)
    }

    fn partitions_of(&self, node: &str) -> keyway_protocol::Result<Vec<u32>> {
        let is_its = |partition: &u32| self.readers.as_ref().is_none_or(|readers| readers[*partition as usize] == node);
        Ok(self.partitions()?.into_iter().filter(is_its).collect())
    }

    pub(crate) fn from_bytes(bytes: &[u8], engine: &Engine) -> keyway_protocol::Result<ScanExec> {
        let (scan, streams, partitions) = Scan::from_bytes(bytes, engine)?;
        Ok(ScanExec { own: Some(partitions), ..ScanExec::new(scan, streams, 0) })
    }

    /// One of its own partitions that it would have to fetch.
    pub(crate) fn lacking(&self) -> Option<u32> {
        self.own.iter().flatten().copied().find(|partition| !self.is_here(*partition))
    }

    /// The node whose copy of a partition would be read, if this one is `node`. Empty if none has a copy.
    pub(crate) fn reader(&self, partition: u32, node: &str) -> String {
        match self.readers.as_ref().map_or(node, |readers| &readers[partition as usize]) {
            reader if reader != node || self.is_here(partition) => reader.into(),
            _ => self.scan.holders(partition).into_iter().next().unwrap_or_default(),
        }
    }

    pub(crate) fn stream(&self, number: usize) -> Result<SendableRecordBatchStream> {
        let (scan, streams) = (&self.scan, self.streams());
        let mut cursor = scan.open((number as u32, streams as u32)).map_err(external)?;
        if self.own.is_none() && scan.is_here(&cursor) {
            return Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), self.stored(cursor))));
        }
        let own = self.own.clone().unwrap_or_else(|| cursor.selected(scan));
        let (here, elsewhere): (_, Vec<_>) = own.into_iter().partition(|partition| self.is_here(*partition));
        cursor.confine(here);
        let fetched = remote::fetch(scan, elsewhere.into_iter().skip(number).step_by(streams).collect());
        let rows = stream::select(fetched.map_err(external), self.stored(cursor));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn stored(&self, mut cursor: Cursor) -> impl Stream<Item = Result<RecordBatch>> + use<> {
        let (scan, batch_rows, mut turn) = (self.scan.clone(), self.batch_rows, None);
        stream::poll_fn(move |cx| {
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
        })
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
        self.stream(stream)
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
        write!(f, "{}: table={}.{}, version={}", ScanExec::NAME, spec.tablespace, spec.table, self.source().0.number)?;
        write!(f, ", columns=[{}], filters=[{}]", columns.join(", "), filters.join(", "))
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
