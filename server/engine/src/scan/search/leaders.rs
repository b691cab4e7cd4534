//! `ORDER BY search_rank(…) DESC LIMIT n`: an index knows each match's rank, so a scan reads only the rows that can
//! be among the first. The sort above it stays, and settles ties.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, Sort};
use keyway_dialect::{Asks, Computation, SearchCall, computation};

use crate::scan::Provider;

/// Tells each scan under such a sort how many rows are wanted. It is told in a filter, which goes where the scan goes.
pub(crate) fn ask_for_leaders(plan: LogicalPlan) -> Result<LogicalPlan> {
    let asked = plan.transform_down(|step| match &step {
        LogicalPlan::Sort(Sort { expr: keys, fetch: Some(count), .. }) if keys.first().is_some_and(|key| !key.asc) => {
            let (key, count) = (keys[0].expr.clone(), *count);
            step.map_children(|input| ask(input, &key, count))
        }
        _ => Ok(Transformed::no(step)),
    });
    Ok(asked?.data)
}

/// Follows the sort's key down through the steps that keep every row.
fn ask(mut step: LogicalPlan, key: &Expr, count: usize) -> Result<Transformed<LogicalPlan>> {
    let key = bare(key);
    let rank = SearchCall::of(key).filter(|call| call.asks == Asks::Rank && call.query.column_refs().is_empty());
    let column = rank.as_ref().map_or(key, |rank| bare(rank.text)).try_as_col();
    let Some(place) = column.and_then(|column| step.schema().maybe_index_of_column(column)) else {
        return Ok(Transformed::no(step));
    };
    let below = match (&mut step, &rank) {
        (LogicalPlan::Projection(projection), _) => bare(&projection.expr[place]).clone(),
        (LogicalPlan::SubqueryAlias(alias), _) => alias.input.schema().qualified_field(place).into(),
        (LogicalPlan::TableScan(scan), Some(rank))
            if scan.fetch.is_none() && source_as_provider(&scan.source).is_ok_and(|table| table.is::<Provider>()) =>
        {
            scan.filters.push(rank.leaders(count));
            return Ok(Transformed::yes(step));
        }
        _ => return Ok(Transformed::no(step)),
    };
    let replace = |part: Expr| match part {
        Expr::Column(_) => Ok(Transformed::yes(below.clone())),
        other => Ok(Transformed::no(other)),
    };
    let key = key.clone().transform_up(replace)?.data;
    step.map_children(|input| ask(input, &key, count))
}

fn bare(expr: &Expr) -> &Expr {
    match (expr, computation(expr)) {
        (Expr::Alias(alias), _) => bare(&alias.expr),
        (_, Some((Computation::SortKey, [inner], _))) => bare(inner),
        _ => expr,
    }
}

/// The highest ranks so far. No rank is negative, so their bits are in their order.
pub(super) struct Leaders {
    ranks: BinaryHeap<Reverse<u64>>,
    count: usize,
}

impl Leaders {
    pub fn new(count: usize) -> Leaders {
        Leaders { ranks: BinaryHeap::new(), count }
    }

    /// Counts a row in, and tells whether it is among the leaders for now.
    #[inline]
    pub fn admit(&mut self, rank: f64) -> bool {
        if self.ranks.len() < self.count {
            self.ranks.push(Reverse(rank.to_bits()));
        } else if let Some(mut lowest) = self.ranks.peek_mut().filter(|lowest| lowest.0 < rank.to_bits()) {
            *lowest = Reverse(rank.to_bits());
        }
        self.includes(rank)
    }

    #[inline]
    pub fn includes(&self, rank: f64) -> bool {
        self.ranks.peek().is_some_and(|lowest| lowest.0 <= rank.to_bits())
    }
}
