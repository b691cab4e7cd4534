//! The node's HTTP paths.

mod admin;
mod audit;
mod body;
mod dashboard;
mod deployer;
mod guard;
mod links;
mod metrics;
mod query;
mod sign_in;
mod sources;
mod splout;
mod upgrade;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use keyway_engine::User;
use keyway_protocol::frame::{CANCEL_PATH, NODE_PATH, SESSION_PATH};
use keyway_protocol::{Error, SqlState};
use serde_json::json;

use self::audit::Auditor;
pub(crate) use self::guard::guard;
pub(crate) use self::links::LinkOrder;
use crate::gate::Visit;
use crate::node::Node;

pub(crate) fn routes(node: &Arc<Node>) -> Router {
    let deploys = admin::deploy_routes(node.cluster.clone()).merge(splout::admin_routes(node));
    let admin = admin::routes(node.cluster.clone())
        .merge(sources::routes(node.engine.site().clone()))
        .merge(metrics::admin_routes(node))
        .merge(links::routes(node.federation.clone()))
        .route_layer(from_fn_with_state(node.clone(), as_admin));
    node.cluster.add_routes(Router::new().route(CANCEL_PATH, post(upgrade::cancel)).with_state(node.clone()));
    Router::new()
        .route("/health", get(health))
        .route(NODE_PATH, get(upgrade::identity))
        .route(SESSION_PATH, get(upgrade::session))
        .route(CANCEL_PATH, post(upgrade::cancel))
        .merge(metrics::routes())
        .merge(dashboard::routes())
        .merge(query::routes())
        .merge(splout::routes())
        .with_state(node.clone())
        .merge(admin)
        .merge(deploys.route_layer(from_fn_with_state(node.clone(), as_deployer)))
        .layer(from_fn_with_state(node.clone(), body::receive))
}

async fn health(State(node): State<Arc<Node>>) -> Result<&'static str, Failure> {
    Ok(node.cluster.ready().await.map(|()| "ok\n")?)
}

async fn as_admin(State(node): State<Arc<Node>>, request: Request, next: Next) -> Result<Response, Failure> {
    administer(&node, request, next, |user| user.require_administrator("use this path")).await
}

/// For the administrator of any tablespace. Each path checks which, by the `User` among the request's extensions.
async fn as_deployer(State(node): State<Arc<Node>>, request: Request, next: Next) -> Result<Response, Failure> {
    administer(&node, request, next, deployer::admit).await
}

async fn administer(
    node: &Arc<Node>,
    mut request: Request,
    next: Next,
    admit: fn(&User) -> keyway_protocol::Result<()>,
) -> Result<Response, Failure> {
    let user = sign_in::user(node, request.headers()).await?;
    let (auditor, may_change) = (Auditor::new(node, user.name()), !request.method().is_safe());
    let admitted = match user {
        User::Anonymous => {
            Err(SqlState::NOT_AUTHENTICATED.error("this takes an administrator's user name and password"))
        }
        _ => admit(&user),
    };
    if let Err(refusal) = &admitted
        && may_change
    {
        auditor.refused("request", json!({ "path": request.uri().path() }), refusal);
    }
    admitted?;
    request.extensions_mut().insert(user);
    request.extensions_mut().insert(auditor);
    let _busy = Visit::current().busy();
    let response = next.run(request).await;
    node.engine.settle().await;
    if may_change {
        node.federation.tell().await;
    }
    Ok(response)
}

/// An error as a reply.
pub(crate) struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure(error)
    }
}

impl Failure {
    /// What stands under `"error"` in a reply.
    pub fn json(&self) -> serde_json::Value {
        let mut error = json!({ "sqlstate": self.0.state().as_str(), "message": self.0.message() });
        if let Some(position) = self.0.position() {
            error["position"] = json!({ "line": position.line, "column": position.column });
        }
        error
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.state() {
            SqlState::NOT_AUTHENTICATED | SqlState::WRONG_PASSWORD => StatusCode::UNAUTHORIZED,
            SqlState::NOT_ALLOWED => StatusCode::FORBIDDEN,
            SqlState::UNKNOWN_TABLESPACE => StatusCode::NOT_FOUND,
            SqlState::WRONG_STATE | SqlState::OVERTAKEN => StatusCode::CONFLICT,
            SqlState::LIMIT_EXCEEDED => StatusCode::PAYLOAD_TOO_LARGE,
            SqlState::DISK_FULL => StatusCode::INSUFFICIENT_STORAGE,
            SqlState::OUT_OF_MEMORY | SqlState::SHUTTING_DOWN | SqlState::CATCHING_UP | SqlState::NODE_UNAVAILABLE => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            SqlState::TOO_MANY_CONNECTIONS | SqlState::TOO_MANY_QUERIES => StatusCode::SERVICE_UNAVAILABLE,
            SqlState::REQUEST_STALLED => StatusCode::REQUEST_TIMEOUT,
            SqlState::TIMEOUT => StatusCode::GATEWAY_TIMEOUT,
            SqlState::IO | SqlState::INTERNAL | SqlState::DAMAGED => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, Json(json!({ "error": self.json() }))).into_response()
    }
}

/// Reads the option of this name: ten seconds unless it is given, and no limit for 0.
fn partial_deadline(seconds: Option<f32>) -> keyway_protocol::Result<Option<std::time::Duration>> {
    let deadline = std::time::Duration::try_from_secs_f32(seconds.unwrap_or(10.0));
    let deadline =
        deadline.map_err(|_| SqlState::INVALID_PARAMETER.error("partial_deadline takes a number of seconds"))?;
    Ok(Some(deadline).filter(|deadline| !deadline.is_zero()))
}
