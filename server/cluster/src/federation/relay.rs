//! Takes a request along a path to the one node that is to answer it, and its rows back.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Router};
use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use keyway_engine::{Address, Batches, Guest, Session};
use keyway_protocol::wire::{Reader, Writer};
use keyway_protocol::{Error, Result, SqlState};
use serde::{Deserialize, Serialize};

use super::Shared;
use super::advert::{Hop, MAX_HOPS, Neighbour};
use super::atlas::Route;
use crate::Refusal;
use crate::links::Link;
use crate::network::rows;

const ASK: &str = "/v1/federation/ask";

/// What precedes the engine's request.
#[derive(Serialize, Deserialize)]
struct Envelope {
    /// From the node that receives it to the one that answers.
    path: Vec<Hop>,
    /// Folded. It picks among several links to one node.
    tablespace: Option<String>,
    guest: Option<Guest>,
}

pub(super) fn routes() -> Router<Arc<Shared>> {
    let pass = async |State(shared): State<Arc<Shared>>, link: Option<Extension<Arc<Link>>>, body: Bytes| {
        shared.pass(link.as_deref().map(Arc::as_ref), body).await.map_err(Refusal::from)
    };
    Router::new().route(ASK, post(pass))
}

impl Shared {
    /// Tries the next route only while no row has come, so that the rows are of one answer.
    pub(super) fn ask(
        self: &Arc<Self>,
        to: &Address,
        guest: Option<Guest>,
        request: Bytes,
        may_repeat: bool,
    ) -> Batches {
        let (shared, routes, to) = (self.clone(), self.atlas.lock().routes_to(to), to.clone());
        let rows = async move {
            let mut first_failure = None;
            for route in routes.into_iter().take(if may_repeat { usize::MAX } else { 1 }) {
                let mut rows = shared.clone().along(route, &to, guest.clone(), request.clone());
                match rows.try_next().await {
                    Ok(None) => return Ok(stream::empty().boxed()),
                    Ok(Some(first)) => return Ok(stream::iter([Ok(first)]).chain(rows).boxed()),
                    Err(failure) if failure.state() != SqlState::NODE_UNAVAILABLE => return Err(failure),
                    Err(failure) => _ = first_failure.get_or_insert(failure),
                }
            }
            let unknown = || SqlState::NODE_UNAVAILABLE.error(format!("node {} is no longer in reach", to.name));
            Err(first_failure.unwrap_or_else(unknown))
        };
        rows.try_flatten_stream().boxed()
    }

    fn along(self: Arc<Self>, route: Route, to: &Address, guest: Option<Guest>, request: Bytes) -> Batches {
        let (Route { via, entry }, tablespace) = (route, to.tablespace.clone());
        let node = format!("node {}", entry.path.last().map_or(&to.name, |hop| &hop.name));
        let is_member = matches!(via, Neighbour::Member(_)) && entry.path.len() == 1;
        let rows = async move {
            match self.forward(&via, Envelope { path: entry.path, tablespace, guest }, &request).await {
                Ok(body) => Ok(rows::receive(body, node)),
                Err(failure) if is_member => Err(failure),
                Err(failure) => Err(failure.context(format_args!("{node} is unavailable"))),
            }
        };
        rows.try_flatten_stream().map_err(of_another_node).boxed()
    }

    async fn forward(&self, via: &Neighbour, mut envelope: Envelope, request: &[u8]) -> Result<Body> {
        // A guest gets no more of another link than this node would take from it.
        if let (Some(guest), Neighbour::Link(name)) = (&mut envelope.guest, via) {
            let link = self.links.get(name);
            guest.tablespaces.retain(|tablespace| link.as_ref().is_some_and(|link| link.terms.takes(tablespace)));
            if guest.tablespaces.is_empty() {
                return Err(
                    SqlState::NODE_UNAVAILABLE.error(format!("node {} shares nothing of that node", self.own.name))
                );
            }
        }
        let mut body = Vec::new();
        body.bytes(&serde_json::to_vec(&envelope).expect("an envelope is plain data"));
        body.raw(request);
        self.send(via, ASK, body.into()).await
    }

    /// Whatever has crossed a link is a guest's, and keeps only the tablespaces that this end shares.
    async fn pass(&self, link: Option<&Link>, body: Bytes) -> Result<Body> {
        let (mut reader, refuse) =
            (Reader(&body), |why: &str| SqlState::NODE_UNAVAILABLE.error(format!("node {} {why}", self.own.name)));
        let envelope = serde_json::from_slice(reader.bytes()?).ok();
        let Envelope { mut path, tablespace, mut guest } = envelope.ok_or_else(|| refuse("cannot read a request"))?;
        if path.len() > MAX_HOPS || path.first() != Some(&self.own) || path[1..].contains(&self.own) {
            return Err(refuse("is not the one that a request was meant for"));
        }
        if let Some(link) = link {
            let is_kept = |name: &&String| guest.as_ref().is_none_or(|guest| guest.tablespaces.contains(name));
            let tablespaces = Vec::from_iter(link.terms.share.iter().filter(is_kept).cloned());
            if tablespaces.is_empty() {
                return Err(refuse("shares nothing of that over its link"));
            }
            let may_change = link.terms.accepts_changes && guest.is_none_or(|guest| guest.may_change);
            guest = Some(Guest { name: format!("link {}", link.name), tablespaces, may_change });
        }
        path.remove(0);
        let Some(next) = path.first() else {
            return Ok(rows::send(
                Session::serve(&self.engine, body.slice_ref(reader.0), guest),
                &self.engine.workers(),
            )
            .await);
        };
        let via = self.neighbour(next, tablespace.as_deref()).ok_or_else(|| refuse("no longer has a way there"))?;
        self.forward(&via, Envelope { path, tablespace, guest }, reader.0).await
    }

    fn neighbour(&self, next: &Hop, tablespace: Option<&str>) -> Option<Neighbour> {
        let atlas = self.atlas.lock();
        let linked = || {
            let to =
                Address { id: next.id.clone(), name: next.name.clone(), tablespace: tablespace.map(str::to_owned) };
            atlas.routes_to(&to).into_iter().find(|route| route.path.len() == 1).map(|route| route.via)
        };
        atlas.member(&next.id).cloned().map(Neighbour::Member).or_else(linked)
    }
}

/// No other node's word may make a client give up its connection to this one.
fn of_another_node(failure: Error) -> Error {
    match failure.state().as_str() {
        state
            if state.starts_with("08")
                || state.starts_with("57P")
                || state == "0A000"
                || failure.state() == SqlState::CATCHING_UP =>
        {
            SqlState::NODE_UNAVAILABLE.error(failure.message())
        }
        _ => failure,
    }
}
