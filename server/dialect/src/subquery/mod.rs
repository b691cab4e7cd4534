//! Turns every subquery in an expression, and every lateral join, into plain joins.
//!
//! DataFusion's own rules take few shapes, and mistake NULLs and `OFFSET` in some of those. Here a `SELECT` is
//! flattened as soon as it is planned, so its subqueries hold none of their own: at most they hold references to
//! queries further out, which stay until those are flattened in turn.

mod domain;
mod lift;

use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::functions_aggregate::{bool_and_or, count, first_last, min_max};
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, JoinType, LogicalPlan, Subquery, lit};
use keyway_protocol::Type;

use self::lift::{Lifted, Lifter, or_zero};
use crate::error::{Result, fail};
use crate::functions::{Kernel, Routine};
use crate::steady::steady;
use crate::steps::{self, Namer, Slice};

pub fn is_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_))
}

fn has_subquery(expr: &Expr) -> bool {
    expr.exists(|expr| Ok(is_subquery(expr))).unwrap_or(true)
}

fn subquery(plan: LogicalPlan) -> Subquery {
    Subquery { subquery: Arc::new(plan), outer_ref_columns: vec![], spans: Default::default() }
}

pub fn exists(plan: LogicalPlan) -> Expr {
    Expr::Exists(datafusion::logical_expr::expr::Exists::new(subquery(plan), false))
}

/// The plan has one column.
pub fn scalar(plan: LogicalPlan) -> Expr {
    Expr::ScalarSubquery(subquery(plan))
}

/// Whether `test` holds for any row of the plan, or NULL if that is unknown. It names the plan's columns as
/// [`outer`] references, so that they are not taken for the enclosing query's.
pub fn any(test: Expr, plan: LogicalPlan) -> Result<Expr> {
    // DataFusion's planner insists on one column.
    let cover = steps::project(plan, vec![lit(ScalarValue::Boolean(None))])?;
    Ok(Expr::InSubquery(InSubquery::new(Box::new(test), subquery(cover), false)))
}

/// The plan that was given to [`any`].
fn candidates(any: &InSubquery) -> LogicalPlan {
    any.subquery.subquery.inputs()[0].clone()
}

