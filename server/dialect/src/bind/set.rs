//! `UNION`, `INTERSECT`, `EXCEPT` and `VALUES`.

use std::sync::Arc;

use datafusion::arrow::datatypes;
use datafusion::common::DFSchema;
use datafusion::functions_aggregate::min_max::{max, min};
use datafusion::logical_expr::{Expr, LogicalPlan, Union, Values, lit};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::scope::{Field, Rows, Scope};
use super::{Binder, Clause, RELATION_COST, refuse};
use crate::error::{Result, fail};
use crate::steps;
use crate::typing::{Typed, groupable};

/// Whether duplicates are kept.
pub fn keeps_all(quantifier: SetQuantifier) -> Result<bool> {
    match quantifier {
        SetQuantifier::All => Ok(true),
        SetQuantifier::None | SetQuantifier::Distinct => Ok(false),
        _ => fail!(NOT_SUPPORTED, "BY NAME is not supported"),
    }
}

/// The branches of a union that one more can join, which saves the optimizer a long chain of them. `columns` are
/// what is wanted of the union.
fn branches(plan: &LogicalPlan, columns: &[Expr], all: bool) -> Option<Vec<LogicalPlan>> {
    let union = match plan {
        LogicalPlan::Aggregate(distinct) if !all && distinct.group_expr == steps::columns(&distinct.input) => {
            &distinct.input
        }
        other => other,
    };
    let LogicalPlan::Union(Union { inputs, .. }) = union else { return None };
    let unchanged = columns.iter().cloned().map(Expr::unalias).eq(steps::columns(union));
    unchanged.then(|| inputs.iter().map(|input| input.as_ref().clone()).collect())
}

