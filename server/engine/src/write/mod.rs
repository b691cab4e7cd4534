//! `INSERT`, `UPDATE`, `DELETE` and `TRUNCATE` on live tables.
//!
//! - `prepared` finds a statement's table and columns, and `describe` its types;
//! - `insert` sends each row to its owner, and `upsert` updates those that conflict;
//! - `revise` has each source update or delete rows by itself, and where one cannot, `found` finds them here;
//! - `guarded` holds them to the table's policy, and `held` to their memory.

mod defaults;
mod describe;
mod found;
mod guarded;
mod held;
mod insert;
mod prepared;
mod returning;
mod revise;
mod setting;
mod upsert;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::{StreamExt, stream};
use keyway_connectors::Rows;
use keyway_connectors::change::{Action, Changed, Given};
use keyway_dialect::{Names, Parameter, Planned};
use keyway_protocol::frame::{Query, UNKNOWN_COUNT};
use keyway_protocol::{Error, Result, SqlState, Value};
use keyway_routing::write::{Input, Verb};
use parking_lot::Mutex;

pub(crate) use self::describe::describe;
use self::held::Held;
use self::insert::Load;
pub(crate) use self::prepared::Prepared;
use self::returning::Returning;
use crate::answer::Answer;
use crate::bindings::Restriction;
use crate::effect::{Commitment, Effect, Outcome};
use crate::live::{Accepted, Target};
use crate::plan::Running;
use crate::planner::Planner;
use crate::planning;
use crate::scope::Scope;
use crate::spool::Spool;
use crate::transaction::{Transaction, Turn};

/// One execution of a statement, which a batch has several of.
struct Set {
    /// Those of the statement's slots.
    values: Vec<Parameter>,
    restriction: Restriction,
}

enum Work {
    /// The rows of so many executions of a plain `INSERT … VALUES`, to be sent together.
    Rows(Load, usize),
    Sets(Vec<Set>, Held),
}

/// A write while it runs.
struct Writer<'a> {
    scope: &'a Scope,
    prepared: &'a Prepared,
    turn: Turn<'a>,
    /// Given if the statement is a transaction of its own.
    alone: Option<&'a Commitment>,
    returning: Option<&'a Returning>,
    returned: Mutex<Spool>,
}

/// `within` is the session's transaction, if one is open.
pub(crate) fn start(
    mut scope: Scope,
    prepared: Arc<Prepared>,
    query: &Query,
    within: Option<Arc<Transaction>>,
) -> Result<Answer> {
    let work = Work::of(&scope, &prepared, query)?;
    let has_values = query.batch == 0 && !prepared.write.returning.is_empty();
    let values = if has_values { prepared.values(&query.parameters) } else { Vec::new() };
    let returning = Returning::new(&scope, &prepared, &values, query.generated.as_deref())?;
    let (heading, workers) = (returning.as_ref().map(|it| it.heading.clone()), scope.planner.workers.clone());
    let is_alone = within.is_none();
    let transaction = within.unwrap_or_else(|| Transaction::new(scope.planner.runtime()));
    scope.transaction = Arc::downgrade(&transaction);
    Ok(Answer::effect(Effect::new(heading, &workers, |commitment| async move {
        let writer = Writer {
            scope: &scope,
            prepared: &prepared,
            turn: transaction.turn().await?,
            alone: is_alone.then_some(&commitment),
            returning: returning.as_ref(),
            returned: Spool::new(scope.planner.runtime()).into(),
        };
        let discreet = |failure| prepared.guard().into_iter().fold(failure, |failure, guard| guard.discreet(failure));
        let counts = writer.run(work).await.map_err(discreet)?;
        writer.turn.finish();
        let rows = returning.as_ref().map(|_| writer.returned.into_inner().rows());
        match is_alone {
            true => transaction.commit(&commitment).await?,
            false => commitment.begin(),
        }
        Ok(Outcome { counts, rows, warnings: Vec::new() })
    })))
}

/// `COMMIT` or `ROLLBACK`.
pub(crate) fn end(transaction: Arc<Transaction>, commits: bool, planner: &Planner) -> Answer {
    Answer::effect(Effect::new(None, &planner.workers, |commitment| async move {
        match commits {
            true => transaction.commit(&commitment).await?,
            false => transaction.rollback().await,
        }
        Ok(Outcome::count(0))
    }))
}

/// Names the execution that an error is of, if there are several.
fn in_batch(error: Error, place: usize, count: usize) -> Error {
    if count > 1 { error.context(format_args!("statement {} of the batch", place + 1)) } else { error }
}

