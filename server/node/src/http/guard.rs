//! What every request passes before its path: none comes in the clear from afar, or from another site's page.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use keyway_protocol::frame::{CANCEL_PATH, NODE_PATH, SESSION_PATH};
use keyway_protocol::{Result, SqlState};
use tower_service::Service;

use super::{Failure, sign_in};
use crate::gate::Visit;
use crate::node::Node;
use crate::tls::Plaintext;

/// Every reply has these, unless it has its own. No other page may frame it, embed it or take it for a script.
const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];
/// Drivers and load balancers ask for these by any name. They hold no data, and no page can open a session.
const BY_ANY_NAME: [&str; 4] = ["/health", NODE_PATH, SESSION_PATH, CANCEL_PATH];

pub(crate) async fn guard(
    node: Arc<Node>,
    mut routes: Router,
    request: Request<Incoming>,
) -> Result<Response, Infallible> {
    let (head, body) = request.into_parts();
    let mut response = match admit(&node, &Visit::current(), &head).await {
        Ok(()) => routes.call(Request::from_parts(head, body)).await?,
        Err((status, refusal)) => (status, refusal).into_response(),
    };
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        for (name, value) in HEADERS {
            response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
        }
    }
    Ok(response)
}

async fn admit(node: &Arc<Node>, visit: &Visit, head: &Parts) -> Result<(), (StatusCode, Failure)> {
    let refuse = |status, message: &str| Err((status, Failure(SqlState::NOT_ALLOWED.error(message))));
    let may_be_plain = match node.tls.plaintext {
        Plaintext::Never => false,
        Plaintext::Loopback => visit.address().is_loopback(),
        Plaintext::Anywhere => true,
    };
    if !visit.has_tls() && !may_be_plain {
        return refuse(StatusCode::UPGRADE_REQUIRED, "this node takes only TLS from here: use https://");
    }
    let host = head.uri.authority().map(Authority::as_str).or(header(head, HOST.as_str()));
    if is_from_another_site(head, host) {
        return refuse(StatusCode::FORBIDDEN, "this node takes no requests from the pages of other sites");
    }
    // A site can point its own name at this node, and its pages are then of the same origin. But it has neither a
    // password, nor a certificate for that name.
    let is_expected = visit.has_tls() || host.is_none_or(|host| is_own(node, host));
    if is_expected || BY_ANY_NAME.contains(&head.uri.path()) {
        return Ok(());
    } else if head.headers.contains_key(AUTHORIZATION) {
        let user = sign_in::user(node, &head.headers).await;
        return user.map(drop).map_err(|error| (StatusCode::UNAUTHORIZED, Failure(error)));
    }
    refuse(StatusCode::FORBIDDEN, "the Host header is no name of this node: sign in, or start it with --host-name")
}

/// Empty if it is not text.
fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Browsers set these headers, and pages cannot. `Sec-Fetch-Site` is right even behind a proxy that changes `Host`,
/// but is sent only over TLS or to loopback.
fn is_from_another_site(head: &Parts, host: Option<&str>) -> bool {
    let follows_link =
        || head.method == Method::GET && head.uri.path() == "/" && header(head, "sec-fetch-dest") == Some("document");
    let is_host = |origin: &str| {
        origin.split_once("://").zip(host).is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
    };
    match header(head, "sec-fetch-site") {
        Some("same-origin" | "none") => false,
        Some(_) => !follows_link(),
        None => header(head, ORIGIN.as_str()).is_some_and(|origin| !is_host(origin)),
    }
}

fn is_own(node: &Node, host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    let mut names = node.tls.host_names.iter().map(String::as_str).chain(["localhost"]);
    name.parse::<IpAddr>().is_ok() || names.any(|own| own.eq_ignore_ascii_case(name))
}
