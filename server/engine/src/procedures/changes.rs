//! The procedures that change the node's own catalog or its settings.

use std::collections::HashSet;

use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use keyway_catalog::definition::{Live, Source, Tablespace};
use keyway_dialect::error;
use keyway_protocol::{Error, Result, SqlState, Value, fold, same_name};
use keyway_routing::parse_query;
use toml_edit::DocumentMut;

use super::config::{self, Change, Login, Setting, SourceChange, Storer, declaration, invalid, mappings};
use super::{Invocation, workspace};
use crate::bindings::Restriction;
use crate::planning;

const MAX_PROPERTIES: usize = 50_000;

pub fn table(call: &Invocation) -> Result<Vec<Change>> {
    Ok(vec![Change::Table { name: call.name(0), columns: Some(call.text(1)), constants: Some(call.text(2)) }])
}

pub fn constants(call: &Invocation) -> Result<Vec<Change>> {
    Ok(vec![Change::Table { name: call.name(0), columns: None, constants: Some(call.text(1)) }])
}

pub fn table_for_node(call: &Invocation) -> Result<Vec<Change>> {
    let (name, node, tablespace) = (call.name(0), call.name(1), fold(call.tablespace()));
    let nodes = call.scope.epoch.directory.nodes.iter().filter(|other| other.name == node);
    let mut outlines =
        nodes.filter_map(|it| it.stakes.get(&tablespace)).flat_map(|it| it.own.iter().chain(&it.deployed));
    let lacking = || SqlState::UNKNOWN_OBJECT.error(format!("no node {node:?} in reach has rows of a table {name:?}"));
    let columns = declaration(&outlines.find_map(|outline| outline.table(&name)).ok_or_else(lacking)?.columns);
    Ok(vec![Change::Table { name, columns: Some(columns), constants: Some(String::new()) }])
}

pub async fn table_for_files(call: Invocation, class: &str) -> Result<Vec<Error>> {
    table_for(&call, SourceChange { class: Some(class.into()), arguments: Some(call.text(1)), ..whole(&call, "0") })
        .await
}

pub async fn table_for_database(call: Invocation) -> Result<Vec<Error>> {
    let connection = Some(format!("{} {}", call.name(1), call.text(2)));
    table_for(&call, SourceChange { connection, ..whole(&call, "0") }).await
}

/// The source's present columns are written down, so that the table stays the same when they change.
async fn table_for(call: &Invocation, source: SourceChange) -> Result<Vec<Error>> {
    let name = source.table.clone();
    let mut changes = vec![Change::EmptyTable(name.clone()), Change::Source(source)];
    let mut live = call.preview(&changes)?;
    live.tables.retain(|table| same_name(&table.name, &name));
    let columns = call.scope.epoch.site.define(&live).await?.tables.first().map(|table| declaration(&table.columns));
    changes.insert(1, Change::Table { name, columns, constants: None });
    call.make(changes).await
}

fn whole(call: &Invocation, name: &str) -> SourceChange {
    let (table, id) = (call.name(0), format!("{}_DS{name}", call.name(0)));
    SourceChange { table, id, is_whole: true, ..SourceChange::default() }
}

/// The options and the mappings follow the argument at `place`.
fn source(call: &Invocation, place: usize) -> SourceChange {
    let (options, mappings) = (Some(call.text(place + 1)), mappings(&call.text(place + 2)));
    SourceChange { options, mappings, ..whole(call, &call.name(1)) }
}

pub fn files(call: &Invocation, class: &str, place: usize) -> Result<Vec<Change>> {
    let (class, arguments) = (Some(class.into()), Some(call.text(place)));
    Ok(vec![Change::Source(SourceChange { class, arguments, ..source(call, place) })])
}

pub fn database(call: &Invocation, connection: &str, place: usize) -> Result<Vec<Change>> {
    let connection = Some(format!("{connection} {}", call.text(place)));
    Ok(vec![Change::Source(SourceChange { connection, ..source(call, place) })])
}

pub fn connection(call: &Invocation) -> Result<Vec<Change>> {
    let [driver, url, user, password] = [1, 2, 3, 4].map(|place| Some(call.text(place)));
    Ok(vec![Change::Connection(call.name(0), Login { driver, url, user, password, password_env: None })])
}

pub fn broker(call: &Invocation) -> Result<Vec<Change>> {
    let [host, port, topic] = [0, 1, 2].map(|place| Some(call.text(place)));
    Ok(vec![Change::Storer(Storer { host, port, topic, ..Storer::default() })])
}

pub fn property(call: &Invocation, name: &str) -> Result<Vec<Change>> {
    Ok(vec![Change::Node(Setting::Property(name.into(), call.optional(0)))])
}

