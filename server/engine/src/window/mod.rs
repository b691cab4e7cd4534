//! `WITH WINDOW`: runs a query for one span of time after another, until it is cancelled.
//!
//! Each run is an ordinary query, planned with the user's rights of that moment, whose sources of messages give only
//! those of the span. Nothing is kept between runs but the span's end, so a slow reader costs no memory.

mod counted;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::Query;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_connectors::inbox::{self, RECEIVED, Span};
use keyway_dialect::Parameter;
use keyway_protocol::{Column, Result, SqlState, Type, Value, fold, schema};
use keyway_routing::{Command, Statement, Unit, Window};

use self::counted::Counted;
use crate::answer::Answer;
use crate::bindings::Restriction;
use crate::effect::{Effect, Outcome};
use crate::heading::Heading;
use crate::live::LiveTable;
use crate::peers::Batches;
use crate::plan::{Plan, Running};
use crate::planning::{self, Afresh};
use crate::scope::Scope;

enum Cuts {
    /// In microseconds.
    Timed(i64),
    Counted(Box<Counted>),
}

struct Windows {
    query: Box<Query>,
    once: Afresh,
    heading: Arc<Heading>,
    cuts: Cuts,
    /// Where the next window begins.
    from: i64,
}

/// The definition of `window_start()` or `window_end()`, in a query that has a window.
pub(crate) fn function(scope: &Scope, name: &str) -> Option<String> {
    let time = match (scope.window?, &*fold(name)) {
        (span, "window_start") => span.from,
        (span, "window_end") => span.to,
        _ => return None,
    };
    Some(format!("() RETURNS TIMESTAMPTZ RETURN TIMESTAMPTZ '{}'", Value::TimestampTz(time)))
}

/// The first window begins now, unless the query says otherwise. A batch without rows comes first and after each.
pub(crate) fn start(query: Box<Query>, window: Window, mut once: Afresh) -> Result<Answer> {
    let value = |slot: usize| match &once.values[slot] {
        Parameter::Known(value) => value.clone(),
        Parameter::Open(_) => Value::Null,
    };
    let size = value(window.size).to_string().parse::<i32>().ok().filter(|size| *size > 0).ok_or_else(|| {
        SqlState::INVALID_PARAMETER.error(format!("a window's size is a whole number from 1 to {}", i32::MAX))
    })?;
    let from = window.since.map_or(Ok(inbox::now()), |slot| instant(&once.scope, value(slot)))?;
    // A window that lacked a node's messages would have lost them for good.
    (once.scope.window, once.scope.partial) = (Some(Span { from, to: from }), None);
    let planned = planning::describe(&once.scope, (*query).clone(), &once.values)?;
    let streams = streams(&planned.plan)?;
    let cuts = match window.unit {
        Unit::Micros(unit) => Cuts::Timed(unit.saturating_mul(size.into())),
        Unit::Rows => Cuts::Counted(Counted::new(&streams, size as usize, from)?.into()),
    };
    let (heading, workers) = (Heading::new(planned.columns), once.scope.planner.workers.clone());
    let mark = RecordBatch::new_empty(schema(&heading.columns));
    let mark = move || stream::iter([Ok(mark.clone())]);
    let windows = Windows { query, once, heading: heading.clone(), cuts, from };
    let results =
        stream::try_unfold(windows, async |mut windows| windows.next().await.map(|rows| Some((rows, windows))));
    let rows = mark().chain(results.map_ok(move |rows: Batches| rows.chain(mark())).try_flatten()).boxed();
    let effect = Effect::new(Some(heading), &workers, async |_| Ok(Outcome { rows: Some(rows), ..Outcome::default() }));
    Ok(Answer::windows(effect))
}

/// Text without an offset is in the session's zone.
fn instant(scope: &Scope, time: Value<'static>) -> Result<i64> {
    let cast = Statement::scan("SELECT CAST(? AS TIMESTAMPTZ)")?.parse()?.command;
    let Command::Query(cast) = cast else { unreachable!("it is a query") };
    let plan =
        planning::plan(scope, *cast, &[Parameter::Known(time)], Default::default()).map_err(|error| error.at(0, 0))?;
    let mut running = Running::start(&plan, false)?;
    let row = scope.planner.wait(std::future::poll_fn(move |cx| running.poll_next(cx)))?;
    match row.as_ref().and_then(|row| Value::from_arrow(row.column(0), 0)) {
        Some(Value::TimestampTz(time)) => Ok(time),
        _ => Err(SqlState::INVALID_PARAMETER.error("SINCE takes a time, not NULL")),
    }
}

