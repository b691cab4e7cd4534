//! Requests to another node, over one connection that they share.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, Request, Response, StatusCode, Uri};
use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http_body_util::BodyExt;
use hyper::client::conn::http2::SendRequest;
use hyper_util::rt::TokioIo;
use keyway_catalog::definition::NodeSettings;
use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_rustls::TlsConnector;

use super::{FROM, Identity, Refusal, TO, client};
use crate::hosts::Hosts;
use crate::roster::{Card, Roster};

/// In heartbeats: how long a connection that nothing uses stays open.
const IDLE: u32 = 60;
/// In heartbeats: a handshake goes on after its requests have given up, as a new one would only add to an overload.
const HANDSHAKE: u32 = 10;

type Connecting = Shared<BoxFuture<'static, Result<SendRequest<Body>, String>>>;

pub(crate) struct Pool {
    pub identity: Option<Identity>,
    hosts: Hosts,
    /// They exclude hosts too.
    pub settings: watch::Sender<Arc<NodeSettings>>,
    heartbeat: Duration,
    roster: Arc<Roster>,
    /// Connections run here, and not among the threads of a query that may keep them from their pings.
    runtime: Handle,
    /// By address, each with the time of its last request.
    connections: Mutex<HashMap<String, (Connecting, Instant)>>,
}

/// Another node, as a tower service. A request's URI needs only its path. A node that cannot be reached, or is silent
/// for three heartbeats, fails requests and the bodies of their replies with `NODE_UNAVAILABLE` and its name.
#[derive(Clone)]
pub struct Peer {
    pool: Arc<Pool>,
    address: Arc<str>,
    /// Unknown for an address to join.
    member: Option<Arc<Card>>,
}

impl Pool {
    pub fn new(identity: Option<Identity>, hosts: Hosts, heartbeat: Duration, roster: Arc<Roster>) -> Arc<Pool> {
        let (settings, connections) = Default::default();
        Arc::new(Pool { identity, hosts, settings, heartbeat, roster, runtime: Handle::current(), connections })
    }

    pub fn admits(&self, host: IpAddr) -> bool {
        self.hosts.admit(host, &self.settings.borrow())
    }

    pub fn member(self: &Arc<Self>, card: &Arc<Card>) -> Peer {
        Peer { pool: self.clone(), address: card.address.as_str().into(), member: Some(card.clone()) }
    }

    pub fn stranger(self: &Arc<Self>, address: &str) -> Peer {
        Peer { pool: self.clone(), address: address.into(), member: None }
    }

    /// Requests that are under way keep their connection to their end.
    pub fn close_idle(&self) {
        self.connections.lock().retain(|_, (_, used)| used.elapsed() < self.heartbeat * IDLE);
    }

    async fn sender(self: &Arc<Self>, address: &str) -> Result<SendRequest<Body>, String> {
        let patience = self.heartbeat * 3;
        let made = {
            let _timers = self.runtime.enter();
            tokio::time::timeout(patience, self.connection(address))
        };
        made.await.unwrap_or_else(|_| Err(format!("no answer within {patience:?}")))
    }

    pub fn close_all(&self) {
        self.connections.lock().clear();
    }

    fn connection(self: &Arc<Self>, address: &str) -> Connecting {
        let mut connections = self.connections.lock();
        if let Some((connection, used)) = connections.get_mut(address)
            && connection.clone().now_or_never().is_none_or(|made| made.is_ok_and(|sender| !sender.is_closed()))
        {
            *used = Instant::now();
            return connection.clone();
        }
        let (pool, to) = (self.clone(), address.to_owned());
        let connecting = self.runtime.spawn(async move {
            let made = tokio::time::timeout(pool.heartbeat * HANDSHAKE, pool.connect(&to)).await;
            made.unwrap_or_else(|_| Err("it does not answer".into()))
        });
        let connecting = connecting.map(|made| made.unwrap_or_else(|cause| Err(cause.to_string()))).boxed().shared();
        connections.insert(address.into(), (connecting.clone(), Instant::now()));
        connecting
    }

