//! The replies to one request on one link.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use keyway_protocol::frame::{Reply, Request};
use keyway_protocol::{Error, Result, SqlState};

use crate::connection::{Connection, Message, Until};
use crate::fault::is_fault;
use crate::link::Link;
use crate::lock::lock;
use crate::nodes::Nodes;
use crate::transport::Transport;

pub(crate) fn unexpected() -> Error {
    SqlState::PROTOCOL_VIOLATION.error("the server's reply does not fit the request")
}

/// Dropping it tells the server to stop.
pub(crate) struct Replies<T: Transport> {
    nodes: Arc<Nodes<T>>,
    pub link: Arc<Link<T>>,
    id: u32,
    /// The lapses of silence that [`Self::begin`] has reported.
    lapses: u32,
}

/// How the wait for a request's first rows has ended.
pub(crate) enum Beginning {
    /// With rows or the end.
    Answered,
    /// This error is among the replies, or follows them.
    Failed(Error),
    Silent,
}

impl<T: Transport> Replies<T> {
    /// The request leaves when its replies are first waited for.
    pub fn to(request: &Request, id: u32, link: &Arc<Link<T>>, nodes: &Arc<Nodes<T>>) -> Result<Self> {
        let mut connection = lock(&link.connection);
        if let Some(floor) = nodes.floor_for(link) {
            connection.tell(&Request::Require(floor))?;
        }
        connection.open(id, request)?;
        Ok(Replies { nodes: nodes.clone(), link: link.clone(), id, lapses: 0 })
    }

    /// Waits for the first rows, and takes no message. After silence it may be called again.
    pub async fn begin(&mut self) -> Beginning {
        poll_fn(|cx| {
            let connection = &mut *lock(&self.link.connection);
            self.lapses = self.lapses.min(connection.lapses());
            Poll::Ready(match ready!(self.poll_until(connection, Until::Rows { lapses: self.lapses }, cx)) {
                Ok(true) => connection.failure(self.id).cloned().map_or(Beginning::Answered, Beginning::Failed),
                Ok(false) => {
                    self.lapses = connection.lapses();
                    Beginning::Silent
                }
                Err(error) => Beginning::Failed(error),
            })
        })
        .await
    }

    pub async fn next(&mut self) -> Result<Message> {
        let next = poll_fn(|cx| {
            let connection = &mut *lock(&self.link.connection);
            ready!(self.poll_until(connection, Until::Message, cx))?;
            Poll::Ready(connection.take(self.id).ok_or_else(unexpected))
        });
        match next.await {
            Ok(Message::Other(Reply::Error(error))) | Err(error) => Err(late(error, &self.link, &self.nodes)),
            message => message,
        }
    }

    fn poll_until(&self, connection: &mut Connection<T>, until: Until, cx: &mut Context<'_>) -> Poll<Result<bool>> {
        connection.set_timeout(self.nodes.network_timeout());
        let poll = connection.poll_until(self.id, until, cx);
        connection.news.drain(..).for_each(|standing| self.nodes.note(standing, &self.link));
        poll
    }

    /// Whether [`Self::next`] would not have to wait, and would give a batch only if `batches` is set.
    pub fn is_ready(&self, batches: bool) -> bool {
        lock(&self.link.connection).peek(self.id).is_some_and(|next| batches || !matches!(next, Message::Batch(_)))
    }

    pub fn grant(&self, bytes: u32) {
        lock(&self.link.connection).follow_up(self.id, &Request::Credit { bytes });
    }
}

impl<T: Transport> Drop for Replies<T> {
    fn drop(&mut self) {
        lock(&self.link.connection).forget(self.id);
    }
}

/// The error of a result whose rows have begun. Where other nodes remain, it is not one on which pools discard.
fn late<T: Transport>(error: Error, link: &Link<T>, nodes: &Nodes<T>) -> Error {
    if !is_fault(&error) || nodes.is_alone() {
        return error;
    }
    link.retire();
    let message = format!("node {} was lost in the middle of the result: {error}", link.welcome.node);
    nodes.check_open().err().unwrap_or_else(|| SqlState::NODE_UNAVAILABLE.error(message))
}
