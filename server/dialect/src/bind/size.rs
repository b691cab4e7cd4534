//! Limits on a plan's size. DataFusion's planning cannot be cancelled, and its time grows with the cube of a plan's
//! depth, so these hold it to about a second.

use datafusion::logical_expr::LogicalPlan;

use crate::error::{Result, fail};

/// In one `FROM`.
pub const MAX_JOINED: usize = 64;

/// In the expressions of one `SELECT`. Each becomes a join or two.
pub const MAX_SUBQUERIES: usize = 100;

/// The different partitions and orders of one `SELECT`'s windows. Each becomes a step.
pub const MAX_WINDOWS: usize = 100;

const MAX_STEPS: usize = 4000;

const MAX_DEPTH: usize = 500;

/// The columns of all steps, each counted once for every step above it: the optimizer derives a step's schema and
/// statistics anew from all that is below it.
const MAX_AREA: usize = 1_000_000;

pub fn check(plan: &LogicalPlan) -> Result<()> {
    let (mut pending, mut steps, mut area) = (vec![(plan, 0)], 0, 0);
    while let Some((step, depth)) = pending.pop() {
        (steps, area) = (steps + 1, area + depth * step.schema().fields().len());
        if steps > MAX_STEPS {
            fail!(TOO_COMPLEX, "the statement's plan has more than {MAX_STEPS} steps");
        } else if depth == MAX_DEPTH {
            fail!(TOO_COMPLEX, "the statement's plan is more than {MAX_DEPTH} steps deep");
        } else if area > MAX_AREA {
            fail!(TOO_COMPLEX, "the statement takes too many columns through too many joins, subqueries and CTEs");
        }
        pending.extend(step.inputs().into_iter().map(|input| (input, depth + 1)));
    }
    Ok(())
}
