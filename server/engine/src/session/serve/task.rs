//! One node's share of a statement that runs everywhere.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use futures::{StreamExt, TryFutureExt, stream};
use keyway_catalog::definition::Fetch;
use keyway_connectors::{Connector, Passed};
use keyway_dialect::error;
use keyway_protocol::frame::Query;
use keyway_protocol::{Column, Result, SqlState, Type, fold};
use keyway_routing::{Command, Statement};

use crate::bindings::{Bindings, Restriction};
use crate::everywhere;
use crate::expression::batch_of;
use crate::federation::{Ranking, SUB_QUERY, Task, admit_to_source_list, conflict, with_gaps};
use crate::heading::{count_column, counted};
use crate::peers::Batches;
use crate::planning;
use crate::scope::Scope;
use crate::session::Session;
use crate::supply::{numbered, once};

/// The leaf of the rows that a node's own engine gives.
const ENGINE: &str = "sub-query";

pub(super) fn describe(task: &Task, session: &Session) -> Result<Vec<Column>> {
    let scope = session.scope(&session.epoch());
    let Some(list) = &task.source_list else {
        let heading = session.describe(allowed(task, &scope)?)?.heading;
        return Ok(heading.map_or_else(|| vec![count_column()], |heading| heading.columns.clone()));
    };
    let mut outcome = Err(SqlState::UNKNOWN_OBJECT.error(format!("there is no source list {list:?}")));
    for (name, connector) in connectors(task, list, &scope)? {
        let sql = task.sql.clone();
        outcome = scope.planner.wait(async move { connector.passed_columns(&sql).await });
        outcome = outcome.map_err(|failure| failure.context(format_args!("connection {name:?}")));
        if outcome.as_ref().err().is_none_or(|failure| failure.state() != SqlState::SOURCE_UNAVAILABLE) {
            break;
        }
    }
    outcome.map(|columns| if columns.is_empty() { vec![count_column()] } else { columns })
}

/// Rows of the wanted columns, and then of their leaf.
pub(super) fn run(task: &Task, mut session: Session, wanted: Vec<Column>, describer: String) -> Result<Batches> {
    let scope = session.scope(&session.epoch());
    let form = Arc::new(Form { wanted, describer, ranking: task.ranking.clone(), scope: scope.clone() });
    let Some(list) = &task.source_list else {
        let answer = session.execute(&Query { sql: allowed(task, &scope)?, ..Query::default() })?;
        let columns = answer.heading().map_or_else(|| vec![count_column()], |heading| heading.columns.clone());
        let (rows, gaps) = answer.into_batches();
        return Ok(with_gaps(form.fit(&columns, rows, ENGINE.into())?, gaps));
    };
    let bindings = Bindings::lenient(Restriction::None, scope.partial.clone());
    let pass = |(name, connector): (String, Arc<dyn Connector>)| {
        let (form, sql, what) = (form.clone(), task.sql.clone(), format!("connection {name:?}"));
        let rows = async move {
            let (columns, rows) = match connector.pass(&sql, &Fetch::default()).await? {
                Passed::Rows(columns, rows) => (columns, rows),
                Passed::Count(count) => (vec![count_column()], stream::iter([Ok(counted(&[count]))]).boxed()),
            };
            form.fit(&columns, rows, name)
        };
        let next = async |(mut rows, bindings, what): (Batches, Arc<Bindings>, String)| match bindings
            .in_time(async { rows.next().await.transpose() })
            .await
        {
            Ok(batch) => Ok(batch.map(|batch| (batch, (rows, bindings, what)))),
            Err(failure) => bindings.tolerate(&what, failure.context(&what)).map(|()| None),
        };
        stream::try_unfold((rows.try_flatten_stream().boxed(), bindings.clone(), what), next).boxed()
    };
    let rows = stream::select_all(connectors(task, list, &scope)?.into_iter().map(pass)).boxed();
    Ok(with_gaps(rows, move || bindings.take_gaps()))
}

/// A guest that a link trusts with changes has become an administrator by now.
fn allowed<'a>(task: &'a Task, Scope { user, engine, .. }: &Scope) -> Result<&'a str> {
    let refusal =
        if user.guest().is_some() && !matches!(Statement::scan(&task.sql)?.parse()?.command, Command::Query(_)) {
            "only a query may cross a link that was not made with --accept-changes"
        } else if !everywhere::changes(task)? {
            return Ok(&task.sql);
        } else if task.nesting.only_reads {
            return Err(SqlState::READ_ONLY.error("the connection or its transaction is read-only"));
        } else if !user.is_administrator() {
            "only an administrator's sub-query may change anything"
        } else if !engine.own().settings().accept_changes {
            "a sub-query may change nothing here, until the node's settings have accept_changes = true"
        } else {
            return Ok(&task.sql);
        };
    Err(SqlState::NOT_ALLOWED.error(refusal))
}

fn connectors(task: &Task, list: &str, scope: &Scope) -> Result<Vec<(String, Arc<dyn Connector>)>> {
    admit_to_source_list(&scope.user)?;
    let Some(tablespace) = scope.tablespace.as_ref().and_then(|name| scope.epoch.local(name)) else {
        return Ok(Vec::new());
    };
    let names = tablespace.source_list(list, true, task.nesting.leads).into_iter();
    let named =
        |name: &str| Some(tablespace.connector(name).transpose()?.and_then(|it| Ok((name.into(), scope.passing(it)?))));
    names.filter_map(named).collect()
}

/// What the asking node expects.
struct Form {
    wanted: Vec<Column>,
    describer: String,
    ranking: Ranking,
    scope: Scope,
}

impl Form {
    /// Columns match by name, and those of one name in their order.
    fn fit(&self, columns: &[Column], rows: Batches, leaf: String) -> Result<Batches> {
        let mut unused = HashMap::<String, Vec<usize>>::new();
        (0..columns.len()).rev().for_each(|place| unused.entry(fold(&columns[place].name)).or_default().push(place));
        let place = |wanted: &Column| match unused.get_mut(&fold(&wanted.name)).and_then(Vec::pop) {
            Some(place) if columns[place].ty != wanted.ty => {
                Err(conflict(SUB_QUERY, (wanted, &self.describer), (&columns[place], &self.scope.epoch.site.node)))
            }
            place => Ok(place),
        };
        let places = self.wanted.iter().map(place).collect::<Result<Vec<_>>>()?;
        let schema = numbered(&[&self.wanted[..], &[Column::new("", Type::Text)]].concat());
        let fitted = schema.clone();
        let fit = move |batch: RecordBatch| {
            let arrays = places.iter().zip(fitted.fields()).map(|(place, field)| match place {
                Some(place) => batch.column(*place).clone(),
                None => new_null_array(field.data_type(), batch.num_rows()),
            });
            let leaves: ArrayRef = Arc::new(StringArray::new_repeated(&leaf, batch.num_rows()));
            batch_of(&fitted, arrays.chain([leaves]).collect(), batch.num_rows()).map_err(error)
        };
        let rows = rows.map(move |batch| fit(batch?)).boxed();
        if self.ranking.is_plain() {
            return Ok(rows);
        }
        let table = once(schema, rows);
        planning::run(&self.scope, self.ranking.plan(Arc::new(table), &self.wanted)?, &Bindings::new(Restriction::None))
    }
}
