//! Ways to answer a plan without running its operators. Each gives what the operators would.

use std::sync::Arc;

use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use crate::scan::{Scan, ScanExec};

pub(crate) enum Shortcut {
    /// The result is these columns of a scan's rows: slices of the stored batches, where no filter is left.
    Stored { scan: Arc<Scan>, columns: Vec<usize> },
}

impl Shortcut {
    pub fn of(root: &Arc<dyn ExecutionPlan>) -> Option<Shortcut> {
        stored_columns(root).map(|(scan, columns)| Shortcut::Stored { scan, columns })
    }
}

fn stored_columns(node: &Arc<dyn ExecutionPlan>) -> Option<(Arc<Scan>, Vec<usize>)> {
    if let Some(exec) = node.downcast_ref::<ScanExec>() {
        return Some((exec.scan.clone(), exec.scan.spec.columns.clone()));
    }
    let projection = node.downcast_ref::<ProjectionExec>()?;
    let (scan, columns) = stored_columns(projection.input())?;
    let picked = projection.expr().iter().map(|item| Some(columns[item.expr.downcast_ref::<Column>()?.index()]));
    Some((scan, picked.collect::<Option<_>>()?))
}
