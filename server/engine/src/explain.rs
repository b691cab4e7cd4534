//! `EXPLAIN` and `EXPLAIN ROUTE`.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{displayable, execute_stream};
use futures::TryStreamExt;
use keyway_dialect::{error, external};
use keyway_protocol::key::KeyRange;
use keyway_protocol::{Column, Result, Type};

use crate::answer::{Answer, Heading};
use crate::plan::Plan;
use crate::scan::{Scan, ScanExec};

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
pub(crate) fn plan(plan: Plan, analyze: bool) -> Answer {
    let (root, context) = (plan.root.clone(), plan.context.clone());
    let lines = async move {
        let text = if analyze {
            execute_stream(root.clone(), context)?.try_for_each(async |_| Ok(())).await?;
            DisplayableExecutionPlan::with_metrics(root.as_ref()).indent(false).to_string()
        } else {
            displayable(root.as_ref()).indent(false).to_string()
        };
        Ok(vec![Arc::new(StringArray::from(text.lines().collect::<Vec<_>>())) as ArrayRef])
    };
    answer(plan, plan_heading(), lines)
}

/// One row for each fragment that the plan would read.
pub(crate) fn route(plan: Plan, tablespace: Option<&str>, node: &str) -> Result<Answer> {
    let mut fragments = BTreeMap::new();
    let visit = plan.root.apply(|operator| {
        if let Some(ScanExec { scan, .. }) = operator.downcast_ref() {
            let table = match &scan.spec {
                spec if Some(spec.tablespace.as_str()) == tablespace => spec.table.clone(),
                spec => format!("{}.{}", spec.tablespace, spec.table),
            };
            let (partitions, reason) = fragments_of(scan).map_err(external)?;
            for partition in partitions {
                fragments.entry((table.clone(), partition)).or_insert_with(|| reason.clone());
            }
        }
        Ok(TreeNodeRecursion::Continue)
    });
    visit.map_err(error)?;
    let fragment = |partition: &Option<u32>| partition.map_or("whole table".into(), |n| format!("partition {n}"));
    let columns = [
        StringArray::from_iter_values(fragments.keys().map(|(table, _)| table)),
        StringArray::from_iter_values(fragments.keys().map(|(_, partition)| fragment(partition))),
        StringArray::from_iter_values(fragments.keys().map(|_| node)),
        StringArray::from_iter_values(fragments.values()),
    ];
    Ok(answer(plan, route_heading(), async { Ok(columns.map(|column| Arc::new(column) as ArrayRef).into()) }))
}

/// A scan's partitions (`None` for a table without a key), and why it reads them.
fn fragments_of(scan: &Scan) -> Result<(Vec<Option<u32>>, String)> {
    let (table, selection) = (scan.table.manifest(), scan.open((0, 1))?.selection);
    let key = table.key_columns().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
    let reason = match (&selection.index, selection.keys.ranges()) {
        (Some((index, _)), _) => {
            let columns = table.indexes[*index].columns.iter().map(|column| table.columns[*column].name.as_str());
            format!("index on {}", columns.collect::<Vec<_>>().join(", "))
        }
        _ if table.key.is_empty() => "the table has no key".into(),
        _ if selection.prefixed => "the key prefix".into(),
        _ if selection.partition.is_some() => "the partition prefix".into(),
        _ if selection.keys.is_all() => format!("no filter on the key ({key})"),
        (_, [one]) if one.is_one_key() => format!("one key ({key})"),
        (_, keys) if keys.iter().all(KeyRange::is_one_key) => format!("{} keys ({key})", keys.len()),
        _ => format!("a range of the key ({key})"),
    };
    let partitions = table.scheme.prune(&selection.keys).into_iter();
    let partitions = partitions.filter(|partition| selection.partition.is_none_or(|only| only == *partition));
    Ok((partitions.map(|partition| (!table.key.is_empty()).then_some(partition)).collect(), reason))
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