pub fn one_property(call: &Invocation) -> Result<Vec<Change>> {
    Ok(grouped(call, vec![(call.text(0), call.optional(1))]))
}

pub async fn properties(call: Invocation) -> Result<Vec<Error>> {
    let (scope, sql) = (call.scope.clone(), call.text(0));
    // Planning may wait for another node.
    let planned =
        tokio::task::spawn_blocking(move || planning::plan(&scope, *parse_query(&sql)?, &[], Restriction::None)).await;
    let plan = planned.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))?.map_err(|it| it.at(0, 0))?;
    if plan.heading.columns.len() != 2 {
        return Err(invalid("the query must give two columns: the keys and their values"));
    }
    let (mut rows, mut properties) =
        (execute_stream(plan.root.clone(), plan.context.clone()).map_err(error)?, Vec::new());
    while let Some(batch) = rows.try_next().await.map_err(error)? {
        for row in 0..batch.num_rows() {
            let cell = |column| {
                Value::from_arrow(batch.column(column), row).filter(|it| *it != Value::Null).map(|it| it.to_string())
            };
            properties.push((cell(0).ok_or_else(|| invalid("a key is NULL"))?, cell(1)));
        }
        if properties.len() > MAX_PROPERTIES {
            return Err(SqlState::LIMIT_EXCEEDED.error(format!("a call sets at most {MAX_PROPERTIES} properties")));
        }
    }
    plan.bindings.take_warning().map_or(Ok(()), |gap| Err(SqlState::NODE_UNAVAILABLE.error(gap.message())))?;
    call.make(grouped(&call, properties)).await
}

fn grouped(call: &Invocation, properties: Vec<(String, Option<String>)>) -> Vec<Change> {
    let tables = call.scope.epoch.local(call.tablespace()).into_iter().flat_map(|found| &found.manifest().live);
    let tables = Vec::from_iter(tables.map(|table| table.name.clone()));
    config::changes(properties, &tables).into_iter().map(|(_, change)| change).collect()
}

fn apply(changes: &[Change], file: &mut DocumentMut) -> Result<()> {
    let workspace = workspace()?;
    changes.iter().try_for_each(|change| change.apply(file, &workspace))
}

impl Invocation {
    /// The live tables as they would be after some changes, with every connection that they may name.
    fn preview(&self, changes: &[Change]) -> Result<Live> {
        let (own, served) = (self.scope.engine.own(), self.scope.engine.epochs.present());
        let mut file = own.document(self.tablespace())?;
        apply(changes, &mut file)?;
        let others = served.local(self.tablespace()).map(|it| it.manifest().connections.clone()).unwrap_or_default();
        let mut live = Tablespace::parse(&own.path(self.tablespace()), &file.to_string(), &others)?.live;
        live.connections.extend(others);
        live.imports.clear();
        Ok(live)
    }

    /// Nothing changes if a source does not fit its table. One that is down gives a warning.
    pub(super) async fn make(&self, changes: Vec<Change>) -> Result<Vec<Error>> {
        let (own, settings) = (self.scope.engine.own(), Vec::from_iter(changes.iter().filter_map(Change::setting)));
        let set = |file: &mut DocumentMut| {
            let named = |setting: &Setting, error: Error| match setting {
                Setting::Property(name, _) => error.context(name),
                _ => error,
            };
            settings.iter().try_for_each(|setting| setting.apply(file).map_err(|error| named(setting, error)))
        };
        if settings.iter().any(|setting| setting.seeks_nodes()) && !self.network()?.has_secret() {
            return Err(SqlState::WRONG_STATE.error("to join other nodes, start this one with KEYWAY_CLUSTER_SECRET"));
        } else if !settings.is_empty() {
            own.try_settings(set)?;
        }
        let id = |change: &Change| match change {
            Change::Source(source) => Some(fold(&source.id)),
            Change::Storer(_) => Some(fold(config::messages::SOURCE)),
            _ => None,
        };
        let (ids, mut warnings) = (HashSet::<String>::from_iter(changes.iter().filter_map(id)), Vec::new());
        if !ids.is_empty() {
            let (mut live, is_changed) = (self.preview(&changes)?, |source: &Source| ids.contains(&fold(&source.name)));
            own.complete(&mut live);
            live.tables.iter_mut().for_each(|table| table.sources.retain(is_changed));
            live.tables.retain(|table| !table.sources.is_empty());
            warnings = self.scope.epoch.site.define(&live).await?.warnings;
        }
        self.commitment.begin();
        if settings.len() < changes.len() {
            own.edit(self.tablespace(), |file| apply(&changes, file)).await?;
            self.scope.engine.settle().await;
        }
        if !settings.is_empty() {
            own.edit_settings(set).await?;
        }
        Ok(warnings.into_iter().map(|warning| SqlState::WARNING.error(warning)).collect())
    }
}
