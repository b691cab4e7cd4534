//! A driver's session: frames in, frames out.
//!
//! A session at work has a thread of its own and a blocking socket. A keyed query then changes thread nowhere, and
//! a long one, or one that waits for the disk, holds up no other session. An idle session gives its thread back.

mod input;
mod link;
mod results;
mod standing;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use keyway_engine::{Session, guarded, in_background};
use keyway_protocol::frame::{Hold, Reply, Request, Summary, Welcome};
use keyway_protocol::{Error, Result, SqlState};

use self::input::Input;
use self::link::{Link, Output};
use self::results::Results;
use self::standing::Briefing;
use crate::gate::Seat;
use crate::limits::Limits;
use crate::node::{Node, SHUTDOWN_GRACE};
use crate::stream::Stream;
use crate::topology;

/// How long a session waits on its thread for a request.
const IDLE_AFTER: Duration = Duration::from_secs(5);
/// With more sessions on threads than this, one gives its thread back as soon as it is quiet.
const CROWD: usize = 64;
/// One that joins such a crowd hardly waits at all, until it has run so many statements in a row. Each thread leaves
/// memory behind, and a pool that opens or tests its connections would otherwise start one for each.
const RUN: u64 = 4;
/// A result that keeps its session at work for longer goes on at a lower priority.
const LONG: Duration = Duration::from_millis(100);
/// How often an idle session with open results looks whether they have been stopped.
const LOOK_EVERY: Duration = Duration::from_millis(500);

struct Conversation {
    node: Arc<Node>,
    session: Session,
    results: Results,
    briefing: Briefing,
    link: Link,
    /// How many statements it has begun.
    statements: u64,
    quiet_since: Option<Instant>,
    seat: Seat,
}

/// What one round of reading, working and writing came to.
enum Turn {
    Active,
    /// Nothing has happened for this long.
    Quiet(Duration),
    Ended(Error),
}

