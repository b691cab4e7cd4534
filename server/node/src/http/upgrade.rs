//! The requests of a driver: to ask who a node is, to open a session, and to cancel a query in it.

use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::header::{CONNECTION, UPGRADE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use keyway_engine::{Session, SessionOptions};
use keyway_protocol::{Result, SqlState, frame};

use super::{Failure, partial_deadline, sign_in};
use crate::gate::{Purpose, Seat, Visit};
use crate::node::Node;

const LONGEST_CANCEL: usize = 256;

pub(super) async fn identity(State(node): State<Arc<Node>>) -> impl IntoResponse {
    (StatusCode::NO_CONTENT, [(frame::NODE_HEADER, node.identity.clone())])
}

/// A session that is refused is upgraded too, so that drivers read every error from a frame.
pub(super) async fn session(
    State(node): State<Arc<Node>>,
    Query(options): Query<Vec<(String, String)>>,
    mut request: Request,
) -> Result<Response, Failure> {
    if request.headers().get(UPGRADE).is_none_or(|protocol| protocol != frame::UPGRADE) {
        return Err(SqlState::PROTOCOL_VIOLATION.error("this path is for drivers; send SQL to /v1/query").into());
    }
    let upgrade = hyper::upgrade::on(&mut request);
    let session = open(&node, options, request.headers()).await;
    node.clone().tasks.spawn(async move {
        if let Some((stream, unread)) = upgrade.await.ok().and_then(crate::stream::of) {
            crate::session::serve(node, session, stream, unread).await;
        }
    });
    Ok((StatusCode::SWITCHING_PROTOCOLS, [(CONNECTION, "upgrade"), (UPGRADE, frame::UPGRADE)]).into_response())
}

async fn open(node: &Arc<Node>, pairs: Vec<(String, String)>, headers: &HeaderMap) -> Result<(Session, Seat)> {
    node.cluster.ready().await?;
    let mut options = SessionOptions { user: sign_in::user(node, headers).await?, ..SessionOptions::default() };
    for (name, value) in pairs {
        match name.as_str() {
            "tablespace" => options.tablespace = Some(value),
            "zone" => options.zone = Some(value),
            "key" => options.keys.push(value),
            "dialect" => options.quoted_strings = value == "splout",
            "partial" => options.partial = value == "true",
            "partial_deadline" => options.partial_deadline = partial_deadline(Some(value.parse().unwrap_or(f32::NAN)))?,
            _ => return Err(SqlState::CANNOT_CONNECT.error(format!("this server has no option {name:?}"))),
        }
    }
    node.open_session(&Visit::current(), Purpose::Session, options)
}

/// The body is a session's token, a request's id and the identity of their node, to which any other passes it on.
/// The reply does not tell whether there is such a session.
pub(super) async fn cancel(State(node): State<Arc<Node>>, body: String) -> StatusCode {
    let [token, request, identity] = body.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        return StatusCode::BAD_REQUEST;
    };
    let (Ok(request), true) = (request.parse(), body.len() <= LONGEST_CANCEL) else { return StatusCode::BAD_REQUEST };
    if identity == node.identity {
        node.cancels.cancel(token, request);
        return StatusCode::NO_CONTENT;
    }
    let owner = node.cluster.members().others().find(|member| member.id == identity).cloned();
    match owner.map(|owner| node.cluster.peer(&owner.name)) {
        Some(Ok(owner)) if owner.send(frame::CANCEL_PATH, body).await.is_ok() => StatusCode::NO_CONTENT,
        _ => StatusCode::BAD_GATEWAY,
    }
}
