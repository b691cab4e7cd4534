//! A tablespace in memory, and a small engine for it.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::ScalarValue;
use datafusion::datasource::MemTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use keyway_dialect::{Names, Parameter, Planned, Relation, Settings, builder, error, scalar, schema};
use keyway_protocol::{Column, Result, SqlState, Type, Value};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;

pub fn order_columns() -> Vec<Column> {
    vec![
        Column { nullable: false, ..Column::new("OrderId", Type::Int) },
        Column::new("customer", Type::BigInt),
        Column { width: Some(8), ..Column::new("Status", Type::Text) },
        Column::new("amount", Type::Decimal { precision: 15, scale: 2 }),
        Column::new("placed", Type::Date),
        Column::new("notes", Type::Json),
    ]
}

pub fn orders() -> RecordBatch {
    let rows = [
        ["1", "7", "open", "7.00", "2024-01-31", "[1]"],
        ["2", "7", "paid", "7.50", "2024-02-01", ""],
        ["3", "", "", "", "", "{}"],
    ];
    let array = |(index, column): (usize, &Column)| {
        let value = |text: &str| {
            if text.is_empty() { Value::Null } else { Value::parse(text, column.ty).unwrap().into_owned() }
        };
        ScalarValue::iter_to_array(rows.map(|row| scalar(&value(row[index])).cast_to(&column.ty.to_arrow()).unwrap()))
            .unwrap()
    };
    RecordBatch::try_new(schema(&order_columns()), order_columns().iter().enumerate().map(array).collect()).unwrap()
}

/// `shop` has the table `Orders`. `other` has only views, and `secret` is closed.
#[derive(Default)]
pub struct Shop {
    pub settings: Settings,
    /// The tablespace, the name and the query of each.
    pub views: Vec<(&'static str, String, String)>,
}

impl Names for Shop {
    fn default_tablespace(&self) -> Option<&str> {
        Some("shop")
    }

    fn relation(&self, tablespace: &str, name: &str) -> Result<Option<Relation>> {
        let (tablespace, name) = (tablespace.to_lowercase(), name.to_lowercase());
        Ok(match (tablespace.as_str(), name.as_str()) {
            ("secret", _) => return Err(SqlState::NOT_ALLOWED.error("closed")),
            ("shop", "orders") => {
                let provider = Arc::new(MemTable::try_new(orders().schema(), vec![vec![orders()]]).unwrap());
                Some(Relation::Table { tablespace, name: "Orders".into(), columns: order_columns(), provider })
            }
            _ => {
                let view = self.views.iter().find(|view| view.0 == tablespace && view.1 == name);
                view.map(|view| Relation::View { tablespace, name, sql: view.2.clone() })
            }
        })
    }

    fn relation_names(&self, _: &str) -> Vec<String> {
        vec!["Orders".into()]
    }
}

impl Shop {
    pub fn with_views(views: &[(&'static str, &str, &str)]) -> Shop {
        Shop { views: views.iter().map(|view| (view.0, view.1.into(), view.2.into())).collect(), ..Shop::default() }
    }

    fn state(&self) -> SessionState {
        let mut state = builder(&self.settings).unwrap().build();
        state.config_mut().options_mut().execution.target_partitions = 1;
        state
    }

    pub fn plan(&self, sql: &str, parameters: &[Parameter]) -> Result<Planned> {
        // The drivers' parser bounds its time, but takes its placeholders as `?`.
        let query = match parameters {
            [] => keyway_routing::parse_query(sql)?,
            _ => Parser::new(&PostgreSqlDialect {}).try_with_sql(sql).unwrap().parse_query().unwrap(),
        };
        keyway_dialect::plan(&self.state(), *query, self, parameters, &self.settings)
    }

    pub fn optimised(&self, sql: &str, parameters: &[Parameter]) -> LogicalPlan {
        self.state().optimize(&self.plan(sql, parameters).unwrap().plan).unwrap()
    }

    /// The rows as lines, with the values bound after the plan is optimised.
    pub fn run(&self, planned: &Planned, values: &[Value]) -> Result<Vec<String>> {
        let state = self.state();
        let plan = state
            .optimize(&planned.plan)
            .and_then(|plan| plan.with_param_values(values.iter().map(scalar).collect::<Vec<_>>()));
        let batches = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let physical = state.query_planner().create_physical_plan(&plan?, &state).await?;
            datafusion::physical_plan::collect(physical, state.task_ctx()).await
        });
        let mut lines = Vec::new();
        for batch in batches.map_err(error)? {
            let types: Vec<_> = batch.columns().iter().map(|array| array.data_type().clone()).collect();
            assert_eq!(types, planned.columns.iter().map(|column| column.ty.to_arrow()).collect::<Vec<_>>());
            let line = |row| {
                batch
                    .columns()
                    .iter()
                    .map(|array| Value::from_arrow(array, row).unwrap().to_string())
                    .collect::<Vec<_>>()
            };
            lines.extend((0..batch.num_rows()).map(|row| line(row).join("|")));
        }
        Ok(lines)
    }

    pub fn lines(&self, sql: &str) -> Result<Vec<String>> {
        self.run(&self.plan(sql, &[])?, &[])
    }
}
