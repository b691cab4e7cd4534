//! Functions in `FROM` whose rows the caller supplies, as it does those of tables.

use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlanBuilder;
use keyway_protocol::fold;
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::scope::{Field, Rows};
use super::{Binder, Clause, start};
use crate::error::{Result, fail, failure};
use crate::{Argument, Call, Supplied};

pub const SUPPLIED: [&str; 3] = ["dblink", "gaianquery", "gaiantable"];

impl Binder<'_> {
    pub(super) fn supplied(&mut self, name: &str, args: &[FunctionArg]) -> Result<Rows> {
        let outer = std::mem::take(&mut self.block);
        let arguments = args.iter().map(|arg| self.argument(name, arg)).collect::<Result<Vec<_>>>();
        self.block = outer;
        let call = Call { name, arguments: arguments?, in_view: !self.around.views.is_empty() };
        let Supplied { columns, provider } = self.names.function(call)?;
        self.has_supplied_rows = true;
        self.typing.spend(columns.len())?;
        let qualifier = TableReference::bare(self.namer.fresh(name));
        let scan = LogicalPlanBuilder::scan(qualifier, provider_as_source(provider), None)?.build()?;
        Ok(Rows::of(scan, columns.iter().map(|column| Field::of_table(None, column)).collect()))
    }

    fn argument(&mut self, function: &str, arg: &FunctionArg) -> Result<Argument> {
        let (name, expr): (_, &ast::Expr) = match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => (None, expr),
            FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. } => (Some(fold(&name.value)), expr),
            _ => fail!(SYNTAX, "an argument of {function} is a value, or name => value"),
        };
        let value = self.within(Clause::plain("an argument"), |binder| binder.expr(expr));
        // The cause might quote the argument, which may be a password.
        let value = value.and_then(|value| self.typing.constant(&value, "an argument")).map_err(|_| {
            let wanted = "a valid constant, such as a string in single quotes";
            failure!(INVALID_PARAMETER, "this argument of {function} must be {wanted}").at(start(expr))
        })?;
        Ok(Argument { name, value })
    }
}
