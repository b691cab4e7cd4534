//! Runs a statement on every node in reach, or on some, and gives their rows as one result.

mod change;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, future, stream};
use keyway_catalog::definition::nearest;
use keyway_connectors::database::may_change;
use keyway_dialect::{Supplied, error};
use keyway_protocol::{Column, Result, SqlState, fold};
use keyway_routing::{Command, Effect, Statement};

use crate::bindings::{Bindings, Restriction};
use crate::expression::{batch_of, compile, passing};
use crate::federation::{
    Address, Asker, Nesting, Note, Ranking, Remote, SUB_QUERY, Task, Work, admit_to_source_list, received,
};
use crate::live::provenance;
use crate::peers::Batches;
use crate::procedures;
use crate::scope::Scope;
use crate::supply::{Supply, numbered};

/// Each level multiplies the work by the number of nodes.
const MAX_NESTING: u32 = 3;
/// For a node to give the columns. No cancel ends that wait.
const PATIENCE: Duration = Duration::from_secs(60);

/// A statement, and the nodes that are to run it under the caller's rights.
#[derive(Default)]
pub(crate) struct Everywhere {
    pub sql: String,
    /// By name. Without them, every node in reach.
    pub nodes: Option<Vec<String>>,
    pub max_depth: Option<u32>,
    /// With one, the text is passed to each of the list's connections.
    pub source_list: Option<String>,
    /// For the rows of each node, or each connection.
    pub ranking: Ranking,
    pub with_provenance: bool,
}

/// A statement whose nodes and columns are known. Nothing has run yet.
pub(crate) struct Described {
    scope: Scope,
    pub targets: Vec<Target>,
    /// Without those of provenance.
    columns: Vec<Column>,
    describer: String,
    with_provenance: bool,
    pub has_effects: bool,
    started: AtomicBool,
}

pub(crate) struct Target {
    pub asker: Asker,
    pub is_here: bool,
    task: Task,
}

impl Everywhere {
    /// Waits for one of the nodes to give the statement's columns.
    pub fn describe(mut self, scope: &Scope) -> Result<Arc<Described>> {
        self.max_depth =
            self.max_depth.or(scope.engine.own().settings().max_propagation.filter(|_| self.nodes.is_none()));
        if scope.nesting.level >= MAX_NESTING {
            return Err(SqlState::TOO_COMPLEX.error(format!("sub-queries are nested more than {MAX_NESTING} deep")));
        }
        let has_effects = match self.source_list {
            Some(_) => admit_to_source_list(&scope.user).map(|()| true)?,
            None => Statement::scan(&self.sql).map_err(|it| it.at(0, 0).context(SUB_QUERY))?.effect() != Effect::Read,
        };
        let targets = self.targets(scope)?;
        // A node that lacks a table, or is down, may be one that a filter leaves out.
        let mut first_failure = None;
        let patience = scope.partial.as_ref().and_then(|partial| partial.deadline).unwrap_or(PATIENCE);
        for target in &targets {
            let mut rows = target.describe(scope);
            let late = format!("node {} did not describe the sub-query within {patience:?}", target.asker.to.name);
            let first = async move {
                let first = tokio::time::timeout(patience, rows.try_next()).await;
                first.map_err(|_| SqlState::NODE_UNAVAILABLE.error(late))?
            };
            match scope.planner.wait(first).map(|it| it.as_ref().and_then(Note::of)) {
                Ok(Some(Note::Columns(columns))) => {
                    let columns = Vec::from_iter(columns.into_iter().map(|it| Column::new(it.name, it.ty)));
                    self.ranking.keys(&columns)?;
                    let (scope, describer) = (scope.clone(), target.asker.to.name.clone());
                    let (with_provenance, started) = (self.with_provenance, false.into());
                    let described =
                        Described { scope, targets, columns, describer, with_provenance, has_effects, started };
                    return Ok(described.into());
                }
                Err(failure) if !DEPEND_ON_THE_NODE.contains(&failure.state()) => return Err(failure),
                other => first_failure = first_failure.or(other.err()),
            }
        }
        let list = self.source_list.unwrap_or_default();
        Err(first_failure
            .unwrap_or_else(|| SqlState::UNKNOWN_OBJECT.error(format!("no node has a source list {list:?}"))))
    }

