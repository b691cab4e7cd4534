//! Gives DataFusion the meaning of PostgreSQL's SQL. What cannot be answered in that meaning is refused.
//!
//! A query passes through these modules, each of which uses only those after it:
//!
//! - `bind` walks the parsed query, resolves its names, and has DataFusion's SQL planner assemble each `SELECT`;
//! - `typing` chooses operators, functions and casts by PostgreSQL's rules;
//! - `subquery` turns subqueries into joins;
//! - `functions` computes, at run time, whatever DataFusion would compute otherwise than PostgreSQL.
//!
//! `rules` then optimises the plan, in the session that [`builder`] makes.

mod bind;
mod codec;
mod error;
mod functions;
mod names;
mod rules;
mod statement;
mod steady;
mod steps;
mod subquery;
mod typing;
mod value;

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, create_physical_expr};
use datafusion::prelude::SessionConfig;
use keyway_protocol::{Column, Result, SqlState, Type, Value};

use crate::bind::Binder;
pub use crate::bind::{Assigned, Assigner, RowBinder, Stand, excluded, function_names, is_built_in};
pub use crate::codec::{
    read_aggregate, read_expression, read_function, read_window_function, write_expression, write_function,
};
pub use crate::error::{error, external};
pub use crate::functions::ALIASES;
#[cfg(feature = "search")]
pub use crate::functions::{Asks, SearchCall};
pub use crate::functions::{Computation, Watch, computation, watched, watched_function};
pub use crate::names::{Argument, Call, Names, NoNames, Relation, Supplied};
pub use crate::rules::{BarrierExec, scan_filters, watched_filter, watched_plan, watched_row};
pub use crate::statement::{Parameter, Planned, Settings};
pub use crate::value::{now, scalar, schema};

/// The session in which [`plan`]'s plans are optimised and run. It registers no functions: a plan holds its own.
pub fn builder(settings: &Settings) -> Result<SessionStateBuilder> {
    functions::Zone::of_session(&settings.zone)?;
    let mut config = SessionConfig::new();
    let options = config.options_mut();
    options.sql_parser.enable_subquery_sort_elimination = false;
    // This limits the input of stacked windows to fewer rows than their frames need.
    options.optimizer.enable_window_limits = false;
    // DataFusion's logical and physical plans differ on whether some expressions can be NULL.
    options.execution.skip_physical_aggregate_schema_check = true;
    let builder = SessionStateBuilder::new().with_config(config).with_analyzer_rules(vec![]);
    Ok(builder.with_optimizer_rules(rules::logical()).with_physical_optimizer_rules(rules::physical()))
}

/// Plans a query. `parameters` are those of the placeholders `$1`, `$2` and so on.
///
/// An open parameter gives the same answer and the same types as a known one. Where its value would matter to the
/// plan, this fails, and the query can be planned again with the value known.
pub fn plan(
    state: &SessionState,
    query: sqlparser::ast::Query,
    names: &dyn Names,
    parameters: &[Parameter],
    settings: &Settings,
) -> Result<Planned> {
    Ok(Binder::new(names, parameters, settings, state.config_options())?.statement(&query)?)
}

/// Checks a view's query, whose bare names are in the default tablespace, and gives its columns.
pub fn view_columns(sql: &str, names: &dyn Names) -> Result<Vec<Column>> {
    let query = keyway_routing::parse_query(sql)?;
    Ok(Binder::new(names, &[], &Settings::default(), &ConfigOptions::new())?.statement(&query)?.columns)
}

/// Checks a function of the default tablespace. `sql` is what follows its name in `CREATE FUNCTION`.
pub fn check_function(name: &str, sql: &str, names: &dyn Names) -> Result<()> {
    if bind::is_reserved(name) {
        return Err(SqlState::DUPLICATE_FUNCTION.error(format!("{name} is the name of a built-in function")));
    }
    let place = (names.default_tablespace().unwrap_or_default(), &*keyway_protocol::fold(name));
    Ok(Binder::new(names, &[], &Settings::default(), &ConfigOptions::new())?.check_function(place, sql)?)
}

/// A key's expression, to be evaluated on batches of the columns. It gives the same value at any time, in UTC.
pub fn expression(sql: &str, columns: &[Column]) -> Result<(Arc<dyn PhysicalExpr>, Type)> {
    let (expr, ty) = logical_expression(sql, columns)?;
    let schema = DFSchema::try_from(schema(columns)).map_err(error)?;
    Ok((create_physical_expr(&expr, &schema, &ExecutionProps::new(), &Default::default()).map_err(error)?, ty))
}

/// Like [`expression`], over the columns' folded names.
pub fn logical_expression(sql: &str, columns: &[Column]) -> Result<(Expr, Type)> {
    let parsed = keyway_routing::parse_expression(sql)?;
    let bound = Binder::new(&NoNames, &[], &Settings::default(), &ConfigOptions::new())?.key(&parsed, columns)?;
    Ok((bound.expr, bound.ty))
}

/// What an expression turns from `INT` into `BIGINT`, if that is all it does.
pub fn widened(expr: &Arc<dyn PhysicalExpr>) -> Option<&Arc<dyn PhysicalExpr>> {
    let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
    (call.fun().inner().downcast_ref::<functions::Kernel>()?.widens_to()? == Type::BigInt).then(|| &call.args()[0])
}

/// The instant at which a zone's clocks show a time without an offset. Any other value stays as it is.
pub fn instant<'a>(value: &'a Value, zone: &str) -> Result<Value<'a>> {
    let local = match value {
        Value::Text(text) if !Value::names_offset(text) => Value::parse(text, Type::Timestamp)?,
        other => other.borrowed(),
    };
    let Value::Timestamp(micros) = local else { return Ok(local) };
    Ok(Value::TimestampTz(functions::Zone::of_session(zone)?.instant(micros)?))
}
