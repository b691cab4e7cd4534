//! An error on its way between nodes.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use keyway_protocol::{Error, SqlState};
use serde::{Deserialize, Serialize};

/// An error as the reply to another node, where [`super::Peer::send`] makes it the same error again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    state: String,
    message: String,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        Refusal { state: error.state().as_str().into(), message: error.message().into() }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Error {
        SqlState::parse(&refusal.state).unwrap_or(SqlState::INTERNAL).error(refusal.message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, Json(self)).into_response()
    }
}
