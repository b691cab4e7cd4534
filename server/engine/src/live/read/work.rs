//! A lifted plan as it is run for one unit's fragments.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt};
use keyway_connectors::Rows;
use keyway_dialect::{error, external};
use keyway_protocol::{Result, SqlState};

use super::Execution;
use crate::batches::sized_for;
use crate::live::fragment::Reader;
use crate::live::plan::{planned, scans};
use crate::live::push::{Opened, Pipe, push};

pub(super) struct Work {
    opened: Vec<Opened>,
    pipes: Vec<Arc<Pipe>>,
    /// What the source left undone, above the pipes.
    rest: Option<(Arc<dyn ExecutionPlan>, Arc<TaskContext>)>,
}

impl Work {
    pub fn new(plan: &LogicalPlan, opened: Vec<Opened>, execution: &Execution) -> Result<Work> {
        if let Some(pipe) = push(plan, &opened)? {
            return Ok(Work { opened, pipes: vec![pipe.joining(&execution.bindings).into()], rest: None });
        }
        let mut pipes = Vec::new();
        let rest = below(plan.clone(), &opened, execution, &mut pipes)
            .and_then(|rest| execution.planner.serial(&rest, execution.is_frugal))
            .map_err(error)?;
        Ok(Work { opened, pipes, rest: Some(rest) })
    }

    pub fn is_for(&self, opened: &[Opened]) -> bool {
        self.opened.iter().zip(opened).all(|(own, other)| Arc::ptr_eq(&own.fragment, &other.fragment))
    }

    /// Not if it was made for one execution's values, or would keep a copy in memory after its expiry.
    pub fn may_be_kept(&self) -> bool {
        let is_held = |opened: &Opened| matches!(opened.fragment.reader, Reader::Memory(_));
        !self.pipes.iter().any(|pipe| pipe.is_particular) && !self.opened.iter().any(is_held)
    }

    pub fn is_spoiled(&self) -> bool {
        self.opened.iter().any(|opened| opened.fragment.is_spoiled())
    }

    pub fn lines(&self) -> Vec<String> {
        self.pipes.iter().map(ToString::to_string).collect()
    }

    pub fn run(&self, plan: &LogicalPlan, execution: &Execution) -> Result<Rows> {
        match self.start()? {
            Some(rows) => Ok(rows),
            None => Work::new(plan, self.opened.clone(), execution)?.start()?.ok_or_else(changed),
        }
    }

    /// `None` if this execution has a value that cannot be sent.
    fn start(&self) -> Result<Option<Rows>> {
        let Some((root, context)) = &self.rest else {
            return Ok(self.pipes[0].values().map(|values| self.pipes[0].clone().run(values)));
        };
        if self.pipes.iter().any(|pipe| pipe.values().is_none()) {
            return Ok(None);
        }
        let rows =
            reset_plan_states(root.clone()).and_then(|root| execute_stream(root, context.clone())).map_err(error)?;
        Ok(Some(rows.map_err(error).boxed()))
    }
}

fn changed() -> keyway_protocol::Error {
    SqlState::INTERNAL.error("a value changed while its query ran")
}

/// A step that the source does not take, with as much of its inputs as it does take replaced by pipes.
fn below(
    step: LogicalPlan,
    mut opened: &[Opened],
    execution: &Execution,
    pipes: &mut Vec<Arc<Pipe>>,
) -> datafusion::common::Result<LogicalPlan> {
    if step.inputs().is_empty() {
        return Err(external(Pipe::refused(&opened[0].source)));
    }
    let replaced = step.map_children(|input| {
        let own = opened.split_off(..scans(&input).len()).unwrap_or_default();
        let Some(pipe) = push(&input, own).map_err(external)?.map(|pipe| Arc::new(pipe.joining(&execution.bindings)))
        else {
            return below(input, own, execution, pipes).map(Transformed::yes);
        };
        pipes.push(pipe.clone());
        let operator = |schema| {
            Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(Piped(pipe))], None, [], false, None)?) as _)
        };
        planned(input.schema().clone(), operator).map(Transformed::yes)
    });
    Ok(replaced?.data)
}

#[derive(Debug)]
struct Piped(Arc<Pipe>);

impl PartitionStream for Piped {
    fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let rows = self
            .0
            .values()
            .map_or_else(|| futures::stream::iter([Err(changed())]).boxed(), |values| self.0.clone().run(values));
        sized_for(&context, Box::pin(RecordBatchStreamAdapter::new(self.0.schema.clone(), rows.map_err(external))))
    }
}
