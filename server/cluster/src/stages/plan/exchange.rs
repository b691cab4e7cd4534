//! The ways in which rows pass from one stage to the next. `from` and `to` count the tasks of the two.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_expr::expressions::{Column, UnKnownColumn, lit};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning, PhysicalExpr};
use datafusion_distributed::{BroadcastExec, NetworkBroadcastExec, NetworkCoalesceExec, NetworkShuffleExec};

use super::with_inputs;
use crate::stages::Operator;
use crate::stages::edge::EdgeExec;

type Expr = Arc<dyn PhysicalExpr>;

/// To the coordinator, by an operator that makes one stream of many. Each task applies it first, with its limit.
pub(super) fn merge(merger: &Operator, input: Operator, from: usize) -> Result<Operator> {
    let streams = NetworkCoalesceExec::try_new(with_inputs(merger, vec![input])?, from, 1)?;
    with_inputs(merger, vec![Arc::new(streams)])
}

/// Within a task.
pub(super) fn one_stream(input: Operator) -> Operator {
    match input.output_partitioning().partition_count() {
        1 => input,
        _ => Arc::new(CoalescePartitionsExec::new(input)),
    }
}

/// To the coordinator, as one stream in no order.
pub(super) fn coalesce(input: Operator, from: usize) -> Result<Operator> {
    merge(&(Arc::new(CoalescePartitionsExec::new(input.clone())) as Operator), input, from)
}

/// To the coordinator, divided and ordered as the operator above expects.
pub(super) fn gather(input: Operator, from: usize) -> Result<Operator> {
    let streams = input.output_partitioning().partition_count();
    let division =
        hashed_by(&input).map_or(Partitioning::RoundRobinBatch(streams), |by| Partitioning::Hash(by, streams));
    ordered_as(&input, Arc::new(RepartitionExec::try_new(coalesce(input.clone(), from)?, division)?))
}

/// All rows to every task, as one stream.
pub(super) fn broadcast(input: Operator, from: usize, to: usize) -> Result<Operator> {
    let input = EdgeExec::over(one_stream(input));
    let boundary = NetworkBroadcastExec::try_new(Arc::new(BroadcastExec::new(input.clone(), 1)), from)?;
    with_inputs(&(Arc::new(boundary) as Operator), vec![Arc::new(BroadcastExec::new(input, to))])
}

/// Each row to one task, by the hash that divides the input's streams. Those stay divided and ordered as they were.
pub(super) fn shuffle(input: Operator, from: usize, to: usize) -> Result<Operator> {
    if let Some(sort) = input.downcast_ref::<SortExec>().filter(|sort| sort.preserve_partitioning()) {
        return with_inputs(&input, vec![shuffle(sort.input().clone(), from, to)?]);
    }
    let any = || match input.schema().fields().first() {
        Some(field) => vec![Arc::new(Column::new(field.name(), 0)) as Expr],
        None => vec![lit(0)],
    };
    let (by, streams) = (hashed_by(&input).unwrap_or_else(any), input.output_partitioning().partition_count());
    let source = input.downcast_ref::<RepartitionExec>().map_or(&input, RepartitionExec::input);
    ordered_as(&input, shuffle_by(source.clone(), by, streams, from, to)?)
}

/// Stream `s` of task `t` gets the rows whose hash, modulo the streams of all tasks, is `t * streams + s`. So within
/// a task they are divided as DataFusion would divide them.
pub(super) fn shuffle_by(input: Operator, by: Vec<Expr>, streams: usize, from: usize, to: usize) -> Result<Operator> {
    let divided = |parts| RepartitionExec::try_new(input.clone(), Partitioning::Hash(by.clone(), parts)).map(Arc::new);
    let boundary: Operator = Arc::new(NetworkShuffleExec::try_new(divided(streams)?, from)?);
    with_inputs(&boundary, vec![divided(streams * to)?])
}

fn hashed_by(rows: &Operator) -> Option<Vec<Expr>> {
    let Partitioning::Hash(by, _) = rows.output_partitioning() else { return None };
    let is_known = |expr: &Expr| expr.exists(|part| Ok(part.is::<UnKnownColumn>())).is_ok_and(|found| !found);
    by.iter().all(is_known).then(|| by.clone())
}

fn ordered_as(before: &Operator, after: Operator) -> Result<Operator> {
    Ok(match before.output_ordering() {
        Some(order) if !after.equivalence_properties().ordering_satisfy(order.clone())? => {
            Arc::new(SortExec::new(order.clone(), after).with_preserve_partitioning(true))
        }
        _ => after,
    })
}
