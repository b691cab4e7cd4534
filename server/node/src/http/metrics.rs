//! `/metrics` for Prometheus, and the recent samples for the dashboard.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use keyway_engine::User;
use keyway_protocol::SqlState;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Failure, sign_in};
use crate::metrics;
use crate::node::Node;

pub(super) fn routes() -> Router<Arc<Node>> {
    Router::new().route("/metrics", get(scrape))
}

pub(super) fn admin_routes(node: &Arc<Node>) -> Router {
    Router::new().route("/v1/metrics/recent", get(recent)).with_state(node.clone())
}

/// Any user may, so that a scraper needs no right to anything. The metrics name no user, table or source.
async fn scrape(State(node): State<Arc<Node>>, headers: HeaderMap) -> Result<impl IntoResponse, Failure> {
    if sign_in::user(&node, &headers).await? == User::Anonymous {
        return Err(SqlState::NOT_AUTHENTICATED.error("the metrics take a user's name and password").into());
    }
    let text = metrics::exposition(&node.engine, &node.cluster, &node.gate, &node.limits);
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

#[derive(Deserialize)]
struct Since {
    #[serde(default)]
    after: u64,
}

async fn recent(State(node): State<Arc<Node>>, Query(Since { after }): Query<Since>) -> Json<Value> {
    Json(json!({ "samples": node.history.after(after) }))
}
