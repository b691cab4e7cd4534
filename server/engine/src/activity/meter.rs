//! Admits, times, counts and logs the statements of one session.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use keyway_protocol::{Error, Result, SqlState};
use keyway_routing::{Command, Effect, Statement};
use serde_json::json;

use super::monitor::Slot;
use super::{Actor, Change, Monitor, audit};
use crate::access::User;
use crate::answer::Answer;

/// Reading the clock twice is a hundredth of a keyed lookup's work. So after two that come within [`CLOSE`], so many
/// are only counted, and take the time of the next that is measured.
const UNTIMED: u32 = 30;
const CLOSE: Duration = Duration::from_millis(10);
const LOGGED_CHARACTERS: usize = 2000;

pub(crate) struct Meter {
    source: Arc<Source>,
    /// Of the present statement, if it is timed.
    began: Option<Instant>,
    /// How many more lookups go untimed, and how many have and are yet to be counted.
    skips: u32,
    skipped: u32,
    /// When the latest timed lookup began, and what it took.
    latest: Option<(Instant, Duration)>,
}

/// What a session's statements have in common.
#[derive(Clone)]
struct Source {
    monitor: Arc<Monitor>,
    actor: Actor,
    tablespace: Option<String>,
    /// Whether they are parts of another statement, which is the one that is admitted and counted.
    is_nested: bool,
}

/// A statement that is no lookup. It is counted and logged when it is dropped.
pub(crate) struct Account {
    source: Arc<Source>,
    statement: Arc<Statement>,
    began: Instant,
    /// Of a query without an end, what it took to begin.
    took: Option<Duration>,
    change: Option<Change>,
    _slot: Option<Slot>,
    /// Sent or changed.
    pub rows: u64,
    failure: Option<SqlState>,
}

impl Meter {
    pub fn new(monitor: &Arc<Monitor>, user: &User, tablespace: Option<String>, is_nested: bool) -> Meter {
        let actor = Actor { user: Some(user.name().to_owned()).filter(|name| !name.is_empty()), from: "".into() };
        let source = Arc::new(Source { monitor: monitor.clone(), actor, tablespace, is_nested });
        Meter { source, began: None, skips: 0, skipped: 0, latest: None }
    }

    pub fn set_client(&mut self, from: &str) {
        Arc::make_mut(&mut self.source).actor.from = from.into();
    }

    pub fn begin(&mut self) {
        self.began = (self.skips == 0).then(Instant::now);
    }

    /// For a statement that turns out to need planning.
    pub fn time(&mut self) {
        self.began.get_or_insert_with(Instant::now);
    }

    /// For a statement that cannot be refused once it has started.
    pub fn check_room(&self) -> Result<()> {
        self.source.monitor.admit(|| self.source.is_nested).map(drop)
    }

    /// Counts a lookup. Any other answer is refused, or gets an account.
    pub fn settle(
        &mut self,
        statement: &Arc<Statement>,
        user: &User,
        in_transaction: bool,
        answer: &mut Result<Answer>,
    ) {
        if !answer.as_ref().is_ok_and(|answer| answer.is_lookup() && self.count_lookup()) {
            self.open_account(statement, user, in_transaction, answer);
        }
    }

    /// Of text that is no statement.
    pub fn count_mistake(&self, mistake: &Error) {
        self.source.count(Duration::ZERO, Some(mistake.state()));
    }

    /// Counts the lookups that were not timed.
    pub fn rest(&mut self) {
        if let Some((_, time)) = self.latest.filter(|_| self.skipped > 0) {
            self.source.monitor.statistics.count(self.skipped, time);
        }
        (self.skips, self.skipped) = (0, 0);
    }

    /// False for one that must be logged.
    fn count_lookup(&mut self) -> bool {
        let Some(began) = self.began else {
            (self.skips, self.skipped) = (self.skips - 1, self.skipped + 1);
            return true;
        };
        let (time, monitor) = (began.elapsed(), &self.source.monitor);
        if time >= monitor.slow_query || self.source.is_nested {
            return false;
        } else if self.skips > 0 {
            // It was planned, and so is not like the others.
            monitor.statistics.count(1, time);
            return true;
        }
        monitor.statistics.count(1 + std::mem::take(&mut self.skipped), time);
        let is_close = self.latest.replace((began, time)).is_some_and(|(before, _)| began - before < CLOSE);
        self.skips = if is_close { UNTIMED } else { 0 };
        true
    }

