//! The part of the administration interface that makes and ends links.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Extension, Json, Router};
use keyway_cluster::{Federation, Terms};
use keyway_deploy::api;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Auditor, Failure};

/// Each gives what the method of [`Federation`] does.
#[derive(Serialize, Deserialize)]
pub(crate) enum LinkOrder {
    List,
    Grant { name: String, terms: Terms },
    Add { name: String, address: String, token: String, terms: Terms },
    Remove { name: String },
}

pub fn routes(federation: Federation) -> Router {
    Router::new().route(api::LINKS, post(obey)).with_state(federation)
}

async fn obey(
    State(federation): State<Federation>,
    sender: Extension<Auditor>,
    Json(order): Json<LinkOrder>,
) -> Result<Response, Failure> {
    Ok(match order {
        LinkOrder::List => Json(federation.links()).into_response(),
        LinkOrder::Grant { name, terms } => {
            let details = json!({ "link": name, "terms": terms });
            Json(sender.log("link-grant", details, federation.grant(name, terms)).await?).into_response()
        }
        LinkOrder::Add { name, address, token, terms } => {
            let details = json!({ "link": name, "address": address, "terms": terms });
            Json(sender.log("link-add", details, federation.add(name, address, &token, terms)).await?).into_response()
        }
        LinkOrder::Remove { name } => {
            Json(sender.log("link-remove", json!({ "link": name }), federation.remove(name)).await?).into_response()
        }
    })
}
