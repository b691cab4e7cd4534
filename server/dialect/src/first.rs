//! Plans queries with DataFusion's own planner.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, IntervalMonthDayNano, Schema, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, DataFusionError, ScalarValue, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::{ContextProvider, ExprPlanner};
use datafusion::logical_expr::*;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::prelude::SessionConfig;
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use keyway_protocol::{Column, Error, Result, SqlState, Type, UTC, Value, fold};
use sqlparser::ast;

use crate::{Names, Parameter, Planned, Relation, Settings};

pub fn schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(
        columns.iter().map(|c| Field::new(fold(&c.name), c.ty.to_arrow(), c.nullable)).collect::<Vec<_>>(),
    ))
}

pub fn builder(_: &Settings) -> Result<SessionStateBuilder> {
    let mut config = SessionConfig::new();
    config.options_mut().sql_parser.parse_float_as_decimal = true;
    config.options_mut().sql_parser.map_string_types_to_utf8view = false;
    Ok(SessionStateBuilder::new().with_default_features().with_config(config))
}

struct Context<'a>(&'a SessionState, &'a dyn Names);

impl ContextProvider for Context<'_> {
    fn get_table_source(&self, name: TableReference) -> datafusion::common::Result<Arc<dyn TableSource>> {
        let space = name.schema().or(self.1.default_tablespace()).unwrap_or_default();
        match self.1.relation(space, name.table()).map_err(external)? {
            Some(Relation::Table { provider, .. }) => Ok(provider_as_source(provider)),
            _ => Err(external(SqlState::UNKNOWN_TABLE.error(format!("there is no table {name}")))),
        }
    }
    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.0.expr_planners()
    }
    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.0.scalar_functions().get(name).cloned()
    }
    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }
    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.0.aggregate_functions().get(name).cloned()
    }
    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.0.window_functions().get(name).cloned()
    }
    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }
    fn options(&self) -> &ConfigOptions {
        self.0.config_options()
    }
    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }
    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }
    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }
    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}

pub fn plan(
    state: &SessionState,
    query: ast::Query,
    names: &dyn Names,
    parameters: &[Parameter],
    _: &Settings,
) -> Result<Planned> {
    let types: Vec<_> = parameters
        .iter()
        .map(|p| match p {
            Parameter::Known(v) => v.ty(),
            Parameter::Open(ty) => *ty,
        })
        .collect();
    let _ = ControlFlow::<()>::Continue(());
    let fields = types.iter().map(|ty| ty.map(|ty| Arc::new(Field::new("", ty.to_arrow(), true)))).collect();
    let mut context = PlannerContext::new().with_prepare_param_data_types(fields);
    let statement = ast::Statement::Query(Box::new(query));
    let provider = Context(state, names);
    let mut plan =
        SqlToRel::new(&provider).sql_statement_to_plan_with_context(statement, &mut context).map_err(error)?;
    if parameters.iter().all(|p| matches!(p, Parameter::Known(_))) {
        let values = parameters.iter().filter_map(|p| if let Parameter::Known(v) = p { Some(scalar(v)) } else { None });
        plan = plan.with_param_values(values.collect::<Vec<_>>()).map_err(error)?;
    }
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| ()).map_err(error)?;
    let columns = plan.schema().fields().iter();
    let columns =
        columns.map(|f| Column::new(f.name(), Type::from_arrow(f.data_type()).unwrap_or(Type::Text))).collect();
    Ok(Planned { plan, columns, parameters: types, repeatable: true })
}

pub fn view_columns(sql: &str, names: &dyn Names) -> Result<Vec<Column>> {
    let parser = sqlparser::parser::Parser::new(&sqlparser::dialect::PostgreSqlDialect {});
    let query = parser.try_with_sql(sql).and_then(|mut p| p.parse_query());
    let query = query.map_err(|e| SqlState::SYNTAX.error(e.to_string()))?;
    let settings = Settings::default();
    Ok(plan(&builder(&settings)?.build(), *query, names, &[], &settings)?.columns)
}

pub fn expression(sql: &str, columns: &[Column]) -> Result<(Arc<dyn PhysicalExpr>, Type)> {
    let state = builder(&Settings::default())?.build();
    let schema = DFSchema::try_from(schema(columns)).map_err(error)?;
    let expr = state.create_logical_expr(sql, &schema).map_err(error)?;
    let expr = state.create_physical_expr(expr, &schema).map_err(error)?;
    let ty = expr.data_type(schema.as_arrow()).map_err(error)?;
    Ok((expr, Type::from_arrow(&ty).unwrap_or(Type::Text)))
}

pub fn scalar(value: &Value) -> ScalarValue {
    match value {
        Value::Null => ScalarValue::Null,
        Value::Boolean(v) => (*v).into(),
        Value::Int(v) => (*v).into(),
        Value::BigInt(v) => (*v).into(),
        Value::Real(v) => (*v).into(),
        Value::Double(v) => (*v).into(),
        Value::Decimal(v) => ScalarValue::Decimal128(Some(v.unscaled), v.precision(), v.scale as i8),
        Value::Text(v) => ScalarValue::Utf8(Some(v.to_string())),
        Value::Binary(v) => ScalarValue::Binary(Some(v.to_vec())),
        Value::Date(v) => ScalarValue::Date32(Some(*v)),
        Value::Time(v) => ScalarValue::Time64Microsecond(Some(*v)),
        Value::Timestamp(v) => ScalarValue::TimestampMicrosecond(Some(*v), None),
        Value::TimestampTz(v) => ScalarValue::TimestampMicrosecond(Some(*v), Some(UTC.into())),
        Value::Interval(v) => {
            ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano::new(v.months, v.days, v.nanos)))
        }
        Value::Uuid(v) => ScalarValue::FixedSizeBinary(16, Some(v.to_vec())),
    }
}

pub fn error(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if cause.is::<Error>() => cause.downcast_ref::<Error>().unwrap().clone(),
        other => SqlState::DATA_EXCEPTION.error(other.to_string()),
    }
}

pub fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}
