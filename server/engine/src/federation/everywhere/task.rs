//! One node's share of a statement that runs everywhere.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray, new_null_array};
use datafusion::catalog::TableProvider;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Sort};
use futures::{StreamExt, TryFutureExt, stream};
use keyway_catalog::definition::{Fetch, sortable_column};
use keyway_connectors::{Connector, Passed};
use keyway_dialect::error;
use keyway_protocol::frame::Query;
use keyway_protocol::{Column, Result, SqlState, Type, fold};
use keyway_routing::{Command, Statement};
use serde::{Deserialize, Serialize};

use super::{Nesting, WHAT};
use crate::access::User;
use crate::federation::Remote;
use crate::federation::serve::with_gaps;
use crate::federation::supply::{numbered, once, scan};
use crate::federation::union::conflict;
use crate::heading::{count_column, counted};
use crate::peers::Batches;
use crate::plan::Scope;
use crate::scan::{Bindings, Restriction, batch_of};
use crate::session::Session;

/// The leaf of the rows that a node's own engine gives.
const ENGINE: &str = "sub-query";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub sql: String,
    pub source_list: Option<String>,
    pub ranking: Ranking,
    pub nesting: Nesting,
}

/// The order in which a source's rows are taken, and how many are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ranking {
    /// Each a column, whether it ascends, and whether NULL comes first.
    pub order: Vec<(String, bool, bool)>,
    pub limit: Option<usize>,
}

impl Ranking {
    pub fn is_plain(&self) -> bool {
        self.order.is_empty() && self.limit.is_none()
    }

    /// The places of the columns to sort by.
    pub(super) fn keys(&self, columns: &[Column]) -> Result<Vec<usize>> {
        let unknown = |why| SqlState::UNKNOWN_COLUMN.error(format!("ORDER BY: {why}"));
        self.order.iter().map(|(name, ..)| sortable_column(name, columns).map_err(unknown)).collect()
    }

    /// One step over all of a table.
    pub fn plan(&self, table: Arc<dyn TableProvider>, columns: &[Column]) -> Result<LogicalPlan> {
        let (input, keys) = (scan(table)?, self.keys(columns)?);
        if keys.is_empty() || self.limit == Some(0) {
            return LogicalPlanBuilder::from(input).limit(0, self.limit).and_then(|it| it.build()).map_err(error);
        }
        let key = |(place, (_, ascends, nulls_first)): (usize, &(String, bool, bool))| {
            Expr::from(input.schema().qualified_field(place)).sort(*ascends, *nulls_first)
        };
        let expr = keys.into_iter().zip(&self.order).map(key).collect();
        Ok(LogicalPlan::Sort(Sort { expr, input: input.into(), fetch: self.limit }))
    }
}

pub(super) fn admit(user: &User) -> Result<()> {
    user.require_administrator("pass SQL to a source list")
}

/// Whether a member, or without one this node, has connections of a source list to ask.
pub(super) fn may_have(list: &str, scope: &Scope, node: Option<&Remote>, leads: bool) -> bool {
    let Some(tablespace) = &scope.tablespace else { return false };
    let here = |own| scope.epoch.local(tablespace).is_some_and(|it| !it.source_list(list, own, leads).is_empty());
    let own = node.and_then(|node| node.stakes.get(&fold(tablespace))?.own.as_ref());
    here(node.is_none())
        || node.is_some_and(|node| node.is_stale)
        || own.is_some_and(|own| own.source_lists.contains(&fold(list)))
}

impl Task {
    pub(in crate::federation) fn describe(&self, session: &Session) -> Result<Vec<Column>> {
        let scope = session.scope(&session.epoch());
        let Some(list) = &self.source_list else {
            let heading = session.describe(self.allowed(&scope)?)?.heading;
            return Ok(heading.map_or_else(|| vec![count_column()], |heading| heading.columns.clone()));
        };
        let mut outcome = Err(SqlState::UNKNOWN_OBJECT.error(format!("there is no source list {list:?}")));
        for (name, connector) in self.connectors(list, &scope)? {
            let sql = self.sql.clone();
            outcome = scope.planner.wait(async move { connector.passed_columns(&sql).await });
            outcome = outcome.map_err(|failure| failure.context(format_args!("connection {name:?}")));
            if outcome.as_ref().err().is_none_or(|failure| failure.state() != SqlState::SOURCE_UNAVAILABLE) {
                break;
            }
        }
        outcome.map(|columns| if columns.is_empty() { vec![count_column()] } else { columns })
    }

