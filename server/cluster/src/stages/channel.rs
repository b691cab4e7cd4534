//! How the library's coordinator and operators reach the tasks of a stage, on this node or another.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, DistributedExt, DistributedTaskContext, ExecuteTaskRequest,
    GetWorkerInfoRequest, GetWorkerInfoResponse, MaybeEncoded, RouteTasksEvent, RouteTasksEventResponse,
    SetPlanRequest, TaskKey, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use keyway_dialect::external;
use keyway_engine::BatchSize;
use keyway_protocol::SqlState;
use keyway_protocol::wire::Writer;
use tokio::sync::watch;
use url::Url;

use super::tasks::write_key;
use super::{Operator, Stages, codec, paths};

/// How many tasks are still to be accepted, or why one was not.
type Unaccepted = keyway_protocol::Result<usize>;

#[derive(Clone)]
pub(super) struct Channels {
    stages: Stages,
    /// No rows are asked for until every task is in place. So none is asked for too early, and a node that is
    /// gone fails the query while it can still be planned again.
    unaccepted: watch::Sender<Unaccepted>,
    /// How long a node may take to accept.
    deadline: Option<Duration>,
}

impl Channels {
    pub fn of_coordinator(stages: Stages, tasks: usize, deadline: Option<Duration>) -> Channels {
        Channels { stages, unaccepted: watch::Sender::new(Ok(tasks)), deadline }
    }

    pub fn of_worker(stages: Stages) -> Channels {
        Channels::of_coordinator(stages, 0, None)
    }

    pub fn context(self, base: &TaskContext) -> Arc<TaskContext> {
        configured(base, |config| config.with_distributed_channel_resolver(self))
    }

    /// Hands a task to a node, which has it until the result is dropped.
    async fn hand_over(
        &self,
        node: &str,
        task: Handed,
        context: &TaskContext,
    ) -> keyway_protocol::Result<Box<dyn Send>> {
        let Handed { key, tasks, root } = task;
        if node == self.stages.name() {
            return Ok(Box::new(self.stages.tasks.keep(key, root, for_task(context, &key, tasks))));
        }
        let mut request = Vec::new();
        write_key(&key, &mut request);
        request.u32(tasks as u32);
        let size = BatchSize::of(context);
        request.u32(size.most_rows as u32);
        request.u64(size.row_memory as u64);
        request.raw(&codec::write(&root, node).map_err(keyway_dialect::error)?);
        let peer = self.stages.cluster.peer(node)?;
        let reply = tokio::time::timeout(self.deadline.unwrap_or(Duration::MAX), peer.send(paths::TASK, request)).await;
        Ok(Box::new(reply.map_err(|_| SqlState::NODE_UNAVAILABLE.error(format!("{peer} missed the deadline")))??))
    }
}

struct Handed {
    key: TaskKey,
    /// Of its stage.
    tasks: usize,
    root: Operator,
}

/// The tasks of every stage run on the first of these nodes, in order.
pub(super) fn for_team(base: &TaskContext, nodes: &[String]) -> Arc<TaskContext> {
    let url = |node| Url::parse_with_params("node:", [("name", node)]).expect("any text can be a parameter");
    let urls = Vec::from_iter(nodes.iter().map(url));
    let route = move |stage: RouteTasksEvent| Some(Ok(RouteTasksEventResponse::new(urls[..stage.task_count].to_vec())));
    configured(base, |config| config.with_distributed_route_tasks_handler(route))
}

pub(super) fn for_task(base: &TaskContext, key: &TaskKey, task_count: usize) -> Arc<TaskContext> {
    let place = DistributedTaskContext { task_index: key.task_number, task_count };
    configured(base, |config| config.with_extension(Arc::new(place)))
}

/// It has no functions, as a plan holds its own.
fn configured(base: &TaskContext, edit: impl FnOnce(SessionConfig) -> SessionConfig) -> Arc<TaskContext> {
    let (config, (scalar, higher, aggregate, window)) = (edit(base.session_config().clone()), Default::default());
    TaskContext::new(None, base.session_id(), config, scalar, higher, aggregate, window, base.runtime_env()).into()
}

#[async_trait]
impl ChannelResolver for Channels {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let (_, node) = url.query_pairs().next().ok_or_else(|| internal_datafusion_err!("{url} names no node"))?;
        Ok(Box::new(Channel { channels: self.clone(), node: node.into() }))
    }
}

#[derive(Clone)]
struct Channel {
    channels: Channels,
    node: String,
}

#[async_trait]
impl WorkerChannel for Channel {
    /// The result gives nothing. It keeps the task until `query` ends, or it is dropped.
    async fn coordinator_channel(
        &mut self,
        _: HeaderMap,
        request: SetPlanRequest,
        query: BoxStream<'static, CoordinatorToWorkerMsg>,
        _: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let MaybeEncoded::Decoded(root) = request.plan else { return internal_err!("a stage has no operators") };
        let task = Handed { key: request.task_key, tasks: request.task_count, root };
        let (Channel { channels, node }, context) = (self.clone(), context.clone());
        let keep = async move {
            let kept = channels.hand_over(&node, task, &context).await;
            channels.unaccepted.send_modify(|unaccepted| {
                *unaccepted =
                    unaccepted.clone().and_then(|count| kept.as_ref().map(|_| count - 1).map_err(Clone::clone));
            });
            std::future::pending().await
        };
        Ok(keep.into_stream().take_until(query.count()).boxed())
    }

    /// Each stream is a request of its own, with its own back-pressure. The stage's root divides its rows already.
    async fn execute_task(
        &mut self,
        _: HeaderMap,
        request: ExecuteTaskRequest,
        _: ExecutionPlanMetricsSet,
        _: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        let (Channels { stages, unaccepted, .. }, key) = (&self.channels, request.task_key);
        let mut unaccepted = unaccepted.subscribe();
        let settled = unaccepted.wait_for(|unaccepted| !matches!(unaccepted, Ok(1..))).await.map(|it| it.clone());
        settled.expect("the channel has a sender").map_err(external)?;
        let open = |number: usize| {
            let rows = if self.node == stages.name() {
                let tasks = stages.tasks.clone();
                stream::once(async move { tasks.stream(&key, number) }).try_flatten().boxed()
            } else {
                let mut request = Vec::new();
                write_key(&key, &mut request);
                request.u32(number as u32);
                stages.rows_from(&self.node, paths::STREAM, request.into())
            };
            rows.map_err(external).boxed()
        };
        Ok((request.target_partition_start..request.target_partition_end).map(open).collect())
    }

    async fn get_worker_info(&mut self, _: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        Ok(GetWorkerInfoResponse { version: env!("CARGO_PKG_VERSION").into() })
    }
}
