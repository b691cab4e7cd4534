//! Serves the connections of other nodes.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio_rustls::StartHandshake;
use tokio_util::sync::CancellationToken;

use crate::network::{ALPN, FROM, TO, server};
use crate::{Cluster, links};

/// In heartbeats: how long a handshake may take, and how long a silent node keeps its requests running.
const PATIENCE: u32 = 20;

impl Cluster {
    /// Adds paths that only other members reach. Call it before the node listens.
    pub fn add_routes(self: &Arc<Self>, routes: axum::Router) {
        let mut all = self.routes.lock();
        *all = all.clone().merge(routes.route_layer(from_fn_with_state(self.clone(), between_members)));
    }

    /// Whether a TLS connection is another node's or a link's, of whatever release, and not a client's.
    pub fn is_node(start: &StartHandshake<TcpStream>) -> bool {
        start.client_hello().alpn().is_some_and(|mut protocols| protocols.any(|it| it.starts_with(b"keyway-")))
    }

    /// Serves such a connection, if it is from a holder of the secret or a link, until it or the node ends.
    pub async fn serve(&self, start: StartHandshake<TcpStream>, from: IpAddr, shutdown: &CancellationToken) {
        let mut settings = self.pool.settings.subscribe();
        let excluded = async { while self.pool.admits(from) && settings.changed().await.is_ok() {} };
        tokio::select! {
            biased;
            () = excluded => self.warn_once(format!("refused a node at {from}, which --allow or --deny excludes")),
            () = self.converse(start, from, shutdown) => {}
        }
    }

    async fn converse(&self, start: StartHandshake<TcpStream>, from: IpAddr, shutdown: &CancellationToken) {
        let patience = self.options.heartbeat * PATIENCE;
        let offers = |wanted| start.client_hello().alpn().is_some_and(|mut protocols| protocols.any(|it| it == wanted));
        if let Some(links) = self.links.get().filter(|_| offers(links::ALPN)) {
            return shutdown.run_until_cancelled(links.accept(start)).await.unwrap_or_default();
        }
        let Some(identity) = self.pool.identity.as_ref().filter(|_| offers(ALPN)) else { return };
        let handshake = async {
            let accepted = start.into_stream(identity.server.clone()).await;
            if accepted.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::InvalidData) {
                self.warn_once(format!("refused a node at {from}, which has another cluster secret"));
            }
            accepted.ok()
        };
        let handshake = shutdown.run_until_cancelled(tokio::time::timeout(patience, handshake));
        let Some(Ok(Some(stream))) = handshake.await else { return };

        let routes = TowerToHyperService::new(self.routes.lock().clone());
        let connection = server(patience, patience).serve_connection(TokioIo::new(stream), routes);
        let mut connection = std::pin::pin!(connection);
        if shutdown.run_until_cancelled(&mut connection).await.is_none() {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}

async fn between_members(State(cluster): State<Arc<Cluster>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let [to, from] = [TO, FROM].map(|name| headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default());
    if to != cluster.roster.id || cluster.roster.is_forgotten(from) {
        return StatusCode::MISDIRECTED_REQUEST.into_response();
    }
    next.run(request).await
}
