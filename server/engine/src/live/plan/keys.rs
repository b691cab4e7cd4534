//! In a join, sends the keys of the small side to the sources of the large one.
//!
//! A hash join reads all of its left side before it asks for a row of its right, so the right can wait for the keys.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, NullEquality, Result, ScalarValue};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, cast, lit};
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PhysicalExpr, PlanProperties,
};
use futures::StreamExt;
use keyway_dialect::BarrierExec;
use keyway_protocol::Type;
use keyway_protocol::key::can_be_key;
use tokio::sync::watch;

use super::lift::Origin;
use super::{Lifted, LiveExec};
use crate::live::table::column;

type Operator = Arc<dyn ExecutionPlan>;

/// More keys than this cost a source more than they save.
const MAX_KEYS: usize = 10_000;
const MAX_ROWS: usize = 200_000;

/// Operators that give their input's rows as they are.
const TRANSPARENT: [&str; 4] = [BarrierExec::NAME, "CoalescePartitionsExec", "CooperativeExec", "RepartitionExec"];

struct Keys {
    /// `None` once there are too many, or some were missed.
    found: Option<HashSet<ScalarValue>>,
    rows: usize,
    /// The partitions that have not ended.
    open: usize,
}

/// Keys that a column of a live table must have.
#[derive(Clone)]
pub(super) struct Passed {
    pub origin: Origin,
    keys: watch::Sender<Keys>,
}

impl Passed {
    /// Waits for the keys, and gives them as a filter for a scan.
    pub async fn filter(&self, lifted: &Lifted) -> Option<(usize, Expr)> {
        let mut keys = self.keys.subscribe();
        let found = keys.wait_for(|keys| keys.open == 0 || keys.found.is_none()).await.ok()?.found.clone()?;
        let (mut found, (scan, place)) = (Vec::from_iter(found), self.origin);
        let Some(last) = found.last().cloned() else { return Some((scan, lit(false))) };
        let (shape, ty) = (&lifted.tables[scan].0.shape, last.data_type());
        // With few lengths of list, sources have few statements to prepare.
        found.resize(found.len().next_power_of_two().min(MAX_KEYS), last);
        let value = if *shape.schema.field(place).data_type() == ty {
            column(shape, place)
        } else {
            cast(column(shape, place), ty)
        };
        Some((scan, value.in_list(found.into_iter().map(lit).collect(), false)))
    }
}

/// For a plan that runs once.
pub(crate) fn pass_keys(root: Operator) -> Result<Operator> {
    if root.exists(|operator| Ok(operator.name() == "RecursiveQueryExec"))? {
        return Ok(root);
    }
    let passing = root.transform_up(|operator| {
        use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, RightSemi};
        let join = operator.downcast_ref::<HashJoinExec>().filter(|join| {
            let drops_unmatched = matches!(join.join_type, Inner | Left | LeftAnti | LeftMark | LeftSemi | RightSemi);
            drops_unmatched && !join.null_aware && join.null_equality == NullEquality::NullEqualsNothing
        });
        let Some(join) = join else { return Ok(Transformed::no(operator)) };
        // The partitions of a repartitioned side need not all be read, but its input is.
        let repartition =
            join.left.downcast_ref::<RepartitionExec>().filter(|_| join.mode == PartitionMode::Partitioned);
        let mut small = match repartition {
            Some(repartition) => repartition.input().clone(),
            None if join.mode == PartitionMode::CollectLeft => join.left.clone(),
            None => return Ok(Transformed::no(operator)),
        };
        let mut is_tapped = false;
        for (key, other) in &join.on {
            let ty = key.data_type(&small.schema())?;
            let is_plain =
                Type::from_arrow(&ty).is_some_and(|own| can_be_key(own) && !own.is_float() && own.to_arrow() == ty);
            let other = other.downcast_ref::<CastExpr>().map_or(other, CastExpr::expr);
            let keys = watch::Sender::new(Keys {
                found: Some(HashSet::new()),
                rows: 0,
                open: small.output_partitioning().partition_count(),
            });
            let reader =
                other.downcast_ref::<Column>().filter(|_| is_plain).and_then(|it| reader(&join.right, it.index()));
            if reader
                .is_some_and(|(live, column)| live.filter_by(column, |origin| Passed { origin, keys: keys.clone() }))
            {
                (small, is_tapped) = (Arc::new(KeysExec { input: small, key: key.clone(), keys }), true);
            }
        }
        if !is_tapped {
            return Ok(Transformed::no(operator));
        }
        let left = if repartition.is_some() { with_first_input(join.left.clone(), small)? } else { small };
        with_first_input(operator, left).map(Transformed::yes)
    });
    Ok(passing?.data)
}

