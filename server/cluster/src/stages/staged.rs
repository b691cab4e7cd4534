//! The root of a plan that has stages.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use datafusion_distributed::{DistributedExec, NetworkBoundaryExt};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use keyway_dialect::{error, external};
use keyway_engine::{ScanExec, read_ahead};

use super::channel::{Channels, for_team};
use super::{Operator, Stages};

#[derive(Clone)]
pub(super) struct StagedExec {
    root: Operator,
    /// The coordinator comes first.
    nodes: Vec<String>,
    stages: Stages,
    deadline: Option<Duration>,
}

impl StagedExec {
    pub fn over(root: Operator, nodes: Vec<String>, stages: Stages, deadline: Option<Duration>) -> Operator {
        Arc::new(StagedExec { root, nodes, stages, deadline })
    }
}

impl ExecutionPlan for StagedExec {
    fn name(&self) -> &str {
        "StagedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.root.properties()
    }

    fn children(&self) -> Vec<&Operator> {
        vec![&self.root]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Operator>) -> Result<Operator> {
        Ok(Arc::new(StagedExec { root: children.swap_remove(0), ..Arc::unwrap_or_clone(self) }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, stream: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut tasks = 0;
        self.root.apply(|operator| {
            tasks += operator.as_network_boundary().map_or(0, |boundary| boundary.input_stage().task_count());
            operator.downcast_ref().map(ScanExec::note_shared_reads).transpose().map_err(external)?;
            Ok(TreeNodeRecursion::Continue)
        })?;
        let context = Channels::of_coordinator(self.stages.clone(), tasks, self.deadline).context(&context);
        let rows = DistributedExec::new(self.root.clone()).execute(stream, for_team(&context, &self.nodes))?;
        let rows = read_ahead(rows.map_err(error).boxed()).try_flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.map_err(external))))
    }
}

impl DisplayAs for StagedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: nodes=[{}]", self.name(), self.nodes.join(", "))
    }
}

impl fmt::Debug for StagedExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
