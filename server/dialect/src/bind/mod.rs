//! Settles what each name and expression of a query means, and so makes its plan.
//!
//! Only what is met here is accepted: any other syntax that the parser knows is refused, not guessed at.

mod call;
mod called;
mod change;
mod clauses;
mod expr;
mod from;
mod group;
mod inline;
mod label;
mod logic;
mod query;
mod scope;
mod select;
mod series;
mod set;
mod size;
mod supplied;
mod type_name;
mod window;
mod with;

use std::collections::HashSet;
use std::rc::Rc;

use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::{Expr, LogicalPlan};
use keyway_protocol::Column;
use sqlparser::ast;

pub use self::call::{function_names, is_built_in, is_reserved};
pub use self::change::{Assigned, Assigner, RowBinder, Stand, excluded};
use self::scope::{Field, Rows, Scope};
use self::with::Cte;
use crate::error::{Result, fail};
use crate::functions::Zone;
use crate::steps::{self, Namer};
use crate::typing::{Typed, Typing};
use crate::{Names, Parameter, Planned, Settings};

/// What a table or a query costs of the statement's limit, in terms.
const RELATION_COST: usize = 1000;

/// The clause whose expressions are being bound, and what it allows.
#[derive(Clone, Copy)]
struct Clause {
    name: &'static str,
    aggregates: bool,
    windows: bool,
}

impl Clause {
    const SELECT: Clause = Clause { name: "SELECT", aggregates: true, windows: true };

    const fn plain(name: &'static str) -> Self {
        Clause { name, aggregates: false, windows: false }
    }
}

/// What belongs to the `SELECT` that is being bound.
#[derive(Default)]
struct Block {
    windows: Vec<ast::NamedWindowDefinition>,
    /// The order of its one source. SQL does not promise that it is kept, but PostgreSQL keeps it.
    source_order: Vec<Sort>,
    grouped: bool,
    has_aggregates: bool,
    has_windows: bool,
    has_subqueries: bool,
    subqueries: usize,
    /// The partition and the order of each window.
    sortings: HashSet<(Vec<Expr>, Vec<Sort>)>,
}

/// What a view hides from its own query.
#[derive(Default)]
struct Surroundings {
    /// The innermost is last.
    scopes: Vec<Rc<Scope>>,
    ctes: Vec<Cte>,
    /// The tablespace and the name of each view or function that is being expanded.
    views: Vec<(String, String)>,
}

pub struct Binder<'a> {
    names: &'a dyn Names,
    parameters: &'a [Parameter],
    settings: &'a Settings,
    options: &'a ConfigOptions,
    typing: Typing,
    namer: Namer,
    around: Surroundings,
    block: Block,
    clause: Clause,
    depth: usize,
    /// The greatest depth that the present item reaches, with the definitions of its columns written out.
    deepest: usize,
    /// The qualifiers that tables have taken.
    qualifiers: HashSet<String>,
    /// For each column that has been named, the depth of the scope that had it.
    named_depths: Vec<usize>,
    /// The label of the last scalar subquery.
    subquery_label: String,
    /// The statement's time, once it has asked for it: open, if any of its parameters is.
    now: Option<Typed>,
    random_calls: usize,
    has_supplied_rows: bool,
    /// Stands for the first table that the statement names.
    target: Option<crate::Relation>,
}

impl<'a> Binder<'a> {
    pub fn new(
        names: &'a dyn Names,
        parameters: &'a [Parameter],
        settings: &'a Settings,
        options: &'a ConfigOptions,
    ) -> Result<Self> {
        Ok(Binder {
            names,
            parameters,
            settings,
            options,
            typing: Typing::new(Zone::of_session(&settings.zone)?, parameters),
            namer: Namer::default(),
            around: Surroundings::default(),
            block: Block::default(),
            clause: Clause::plain("this expression"),
            depth: 0,
            deepest: 0,
            qualifiers: Default::default(),
            named_depths: Vec::new(),
            subquery_label: String::new(),
            now: None,
            random_calls: 0,
            has_supplied_rows: false,
            target: None,
        })
    }

