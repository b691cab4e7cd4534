//! Moves a subquery's references to the outer query up through its steps, until they are a join's conditions.
//!
//! An equality passes a step that groups or counts rows by becoming one of its keys. Anything else that is in the
//! way is met by joining in the outer values themselves: see [`super::domain`].

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Expr, FetchType, Join, JoinType, Limit, LogicalPlan, LogicalPlanBuilder, Operator, SkipType,
    Union, Window, lit,
};

use super::domain::Domain;
use crate::error::{Result, fail};
use crate::steps::{self, Namer, Slice, renamed};

/// A subquery for all outer rows at once. Its rows for one of them are those that meet the conditions.
#[derive(Default)]
pub(super) struct Lifted {
    /// Has the subquery's columns, and those that the conditions name.
    pub plan: LogicalPlan,
    /// Columns of the plan, each with the outer value that it must equal.
    keys: Vec<(Expr, Expr)>,
    others: Vec<Expr>,
}

impl Lifted {
    pub fn is_correlated(&self) -> bool {
        !self.keys.is_empty() || !self.others.is_empty()
    }

    pub fn conditions(&self) -> impl Iterator<Item = Expr> {
        self.keys.iter().map(|(column, outer)| outer.clone().eq(column.clone())).chain(self.others.iter().cloned())
    }

    fn key_columns(&self) -> Vec<Expr> {
        self.keys.iter().map(|(column, _)| column.clone()).collect()
    }

    fn then(self, step: impl FnOnce(LogicalPlan) -> Result<LogicalPlan>) -> Result<Lifted> {
        Ok(Lifted { plan: step(self.plan)?, ..self })
    }
}

/// An aggregate's result where it may be missing: a count of no rows is zero.
pub(super) fn or_zero(result: Expr, aggregate: &Expr) -> Expr {
    match aggregate.clone().unalias() {
        Expr::AggregateFunction(call) if call.func.name() == "count" => {
            steps::case(vec![(result.clone().is_null(), lit(0i64))], Some(result))
        }
        _ => result,
    }
}

pub(super) struct Lifter<'a> {
    pub outer: &'a LogicalPlan,
    /// The outer columns that the subquery refers to.
    pub columns: Vec<Column>,
    pub namer: &'a Namer,
    /// Set once the outer query has been copied into the subquery.
    pub copied: &'a Cell<bool>,
}

