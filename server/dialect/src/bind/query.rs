//! A whole query: its `WITH`, its body, and the order and the number of its rows.

use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::Sort;
use keyway_protocol::{SqlState, Value, fold};
use sqlparser::ast::{self, SetExpr};

use super::scope::{Field, Rows, Scope};
use super::{Binder, Clause, RELATION_COST, refuse, start};
use crate::error::{Failure, Result, fail, failure};
use crate::steps::Slice;
use crate::typing::sortable;

/// NULLs sort last going up, and first going down.
pub fn directed(key: Expr, item: &ast::OrderByExpr) -> Sort {
    let ascending = item.options.asc.unwrap_or(true);
    key.sort(ascending, item.options.nulls_first.unwrap_or(!ascending))
}

/// Drops the keys that an earlier one makes idle.
pub fn distinct_keys(keys: Vec<Sort>) -> Vec<Sort> {
    let mut kept: Vec<Sort> = Vec::new();
    for key in keys {
        if !kept.iter().any(|earlier| earlier.expr == key.expr) {
            kept.push(key);
        }
    }
    kept
}

pub fn is_sliced(query: &ast::Query) -> bool {
    query.limit_clause.is_some() || query.fetch.is_some()
}

fn encloses_slice(body: &SetExpr) -> bool {
    matches!(body, SetExpr::Query(inner) if is_sliced(inner) || encloses_slice(&inner.body))
}