impl Work {
    fn of(scope: &Scope, prepared: &Prepared, query: &Query) -> Result<Work> {
        const MAX_BATCH: usize = 10_000_000;
        let (statement, count) = (&prepared.statement, query.batch.max(1) as usize);
        let width = query.parameters.len() / count;
        statement.check_parameters(if width * count == query.parameters.len() {
            width
        } else {
            query.parameters.len()
        })?;
        if count > MAX_BATCH || width * count != query.parameters.len() {
            return Err(
                SqlState::LIMIT_EXCEEDED.error(format!("a batch has up to {MAX_BATCH} whole sets of parameters"))
            );
        }
        let (mut rows, mut sets, mut held) = (Load::default(), Vec::new(), Held::default());
        for place in 0..count {
            let parameters = &query.parameters[place * width..][..width];
            statement.check_repeats(parameters)?;
            let restriction = Restriction::of(statement.prefix(), parameters, &query.key)?;
            prepared.check_prefix(&restriction)?;
            match &prepared.write.verb {
                Verb::Insert { input: Input::Values(values), conflict: None, .. } => {
                    let routed = insert::route_values(scope, prepared, values, parameters, &restriction, &mut rows);
                    routed.map_err(|error| in_batch(error, place, count))?
                }
                _ => {
                    held.add(prepared, statement.slots().iter().map(|slot| Some(slot.value(parameters))))?;
                    sets.push(Set { values: prepared.values(parameters), restriction })
                }
            }
        }
        Ok(if sets.is_empty() { Work::Rows(rows, count) } else { Work::Sets(sets, held) })
    }
}

impl Writer<'_> {
    /// Gives the count of each execution.
    async fn run(&self, work: Work) -> Result<Vec<u64>> {
        let (sets, _held) = match work {
            Work::Sets(sets, held) => (sets, held),
            Work::Rows(Load { rows, held: _held }, sets) => {
                let (given, inserted) = (rows.len() as u64, self.insert_alone(rows).await?);
                let each = if sets == 1 || inserted == given { inserted / sets as u64 } else { UNKNOWN_COUNT };
                return Ok(vec![each; sets]);
            }
        };
        let mut counts = Vec::with_capacity(sets.len());
        for (place, set) in sets.iter().enumerate() {
            counts.push(Box::pin(self.execute(set)).await.map_err(|error| in_batch(error, place, sets.len()))?);
        }
        Ok(counts)
    }

    async fn execute(&self, set: &Set) -> Result<u64> {
        match &self.prepared.write.verb {
            Verb::Insert { columns, input, conflict } => self.insert(columns, input, conflict.as_ref(), set).await,
            Verb::Revise(revision) => self.revise(revision, set).await,
            Verb::Truncate(others) => self.truncate(others, set).await.map(|()| 0),
        }
    }

    /// With the columns that the statement returns.
    fn accept(&self, target: &Target, action: Action) -> Result<Accepted> {
        target.accept(action, self.returning.map(|returning| &returning.columns[..]))
    }

    /// Makes a change, keeps what it returns and gives its count.
    async fn apply(&self, accepted: &Accepted, given: Given<'_>) -> Result<u64> {
        let changed = accepted.apply(&self.turn, given).await?;
        let count = changed.count;
        self.keep(accepted, changed).map(|()| count)
    }

    fn keep(&self, accepted: &Accepted, changed: Changed) -> Result<()> {
        accepted.returned(changed)?.iter().try_for_each(|rows| self.keep_rows(rows))
    }

    fn keep_rows(&self, rows: &RecordBatch) -> Result<()> {
        self.returning.map_or(Ok(()), |returning| returning.keep(rows, &mut self.returned.lock()))
    }

    /// The rows of a query that feeds the write, and how many columns they have.
    fn query(&self, set: &Set, bind: impl FnOnce(&dyn Names) -> Result<Planned>) -> Result<(Rows, usize)> {
        let plan = planning::plan_with(self.scope, set.restriction.clone(), bind)?;
        let (mut running, width) = (Running::start(&plan, false)?, plan.heading.columns.len());
        let rows = stream::poll_fn(move |cx| {
            let _runs = &plan;
            running.poll_next(cx).map(Result::transpose)
        });
        Ok((rows.boxed(), width))
    }
}

/// One of a batch's values.
fn cell(rows: &RecordBatch, column: usize, row: usize) -> Value<'static> {
    Value::from_arrow(rows.column(column), row).map_or(Value::Null, Value::into_owned)
}
