//! A running statement: where its rows come from, and how it ends.

mod batches;

use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SendableRecordBatchStream;
use futures::FutureExt;
use futures::future::BoxFuture;
use keyway_protocol::frame::{Summary, UNKNOWN_COUNT};
use keyway_protocol::{Error, Result, SqlState};
use keyway_store::Run;

use crate::activity::{Account, Queries, Tag, Tracked, note_warning};
use crate::effect::{Effect, SideEffects};
use crate::heading::Heading;
use crate::memory::Share;
use crate::plan::{Lease, Plan, Running};
use crate::planning::Afresh;
use crate::scan::Cursor;
use crate::shortcut::Slices;

/// How many rows of short runs are looked up ahead of being written.
const LOOKAHEAD_ROWS: usize = 4096;

enum Source {
    Ended,
    /// Stored rows that go out as they are, with the runs that are still to be written, last first.
    Stored(Cursor, Vec<Run>),
    Operators(Running),
    /// For other queries to give back the memory that its plan needs.
    Waiting(BoxFuture<'static, Result<()>>),
    Effect(Box<Effect>),
}

/// Call [`Self::poll_ready`] and [`Self::write`] in turn. Dropping it stops the query.
pub struct Answer {
    // Before `plan`, so that a plan has stopped running when it goes back to its pool.
    source: Source,
    plan: Option<Lease>,
    /// Computed rows that are still to be written.
    pending: Option<(RecordBatch, Range<usize>)>,
    /// Kept until the first row is out.
    afresh: Option<Box<Afresh>>,
    rows_left: u64,
    version: u64,
    is_counted: bool,
    /// Whether a batch without rows goes out, as the end of a window.
    marks_windows: bool,
    rows_written: u64,
    tracked: Option<Box<Tracked>>,
    /// Until its end. A lookup has none.
    account: Option<Box<Account>>,
    side_effects: Option<SideEffects>,
}

impl Answer {
    /// Of a statement without a result.
    pub(crate) fn none() -> Answer {
        Answer {
            source: Source::Ended,
            plan: None,
            pending: None,
            afresh: None,
            rows_left: u64::MAX,
            rows_written: 0,
            tracked: None,
            account: None,
            side_effects: None,
            version: 0,
            is_counted: false,
            marks_windows: false,
        }
    }

    /// Of a statement that does something. It is never run again.
    pub(crate) fn effect(effect: Effect) -> Answer {
        Answer { source: Source::Effect(effect.into()), ..Answer::none() }
    }

    /// Of a query `WITH WINDOW`.
    pub(crate) fn windows(effect: Effect) -> Answer {
        Answer { marks_windows: true, ..Answer::effect(effect) }
    }

    /// Rows about a plan, in place of its own.
    pub(crate) fn about(plan: Plan, rows: SendableRecordBatchStream) -> Answer {
        Answer { source: Source::Operators(Running::of(&plan, rows)), plan: Some(plan.into()), ..Answer::none() }
    }

    /// `afresh` is called only if operators run, which a keyed query's seldom do.
    pub(crate) fn run(plan: Lease, afresh: impl FnOnce() -> Result<Afresh>) -> Result<Answer> {
        let (mut answer, calls_out) = (Answer::none(), plan.calls_out);
        let has_started = answer.start(plan)?;
        if !has_started || answer.computes() && !calls_out {
            let mut afresh = afresh()?;
            if !has_started {
                answer.start(afresh.plan()?.into())?;
            }
            answer.keep_afresh(Some(afresh));
        }
        Ok(answer)
    }

    /// False for a plan that needs its steps, if they have failed.
    fn start(&mut self, plan: Lease) -> Result<bool> {
        let plan = self.plan.insert(plan);
        if let Some(Slices { scan, .. }) = &plan.slices {
            let mut cursor = scan.open((0, 1))?;
            // Damage in the first rows is left for operators to find, as another plan can follow those.
            if scan.passes_all(&cursor)
                && scan.is_here(&cursor)
                && let Ok(runs) = cursor.take(scan, LOOKAHEAD_ROWS)
                && runs.iter().all(|run| scan.table.store.batch(run.partition, run.batch).is_ok())
            {
                let runs = runs.iter().rev().cloned().collect();
                self.source = Source::Stored(cursor, runs);
                return Ok(true);
            }
        }
        if let Some(rows) = plan.run_steps() {
            self.hold(rows);
        } else if plan.needs_steps {
            return Ok(false);
        } else {
            self.source = Source::Operators(Running::start(plan, plan.is_reused())?);
        }
        Ok(true)
    }

