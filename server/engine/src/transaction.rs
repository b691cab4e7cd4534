//! A transaction's changes, at each of the connections that it has written to.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use datafusion::execution::runtime_env::RuntimeEnv;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_connectors::change::{Change, Changed, Given};
use keyway_connectors::select::Select;
use keyway_connectors::{Connector, Rows};
use keyway_protocol::{Error, Result, SqlState, Value};
use parking_lot::Mutex;
use tokio::sync::{Mutex as Turns, MutexGuard, oneshot};
use tokio::task::JoinSet;

use crate::effect::Commitment;
use crate::spool::Spool;

type Open = Box<dyn keyway_connectors::Transaction>;

/// Counts this node's commits to a table, after which a copy in memory is stale.
pub(crate) type Commits = Arc<AtomicU64>;

/// A source that is written to.
pub(crate) struct Party {
    pub name: String,
    pub connector: Arc<dyn Connector>,
    pub commits: Commits,
}

/// Dropping it undoes it.
pub(crate) struct Transaction {
    branches: Mutex<Vec<Branch>>,
    has_failed: Arc<AtomicBool>,
    /// Writes that a client sends without waiting are made in their order.
    turn: Turns<()>,
    runtime: Arc<RuntimeEnv>,
}

/// The part at one connection.
struct Branch {
    line: Arc<Line>,
    /// Those that it has been asked to change.
    sources: Vec<Party>,
    reads: JoinSet<()>,
}

/// The one session with a connection, which reads and writes use in turn.
struct Line {
    connector: Arc<dyn Connector>,
    state: Turns<State>,
    /// Why a read has ended it. A query that tries again is told the same.
    failure: OnceLock<Error>,
}

#[derive(Default)]
enum State {
    Unbegun,
    Open(Open),
    /// Also while it is in use, so that a use which fails or is dropped leaves it so.
    #[default]
    Ended,
}

/// One statement's turn. If that is dropped after it has changed something, the transaction is undone.
pub(crate) struct Turn<'a> {
    pub transaction: &'a Transaction,
    has_changed: AtomicBool,
    _turn: MutexGuard<'a, ()>,
}

/// Marks copies in memory as stale once a commit has ended, however it has.
pub(crate) struct Committing(pub Vec<Party>);

fn failed() -> Error {
    SqlState::TRANSACTION_FAILED.error("a statement has failed at a source, so the transaction is undone; roll it back")
}

impl Line {
    async fn open(&self, state: &mut State) -> Result<Open> {
        if matches!(state, State::Unbegun) {
            return self.connector.clone().begin().await.inspect(|_| *state = State::Ended);
        }
        if let State::Open(open) = std::mem::take(state) {
            Ok(open)
        } else {
            Err(self.failure.get().cloned().unwrap_or_else(failed))
        }
    }
}

impl Transaction {
    pub fn new(runtime: &Arc<RuntimeEnv>) -> Arc<Transaction> {
        let (branches, has_failed, turn) = Default::default();
        Arc::new(Transaction { branches, has_failed, turn, runtime: runtime.clone() })
    }

    pub fn check(&self) -> Result<()> {
        if self.has_failed.load(SeqCst) { Err(failed()) } else { Ok(()) }
    }

    /// Whether it is open at a connection.
    pub fn includes(&self, connector: &Arc<dyn Connector>) -> bool {
        self.branches.lock().iter().any(|branch| Arc::ptr_eq(&branch.line.connector, connector))
    }

    /// Whether it has written to a source's table, under any name.
    pub fn has_changed(&self, commits: &Commits) -> bool {
        let branches = self.branches.lock();
        branches.iter().flat_map(|branch| &branch.sources).any(|own| Arc::ptr_eq(&own.commits, commits))
    }

    fn at<T>(&self, connector: &Arc<dyn Connector>, with: impl FnOnce(&mut Branch) -> T) -> T {
        let branches = &mut *self.branches.lock();
        let found = branches.iter().position(|branch| Arc::ptr_eq(&branch.line.connector, connector));
        let place = found.unwrap_or_else(|| {
            let line = Line { connector: connector.clone(), state: State::Unbegun.into(), failure: OnceLock::new() };
            branches.push(Branch { line: line.into(), sources: Vec::new(), reads: JoinSet::new() });
            branches.len() - 1
        });
        with(&mut branches[place])
    }