    /// This node comes first.
    fn targets(&self, scope: &Scope) -> Result<Vec<Target>> {
        let tablespace = scope.tablespace.as_deref().map(fold);
        let is_near = |node: &&Remote| {
            let depth = node.depth(tablespace.as_deref()).filter(|depth| *depth <= self.max_depth.unwrap_or(*depth));
            // No link carries SQL for a database.
            depth.is_some() && (self.source_list.is_none() || node.cluster.is_none())
        };
        let mut nodes =
            Vec::from_iter([None].into_iter().chain(scope.epoch.directory.nodes.iter().filter(is_near).map(Some)));
        let name = |node: Option<&Remote>| node.map_or(&scope.epoch.site.node, |node| &node.name).clone();
        if let Some(wanted) = &self.nodes {
            let known = Vec::from_iter(nodes.iter().copied().map(name));
            if let Some(stranger) = wanted.iter().find(|name| !known.contains(name)) {
                let hint = nearest(stranger, known.iter().map(String::as_str));
                let hint = hint.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
                return Err(SqlState::UNKNOWN_OBJECT.error(format!("there is no node {stranger:?} in reach{hint}")));
            }
            nodes.retain(|node| wanted.contains(&name(*node)));
        }
        let crosses_link = nodes.iter().flatten().any(|node| node.cluster.is_some());
        let whole = (crosses_link && !scope.user.is_administrator()).then(|| {
            let manifests = scope.epoch.tablespaces(&scope.user).map(|tablespace| tablespace.manifest());
            Vec::from_iter(manifests.filter(|it| scope.sees_all(it)).map(|it| fold(&it.tablespace)))
        });
        if let Some(part) = tablespace.as_ref().filter(|name| whole.as_ref().is_some_and(|it| !it.contains(name))) {
            let why = format!("a sub-query crosses a link only for a user who may read all of {part:?}");
            return Err(SqlState::NOT_ALLOWED.error(format!("{why}; name the nodes that are to run it")));
        }
        let mut led = HashSet::new();
        let target = |node: Option<&Remote>| {
            let cluster = node.and_then(|node| node.cluster.clone());
            let nesting =
                Nesting { level: scope.nesting.level + 1, leads: led.insert(cluster.clone()), ..scope.nesting };
            if let Some(list) = &self.source_list
                && !may_have(list, scope, node, nesting.leads)
            {
                return None;
            }
            let (sql, source_list, ranking) = (self.sql.clone(), self.source_list.clone(), self.ranking.clone());
            let id = node.map(|node| node.id.clone()).unwrap_or_default();
            let mut asker =
                scope.asker(Address { id, name: name(node), tablespace: tablespace.clone() }, cluster.is_none());
            asker.caller.whole = whole.clone().filter(|_| cluster.is_some());
            Some(Target { asker, is_here: node.is_none(), task: Task { sql, source_list, ranking, nesting } })
        };
        Ok(nodes.into_iter().filter_map(target).collect())
    }
}

/// The failures to describe a statement that another node may not have.
const DEPEND_ON_THE_NODE: [SqlState; 6] = [
    SqlState::UNKNOWN_TABLE,
    SqlState::UNKNOWN_COLUMN,
    SqlState::UNKNOWN_TABLESPACE,
    SqlState::UNKNOWN_OBJECT,
    SqlState::NODE_UNAVAILABLE,
    SqlState::SOURCE_UNAVAILABLE,
];

impl Target {
    fn describe(&self, scope: &Scope) -> Batches {
        self.ask(scope, &self.asker, Work::Describe(self.task.clone()), true)
    }

    fn ask(&self, scope: &Scope, asker: &Asker, work: Work, may_repeat: bool) -> Batches {
        if !self.is_here {
            return asker.ask(&work, &[], may_repeat);
        }
        (scope.serve)(scope, asker.caller.clone(), work)
    }
}

impl Described {
    pub fn columns(&self) -> Vec<Column> {
        let added = provenance(&self.columns).into_iter().filter(|_| self.with_provenance);
        self.columns.iter().cloned().chain(added).collect()
    }

    /// As a table, where a filter on `GDB_NODE` alone keeps the statement from the nodes that fail it.
    pub fn supplied(self: Arc<Self>, bindings: Arc<Bindings>) -> Supplied {
        let (columns, has_effects) = (self.columns(), self.has_effects);
        let mut supply = Supply::new(numbered(&columns), move |filters| self.rows(filters, &bindings));
        supply.has_effects = has_effects;
        Supplied { columns, provider: Arc::new(supply) }
    }