    async fn connect(&self, address: &str) -> Result<SendRequest<Body>, String> {
        let identity = self.identity.as_ref().ok_or("this node has no KEYWAY_CLUSTER_SECRET")?;
        let found = tokio::net::lookup_host(address).await.map_err(|cause| cause.to_string())?;
        let admitted: Vec<_> = found.filter(|found| self.admits(found.ip())).collect();
        if admitted.is_empty() {
            return Err("--allow or --deny excludes its host".into());
        }
        let stream = TcpStream::connect(&*admitted).await.map_err(|cause| cause.to_string())?;
        stream.set_nodelay(true).map_err(|cause| cause.to_string())?;
        let handshake = TlsConnector::from(identity.client.clone()).connect(identity.name.clone(), stream);
        let stream = handshake.await.map_err(|cause| match cause.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => "its KEYWAY_CLUSTER_SECRET is not this node's".into(),
            _ => format!("it hung up, as a node does that has no cluster secret or excludes this host ({cause})"),
        })?;
        let (sender, connection) = client(self.heartbeat, self.heartbeat * 2)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|cause| cause.to_string())?;
        tokio::spawn(connection);
        Ok(sender)
    }
}

impl Peer {
    /// Posts a body. A reply that is a [`Refusal`] becomes its error.
    pub async fn send(&self, path: &str, body: impl Into<Body>) -> Result<Body> {
        let request = Request::post(path).header(CONTENT_TYPE, "application/json").body(body.into());
        let request = request.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))?;
        let (head, body) = self.clone().request(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(match serde_json::from_slice::<Refusal>(&self.read(body).await?) {
            Ok(refusal) => refusal.into(),
            Err(_) => SqlState::INTERNAL.error(format!("{self} answered {path} with {}", head.status)),
        })
    }

    /// Posts JSON for JSON.
    pub async fn ask<T: DeserializeOwned>(&self, path: &str, message: &impl Serialize) -> Result<T> {
        let body = self.send(path, serde_json::to_vec(message).expect("a message is plain data")).await?;
        serde_json::from_slice(&self.read(body).await?)
            .map_err(|cause| SqlState::INTERNAL.error(format!("{self} answered {path} with something else: {cause}")))
    }

    /// All of a reply's body.
    pub async fn read(&self, body: Body) -> Result<Bytes> {
        let whole = body.collect().await.map(|whole| whole.to_bytes());
        whole.map_err(|cause| SqlState::NODE_UNAVAILABLE.error(cause.to_string()))
    }

    async fn request(self, mut request: Request<Body>) -> Result<Response<Body>> {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let uri = Uri::builder().scheme("https").authority("peer").path_and_query(path).build();
        *request.uri_mut() = uri.expect("the path comes from a URI");
        for (name, id) in [(FROM, Some(&self.pool.roster.id)), (TO, self.member.as_ref().map(|card| &card.id))] {
            request.headers_mut().extend(id.and_then(|id| Some((name.parse().ok(), HeaderValue::from_str(id).ok()?))));
        }
        let mut sender = self.pool.sender(&self.address).await.map_err(|cause| self.unreachable(&cause))?;
        let response = sender.send_request(request).await.map_err(|cause| self.broken(&cause, &sender))?;
        if response.status() == StatusCode::MISDIRECTED_REQUEST {
            return Err(self.unreachable("another node has its address, or it has forgotten this one"));
        }
        Ok(response.map(|body| Body::new(body.map_err(move |cause| self.broken(&cause, &sender)))))
    }

    /// One stream may fail while the node is well.
    fn broken(&self, cause: &hyper::Error, sender: &SendRequest<Body>) -> Error {
        match cause.is_timeout() {
            true => self.unreachable("it has stopped answering"),
            false if sender.is_closed() => self.unreachable("the connection was lost"),
            false => SqlState::NODE_UNAVAILABLE.error(format!("{self} broke off: {cause}")),
        }
    }

    fn unreachable(&self, cause: &str) -> Error {
        self.member.iter().for_each(|card| self.pool.roster.note_contact(&card.name, false));
        SqlState::NODE_UNAVAILABLE.error(format!("{self} is unavailable: {cause}"))
    }
}

impl std::fmt::Display for Peer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.member {
            Some(card) => write!(f, "node {} at {}", card.name, self.address),
            None => write!(f, "the node at {}", self.address),
        }
    }
}

impl<B> tower_service::Service<Request<B>> for Peer
where
    B: HttpBody<Data = Bytes, Error: Into<axum::BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Response<Body>>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.clone().request(request.map(Body::new)).boxed()
    }
}