    fn keep_afresh(&mut self, afresh: Option<Afresh>) {
        let is_tentative = afresh.as_ref().is_some_and(|afresh| !afresh.frugal);
        self.plan.iter().for_each(|plan| Share::of(&plan.context).set_tentative(is_tentative));
        self.afresh = afresh.map(Box::new);
    }

    fn hold(&mut self, rows: RecordBatch) {
        let all = 0..rows.num_rows();
        self.pending = (!all.is_empty() || self.marks_windows).then_some((rows, all));
    }

    /// Of a statement that may have some.
    pub(crate) fn with(mut self, side_effects: SideEffects) -> Answer {
        self.side_effects = Some(side_effects);
        self
    }

    /// Names the version that is read, and ends the result after `max_rows` rows unless that is 0.
    pub(crate) fn of_version(mut self, version: u64, max_rows: u64) -> Answer {
        (self.version, self.rows_left) = (version, if max_rows == 0 { u64::MAX } else { max_rows });
        self
    }

    /// Enters it among the running queries, unless it is there.
    pub(crate) fn track(&mut self, queries: &Queries, enter: impl FnOnce(Tag) -> Tracked) {
        if self.tracked.is_none() {
            let tag = self.plan.as_ref().map_or_else(|| queries.tag(), |plan| plan.bindings.tag(|| queries.tag()));
            self.tracked.insert(enter(tag).into()).set_rows(self.rows_written);
        }
    }

    /// Whether more is to be done than to write rows that have been found.
    pub(crate) fn has_work(&self) -> bool {
        match &self.source {
            Source::Ended => false,
            Source::Stored(cursor, _) => !cursor.is_spent(),
            Source::Operators(_) | Source::Waiting(_) | Source::Effect(_) => true,
        }
    }

    pub(crate) fn is_lookup(&self) -> bool {
        self.plan.is_some() && !self.has_work()
    }

    pub(crate) fn is_endless(&self) -> bool {
        self.marks_windows
    }

    /// Whether it may change another database, and may have begun to.
    pub(crate) fn calls_out(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.calls_out)
    }

    /// Whether it may do more than read.
    pub(crate) fn acts(&self) -> bool {
        matches!(self.source, Source::Effect(_)) || self.calls_out()
    }

    pub(crate) fn keep_account(&mut self, account: Box<Account>) {
        self.account = Some(account);
    }

    /// Has it counted and logged as failed, for a cause that [`Self::poll_ready`] may not know of. Gives the error to
    /// report.
    pub fn fail(&mut self, cause: Error) -> Error {
        let failure = self.side_effects.iter().fold(cause, |cause, changes| changes.qualify(cause));
        self.account.take().into_iter().for_each(|account| account.end(Some(failure.state())));
        failure
    }

    /// Why it is to end, if it was stopped by its id or by its hint. Its rows need not be asked for to learn this.
    pub fn stopped(&self) -> Option<&Error> {
        self.tracked.as_ref()?.stopped()
    }

    /// `None` for a statement without a result.
    pub fn heading(&self) -> Option<&Arc<Heading>> {
        match &self.source {
            Source::Effect(effect) => effect.heading.as_ref(),
            _ => self.plan.as_ref().map(|plan| &plan.heading),
        }
    }

    /// The rows that were changed: a count for each statement of a batch. Known once rows or their end are ready.
    pub fn take_counts(&mut self) -> Vec<u64> {
        if std::mem::replace(&mut self.is_counted, true) {
            return Vec::new();
        }
        let has_rows = self.heading().is_some();
        match &mut self.source {
            Source::Effect(effect) if !effect.outcome.counts.is_empty() => std::mem::take(&mut effect.outcome.counts),
            _ if has_rows => Vec::new(),
            _ => vec![0],
        }
    }

    /// The error to report if the answer is dropped before its end, for `cause`.
    pub fn interrupted(&self, cause: Error) -> Error {
        let cause = if let Source::Effect(effect) = &self.source { effect.interrupted(cause) } else { cause };
        self.side_effects.iter().fold(cause, |cause, changes| changes.qualify(cause))
    }

