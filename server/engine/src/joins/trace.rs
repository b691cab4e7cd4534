//! Traces a join's key down to the operator that reads it.

use std::sync::Arc;

use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use keyway_dialect::BarrierExec;

type Operator = Arc<dyn ExecutionPlan>;

/// Operators that give their input's rows as they are.
const TRANSPARENT: [&str; 6] =
    [BarrierExec::NAME, "CoalescePartitionsExec", "CooperativeExec", "KeysExec", "RepartitionExec", "SortExec"];

/// Whether the rows of this side that match nothing make no difference to the join.
pub(crate) fn drops_unmatched(join: &HashJoinExec, side: JoinSide) -> bool {
    use JoinType::*;
    let drops = match join.join_type {
        Inner | LeftSemi | RightSemi => true,
        Left | LeftAnti | LeftMark => side == JoinSide::Right,
        Right | RightAnti | RightMark => side == JoinSide::Left,
        Full => false,
    };
    drops && !join.null_aware && join.null_equality == NullEquality::NullEqualsNothing
}

/// Where a key of a join's side comes from, if it is a column or a cast of one.
pub(crate) fn reader_of<'a>(side: &'a Operator, key: &Arc<dyn PhysicalExpr>) -> Option<(&'a Operator, usize)> {
    reader(side, place(key.downcast_ref::<CastExpr>().map_or(key, CastExpr::expr))?)
}

fn place(expr: &Arc<dyn PhysicalExpr>) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

/// The operator that reads a column, and the column's place there, if leaving out rows by it changes no other row.
fn reader(operator: &Operator, column: usize) -> Option<(&Operator, usize)> {
    let projected = |projection: Option<&[usize]>| projection.map_or(column, |projection| projection[column]);
    if operator.fetch().is_some() {
        None
    } else if operator.children().is_empty() {
        Some((operator, column))
    } else if let Some(projection) = operator.downcast_ref::<ProjectionExec>() {
        // A join of an INT with a BIGINT widens the one below itself.
        let (value, input) = (&projection.expr()[column].expr, projection.input());
        let widens = |cast: &&CastExpr| {
            cast.expr().data_type(&input.schema()).is_ok_and(|ty| ty.is_integer() && cast.is_bigger_cast(&ty))
        };
        reader(input, place(value.downcast_ref::<CastExpr>().filter(widens).map_or(value, CastExpr::expr))?)
    } else if let Some(filter) = operator.downcast_ref::<FilterExec>() {
        reader(filter.input(), projected(filter.projection().as_deref()))
    } else if let Some(aggregate) = operator.downcast_ref::<AggregateExec>() {
        let is_plain = !aggregate.group_expr().has_grouping_set() && aggregate.limit_options().is_none();
        reader(aggregate.input(), place(&aggregate.group_expr().expr().get(column).filter(|_| is_plain)?.0)?)
    } else if let Some(join) = operator.downcast_ref::<HashJoinExec>().filter(|join| !join.null_aware) {
        use JoinType::*;
        let (column, left) = (projected(join.projection.as_deref()), join.left.schema().fields().len());
        match join.join_type {
            Inner | Left | LeftSemi | LeftAnti | LeftMark if column < left => reader(&join.left, column),
            Inner | Right if column >= left => reader(&join.right, column - left),
            RightSemi | RightAnti => reader(&join.right, column),
            _ => None,
        }
    } else {
        TRANSPARENT.contains(&operator.name()).then(|| reader(operator.children()[0], column))?
    }
}
