//! Turns the definitions of live tables into what a manifest holds, by asking their sources.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use keyway_catalog::definition::{
    self, Import, Live, Located, Origin, Relation, Source, find_column, is_name, nearest, sortable_column,
};
use keyway_catalog::manifest::{self, KeyPart};
use keyway_connectors::roomy;
use keyway_protocol::key::can_be_key;
use keyway_protocol::{Column, Error, Result, SqlState, Type, fold, same_name};
use serde::{Deserialize, Serialize};

use super::fragment::Fragment;
use super::source::LiveSource;
use super::{Connections, LiveTable, Site, held};

const AT_ONCE: usize = 8;
/// How many leaves of a source a deploy opens, and how long it waits for them.
const TRIED_LEAVES: usize = 64;
const PATIENCE: Duration = Duration::from_secs(20);
const GUESS_WITHIN: Duration = Duration::from_secs(1);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Defined {
    pub tables: Vec<manifest::LiveTable>,
    /// Of sources that could not be reached.
    pub warnings: Vec<String>,
}

impl Site {
    /// A source that does not fit its table is an error. One that is down is not, unless the columns must come from it.
    pub async fn define(self: &Arc<Self>, live: &Live) -> Result<Defined> {
        let connections = Connections::new(&live.connections);
        for connection in &live.connections {
            connections.named(&connection.name)?;
        }
        let mut defined = Defined::default();
        let tables = with_imports(live, &connections).await?.into_iter().map(async |table| {
            let (table, live) = self.resolve(table, live, &connections).await?;
            let tried = Vec::from_iter(live.sources.iter().map(|source| self.try_source(source, &live)));
            Ok::<_, Error>((table, stream::iter(tried).buffered(AT_ONCE).collect::<Vec<_>>().await))
        });
        for (mut table, tried) in stream::iter(Vec::from_iter(tables)).buffered(AT_ONCE).try_collect::<Vec<_>>().await?
        {
            let (mut rows, context) = (Some(0), format!("table {:?}", table.name));
            for outcome in tried {
                let guess = match outcome.map_err(|error| error.context(&context)) {
                    Err(error) if !matches!(error.state(), SqlState::SOURCE_UNAVAILABLE | SqlState::TIMEOUT) => {
                        return Err(error);
                    }
                    outcome => outcome.inspect_err(|error| defined.warnings.push(error.to_string())).ok().flatten(),
                };
                rows = rows.zip(guess).map(|(rows, more)| more.saturating_add(rows));
            }
            // Every node would otherwise subscribe, and store the messages again.
            for source in table.sources.iter_mut().filter(|source| source.topic().is_some()) {
                source.node.get_or_insert_with(|| self.node.clone());
            }
            defined.tables.push(manifest::LiveTable { rows, ..table });
        }
        Ok(defined)
    }

    /// Like [`Self::define`], but a source need not fit or be there yet. `known` is an earlier result, whose tables
    /// are taken over where their definitions are the same.
    pub(crate) async fn redefine(
        self: &Arc<Self>,
        live: &Live,
        known: &[(definition::LiveTable, manifest::LiveTable)],
    ) -> Result<Vec<(definition::LiveTable, manifest::LiveTable)>> {
        let connections = Connections::new(&live.connections);
        for connection in &live.connections {
            connections.named(&connection.name)?;
        }
        let tables = with_imports(live, &connections).await?.into_iter().map(async |definition| {
            if let Some(known) = known.iter().find(|(same, _)| *same == definition) {
                return Ok(known.clone());
            }
            let (table, opened) = self.resolve(definition.clone(), live, &connections).await?;
            let guesses =
                futures::future::try_join_all(opened.sources.iter().map(|source| self.try_source(source, &opened)));
            let guesses = tokio::time::timeout(GUESS_WITHIN, guesses).await.ok().and_then(Result::ok);
            let rows =
                guesses.and_then(|guesses| guesses.into_iter().try_fold(0u64, |rows, more| rows.checked_add(more?)));
            Ok((definition, manifest::LiveTable { rows, ..table }))
        });
        stream::iter(Vec::from_iter(tables)).buffered(AT_ONCE).try_collect().await
    }

    /// Settles a table's columns and key, and checks all that can be checked without a source.
    pub(super) async fn resolve(
        self: &Arc<Self>,
        table: definition::LiveTable,
        live: &Live,
        connections: &Connections,
    ) -> Result<(manifest::LiveTable, Arc<LiveTable>)> {
        let definition::LiveTable { name, columns, key, sources, created, .. } = table;
        let columns = match columns {
            Some(declared) => declared,
            None => taken(&sources, live, connections).await.map_err(|error| {
                error.context(format_args!("table {name:?} takes its columns from source {:?}", *sources[0].name))
            })?,
        };
        let table =
            manifest::LiveTable { key: key_parts(&key, &columns)?, name, columns, sources, created, rows: None };
        table.check()?;
        let live = LiveTable::new("", &table, connections, self)?;
        for memory in table.sources.iter().filter_map(|source| source.memory.as_ref()) {
            held::indexed(memory, &live.shape)?;
        }
        Ok((table, live.into()))
    }

    /// Gives a guess at the source's rows.
    async fn try_source(&self, source: &LiveSource, table: &LiveTable) -> Result<Option<u64>> {
        if source.definition.node.as_ref().is_some_and(|node| *node != self.node) {
            return Ok(None);
        }
        let tried = async {
            let (leaves, mut rows) = (source.leaves().await?, Some(0u64));
            for leaf in leaves.iter().take(TRIED_LEAVES) {
                let fragment = Fragment::open(source, leaf, &table.shape).await.map_err(|error| source.blame(error))?;
                rows = rows.zip(fragment.table.description.rows).map(|(rows, more)| rows.saturating_add(more));
            }
            Ok(rows.map(|rows| rows.saturating_mul(leaves.len().div_ceil(TRIED_LEAVES) as u64)))
        };
        let late = || source.blame(SqlState::TIMEOUT.error(format!("it did not answer within {PATIENCE:?}")));
        tokio::time::timeout(PATIENCE, tried).await.unwrap_or_else(|_| Err(late()))
    }
}

