//! A driver's session: frames in, frames out.
//!
//! A session at work has a thread of its own and a blocking socket. A keyed query then changes thread nowhere, and
//! a long one, or one that waits for the disk, holds up no other session. An idle session gives its thread back.

mod link;
mod results;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use keyway_engine::Session;
use keyway_protocol::frame::{Reply, Request, Summary, Welcome};
use keyway_protocol::{Error, Result, SqlState};
use tokio::runtime::Handle;

use self::link::{Link, Output, Stream};
use self::results::Results;
use crate::node::{Node, SHUTDOWN_GRACE};

/// How long a session waits on its thread for a request.
const IDLE_AFTER: Duration = Duration::from_secs(5);
/// How often a client that waits hears that its query is still running.
const PROGRESS_EVERY: Duration = Duration::from_millis(200);

struct Conversation {
    node: Arc<Node>,
    session: Session,
    results: Results,
    link: Link,
}

/// Runs a session on an upgraded connection, of which `unread` has already arrived.
pub(crate) async fn serve(node: Arc<Node>, session: Result<Session>, stream: Box<dyn Stream>, unread: &[u8]) {
    let Ok(mut link) = Link::new(stream, unread) else { return };
    let session = match session {
        Ok(session) => session,
        Err(error) => return link.say_goodbye(error, || true),
    };
    let cancels = node.cancels.open();
    let welcome = Welcome {
        token: cancels.token.clone(),
        node: node.name.clone(),
        server_version: env!("CARGO_PKG_VERSION").into(),
        user: session.user().name().into(),
        tablespace: session.tablespace().unwrap_or_default().into(),
    };
    link.output.send(0, &Reply::Welcome(welcome));
    // The socket is new and the frame is small, so this does not wait.
    if link.flush(|| true).is_err() {
        return;
    }
    let mut idle = Conversation { results: Results::new(cancels), node: node.clone(), session, link };
    while let Ok(Ok(Some(mut conversation))) = tokio::task::spawn_blocking(|| idle.work()).await {
        if let Some(Err(_)) = node.shutdown.run_until_cancelled(conversation.link.rest()).await {
            return;
        }
        idle = conversation;
    }
}

impl Conversation {
    /// Serves requests until the session ends, or is idle and so is given back.
    fn work(mut self) -> io::Result<Option<Conversation>> {
        let (mut idle_since, mut silent_since) = (None, None);
        loop {
            if let Err(error) = self.take_requests() {
                self.link.say_goodbye(error, || true);
                return Ok(None);
            }
            let busy = self.results.advance(&mut self.link.output);
            let overdue = || self.node.stopping_for().is_some_and(|time| time > SHUTDOWN_GRACE);
            if !busy || self.link.output.len() > 0 {
                silent_since = None;
            } else if silent_since.get_or_insert_with(Instant::now).elapsed() >= PROGRESS_EVERY {
                self.link.output.send(0, &Reply::Progress);
                silent_since = None;
            }
            self.link.flush(overdue)?;

            let busy = busy || self.link.has_request();
            if self.node.stopping_for().is_some() && (overdue() || !busy && self.results.is_empty()) {
                self.link.say_goodbye(shutting_down(), overdue);
                return Ok(None);
            }
            if self.link.receive(!busy)? || busy {
                idle_since = None;
                continue;
            }
            self.session.rest();
            if idle_since.get_or_insert_with(Instant::now).elapsed() >= IDLE_AFTER {
                return Ok(Some(self));
            }
        }
    }

    /// Acts on the requests that have arrived, until enough is written to send. An error ends the session.
    fn take_requests(&mut self) -> Result<()> {
        while !self.link.output.is_full() {
            let Some((id, request)) = self.link.input.next()? else { break };
            let (session, output) = (&mut self.session, &mut self.link.output);
            match request {
                Request::Credit { bytes } => self.results.grant(id, bytes),
                Request::Close => self.results.close(id),
                _ if self.node.stopping_for().is_some() => output.send(id, &Reply::Error(shutting_down())),
                // The process may have stood still while the cluster switched.
                _ if !self.node.cluster.is_ready()
                    && let Err(error) = Handle::current().block_on(self.node.cluster.ready()) =>
                {
                    output.send(id, &Reply::Error(error))
                }
                Request::Execute { query, credit } => self.results.start(id, &query, credit, session, output),
                Request::Describe { sql } => {
                    let outcome = guarded(|| session.describe(sql)).map(|description| {
                        output.send(id, &Reply::Parameters(description.parameters));
                        description.heading.inspect(|heading| output.send(id, &Reply::Columns(&heading.encoded)));
                    });
                    end(id, outcome, output);
                }
                Request::Map => end(id, session.map().map(|map| output.send(id, &Reply::Map(map))), output),
                Request::Ping => end(id, Ok(()), output),
            }
        }
        Ok(())
    }
}

fn end(id: u32, outcome: Result<()>, output: &mut Output) {
    output.send(id, &outcome.map_or_else(Reply::Error, |()| Reply::End(Summary::default())));
}

pub(crate) fn shutting_down() -> Error {
    SqlState::SHUTTING_DOWN.error("the node is shutting down")
}

/// A panic fails one statement, not its session.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(SqlState::INTERNAL.error(format!("internal error: {}", cause.unwrap_or("a panic"))))
    })
}
