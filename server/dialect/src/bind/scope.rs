//! The columns that a query gives and those that it can see, and finding one by its name.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::datatypes;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{self, TableReference};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, LogicalPlan};
use keyway_protocol::{Column, fold};
use sqlparser::ast::{self, Ident};

use super::Binder;
use crate::error::{Result, fail, failure, nearest};
use crate::steps::{self, Namer};
use crate::typing::Typed;

#[derive(Clone)]
pub struct Field {
    pub label: String,
    /// The label in the form that names are compared in.
    pub name: String,
    pub value: Typed,
    /// The terms that a use of the column adds, if the optimizer writes its definition out.
    pub weight: usize,
    /// And how much deeper it makes an expression.
    pub height: usize,
    /// Whether `*` passes it over.
    pub is_hidden: bool,
}

impl Field {
    pub fn new(label: &str, value: Typed) -> Self {
        Field { label: label.into(), name: fold(label), value, weight: 1, height: 0, is_hidden: false }
    }

    pub fn of_table(qualifier: Option<TableReference>, column: &Column) -> Self {
        let expr = Expr::Column(common::Column::new(qualifier, fold(&column.name)));
        Field::new(&column.name, Typed { width: column.width, ..Typed::new(expr, column.ty) })
    }

    pub fn with_expr(self, expr: Expr) -> Self {
        Field { value: Typed { expr, untyped: false, ..self.value }, ..self }
    }
}

/// A query's result.
#[derive(Clone)]
pub struct Rows {
    /// May have more columns than the fields name.
    pub plan: LogicalPlan,
    /// Each is a column of the plan or else untyped, and then a constant.
    pub fields: Vec<Field>,
    /// The order that the rows are to have. The plan is sorted only under a `Limit`.
    pub order: Vec<Sort>,
}

impl Rows {
    pub fn new(plan: LogicalPlan, fields: Vec<Field>) -> Self {
        Rows { plan, fields, order: Vec::new() }
    }

    /// Gives fields the columns of a plan, in order.
    pub fn of(plan: LogicalPlan, fields: Vec<Field>) -> Self {
        let fields =
            fields.into_iter().zip(steps::columns(&plan)).map(|(field, column)| field.with_expr(column)).collect();
        Rows::new(plan, fields)
    }

    /// Makes what is still untyped a column of text.
    pub fn settled(mut self, namer: &Namer) -> Result<Self> {
        let mut constants = Vec::new();
        for field in self.fields.iter_mut().filter(|field| field.value.untyped) {
            let (constant, column) = namer.named(&field.name, field.value.expr.clone());
            constants.push(constant);
            *field = field.clone().with_expr(column);
        }
        Ok(Rows { plan: steps::extend(self.plan, constants)?, ..self })
    }

    /// Makes the plan's columns the fields, no more and no fewer.
    pub fn trimmed(self, namer: &Namer) -> Result<Self> {
        let exprs = projection(&self.fields, namer);
        let plan = if exprs == steps::columns(&self.plan) { self.plan } else { steps::project(self.plan, exprs)? };
        Ok(Rows::of(plan, self.fields))
    }

    /// Gives every column a fresh name, so that the rows can be used more than once in a plan.
    pub fn renamed(self, namer: &Namer) -> Result<Self> {
        let order = self.order.iter().map(|key| namer.named("order", key.expr.clone()));
        let (hidden, keys): (Vec<_>, Vec<_>) = order.unzip();
        let exprs = self.fields.iter().map(|field| namer.named(&field.name, field.value.expr.clone()).0).chain(hidden);
        let order = self.order.iter().zip(keys).map(|(key, column)| key.with_expr(column)).collect();
        Ok(Rows { order, ..Rows::of(steps::project(self.plan, exprs.collect())?, self.fields) })
    }
}

/// The fields' expressions, each with a name of its own. A column keeps its name where it first appears.
pub fn projection<'f>(fields: impl IntoIterator<Item = &'f Field>, namer: &Namer) -> Vec<Expr> {
    let mut seen = HashSet::new();
    let named = |field: &'f Field| match &field.value.expr {
        Expr::Column(column) if seen.insert(column) => field.value.expr.clone(),
        other => namer.named(&field.name, other.clone()).0,
    };
    fields.into_iter().map(named).collect()
}

