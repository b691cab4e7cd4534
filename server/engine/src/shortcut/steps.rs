//! Runs a plan over a few rows as plain calls, one batch from each step to the next. The expressions and
//! accumulators are the plan's own.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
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
use keyway_store::Run;

use super::MAX_ROWS;
use super::group::Group;
use super::join::Join;
use super::lookup::{Lookup, Lookups};
use crate::expression::{batch_of, evaluate};
use crate::scan::{Scan, ScanExec};

pub(crate) struct Step {
    action: Action,
    /// In the order in which they run, each with its place among the operator's.
    inputs: Vec<(usize, Step)>,
    /// Those that the rows of the first input make.
    lookups: Vec<Lookup>,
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
    /// `None` if the plan has an operator that no step stands for, or a scan of many rows.
    pub fn of(node: &Arc<dyn ExecutionPlan>, planned: &mut Lookups) -> Option<Step> {
        let (mut projection, mut skip) = (None, 0);
        let action = if let Some(ScanExec { scan, .. }) = node.downcast_ref() {
            Action::Scan(planned.reads_few(scan).then(|| scan.clone())?)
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
        let (inputs, lookups) = match (&node.children()[..], node.downcast_ref()) {
            (sides, Some(join)) => {
                let first = planned.first_side(join);
                let (step, lookups) = (Step::of(sides[first], planned)?, planned.serve(join, first));
                (vec![(first, step), (1 - first, Step::of(sides[1 - first], planned)?)], lookups)
            }
            ([input], _) => (vec![(0, Step::of(input, planned)?)], Vec::new()),
            _ => Default::default(),
        };
        Some(Step { action, inputs, lookups, projection, skip, fetch: node.fetch(), schema: node.schema() })
    }

    /// `None` if there are too many rows, or some are on another node.
    pub fn run(&self) -> Result<Option<RecordBatch>> {
        self.run_with(&mut Vec::new())
    }

    /// `found` holds the runs that lookups have found for scans that are yet to be read.
    fn run_with<'a>(&'a self, found: &mut Vec<(&'a Arc<Scan>, Vec<Run>)>) -> Result<Option<RecordBatch>> {
        let (mut inputs, mut lookups) = ([None, None], self.lookups.iter());
        for (place, step) in &self.inputs {
            let Some(rows) = step.run_with(found)? else { return Ok(None) };
            for lookup in &mut lookups {
                let Some(runs) = lookup.find(&rows)? else { return Ok(None) };
                found.push((&lookup.scan, runs));
            }
            inputs[*place] = Some(rows);
        }
        let rows = match (&self.action, inputs) {
            (Action::Scan(scan), _) => match found.iter().find(|(own, _)| Arc::ptr_eq(own, scan)) {
                Some((_, runs)) => Some(scan.read(runs, false, &mut [])?),
                None => read(scan)?,
            },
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
    scan.few_runs(MAX_ROWS).map_err(external)?.map(|(runs, exact)| scan.read(&runs, exact, &mut [])).transpose()
}
