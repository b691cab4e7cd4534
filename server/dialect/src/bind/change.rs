//! The expressions of statements that change rows, and the casts by which a value enters a column.

use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::Expr;
use keyway_protocol::{Column, Result, SqlState, Type, Value, fold};
use sqlparser::ast::{self, SelectItem};

use super::scope::{Field, Rows, Scope, parts};
use super::{Binder, Clause, start};
use crate::functions::{Watch, Zone, convert, value_of, watched};
use crate::typing::{Typed, Typing};
use crate::{Names, Parameter, Planned, Relation, Settings, steps};

static OPTIONS: LazyLock<ConfigOptions> = LazyLock::new(ConfigOptions::new);

/// Binds a write's expressions. Those over a row name its columns by their folded names.
pub struct RowBinder<'a>(Binder<'a>);

/// The table that is changed, under the name by which the statement knows it.
pub struct Stand<'a> {
    pub tablespace: Option<&'a str>,
    pub name: &'a str,
    pub columns: &'a [Column],
}

/// A column's new value.
pub struct Assigned {
    /// In the column's type.
    pub expr: Expr,
    /// As it is before it is cast to that, with its type.
    pub uncast: (Expr, Type),
}

impl Assigned {
    pub fn watched(self, watch: &Arc<Watch>) -> Result<Assigned> {
        let watched = |expr| watched(expr, watch).map(|expr| expr.data).map_err(crate::error);
        Ok(Assigned { expr: watched(self.expr)?, uncast: (watched(self.uncast.0)?, self.uncast.1) })
    }
}

/// The name, in an expression, of a column of the row that an `INSERT` proposed.
pub fn excluded(column: &Column) -> String {
    format!("excluded {}", fold(&column.name))
}

impl<'a> RowBinder<'a> {
    pub fn new(names: &'a dyn Names, parameters: &'a [Parameter], settings: &'a Settings) -> Result<RowBinder<'a>> {
        Ok(RowBinder(Binder::new(names, parameters, settings, &OPTIONS)?))
    }

    /// Lets expressions name a table's columns, and in `ON CONFLICT` those of `excluded` too.
    pub fn over(mut self, table: &Stand, with_excluded: bool) -> Self {
        let fields = table.columns.iter().map(|column| Field::of_table(None, column));
        let mut scope = Scope::of(table.tablespace, Some(table.name), fields.collect());
        let proposed = |column: &Column| {
            Field::of_table(None, column)
                .with_expr(Expr::Column(datafusion::common::Column::new_unqualified(excluded(column))))
        };
        if with_excluded {
            scope.ranges.extend(Scope::of(None, Some("excluded"), table.columns.iter().map(proposed).collect()).ranges);
        }
        self.0.around.scopes.push(Rc::new(scope));
        self
    }

    /// The types that the expressions so far imply.
    pub fn parameters(&self) -> Vec<Option<Type>> {
        self.0.typing.parameters()
    }

    /// False once an expression has taken the time or a random value.
    pub fn is_repeatable(&self) -> bool {
        self.0.is_repeatable()
    }

    fn expr(&mut self, expr: &ast::Expr, clause: &'static str) -> Result<Typed> {
        let value = self.0.within(Clause::plain(clause), |binder| binder.expr(expr))?;
        match self.0.block.has_subqueries {
            true => Err(SqlState::NOT_SUPPORTED.error(format!("a subquery in {clause} is not supported"))),
            false => Ok(value),
        }
    }

    pub fn value(&mut self, expr: &ast::Expr, column: &Column) -> Result<Assigned> {
        let value = self.expr(expr, "a new value")?;
        let uncast = (value.expr.clone(), value.ty);
        Ok(Assigned {
            expr: self.0.typing.assign(value, column).map_err(|failure| failure.at(start(expr)))?.expr,
            uncast,
        })
    }

    /// Of an expression without columns.
    pub fn constant(&mut self, expr: &ast::Expr, column: &Column, watch: &Arc<Watch>) -> Result<Value<'static>> {
        Ok(value_of(self.value(expr, column)?.expr, watch)?)
    }

    pub fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        Ok(self.0.condition(expr, Clause::plain("WHERE"))?)
    }

    pub fn returning(&mut self, items: &[SelectItem]) -> Result<Vec<(Expr, Column)>> {
        let mut fields = Vec::new();
        for item in items {
            match item {
                SelectItem::UnnamedExpr(expr) => {
                    fields.push(Field::new(&self.0.label(expr), self.expr(expr, "RETURNING")?))
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    fields.push(Field::new(&alias.value, self.expr(expr, "RETURNING")?))
                }
                SelectItem::Wildcard(options) if *options == Default::default() => fields.extend(self.0.wildcard(&[])?),
                SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), options)
                    if *options == Default::default() =>
                {
                    fields.extend(self.0.wildcard(&parts(name)?)?)
                }
                _ => return Err(SqlState::SYNTAX.error("this is not a valid item of RETURNING")),
            }
        }
        let output =
            |Field { label, value, .. }| (value.expr, Column { width: value.width, ..Column::new(label, value.ty) });
        Ok(fields.into_iter().map(output).collect())
    }

    /// Plans a query whose columns are the values of the first of `columns`. `target` stands for its first table,
    /// and has a last column that no `*` gives.
    pub fn rows(self, query: &ast::Query, columns: &[Column], target: Option<Relation>) -> Result<Planned> {
        let mut binder = Binder { target, ..self.0 };
        let mut rows = binder.query(query)?;
        if rows.fields.len() > columns.len() {
            return Err(SqlState::SYNTAX.error("INSERT has more values than columns"));
        } else if !matches!(rows.plan, datafusion::logical_expr::LogicalPlan::Limit(_)) {
            rows.plan = steps::sort(rows.plan, std::mem::take(&mut rows.order));
        }
        let mut fields = Vec::new();
        for (field, column) in rows.fields.into_iter().zip(columns) {
            fields.push(Field::new(&column.name, binder.typing.assign(field.value, column)?));
        }
        Ok(binder.planned(Rows::new(rows.plan, fields))?)
    }
}

/// Casts given values as [`RowBinder::constant`] does, the usual ones without an expression.
pub struct Assigner {
    zone: Zone,
    watch: Arc<Watch>,
}

impl Assigner {
    pub fn new(settings: &Settings, watch: &Arc<Watch>) -> Result<Assigner> {
        Ok(Assigner { zone: Zone::of_session(&settings.zone)?, watch: watch.clone() })
    }

    pub fn assign(&self, value: &Value, column: &Column) -> Result<Value<'static>> {
        let fitted = |precision, scale| value.exact_number()?.round(scale).filter(|it| it.precision() <= precision);
        Ok(match (value, column.ty) {
            (Value::Null, _) => Value::Null,
            (&Value::Int(n), Type::BigInt) => Value::BigInt(n.into()),
            (&Value::Int(n), Type::SmallInt) if i16::try_from(n).is_ok() => Value::Int(n),
            (&Value::BigInt(n), Type::Int) if let Ok(n) = i32::try_from(n) => Value::Int(n),
            (_, Type::Decimal { precision, scale }) if let Some(number) = fitted(precision, scale) => number.into(),
            (Value::Text(text), Type::Date | Type::Timestamp | Type::TimestampTz | Type::Uuid | Type::Json) => {
                convert::parse(text, column.ty, self.zone)?.into_owned()
            }
            _ if value.ty() == Some(column.ty) => value.clone().into_owned(),
            _ => value_of(Typing::new(self.zone, &[]).assign(Typed::literal(value), column)?.expr, &self.watch)?,
        })
    }
}
