//! Makes the operators that could run away with time or memory answer to a cancel and to the memory limit.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::common::{Result, exec_err};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use futures::StreamExt;
use keyway_dialect::Watch;

/// The function that a join's filter is wrapped in.
pub const WHILE_RUNNING: &str = "while_running";

type Operator = Arc<dyn ExecutionPlan>;

/// A join whose filter rejects every pair gives no batch and so never yields. The filter is made to fail once its
/// query has stopped. The result is marked as transformed if there is such a join.
pub(crate) fn watch_joins(plan: LogicalPlan, watch: &Arc<Watch>) -> Result<Transformed<LogicalPlan>> {
    plan.transform_up(|step| match step {
        LogicalPlan::Join(mut join) if join.filter.is_some() => {
            join.filter = join.filter.map(|filter| while_running(watch).call(vec![filter]));
            Ok(Transformed::yes(LogicalPlan::Join(join)))
        }
        other => Ok(Transformed::no(other)),
    })
}

/// A join's filter as it was before [`watch_joins`].
pub(crate) fn unwatched(filter: &Expr) -> &Expr {
    match filter {
        Expr::ScalarFunction(call) if call.func.inner().is::<WhileRunning>() => &call.args[0],
        other => other,
    }
}

/// With `frugal`, a sort with a limit becomes a whole sort, which can spill.
pub(super) fn restrain(root: Operator, frugal: bool) -> Result<Operator> {
    let restrained = root.transform_up(|operator| {
        if operator.name().ends_with("JoinExec") {
            // One batch of input may give a great many of output.
            Ok(Transformed::yes(Arc::new(CooperativeExec::new(operator)) as Operator))
        } else if operator.is::<WindowAggExec>() {
            operator.map_children(|input| Ok(Transformed::yes(ReserveExec::over(input))))
        } else if let Some(sort) = operator.downcast_ref::<SortExec>().filter(|_| frugal)
            && let Some(rows) = sort.fetch()
        {
            let whole = SortExec::new(sort.expr().clone(), sort.input().clone());
            let whole = whole.with_preserve_partitioning(sort.preserve_partitioning());
            Ok(Transformed::yes(Arc::new(LocalLimitExec::new(Arc::new(whole), rows)) as Operator))
        } else {
            Ok(Transformed::no(operator))
        }
    });
    Ok(restrained?.data)
}

pub(crate) fn while_running(watch: &Arc<Watch>) -> ScalarUDF {
    WhileRunning { watch: watch.clone(), signature: Signature::any(1, Volatility::Volatile) }.into()
}

/// Gives its argument, unless the query has stopped.
struct WhileRunning {
    watch: Arc<Watch>,
    signature: Signature,
}

impl ScalarUDFImpl for WhileRunning {
    fn name(&self) -> &str {
        WHILE_RUNNING
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if self.watch.is_stopped() { exec_err!("the query has stopped") } else { Ok(call.args.swap_remove(0)) }
    }
}

impl fmt::Debug for WhileRunning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for WhileRunning {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.watch, &other.watch)
    }
}

impl Eq for WhileRunning {}

impl Hash for WhileRunning {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// Reserves memory for all the rows that pass, on behalf of a window that holds them and reserves none.
#[derive(Debug)]
pub struct ReserveExec(Operator);

impl ReserveExec {
    pub const NAME: &str = "ReserveExec";

    pub fn over(input: Operator) -> Operator {
        Arc::new(ReserveExec(input))
    }
}

impl ExecutionPlan for ReserveExec {
    fn name(&self) -> &str {
        ReserveExec::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Operator> {
        vec![&self.0]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Operator>) -> Result<Operator> {
        Ok(Arc::new(ReserveExec(children.swap_remove(0))))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let reservation = MemoryConsumer::new("Window").register(context.memory_pool());
        let rows = self.0.execute(partition, context)?.map(move |rows| {
            // The window copies them all into one batch.
            rows.and_then(|rows| reservation.try_grow(2 * get_record_batch_memory_size(&rows)).map(|()| rows))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}

impl DisplayAs for ReserveExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(ReserveExec::NAME)
    }
}