    fn is_repeatable(&self) -> bool {
        self.now.is_none() && self.random_calls == 0
    }

    pub fn statement(mut self, query: &ast::Query) -> Result<Planned> {
        let rows = self.query(query)?;
        self.planned(rows)
    }

    fn planned(self, mut rows: Rows) -> Result<Planned> {
        if !matches!(rows.plan, LogicalPlan::Limit(_)) {
            rows.plan = steps::sort(rows.plan, std::mem::take(&mut rows.order));
        }
        let Rows { plan, fields, .. } = rows.trimmed(&self.namer)?;
        let column = |(field, arrow): (&Field, &datafusion::arrow::datatypes::FieldRef)| Column {
            name: field.label.clone(),
            ty: field.value.ty,
            nullable: arrow.is_nullable(),
            width: field.value.width,
        };
        let columns = fields.iter().zip(plan.schema().fields()).map(column).collect();
        let reads_clock = self.now.as_ref().is_some_and(|now| now.expr.as_literal().is_none());
        let repeatable = !self.has_supplied_rows && (self.is_repeatable() || (reads_clock && self.random_calls == 0));
        Ok(Planned { plan, columns, parameters: self.typing.parameters(), repeatable, reads_clock })
    }

    /// An expression of one row of some columns, which gives the same value at any time.
    pub fn key(mut self, expr: &ast::Expr, columns: &[Column]) -> Result<Typed> {
        let fields = columns.iter().map(|column| Field::of_table(None, column)).collect();
        self.around.scopes.push(Rc::new(Scope::of(None, None, fields)));
        let key = self.within(Clause::plain("a key or a mapping"), |binder| binder.expr(expr))?;
        if !self.is_repeatable() || self.block.has_subqueries {
            fail!(NOT_SUPPORTED, "a key or a mapping cannot depend on the time, a random value or a subquery");
        }
        Ok(key)
    }

    fn within<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.clause, clause);
        let bound = bind(self);
        self.clause = outer;
        bound
    }

    fn in_scope<T>(&mut self, scope: Rc<Scope>, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.around.scopes.push(scope);
        let bound = bind(self);
        self.around.scopes.pop();
        bound
    }

    /// Bounds the recursion, which views could take deeper than the statement's own text does.
    fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.reach(1)?;
        self.depth += 1;
        let bound = bind(self);
        self.depth -= 1;
        bound
    }

    /// Notes that the statement goes so much deeper than here.
    fn reach(&mut self, further: usize) -> Result<()> {
        const MAX_DEPTH: usize = 1000;
        if self.depth + further > MAX_DEPTH {
            fail!(TOO_COMPLEX, "the statement is nested more than {MAX_DEPTH} deep");
        }
        self.deepest = self.deepest.max(self.depth + further);
        Ok(())
    }

    fn condition(&mut self, expr: &ast::Expr, clause: Clause) -> Result<Expr> {
        let value = self.within(clause, |binder| binder.expr(expr))?;
        self.typing.condition(value, clause.name).map_err(|failure| failure.at(start(expr)))
    }
}

/// Where an expression begins. The parser's own spans take long to find, and may lack the operator of a prefix.
fn start(mut expr: &ast::Expr) -> sqlparser::tokenizer::Span {
    while let ast::Expr::BinaryOp { left, .. } = expr {
        expr = left;
    }
    ast::Spanned::span(expr)
}

/// Refuses the first of some constructs that is present.
fn refuse(constructs: &[(bool, &str)]) -> Result<()> {
    match constructs.iter().find(|(present, _)| *present) {
        Some((_, construct)) => fail!(NOT_SUPPORTED, "{construct} is not supported"),
        None => Ok(()),
    }
}
