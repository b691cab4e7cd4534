//! `EXPLAIN` and `EXPLAIN ROUTE`.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, displayable, execute_stream};
use futures::TryStreamExt;
use keyway_dialect::{error, external};
use keyway_protocol::{Column, Result, SqlState, Type};

use crate::answer::Answer;
use crate::heading::Heading;
use crate::live::LiveExec;
use crate::plan::Plan;
use crate::scan::ScanExec;

fn heading(names: &[&str]) -> Arc<Heading> {
    Heading::new(names.iter().map(|name| Column { nullable: false, ..Column::new(*name, Type::Text) }).collect())
}

pub(crate) fn plan_heading() -> Arc<Heading> {
    heading(&["plan"])
}

pub(crate) fn route_heading() -> Arc<Heading> {
    heading(&["table_name", "fragment", "node", "reason"])
}

/// One row for each operator. With `analyze` the query is run first, and the rows show what each one did.
pub(crate) fn plan(plan: Plan, analyze: bool) -> Result<Answer> {
    refuse_if(plan.bindings.secrecy().plan, "plan")?;
    let (root, context) = (plan.root.clone(), plan.context.clone());
    let lines = async move {
        if analyze {
            execute_stream(root.clone(), context)?.try_for_each(async |_| Ok(())).await?;
        }
        for live in live_operators(&root) {
            live.explain().await.map_err(external)?;
        }
        let text = if analyze {
            DisplayableExecutionPlan::with_metrics(root.as_ref()).indent(false).to_string()
        } else {
            displayable(root.as_ref()).indent(false).to_string()
        };
        Ok(vec![Arc::new(StringArray::from(text.lines().collect::<Vec<_>>())) as ArrayRef])
    };
    Ok(answer(plan, plan_heading(), lines))
}

fn refuse_if(is_secret: bool, what: &str) -> Result<()> {
    let refusal = || SqlState::NOT_ALLOWED.error(format!("the query's {what} would tell what a table's policy hides"));
    (!is_secret).then_some(()).ok_or_else(refusal)
}

fn live_operators(operator: &Arc<dyn ExecutionPlan>) -> Vec<&LiveExec> {
    operator.children().into_iter().flat_map(live_operators).chain(operator.downcast_ref()).collect()
}

/// One row for each fragment that the plan would read.
pub(crate) fn route(plan: Plan, tablespace: Option<&str>, node: &str) -> Result<Answer> {
    refuse_if(plan.bindings.secrecy().route, "route")?;
    let own = tablespace.map(str::to_owned);
    let name = move |tablespace: &str, table: &str| match own.as_deref() == Some(tablespace) {
        true => table.to_owned(),
        false => format!("{tablespace}.{table}"),
    };
    // By table, place among the table's fragments, and name: the node and the reason.
    let mut fragments = BTreeMap::new();
    let visit = plan.root.apply(|operator| {
        if let Some(exec @ ScanExec { scan, .. }) = operator.downcast_ref() {
            let cursor = scan.open((0, 1)).map_err(external)?;
            let reason = scan.reason(&cursor);
            for partition in cursor.selected(scan) {
                let fragment =
                    if scan.table.key.is_empty() { "whole table".into() } else { format!("partition {partition}") };
                let place = (name(&scan.spec.tablespace, &scan.spec.table), partition as usize, fragment);
                fragments.entry(place).or_insert_with(|| (exec.reader(partition, node), reason.clone()));
            }
        }
        Ok(TreeNodeRecursion::Continue)
    });
    visit.map_err(error)?;
    let root = plan.root.clone();
    let columns = async move {
        for live in live_operators(&root) {
            for step in live.route().await.map_err(external)? {
                fragments
                    .entry((name(&step.tablespace, &step.table), step.source, step.fragment))
                    .or_insert((step.node, step.reason));
            }
        }
        let columns = [
            StringArray::from_iter_values(fragments.keys().map(|(table, ..)| table)),
            StringArray::from_iter_values(fragments.keys().map(|(.., fragment)| fragment)),
            StringArray::from_iter_values(fragments.values().map(|(node, _)| node)),
            StringArray::from_iter_values(fragments.values().map(|(_, reason)| reason)),
        ];
        Ok(columns.map(|column| Arc::new(column) as ArrayRef).into())
    };
    Ok(answer(plan, route_heading(), columns))
}

fn answer(
    mut plan: Plan,
    heading: Arc<Heading>,
    columns: impl Future<Output = datafusion::common::Result<Vec<ArrayRef>>> + Send + 'static,
) -> Answer {
    let schema = keyway_protocol::schema(&heading.columns);
    let batch = {
        let schema = schema.clone();
        async move { Ok(RecordBatch::try_new(schema, columns.await?)?) }
    };
    plan.heading = heading;
    Answer::about(plan, Box::pin(RecordBatchStreamAdapter::new(schema, futures::stream::once(batch))))
}
