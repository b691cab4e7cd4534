//! Takes in a request's body, within the limits, before any path sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use keyway_protocol::SqlState;

use super::Failure;
use crate::intake::too_large;
use crate::node::Node;

const MAX_BODY: usize = 8 << 20;
/// Bytes a second. A body that trickles in more slowly has stalled, however short its pauses.
const SLOWEST: u64 = 4 << 10;
/// These sign their sender in before they read, and have limits of their own.
const ADMINISTRATION: &str = "/v1/admin/";

/// A client that is refused while it still sends may never see the reason, so the body comes before the password.
pub(super) async fn receive(State(node): State<Arc<Node>>, request: Request, next: Next) -> Result<Response, Failure> {
    if request.body().is_end_stream() || request.uri().path().starts_with(ADMINISTRATION) {
        return Ok(next.run(request).await);
    }
    let (head, body) = request.into_parts();
    let (pause, limit, began) = (node.limits.stall_timeout, node.intake.max_request.min(MAX_BODY), Instant::now());
    let (mut pieces, mut bytes, mut claim) = (body.into_data_stream(), Vec::new(), node.intake.claim());
    let stalled = |_| SqlState::REQUEST_STALLED.error("the request's body stalled (`keyway serve --stall-timeout`)");
    let broken = |cause| SqlState::INVALID_PARAMETER.error(format!("the request is not understood: {cause}"));
    let patience = |arrived: usize| {
        (pause + Duration::from_secs(arrived as u64 / SLOWEST)).saturating_sub(began.elapsed()).min(pause)
    };
    while let Some(piece) = tokio::time::timeout(patience(bytes.len()), pieces.next()).await.map_err(stalled)? {
        bytes.extend_from_slice(&piece.map_err(broken)?);
        if bytes.len() > limit {
            return Err(too_large(limit).into());
        } else if !claim.resize(bytes.len()) {
            return Err(node.intake.full().into());
        }
    }
    Ok(next.run(Request::from_parts(head, Body::from(bytes))).await)
}
