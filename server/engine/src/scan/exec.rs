//! The scan as an operator of a physical plan.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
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
use futures::{Stream, TryFutureExt, TryStreamExt, stream};
use keyway_catalog::{Version, manifest};
use keyway_dialect::{Watch, external};
use parking_lot::Mutex;

use super::spec::Find;
use super::{Cursor, Scan, ScanSpec, Sieving, remote};
use crate::batches::sized_for;
use crate::joins::JoinKeys;
use crate::peers::Peers;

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
    expected: Expected,
    batch_rows: usize,
    /// The keys of joins' small sides, each with the column that must have them.
    joins: Arc<Mutex<Vec<(usize, JoinKeys)>>>,
}

/// Guesses that choose the side of a join that is held in memory.
#[derive(Clone, Default)]
pub(super) struct Expected {
    pub rows: usize,
    /// How many values each column has, if they were estimated.
    pub distinct: Vec<usize>,
}

impl ScanExec {
    pub const NAME: &str = "ScanExec";

    pub(super) fn new(scan: Scan, streams: usize, expected: Expected) -> ScanExec {
        // Keyway's hash is not DataFusion's, so the streams claim no partitioning.
        let properties = PlanProperties::new(
            EquivalenceProperties::new(scan.schema.clone()),
            Partitioning::UnknownPartitioning(streams),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let properties = properties.with_scheduling_type(SchedulingType::Cooperative).into();
        let batch_rows = (BATCH_BYTES / scan.table.row_bytes(&scan.columns).max(1)).clamp(1, BATCH_ROWS);
        let (own, readers, joins) = Default::default();
        ScanExec { scan: scan.into(), own, readers, properties, expected, batch_rows, joins }
    }

    /// Lets it leave out the rows whose column has none of the keys, and says whether it will try.
    pub(crate) fn filter_by(&self, column: usize, keys: JoinKeys) -> bool {
        let is_large = !self.scan.table.is_small();
        self.joins.lock().extend(is_large.then_some((column, keys)));
        is_large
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

    pub(crate) fn from_bytes(
        bytes: &[u8],
        find: Find,
        peers: Option<Arc<dyn Peers>>,
        watch: &Arc<Watch>,
    ) -> keyway_protocol::Result<ScanExec> {
        let (scan, streams, partitions) = Scan::from_bytes(bytes, find, peers, watch)?;
        Ok(ScanExec { own: Some(partitions), ..ScanExec::new(scan, streams, Expected::default()) })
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
        let joins = self.joins.lock().clone();
        if joins.is_empty() {
            return self.sieved(number, Vec::new());
        }
        let exec = self.clone();
        let rows = self.scan.clone().joined(joins);
        let rows = rows.and_then(move |(scan, sieves)| async move { ScanExec { scan, ..exec }.sieved(number, sieves) });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.try_flatten_stream())))
    }

    fn sieved(&self, number: usize, sieves: Vec<Sieving>) -> Result<SendableRecordBatchStream> {
        let (scan, streams) = (&self.scan, self.streams());
        let mut cursor = scan.open((number as u32, streams as u32)).map_err(external)?;
        if self.own.is_none() && scan.is_here(&cursor) {
            return Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), self.stored(cursor, sieves))));
        }
        let own = self.own.clone().unwrap_or_else(|| cursor.selected(scan));
        let (here, elsewhere): (_, Vec<_>) = own.into_iter().partition(|partition| self.is_here(*partition));
        cursor.confine(here);
        let fetched = remote::fetch(scan, elsewhere.into_iter().skip(number).step_by(streams).collect());
        let rows = stream::select(fetched.map_err(external), self.stored(cursor, sieves));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn stored(&self, mut cursor: Cursor, mut sieves: Vec<Sieving>) -> impl Stream<Item = Result<RecordBatch>> + use<> {
        let (scan, batch_rows, mut turn) = (self.scan.clone(), self.batch_rows, None);
        // What little passes of several batches goes on together, as each batch costs every operator above.
        let mut next = move |began: Instant| {
            let (mut pieces, mut rows, exact) = (Vec::new(), 0, cursor.is_exact());
            while pieces.is_empty() || (rows < batch_rows && began.elapsed() <= TURN) {
                match cursor.take(&scan, batch_rows).map_err(external)? {
                    [] => break,
                    runs => pieces.push(scan.read(runs, exact, &mut sieves)?),
                }
                rows += pieces.last().map_or(0, RecordBatch::num_rows);
            }
            Ok(if pieces.len() > 1 { Some(concat_batches(&scan.schema, &pieces)?) } else { pieces.pop() })
        };
        stream::poll_fn(move |cx| {
            let began = *turn.get_or_insert_with(Instant::now);
            if began.elapsed() > TURN {
                turn = None;
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            Poll::Ready(next(began).transpose())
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

    fn execute(&self, stream: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        Ok(sized_for(&context, self.stream(stream)?))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let rows = self.expected.rows / arguments.partition().map_or(1, |_| self.streams());
        let schema = &self.scan.schema;
        let row_size: usize =
            schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(32)).sum();
        let mut statistics = Statistics::new_unknown(schema).with_num_rows(Precision::Inexact(rows));
        for (column, distinct) in statistics.column_statistics.iter_mut().zip(&self.expected.distinct) {
            column.distinct_count = Precision::Inexact(*distinct);
        }
        Ok(statistics.with_total_byte_size(Precision::Inexact(rows * row_size)).into())
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let spec = &self.scan.spec;
        let columns: Vec<_> = self.scan.schema.fields().iter().map(|field| field.name().as_str()).collect();
        let filters: Vec<_> = spec.filters.iter().map(ToString::to_string).collect();
        write!(f, "{}: table={}.{}, version={}", ScanExec::NAME, spec.tablespace, spec.table, self.source().0.number)?;
        write!(f, ", columns=[{}], filters=[{}]", columns.join(", "), filters.join(", "))?;
        self.joins.lock().iter().try_for_each(|(column, _)| write!(f, ", takes a join's keys for {}", columns[*column]))
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
