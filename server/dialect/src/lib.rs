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
mod rules;
mod steady;
mod steps;
mod subquery;
mod typing;
mod value;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use datafusion::catalog::TableProvider;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, create_physical_expr};
use datafusion::prelude::SessionConfig;
use keyway_protocol::{Column, Error, Result, SqlState, Type, Value};

use crate::bind::Binder;
pub use crate::bind::{Assigned, Assigner, RowBinder, Stand, excluded, function_names, is_built_in};
pub use crate::codec::{
    read_aggregate, read_expression, read_function, read_window_function, write_expression, write_function,
};
pub use crate::error::{error, external};
pub use crate::functions::ALIASES;
#[cfg(feature = "search")]
pub use crate::functions::{Asks, SearchCall};
pub use crate::functions::{Computation, Watch, computation, watched};
pub use crate::rules::{BarrierExec, scan_filters};
pub use crate::value::{scalar, schema};

/// What is known of a placeholder when its statement is planned.
#[derive(Clone, Debug, PartialEq)]
pub enum Parameter {
    /// Means what the literal would.
    Known(Value<'static>),
    /// Stays in the plan, to be bound at execution, never to NULL. Without a type, the statement can only be described.
    Open(Option<Type>),
}

/// What a name in `FROM` stands for.
#[derive(Clone, Debug)]
pub enum Relation {
    /// The provider's schema is [`schema`] of the columns.
    Table { tablespace: String, name: String, columns: Vec<Column>, provider: Arc<dyn TableProvider> },
    /// The bare names of its query resolve in its own tablespace.
    View { tablespace: String, name: String, sql: String },
}

/// A call in `FROM` of a function whose rows come from outside the dialect.
pub struct Call<'a> {
    /// In lower case, as are the names of arguments.
    pub name: &'a str,
    pub arguments: Vec<Argument>,
    pub in_view: bool,
}

pub struct Argument {
    pub name: Option<String>,
    /// NULL for a parameter of a statement that is only described.
    pub value: Value<'static>,
}

impl Call<'_> {
    pub fn refused_in_view(&self) -> Error {
        SqlState::NOT_SUPPORTED.error(format!("{} cannot be used in a view or a key; define a live table", self.name))
    }
}

/// The rows of a [`Call`]. The provider's schema is [`schema`] of the columns, but for their names.
pub struct Supplied {
    pub columns: Vec<Column>,
    pub provider: Arc<dyn TableProvider>,
}

/// The tables and views that a statement may name. Names arrive as written, and match without regard to case.
pub trait Names {
    fn default_tablespace(&self) -> Option<&str>;

    /// Fails if the tablespace is unknown or closed to the user.
    fn relation(&self, tablespace: &str, name: &str) -> Result<Option<Relation>>;

    fn relation_names(&self, tablespace: &str) -> Vec<String>;

    /// What follows the name in the `CREATE FUNCTION` of a tablespace's own function. Fails as `relation` does.
    fn definition(&self, _tablespace: &str, _name: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// The columns of a table that are its arguments, in order. Only a table with some can be called.
    fn arguments(&self, _tablespace: &str, _name: &str) -> Vec<String> {
        Vec::new()
    }

    /// Those who only check stored SQL supply no rows.
    fn function(&self, call: Call) -> Result<Supplied> {
        Err(call.refused_in_view())
    }
}

/// The settings of a session that bear on a statement's meaning.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    pub zone: String,
    pub user: String,
    /// Splout's rule: a double-quoted word that names no column is a string.
    pub quoted_strings: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { zone: "UTC".into(), user: String::new(), quoted_strings: false }
    }
}

/// A query whose names and types are settled.
#[derive(Clone, Debug)]
pub struct Planned {
    /// Analysed, but not yet optimised.
    pub plan: LogicalPlan,
    pub columns: Vec<Column>,
    pub parameters: Vec<Option<Type>>,
    /// False if the plan holds the time of planning, a random value or a call's rows, and so must not be cached.
    pub repeatable: bool,
    /// Whether the plan has one more placeholder than the statement has parameters, which stands for [`now`].
    pub reads_clock: bool,
}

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

/// The present instant.
pub fn now() -> Value<'static> {
    Value::TimestampTz(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64)
}

/// For SQL that may name no table, and no function that a user has defined.
pub struct NoNames;

impl Names for NoNames {
    fn default_tablespace(&self) -> Option<&str> {
        None
    }

    fn relation(&self, _: &str, _: &str) -> Result<Option<Relation>> {
        Ok(None)
    }

    fn relation_names(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
}