    pub async fn turn(&self) -> Result<Turn<'_>> {
        let turn = self.turn.lock().await;
        self.check().map(|()| Turn { transaction: self, has_changed: false.into(), _turn: turn })
    }

    /// A task reads the whole result, since other reads need the session and one that is stopped would end it.
    pub fn read(
        &self,
        connector: &Arc<dyn Connector>,
        select: Arc<Select>,
        values: Vec<Value<'static>>,
        locking: bool,
    ) -> Rows {
        let (mut spool, has_failed) = (Spool::new(&self.runtime), self.has_failed.clone());
        let ((ask, asked), (answer, answered)) = (oneshot::channel(), oneshot::channel());
        self.at(connector, |branch| {
            let line = branch.line.clone();
            let read = async move {
                asked.await.map_err(|_| failed())?;
                let mut state = line.state.lock().await;
                let mut open = line.open(&mut state).await?;
                let push = |batch| std::future::ready(spool.push(batch));
                let outcome = open.read(&select, &values, locking).try_for_each(push).await;
                if let Err(failure) = outcome {
                    has_failed.store(true, SeqCst);
                    return Err(line.failure.get_or_init(|| failure).clone());
                }
                *state = State::Open(open);
                Ok(spool)
            };
            while branch.reads.try_join_next().is_some() {}
            branch.reads.spawn(async move { _ = answer.send(read.await) });
        });
        let rows = async move {
            _ = ask.send(());
            answered.await.unwrap_or_else(|_| Err(failed())).map(Spool::rows)
        };
        stream::once(rows).try_flatten().boxed()
    }

    /// Waits for the statements before it, and then has every connection commit.
    pub async fn commit(&self, commitment: &Commitment) -> Result<()> {
        let _turn = self.turn.lock().await;
        let undone =
            || SqlState::TRANSACTION_LOST.error("the transaction was rolled back, since a statement of it failed");
        let (branches, mut commits) = (std::mem::take(&mut *self.branches.lock()), Vec::new());
        for branch in branches {
            match std::mem::take(&mut *branch.line.state.lock().await) {
                State::Unbegun => {}
                State::Open(open) => commits.push((open, Committing(branch.sources))),
                State::Ended => return Err(undone()),
            }
        }
        self.check().map_err(|_| undone())?;
        commitment.begin();
        let is_several = commits.len() > 1;
        let all =
            join_all(commits.into_iter().map(|(open, sources)| async move { (sources.names(), open.commit().await) }));
        // A client that leaves now must not leave some of them undone.
        let outcomes = match is_several {
            true => tokio::spawn(all).await.map_err(|cause| SqlState::OUTCOME_UNKNOWN.error(cause.to_string()))?,
            false => all.await,
        };
        verdict(outcomes.into_iter().filter(|(sources, _)| !sources.is_empty()).collect())
    }

    pub async fn rollback(&self) {
        let _turn = self.turn.lock().await;
        let branches = std::mem::take(&mut *self.branches.lock());
        // One that is being read is undone by stopping the read.
        let open = |branch: Branch| match std::mem::take(&mut *branch.line.state.try_lock().ok()?) {
            State::Open(open) => Some(open.rollback()),
            _ => None,
        };
        join_all(Vec::from_iter(branches.into_iter().filter_map(open))).await;
    }
}

/// Of the commit at each connection, with the names of its sources.
fn verdict(outcomes: Vec<(String, Result<()>)>) -> Result<()> {
    let committed = Vec::from_iter(outcomes.iter().filter(|(_, end)| end.is_ok()).map(|(sources, _)| &**sources));
    let failures =
        outcomes.iter().filter_map(|(sources, end)| Some(end.clone().err()?.context(format_args!("source {sources}"))));
    let failures = Vec::from_iter(failures);
    let is_unknown = failures.iter().any(|failure| failure.state() == SqlState::OUTCOME_UNKNOWN);
    let Some(first) = failures.first() else { return Ok(()) };
    let causes = Vec::from_iter(failures.iter().map(Error::message)).join("; ");
    Err(match (committed.is_empty(), is_unknown) {
        (true, false) => first.state().error(format!("nothing was committed: {causes}")),
        (true, true) => SqlState::OUTCOME_UNKNOWN.error(causes),
        (false, _) => {
            let state = if is_unknown { SqlState::OUTCOME_UNKNOWN } else { SqlState::PARTLY_COMMITTED };
            state.error(format!("committed at {}, but the commit failed at {causes}", committed.join(", ")))
        }
    })
}

impl Turn<'_> {
    /// Begins at a connection, unless it has.
    pub async fn begin(&self, connector: &Arc<dyn Connector>) -> Result<()> {
        let line = self.transaction.at(connector, |branch| branch.line.clone());
        let mut state = line.state.lock().await;
        *state = State::Open(line.open(&mut state).await?);
        Ok(())
    }

    /// The inner error is the change's own, and the outer one the connection's.
    pub async fn apply(&self, source: Party, change: &Change, given: Given<'_>) -> Result<Result<Changed>> {
        let line = self.transaction.at(&source.connector.clone(), |branch| {
            let is_it = |known: &Party| known.name == source.name && Arc::ptr_eq(&known.commits, &source.commits);
            if !branch.sources.iter().any(is_it) {
                branch.sources.push(source);
            }
            branch.line.clone()
        });
        let mut state = line.state.lock().await;
        let mut open = line.open(&mut state).await?;
        self.has_changed.store(true, SeqCst);
        let changed = open.apply(change, given).await;
        Ok(changed.inspect(|_| *state = State::Open(open)))
    }

    /// The statement is whole.
    pub fn finish(self) {
        self.has_changed.store(false, SeqCst);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.has_changed.load(SeqCst) {
            self.transaction.has_failed.store(true, SeqCst);
            self.transaction.branches.lock().clear();
        }
    }
}

impl Committing {
    fn names(&self) -> String {
        Vec::from_iter(self.0.iter().map(|source| format!("{:?}", source.name))).join(", ")
    }
}

impl Drop for Committing {
    fn drop(&mut self) {
        self.0.iter().for_each(|source| _ = source.commits.fetch_add(1, SeqCst));
    }
}