/// Gives fields the labels that an alias lists.
pub fn relabel(fields: &mut [Field], alias: &ast::TableAlias) -> Result<()> {
    if alias.columns.len() > fields.len() {
        let (name, count) = (&alias.name.value, fields.len());
        return Err(failure!(INVALID_REFERENCE, "\"{name}\" has only {count} columns to name").at(alias.name.span));
    }
    super::refuse(&[(
        alias.at.is_some() || alias.columns.iter().any(|column| column.data_type.is_some()),
        "such an alias",
    )])?;
    for (field, column) in fields.iter_mut().zip(&alias.columns) {
        (field.label, field.name) = (column.name.value.clone(), fold(&column.name.value));
    }
    Ok(())
}

/// An item of `FROM`.
#[derive(Clone)]
pub struct Range {
    pub name: Option<String>,
    pub tablespace: Option<String>,
    pub fields: Vec<Rc<Field>>,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub ranges: Vec<Rc<Range>>,
    /// What a bare name finds and `*` gives: the ranges' fields, with those of `USING` merged.
    pub fields: Vec<Rc<Field>>,
}

impl Scope {
    pub fn of(tablespace: Option<&str>, name: Option<&str>, fields: Vec<Field>) -> Self {
        let fields: Vec<_> = fields.into_iter().map(Rc::new).collect();
        let range = Range { name: name.map(fold), tablespace: tablespace.map(fold), fields: fields.clone() };
        Scope { ranges: vec![Rc::new(range)], fields }
    }

    pub fn beside(&self, other: &Scope) -> Result<Scope> {
        for (a, b) in self.ranges.iter().flat_map(|a| other.ranges.iter().map(move |b| (a, b))) {
            let apart = a.tablespace.is_some() && b.tablespace.is_some() && a.tablespace != b.tablespace;
            if let Some(name) = a.name.as_ref().filter(|_| a.name == b.name && !apart) {
                fail!(DUPLICATE_ALIAS, "the name \"{name}\" is given to two tables; give one an alias");
            }
        }
        Ok(Scope {
            ranges: [&self.ranges[..], &other.ranges].concat(),
            fields: [&self.fields[..], &other.fields].concat(),
        })
    }

    /// The fields that a qualifier, `table` or `tablespace.table`, stands for.
    fn qualified(&self, qualifier: &[Ident]) -> Result<Option<&[Rc<Field>]>> {
        let (tablespace, name) = match qualifier {
            [] => return Ok(Some(&self.fields)),
            [name] => (None, fold(&name.value)),
            [tablespace, name] => (Some(fold(&tablespace.value)), fold(&name.value)),
            _ => fail!(SYNTAX, "a column's name has too many parts"),
        };
        let fits = |range: &&Rc<Range>| {
            range.name.as_ref() == Some(&name) && (tablespace.is_none() || range.tablespace == tablespace)
        };
        let mut ranges = self.ranges.iter().filter(fits);
        match (ranges.next(), ranges.next()) {
            (_, Some(_)) => fail!(AMBIGUOUS_ALIAS, "the table name \"{name}\" is ambiguous"),
            (range, None) => Ok(range.map(|range| &range.fields[..])),
        }
    }

    /// The field as a subquery refers to it.
    fn seen_from_within(&self, field: &Field) -> Result<Field> {
        let reference = field.value.expr.clone().transform_up(|expr| {
            let source = self.ranges.iter().flat_map(|range| &range.fields).find(|field| field.value.expr == expr);
            Ok(match (source, expr) {
                (Some(source), Expr::Column(column)) => {
                    let arrow = datatypes::Field::new(&column.name, source.value.ty.to_arrow(), true);
                    Transformed::yes(Expr::OuterReferenceColumn(Arc::new(arrow), column))
                }
                (_, other) => Transformed::no(other),
            })
        });
        Ok(field.clone().with_expr(reference?.data))
    }
}