    /// What has been read so far.
    pub fn summary(&self) -> Summary {
        let partitions = self.plan.as_ref().map(|plan| plan.bindings.partitions_read());
        Summary { version: self.version, partitions: partitions.unwrap_or_default() }
    }

    /// To be asked at the end of the rows.
    pub fn take_warnings(&mut self) -> Vec<Error> {
        if let Source::Effect(effect) = &mut self.source {
            return std::mem::take(&mut effect.outcome.warnings);
        }
        self.plan.iter().filter_map(|plan| plan.bindings.take_warning()).collect()
    }

    /// Whether [`Self::poll_ready`] may compute for long or be pending, and so must be called within a runtime.
    pub fn computes(&self) -> bool {
        matches!(self.source, Source::Operators(_) | Source::Waiting(_) | Source::Effect(_))
    }

    /// Works until there are rows to write (true) or the result has ended (false).
    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<bool>> {
        if let Some(Err(cause)) = self.tracked.as_ref().map(|tracked| tracked.check(cx)) {
            return Poll::Ready(Err(self.interrupted(cause)));
        }
        let ready = ready!(self.poll_source(cx)).map_err(|failure| {
            // The class of failures of sources, nodes and disks.
            if failure.state().as_str().starts_with("58") {
                note_warning(failure.message());
            }
            self.fail(failure)
        })?;
        if let Some(account) = &mut self.account {
            let counts = if let Source::Effect(effect) = &self.source { &effect.outcome.counts[..] } else { &[] };
            let changed = counts.iter().filter(|count| **count != UNKNOWN_COUNT).sum();
            account.rows = account.rows.max(self.rows_written).max(changed);
            self.account.take_if(|_| !ready).into_iter().for_each(|account| account.end(None));
        }
        Poll::Ready(Ok(ready))
    }

    fn poll_source(&mut self, cx: &mut Context<'_>) -> Poll<Result<bool>> {
        while self.pending.is_none() && self.rows_left > 0 {
            match &mut self.source {
                Source::Ended => break,
                Source::Stored(cursor, runs) => {
                    let scan = &slices(&self.plan).scan;
                    if runs.is_empty() {
                        runs.extend(cursor.take(scan, LOOKAHEAD_ROWS)?.iter().rev().cloned());
                    }
                    return Poll::Ready(Ok(!runs.is_empty()));
                }
                Source::Effect(effect) => match ready!(effect.poll_next(cx))? {
                    Some(rows) => self.hold(rows),
                    None => break,
                },
                Source::Waiting(room) => {
                    let room = ready!(room.poll_unpin(cx));
                    self.source = Source::Ended;
                    room?;
                    self.plan.take().map(|plan| self.start(plan)).transpose()?;
                }
                Source::Operators(running) => match ready!(running.poll_next(cx)) {
                    Ok(Some(rows)) => self.hold(rows),
                    Ok(None) => self.source = Source::Ended,
                    Err(failure) => self.plan_again(failure)?,
                },
            }
        }
        Poll::Ready(Ok(self.pending.is_some() && self.rows_left > 0))
    }

    /// After a failure, unless a row is out.
    fn plan_again(&mut self, failure: Error) -> Result<()> {
        let (Some(afresh), Some(failed)) = (self.afresh.take(), &self.plan) else { return Err(failure) };
        let share = Share::of(&failed.context);
        if failure.state() == SqlState::OUT_OF_MEMORY {
            // Even a cached plan is given up, so that its memory is free for the next.
            failed.watch.stop();
            share.close();
        }
        let room = afresh.frugal.then(|| share.room());
        self.source = Source::Ended;
        let (plan, afresh) = afresh.after(failure.clone(), failed)?;
        match room {
            Some(room) => {
                self.source = Source::Waiting(room.map(|is_free| is_free.then_some(()).ok_or(failure)).boxed());
                self.plan = Some(plan.into());
            }
            None => _ = self.start(plan.into())?,
        }
        self.keep_afresh(Some(afresh));
        Ok(())
    }
}

fn slices(plan: &Option<Lease>) -> &Slices {
    plan.as_ref().and_then(|plan| plan.slices.as_ref()).expect("stored rows come from a plan with slices")
}
