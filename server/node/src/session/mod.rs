//! A driver's session: frames in, frames out.
//!
//! A session at work has a thread of its own and a blocking socket. A keyed query then changes thread nowhere, and
//! a long one, or one that waits for the disk, holds up no other session. An idle session gives its thread back.

mod link;
mod pulse;
mod results;
mod standing;
pub(crate) mod stream;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use keyway_engine::Session;
use keyway_protocol::frame::{Hold, Reply, Request, Summary, Welcome};
use keyway_protocol::{Error, Result, SqlState};

use self::link::{Link, Output};
pub(crate) use self::pulse::Pulse;
use self::results::Results;
use self::standing::Briefing;
use self::stream::Stream;
use crate::node::{Node, SHUTDOWN_GRACE};
use crate::topology;

/// How long a session waits on its thread for a request.
const IDLE_AFTER: Duration = Duration::from_secs(5);

struct Conversation {
    node: Arc<Node>,
    session: Session,
    results: Results,
    briefing: Briefing,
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
        identity: node.identity.clone(),
        topology: topology::number(&node.cluster),
    };
    link.output.send(0, &Reply::Welcome(welcome));
    // The socket is new and the frame is small, so this does not wait.
    if link.flush(|| true).is_err() {
        return;
    }
    let (results, briefing) = (Results::new(cancels, session.tracker()), Briefing::default());
    let mut idle = Conversation { node: node.clone(), session, results, briefing, link };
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
        let (_watch, mut idle_since) = (self.node.pulse.watch(&self.link.wire), None);
        loop {
            if let Err(error) = self.take_requests() {
                self.link.say_goodbye(error, || true);
                return Ok(None);
            }
            let busy = self.results.advance(&mut self.link.output);
            let overdue = || self.node.stopping_for().is_some_and(|time| time > SHUTDOWN_GRACE);
            self.link.flush(overdue)?;

            let busy = busy || self.link.has_request();
            if overdue() || is_leaving(&self.node, &self.session) && !busy && self.results.is_empty() {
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
            let (node, session, briefing) = (&*self.node, &mut self.session, &mut self.briefing);
            let output = &mut self.link.output;
            match request {
                Request::Credit { bytes } => self.results.grant(id, bytes),
                Request::Close => self.results.close(id),
                Request::Require(switches) => briefing.required = switches,
                _ if is_leaving(node, session) => output.send(id, &Reply::Error(shutting_down())),
                _ if let Err(behind) = briefing.admit(session, node) => output.send(id, &Reply::Error(behind)),
                Request::Execute { query, credit } => self.results.start(id, &query, credit, output, |output| {
                    let answer = guarded(|| session.execute(&query));
                    briefing.update(session, node, output);
                    answer
                }),
                Request::Describe { sql } => {
                    let outcome = guarded(|| session.describe(sql)).map(|description| {
                        output.send(id, &Reply::Parameters(description.parameters));
                        description.heading.inspect(|heading| output.send(id, &Reply::Columns(&heading.encoded)));
                    });
                    end(id, outcome, output);
                }
                Request::Map => {
                    briefing.update(session, node, output);
                    end(id, topology::map(&node.cluster, session).map(|map| output.send(id, &Reply::Map(map))), output);
                }
                Request::Ping => {
                    briefing.update(session, node, output);
                    end(id, Ok(()), output);
                }
            }
        }
        Ok(())
    }
}

/// A transaction can go to no other node, so it has the same time to end as a running query.
fn is_leaving(node: &Node, session: &Session) -> bool {
    node.stopping_for().is_some() && session.hold() != Hold::Transaction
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