impl Binder<'_> {
    pub(super) fn query(&mut self, query: &ast::Query) -> Result<Rows> {
        let ast::Query {
            with: _,
            body,
            order_by,
            limit_clause: _,
            fetch: _,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        let foreign =
            for_clause.is_some() || settings.is_some() || format_clause.is_some() || !pipe_operators.is_empty();
        refuse(&[
            (!locks.is_empty(), "locking rows"),
            (foreign, "a clause at the query's end"),
            // PostgreSQL merges the clauses, as if the parentheses were not there.
            (
                (order_by.is_some() || is_sliced(query)) && encloses_slice(body),
                "ORDER BY or LIMIT after a LIMIT in parentheses",
            ),
        ])?;
        let order = match order_by {
            None => &[][..],
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(items), interpolate: None }) => items,
            Some(_) => fail!(NOT_SUPPORTED, "such an ORDER BY is not supported"),
        };
        self.typing.spend(RELATION_COST / 10)?;
        let visible = self.around.ctes.len();
        let rows = self.nested(|binder| {
            binder.with(query)?;
            let rows = match body.as_ref() {
                SetExpr::Select(select) => binder.select(select, order)?,
                other => binder.body(other).and_then(|rows| binder.ordered(rows, order))?,
            };
            binder.sliced(rows, query)
        });
        self.around.ctes.truncate(visible);
        rows
    }

    pub(super) fn body(&mut self, body: &SetExpr) -> Result<Rows> {
        let rows = match body {
            SetExpr::Select(select) => self.select(select, &[]),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { .. } => self.nested(|binder| binder.set_operation(body)),
            SetExpr::Values(values) => self.values(values),
            SetExpr::Table(_) => fail!(NOT_SUPPORTED, "TABLE is not supported; use SELECT * FROM"),
            _ => fail!(READ_ONLY, "a query cannot change data"),
        }?;
        super::size::check(&rows.plan).map(|()| rows)
    }

    /// The `ORDER BY` of something other than a `SELECT`.
    fn ordered(&mut self, rows: Rows, order: &[ast::OrderByExpr]) -> Result<Rows> {
        if order.is_empty() {
            return Ok(rows);
        }
        let rows = rows.settled(&self.namer)?;
        let keys = self.in_scope(Scope::of(None, None, rows.fields.clone()).into(), |binder| {
            let key = |item: &ast::OrderByExpr| {
                let Some(index) = binder.output(&item.expr, &rows.fields, "ORDER BY")? else {
                    binder.within(Clause::plain("ORDER BY"), |binder| binder.expr(&item.expr))?;
                    return Err(
                        failure!(NOT_SUPPORTED, "this ORDER BY takes only the result's columns").at(start(&item.expr))
                    );
                };
                Ok(directed(sortable(rows.fields[index].value.clone())?, item))
            };
            order.iter().map(key).collect()
        })?;
        Ok(Rows { order: distinct_keys(keys), ..rows })
    }

    /// Which of a query's columns an item of `ORDER BY` or the like names, by its label or its position.
    pub(super) fn output(&mut self, item: &ast::Expr, fields: &[Field], clause: &'static str) -> Result<Option<usize>> {
        let found = match item {
            ast::Expr::Nested(inner) => self.output(inner, fields, clause),
            ast::Expr::Identifier(name) => {
                let name = fold(&name.value);
                let first = fields.iter().position(|field| field.name == name);
                let differs = |field: &Field| first.is_some_and(|first| field.value.expr != fields[first].value.expr);
                match fields.iter().any(|field| field.name == name && differs(field)) {
                    true => Err(failure!(AMBIGUOUS_COLUMN, "\"{name}\" is ambiguous in {clause}")),
                    false => Ok(first),
                }
            }
            ast::Expr::Value(value) => {
                let constant = self.expr(item)?;
                match self.typing.constant(&constant, "a position")? {
                    Value::Int(position) if (1..=fields.len() as i32).contains(&position) => {
                        Ok(Some(position as usize - 1))
                    }
                    Value::Int(position) => {
                        Err(failure!(INVALID_REFERENCE, "{clause} {position}: there is no such column"))
                    }
                    Value::Null if matches!(value.value, ast::Value::Placeholder(_)) => Ok(None),
                    _ => Err(failure!(SYNTAX, "a constant in {clause} must be a column's position")),
                }
            }
            _ => Ok(None),
        };
        found.map_err(|failure| failure.at(start(item)))
    }

    fn sliced(&mut self, mut rows: Rows, query: &ast::Query) -> Result<Rows> {
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(_) => fail!(NOT_SUPPORTED, "such a LIMIT is not supported; use LIMIT count OFFSET start"),
        };
        let skip = self.row_count(offset, "OFFSET", SqlState::INVALID_OFFSET)?.unwrap_or(0);
        let (count, with_ties) = match &query.fetch {
            None => (self.row_count(limit, "LIMIT", SqlState::INVALID_LIMIT)?, false),
            Some(_) if limit.is_some() => fail!(SYNTAX, "a query cannot have both LIMIT and FETCH"),
            Some(fetch) if fetch.percent => fail!(NOT_SUPPORTED, "FETCH … PERCENT is not supported"),
            Some(fetch) if fetch.with_ties && query.order_by.is_none() => fail!(SYNTAX, "WITH TIES needs ORDER BY"),
            Some(ast::Fetch { quantity: None, with_ties, .. }) => (Some(1), *with_ties),
            Some(fetch) => {
                (self.row_count(fetch.quantity.as_ref(), "FETCH", SqlState::INVALID_LIMIT)?, fetch.with_ties)
            }
        };
        if skip > 0 || count.is_some() {
            rows.plan = Slice { skip, count, with_ties }.of(rows.plan, &[], &rows.order, &self.namer)?;
        }
        Ok(rows)
    }

    fn row_count(
        &mut self,
        count: Option<&ast::Expr>,
        clause: &'static str,
        negative: SqlState,
    ) -> Result<Option<u64>> {
        let Some(written) = count else { return Ok(None) };
        let count = self.within(Clause::plain(clause), |binder| binder.expr(written))?;
        let count = self.typing.count(count, clause).and_then(|count| match count {
            Some(..0) => Err(Failure(negative.error(format!("{clause} cannot be negative")))),
            // More rows than there can be, with room for DataFusion to add two such counts.
            count => Ok(count.map(|count| (count as u64).min(1 << 56))),
        });
        count.map_err(|failure| failure.at(start(written)))
    }
}
