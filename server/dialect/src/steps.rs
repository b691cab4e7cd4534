//! Builds the steps of a plan from expressions whose names and types are settled.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::{Column, NullEquality};
use datafusion::functions_window::{rank::rank_udwf, row_number::row_number_udwf};
use datafusion::logical_expr::expr::{Sort, WindowFunction};
use datafusion::logical_expr::{
    self as logical, Expr, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, WindowFrame,
    binary_expr, lit,
};

use crate::error::Result;

/// Gives out names that no other column of a statement has, so that no step needs a scope of its own.
#[derive(Default)]
pub struct Namer(Cell<usize>);

impl Namer {
    pub fn fresh(&self, hint: &str) -> String {
        self.0.set(self.0.get() + 1);
        format!("{}#{}", hint.chars().take(32).collect::<String>(), self.0.get())
    }

    /// The expression under a fresh name, and the column that will hold it.
    pub fn named(&self, hint: &str, expr: Expr) -> (Expr, Expr) {
        let name = self.fresh(hint);
        (expr.alias(&name), Expr::Column(Column::new_unqualified(name)))
    }
}

/// Changes an expression and keeps the name by which later steps know it.
pub fn renamed(expr: Expr, change: impl FnOnce(Expr) -> Result<Expr>) -> Result<Expr> {
    let (relation, name) = expr.qualified_name();
    Ok(change(expr)?.unalias().alias_qualified(relation, name))
}

pub fn columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

/// Joins terms with `AND` or `OR` in a tree of the least depth.
pub fn balanced(mut terms: Vec<Expr>, operator: Operator) -> Expr {
    if terms.len() <= 1 {
        return terms.pop().unwrap_or_else(|| lit(operator == Operator::And));
    }
    let right = terms.split_off(terms.len().div_ceil(2));
    binary_expr(balanced(terms, operator), operator, balanced(right, operator))
}

pub fn case(branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Expr {
    let branches = branches.into_iter().map(|(when, then)| (Box::new(when), Box::new(then))).collect();
    Expr::Case(logical::Case::new(None, branches, otherwise.map(Box::new)))
}

pub fn one_row() -> Result<LogicalPlan> {
    Ok(LogicalPlanBuilder::empty(true).build()?)
}

pub fn project(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(logical::Projection::try_new(exprs, Arc::new(input))?))
}

/// Keeps the input's columns and adds more.
pub fn extend(input: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    let all = [columns(&input), exprs].concat();
    if all.len() == input.schema().fields().len() { Ok(input) } else { project(input, all) }
}

pub fn filter(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    if conditions.is_empty() {
        return Ok(input);
    }
    Ok(LogicalPlan::Filter(logical::Filter::try_new(balanced(conditions, Operator::And), Arc::new(input))?))
}

pub fn join(left: LogicalPlan, right: LogicalPlan, kind: JoinType, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    let on = (!conditions.is_empty()).then(|| balanced(conditions, Operator::And));
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Ok(LogicalPlan::Join(logical::Join::try_new(left, right, vec![], on, kind, JoinConstraint::On, nulls, false)?))
}

pub fn aggregate(input: LogicalPlan, groups: Vec<Expr>, aggregates: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Aggregate(logical::Aggregate::try_new(Arc::new(input), groups, aggregates)?))
}

pub fn distinct(input: LogicalPlan) -> Result<LogicalPlan> {
    let groups = columns(&input);
    aggregate(input, groups, vec![])
}

/// The inputs' columns have the same names and types.
pub fn union(inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    Ok(match <[_; 1]>::try_from(inputs) {
        Ok([only]) => only,
        Err(inputs) => {
            LogicalPlan::Union(logical::Union::try_new_with_loose_types(inputs.into_iter().map(Arc::new).collect())?)
        }
    })
}

pub fn window(input: LogicalPlan, functions: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Window(logical::Window::try_new(functions, Arc::new(input))?))
}

pub fn sort(input: LogicalPlan, order: Vec<Sort>) -> LogicalPlan {
    match order.is_empty() {
        true => input,
        false => LogicalPlan::Sort(logical::Sort { expr: order, input: Arc::new(input), fetch: None }),
    }
}

/// Which of the rows in an order are kept.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Slice {
    pub skip: u64,
    pub count: Option<u64>,
    pub with_ties: bool,
}

impl Slice {
    pub const fn first(count: u64) -> Self {
        Slice { skip: 0, count: Some(count), with_ties: false }
    }

    /// Keeps the slice of each partition. The result may have more columns, and is sorted only if it is a `Limit`.
    pub fn of(self, input: LogicalPlan, partition: &[Expr], order: &[Sort], namer: &Namer) -> Result<LogicalPlan> {
        if (partition.is_empty() && !self.with_ties) || self.count == Some(0) {
            let sorted = LogicalPlanBuilder::from(sort(input, order.to_vec()));
            return Ok(sorted.limit(self.skip as usize, self.count.map(|count| count as usize))?.build()?);
        }
        let (function, position) = namer.named("position", numbering(self.with_ties, partition, order));
        let mut functions = vec![function];
        let mut conditions = Vec::from_iter(self.count.map(|count| position.clone().lt_eq(lit(self.skip + count))));
        if self.skip > 0 && self.with_ties {
            let (function, position) = namer.named("position", numbering(false, partition, order));
            functions.push(function);
            conditions.push(position.gt(lit(self.skip)));
        } else if self.skip > 0 {
            conditions.push(position.gt(lit(self.skip)));
        }
        filter(window(input, functions)?, conditions)
    }
}

/// Each row's place in its partition, from 1. With `ties`, equal rows share a place.
pub fn numbering(ties: bool, partition: &[Expr], order: &[Sort]) -> Expr {
    let mut function = WindowFunction::new(if ties { rank_udwf() } else { row_number_udwf() }, vec![]);
    function.params.partition_by = partition.to_vec();
    function.params.order_by = order.to_vec();
    function.params.window_frame = WindowFrame::new(Some(true));
    function.into()
}
