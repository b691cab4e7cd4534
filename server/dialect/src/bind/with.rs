//! `WITH`. A CTE is planned once, and its plan is copied to each place that names it.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::TableReference;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{JoinType, LogicalPlan, LogicalPlanBuilder, RecursiveQuery};
use keyway_protocol::{MAX_PRECISION, Type, fold};
use sqlparser::ast::{self, SetExpr, SetOperator};

use super::scope::{Field, Rows, relabel};
use super::set::keeps_all;
use super::{Binder, refuse};
use crate::error::{Result, fail};
use crate::functions::arithmetic::FREE_SCALE;
use crate::functions::convert::decimal;
use crate::steady::steady;
use crate::steps;
use crate::typing::{Typed, common, groupable};

#[derive(Default)]
pub struct Cte {
    name: String,
    /// `None` while `WITH RECURSIVE` has declared the name and not yet reached its query.
    rows: Option<Rows>,
    /// The terms that each use adds to the statement.
    cost: usize,
    random: bool,
    uses: usize,
}

impl Binder<'_> {
    /// Defines the CTEs of a query.
    pub(super) fn with(&mut self, query: &ast::Query) -> Result<()> {
        let Some(with) = &query.with else { return Ok(()) };
        let mut mentions = HashMap::<String, usize>::new();
        _ = ast::visit_relations(query, |name| {
            *mentions.entry(name.0[0].as_ident().map_or_else(String::new, |name| fold(&name.value))).or_default() += 1;
            ControlFlow::<()>::Continue(())
        });

        let first = self.around.ctes.len();
        let names: Vec<_> = with.cte_tables.iter().map(|cte| fold(&cte.alias.name.value)).collect();
        self.typing.spend(names.len() * super::RELATION_COST / 2)?;
        if let Some((_, name)) = names.iter().enumerate().find(|(index, name)| names[..*index].contains(name)) {
            fail!(DUPLICATE_ALIAS, "WITH defines \"{name}\" twice");
        } else if with.recursive {
            self.around.ctes.extend(names.iter().map(|name| Cte { name: name.clone(), ..Cte::default() }));
        }
        for (index, (cte, name)) in with.cte_tables.iter().zip(names).enumerate() {
            refuse(&[(cte.from.is_some(), "this form of WITH")])?;
            let (spent, random_calls) = (self.typing.spend(0)?, self.random_calls);
            let rows = if with.recursive { self.recursive(cte, first + index) } else { self.query(&cte.query) };
            let mut rows = rows.map_err(|failure| failure.at(cte.alias.name.span))?;
            relabel(&mut rows.fields, &cte.alias)?;
            if mentions.get(&name) > Some(&1) {
                rows.plan = steady(rows.plan)?;
            }
            let (cost, random) = (self.typing.spend(0)? - spent, self.random_calls > random_calls);
            let cte = Cte { name, rows: Some(rows), cost, random, uses: 0 };
            match self.around.ctes.get_mut(first + index) {
                Some(declared) => *declared = cte,
                None => self.around.ctes.push(cte),
            }
        }
        Ok(())
    }

    /// The rows of the CTE of this name, if there is one.
    pub(super) fn cte(&mut self, name: &str) -> Result<Option<Rows>> {
        let name = fold(name);
        let Some(cte) = self.around.ctes.iter_mut().rfind(|cte| cte.name == name) else { return Ok(None) };
        let Some(rows) = &cte.rows else {
            fail!(
                NOT_SUPPORTED,
                "\"{name}\" must be defined before this, or have the form: first rows UNION further rows"
            );
        };
        cte.uses += 1;
        if cte.uses > 1 && cte.random {
            fail!(NOT_SUPPORTED, "\"{name}\" has random values, and so can be used only once");
        } else if cte.uses > 1 {
            self.typing.spend(cte.cost)?;
        }
        self.random_calls += usize::from(cte.random);
        rows.clone().renamed(&self.namer).map(Some)
    }

    /// A CTE of `WITH RECURSIVE`, which is declared at `index` and need not name itself.
    fn recursive(&mut self, cte: &ast::Cte, index: usize) -> Result<Rows> {
        let query = cte.query.as_ref();
        let plain = query.with.is_none() && query.order_by.is_none() && !super::query::is_sliced(query);
        let (SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right }, true) =
            (query.body.as_ref(), plain)
        else {
            return self.query(query);
        };
        let (all, mut first) = (keeps_all(*set_quantifier)?, self.body(left)?);
        relabel(&mut first.fields, &cte.alias)?;
        let mut types: Vec<_> = first.fields.iter().map(|field| roomy(field.value.ty)).collect();
        loop {
            let name = self.namer.fresh(&cte.alias.name.value);
            let names: Vec<_> = first.fields.iter().map(|field| self.namer.fresh(&field.name)).collect();
            let work = work_table(&name, &names, &types, &first.fields)?;
            let declared = &mut self.around.ctes[index];
            (declared.rows, declared.uses) = (Some(work.clone()), 0);
            let next = self.body(right)?;
            if self.around.ctes[index].uses == 0 {
                return self.combine(first, SetOperator::Union, all, next);
            }
            check_recursion(&next.plan, &name, self.around.ctes[index].uses)?;
            let needed = needed_types(&types, &next.fields)?;
            if needed != std::mem::replace(&mut types, needed.clone()) {
                continue;
            } else if !all {
                work.fields.iter().try_for_each(|field| groupable(&field.value))?;
            }
            let [first, next] = [first, next].map(|rows| {
                let columns = rows.fields.into_iter().zip(&types).zip(&names);
                let exprs =
                    columns.map(|((field, ty), name)| Ok(self.typing.convert(field.value, *ty)?.expr.alias(name)));
                steps::project(rows.plan, exprs.collect::<Result<_>>()?).map(Arc::new)
            });
            let plan = LogicalPlan::RecursiveQuery(RecursiveQuery::try_new(name, first?, next?, !all)?);
            return Ok(Rows::of(plan, work.fields));
        }
    }
}