impl Binder<'_> {
    pub(super) fn set_operation(&mut self, body: &SetExpr) -> Result<Rows> {
        let SetExpr::SetOperation { left, op, set_quantifier, right } = body else { return self.body(body) };
        let (left, right) = (self.body(left)?, self.body(right)?);
        let combined = self.combine(left, *op, keeps_all(*set_quantifier)?, right);
        combined.map_err(|failure| failure.at(ast::Spanned::span(body)))
    }

    pub(super) fn combine(&mut self, left: Rows, operator: SetOperator, all: bool, right: Rows) -> Result<Rows> {
        let values = [&left, &right].map(|rows| rows.fields.iter().map(|field| field.value.clone()).collect());
        let (mut fields, exprs) = self.align(values.into(), &operator.to_string())?;
        for (field, (left, right)) in fields.iter_mut().zip(left.fields.into_iter().zip(right.fields)) {
            *field = Field {
                value: field.value.clone(),
                weight: left.weight.max(right.weight),
                height: left.height.max(right.height),
                ..left
            };
        }
        let earlier = if operator == SetOperator::Union { branches(&left.plan, &exprs[0], all) } else { None };
        let sides = [left.plan, right.plan].into_iter().zip(exprs).map(|(plan, exprs)| steps::project(plan, exprs));
        let mut sides = sides.collect::<Result<Vec<_>>>()?;
        if let Some(mut earlier) = earlier {
            let names = steps::columns(&earlier[0]).into_iter().map(|column| column.qualified_name().1);
            let renamed = steps::columns(&sides[1]).into_iter().zip(names).map(|(column, name)| column.alias(name));
            earlier.push(steps::project(sides.remove(1), renamed.collect())?);
            sides = earlier;
        }
        if (operator, all) != (SetOperator::Union, true) {
            fields.iter().try_for_each(|field| groupable(&field.value))?;
        }
        let plan = match operator {
            SetOperator::Union if all => steps::union(sides)?,
            SetOperator::Union => steps::distinct(steps::union(sides)?)?,
            SetOperator::Intersect | SetOperator::Except => self.compare_sides(sides, operator, all)?,
            SetOperator::Minus => fail!(NOT_SUPPORTED, "MINUS is not supported; use EXCEPT"),
        };
        Ok(Rows::of(plan, fields))
    }

    /// Groups the rows of both sides, and keeps the groups that have the right sides. To count duplicates, each
    /// is made distinct by its number.
    fn compare_sides(&self, sides: Vec<LogicalPlan>, operator: SetOperator, all: bool) -> Result<LogicalPlan> {
        let (number, side) = (self.namer.fresh("copy"), self.namer.fresh("side"));
        let tagged = sides.into_iter().zip([false, true]).map(|(mut plan, is_right)| {
            if all {
                let copy = steps::numbering(false, &steps::columns(&plan), &[]).alias(&number);
                plan = steps::window(plan, vec![copy])?;
            }
            steps::extend(plan, vec![lit(i32::from(is_right)).alias(&side)])
        });
        let both = steps::union(tagged.collect::<Result<_>>()?)?;
        let mut groups = steps::columns(&both);
        let side = groups.remove(groups.len() - 1);
        let (first, last) = (self.namer.named("first", min(side.clone())), self.namer.named("last", max(side)));
        let wanted = vec![first.1.eq(lit(0)), last.1.eq(lit(i32::from(operator == SetOperator::Intersect)))];
        steps::filter(steps::aggregate(both, groups, vec![first.0, last.0])?, wanted)
    }

    /// Gives each column of some rows one type and one fresh name.
    fn align(&self, rows: Vec<Vec<Typed>>, place: &str) -> Result<(Vec<Field>, Vec<Vec<Expr>>)> {
        let count = rows[0].len();
        if rows.iter().any(|row| row.len() != count) {
            fail!(SYNTAX, "the rows of {place} must have the same number of columns");
        }
        let (mut fields, mut exprs) = (Vec::new(), vec![Vec::new(); rows.len()]);
        let mut rows: Vec<_> = rows.into_iter().map(Vec::into_iter).collect();
        for index in 1..=count {
            let values = self.typing.unify(rows.iter_mut().filter_map(Iterator::next).collect(), place)?;
            let width = values.iter().try_fold(0, |width, value| Some(value.width?.max(width)));
            fields.push(Field::new(&format!("column{index}"), Typed { width, ..values[0].clone() }));
            let name = self.namer.fresh("column");
            exprs.iter_mut().zip(values).for_each(|(row, value)| row.push(value.expr.alias(&name)));
        }
        Ok((fields, exprs))
    }

    pub(super) fn values(&mut self, values: &ast::Values) -> Result<Rows> {
        refuse(&[(
            values.explicit_row || values.rows.iter().any(|row| row.content.is_empty()),
            "this form of VALUES",
        )])?;
        let outer = std::mem::take(&mut self.block);
        let rows = self.in_scope(Scope::default().into(), |binder| {
            binder.within(Clause::plain("VALUES"), |binder| {
                values.rows.iter().map(|row| binder.exprs(&row.content)).collect()
            })
        });
        self.block = outer;
        let (fields, rows) = self.align(rows?, "VALUES")?;
        let is_literal = |expr: &Expr| matches!(expr, Expr::Alias(alias) if alias.expr.as_literal().is_some());
        if rows.iter().flatten().all(is_literal) {
            let arrow = |(field, expr): (&Field, &Expr)| {
                datatypes::Field::new(expr.qualified_name().1, field.value.ty.to_arrow(), true)
            };
            let schema = DFSchema::from_unqualified_fields(
                fields.iter().zip(&rows[0]).map(arrow).collect(),
                Default::default(),
            )?;
            let values = rows.into_iter().map(|row| row.into_iter().map(Expr::unalias).collect()).collect();
            return Ok(Rows::of(LogicalPlan::Values(Values { schema: Arc::new(schema), values }), fields));
        }
        // DataFusion computes its own VALUES while it plans, before any placeholder is bound.
        self.typing.spend(rows.len() * RELATION_COST / 2)?;
        let selects =
            rows.into_iter().map(|row| crate::subquery::flatten(steps::project(steps::one_row()?, row)?, &self.namer));
        Ok(Rows::of(steps::union(selects.collect::<Result<_>>()?)?, fields))
    }
}