/// The one field of a name, if there is one.
pub fn find<'f>(fields: &'f [Rc<Field>], name: &Ident) -> Result<Option<&'f Rc<Field>>> {
    let folded = fold(&name.value);
    let mut found = fields.iter().filter(|field| field.name == folded);
    match (found.next(), found.next()) {
        (_, Some(_)) => {
            Err(failure!(AMBIGUOUS_COLUMN, "the column name \"{}\" is ambiguous", name.value).at(name.span))
        }
        (field, None) => Ok(field),
    }
}

impl Binder<'_> {
    /// The field that a name stands for, and the depth of its scope. Only a bare name may stand for none.
    pub(super) fn lookup(&self, qualifier: &[Ident], name: &Ident) -> Result<Option<(Field, usize)>> {
        for (depth, scope) in self.around.scopes.iter().enumerate().rev() {
            let Some(fields) = scope.qualified(qualifier)? else { continue };
            match find(fields, name)? {
                Some(field) => return Ok(Some((self.seen_here(field, depth)?, depth))),
                None if qualifier.is_empty() => {}
                None => return Err(unknown_column(name, fields)),
            }
        }
        qualifier.last().map_or(Ok(None), |table| Err(self.unknown_range(table)))
    }

    pub(super) fn column(&mut self, qualifier: &[Ident], name: &Ident) -> Result<Typed> {
        let Some((field, depth)) = self.lookup(qualifier, name)? else {
            if self.settings.quoted_strings && name.quote_style == Some('"') && self.around.views.is_empty() {
                return Ok(Typed::literal(&name.value.as_str().into()));
            }
            if self.around.scopes.iter().any(|scope| matches!(scope.qualified(std::slice::from_ref(name)), Ok(Some(_))))
            {
                fail!(NOT_SUPPORTED, "a table's whole row cannot be used as a value");
            }
            return Err(unknown_column(name, self.around.scopes.iter().flat_map(|scope| &scope.fields)));
        };
        self.named_depths.push(depth);
        self.typing.spend(field.weight - 1)?;
        self.reach(field.height)?;
        let mut value = field.value;
        if let Expr::Column(column) = &mut value.expr {
            column.spans_mut().add_span(super::clauses::span(qualifier.first().unwrap_or(name).span));
        }
        Ok(value)
    }

    /// The fields that `*` or `table.*` stands for.
    pub(super) fn wildcard(&self, qualifier: &[Ident]) -> Result<Vec<Field>> {
        for (depth, scope) in self.around.scopes.iter().enumerate().rev() {
            if let Some(fields) = scope.qualified(qualifier)? {
                self.typing.spend(fields.len())?;
                let shown = fields.iter().filter(|field| !field.is_hidden);
                return shown.map(|field| self.seen_here(field, depth)).collect();
            }
        }
        qualifier.last().map_or(Ok(vec![]), |table| Err(self.unknown_range(table)))
    }

    fn seen_here(&self, field: &Field, depth: usize) -> Result<Field> {
        if depth + 1 == self.around.scopes.len() {
            Ok(field.clone())
        } else {
            self.around.scopes[depth].seen_from_within(field)
        }
    }

    fn unknown_range(&self, name: &Ident) -> crate::error::Failure {
        let ranges = self.around.scopes.iter().flat_map(|scope| &scope.ranges);
        let hint = nearest(&name.value, ranges.filter_map(|range| range.name.as_ref()));
        failure!(UNKNOWN_TABLE, "there is no table \"{}\" in FROM{hint}", name.value).at(name.span)
    }
}

pub fn unknown_column<'f>(name: &Ident, fields: impl IntoIterator<Item = &'f Rc<Field>>) -> crate::error::Failure {
    let hint = nearest(&name.value, fields.into_iter().map(|field| &field.label));
    failure!(UNKNOWN_COLUMN, "there is no column \"{}\"{hint}", name.value).at(name.span)
}

/// The parts of a dotted name.
pub fn parts(name: &ast::ObjectName) -> Result<Vec<Ident>> {
    let part =
        |part: &ast::ObjectNamePart| part.as_ident().cloned().ok_or_else(|| failure!(SYNTAX, "a name is expected"));
    name.0.iter().map(part).collect()
}
