//! A write, with its table and columns found. A session keeps it for the next execution.

use std::sync::Arc;

use datafusion::execution::memory_pool::MemoryPool;
use datafusion::sql::sqlparser::ast::{self, Ident, ObjectName};
use keyway_catalog::Level;
use keyway_catalog::definition::find_column;
use keyway_dialect::{Assigner, Names, Parameter, RowBinder, Stand, Watch};
use keyway_protocol::{Column, Result, SqlState, Value, same_name};
use keyway_routing::write::{Input, Revision, Verb, Write};
use keyway_routing::{Command, Statement};

use super::defaults::Defaults;
use crate::live::Owners;
use crate::memory::Share;
use crate::policy::Guard;
use crate::scope::{Scope, Union};

pub(crate) struct Prepared {
    pub(super) statement: Arc<Statement>,
    pub(super) write: Write,
    pub(super) owners: Owners,
    /// Those that an `INSERT` has values for, in their order.
    pub(super) inserted: Vec<usize>,
    pub(super) assigner: Assigner,
    pub(super) defaults: Defaults,
    /// The table's, under the watch.
    pub(super) guard: Option<Guard>,
    /// Its share of the node's memory, and the watch that counts text in it. The queries that it runs have their own.
    pub(super) memory: Arc<dyn MemoryPool>,
    pub(super) watch: Arc<Watch>,
}

impl Prepared {
    pub fn new(scope: &Scope, statement: Arc<Statement>) -> Result<Prepared> {
        match statement.parse()?.command {
            Command::Write(write) => Prepared::of(scope, statement, *write),
            _ => Err(SqlState::INTERNAL.error("the statement is no write")),
        }
    }

    pub(super) fn of(scope: &Scope, statement: Arc<Statement>, write: Write) -> Result<Prepared> {
        let (owners, memory) = (owners(scope, &write.table)?, Share::pool(scope.planner.runtime()));
        let (table, watch) = (&owners.table, Watch::drawing_on(&memory));
        let (assigner, defaults) =
            (Assigner::new(&scope.planner.settings, &watch)?, Defaults::of(scope, table, &watch)?);
        let guard = table.guard.as_ref().map(|guard| guard.watched(&table.shape, &watch)).transpose()?;
        let mut prepared =
            Prepared { statement, write, owners, inserted: Vec::new(), assigner, defaults, guard, memory, watch };
        if let Verb::Insert { columns, input, .. } = &prepared.write.verb {
            let inserted = match columns.is_empty() {
                true => (0..prepared.columns().len()).collect(),
                false => prepared.places(columns)?,
            };
            if let Input::Values(rows) = input {
                if rows.iter().any(|row| row.len() != rows[0].len()) {
                    return Err(SqlState::SYNTAX.error("the rows of VALUES must have the same length"));
                }
                check_count(rows[0].len(), inserted.len(), columns)?;
            }
            prepared.inserted = inserted;
        }
        prepared.check_policy().map(|()| prepared)
    }

    pub(super) fn columns(&self) -> &[Column] {
        self.owners.table.columns(false)
    }

    pub(super) fn picked(&self, places: &[usize]) -> Vec<Column> {
        places.iter().map(|place| self.columns()[*place].clone()).collect()
    }

    /// Of columns that are each named once.
    pub(super) fn places<'a>(&self, names: impl IntoIterator<Item = &'a Ident>) -> Result<Vec<usize>> {
        let mut places = Vec::new();
        for Ident { value: name, span, .. } in names {
            let refuse = |state: SqlState, why| state.error(why).at(span.start.line, span.start.column);
            let place = find_column(name, self.columns()).map_err(|why| refuse(SqlState::UNKNOWN_COLUMN, why))?;
            if places.contains(&place) {
                return Err(refuse(SqlState::DUPLICATE_COLUMN, format!("column {name:?} is given twice")));
            }
            places.push(place);
        }
        Ok(places)
    }

    /// Each column that is set, with its value unless that is the source's default.
    pub(super) fn assignments<'a>(&'a self, revision: &'a Revision) -> Result<Vec<(usize, Option<&'a ast::Expr>)>> {
        let places = self.places(revision.set.iter().map(|(name, _)| name))?;
        let assigned =
            |(place, (_, value)): (_, &'a (_, Option<_>))| Ok((place, self.defaults.assigned(place, value.as_ref())?));
        places.into_iter().zip(&revision.set).map(assigned).collect()
    }

    /// Those of the statement's slots.
    pub(super) fn values(&self, parameters: &[Value]) -> Vec<Parameter> {
        let slots = self.statement.slots().iter();
        slots.map(|slot| Parameter::Known(slot.value(parameters).clone().into_owned())).collect()
    }

    /// For expressions over a row of the table.
    pub(super) fn binder<'a>(
        &self,
        scope: &'a Scope,
        names: &'a dyn Names,
        values: &'a [Parameter],
        with_excluded: bool,
    ) -> Result<RowBinder<'a>> {
        let (table, alias, name) = (&self.owners.table, self.write.alias.as_ref(), &self.write.name().value);
        let stand = Stand { tablespace: alias.is_none().then_some(&table.tablespace), name, columns: self.columns() };
        Ok(RowBinder::new(names, values, &scope.planner.settings)?.over(&stand, with_excluded))
    }

    /// Holds a value of a column's type to the column's other rules.
    pub(super) fn checked(&self, column: usize, value: Value<'static>) -> Result<Value<'static>> {
        let Column { name, nullable, width, .. } = &self.columns()[column];
        let length = match (&value, width) {
            (Value::Null, _) if !nullable => {
                let message = format!("column {name:?} of {} cannot be NULL", self.owners.table.shape.name);
                return Err(SqlState::NOT_NULL_VIOLATION.error(message));
            }
            (Value::Text(text), Some(width)) if text.len() > *width as usize => text.chars().count(),
            (Value::Binary(bytes), _) => bytes.len(),
            _ => 0,
        };
        match width.filter(|width| length > *width as usize) {
            Some(width) => Err(SqlState::TEXT_TOO_LONG
                .error(format!("column {name:?} holds {width} at most, and a value is {length} long"))),
            None => Ok(value),
        }
    }
}

