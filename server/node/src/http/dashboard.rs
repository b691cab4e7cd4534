//! The dashboard's files. They hold no data, so anyone may have them.

use axum::Router;
use axum::http::HeaderName;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::{MethodRouter, get};

/// The page runs only these files, talks only to this node, lies in no frame, and cannot turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "same-origin"),
    // Otherwise a browser could mix the files of two releases.
    (CACHE_CONTROL, "no-cache"),
];

/// Each file's path, type and text.
macro_rules! files {
    ($($ty:literal: $($name:literal),+;)+) => {
        &[$($((concat!("/dashboard/", $name), $ty, include_str!(concat!("../../dashboard/", $name)))),+),+]
    };
}

const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "style/theme.css", "style/frame.css", "style/parts.css", "style/query.css",
        "style/drawings.css";
    "text/javascript; charset=utf-8": "main.js", "frame.js", "sign-in.js",
        "client/client.js", "client/result.js", "client/admin.js", "client/network.js", "client/catalog.js",
        "parts/dom.js", "parts/format.js", "parts/widgets.js", "parts/poll.js", "parts/graph.js", "parts/chart.js",
        "query/screen.js", "query/editor.js", "query/sql.js", "query/schema.js", "query/tree.js", "query/results.js",
        "query/csv.js", "query/route.js",
        "screens/topology.js", "screens/tablespaces.js", "screens/partitions.js", "screens/versions.js",
        "screens/sources.js", "screens/running.js", "screens/metrics.js";
};

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let page = Router::new().route("/", file("text/html; charset=utf-8", include_str!("../../dashboard/index.html")));
    FILES.iter().fold(page, |routes, (path, ty, text)| routes.route(path, file(ty, text)))
}

fn file<S: Clone + Send + Sync + 'static>(ty: &'static str, text: &'static str) -> MethodRouter<S> {
    get(move || async move { (HEADERS, [(CONTENT_TYPE, ty)], text) })
}
