//! Has DataFusion's SQL planner put a `SELECT`'s clauses together: filter, groups, windows and projection.
//!
//! The planner is given the statement with a numbered slot in the place of its source and of each expression, and
//! its hooks fill the slots with what has been bound already.

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{
    self, DFSchema, DataFusionError, ScalarValue, SchemaError, TableReference, internal_datafusion_err,
};
use datafusion::logical_expr::planner::{
    ContextProvider, ExprPlanner, PlannedRelation, PlannerResult, RelationPlanner, RelationPlannerContext,
    RelationPlanning,
};
use datafusion::logical_expr::{
    AggregateUDF, EmptyRelation, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::resolve_grouping_function::ResolveGroupingFunction;
use datafusion::sql::planner::SqlToRel;
use sqlparser::ast;
use sqlparser::tokenizer::Span;

use crate::error::{Failure, Result, failure};

pub struct Clauses {
    pub source: LogicalPlan,
    pub filter: Option<Expr>,
    pub groups: Vec<Expr>,
    pub having: Option<Expr>,
    pub items: Vec<Expr>,
}

impl Clauses {
    /// A plan with one column for each item.
    pub fn plan(self, options: &ConfigOptions) -> Result<LogicalPlan> {
        thread_local! {
            static OUTLINE: Option<ast::Query> =
                keyway_routing::parse_query("SELECT 1 FROM source").ok().map(|query| *query);
        }
        let mut query =
            OUTLINE.with(Clone::clone).ok_or_else(|| failure!(INTERNAL, "the outline of a SELECT is invalid"))?;
        let (grouped, mut exprs) = (!self.groups.is_empty(), Vec::new());
        let mut slot = |expr| {
            exprs.push(Some(expr));
            let number = ast::Expr::value(ast::Value::Number((exprs.len() - 1).to_string(), false));
            ast::Expr::Array(ast::Array { elem: vec![number], named: true })
        };
        if let ast::SetExpr::Select(select) = query.body.as_mut() {
            select.projection = self.items.into_iter().map(&mut slot).map(ast::SelectItem::UnnamedExpr).collect();
            select.selection = self.filter.map(&mut slot);
            select.group_by = ast::GroupByExpr::Expressions(self.groups.into_iter().map(&mut slot).collect(), vec![]);
            select.having = self.having.map(&mut slot);
        }
        // The planner searches the whole of its source for each column, so it gets one that has only the schema.
        let source = EmptyRelation { produce_one_row: false, schema: self.source.schema().clone() };
        let slots = Arc::new(Slots { source, exprs: Mutex::new(exprs) });
        let context = Context { options, exprs: [slots.clone()], relations: [slots] };
        let plan =
            SqlToRel::new(&context).sql_statement_to_plan(ast::Statement::Query(Box::new(query))).map_err(blame)?;
        let plan = match grouped {
            true => ResolveGroupingFunction::new().analyze(plan, options).map_err(|_| misplaced_grouping())?,
            false => plan,
        };
        let with_source = plan.transform_up(|step| match step {
            LogicalPlan::EmptyRelation(_) => Ok(Transformed::yes(self.source.clone())),
            other => Ok(Transformed::no(other)),
        });
        Ok(with_source?.data)
    }
}

pub fn misplaced_grouping() -> Failure {
    failure!(GROUPING, "the arguments of GROUPING must be expressions of GROUP BY")
}

pub fn ungrouped(column: &str) -> Failure {
    failure!(
        GROUPING,
        "the column \"{}\" must be in GROUP BY or inside an aggregate",
        column.split('#').next().unwrap_or(column)
    )
}

/// The planner keeps a column's span, and names it if the column is not grouped.
pub fn span(span: Span) -> common::Span {
    common::Span::new(span.start.into(), span.end.into())
}

fn blame(error: DataFusionError) -> Failure {
    if let DataFusionError::SchemaError(cause, _) = error.find_root()
        && matches!(**cause, SchemaError::DuplicateUnqualifiedField { .. })
    {
        return failure!(NOT_SUPPORTED, "two keys differ only in their parentheses; compute them in a subquery");
    }
    let Some((diagnostic, column)) = error.diagnostic().and_then(|diagnostic| {
        Some((diagnostic, diagnostic.message.strip_prefix('\'')?.split_once("' must appear in GROUP BY")?.0))
    }) else {
        return error.into();
    };
    let start = diagnostic.span.map_or((0, 0), |span| (span.start.line, span.start.column));
    Failure(ungrouped(column).0.at(start.0, start.1))
}

#[derive(Debug)]
struct Slots {
    source: EmptyRelation,
    exprs: Mutex<Vec<Option<Expr>>>,
}

impl ExprPlanner for Slots {
    fn plan_array_literal(&self, slot: Vec<Expr>, _: &DFSchema) -> common::Result<PlannerResult<Vec<Expr>>> {
        let expr = match slot[..] {
            [Expr::Literal(ScalarValue::Int64(Some(number)), _)] => {
                self.exprs.lock().unwrap_or_else(PoisonError::into_inner)[number as usize].take()
            }
            _ => None,
        };
        expr.map(PlannerResult::Planned).ok_or_else(|| internal_datafusion_err!("an expression was planned twice"))
    }
}

impl RelationPlanner for Slots {
    fn plan_relation(
        &self,
        _: ast::TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> common::Result<RelationPlanning> {
        let source = LogicalPlan::EmptyRelation(self.source.clone());
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(source, None))))
    }
}

/// Knows no names, as none is left to look up.
struct Context<'a> {
    options: &'a ConfigOptions,
    exprs: [Arc<dyn ExprPlanner>; 1],
    relations: [Arc<dyn RelationPlanner>; 1],
}

macro_rules! nothing {
    ($($method:ident($($parameter:ty)?) -> $returns:ty;)*) => {
        $(fn $method(&self $(, _: $parameter)?) -> $returns { Default::default() })*
    };
}

impl ContextProvider for Context<'_> {
    fn options(&self) -> &ConfigOptions {
        self.options
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.exprs
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relations
    }

    fn get_table_source(&self, name: TableReference) -> common::Result<Arc<dyn TableSource>> {
        Err(internal_datafusion_err!("{name} was left unbound"))
    }

    nothing! {
        get_function_meta(&str) -> Option<Arc<ScalarUDF>>;
        get_higher_order_meta(&str) -> Option<Arc<HigherOrderUDF>>;
        get_aggregate_meta(&str) -> Option<Arc<AggregateUDF>>;
        get_window_meta(&str) -> Option<Arc<WindowUDF>>;
        get_variable_type(&[String]) -> Option<DataType>;
        udf_names() -> Vec<String>;
        higher_order_function_names() -> Vec<String>;
        udaf_names() -> Vec<String>;
        udwf_names() -> Vec<String>;
    }
}
