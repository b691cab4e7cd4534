//! Runs a plan over a few rows as plain calls, one batch from each step to the next. The expressions and
//! accumulators are the plan's own.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::{FilterExec, batch_filter};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::{SortExec, sort_batch};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use keyway_dialect::{BarrierExec, external};

use super::group::Group;
use super::join::Join;
use crate::scan::{Scan, ScanExec, batch_of};

/// A scan that finds more rows leaves the plan to its operators.
const MAX_ROWS: usize = 2048;
/// So does a join or a grouping that would compare more pairs of rows.
pub(super) const MAX_PAIRS: usize = 16_384;

pub(crate) struct Step {
    action: Action,
    inputs: Vec<Step>,
    /// The columns of the action's rows that are kept, if not all.
    projection: Option<Arc<[usize]>>,
    skip: usize,
    fetch: Option<usize>,
    schema: SchemaRef,
}

enum Action {
    Scan(Arc<Scan>),
    OneRow,
    Pass,
    Compute(Vec<Arc<dyn PhysicalExpr>>),
    Filter(Arc<dyn PhysicalExpr>),
    Sort(LexOrdering),
    Join(Join),
    Group(Group),
}

impl Step {
    /// `None` if the plan has an operator that no step stands for.
    pub fn of(node: &Arc<dyn ExecutionPlan>) -> Option<Step> {
        let (mut projection, mut skip) = (None, 0);
        let action = if let Some(ScanExec { scan, .. }) = node.downcast_ref() {
            Action::Scan(scan.clone())
        } else if let Some(exec) = node.downcast_ref::<ProjectionExec>() {
            Action::Compute(exec.expr().iter().map(|item| item.expr.clone()).collect())
        } else if let Some(exec) = node.downcast_ref::<FilterExec>() {
            projection = exec.projection().clone();
            Action::Filter(exec.predicate().clone())
        } else if let Some(exec) = node.downcast_ref::<SortExec>() {
            Action::Sort(exec.expr().clone())
        } else if let Some(exec) = node.downcast_ref::<GlobalLimitExec>() {
            skip = exec.skip();
            Action::Pass
        } else if node.is::<LocalLimitExec>() || node.is::<CooperativeExec>() || node.is::<BarrierExec>() {
            Action::Pass
        } else if node.is::<PlaceholderRowExec>() && node.schema().fields().is_empty() {
            Action::OneRow
        } else if let Some(exec) = node.downcast_ref() {
            Action::Group(Group::of(exec)?)
        } else {
            Action::Join(Join::of(node.downcast_ref()?)?)
        };
        let inputs = node.children().into_iter().map(Step::of).collect::<Option<_>>()?;
        Some(Step { action, inputs, projection, skip, fetch: node.fetch(), schema: node.schema() })
    }

    /// `None` if there are too many rows, or some are on another node.
    pub fn run(&self) -> Result<Option<RecordBatch>> {
        let mut inputs = [None, None];
        for (input, step) in inputs.iter_mut().zip(&self.inputs) {
            let Some(rows) = step.run()? else { return Ok(None) };
            *input = Some(rows);
        }
        let rows = match (&self.action, inputs) {
            (Action::Scan(scan), _) => read(scan)?,
            (Action::OneRow, _) => Some(batch_of(&self.schema, Vec::new(), 1)?),
            (Action::Compute(exprs), [Some(rows), _]) => {
                Some(batch_of(&self.schema, evaluate(exprs, &rows)?, rows.num_rows())?)
            }
            (Action::Filter(_) | Action::Sort(_), [Some(rows), _]) if rows.num_rows() == 0 => Some(rows),
            (Action::Filter(predicate), [Some(rows), _]) => Some(batch_filter(&rows, predicate)?),
            (Action::Sort(order), [Some(rows), _]) => Some(sort_batch(&rows, order, self.fetch)?),
            (Action::Group(group), [Some(rows), _]) => group.run(&rows, &self.schema)?,
            (Action::Join(join), [Some(left), Some(right)]) => join.run(&left, &right, &self.schema)?,
            (_, [rows, _]) => rows,
        };
        let Some(mut rows) = rows else { return Ok(None) };
        if let Some(columns) = &self.projection {
            let arrays = columns.iter().map(|column| rows.column(*column).clone()).collect();
            rows = batch_of(&self.schema, arrays, rows.num_rows())?;
        }
        let skip = self.skip.min(rows.num_rows());
        let count = self.fetch.unwrap_or(usize::MAX).min(rows.num_rows() - skip);
        Ok(Some(if count == rows.num_rows() { rows } else { rows.slice(skip, count) }))
    }
}

fn read(scan: &Scan) -> Result<Option<RecordBatch>> {
    let mut cursor = scan.open((0, 1)).map_err(external)?;
    if !scan.is_here(&cursor) {
        return Ok(None);
    }
    let exact = cursor.is_exact();
    match cursor.take_all(scan, MAX_ROWS).map_err(external)? {
        Some(runs) => scan.read(runs, exact, &mut []).map(Some),
        None => Ok(None),
    }
}

pub(super) fn evaluate(exprs: &[Arc<dyn PhysicalExpr>], rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    exprs.iter().map(|expr| expr.evaluate(rows)?.into_array_of_size(rows.num_rows())).collect()
}
