//! The part of the administration interface that opens live sources, which only a node can reach.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use keyway_catalog::definition::Live;
use keyway_deploy::api;
use keyway_engine::{Defined, Finding, Site};

use super::Failure;

pub fn routes(site: Arc<Site>) -> Router {
    let routes = Router::new().route(api::DEFINE, post(define)).route(api::CHECK, post(check));
    routes.layer(DefaultBodyLimit::max(api::MAX_JSON_BYTES)).with_state(site)
}

async fn define(State(site): State<Arc<Site>>, Json(live): Json<Live>) -> Result<Json<Defined>, Failure> {
    site.define(&live).await.map(Json).map_err(Failure)
}

async fn check(State(site): State<Arc<Site>>, Json(live): Json<Live>) -> Result<Json<Vec<Finding>>, Failure> {
    site.check(&live).await.map(Json).map_err(Failure)
}
