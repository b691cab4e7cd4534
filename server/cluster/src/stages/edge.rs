//! An operator for the edges of a stage, which makes up for what the library's operators lose.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use futures::StreamExt;

use super::Operator;

/// Passes its input on. It turns a panic into an error, which a broadcast would take for the end of the rows.
#[derive(Debug)]
pub(super) struct EdgeExec {
    input: Operator,
    properties: Arc<PlanProperties>,
}

impl EdgeExec {
    pub fn over(input: Operator) -> Operator {
        Arc::new(EdgeExec { properties: input.properties().clone(), input })
    }

    /// Also tells the operators above what the coordinator knew of the rows.
    pub fn knowing(input: Operator, known: EquivalenceProperties) -> Operator {
        Arc::new(EdgeExec { properties: input.properties().as_ref().clone().with_eq_properties(known).into(), input })
    }
}

impl ExecutionPlan for EdgeExec {
    fn name(&self) -> &str {
        "EdgeExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Operator> {
        vec![&self.input]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Operator>) -> Result<Operator> {
        Ok(Arc::new(EdgeExec { input: children.swap_remove(0), properties: self.properties.clone() }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let rows = AssertUnwindSafe(self.input.execute(partition, context)?).catch_unwind();
        let rows = rows.map(|batch| batch.unwrap_or_else(|_| internal_err!("an operator panicked")));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}

impl DisplayAs for EdgeExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
