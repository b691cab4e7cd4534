//! In a join, has the keys of the small side sent to the tables of the large one.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, Result};
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use keyway_protocol::Type;
use keyway_protocol::key::can_be_key;

use crate::joins::{JoinKeys, drops_unmatched, reader_of};
use crate::live::LiveExec;
use crate::scan::ScanExec;

type Operator = Arc<dyn ExecutionPlan>;

/// The most rows whose keys are kept, to be listed or to make a sieve.
const LISTED_ROWS: usize = 200_000;
const SIEVED_ROWS: usize = 4_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tables {
    Live,
    /// Only in a plan that runs on one node.
    Deployed,
}

/// For a plan that runs once.
pub(super) fn pass_keys(root: Operator, to: Tables) -> Result<Operator> {
    if root.exists(|operator| Ok(operator.name() == "RecursiveQueryExec"))? {
        return Ok(root);
    }
    let passing = root.transform_up(|operator| {
        let join = operator.downcast_ref::<HashJoinExec>().filter(|join| drops_unmatched(join, JoinSide::Right));
        let Some(join) = join else { return Ok(Transformed::no(operator)) };
        // The partitions of a repartitioned side need not all be read, but its input is.
        let repartition =
            join.left.downcast_ref::<RepartitionExec>().filter(|_| join.mode == PartitionMode::Partitioned);
        let mut small = match repartition {
            Some(repartition) => repartition.input().clone(),
            None if join.mode == PartitionMode::CollectLeft => join.left.clone(),
            None => return Ok(Transformed::no(operator)),
        };
        let mut is_tapped = false;
        for (key, other) in &join.on {
            if let Some(tapped) = tap(&small, key, &join.right, other, to) {
                (small, is_tapped) = (tapped, true);
            }
        }
        if !is_tapped {
            return Ok(Transformed::no(operator));
        }
        let left = if repartition.is_some() { with_first_input(join.left.clone(), small)? } else { small };
        with_first_input(operator, left).map(Transformed::yes)
    });
    Ok(passing?.data)
}

/// The small side with its key noted, if a table of the large side takes that as a filter on `other`.
fn tap(
    small: &Operator,
    key: &Arc<dyn PhysicalExpr>,
    large: &Operator,
    other: &Arc<dyn PhysicalExpr>,
    to: Tables,
) -> Option<Operator> {
    let arrow = key.data_type(&small.schema()).ok()?;
    let ty = Type::from_arrow(&arrow).filter(|ty| can_be_key(*ty) && !ty.is_float() && ty.to_arrow() == arrow)?;
    let (reader, column) = reader_of(large, other)?;
    let rows = if to == Tables::Deployed && ty.size().is_some() { SIEVED_ROWS } else { LISTED_ROWS };
    let (tapped, keys) = JoinKeys::tap(small.clone(), key.clone(), rows);
    let is_taken = match to {
        Tables::Live => reader.downcast_ref::<LiveExec>()?.filter_by(column, keys),
        Tables::Deployed => reader.downcast_ref::<ScanExec>()?.filter_by(column, keys),
    };
    is_taken.then_some(tapped)
}

fn with_first_input(operator: Operator, input: Operator) -> Result<Operator> {
    let mut input = Some(input);
    Ok(operator.map_children(|own| Ok(input.take().map_or(Transformed::no(own), Transformed::yes)))?.data)
}
