//! The distinct values that an outer query gives to a subquery, as a table that the subquery can join.

use datafusion::common::Column;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::{outer, replace_references};
use crate::error::{Result, fail};
use crate::functions::order::identity;
use crate::steady::steady;
use crate::steps::{self, Namer};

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
        let table = steps::distinct(steps::project(steady(rows.clone())?, values)?)?;
        Ok((steps::extend(table, keys)?, domain))
    }

    /// Makes an expression read the outer values from the table.
    pub fn localise(&self, expr: Expr) -> Result<Expr> {
        replace_references(expr, |column| {
            self.values.iter().find(|value| value.0 == *column).map(|value| value.1.clone())
        })
    }
}
