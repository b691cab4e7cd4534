//! Takes a request from node to node until one begins to answer it, as far as it is safe to send it again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keyway_protocol::frame::{Hold, Request};
use keyway_protocol::{Error, Result, SqlState};
use keyway_routing::{Effect, Statement};

use crate::cancel::Ticket;
use crate::fault::{Fault, is_fault};
use crate::link::Link;
use crate::nodes::{Nodes, Search, Wanted};
use crate::replies::{Beginning, Replies};
use crate::transport::Transport;

/// How many nodes may be lost under one request, which may be what kills them.
const MOST_LOSSES: u32 = 4;
/// Between two requests to a node that is catching up.
const PAUSE: Duration = Duration::from_millis(25);

const IN_DOUBT: &str = "the statement may or may not have taken effect";

enum Verdict {
    Move,
    Wait,
    Fail(SqlState, &'static str),
}

/// The one decision on sending a request again.
fn verdict(hold: Hold, effect: Effect, fault: Fault) -> Verdict {
    use Effect::*;
    use Fault::*;
    match (hold, effect, fault) {
        (Hold::Nothing, Read | Begin | Commit | Rollback, _) => Verdict::Move,
        // The node has refused it without a look.
        (Hold::Nothing, Unknown, CatchingUp) => Verdict::Move,
        // To leave the node is to roll back.
        (Hold::Transaction, Rollback, _) => Verdict::Move,
        (_, _, Silent) => Verdict::Wait,
        (Hold::Nothing, Unknown, Lost | ShuttingDown)
        | (Hold::Transaction, Commit, Lost | ShuttingDown | CatchingUp) => {
            Verdict::Fail(SqlState::OUTCOME_UNKNOWN, IN_DOUBT)
        }
        (Hold::Transaction, Read | Begin | Unknown, Lost | ShuttingDown | CatchingUp) => {
            Verdict::Fail(SqlState::TRANSACTION_LOST, "the transaction is lost with its node; roll it back")
        }
        (Hold::Settings, _, Lost | ShuttingDown | CatchingUp) => {
            Verdict::Fail(SqlState::CONNECTION_LOST, "the session's settings are lost with their node")
        }
    }
}

fn effect(request: &Request) -> Effect {
    match request {
        Request::Execute { query, .. } => Statement::scan(query.sql).map_or(Effect::Unknown, |sql| sql.effect()),
        _ => Effect::Read,
    }
}

/// Gives the replies of the node that has begun to answer, be it with an error in the statement.
pub(crate) async fn send<T: Transport>(
    nodes: &Arc<Nodes<T>>,
    ticket: &Ticket,
    request: &Request<'_>,
    wanted: &Wanted<T>,
) -> Result<Replies<T>> {
    let mut journey = Journey { nodes, ticket, request, avoided: Vec::new(), losses: 0, first_fault: None };
    loop {
        let (link, hold) = match nodes.held(request) {
            Some(held) => held,
            None => nodes.claim(journey.choose(wanted).await?, request),
        };
        ticket.aim(Some(&link.address))?;
        if let Some(replies) = journey.attempt(&link, hold).await? {
            return Ok(replies);
        }
        ticket.aim(None)?;
    }
}

struct Journey<'a, 'r, T> {
    nodes: &'a Arc<Nodes<T>>,
    ticket: &'a Ticket,
    request: &'a Request<'r>,
    /// The identities of the nodes that have refused the request.
    avoided: Vec<String>,
    losses: u32,
    first_fault: Option<(Instant, Error)>,
}

impl<T: Transport> Journey<'_, '_, T> {
    async fn choose(&mut self, wanted: &Wanted<T>) -> Result<Arc<Link<T>>> {
        if let Some(link) = self.nodes.choose(wanted, &self.avoided).await {
            return Ok(link);
        }
        // A node that was catching up may have done so by now.
        if let avoided @ [_, ..] = &std::mem::take(&mut self.avoided)[..]
            && let Ok(link) = self.nodes.search(Search::Brief, avoided).await
        {
            return Ok(link);
        }
        self.nodes.search(Search::Thorough, &[]).await.map_err(|failure| match &self.first_fault {
            _ if failure.state() == SqlState::CONNECTION_CLOSED => failure,
            Some((_, fault)) => SqlState::CONNECTION_LOST.error(format!("{fault}, and {failure}")),
            None => SqlState::CONNECTION_LOST.error(failure.message()),
        })
    }