/// The tables that a file spells out, and then those that it imports.
pub(super) async fn with_imports(live: &Live, connections: &Connections) -> Result<Vec<definition::LiveTable>> {
    let mut tables = live.tables.clone();
    for Import { connection, schema, prefix } in &live.imports {
        let names = connections
            .named(connection)?
            .tables(schema.as_deref())
            .await
            .map_err(|error| error.context(connection.place()))?;
        if names.is_empty() {
            return Err(connection.error("the schema has no table, or does not exist"));
        }
        for name in names {
            let own = format!("{prefix}{name}");
            // A table that is spelled out takes the place of the imported one.
            if live.tables.iter().any(|table| same_name(&table.name, &own)) {
                continue;
            } else if tables.iter().any(|table| same_name(&table.name, &own)) {
                return Err(
                    connection.error(format!("two imported tables are named {own:?}; give an import a `prefix`"))
                );
            }
            let label = Located::new(format!("{connection}:{name}"), connection.place());
            let origin = Origin::Database {
                relation: Relation::Table { schema: schema.clone(), name },
                fetch: Default::default(),
            };
            let sources = vec![Source::plain(label, Some(connection.to_string()), origin)];
            let (columns, key, created, all_node_constants) = Default::default();
            tables.push(definition::LiveTable { name: own, columns, key, sources, created, all_node_constants });
        }
    }
    Ok(tables)
}

/// The columns of the first source, as its mapping and constants change them.
async fn taken(sources: &[Source], live: &Live, connections: &Connections) -> Result<Vec<Column>> {
    let source = &sources[0];
    let own = match &source.origin {
        Origin::Files(_) => {
            let (files, connections) = (source.clone(), live.connections.clone());
            let inferred =
                tokio::task::spawn_blocking(move || keyway_connectors::open(&[files], None, &connections)?.columns())
                    .await;
            let inferred = inferred.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))??;
            inferred.into_iter().map(|column| Column::new(column.name, roomy(column.ty))).collect()
        }
        _ => {
            let connector = connections.of(source)?;
            let description = connector.describe(&connector.leaves(&source.origin).await?[0], &[], false).await?;
            // What one source promises of its values, the others need not.
            let loosened =
                |column: Column| if sources.len() > 1 { Column::new(column.name, column.ty) } else { column };
            Vec::from_iter(description.columns.into_iter().map(|own| loosened(own.column)))
        }
    };
    let (mut columns, mut added) = (own.clone(), Vec::new());
    for mapped in &source.map {
        let to = &mapped.to;
        let place = if to.ty.is_integer() {
            to.text.parse::<usize>().ok().map(|number| number - 1)
        } else {
            find_column(&to.text, &own).ok()
        };
        match place.filter(|place| *place < own.len()) {
            Some(place) if columns[place].name == own[place].name => columns[place].name = mapped.column.clone(),
            Some(place) => added.push(Column { name: mapped.column.clone(), ..own[place].clone() }),
            None if to.ty.is_integer() => return Err(to.error(format!("the source has {} columns", own.len()))),
            None => added.push(Column::new(
                &mapped.column,
                keyway_dialect::logical_expression(&to.text, &own).map_err(|error| to.error(error))?.1,
            )),
        }
    }
    added.extend(source.constants.iter().map(|constant| Column::new(&constant.column, roomy(constant.value.ty))));
    added.extend(source.node_constants.iter().map(|name| Column::new(name.as_str(), Type::Text)));
    for column in added {
        match columns.iter().position(|own| same_name(&own.name, &column.name)) {
            Some(place) => columns[place] = column,
            None => columns.push(column),
        }
    }
    let mut seen = std::collections::HashSet::new();
    if let Some(twice) = columns.iter().find(|column| !seen.insert(fold(&column.name))) {
        let advice = "rename one by its position in `map`, or declare `columns`";
        return Err(SqlState::BAD_CONFIGURATION.error(format!("several columns are named {:?}; {advice}", twice.name)));
    }
    Ok(columns)
}

/// Resolves a key's entries, each a column's name or an expression.
pub fn key_parts(key: &[Located<String>], columns: &[Column]) -> Result<Vec<KeyPart>> {
    let part = |entry: &Located<String>| {
        let column = || sortable_column(entry, columns).map(KeyPart::Column).map_err(|why| entry.error(why));
        if is_name(entry) || find_column(entry, columns).is_ok() {
            return column();
        }
        match keyway_dialect::expression(entry, columns) {
            Ok((_, ty)) if can_be_key(ty) => Ok(KeyPart::Expression { value: Column::new(entry.as_str(), ty) }),
            Ok((_, ty)) => {
                Err(entry.error(format!("{entry:?} is of type {ty}, which has no order to sort or search by")))
            }
            // A misspelt name with a space in it.
            Err(_) if nearest(entry, columns.iter().map(|column| column.name.as_str())).is_some() => column(),
            Err(error) => Err(entry.error(format!("{entry:?} is neither a column nor an expression: {error}"))),
        }
    };
    let mut parts = Vec::new();
    for entry in key {
        let part = part(entry)?;
        if parts.contains(&part) {
            return Err(entry.error(format!("{entry:?} is in the key twice")));
        }
        parts.push(part);
    }
    Ok(parts)
}
