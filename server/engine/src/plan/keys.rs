//! In a join, has the keys of the small side sent to the tables of the large one.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use keyway_dialect::BarrierExec;
use keyway_protocol::Type;
use keyway_protocol::key::can_be_key;

use crate::join_keys::JoinKeys;
use crate::live::LiveExec;
use crate::scan::ScanExec;

type Operator = Arc<dyn ExecutionPlan>;

/// The most rows whose keys are kept, to be listed or to make a sieve.
const LISTED_ROWS: usize = 200_000;
const SIEVED_ROWS: usize = 4_000_000;

/// Operators that give their input's rows as they are.
const TRANSPARENT: [&str; 6] =
    [BarrierExec::NAME, "CoalescePartitionsExec", "CooperativeExec", "KeysExec", "RepartitionExec", "SortExec"];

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
        use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, RightSemi};
        let join = operator.downcast_ref::<HashJoinExec>().filter(|join| {
            let drops_unmatched = matches!(join.join_type, Inner | Left | LeftAnti | LeftMark | LeftSemi | RightSemi);
            drops_unmatched && !join.null_aware && join.null_equality == NullEquality::NullEqualsNothing
        });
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
    let other = other.downcast_ref::<CastExpr>().map_or(other, CastExpr::expr);
    let (reader, column) = reader(large, place(other)?)?;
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
