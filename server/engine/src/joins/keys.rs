//! The keys of a join's small side, on their way to the scans of its large side.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, cast, lit};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PhysicalExpr, PlanProperties,
};
use futures::StreamExt;
use tokio::sync::watch;

use super::Sieve;

type Operator = Arc<dyn ExecutionPlan>;

/// A longer list costs a table more than it saves.
const MAX_LISTED: usize = 10_000;

#[derive(Clone)]
pub(crate) struct JoinKeys(watch::Sender<Gathering>);

struct Gathering {
    /// `None` once there are too many, or some were missed.
    found: Option<Arc<Found>>,
    max_rows: usize,
    /// The partitions that have not ended.
    open: usize,
}

/// The key of every row of the small side.
#[derive(Default)]
pub(crate) struct Found {
    arrays: Vec<ArrayRef>,
    pub rows: usize,
    sieve: OnceLock<Option<Arc<Sieve>>>,
}

impl JoinKeys {
    /// Gives `small` under an operator that notes its keys, unless it has more than `max_rows`.
    pub fn tap(small: Operator, key: Arc<dyn PhysicalExpr>, max_rows: usize) -> (Operator, JoinKeys) {
        let open = small.output_partitioning().partition_count();
        let keys = JoinKeys(watch::Sender::new(Gathering { found: Some(Arc::default()), max_rows, open }));
        (Arc::new(KeysExec { input: small, key, keys: keys.clone() }), keys)
    }

    /// A hash join reads all of its small side before it asks for a row of the other, which can therefore wait.
    pub async fn wait(&self) -> Option<Arc<Found>> {
        let mut keys = self.0.subscribe();
        keys.wait_for(|keys| keys.open == 0 || keys.found.is_none()).await.ok()?.found.clone()
    }

    fn note(&self, values: Result<ArrayRef>) {
        self.change(|keys| {
            let add = |mut found: Arc<Found>| {
                let (values, own) = (values.ok()?, Arc::get_mut(&mut found)?);
                own.rows += values.len();
                own.arrays.push(values);
                (found.rows <= keys.max_rows).then_some(found)
            };
            keys.found = keys.found.take().and_then(add);
        });
    }

    /// The outcome stands once it is known, as all streams of a scan must agree on it.
    fn change(&self, change: impl FnOnce(&mut Gathering)) {
        self.0.send_if_modified(|keys| {
            if keys.open > 0 {
                change(keys);
            }
            keys.open == 0 || keys.found.is_none()
        });
    }
}

impl Found {
    /// The condition that a column of some type has one of the keys, if they are few enough to list.
    pub fn filter(&self, column: Expr, ty: &DataType) -> Option<Expr> {
        let mut keys = HashSet::new();
        for values in &self.arrays {
            for row in (0..values.len()).filter(|row| values.is_valid(*row)) {
                keys.insert(ScalarValue::try_from_array(values, row).ok()?);
            }
            if keys.len() > MAX_LISTED {
                return None;
            }
        }
        let mut keys = Vec::from_iter(keys);
        let Some(last) = keys.last().cloned() else { return Some(lit(false)) };
        let column = if *ty == last.data_type() { column } else { cast(column, last.data_type()) };
        // With few lengths of list, sources have few statements to prepare.
        keys.resize(keys.len().next_power_of_two().min(MAX_LISTED), last);
        Some(column.in_list(keys.into_iter().map(lit).collect(), false))
    }

    pub fn sieve(&self) -> Option<Arc<Sieve>> {
        self.sieve.get_or_init(|| Sieve::of(&self.arrays).map(Arc::new)).clone()
    }
}

/// Notes the keys of the rows that pass.
struct KeysExec {
    input: Operator,
    key: Arc<dyn PhysicalExpr>,
    keys: JoinKeys,
}

/// One partition's part in finding the keys.
struct Noting {
    keys: JoinKeys,
    has_ended: bool,
}

impl Drop for Noting {
    fn drop(&mut self) {
        self.keys.change(|keys| {
            keys.open -= 1;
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
                    noting.keys.note(key.evaluate(rows).and_then(|keys| keys.into_array(rows.num_rows())))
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