    /// Of [`Self::columns`]. Dropping them stops the statement on every node.
    pub fn rows(&self, filters: &[Expr], bindings: &Arc<Bindings>) -> Result<Batches> {
        if self.has_effects && self.started.swap(true, Relaxed) {
            return Err(SqlState::NOT_SUPPORTED.error("a sub-query that may change data can be read only once"));
        }
        let targets = self.targets.iter().filter(|target| self.passes(target, filters));
        if !self.has_effects || self.targets.first().is_none_or(|target| changes(&target.task) != Ok(true)) {
            let rows = stream::select_all(targets.map(|target| self.rows_of(target, bindings)));
            let passes_change =
                |Target { task, .. }: &Target| task.source_list.is_some() && may_change(None, &task.sql);
            if !self.targets.first().is_some_and(passes_change) || self.scope.nesting.only_reads {
                return Ok(rows.boxed());
            }
            // One database may refuse what another has committed.
            let side_effects = self.scope.side_effects.clone();
            return Ok(future::lazy(move |_| side_effects.begin()).map(|()| rows).flatten_stream().boxed());
        }
        // A change begins nowhere until every node has said that it would take it.
        let asked = targets.clone().map(|target| target.describe(&self.scope));
        let refusal = stream::select_all(asked).try_for_each(async |_| Ok(()));
        // No partial result passes over its failure.
        let strict = Bindings::new(Restriction::None);
        strict.tag(|| bindings.tag(|| self.scope.epoch.site.queries.tag()));
        let nodes = Vec::from_iter(targets.map(|it| (it.asker.to.name.clone(), self.rows_of(it, &strict))));
        let side_effects = self.scope.side_effects.clone();
        let change = async move {
            refusal.await?;
            side_effects.begin();
            change::finish(nodes).await.inspect_err(|failure| side_effects.fail(failure))
        };
        Ok(change.try_flatten_stream().boxed())
    }

    pub fn rows_of(&self, target: &Target, bindings: &Arc<Bindings>) -> Batches {
        let work = Work::Run(target.task.clone(), self.columns.clone(), self.describer.clone());
        let (node, [_, leaf]) = (target.asker.to.name.clone(), provenance(&self.columns));
        let sent = numbered(&[&self.columns[..], &[leaf]].concat());
        let rows = received(
            target.ask(&self.scope, &target.asker.tagged(bindings), work, !self.has_effects),
            sent,
            SUB_QUERY,
            &node,
            bindings,
        );
        let (schema, with_provenance) = (numbered(&self.columns()), self.with_provenance);
        let shown = move |batch: RecordBatch| {
            let (mut arrays, rows) = (batch.columns().to_vec(), batch.num_rows());
            if let Some(leaf) = arrays.pop().filter(|_| with_provenance) {
                arrays.extend([Arc::new(StringArray::new_repeated(&node, rows)), leaf]);
            }
            batch_of(&schema, arrays, rows).map_err(error)
        };
        rows.map(move |batch| shown(batch?)).boxed()
    }

    fn passes(&self, target: &Target, filters: &[Expr]) -> bool {
        let fails = || {
            let schema = Arc::new(numbered(&self.columns()).project(&[self.columns.len()]).ok()?);
            let (node, columns) =
                (StringArray::from(vec![&*target.asker.to.name]), DFSchema::try_from(schema.clone()).ok()?);
            let filters = filters.iter().filter(|filter| !filter.is_volatile());
            let filters = Vec::from_iter(filters.filter_map(|it| compile(&unnormalize_col(it.clone()), &columns).ok()));
            let passed = passing(&RecordBatch::try_new(schema, vec![Arc::new(node)]).ok()?, &filters).ok()??;
            Some(passed.true_count() == 0)
        };
        fails() != Some(true)
    }
}

/// Whether a task may change a node's data or configuration.
pub(crate) fn changes(task: &Task) -> Result<bool> {
    if task.source_list.is_some() {
        return Ok(false);
    }
    match Statement::scan(&task.sql)?.parse()?.command {
        Command::Query(_) | Command::Explain { .. } | Command::ExplainRoute(_) => Ok(false),
        Command::Windowed(..) => Err(SqlState::NOT_SUPPORTED.error("a sub-query takes no WITH WINDOW")),
        Command::Call(call) => procedures::may_change(&call),
        _ => Ok(true),
    }
}

/// Whether a member, or without one this node, has connections of a source list to ask.
fn may_have(list: &str, scope: &Scope, node: Option<&Remote>, leads: bool) -> bool {
    let Some(tablespace) = &scope.tablespace else { return false };
    let here = |own| scope.epoch.local(tablespace).is_some_and(|it| !it.source_list(list, own, leads).is_empty());
    let own = node.and_then(|node| node.stakes.get(&fold(tablespace))?.own.as_ref());
    here(node.is_none())
        || node.is_some_and(|node| node.is_stale)
        || own.is_some_and(|own| own.source_lists.contains(&fold(list)))
}