/// A decimal may grow with each round.
fn roomy(ty: Type) -> Type {
    if let Type::Decimal { scale, .. } = ty { decimal(MAX_PRECISION, scale) } else { ty }
}

/// The types that hold a further round's rows. Only a decimal's scale may change, and that once.
fn needed_types(types: &[Type], next: &[Field]) -> Result<Vec<Type>> {
    if types.len() != next.len() {
        fail!(SYNTAX, "the rows of UNION must have the same number of columns");
    }
    let needed = |(&ty, field): (&Type, &Field)| match (ty, field.value.ty.digits()) {
        (Type::Decimal { scale, .. }, Some((_, places))) => {
            Ok(if places > scale { decimal(MAX_PRECISION, scale.max(FREE_SCALE)) } else { ty })
        }
        _ if field.value.untyped || common(ty, field.value.ty) == Some(ty) => Ok(ty),
        _ => fail!(
            TYPE_MISMATCH,
            "a recursive query's column begins as {} but goes on as {}",
            ty.name(),
            field.value.ty.name()
        ),
    };
    types.iter().zip(next).map(needed).collect()
}

/// The rows of the last round.
fn work_table(name: &str, names: &[String], types: &[Type], fields: &[Field]) -> Result<Rows> {
    let columns =
        names.iter().zip(types).map(|(name, ty)| datafusion::arrow::datatypes::Field::new(name, ty.to_arrow(), true));
    let table = CteWorkTable::new(name, Arc::new(Schema::new(columns.collect::<Vec<_>>())));
    let scan =
        LogicalPlanBuilder::scan(TableReference::bare(name), provider_as_source(Arc::new(table)), None)?.build()?;
    let fields =
        fields.iter().zip(types).map(|(field, ty)| Field::new(&field.label, Typed::new(Default::default(), *ty)));
    Ok(Rows::of(scan, fields.collect()))
}

/// Each round must see the last one's rows once, and as rows: not counted, limited or missed by an outer join.
fn check_recursion(plan: &LogicalPlan, name: &str, uses: usize) -> Result<()> {
    let reads = |plan: &LogicalPlan| {
        plan.exists(|step| Ok(matches!(step, LogicalPlan::TableScan(scan) if scan.table_name.table() == name)))
    };
    let misused = plan.exists(|step| match step {
        LogicalPlan::Aggregate(aggregate) if !aggregate.aggr_expr.is_empty() => reads(step),
        LogicalPlan::Join(join) => Ok(match join.join_type {
            JoinType::Inner => false,
            JoinType::Right => reads(&join.left)?,
            JoinType::Full => reads(step)?,
            _ => reads(&join.right)?,
        }),
        _ => Ok(false),
    })?;
    if misused || uses > 1 {
        fail!(
            INVALID_RECURSION,
            "a recursive query must name itself once, and not in a subquery, an aggregate or an outer join"
        );
    }
    // DataFusion has one table for the rounds of all the recursive queries in a plan's branch.
    refuse(&[(
        plan.exists(|step| Ok(matches!(step, LogicalPlan::RecursiveQuery(_))))?,
        "a recursive query within another's rounds",
    )])
}