    /// Rows of the wanted columns, and then of their leaf.
    pub(in crate::federation) fn run(
        &self,
        mut session: Session,
        wanted: Vec<Column>,
        describer: String,
    ) -> Result<Batches> {
        let scope = session.scope(&session.epoch());
        let form = Arc::new(Form { wanted, describer, ranking: self.ranking.clone(), scope: scope.clone() });
        let Some(list) = &self.source_list else {
            let answer = session.execute(&Query { sql: self.allowed(&scope)?, ..Query::default() })?;
            let columns = answer.heading().map_or_else(|| vec![count_column()], |heading| heading.columns.clone());
            let (rows, gaps) = answer.into_batches();
            return Ok(with_gaps(form.fit(&columns, rows, ENGINE.into())?, gaps));
        };
        let bindings = Bindings::lenient(Restriction::None, scope.partial.clone());
        let pass = |(name, connector): (String, Arc<dyn Connector>)| {
            let (form, sql, what) = (form.clone(), self.sql.clone(), format!("connection {name:?}"));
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
        let rows = stream::select_all(self.connectors(list, &scope)?.into_iter().map(pass)).boxed();
        Ok(with_gaps(rows, move || bindings.take_gaps()))
    }

    /// Whether it is a statement that may change a node's data or configuration.
    pub(in crate::federation) fn changes(&self) -> Result<bool> {
        if self.source_list.is_some() {
            return Ok(false);
        }
        match Statement::scan(&self.sql)?.parse()?.command {
            Command::Query(_) | Command::Explain { .. } | Command::ExplainRoute(_) => Ok(false),
            Command::Windowed(..) => Err(SqlState::NOT_SUPPORTED.error("a sub-query takes no WITH WINDOW")),
            Command::Call(call) => crate::procedures::may_change(&call),
            _ => Ok(true),
        }
    }

    /// A guest that a link trusts with changes has become an administrator by now.
    fn allowed(&self, Scope { user, engine, .. }: &Scope) -> Result<&str> {
        let refusal =
            if user.guest().is_some() && !matches!(Statement::scan(&self.sql)?.parse()?.command, Command::Query(_)) {
                "only a query may cross a link that was not made with --accept-changes"
            } else if !self.changes()? {
                return Ok(&self.sql);
            } else if self.nesting.only_reads {
                return Err(SqlState::READ_ONLY.error("the connection or its transaction is read-only"));
            } else if !user.is_administrator() {
                "only an administrator's sub-query may change anything"
            } else if !engine.own().settings().accept_changes {
                "a sub-query may change nothing here, until the node's settings have accept_changes = true"
            } else {
                return Ok(&self.sql);
            };
        Err(SqlState::NOT_ALLOWED.error(refusal))
    }

    fn connectors(&self, list: &str, scope: &Scope) -> Result<Vec<(String, Arc<dyn Connector>)>> {
        admit(&scope.user)?;
        let Some(tablespace) = scope.tablespace.as_ref().and_then(|name| scope.epoch.local(name)) else {
            return Ok(Vec::new());
        };
        let names = tablespace.source_list(list, true, self.nesting.leads).into_iter();
        names.filter_map(|name| tablespace.connector(name).map(|it| Some((name.to_owned(), it?))).transpose()).collect()
    }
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
                Err(conflict(WHAT, (wanted, &self.describer), (&columns[place], &self.scope.epoch.site.node)))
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
        self.scope.run(self.ranking.plan(Arc::new(table), &self.wanted)?, &Bindings::new(Restriction::None))
    }
}
