//! A table that is called like a function: `t(x)` is the rows of `t` in which a column equals `x`.

use std::rc::Rc;

use datafusion::logical_expr::Operator;
use keyway_protocol::{fold, same_name};
use sqlparser::ast::{FunctionArg, FunctionArgExpr, Ident};

use super::scope::{Rows, Scope};
use super::{Binder, Clause, start};
use crate::error::{Result, fail, failure};
use crate::{steps, subquery};

impl Binder<'_> {
    /// `None` unless the name is of a table that takes arguments.
    pub(super) fn called(&mut self, name: &[Ident], args: &[FunctionArg], earlier: &Scope) -> Result<Option<Rows>> {
        let default = self.around.views.last().map(|view| view.0.as_str()).or(self.names.default_tablespace());
        let (tablespace, table) = match (name, default) {
            ([tablespace, table], _) => (tablespace.value.clone(), table),
            ([table], Some(tablespace)) => (tablespace.to_owned(), table),
            _ => return Ok(None),
        };
        let columns = self.names.arguments(&tablespace, &table.value);
        if columns.is_empty() {
            return Ok(None);
        }
        let takes = || format!("{} takes the arguments {}", table.value, columns.join(", "));
        let mut rows = self.named(&[Ident::new(tablespace), table.clone()], &mut None)?;
        let (mut given, mut conditions) = (Vec::new(), Vec::new());
        for (place, arg) in args.iter().enumerate() {
            let (column, expr) = match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => (columns.get(place), expr),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. } => {
                    (columns.iter().find(|column| same_name(column, &name.value)), expr)
                }
                _ => fail!(SYNTAX, "an argument of {} is a value, or name => value", table.value),
            };
            let field = column.and_then(|column| rows.fields.iter().find(|field| field.name == fold(column)));
            let field = field.ok_or_else(|| failure!(UNKNOWN_FUNCTION, "{}", takes()).at(start(expr)))?;
            if given.contains(&&field.name) {
                fail!(SYNTAX, "the argument {} is given twice", field.label);
            }
            given.push(&field.name);
            let outer = std::mem::take(&mut self.block);
            let value = self.in_scope(Rc::new(earlier.clone()), |binder| {
                binder.in_scope(Rc::default(), |binder| binder.within(Clause::plain("an argument"), |it| it.expr(expr)))
            });
            self.block = outer;
            conditions.push(self.typing.compare(field.value.clone(), Operator::Eq, value?)?);
        }
        rows.plan = subquery::flatten(steps::filter(rows.plan, conditions)?, &self.namer)?;
        Ok(Some(rows))
    }
}
