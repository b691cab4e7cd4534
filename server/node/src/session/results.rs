//! The open results of a session. They take turns, each as far as its client's credit allows.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use keyway_engine::{Answer, Tracker, guarded};
use keyway_protocol::frame::{Query, Reply};
use keyway_protocol::{Error, Result, SqlState};
use tokio::runtime::Handle;

use super::link::Output;
use crate::cancels::Inbox;

/// How long results that have nothing to send keep the session from its socket.
const TURN: Duration = Duration::from_millis(10);
const MAX_OPEN: usize = 10_000;

pub(super) struct Results {
    open: VecDeque<Open>,
    /// Those that were stopped while nothing could be sent, each with its error.
    stopped: Vec<(u32, Error)>,
    cancels: Arc<Inbox>,
    tracker: Tracker,
    runtime: Handle,
}

struct Open {
    id: u32,
    answer: Answer,
    /// Bytes that may yet be sent. The last batch may overdraw it.
    credit: i64,
    timeout: Option<Timeout>,
}

/// Counts the time that the server works on a query, not the time that it waits for the client to read.
struct Timeout {
    limit: Duration,
    used: Duration,
}

impl Results {
    pub fn new(cancels: Arc<Inbox>, tracker: Tracker) -> Results {
        Results { open: VecDeque::new(), stopped: Vec::new(), cancels, tracker, runtime: Handle::current() }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.stopped.is_empty()
    }

    pub fn start(
        &mut self,
        id: u32,
        query: &Query,
        credit: u32,
        output: &mut Output,
        execute: impl FnOnce(&mut Output) -> Result<Answer>,
    ) {
        let began = (query.timeout_millis > 0).then(Instant::now);
        let answer = match self.open.len() {
            MAX_OPEN.. => Err(SqlState::LIMIT_EXCEEDED.error(format!("a session has at most {MAX_OPEN} open results"))),
            _ => execute(output),
        };
        let answer = match answer {
            Ok(answer) => answer,
            Err(error) => return output.send(id, &Reply::Error(error)),
        };
        answer.heading().inspect(|heading| output.send(id, &Reply::Columns(&heading.encoded)));
        let limit = Duration::from_millis(query.timeout_millis.into());
        let timeout = began.map(|began| Timeout { limit, used: began.elapsed() });
        let mut result = Open { id, answer, credit: credit.into(), timeout };
        // Most results end in their first step and never join the queue, so a pipeline of them needs one plan.
        let ended = match result.answer.computes() {
            true => self.runtime.block_on(poll_fn(|cx| Poll::Ready(result.step(cx, &self.cancels, output)))),
            false => result.step(&mut Context::from_waker(Waker::noop()), &self.cancels, output),
        };
        if !ended {
            self.tracker.track(&mut result.answer, query.sql);
            self.open.push_back(result);
        }
    }

    pub fn grant(&mut self, id: u32, bytes: u32) {
        if let Some(result) = self.open.iter_mut().find(|result| result.id == id) {
            result.credit = result.credit.saturating_add(bytes.into());
        }
    }

    pub fn close(&mut self, id: u32) {
        self.open.retain(|result| result.id != id);
    }

    pub fn has_stopped(&self) -> bool {
        self.open.iter().any(|result| result.interruption(&self.cancels).is_some())
    }

    /// Frees what stopped queries hold, though their client is not reading.
    pub fn drop_stopped(&mut self) {
        self.open.retain_mut(|result| {
            let Some(error) = result.interruption(&self.cancels) else { return true };
            self.stopped.push((result.id, result.answer.fail(error)));
            false
        });
    }

    /// Works until there is something to send, or for one turn. True if any result has more to do.
    pub fn advance(&mut self, output: &mut Output) -> bool {
        if self.is_empty() {
            return false;
        }
        self.stopped.drain(..).for_each(|(id, error)| output.send(id, &Reply::Error(error)));
        let (began, mut turn): (_, Option<Pin<Box<tokio::time::Sleep>>>) = (Instant::now(), None);
        let written = output.len();
        self.runtime.clone().block_on(poll_fn(|cx| {
            for _ in 0..self.open.len() {
                let Some(mut result) = self.open.pop_front_if(|_| !output.is_full()) else { break };
                if !result.step(cx, &self.cancels, output) {
                    self.open.push_back(result);
                }
            }
            // A query that computes on this thread yields often, but leaves the timer no budget.
            if output.len() > written || output.is_full() || !self.is_busy() || began.elapsed() >= TURN {
                return Poll::Ready(());
            }
            turn.get_or_insert_with(|| Box::pin(tokio::time::sleep(TURN))).as_mut().poll(cx)
        }));
        for result in self.open.iter_mut().filter(|result| result.credit > 0) {
            result.timeout.iter_mut().for_each(|timeout| timeout.used += began.elapsed());
        }
        self.is_busy()
    }

    fn is_busy(&self) -> bool {
        self.open.iter().any(|result| result.credit > 0)
    }
}

impl Open {
    /// Sends what is ready. True if the result has ended, well or badly.
    fn step(&mut self, cx: &mut Context<'_>, cancels: &Inbox, output: &mut Output) -> bool {
        match guarded(|| self.send_rows(cx, cancels, output)) {
            Ok(false) => return false,
            Ok(true) => {
                self.answer
                    .take_warnings()
                    .into_iter()
                    .for_each(|warning| output.send(self.id, &Reply::Warning(warning)));
                output.send(self.id, &Reply::End(self.answer.summary()));
            }
            Err(error) => output.send(self.id, &Reply::Error(self.answer.fail(error))),
        }
        true
    }

    /// The error that it is to end with, whatever its credit.
    fn interruption(&self, cancels: &Inbox) -> Option<Error> {
        let cause = match &self.timeout {
            _ if cancels.is_cancelled(self.id) => SqlState::CANCELLED.error("the query was cancelled"),
            Some(Timeout { limit, used }) if used >= limit => {
                SqlState::TIMEOUT.error(format!("the query passed its timeout of {limit:?}"))
            }
            _ => self.answer.stopped()?.clone(),
        };
        Some(self.answer.interrupted(cause))
    }

    /// True at the end of the rows.
    fn send_rows(&mut self, cx: &mut Context<'_>, cancels: &Inbox, output: &mut Output) -> Result<bool> {
        self.interruption(cancels).map_or(Ok(()), Err)?;
        while self.credit > 0 {
            let ready = self.answer.poll_ready(cx)?;
            if ready.is_ready() {
                self.answer.take_counts().into_iter().for_each(|count| output.send(self.id, &Reply::Count(count)));
            }
            match ready {
                Poll::Ready(false) => return Ok(true),
                Poll::Ready(true) if !output.is_full() => {
                    self.credit -= output.send_batch(self.id, |out| guarded(|| self.answer.write(out)))? as i64;
                }
                _ => break,
            }
        }
        Ok(false)
    }
}