/// Runs a session on an upgraded connection, of which `unread` has already arrived.
pub(crate) async fn serve(node: Arc<Node>, session: Result<(Session, Seat)>, stream: Box<dyn Stream>, unread: Bytes) {
    let input = Input::new(&unread, node.intake.claim());
    // Even empty, it holds all of hyper's buffer.
    drop(unread);
    let Ok(mut link) = Link::new(stream, input, node.limits.hold_timeout) else { return };
    let (session, seat) = match session {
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
    let quiet_since = Some(Instant::now());
    let mut idle = Box::new(Conversation { node, session, results, briefing, link, statements: 0, quiet_since, seat });
    while idle.wait().await.is_ok()
        && let Ok(Ok(Some(conversation))) = tokio::task::spawn_blocking(|| idle.work()).await
    {
        idle = conversation;
    }
}

impl Conversation {
    /// Waits, without a thread, until there is something to do.
    async fn wait(&mut self) -> io::Result<()> {
        while !self.link.input.has_request() && !self.results.has_stopped() {
            let quiet = self.quiet_since.map(|since| since.elapsed()).unwrap_or_default();
            let Some(left) = self.patience().0.checked_sub(quiet) else { break };
            let nap = if self.results.is_empty() { left } else { left.min(LOOK_EVERY) };
            if let Ok(woken) = tokio::time::timeout(nap, self.node.shutdown.run_until_cancelled(self.link.rest())).await
            {
                return woken.unwrap_or(Ok(()));
            }
        }
        Ok(())
    }

    /// Serves requests until the session ends, or is idle and so is given back.
    fn work(mut self: Box<Self>) -> io::Result<Option<Box<Conversation>>> {
        let (_watch, mut open_since) = (self.node.pulse.watch(&self.link.wire), None);
        let mut hurried_until = (self.node.pulse.watched() > CROWD).then_some(self.statements + RUN);
        self.link.hurry(hurried_until.is_some())?;
        loop {
            if hurried_until.take_if(|until| self.statements >= *until).is_some() {
                self.link.hurry(false)?;
            }
            open_since.take_if(|(statements, _)| *statements != self.statements || self.results.is_empty());
            let is_long = !self.results.is_empty()
                && self.quiet_since.is_none()
                && open_since.get_or_insert_with(|| (self.statements, Instant::now())).1.elapsed() >= LONG;
            match if is_long { in_background(|| self.long_turn()) } else { self.turn() }? {
                Turn::Active => {}
                Turn::Quiet(time)
                    if time < IDLE_AFTER && hurried_until.is_none() && self.node.pulse.watched() <= CROWD => {}
                Turn::Quiet(_) => return Ok(Some(self)),
                Turn::Ended(reason) => {
                    let Conversation { node, session, results, link, seat, .. } = *self;
                    if node.stopping_for().is_none() {
                        tracing::info!(user = session.user().name(), from = %seat.from(), "{reason}");
                    }
                    drop((results, session));
                    link.hurry(false)?;
                    link.say_goodbye(reason, || node.stopping_for().is_none_or(|time| time > SHUTDOWN_GRACE));
                    return Ok(None);
                }
            }
        }
    }

    /// Goes on for as long as the session only works on the results that it has.
    fn long_turn(&mut self) -> io::Result<Turn> {
        let statements = self.statements;
        loop {
            match self.turn()? {
                Turn::Active if self.statements == statements && !self.results.is_empty() => {}
                other => return Ok(other),
            }
        }
    }

    fn turn(&mut self) -> io::Result<Turn> {
        if let Err(error) = self.take_requests() {
            return Ok(Turn::Ended(error));
        }
        let busy = self.results.advance(&mut self.link.output);
        let overdue = || self.node.stopping_for().is_some_and(|time| time > SHUTDOWN_GRACE);
        let Limits { uncommitted_timeout, hold_timeout, .. } = self.node.limits;
        self.link.patience = if self.session.has_uncommitted() { uncommitted_timeout } else { hold_timeout };
        self.link.flush(|| {
            self.results.drop_stopped();
            overdue()
        })?;

        let busy = busy || self.link.input.has_request();
        if overdue() || is_leaving(&self.node, &self.session) && !busy && self.results.is_empty() {
            return Ok(Turn::Ended(shutting_down()));
        }
        if self.link.receive(!busy)? || busy {
            self.quiet_since = None;
            return Ok(Turn::Active);
        }
        self.session.rest();
        let (quiet, (limit, doing, option)) =
            (self.quiet_since.get_or_insert_with(Instant::now).elapsed(), self.patience());
        if quiet < limit {
            return Ok(Turn::Quiet(quiet));
        }
        // Pools discard a connection, and drivers of a cluster open another, on this state.
        let why =
            format!("the node has ended the session after {limit:?} of silence {doing} (`keyway serve {option}`)");
        Ok(Turn::Ended(SqlState::CONNECTION_LOST.error(why)))
    }

    /// How long the client may be silent, in what state, and by which option.
    fn patience(&self) -> (Duration, &'static str, &'static str) {
        let Limits { stall_timeout, uncommitted_timeout, hold_timeout, idle_timeout, .. } = self.node.limits;
        if self.link.input.has_begun() {
            (stall_timeout, "in the middle of a request", "--stall-timeout")
        } else if self.session.has_uncommitted() {
            (uncommitted_timeout, "in a transaction, which is rolled back", "--uncommitted-timeout")
        } else if !self.results.is_empty() {
            (hold_timeout, "with a result unread", "--hold-timeout")
        } else {
            (idle_timeout, "with nothing to do", "--idle-timeout")
        }
    }

    /// Acts on the requests that have arrived, until enough is written to send. An error ends the session.
    fn take_requests(&mut self) -> Result<()> {
        while !self.link.output.is_full() {
            let Some((id, request)) = self.link.input.next()? else { break };
            let (node, session, briefing) = (&*self.node, &mut self.session, &mut self.briefing);
            let output = &mut self.link.output;
            let request = match request {
                Ok(request) => request,
                Err(refusal) => {
                    output.send(id, &Reply::Error(refusal));
                    continue;
                }
            };
            match request {
                Request::Credit { bytes } => self.results.grant(id, bytes),
                Request::Close => self.results.close(id),
                Request::Require(switches) => briefing.required = switches,
                _ if is_leaving(node, session) => output.send(id, &Reply::Error(shutting_down())),
                _ if let Err(behind) = briefing.admit(session, node) => output.send(id, &Reply::Error(behind)),
                Request::Execute { query, credit } => self.results.start(id, &query, credit, output, |output| {
                    self.statements += 1;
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