/// The tables of messages that a plan reads, each once. There is at least one.
fn streams(plan: &LogicalPlan) -> Result<Vec<Arc<LiveTable>>> {
    let mut tables = BTreeMap::new();
    _ = plan.apply_with_subqueries(|step| {
        if let LogicalPlan::TableScan(scan) = step
            && let Some(table) = LiveTable::of(scan).filter(|table| table.holds_messages().any(|holds| holds))
        {
            tables.insert((table.tablespace.clone(), table.shape.name.clone()), table);
        }
        Ok(TreeNodeRecursion::Continue)
    });
    tables.values().try_for_each(|table| check_times(table))?;
    let refusal = match tables.iter().find(|(_, table)| table.holds_messages().any(|holds| !holds)) {
        Some(((_, name), _)) => format!("WITH WINDOW would repeat the rows of {name}'s sources that have no `topic`"),
        None if tables.is_empty() => "WITH WINDOW needs a table whose sources have a `topic`".into(),
        None => return Ok(tables.into_values().collect()),
    };
    Err(SqlState::WRONG_OBJECT_TYPE.error(refusal))
}

/// A window's bounds tell when its messages came, so no mask may hide that.
pub(crate) fn check_times(table: &LiveTable) -> Result<()> {
    let Some(guard) = &table.guard else { return Ok(()) };
    let mapped = table.sources.iter().flat_map(|source| &source.definition.map);
    let copies = mapped.filter(|it| fold(&it.to.text).contains(RECEIVED)).map(|it| it.column.as_str());
    match copies.chain([RECEIVED]).find(|column| guard.masks(column)) {
        Some(column) => Err(guard.refusal(format_args!("{column} is masked, so a query takes no window"))),
        None => Ok(()),
    }
}

/// Has the next plan see the tables and the rights of this moment, and the messages of a span.
fn advance(scope: &mut Scope, span: Span) -> Result<()> {
    // In this order, so that the rights are no older than the epoch.
    (scope.epoch, scope.window) = (scope.engine.epochs.present(), Some(span));
    scope.user.renewed(&scope.engine.users).map(|user| scope.user = user)
}

/// Each plan is checked, as the tables and their policies may have changed since the last.
fn plan(scope: &Scope, query: &Query, values: &[Parameter], restriction: &Restriction) -> Result<Plan> {
    planning::plan_checked(scope, query.clone(), values, restriction.clone(), |bound| streams(bound).map(drop))
}

impl Windows {
    /// Waits for the next window to close, and gives its result.
    async fn next(&mut self) -> Result<Batches> {
        // Windows that are long past follow each other without a wait, and must still notice a cancel.
        tokio::task::yield_now().await;
        let to = match &mut self.cuts {
            Cuts::Timed(length) => self.from.saturating_add(*length),
            Cuts::Counted(counted) => counted.next(&mut self.once).await?,
        };
        inbox::sleep_until(to).await;
        advance(&mut self.once.scope, Span { from: std::mem::replace(&mut self.from, to), to })?;

        let Afresh { scope, values, restriction, .. } = &self.once;
        let plan = plan(scope, &self.query, values, restriction)?;
        let kinds = |columns: &[Column]| Vec::<(Type, bool)>::from_iter(columns.iter().map(|it| (it.ty, it.nullable)));
        if plan.calls_out {
            return Err(SqlState::NOT_SUPPORTED.error("a query WITH WINDOW changes nothing in another database"));
        } else if kinds(&plan.heading.columns) != kinds(&self.heading.columns) {
            return Err(SqlState::WRONG_STATE.error("the query's columns have changed since its first window"));
        }
        Ok(Answer::run(plan.into(), || Ok(self.once.clone()))?.into_batches().0)
    }
}
