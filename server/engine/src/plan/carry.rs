//! Carries `column = constant` across a join's equalities to the scan on the other side.
//!
//! DataFusion does so only for a filter that it is moving through an inner join, or through an outer one when
//! the constant is a literal. That misses parameters, filters inside views, and joins made from subqueries.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ExprSchema, JoinType, NullEquality, Result};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use super::constants::is_constant;
use crate::scan::Provider;

pub(super) fn carry_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    let carried = plan.transform_up_with_subqueries(|node| {
        let LogicalPlan::Join(mut join) = node else { return Ok(Transformed::no(node)) };
        if join.null_aware || join.null_equality == NullEquality::NullEqualsNull {
            return Ok(Transformed::no(LogicalPlan::Join(join)));
        }
        for (left, right) in join.on.clone() {
            if needs_match(join.join_type, Side::Right) {
                join.right = carry(&join.left, &left, join.right, &right)?;
            }
            if needs_match(join.join_type, Side::Left) {
                join.left = carry(&join.right, &right, join.left, &left)?;
            }
        }
        Ok(Transformed::yes(LogicalPlan::Join(join)))
    })?;
    Ok(carried.data)
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

/// Whether a row of this side that matches nothing has no effect on the join's result.
fn needs_match(join: JoinType, side: Side) -> bool {
    match join {
        JoinType::Inner | JoinType::LeftSemi | JoinType::RightSemi => true,
        JoinType::Left | JoinType::LeftAnti | JoinType::LeftMark => side == Side::Right,
        JoinType::Right | JoinType::RightAnti | JoinType::RightMark => side == Side::Left,
        JoinType::Full => false,
    }
}

fn carry(from: &LogicalPlan, known: &Expr, to: Arc<LogicalPlan>, wanted: &Expr) -> Result<Arc<LogicalPlan>> {
    let (Expr::Column(known), Expr::Column(wanted)) = (known, wanted) else { return Ok(to) };
    match filter_on(from, known) {
        Some(filter) => Ok(add_filter(Arc::unwrap_or_clone(to), wanted, &filter)?.into()),
        None => Ok(to),
    }
}

/// Where a column of a node comes from, unchanged: the input, and its column there.
fn origin(node: &LogicalPlan, column: &Column) -> Option<(usize, Column)> {
    let place = node.schema().maybe_index_of_column(column)?;
    let plain = |expr: &Expr| match expr {
        Expr::Alias(alias) => alias.expr.try_as_col().cloned(),
        other => other.try_as_col().cloned(),
    };
    match node {
        LogicalPlan::Filter(_) => Some((0, column.clone())),
        LogicalPlan::Sort(sort) if sort.fetch.is_none() => Some((0, column.clone())),
        LogicalPlan::SubqueryAlias(alias) => Some((0, alias.input.schema().qualified_field(place).into())),
        LogicalPlan::Projection(projection) => Some((0, plain(&projection.expr[place])?)),
        LogicalPlan::Aggregate(aggregate) if !matches!(aggregate.group_expr.first(), Some(Expr::GroupingSet(_))) => {
            Some((0, plain(aggregate.group_expr.get(place)?)?))
        }
        LogicalPlan::Join(join) if !join.null_aware => {
            let side = [&join.left, &join.right].iter().position(|side| side.schema().has_column(column))?;
            Some((side, column.clone()))
        }
        _ => None,
    }
}

/// A scan's filter that lists the values of this column, wherever the column is not NULL.
fn filter_on(node: &LogicalPlan, column: &Column) -> Option<Expr> {
    let LogicalPlan::TableScan(scan) = node else {
        let (input, column) = origin(node, column)?;
        return filter_on(node.inputs()[input], &column);
    };
    scan.filters.iter().find(|filter| lists(filter, &column.name)).cloned()
}

fn lists(filter: &Expr, column: &str) -> bool {
    fn is_column(expr: &Expr, name: &str) -> bool {
        match expr {
            Expr::Cast(cast) => is_column(&cast.expr, name),
            other => other.try_as_col().is_some_and(|column| column.name == name),
        }
    }
    let constant = |expr: &Expr| is_constant(expr).unwrap_or(false);
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => lists(left, column) && lists(right, column),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            (is_column(left, column) && constant(right)) || (is_column(right, column) && constant(left))
        }
        Expr::InList(list) => !list.negated && is_column(&list.expr, column) && list.list.iter().all(constant),
        _ => false,
    }
}

/// Adds a filter on one column to the scan that `column` comes from. The filter rejects NULL, as the join above
/// does, so a row that an outer join below then pads with NULL is dropped all the same.
fn add_filter(node: LogicalPlan, column: &Column, filter: &Expr) -> Result<LogicalPlan> {
    if let LogicalPlan::TableScan(mut scan) = node {
        let renamed = filter.clone().transform(|expr| match expr {
            Expr::Column(_) => Ok(Transformed::yes(Expr::Column(column.clone()))),
            other => Ok(Transformed::no(other)),
        })?;
        let ours = source_as_provider(&scan.source)?.downcast_ref::<Provider>().is_some();
        let is_float = scan.projected_schema.data_type(column)?.is_floating();
        if ours && !is_float && scan.fetch.is_none() && !scan.filters.contains(&renamed.data) {
            scan.filters.push(renamed.data);
        }
        return Ok(LogicalPlan::TableScan(scan));
    }
    let Some((side, column)) = origin(&node, column) else { return Ok(node) };
    let mut targets = [None, None];
    // Within a join the filter also passes to the column that this one must equal.
    if let LogicalPlan::Join(join) = &node
        && join.null_equality == NullEquality::NullEqualsNothing
        && needs_match(join.join_type, [Side::Right, Side::Left][side])
    {
        let partner = |(left, right): &(Expr, Expr)| {
            let pair = [left.try_as_col()?, right.try_as_col()?];
            (*pair[side] == column).then(|| pair[1 - side].clone())
        };
        targets[1 - side] = join.on.iter().find_map(partner);
    }
    targets[side] = Some(column);
    let mut targets = targets.into_iter();
    let rewritten = node.map_children(|input| match targets.next().flatten() {
        Some(column) => add_filter(input, &column, filter).map(Transformed::yes),
        None => Ok(Transformed::no(input)),
    })?;
    Ok(rewritten.data)
}
