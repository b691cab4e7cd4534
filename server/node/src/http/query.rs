//! `POST /v1/query`.
//!
//! To run a statement: `super::sign_in::user(&node, &headers).await?`; then, inside `spawn_blocking` (planning is
//! synchronous), `keyway_engine::Session::open(&node.engine, SessionOptions { .. })?.execute(&Query { .. })?`.
//! The `Answer` has `heading()`; alternate `poll_ready(cx)` (true: rows are ready) and `write(&mut bytes)`, which
//! appends one wire batch for `keyway_protocol::batch::Batch::new`. Poll it on that blocking thread, with
//! `Handle::block_on`, since it may compute or fault on cold pages. `crate::session::guarded` turns a panic into an
//! error; `node.shutdown` and `node.stopping_for()` tell of a shutdown. Timeouts are the caller's job.

use std::sync::Arc;

use axum::Router;

use crate::node::Node;

pub(super) fn routes() -> Router<Arc<Node>> {
    Router::new()
}
