//! The defaults of a table that `CREATE TABLE` made. They are worked out here, so they mean the same at every source.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast;
use keyway_catalog::definition::find_column;
use keyway_dialect::{NoNames, RowBinder, Watch};
use keyway_protocol::{Result, SqlState, Value, same_name};
use keyway_routing::parse_expression;

use super::Prepared;
use super::held::Held;
use crate::live::{LiveTable, Row};
use crate::scope::Scope;

#[derive(Default)]
pub(super) struct Defaults {
    /// Each a column's place and its default, with the value of one that is only a literal.
    all: Vec<(usize, ast::Expr, Option<Value<'static>>)>,
    /// The column that is `GENERATED ALWAYS`.
    reserved: Option<(usize, String)>,
}

/// Fills some rows, which all get the same time.
pub(super) struct Filler<'a> {
    scope: &'a Scope,
    prepared: &'a Prepared,
    binder: Option<RowBinder<'a>>,
}

impl Defaults {
    pub fn of(scope: &Scope, table: &LiveTable, watch: &Arc<Watch>) -> Result<Defaults> {
        let own = scope.epoch.local(&table.tablespace).and_then(|tablespace| tablespace.own.as_ref());
        let found = own.and_then(|own| own.live.iter().find(|it| same_name(&it.name, &table.shape.name)));
        let Some(created) = found.and_then(|found| found.created.as_ref()) else { return Ok(Defaults::default()) };
        let (columns, mut all) = (table.columns(false), Vec::new());
        for (name, sql) in &created.defaults {
            let (Ok(place), expr) = (find_column(name, columns), parse_expression(sql)?) else { continue };
            let constant =
                || RowBinder::new(&NoNames, &[], &scope.planner.settings)?.constant(&expr, &columns[place], watch);
            let value = matches!(expr, ast::Expr::Value(_)).then(constant).transpose()?;
            all.push((place, expr, value));
        }
        let reserved = created.generated.clone().filter(|_| created.always);
        Ok(Defaults { all, reserved: reserved.and_then(|name| Some((find_column(&name, columns).ok()?, name))) })
    }

    /// What a column is set to, given a value or `DEFAULT`. `None` leaves it to the source.
    pub fn assigned<'a>(&'a self, place: usize, given: Option<&'a ast::Expr>) -> Result<Option<&'a ast::Expr>> {
        self.check(|set| set == place && given.is_some())?;
        Ok(given.or_else(|| self.all.iter().find(|default| default.0 == place).map(|default| &default.1)))
    }

    fn check(&self, is_given: impl Fn(usize) -> bool) -> Result<()> {
        match &self.reserved {
            Some((place, name)) if is_given(*place) => Err(SqlState::GENERATED_ALWAYS
                .error(format!("column {name:?} is GENERATED ALWAYS, so its only value is DEFAULT"))),
            _ => Ok(()),
        }
    }
}

impl<'a> Filler<'a> {
    pub fn new(scope: &'a Scope, prepared: &'a Prepared) -> Filler<'a> {
        Filler { scope, prepared, binder: None }
    }

    pub fn fill(&mut self, mut row: Row) -> Result<Row> {
        let Filler { scope, prepared, binder } = self;
        prepared.defaults.check(|place| row[place].is_some())?;
        let mut held = Held::default();
        for (place, expr, constant) in &prepared.defaults.all {
            let column = &prepared.columns()[*place];
            let value = match (constant, &mut *binder) {
                _ if row[*place].is_some() => continue,
                (Some(value), _) => value.clone(),
                (None, Some(binder)) => binder.constant(expr, column, &prepared.watch)?,
                (None, None) => binder.insert(RowBinder::new(&NoNames, &[], &scope.planner.settings)?).constant(
                    expr,
                    column,
                    &prepared.watch,
                )?,
            };
            held.add(prepared, [Some(&value)])?;
            row[*place] = Some(prepared.checked(*place, value)?);
        }
        Ok(row)
    }
}