/// `named` are the columns that an `INSERT` lists.
pub(super) fn check_count(values: usize, columns: usize, named: &[Ident]) -> Result<()> {
    match values > columns || values < named.len() {
        true => Err(SqlState::SYNTAX.error(format!("INSERT has {values} value(s) for {columns} column(s)"))),
        false => Ok(()),
    }
}

/// Of the live table that a statement names. As in a query, `T_0` is this node's part of `T`.
pub(super) fn owners(scope: &Scope, name: &ObjectName) -> Result<Owners> {
    let at = ast::Spanned::span(name).start;
    find_table(scope, name).map_err(|error| error.at(at.line, at.column))
}

fn find_table(scope: &Scope, name: &ObjectName) -> Result<Owners> {
    let parts = Vec::from_iter(name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())));
    let (tablespace, name) = match (&*parts, scope.tablespace.as_deref()) {
        (&[tablespace, name], _) | (&[name], Some(tablespace)) => (tablespace, name),
        ([name], None) => {
            let message = format!("no tablespace is chosen; name the table as tablespace.{name}");
            return Err(SqlState::UNKNOWN_TABLESPACE.error(message));
        }
        _ => return Err(SqlState::NOT_SUPPORTED.error("a table is named as table or tablespace.table")),
    };
    let found = scope.epoch.tablespace(&scope.user, tablespace);
    // Not `max_propagation`, or a write would pass over the rows that lie beyond it.
    let whole = Union { max_depth: Some(u32::MAX), by_leaf: false };
    if let Ok(found) = &found {
        let may_write = |name| scope.user.check(Level::Write, found.manifest(), Some(name));
        let own = name.strip_suffix("_0").filter(|_| found.manifest().live.iter().all(|it| !same_name(&it.name, name)));
        // A refusal is of the name as it is written, whether or not a table has it.
        may_write(own.unwrap_or(name)).or_else(|refusal| may_write(name).and(Err(refusal)))?;
        if found.table(name).is_some() {
            let message = format!("{name} is a deployed table, which is read-only and changes by `keyway deploy`");
            return Err(SqlState::READ_ONLY.error(message));
        } else if let Some(table) = whole.target(scope, found, name)? {
            let mut deployed = table.sources.iter().take(found.deployed_sources(name));
            if !scope.nesting.leads && deployed.any(|source| source.definition.node.is_none()) {
                let why = format!("each node of the sub-query would write to the same sources of {name}");
                return Err(SqlState::NOT_SUPPORTED.error(format!("{why}; write to {name}_0, which has each once")));
            }
            return Owners::new(table);
        } else if let Some(name) =
            name.strip_suffix("_0").filter(|_| !found.manifest().views.iter().any(|view| same_name(&view.name, name)))
            && let Some(table) = (Union { max_depth: Some(0), by_leaf: false }).target(scope, found, name)?
        {
            return Owners::new(table);
        }
    }
    let names = scope.names();
    Err(match names.relation(tablespace, name)? {
        Some(_) => SqlState::READ_ONLY.error(format!("{name} is a view, and so is read-only")),
        None => {
            let known = names.relation_names(tablespace);
            let near = keyway_catalog::definition::nearest(name, known.iter().map(String::as_str));
            let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
            SqlState::UNKNOWN_TABLE.error(format!("there is no table {name:?} in the tablespace {tablespace:?}{hint}"))
        }
    })
}
