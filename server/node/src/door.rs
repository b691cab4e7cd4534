//! Sorts the connections of the one port: other nodes from clients, and TLS from plain text.

use std::sync::Arc;

use axum::Router;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use keyway_cluster::Cluster;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::LazyConfigAcceptor;

use crate::gate::Visit;
use crate::limits::Limits;
use crate::node::Node;
use crate::{http, tls};

/// The first byte of a connection that begins with TLS.
const TLS_HANDSHAKE: u8 = 0x16;
/// In heartbeats: by then a connection that says it is from another node has proved it, or has ended.
const NODE_HANDSHAKE: u32 = 40;

/// Serves a connection until it ends or becomes a session.
pub(crate) async fn converse(stream: TcpStream, visit: Arc<Visit>, routes: Router, node: Arc<Node>) -> Option<()> {
    let (deadline, mut first) = (Instant::now() + node.limits.stall_timeout, [0]);
    in_time(&node, deadline, stream.peek(&mut first)).await?;
    if first != [TLS_HANDSHAKE] {
        return speak_http(stream, visit, routes, node).await;
    }
    // On the heap, so that plain connections need no room for it.
    Box::pin(async {
        let start = in_time(&node, deadline, LazyConfigAcceptor::new(Default::default(), stream)).await?;
        if Cluster::is_node(&start) {
            let mut serving = std::pin::pin!(node.cluster.serve(start, visit.address(), &node.shutdown));
            if timeout(node.cluster.heartbeat() * NODE_HANDSHAKE, &mut serving).await.is_err() {
                let _busy = visit.busy();
                serving.await;
            }
            return Some(());
        }
        let stream = in_time(&node, deadline, start.into_stream(node.tls.config())).await?;
        visit.secure(tls::certified_name(stream.get_ref().1));
        speak_http(stream, visit, routes, node).await
    })
    .await
}

async fn in_time<T>(node: &Node, deadline: Instant, step: impl Future<Output = std::io::Result<T>>) -> Option<T> {
    node.shutdown.run_until_cancelled(timeout_at(deadline, step)).await?.ok()?.ok()
}

/// HTTP/1 or HTTP/2.
async fn speak_http<S>(stream: S, visit: Arc<Visit>, routes: Router, node: Arc<Node>) -> Option<()>
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let Limits { stall_timeout, hold_timeout, .. } = node.limits;
    let (shutdown, visitor) = (node.shutdown.clone(), visit.clone());
    let service = service_fn(move |request| visitor.serve(http::guard(node.clone(), routes.clone(), request)));
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1().timer(TokioTimer::new()).header_read_timeout(stall_timeout);
    let mut connection = std::pin::pin!(http.serve_connection_with_upgrades(TokioIo::new(stream), service));
    tokio::select! {
        ended = &mut connection => return ended.ok(),
        () = shutdown.cancelled() => {}
        () = visit.idle_for(stall_timeout) => {}
    }
    connection.as_mut().graceful_shutdown();
    // The end of a result may still be on its way to a slow reader.
    let patience = if visit.was_seated() { hold_timeout.max(stall_timeout) } else { 2 * stall_timeout };
    tokio::select! {
        ended = connection => ended.ok(),
        () = visit.idle_for(patience) => None,
    }
}
