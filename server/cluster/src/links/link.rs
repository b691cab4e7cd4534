//! One link, and the connection on which this end sends its requests.

use std::sync::Arc;

use axum::body::Body;
use axum::http::Request;
use axum::http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use hyper::client::conn::http2::SendRequest;
use keyway_protocol::{Error, Result, SqlState};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Side, Terms};
use crate::Refusal;

const MAX_REFUSAL: usize = 64 << 10;

pub(crate) struct Link {
    pub name: String,
    pub terms: Terms,
    pub(super) side: Side,
    /// Once it is removed.
    pub(super) ended: CancellationToken,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    sender: Option<SendRequest<Body>>,
    /// Counts this end's connections.
    connection: u64,
    /// Whether the two ends have exchanged what they hold, on this end's present connection and on one of theirs.
    exchanged: bool,
    heard: bool,
    problem: Option<Error>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LinkStatus {
    pub name: String,
    /// `None` for a link that the other end dials.
    pub address: Option<String>,
    pub terms: Terms,
    /// `None` while it is up.
    pub problem: Option<String>,
    /// The nodes that are known through it.
    pub nodes: Vec<String>,
}

impl Link {
    pub(super) fn new(name: &str, terms: &Terms, side: &Side) -> Arc<Link> {
        let (ended, state) = Default::default();
        Arc::new(Link { name: name.into(), terms: terms.clone(), side: side.clone(), ended, state })
    }

    pub fn is_connected(&self) -> bool {
        self.state.borrow().sender.is_some()
    }

    pub fn is_up(&self) -> bool {
        self.state.borrow().exchanged
    }

    pub fn connection(&self) -> u64 {
        self.state.borrow().connection
    }

    pub fn note_exchanged(&self, connection: u64) {
        self.state.send_modify(|state| state.exchanged |= state.connection == connection && state.sender.is_some());
    }

    pub fn note_heard(&self) {
        self.state.send_modify(|state| state.heard = true);
    }

    pub fn status(&self, nodes: Vec<String>) -> LinkStatus {
        let address = if let Side::Dialled { address, .. } = &self.side { Some(address.clone()) } else { None };
        let problem = (!self.is_up()).then(|| self.problem());
        LinkStatus { name: self.name.clone(), address, terms: self.terms.clone(), problem, nodes }
    }

    /// Posts a body. It fails at once while the link is down.
    pub async fn send(&self, path: &str, body: Body) -> Result<Body> {
        let down = |name: &str, why: &dyn std::fmt::Display| {
            SqlState::NODE_UNAVAILABLE.error(format!("link {name} is down: {why}"))
        };
        let sender = self.state.borrow().sender.clone();
        let mut sender = sender.ok_or_else(|| down(&self.name, &self.problem()))?;
        let request = Request::post(format!("https://link{path}")).header(CONTENT_TYPE, "application/json").body(body);
        let request = request.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))?;
        let (head, body) = sender.send_request(request).await.map_err(|cause| down(&self.name, &cause))?.into_parts();
        let broken = SqlState::NODE_UNAVAILABLE.error(format!("the way over link {} broke", self.name));
        let body = Body::new(body.map_err(move |_| broken.clone()));
        if head.status.is_success() {
            return Ok(body);
        }
        let refusal = axum::body::to_bytes(body, MAX_REFUSAL).await.ok();
        Err(match refusal.and_then(|refusal| serde_json::from_slice::<Refusal>(&refusal).ok()) {
            Some(refusal) => refusal.into(),
            None => SqlState::NODE_UNAVAILABLE.error(format!("link {} answered with {}", self.name, head.status)),
        })
    }

    /// Waits until the link works both ways, or has failed to.
    pub(super) async fn first_outcome(&self) -> Result<()> {
        let mut state = self.state.subscribe();
        let state = state.wait_for(|state| state.problem.is_some() || state.exchanged && state.heard).await;
        state.ok().and_then(|state| state.problem.clone()).map_or(Ok(()), Err)
    }

    /// Takes the place of any earlier connection. Gives its number.
    pub(super) fn connected(&self, sender: SendRequest<Body>) -> u64 {
        let mut connection = 0;
        self.state.send_modify(|state| {
            connection = state.connection + 1;
            *state = State { sender: Some(sender), connection, heard: state.heard, ..State::default() };
        });
        connection
    }

    /// Without a number, it is an attempt that failed.
    pub(super) fn lost(&self, connection: Option<u64>, problem: Error) {
        self.state.send_modify(|state| {
            if connection.map_or(state.sender.is_none(), |connection| connection == state.connection) {
                if state.problem.as_ref() != Some(&problem) {
                    tracing::warn!("link {} is down: {problem}", self.name);
                }
                *state = State { connection: state.connection, problem: Some(problem), ..State::default() };
            }
        });
    }

    fn problem(&self) -> String {
        self.state.borrow().problem.as_ref().map_or_else(|| "it has not connected yet".into(), Error::to_string)
    }
}
