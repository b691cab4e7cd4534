//! Replaces the scans of live tables, and as much above them as each source can do by itself, with [`LiveExec`]s.

mod exec;
mod lift;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, Result, internal_err};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::functions_aggregate::sum::sum;
use datafusion::logical_expr::{
    Aggregate, Expr, ExprSchemable, FetchType, LogicalPlan, LogicalPlanBuilder, Projection, SkipType, Sort, TableScan,
    TableType, cast, lit, when,
};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use keyway_connectors::manifest::Operation;

pub(crate) use self::exec::LiveExec;
pub(super) use self::lift::Lifted;
use super::Execution;
use crate::federation::MERGEABLE;

pub(crate) fn gather(plan: LogicalPlan, execution: &Execution) -> Result<LogicalPlan> {
    let read = |lifted: Lifted| {
        planned(lifted.plan.schema().clone(), |schema| Ok(Arc::new(LiveExec::new(lifted, schema, execution.clone()))))
    };
    let gathered = plan.transform_down(|step| {
        let below = |operation| Lifted::of(step.inputs()[0], execution).filter(|lifted| lifted.gains_by(operation));
        // Its rows are no longer those of its tables.
        let ending_in = |lifted: Lifted, plan: LogicalPlan, rows: u64| {
            read(Lifted {
                origins: vec![None; plan.schema().fields().len()],
                rows: rows.min(lifted.rows),
                plan,
                ..lifted
            })
        };
        let replaced = match &step {
            LogicalPlan::Aggregate(aggregate)
                if is_mergeable(aggregate)
                    && let Some(lifted) = below(Operation::Group) =>
            {
                let groups = lifted.rows.isqrt();
                merge(aggregate, ending_in(lifted, step.clone(), groups)?)?
            }
            LogicalPlan::Sort(sort @ Sort { fetch: Some(rows), .. }) if let Some(lifted) = below(Operation::Order) => {
                LogicalPlan::Sort(Sort { input: ending_in(lifted, step.clone(), *rows as u64)?.into(), ..sort.clone() })
            }
            LogicalPlan::Limit(limit)
                if let (SkipType::Literal(skip), FetchType::Literal(Some(fetch))) =
                    (limit.get_skip_type()?, limit.get_fetch_type()?)
                    && let Some(lifted) = below(Operation::Limit) =>
            {
                let rows = skip.saturating_add(fetch).min(i64::MAX as usize);
                let first = LogicalPlanBuilder::from(lifted.plan.clone()).limit(0, Some(rows))?.build()?;
                LogicalPlanBuilder::from(ending_in(lifted, first, rows as u64)?).limit(skip, Some(fetch))?.build()?
            }
            _ => match Lifted::of(&step, execution) {
                Some(lifted) => read(lifted)?,
                None => return Ok(Transformed::no(step)),
            },
        };
        Ok(Transformed::new(replaced, true, TreeNodeRecursion::Jump))
    });
    Ok(gathered?.data)
}

/// A table whose rows are those that a sort or a limit gives for each leaf by itself.
pub(crate) fn by_leaf(step: LogicalPlan, execution: &Execution) -> Result<Arc<dyn TableProvider>> {
    let lifted = step.inputs().first().and_then(|input| Lifted::of(input, execution));
    let Some(lifted) = lifted else { return internal_err!("{step} is not over a live table") };
    let (schema, origins) = (step.schema().inner().clone(), vec![None; step.schema().fields().len()]);
    let operator = LiveExec::new(Lifted { plan: step, origins, ..lifted }, schema, execution.clone());
    Ok(Arc::new(Planned(Arc::new(operator))))
}

fn is_mergeable(aggregate: &Aggregate) -> bool {
    let is_call = |call: &Expr| match call.clone().unalias() {
        Expr::AggregateFunction(call) => MERGEABLE.contains(&call.func.name()) && !call.params.distinct,
        _ => false,
    };
    let mut exprs = aggregate.group_expr.iter().chain(&aggregate.aggr_expr);
    aggregate.aggr_expr.iter().all(is_call)
        && !exprs.any(|expr| expr.is_volatile() || matches!(expr, Expr::GroupingSet(_)))
}

/// An aggregation's result, from its results for parts of the rows.
fn merge(aggregate: &Aggregate, parts: LogicalPlan) -> Result<LogicalPlan> {
    let columns = aggregate.schema.columns();
    let (groups, values) = columns.split_at(aggregate.group_expr.len());
    let mut outputs = Vec::from_iter(groups.iter().cloned().map(Expr::Column));
    let mut calls = Vec::new();
    for (number, (column, call)) in values.iter().zip(&aggregate.aggr_expr).enumerate() {
        let Expr::AggregateFunction(call) = call.clone().unalias() else { continue };
        let (part, name) = (Expr::Column(column.clone()), format!("merged#{number}"));
        let (ty, merged) =
            (part.get_type(&aggregate.schema)?, Expr::Column(datafusion::common::Column::new_unqualified(&name)));
        let (call, output) = match call.func.name() {
            "count" => (sum(part), when(merged.clone().is_null(), lit(0i64)).otherwise(merged)?),
            "sum" => (sum(part), cast(merged, ty)),
            _ => (call.func.call(vec![part]), merged),
        };
        calls.push(call.alias(name));
        outputs.push(output.alias_qualified(column.relation.clone(), &column.name));
    }
    let merged = Aggregate::try_new(parts.into(), outputs[..groups.len()].into(), calls)?;
    Ok(LogicalPlan::Projection(Projection::try_new(outputs, LogicalPlan::Aggregate(merged).into())?))
}

/// A plan's scans, in order.
pub(super) fn scans(plan: &LogicalPlan) -> Vec<&TableScan> {
    match plan {
        LogicalPlan::TableScan(scan) => vec![scan],
        _ => plan.inputs().into_iter().flat_map(scans).collect(),
    }
}

/// An operator as a step of a logical plan, which has these columns.
pub(super) fn planned(
    columns: DFSchemaRef,
    operator: impl FnOnce(SchemaRef) -> Result<Arc<dyn ExecutionPlan>>,
) -> Result<LogicalPlan> {
    Ok(LogicalPlan::TableScan(TableScan {
        table_name: "live".into(),
        source: provider_as_source(Arc::new(Planned(operator(columns.inner().clone())?))),
        projection: None,
        projected_schema: columns,
        filters: Vec::new(),
        fetch: None,
        statistics_requests: Default::default(),
    }))
}

struct Planned(Arc<dyn ExecutionPlan>);

impl LiveExec {
    /// The operator that a step of a gathered plan stands for.
    pub fn of(scan: &TableScan) -> Option<Arc<LiveExec>> {
        let operator = source_as_provider(&scan.source).ok()?.downcast_ref::<Planned>()?.0.clone();
        (operator as Arc<dyn std::any::Any + Send + Sync>).downcast().ok()
    }
}

#[async_trait]
impl TableProvider for Planned {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        places: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(places) = places else { return Ok(self.0.clone()) };
        let schema = self.0.schema();
        let column = |place: &usize| {
            let name = schema.field(*place).name();
            (Arc::new(Column::new(name, *place)) as _, name.clone())
        };
        Ok(Arc::new(ProjectionExec::try_new(places.iter().map(column), self.0.clone())?))
    }
}

impl fmt::Debug for Planned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}
