//! Who sent a request.

use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine};
use keyway_engine::User;
use keyway_protocol::{Result, SqlState};

use crate::node::Node;

/// Nobody, for a request without credentials. Wrong ones are an error even where none are needed.
pub(super) async fn user(node: &Arc<Node>, headers: &HeaderMap) -> Result<User> {
    let Some(header) = headers.get(AUTHORIZATION) else { return Ok(User::Anonymous) };
    let basic = || {
        let (_, encoded) =
            header.to_str().ok()?.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
        let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        decoded.split_once(':').map(|(name, password)| (name.to_owned(), password.to_owned()))
    };
    let (name, password) =
        basic().ok_or_else(|| SqlState::NOT_AUTHENTICATED.error("sign in with HTTP Basic authentication"))?;
    node.authenticate(name, password).await
}
