//! Turns a running statement into the pieces of a reply. That may block, unless it only fetches stored rows.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use keyway_engine::{Answer, Heading, Session, Tracker, guarded};
use keyway_protocol::batch::Batch;
use keyway_protocol::frame::{Query, Summary};
use keyway_protocol::{Column, Error, Result, SqlState};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::request::{Format, Statement};
use crate::format::{Arrow, Csv, TypedJson, Writer};
use crate::gate::Seat;
use crate::http::Failure;
use crate::node::{Node, SHUTDOWN_GRACE};

/// How long rows wait for others to fill their piece.
const PATIENCE: Duration = Duration::from_secs(1);
/// How often a query that has no rows yet looks whether it should stop.
const CHECK_EVERY: Duration = Duration::from_millis(20);

/// Most keyed results fit.
const FIRST_ROOM: usize = 2 << 10;

pub enum Piece {
    More(Vec<u8>),
    Last(Vec<u8>),
    /// The rows before a failure, and the failure.
    Failed(Vec<u8>, Error),
}

pub struct Reply {
    node: Arc<Node>,
    answer: Answer,
    tracker: Tracker,
    _seat: Seat,
    sql: String,
    heading: Option<Arc<Heading>>,
    writer: Box<dyn Writer>,
    out: Vec<u8>,
    abandoned: CancellationToken,
    timeout: Option<Duration>,
    /// As in a session, waiting for the client does not count towards the timeout.
    worked: Duration,
    /// Whether the headers have left, and so can no longer tell of a warning.
    streams: bool,
    pub warnings: Vec<Error>,
}

impl Reply {
    pub fn start(
        node: Arc<Node>,
        seated: (Session, Seat),
        statement: &Statement,
        abandoned: CancellationToken,
    ) -> Result<Reply> {
        let (&Statement { format, timeout, .. }, began) = (statement, Instant::now());
        let reply = Reply::of(node, seated, &statement.query(), abandoned, |columns, out| {
            Ok(match format {
                Format::Json => Box::new(TypedJson::begin(columns, out)),
                Format::Csv => Box::new(Csv::begin(columns, out)),
                Format::Arrow => Box::new(Arrow::begin(columns, out)?),
            })
        });
        Ok(Reply { timeout, worked: began.elapsed(), ..reply? })
    }

    /// `begin` makes the writer, and writes what comes before the rows.
    pub fn of(
        node: Arc<Node>,
        (mut session, _seat): (Session, Seat),
        query: &Query,
        abandoned: CancellationToken,
        begin: impl FnOnce(&[Column], &mut Vec<u8>) -> Result<Box<dyn Writer>>,
    ) -> Result<Reply> {
        let (answer, tracker, sql) = (guarded(|| session.execute(query))?, session.tracker(), query.sql.into());
        let (heading, mut out) = (answer.heading().cloned(), Vec::with_capacity(FIRST_ROOM));
        let writer = begin(columns(&heading), &mut out)?;
        let (timeout, worked, streams, warnings) = Default::default();
        Ok(Reply {
            node,
            answer,
            tracker,
            _seat,
            sql,
            heading,
            writer,
            out,
            abandoned,
            timeout,
            worked,
            streams,
            warnings,
        })
    }

    pub fn summary(&self) -> Summary {
        self.answer.summary()
    }

    /// Whether making a piece may take long.
    pub fn computes(&self) -> bool {
        self.answer.computes()
    }

    /// About `size` bytes, or fewer if rows are slow to come.
    pub fn next(&mut self, size: usize) -> Piece {
        self.piece(size, PATIENCE)
    }

    /// The whole reply, unless it has more than `size` bytes.
    pub fn whole(&mut self, size: usize) -> Piece {
        self.piece(size, Duration::MAX)
    }

    /// Fails if a result whose client has not been reading is to end.
    pub fn check_unread(&mut self, since: Instant) -> Result<()> {
        let limit = self.node.limits.hold_timeout;
        let unread = || format!("the result was not read for {limit:?} (`keyway serve --hold-timeout`)");
        let late = || (since.elapsed() >= limit).then(|| SqlState::TIMEOUT.error(unread()));
        let Some(cause) = self.answer.stopped().cloned().or_else(late) else { return Ok(()) };
        Err(self.answer.fail(self.answer.interrupted(cause)))
    }