    /// `None` if the request is to be sent again.
    async fn attempt(&mut self, link: &Arc<Link<T>>, hold: Hold) -> Result<Option<Replies<T>>> {
        let mut replies = match Replies::to(self.request, self.ticket.request, link, self.nodes) {
            Ok(replies) => replies,
            Err(error) => return self.after(error, link, hold).await.map(|()| None),
        };
        loop {
            match replies.begin().await {
                Beginning::Failed(error) if self.is_in_doubt(&error, hold) => {
                    return Err(SqlState::OUTCOME_UNKNOWN.error(format!("{IN_DOUBT}: {error}")));
                }
                Beginning::Failed(error) if is_fault(&error) && !self.nodes.is_alone() => {
                    return self.after(error, link, hold).await.map(|()| None);
                }
                Beginning::Silent if self.leaves(link, hold).await? => return Ok(None),
                Beginning::Silent => {}
                Beginning::Answered | Beginning::Failed(_) => {
                    return Ok(self.nodes.settle(link, self.request).then_some(replies));
                }
            }
        }
    }

    /// Whether a change may have been committed, in a session that ends with its node.
    fn is_in_doubt(&self, error: &Error, hold: Hold) -> bool {
        let Request::Execute { query, .. } = self.request else { return false };
        let commits = || match (effect(self.request), hold) {
            (Effect::Commit, Hold::Transaction | Hold::Settings) => true,
            (Effect::Unknown, Hold::Nothing | Hold::Settings) => !query.transactional,
            _ => false,
        };
        (self.nodes.is_alone() || hold == Hold::Settings) && error.state() == SqlState::CONNECTION_LOST && commits()
    }

    /// Whether the request leaves a silent node. It stays while there is no other to go to.
    async fn leaves(&mut self, link: &Arc<Link<T>>, hold: Hold) -> Result<bool> {
        if self.nodes.is_alone() || !matches!(verdict(hold, effect(self.request), Fault::Silent), Verdict::Move) {
            return Ok(false);
        }
        if self.ticket.is_cancelled() {
            self.nodes.leave(link, hold);
            return self.ticket.aim(None).map(|()| true);
        }
        let silent = std::slice::from_ref(&link.welcome.identity);
        if self.losses + 1 >= MOST_LOSSES {
            return Ok(false);
        }
        let Ok(other) = self.nodes.search(Search::Brief, silent).await else { return Ok(false) };
        // If the node itself has answered anew, only the way to it was broken.
        if other.welcome.identity != link.welcome.identity {
            link.retire_node();
        }
        self.losses += 1;
        self.nodes.leave(link, hold);
        Ok(true)
    }

    /// Returns if the request may be sent again.
    async fn after(&mut self, error: Error, link: &Arc<Link<T>>, hold: Hold) -> Result<()> {
        let Some(fault) = Fault::of(&error).filter(|_| !self.nodes.is_alone()) else { return Err(error) };
        self.nodes.check_open()?;
        let effect = effect(self.request);
        let verdict = verdict(hold, effect, fault);
        match (hold, fault) {
            (Hold::Nothing, Fault::CatchingUp) => self.nodes.release(link, hold),
            (Hold::Nothing, _) => self.nodes.leave(link, hold),
            (Hold::Transaction, _) if matches!(effect, Effect::Commit | Effect::Rollback) => {
                self.nodes.leave(link, hold)
            }
            (Hold::Transaction | Hold::Settings, _) => link.retire(),
        }
        if let Verdict::Fail(state, consequence) = verdict {
            return Err(state.error(format!("{consequence}: {error}")));
        }

        let (since, _) = self.first_fault.get_or_insert_with(|| (Instant::now(), error.clone()));
        self.losses += u32::from(fault == Fault::Lost);
        let overdue = self.nodes.config.connect_timeout.is_some_and(|limit| since.elapsed() > limit);
        if overdue || self.losses >= MOST_LOSSES {
            return Err(error);
        }
        match fault {
            // Links that lay idle through a restart of the cluster are all dead, and say nothing of the request.
            Fault::Lost | Fault::Silent if self.losses > 1 => self.nodes.retire_all(),
            Fault::Lost | Fault::Silent => {}
            Fault::ShuttingDown | Fault::CatchingUp => {
                if !self.avoided.is_empty() || since.elapsed() > PAUSE {
                    T::pause(PAUSE).await;
                }
                self.avoided.push(link.welcome.identity.clone());
            }
        }
        Ok(())
    }
}