fn with_first_input(operator: Operator, input: Operator) -> Result<Operator> {
    let mut input = Some(input);
    Ok(operator.map_children(|own| Ok(input.take().map_or(Transformed::no(own), Transformed::yes)))?.data)
}

/// The operator that reads a column, and the column's place there, if leaving out rows by it changes no other row.
fn reader(operator: &Operator, column: usize) -> Option<(&LiveExec, usize)> {
    let projected = |projection: Option<&[usize]>| projection.map_or(column, |projection| projection[column]);
    if operator.fetch().is_some() {
        None
    } else if let Some(live) = operator.downcast_ref::<LiveExec>() {
        Some((live, column))
    } else if let Some(projection) = operator.downcast_ref::<ProjectionExec>() {
        reader(projection.input(), projection.expr()[column].expr.downcast_ref::<Column>()?.index())
    } else if let Some(filter) = operator.downcast_ref::<FilterExec>() {
        reader(filter.input(), projected(filter.projection().as_deref()))
    } else if let Some(join) = operator.downcast_ref::<HashJoinExec>().filter(|join| join.join_type == JoinType::Inner)
    {
        let (column, left) = (projected(join.projection.as_deref()), join.left.schema().fields().len());
        if column < left { reader(&join.left, column) } else { reader(&join.right, column - left) }
    } else {
        TRANSPARENT.contains(&operator.name()).then(|| reader(operator.children()[0], column))?
    }
}

/// Notes the keys of the rows that pass.
struct KeysExec {
    input: Operator,
    key: Arc<dyn PhysicalExpr>,
    keys: watch::Sender<Keys>,
}

/// One partition's part in finding the keys.
struct Noting {
    keys: watch::Sender<Keys>,
    has_ended: bool,
}

impl Noting {
    fn note(&self, values: Result<ArrayRef>) {
        self.keys.send_modify(|keys| {
            let add = |mut found: HashSet<_>| {
                let values = values.ok()?;
                keys.rows += values.len();
                for row in (0..values.len()).filter(|row| values.is_valid(*row)) {
                    found.insert(ScalarValue::try_from_array(&values, row).ok()?);
                }
                (found.len() <= MAX_KEYS && keys.rows <= MAX_ROWS).then_some(found)
            };
            keys.found = keys.found.take().and_then(add);
        });
    }
}

impl Drop for Noting {
    fn drop(&mut self) {
        self.keys.send_modify(|keys| {
            keys.open = keys.open.saturating_sub(1);
            keys.found.take_if(|_| !self.has_ended);
        });
    }
}

impl ExecutionPlan for KeysExec {
    fn name(&self) -> &str {
        "KeysExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Operator> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Operator>) -> Result<Operator> {
        Ok(Arc::new(KeysExec { input: children.swap_remove(0), key: self.key.clone(), keys: self.keys.clone() }))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        visit(&self.key)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut noting = Some(Noting { keys: self.keys.clone(), has_ended: false });
        let (key, mut input) = (self.key.clone(), self.input.execute(partition, context)?);
        let rows = futures::stream::poll_fn(move |cx| {
            let next = std::task::ready!(input.poll_next_unpin(cx));
            match (&next, &noting) {
                (Some(Ok(rows)), Some(noting)) => {
                    noting.note(key.evaluate(rows).and_then(|keys| keys.into_array(rows.num_rows())))
                }
                _ => noting.take().iter_mut().for_each(|noting| noting.has_ended = next.is_none()),
            }
            next.into()
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}

impl DisplayAs for KeysExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "KeysExec: key={}", self.key)
    }
}

impl fmt::Debug for KeysExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
