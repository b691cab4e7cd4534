//! What other nodes ask of this one for their queries. Only members of the cluster reach these paths.

use std::io;
use std::sync::Arc;
use std::task::Poll;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, stream};
use keyway_dialect::error;
use keyway_engine::{BatchSize, Engine, Task};
use keyway_protocol::wire::Reader;
use keyway_protocol::{Result, SqlState};

use super::channel::{Channels, for_task};
use super::paths::{SCAN, STREAM, TASK};
use super::tasks::{Kept, read_key};
use super::{Stages, codec};
use crate::Refusal;
use crate::network::rows;

type Node = State<(Stages, Arc<Engine>)>;

pub(super) fn routes(stages: Stages, engine: Arc<Engine>) -> Router {
    let routes = Router::new().route(SCAN, post(scan)).route(TASK, post(task)).route(STREAM, post(stream));
    // A plan is as long as its statement makes it.
    routes.layer(DefaultBodyLimit::disable()).with_state((stages, engine))
}

async fn scan(State((_, engine)): Node, request: Bytes) -> Body {
    let workers = engine.workers();
    rows::send(async move { engine.serve_scan(&request) }.try_flatten_stream().boxed(), &workers).await
}

async fn stream(State((stages, engine)): Node, request: Bytes) -> Body {
    let rows = async move {
        let mut reader = Reader(&request);
        stages.tasks.stream(&read_key(&mut reader)?, reader.u32()? as usize)
    };
    rows::send(rows.try_flatten_stream().boxed(), &engine.workers()).await
}

async fn task(State((stages, engine)): Node, request: Bytes) -> Result<Body, Refusal> {
    let accepted = engine.workers().spawn(async move { accept(stages, &engine, &request) }).await;
    let accepted = accepted.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))??;
    Ok(Body::from_stream(stream::poll_fn(move |_| {
        let _accepted = &accepted;
        Poll::<Option<io::Result<Bytes>>>::Pending
    })))
}

fn accept(stages: Stages, engine: &Arc<Engine>, request: &[u8]) -> Result<(Arc<Task>, Kept)> {
    let mut reader = Reader(request);
    let (key, tasks) = (read_key(&mut reader)?, reader.u32()? as usize);
    let size = BatchSize { most_rows: reader.u32()? as usize, row_memory: reader.u64()? as usize };
    let context = engine.task_context(size)?;
    let task = Arc::new(Task::new(engine, &context));
    let root = codec::read(reader.0, &task, &context).map_err(error)?;
    let context = for_task(&Channels::of_worker(stages.clone()).context(&context), &key, tasks);
    Ok((task, stages.tasks.keep(key, root, context)))
}