/// Turns the columns of `schema` in an expression into references from a subquery.
pub fn outer(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let referenced = expr.transform_up(|expr| match expr {
        Expr::Column(column) if schema.has_column(&column) => {
            let field = schema.qualified_field_from_column(&column)?.1.as_ref().clone().with_nullable(true);
            Ok(Transformed::yes(Expr::OuterReferenceColumn(Arc::new(field), column)))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(referenced?.data)
}

/// The reverse of [`outer`].
fn inner(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    replace_references(expr, |column| schema.has_column(column).then(|| Expr::Column(column.clone())))
}

fn replace_references(expr: Expr, replacement: impl Fn(&Column) -> Option<Expr>) -> Result<Expr> {
    let replaced = expr.transform_up(|expr| {
        let new = if let Expr::OuterReferenceColumn(_, column) = &expr { replacement(column) } else { None };
        Ok(new.map_or(Transformed::no(expr), Transformed::yes))
    });
    Ok(replaced?.data)
}

/// The columns of `schema` that a plan refers to from within.
pub fn references(plan: &LogicalPlan, schema: &DFSchema) -> Result<Vec<Column>> {
    let mut found = Vec::new();
    plan.apply(|step| {
        step.apply_expressions(|expr| {
            expr.apply(|expr| {
                if let Expr::OuterReferenceColumn(_, column) = expr
                    && schema.has_column(column)
                    && !found.contains(column)
                {
                    found.push(column.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    Ok(found)
}

/// Flattens the subqueries of a `SELECT`'s clauses.
pub fn flatten(plan: LogicalPlan, namer: &Namer) -> Result<LogicalPlan> {
    Ok(plan.transform_up(|step| Ok(flatten_step(step, namer)?))?.data)
}

fn flatten_step(step: LogicalPlan, namer: &Namer) -> Result<Transformed<LogicalPlan>> {
    let found =
        |expr: &Expr| Ok(if has_subquery(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    if step.apply_expressions(found)? != TreeNodeRecursion::Stop {
        return Ok(Transformed::no(step));
    }
    let (input, columns) = (step.inputs()[0].clone(), steps::columns(&step));
    let flat = match step {
        LogicalPlan::Filter(filter) => self::filter(input, filter.predicate, namer)?,
        _ => {
            let mut rows = Joined::new(input, namer);
            // A window function's name spells out its order and its partition.
            let replace = |expr| match step {
                LogicalPlan::Window(_) => steps::renamed(expr, |expr| rows.replace(expr)),
                _ => rows.replace(expr),
            };
            let exprs = step.expressions().into_iter().map(replace).collect::<Result<_>>()?;
            step.with_new_exprs(exprs, vec![rows.plan])?
        }
    };
    Ok(Transformed::yes(if flat.schema().fields().len() == columns.len() {
        flat
    } else {
        steps::project(flat, columns)?
    }))
}

fn filter(input: LogicalPlan, predicate: Expr, namer: &Namer) -> Result<LogicalPlan> {
    let (nested, plain): (Vec<_>, _) = split_conjunction_owned(predicate).into_iter().partition(has_subquery);
    let mut rows = Joined::new(steps::filter(input, plain)?, namer);
    for condition in nested {
        rows.keep(condition, true)?;
    }
    Ok(rows.plan)
}

/// A join whose right side may refer to its left, and whose condition may hold subqueries.
pub fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    on: Option<Expr>,
    namer: &Namer,
) -> Result<LogicalPlan> {
    let (mut left, mut right) = (Joined::new(left, namer), Joined::new(right, namer));
    let on = match on {
        Some(on) if has_subquery(&on) && kind == JoinType::Inner => {
            return filter(join(left.plan, right.plan, kind, None, namer)?, on, namer);
        }
        Some(on) if has_subquery(&on) => {
            let replaced = on.transform_up(|expr| {
                Ok(match is_subquery(&expr) {
                    false => Transformed::no(expr),
                    true if !left.is_read_by(&expr)? => Transformed::yes(right.replace(expr)?),
                    true if !right.is_read_by(&expr)? => Transformed::yes(left.replace(expr)?),
                    true => fail!(NOT_SUPPORTED, "a subquery in an outer join's ON may refer to only one of its sides"),
                })
            });
            Some(replaced?.data)
        }
        on => on,
    };
    let lifted = left.lift(right.plan)?;
    if lifted.is_correlated() && !matches!(kind, JoinType::Inner | JoinType::Left) {
        fail!(INVALID_REFERENCE, "the right side of a RIGHT or FULL JOIN cannot refer to the left");
    }
    left.join(lifted, kind, on).map(|()| left.plan)
}

/// The value of a subquery such as `(SELECT 5)`, which as a constant can choose a key.
fn only_value(rows: &LogicalPlan) -> Option<Expr> {
    let LogicalPlan::Projection(select) = rows else { return None };
    let value = select.expr[0].clone().unalias();
    let one_row = matches!(select.input.as_ref(), LogicalPlan::EmptyRelation(input) if input.produce_one_row);
    (one_row && matches!(value, Expr::Literal(..) | Expr::Placeholder(_))).then_some(value)
}

/// A query's rows, with the results of some of its subqueries joined to them.
struct Joined<'a> {
    plan: LogicalPlan,
    /// The rows before any of those joins.
    base: LogicalPlan,
    /// Whether a subquery has taken a copy of the rows' plan, which must then give the same rows as the copy.
    copied: Cell<bool>,
    namer: &'a Namer,
}

impl<'a> Joined<'a> {
    fn new(plan: LogicalPlan, namer: &'a Namer) -> Self {
        Joined { base: plan.clone(), plan, copied: Cell::new(false), namer }
    }

    fn is_read_by(&self, expr: &Expr) -> Result<bool> {
        let (Expr::ScalarSubquery(query)
        | Expr::Exists(datafusion::logical_expr::expr::Exists { subquery: query, .. })
        | Expr::InSubquery(InSubquery { subquery: query, .. })) = expr
        else {
            return Ok(false);
        };
        let schema = self.plan.schema();
        Ok(expr.column_refs().iter().any(|column| schema.has_column(column))
            || !references(&query.subquery, schema)?.is_empty())
    }

    fn lifter(&self, plan: &LogicalPlan) -> Result<Lifter<'_>> {
        let columns = references(plan, self.plan.schema())?;
        let in_base = columns.iter().all(|column| self.base.schema().has_column(column));
        Ok(Lifter {
            outer: if in_base { &self.base } else { &self.plan },
            columns,
            namer: self.namer,
            copied: &self.copied,
        })
    }

    fn lift(&self, plan: LogicalPlan) -> Result<Lifted> {
        self.lifter(&plan)?.lift(plan)
    }

    fn join(&mut self, lifted: Lifted, kind: JoinType, on: Option<Expr>) -> Result<()> {
        let conditions = lifted.conditions().map(|condition| inner(condition, self.plan.schema())).chain(on.map(Ok));
        let conditions = conditions.collect::<Result<_>>()?;
        let rows = std::mem::take(&mut self.plan);
        self.plan = steps::join(if self.copied.take() { steady(rows)? } else { rows }, lifted.plan, kind, conditions)?;
        Ok(())
    }

    /// Keeps the rows for which a condition is `wanted`.
    fn keep(&mut self, condition: Expr, wanted: bool) -> Result<()> {
        let kind = if wanted { JoinType::LeftSemi } else { JoinType::LeftAnti };
        let rest = match condition {
            Expr::Alias(alias) => return self.keep(*alias.expr, wanted),
            Expr::Not(negated) => return self.keep(*negated, !wanted),
            Expr::Exists(query) if !references(&query.subquery.subquery, self.plan.schema())?.is_empty() => {
                return self.join(self.lift(Arc::unwrap_or_clone(query.subquery.subquery))?, kind, None);
            }
            Expr::InSubquery(any) => {
                let (rows, test) = (candidates(&any), self.replace(*any.expr)?);
                self.join(self.lift(self.passing(test.clone(), rows.clone())?)?, kind, None)?;
                if wanted { None } else { self.unknown(test, rows)?.map(|unknown| !unknown) }
            }
            other => Some(self.replace(other)?).map(|value| if wanted { value } else { !value }),
        };
        self.plan = steps::filter(std::mem::take(&mut self.plan), Vec::from_iter(rest))?;
        Ok(())
    }

    /// Joins an expression's subqueries, and puts their results in their places.
    fn replace(&mut self, expr: Expr) -> Result<Expr> {
        let replaced = expr.transform_up(|expr| {
            Ok(Transformed::yes(match expr {
                Expr::ScalarSubquery(query) => self.scalar(Arc::unwrap_or_clone(query.subquery))?,
                Expr::Exists(query) => self.exists(Arc::unwrap_or_clone(query.subquery.subquery))?,
                Expr::InSubquery(any) => {
                    let rows = candidates(&any);
                    let found = self.exists(self.passing(*any.expr.clone(), rows.clone())?)?;
                    match self.unknown(*any.expr, rows)? {
                        Some(unknown) => found.or(unknown.and(lit(ScalarValue::Boolean(None)))),
                        None => found,
                    }
                }
                other => return Ok(Transformed::no(other)),
            }))
        });
        Ok(replaced?.data)
    }

    /// The rows of an [`any`] subquery that pass its test.
    fn passing(&self, test: Expr, rows: LogicalPlan) -> Result<LogicalPlan> {
        let test = inner(outer(test, self.plan.schema())?, rows.schema())?;
        steps::filter(rows, vec![test])
    }

    /// Whether the test of an [`any`] subquery is NULL for some row, unless it never can be.
    fn unknown(&mut self, test: Expr, rows: LogicalPlan) -> Result<Option<Expr>> {
        let resolved = inner(test.clone(), rows.schema())?;
        if !resolved.nullable(&self.plan.schema().join(rows.schema())?)? {
            return Ok(None);
        }
        let Some(BinaryExpr { left, right, .. }) = (match resolved {
            Expr::BinaryExpr(comparison) if comparison.op.negate().is_some() => Some(comparison),
            _ => None,
        }) else {
            return self.exists(self.passing(test.is_null(), rows)?).map(Some);
        };
        let has_null = self.summary(rows, vec![bool_and_or::bool_or(right.is_null())])?.remove(0);
        Ok(Some(has_null.clone().is_true().or(left.is_null().and(has_null.is_not_null()))))
    }

    /// Joins aggregates of each row's subquery. They are NULL, even a count, if a correlated one has no rows.
    fn summary(&mut self, rows: LogicalPlan, aggregates: Vec<Expr>) -> Result<Vec<Expr>> {
        let (aggregates, results): (Vec<_>, _) =
            aggregates.into_iter().map(|expr| self.namer.named("subquery", expr)).unzip();
        let step = steps::aggregate(rows, vec![], aggregates)?;
        let lifter = self.lifter(&step)?;
        match step {
            LogicalPlan::Aggregate(step) if !lifter.columns.is_empty() => {
                self.join(lifter.groups(step)?, JoinType::Left, None)?;
            }
            // The left side of a join is the one that is held in memory.
            _ => self.plan = steps::join(step, std::mem::take(&mut self.plan), JoinType::Inner, vec![])?,
        }
        Ok(results)
    }

    /// No more rows of an uncorrelated subquery are read than decide the result.
    fn first(&self, count: u64, rows: LogicalPlan) -> Result<LogicalPlan> {
        match references(&rows, self.plan.schema())?.is_empty() {
            true => Slice::first(count).of(rows, &[], &[], self.namer),
            false => Ok(rows),
        }
    }

    fn exists(&mut self, rows: LogicalPlan) -> Result<Expr> {
        let count = self.summary(self.first(1, rows)?, vec![count::count(lit(1i64))])?.remove(0);
        Ok(count.gt(lit(0i64)).is_true())
    }

    fn scalar(&mut self, rows: LogicalPlan) -> Result<Expr> {
        if let Some(value) = only_value(&rows) {
            return Ok(value);
        } else if let LogicalPlan::Projection(select) = &rows
            && let LogicalPlan::Aggregate(step) = select.input.as_ref()
            && step.group_expr.is_empty()
        {
            let aggregates = step.aggr_expr.iter().map(|expr| expr.clone().unalias()).collect();
            let results = self.summary(step.input.as_ref().clone(), aggregates)?;
            let value = select.expr[0].clone().unalias().transform_up(|expr| {
                let Expr::Column(column) = &expr else { return Ok(Transformed::no(expr)) };
                let index = step.schema.index_of_column(column)?;
                Ok(Transformed::yes(or_zero(results[index].clone(), &step.aggr_expr[index])))
            });
            return inner(value?.data, self.plan.schema());
        }
        let (column, arrow) = (steps::columns(&rows).remove(0), rows.schema().field(0).data_type().clone());
        let value = match arrow {
            DataType::Utf8 | DataType::Int32 | DataType::Int64 | DataType::Decimal128(..) => min_max::min(column),
            _ => first_last::first_value(column, vec![]),
        };
        let results = self.summary(self.first(2, rows)?, vec![value, count::count(lit(1i64))])?;
        Ok(Kernel::new("only_row", Type::from_arrow(&arrow).unwrap_or(Type::Text), Routine::OnlyRow).call(results))
    }
}