impl Lifter<'_> {
    fn refers(&self, expr: &Expr) -> bool {
        let reference =
            |expr: &Expr| Ok(matches!(expr, Expr::OuterReferenceColumn(_, column) if self.columns.contains(column)));
        expr.exists(reference).unwrap_or(true)
    }

    pub fn lift(&self, plan: LogicalPlan) -> Result<Lifted> {
        if self.columns.is_empty() || super::references(&plan, self.outer.schema())?.is_empty() {
            return Ok(Lifted { plan, ..Lifted::default() });
        }
        match plan {
            LogicalPlan::Filter(step) => self.filter(self.input(step.input)?, step.predicate),
            LogicalPlan::Projection(step) => {
                let (input, mut exprs) = self.localised(self.input(step.input)?, step.expr)?;
                exprs.extend(input.key_columns());
                exprs.extend(input.others.iter().flat_map(Expr::column_refs).cloned().map(Expr::Column));
                input.then(|plan| steps::project(plan, exprs))
            }
            LogicalPlan::Aggregate(step) if step.group_expr.is_empty() => self.one_group(step),
            LogicalPlan::Aggregate(step) => self.groups(step),
            LogicalPlan::Window(step) => self.window(step),
            LogicalPlan::Limit(step) => self.limit(step),
            LogicalPlan::Join(step) => self.join(step),
            LogicalPlan::Union(step) => self.union(step),
            LogicalPlan::Unnest(step) => self.input(step.input)?.then(|plan| {
                Ok(LogicalPlanBuilder::from(plan)
                    .unnest_columns_with_options(step.exec_columns, step.options)?
                    .build()?)
            }),
            _ => fail!(NOT_SUPPORTED, "a recursive query cannot refer to a query around it"),
        }
    }

    fn input(&self, plan: Arc<LogicalPlan>) -> Result<Lifted> {
        self.lift(Arc::unwrap_or_clone(plan))
    }

    /// Joins in the outer values, so that they can be read as columns and the only conditions are keys.
    fn joined(&self, input: Lifted, kind: JoinType) -> Result<(Lifted, Domain)> {
        self.copied.set(true);
        let (values, domain) = Domain::of(self.outer, &self.columns, self.namer)?;
        let conditions = input.conditions().map(|condition| domain.localise(condition)).collect::<Result<_>>()?;
        let plan = steps::join(values, input.plan, kind, conditions)?;
        Ok((Lifted { plan, keys: domain.keys.clone(), others: vec![] }, domain))
    }

    /// The input with no conditions but keys.
    fn keyed(&self, input: Lifted) -> Result<Lifted> {
        if input.others.is_empty() { Ok(input) } else { Ok(self.joined(input, JoinType::Inner)?.0) }
    }

    /// A step's expressions without outer references but under their old names, and the input that they need.
    fn localised(&self, input: Lifted, exprs: Vec<Expr>) -> Result<(Lifted, Vec<Expr>)> {
        if !exprs.iter().any(|expr| self.refers(expr)) {
            return Ok((input, exprs));
        }
        let (input, domain) = self.joined(input, JoinType::Inner)?;
        let local =
            |expr: Expr| if self.refers(&expr) { renamed(expr, |expr| domain.localise(expr)) } else { Ok(expr) };
        Ok((input, exprs.into_iter().map(local).collect::<Result<_>>()?))
    }

    fn filter(&self, mut input: Lifted, predicate: Expr) -> Result<Lifted> {
        let (lifted, own): (Vec<_>, _) =
            split_conjunction_owned(predicate).into_iter().partition(|term| self.refers(term));
        let mut carried = Vec::new();
        let mut carry = |expr| {
            let (named, column) = self.namer.named("key", expr);
            carried.push(named);
            column
        };
        let splits = |inner: &Expr, outer: &Expr| !self.refers(inner) && !outer.any_column_refs();
        for condition in lifted {
            match condition {
                Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if splits(&left, &right) => {
                    input.keys.push((carry(*left), *right));
                }
                Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if splits(&right, &left) => {
                    input.keys.push((carry(*right), *left));
                }
                other => {
                    let carried = other.transform_up(|expr| match expr {
                        Expr::Column(_) => Ok(Transformed::yes(carry(expr))),
                        _ => Ok(Transformed::no(expr)),
                    });
                    input.others.push(carried?.data);
                }
            }
        }
        input.then(|plan| steps::extend(steps::filter(plan, own)?, carried))
    }

    /// Has no row for an outer row whose subquery has none.
    pub fn groups(&self, step: Aggregate) -> Result<Lifted> {
        if matches!(step.group_expr[..], [Expr::GroupingSet(_)]) {
            fail!(NOT_SUPPORTED, "a query with grouping sets cannot refer to a query around it");
        }
        let count = step.group_expr.len();
        let (input, mut groups) =
            self.localised(self.input(step.input)?, [step.group_expr, step.aggr_expr].concat())?;
        let (input, aggregates) = (self.keyed(input)?, groups.split_off(count));
        groups.extend(input.key_columns());
        input.then(|plan| steps::aggregate(plan, groups, aggregates))
    }

    /// An aggregate without `GROUP BY` has a row even for no input.
    fn one_group(&self, step: Aggregate) -> Result<Lifted> {
        let results = step.schema.columns().into_iter().zip(&step.aggr_expr);
        let results = results.map(|(column, call)| renamed(Expr::Column(column), |result| Ok(or_zero(result, call))));
        let mut results = results.collect::<Result<Vec<_>>>()?;
        let (all, _) = self.joined(self.groups(step)?, JoinType::Left)?;
        results.extend(all.key_columns());
        all.then(|plan| steps::project(plan, results))
    }

    fn window(&self, step: Window) -> Result<Lifted> {
        let (input, functions) = self.localised(self.input(step.input)?, step.window_expr)?;
        let input = self.keyed(input)?;
        let partitioned = |function: Expr| match function.unalias() {
            Expr::WindowFunction(mut call) => {
                call.params.partition_by.extend(input.key_columns());
                Ok(Expr::WindowFunction(call))
            }
            other => Ok(other),
        };
        let functions = functions.into_iter().map(|function| renamed(function, partitioned)).collect::<Result<_>>()?;
        input.then(|plan| steps::window(plan, functions))
    }

    fn limit(&self, step: Limit) -> Result<Lifted> {
        let slice = slice(&step)?;
        let (input, order) = match Arc::unwrap_or_clone(step.input) {
            LogicalPlan::Sort(sort) => (self.input(sort.input)?, sort.expr),
            unsorted => (self.lift(unsorted)?, vec![]),
        };
        let input = self.keyed(input)?;
        let keys = input.key_columns();
        input.then(|plan| slice.of(plan, &keys, &order, self.namer))
    }

    fn join(&self, step: Join) -> Result<Lifted> {
        let (mut left, mut right, mut kind) = (self.input(step.left)?, self.input(step.right)?, step.join_type);
        if kind == JoinType::Right {
            (left, right, kind) = (right, left, JoinType::Left);
        }
        match kind {
            JoinType::Inner => {
                let plan = steps::join(left.plan, right.plan, kind, vec![])?;
                let both = Lifted {
                    plan,
                    keys: [left.keys, right.keys].concat(),
                    others: [left.others, right.others].concat(),
                };
                step.filter.into_iter().try_fold(both, |both, on| self.filter(both, on))
            }
            JoinType::Full => fail!(NOT_SUPPORTED, "a FULL JOIN cannot refer to a query around it"),
            _ => {
                let (left, on) = self.localised(left, right.conditions().chain(step.filter).collect())?;
                left.then(|plan| steps::join(plan, right.plan, kind, on.into_iter().map(Expr::unalias).collect()))
            }
        }
    }

    fn union(&self, step: Union) -> Result<Lifted> {
        let names: Vec<_> = self.columns.iter().map(|_| self.namer.fresh("key")).collect();
        let (mut inputs, mut keys) = (Vec::new(), Vec::new());
        for input in step.inputs {
            let mut columns = steps::columns(&input);
            let (input, _) = self.joined(self.input(input)?, JoinType::Inner)?;
            columns.extend(input.key_columns().into_iter().zip(&names).map(|(key, name)| key.alias(name)));
            inputs.push(steps::project(input.plan, columns)?);
            keys = input.keys;
        }
        let keys = names.into_iter().zip(keys).map(|(name, key)| (Column::new_unqualified(name).into(), key.1));
        Ok(Lifted { plan: steps::union(inputs)?, keys: keys.collect(), others: vec![] })
    }
}

fn slice(step: &Limit) -> Result<Slice> {
    let (SkipType::Literal(skip), FetchType::Literal(count)) = (step.get_skip_type()?, step.get_fetch_type()?) else {
        fail!(INTERNAL, "a limit is not a number");
    };
    Ok(Slice { skip: skip as u64, count: count.map(|count| count as u64), with_ties: false })
}