    pub fn fail(&mut self, cause: &str, out: &mut Vec<u8>) {
        self.writer.fail(cause, out);
    }

    fn piece(&mut self, size: usize, patience: Duration) -> Piece {
        let began = Instant::now();
        let ended = guarded(|| self.fill(size, patience, began)).map_err(|error| self.answer.fail(error));
        (self.worked, self.streams) = (self.worked + began.elapsed(), true);
        let bytes = std::mem::take(&mut self.out);
        match ended {
            Ok(true) => Piece::Last(bytes),
            Ok(false) => Piece::More(bytes),
            Err(error) => Piece::Failed(bytes, error),
        }
    }

    /// True if the result has ended.
    fn fill(&mut self, size: usize, patience: Duration, began: Instant) -> Result<bool> {
        let (mut first_rows, mut checks) = (None::<Instant>, None);
        let (mut ends_window, computes) = (false, self.computes());
        let mut step = |cx: &mut Context<'_>| {
            loop {
                self.check(began).map_err(|cause| self.answer.interrupted(cause))?;
                if ends_window || first_rows.is_some_and(|it| self.out.len() >= size || it.elapsed() >= patience) {
                    self.tracker.track(&mut self.answer, &self.sql);
                    return Poll::Ready(Ok(false));
                }
                match self.answer.poll_ready(cx)? {
                    Poll::Ready(true) => ends_window = self.write_batch()? == 0,
                    Poll::Ready(false) => return Poll::Ready(self.end().map(|()| true)),
                    Poll::Pending => {
                        self.tracker.track(&mut self.answer, &self.sql);
                        let checks = checks.get_or_insert_with(|| tokio::time::interval(CHECK_EVERY));
                        while checks.poll_tick(cx).is_ready() {}
                        return Poll::Pending;
                    }
                }
                first_rows.get_or_insert_with(Instant::now);
            }
        };
        match (!computes).then(|| step(&mut Context::from_waker(Waker::noop()))) {
            Some(Poll::Ready(ended)) => ended,
            _ => Handle::current().block_on(poll_fn(step)),
        }
    }

    /// A result that lacks rows never passes for a whole one: with no place left for its warning, it fails.
    fn end(&mut self) -> Result<()> {
        self.warnings = self.answer.take_warnings();
        if let Some(first) = self.warnings.first() {
            let all = self.warnings.iter().map(|warning| Failure(warning.clone()).json());
            if !self.writer.warn(&serde_json::Value::from_iter(all).to_string()) && self.streams {
                return Err(first.clone());
            }
        }
        self.answer.take_counts().into_iter().for_each(|count| self.writer.count(count));
        self.writer.end(&mut self.out)
    }

    /// Gives the count of its rows.
    fn write_batch(&mut self) -> Result<usize> {
        let mut bytes = Vec::with_capacity(FIRST_ROOM);
        self.answer.write(&mut bytes)?;
        let batch = Batch::new(bytes)?;
        let rows = batch.rows();
        self.writer.rows(batch, columns(&self.heading), &mut self.out).map(|()| rows)
    }

    fn check(&self, began: Instant) -> Result<()> {
        if self.abandoned.is_cancelled() {
            Err(SqlState::CANCELLED.error("the client has left"))
        } else if self.node.stopping_for().is_some_and(|time| time >= SHUTDOWN_GRACE) {
            Err(SqlState::SHUTTING_DOWN.error("the node is shutting down"))
        } else if let Some(limit) = self.timeout.filter(|limit| self.worked + began.elapsed() >= *limit) {
            Err(SqlState::TIMEOUT.error(format!("the query passed its timeout of {limit:?}")))
        } else {
            Ok(())
        }
    }
}

fn columns(heading: &Option<Arc<Heading>>) -> &[Column] {
    heading.as_ref().map_or(&[], |heading| &heading.columns)
}
