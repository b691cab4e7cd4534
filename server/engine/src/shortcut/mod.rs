//! Ways to answer a plan without starting its operators, which costs more than a keyed query's own work.
//! Each gives what the operators would.

mod group;
mod join;
mod lookup;
mod steps;

use std::sync::Arc;

use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

pub(crate) use self::lookup::Lookups;
pub(crate) use self::steps::Step;
use crate::scan::{Scan, ScanExec};

/// A scan that finds more rows leaves the plan to its operators.
const MAX_ROWS: usize = 2048;
/// So does a join or a grouping that would compare more pairs of rows.
const MAX_PAIRS: usize = 16_384;

/// A result that is some columns of a scan's rows. Where no filter is left to check, it is slices of what is stored.
pub(crate) struct Slices {
    pub scan: Arc<Scan>,
    /// By their places among the table's columns.
    pub columns: Vec<usize>,
}

impl Slices {
    pub fn of(node: &Arc<dyn ExecutionPlan>) -> Option<Slices> {
        if let Some(ScanExec { scan, .. }) = node.downcast_ref() {
            return Some(Slices { scan: scan.clone(), columns: scan.spec.columns.clone() });
        }
        let projection = node.downcast_ref::<ProjectionExec>()?;
        let Slices { scan, columns } = Slices::of(projection.input())?;
        let picked = projection.expr().iter().map(|item| Some(columns[item.expr.downcast_ref::<Column>()?.index()]));
        Some(Slices { scan, columns: picked.collect::<Option<_>>()? })
    }
}
