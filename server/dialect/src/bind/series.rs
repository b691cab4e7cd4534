//! `generate_series`, and the way to the other functions that give rows.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::datatypes::{self, DataType, Schema};
use datafusion::common::{Column, TableReference, UnnestOptions};
use datafusion::datasource::provider_as_source;
use datafusion::functions_table::generate_series::{GenSeriesArgs, GenerateSeriesTable};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, cast};
use keyway_protocol::{Type, Value};
use sqlparser::ast::{self, Ident};

use super::call::{SERIES, arguments, function_name};
use super::scope::{Field, Rows, Scope, parts};
use super::supplied::SUPPLIED;
use super::{Binder, Clause};
use crate::error::{Result, fail, nearest};
use crate::functions::{Zone, series};
use crate::steps;
use crate::typing::Typed;

impl Binder<'_> {
    pub(super) fn table_function(
        &mut self,
        name: &[Ident],
        args: &[ast::FunctionArg],
        alias: Option<&ast::TableAlias>,
        earlier: &Scope,
    ) -> Result<Rows> {
        let is_built_in = function_name(name).is_ok_and(|name| name == SERIES || SUPPLIED.contains(&&*name));
        if !is_built_in && let Some(rows) = self.called(name, args, earlier)? {
            return Ok(rows);
        }
        let name = function_name(name)?;
        if SUPPLIED.contains(&name.as_str()) {
            return self.in_scope(Rc::default(), |binder| binder.supplied(&name, args));
        } else if name != SERIES {
            let hint = nearest(&name, SUPPLIED.into_iter().chain([SERIES]));
            fail!(UNKNOWN_FUNCTION, "there is no function {name} that gives rows{hint}");
        }
        self.in_scope(Rc::new(earlier.clone()), |binder| {
            binder.series(args, alias.map_or(SERIES, |alias| &alias.name.value))
        })
    }

    /// The rows of an item of `SELECT`, if it is a series.
    pub(super) fn series_item(&mut self, item: &ast::Expr) -> Result<Option<Rows>> {
        match item {
            ast::Expr::Function(ast::Function {
                name,
                args: ast::FunctionArguments::List(list),
                over: None,
                filter: None,
                ..
            }) if function_name(&parts(name)?).is_ok_and(|name| name == SERIES) => {
                self.series(&list.args, SERIES).map(Some).map_err(|failure| failure.at(super::start(item)))
            }
            _ => Ok(None),
        }
    }

    fn series(&mut self, args: &[ast::FunctionArg], label: &str) -> Result<Rows> {
        let outer = std::mem::take(&mut self.block);
        let args = self.in_scope(Rc::default(), |binder| {
            binder.within(Clause::plain(SERIES), |binder| binder.exprs(arguments(args)?))
        });
        self.block = outer;
        let (args, ty) = self.series_arguments(args?)?;
        let name = self.namer.fresh(SERIES);
        let step = args[2].is_constant().then(|| self.typing.constant(&args[2], "a step")).transpose()?;
        let plan = if ty.is_integer() && args.iter().all(Typed::is_constant) {
            self.streamed(&name, args)?
        } else {
            let zone = if ty == Type::TimestampTz { self.typing.zone } else { Zone::UTC };
            let types = args.iter().map(|arg| arg.ty.to_arrow()).collect();
            let list = series(args.into_iter().map(|arg| arg.expr).collect(), types, zone).alias(&name);
            let list = crate::subquery::flatten(steps::project(steps::one_row()?, vec![list])?, &self.namer)?;
            let options = UnnestOptions::new().with_preserve_nulls(false);
            LogicalPlanBuilder::from(list)
                .unnest_column_with_options(Column::new_unqualified(name), options)?
                .build()?
        };
        let (named, column) = self.namer.named(label, cast(steps::columns(&plan).remove(0), ty.to_arrow()));
        let rising = match step {
            Some(Value::Interval(step)) => Some(crate::functions::interval::length(step) > 0),
            step => step.and_then(|step| step.exact_number()).map(|step| step.unscaled > 0),
        };
        let order = rising.map(|rising| column.clone().sort(rising, false));
        Ok(Rows {
            plan: steps::project(plan, vec![named])?,
            fields: vec![Field::new(label, Typed::new(column, ty))],
            order: Vec::from_iter(order),
        })
    }

    /// The start, the stop and the step, and the type of the values.
    fn series_arguments(&self, mut args: Vec<Typed>) -> Result<(Vec<Typed>, Type)> {
        let is_moment = |arg: &Typed| matches!(arg.ty, Type::Date | Type::Timestamp | Type::TimestampTz);
        let (ty, types) = match &args[..] {
            [start, stop, step] if is_moment(start) || is_moment(stop) || step.ty == Type::Interval => {
                // PostgreSQL prefers instants, even for dates.
                let plain = [start, stop].iter().any(|arg| arg.ty == Type::Timestamp)
                    && !args.iter().any(|arg| arg.ty == Type::TimestampTz);
                let ty = if plain { Type::Timestamp } else { Type::TimestampTz };
                (ty, [ty, ty, Type::Interval])
            }
            [_, _] | [_, _, _] if args.iter().all(|arg| arg.untyped || arg.ty.is_integer()) => (
                if args.iter().any(|arg| arg.ty == Type::BigInt) { Type::BigInt } else { Type::Int },
                [Type::BigInt; 3],
            ),
            _ => fail!(NOT_SUPPORTED, "{SERIES} takes a start, a stop and a step, for integers or timestamps"),
        };
        args.resize_with(3, || Typed::literal(&1.into()));
        let bound = |(arg, wide): (Typed, Type)| {
            self.typing.convert(self.typing.adopt(arg, if wide == Type::BigInt { ty } else { wide })?, wide)
        };
        Ok((args.into_iter().zip(types).map(bound).collect::<Result<_>>()?, ty))
    }

    fn streamed(&self, name: &str, args: Vec<Typed>) -> Result<LogicalPlan> {
        let bounds =
            args.into_iter().map(|arg| self.typing.count(arg, "a bound of a series")).collect::<Result<Vec<_>>>()?;
        let args = match bounds[..] {
            [Some(_), Some(_), Some(0)] => fail!(INVALID_PARAMETER, "the step of a series cannot be zero"),
            [Some(start), Some(end), Some(step)] => {
                GenSeriesArgs::Int64Args { start, end, step, include_end: true, name: SERIES }
            }
            _ => GenSeriesArgs::ContainsNull { name: SERIES },
        };
        let schema = Arc::new(Schema::new(vec![datatypes::Field::new("value", DataType::Int64, false)]));
        let table = provider_as_source(Arc::new(GenerateSeriesTable::new(schema, args)));
        Ok(LogicalPlanBuilder::scan(TableReference::bare(name), table, None)?.build()?)
    }
}