    #[cold]
    fn open_account(
        &mut self,
        statement: &Arc<Statement>,
        user: &User,
        in_transaction: bool,
        answer: &mut Result<Answer>,
    ) {
        self.rest();
        let (source, began) = (self.source.clone(), self.began.unwrap_or_else(Instant::now));
        let runs = answer.as_ref().ok().filter(|answer| answer.has_work() && !source.is_nested);
        let slot = runs.map(|answer| source.monitor.admit(|| answer.calls_out() || is_urgent(statement, user)));
        let slot = slot.transpose().unwrap_or_else(|refusal| {
            *answer = Err(refusal);
            None
        });
        let acts = answer.as_ref().ok().is_none_or(Answer::acts);
        let change = audit::action(statement, acts).map(|action| {
            let mut details = json!({ "tablespace": source.tablespace, "statement": logged(statement) });
            if action == audit::WRITE {
                details["in_transaction"] = in_transaction.into();
            }
            source.monitor.change(action, source.actor.clone(), details)
        });
        let statement = statement.clone();
        let took = answer.as_ref().is_ok_and(Answer::is_endless).then(|| began.elapsed());
        let account = Box::new(Account { source, statement, began, took, change, _slot: slot, rows: 0, failure: None });
        match answer {
            Ok(answer) => answer.keep_account(account),
            Err(error) => account.end(Some(error.state())),
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.rest();
    }
}

impl Source {
    fn count(&self, time: Duration, failure: Option<SqlState>) {
        if !self.is_nested {
            self.monitor.statistics.count(1, time);
            failure.into_iter().for_each(|state| self.monitor.statistics.count_error(state));
        }
    }
}

impl Account {
    pub fn end(mut self, failure: Option<SqlState>) {
        self.failure = failure;
        if let Some(mut change) = self.change.take() {
            if failure.is_none() && self.statement.is_write() {
                change.details["rows"] = self.rows.into();
            }
            change.end(failure);
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        let time = self.took.unwrap_or_else(|| self.began.elapsed());
        let Source { monitor, actor, tablespace, is_nested } = &*self.source;
        self.source.count(time, self.failure);
        if time >= monitor.slow_query && !is_nested {
            monitor.statistics.slow.fetch_add(1, Relaxed);
            monitor.slow_log.write(json!({
                "seconds": time.as_secs_f64(),
                "user": actor.user,
                "from": actor.from,
                "tablespace": tablespace,
                "statement": self.statement.parse().is_ok().then(|| logged(&self.statement)),
                "rows": self.rows,
                "sqlstate": self.failure.as_ref().map(SqlState::as_str),
            }));
        }
    }
}

/// What a full node still takes: the end of a transaction, and an administrator's ways to find and cancel queries.
fn is_urgent(statement: &Statement, user: &User) -> bool {
    // Literals too, as a sub-query that lists other nodes' queries is one.
    let literals = statement.slots().iter().filter_map(|slot| match slot {
        keyway_routing::Slot::Literal(value) => Some(value.to_string()),
        keyway_routing::Slot::Parameter(_) => None,
    });
    let lists = || literals.chain([statement.masked()]).any(|text| text.to_lowercase().contains("information_schema"));
    let calls = || statement.parse().is_ok_and(|parsed| matches!(parsed.command, Command::Call(_)));
    matches!(statement.effect(), Effect::Commit | Effect::Rollback) || user.is_administrator() && (lists() || calls())
}

fn logged(statement: &Statement) -> String {
    statement.masked().chars().take(LOGGED_CHARACTERS).collect()
}

/// A panic fails one statement, not its session.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(SqlState::INTERNAL.error(format!("internal error: {}", cause.unwrap_or("a panic"))))
    })
}
