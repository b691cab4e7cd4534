//! Reads a live table under a policy.
//!
//! This node holds its own sources to its guard. Another member knows the user and applies its own policies, so it is
//! sent the plan as it is. Beyond a link only the link is known, so the guard is applied here to what comes back.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt};
use keyway_connectors::Rows;
use keyway_dialect::{error, external};
use keyway_protocol::Result;

use super::{Execution, Read};
use crate::federation::Scanned;
use crate::live::plan::{Lifted, planned, scans};
use crate::live::prune::LiveScan;
use crate::live::{LiveTable, Part};
use crate::supply::once;

/// A plan as it was before its guard was written into it.
pub(super) struct Unguarded {
    plan: LogicalPlan,
    /// Without the filters on masked columns, of which no claim tells anything.
    pub scan: LiveScan,
}

/// Writes its guard into a plan that has one. Such a plan has only one scan.
pub(super) fn apply(lifted: &mut Lifted, execution: &Execution) -> Result<Option<Unguarded>> {
    let table: Arc<LiveTable> = lifted.tables[0].0.clone();
    let Some(guard) = &table.guard else { return Ok(None) };
    let guard = guard.watched(&table.shape, &execution.watch.clone().unwrap_or_else(|| execution.planner.watch()))?;
    let filters = scans(&lifted.plan)[0].filters.iter().filter(|filter| !guard.masks_any(filter));
    let scan = LiveScan::new(table.clone(), &Vec::from_iter(filters.cloned()));
    let guarded = lifted.plan.clone().transform_down(|step| match step {
        LogicalPlan::TableScan(scan) => {
            Ok(Transformed::new(guard.expand(&table.shape, scan)?, true, TreeNodeRecursion::Jump))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(Some(Unguarded { plan: std::mem::replace(&mut lifted.plan, guarded.map_err(error)?.data), scan }))
}

impl Read {
    pub(super) fn part_rows(&self, part: &Part) -> Result<Rows> {
        let table = &self.scans[0].table;
        let scanned = Scanned { schema: &table.shape.schema, columns: &table.shown, own: table.columns(false).len() };
        let fetch = |plan: &LogicalPlan| part.reader.rows(plan, scanned, &self.execution.bindings);
        match &self.unguarded {
            None => return fetch(&self.lifted.plan),
            Some(Unguarded { plan, .. }) if !part.is_linked => return fetch(plan),
            Some(_) => {}
        }
        let plan = self.lifted.plan.clone().transform_up(|step| match step {
            LogicalPlan::TableScan(_) => {
                let rows = self.discreet(fetch(&step).map_err(external)?);
                planned(step.schema().clone(), |schema| once(schema, rows).operator()).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        });
        let Execution { planner, is_frugal, .. } = &self.execution;
        let (root, context) = plan.and_then(|plan| planner.serial(&plan.data, *is_frugal)).map_err(error)?;
        Ok(execute_stream(root, context).map_err(error)?.map_err(error).boxed())
    }

    /// Rows whose errors quote nothing that is hidden.
    pub(super) fn discreet(&self, rows: Rows) -> Rows {
        match self.scans[0].table.guard.clone() {
            Some(guard) => rows.map_err(move |failure| guard.discreet(failure)).boxed(),
            None => rows,
        }
    }
}
