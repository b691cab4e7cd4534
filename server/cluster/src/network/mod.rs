//! How nodes reach each other: HTTP/2 over mutual TLS, on the port that serves everything else.

mod body;
mod identity;
mod peer;
mod refusal;
pub(crate) mod rows;

use std::time::Duration;

use hyper::{client, server};
use hyper_util::rt::{TokioExecutor, TokioTimer};

pub use body::BodyReader;
pub(crate) use identity::{ALPN, Identity};
pub use peer::Peer;
pub(crate) use peer::Pool;
pub use refusal::Refusal;

/// The id of the node that sends a request.
pub(crate) const FROM: &str = "keyway-from";
/// The id of the node that it is meant for, as another may have taken over the address.
pub(crate) const TO: &str = "keyway-to";

/// How far one stream may run ahead of its reader.
const STREAM_WINDOW: u32 = 1 << 20;
/// So wide that streams which nobody reads hold up no other.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;
const FRAME_BYTES: u32 = 1 << 17;

/// It pings at this pace, and gives up on a ping after `patience`.
pub(crate) fn client(pace: Duration, patience: Duration) -> client::conn::http2::Builder<TokioExecutor> {
    let mut client = client::conn::http2::Builder::new(TokioExecutor::new());
    client.timer(TokioTimer::new()).keep_alive_interval(pace).keep_alive_timeout(patience).max_frame_size(FRAME_BYTES);
    client.initial_stream_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
    client
}

/// Like [`client`].
pub(crate) fn server(pace: Duration, patience: Duration) -> server::conn::http2::Builder<TokioExecutor> {
    let mut server = server::conn::http2::Builder::new(TokioExecutor::new());
    server.timer(TokioTimer::new()).keep_alive_interval(pace).keep_alive_timeout(patience).max_frame_size(FRAME_BYTES);
    server.initial_stream_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
    // A query's streams wait for each other, and are cancelled together.
    server.max_concurrent_streams(None).max_pending_accept_reset_streams(usize::MAX);
    server
}
