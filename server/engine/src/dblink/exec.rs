//! A call as a table of a logical plan, and as an operator of a physical one.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, TableType};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
};
use futures::StreamExt;
use keyway_dialect::{external, schema};
use keyway_protocol::Column;

use super::run::Run;
use crate::expression::batch_of;

/// Tells each call of a plan how often it is read. True if there is one: such a plan must never be made again.
pub fn prepare(plan: &LogicalPlan) -> bool {
    fn count(plan: &LogicalPlan, times: usize) -> bool {
        if let LogicalPlan::TableScan(scan) = plan
            && let Ok(provider) = source_as_provider(&scan.source)
            && let Some(Provider { run, .. }) = provider.downcast_ref()
        {
            run.readers.fetch_add(times, Relaxed);
            return true;
        }
        let times = if matches!(plan, LogicalPlan::RecursiveQuery(_)) { 2 } else { times };
        plan.inputs().into_iter().filter(|input| count(input, times)).count() > 0
    }
    count(plan, 1)
}

#[derive(Debug)]
pub struct Provider {
    run: Arc<Run>,
    schema: SchemaRef,
}

impl Provider {
    pub fn new(run: Run) -> Provider {
        // A result may have two columns of one name.
        let numbered = |(column, number): (Column, u32)| Column { name: format!("c{number}"), ..column };
        Provider { schema: schema(&Vec::from_iter(run.columns().into_iter().zip(1..).map(numbered))), run: run.into() }
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let places = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let known = EquivalenceProperties::new(self.schema.project(&places)?.into());
        let one = Partitioning::UnknownPartitioning(1);
        let properties = PlanProperties::new(known, one, EmissionType::Incremental, Boundedness::Bounded).into();
        Ok(Arc::new(DblinkExec { run: self.run.clone(), places, properties }))
    }
}

#[derive(Debug)]
struct DblinkExec {
    run: Arc<Run>,
    places: Vec<usize>,
    properties: Arc<PlanProperties>,
}

impl ExecutionPlan for DblinkExec {
    fn name(&self) -> &str {
        "DblinkExec"
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (schema, places) = (self.schema(), self.places.clone());
        let batches = self.run.clone().rows(context).map(move |batch| {
            let batch = batch.map_err(external)?;
            let arrays = places.iter().map(|place| batch.column(*place).clone()).collect();
            batch_of(&schema, arrays, batch.num_rows())
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }
}

impl DisplayAs for DblinkExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {:?}", self.name(), self.run)
    }
}
