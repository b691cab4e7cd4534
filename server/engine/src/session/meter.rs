//! Admits, times, counts and logs the statements of one session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keyway_protocol::{Error, Result};
use keyway_routing::{Command, Effect, Statement};

use crate::activity::{Account, Actor, Author, Monitor, Slot, TRANSACTION, WRITE};
use crate::answer::Answer;
use crate::procedures;
use crate::user::User;

/// Reading the clock twice is a hundredth of a keyed lookup's work. So after two that come within [`CLOSE`], so many
/// are only counted, and take the time of the next that is measured.
const UNTIMED: u32 = 30;
const CLOSE: Duration = Duration::from_millis(10);

pub(crate) struct Meter {
    author: Arc<Author>,
    /// Of the present statement, if it is timed.
    began: Option<Instant>,
    /// How many more lookups go untimed, and how many have and are yet to be counted.
    skips: u32,
    skipped: u32,
    /// When the latest timed lookup began, and what it took.
    latest: Option<(Instant, Duration)>,
}

impl Meter {
    pub fn new(monitor: &Arc<Monitor>, user: &User, tablespace: Option<String>, is_nested: bool) -> Meter {
        let actor = Actor { user: Some(user.name().to_owned()).filter(|name| !name.is_empty()), from: "".into() };
        let author = Arc::new(Author { monitor: monitor.clone(), actor, tablespace, is_nested });
        Meter { author, began: None, skips: 0, skipped: 0, latest: None }
    }

    pub fn set_client(&mut self, from: &str) {
        Arc::make_mut(&mut self.author).actor.from = from.into();
    }

    pub fn begin(&mut self) {
        self.began = (self.skips == 0).then(Instant::now);
    }

    /// For a statement that turns out to need planning.
    pub fn time(&mut self) {
        self.began.get_or_insert_with(Instant::now);
    }

    /// For a statement that works before it has an answer, or cannot be refused once it has started.
    pub fn admit(&self) -> Result<Option<Slot>> {
        (!self.author.is_nested).then(|| self.author.monitor.admit(|| false)).transpose()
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
        self.author.count(Duration::ZERO, Some(mistake.state()));
    }

    /// Counts the lookups that were not timed.
    pub fn rest(&mut self) {
        if let Some((_, time)) = self.latest.filter(|_| self.skipped > 0) {
            self.author.monitor.statistics.count(self.skipped, time);
        }
        (self.skips, self.skipped) = (0, 0);
    }

    /// False for one that must be logged.
    fn count_lookup(&mut self) -> bool {
        let Some(began) = self.began else {
            (self.skips, self.skipped) = (self.skips - 1, self.skipped + 1);
            return true;
        };
        let (time, monitor) = (began.elapsed(), &self.author.monitor);
        if time >= monitor.slow_query || self.author.is_nested {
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
        let (author, began) = (self.author.clone(), self.began.unwrap_or_else(Instant::now));
        let runs = answer.as_ref().ok().filter(|answer| answer.has_work() && !author.is_nested);
        let slot = runs.map(|answer| author.monitor.admit(|| answer.calls_out() || is_urgent(statement, user)));
        let slot = slot.transpose().unwrap_or_else(|refusal| {
            *answer = Err(refusal);
            None
        });
        let acts = answer.as_ref().ok().is_none_or(Answer::acts);
        let change = audited_as(statement, acts).map(|action| author.change(action, statement, in_transaction));
        let took = answer.as_ref().is_ok_and(Answer::is_endless).then(|| began.elapsed());
        let account = Account::open(author, statement.clone(), began, took, change, slot);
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

/// What a statement is audited as, if at all. `acts` says that it was refused, or does more than read. Text that is
/// no statement changes nothing, and may have a password in any place.
fn audited_as(statement: &Statement, acts: bool) -> Option<&'static str> {
    match statement.effect() {
        _ if statement.is_write() => Some(WRITE),
        Effect::Read | Effect::Begin => None,
        Effect::Commit | Effect::Rollback => acts.then_some(TRANSACTION),
        Effect::Unknown => match statement.parse().ok()?.command {
            Command::Query(_) | Command::Explain { .. } | Command::ExplainRoute(_) => acts.then_some("pass-through"),
            Command::Access(_) => Some("access"),
            Command::Call(call) => procedures::is_audited(&call).then_some("procedure"),
            Command::SetSecret | Command::Windowed(..) => None,
            _ => Some("definition"),
        },
    }
}
