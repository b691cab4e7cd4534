//! The distinct values that an outer query gives to a subquery, as a table that the subquery can join.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan};

use super::{lift, outer, replace_references};
use crate::error::{Result, fail};
use crate::functions::order::identity;
use crate::steps::{self, Namer, Slice};

pub(super) struct Domain {
    /// Each outer column, with the column of the table that stands for it.
    values: Vec<(Column, Expr)>,
    /// Columns of the table, each with the outer value that it equals. NULL is a value like any other.
    pub keys: Vec<(Expr, Expr)>,
}

impl Domain {
    pub fn of(rows: &LogicalPlan, columns: &[Column], namer: &Namer) -> Result<(LogicalPlan, Domain)> {
        if rows.exists(|step| Ok(step.expressions().iter().any(Expr::is_volatile)))? {
            fail!(NOT_SUPPORTED, "this subquery cannot refer to a query that uses random values");
        }
        let mut domain = Domain { values: Vec::new(), keys: Vec::new() };
        let (mut values, mut keys) = (Vec::new(), Vec::new());
        for column in columns {
            let (named_value, value) = namer.named(&column.name, Expr::Column(column.clone()));
            let (named_key, key) = namer.named("key", identity(value.clone()));
            domain.keys.push((key, identity(outer(Expr::Column(column.clone()), rows.schema())?)));
            domain.values.push((column.clone(), value));
            values.push(named_value);
            keys.push(named_key);
        }
        let table = steps::distinct(steps::project(every_choice(rows.clone(), namer)?, values)?)?;
        Ok((steps::extend(table, keys)?, domain))
    }

    /// Makes an expression read the outer values from the table.
    pub fn localise(&self, expr: Expr) -> Result<Expr> {
        replace_references(expr, |column| {
            self.values.iter().find(|value| value.0 == *column).map(|value| value.1.clone())
        })
    }
}

/// The outer query is run a second time for the table, and a `LIMIT` may then choose other rows among equals.
/// Spare values do no harm, so this keeps every row that it could choose.
fn every_choice(plan: LogicalPlan, namer: &Namer) -> Result<LogicalPlan> {
    match &plan {
        LogicalPlan::Limit(limit) => {
            let slice = lift::slice(limit)?;
            let (LogicalPlan::Sort(sort), Some(count)) = (limit.input.as_ref(), slice.count) else {
                return every_choice(limit.input.as_ref().clone(), namer);
            };
            let ties = Slice { with_ties: true, ..Slice::first(slice.skip + count) };
            steps::project(ties.of(sort.input.as_ref().clone(), &[], &sort.expr, namer)?, steps::columns(&plan))
        }
        LogicalPlan::Join(join) if join.join_type != JoinType::Inner => {
            let mut join = join.clone();
            if matches!(join.join_type, JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti) {
                join.left = Arc::new(every_choice(Arc::unwrap_or_clone(join.left), namer)?);
            }
            Ok(LogicalPlan::Join(join))
        }
        LogicalPlan::Sort(sort) => every_choice(sort.input.as_ref().clone(), namer),
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Join(_) | LogicalPlan::Union(_) => {
            let changed = |input| Ok(datafusion::common::tree_node::Transformed::yes(every_choice(input, namer)?));
            Ok(plan.map_children(changed)?.data)
        }
        _ => Ok(plan),
    }
}
