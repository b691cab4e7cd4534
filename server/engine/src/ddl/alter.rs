//! `ALTER TABLE`, and the indexes of a table.

use std::sync::Arc;

use keyway_catalog::definition::{Created, Index, Origin, Relation};
use keyway_connectors::Connector;
use keyway_connectors::define::Step;
use keyway_connectors::manifest::Operation;
use keyway_protocol::{Column, Error, Result, SqlState, same_name};
use keyway_routing::definition::{Alteration, Existing, Kind, Name, NewColumn, NewIndex};

use super::dependents::{Supposed, Thing};
use super::table::{add_index, check_columns, column_of, stored_name};
use super::{Job, Place, file, missing};
use crate::journal::{self, Doubt, Matter, conclude, index_name};

/// A created table, as a statement is changing it.
pub(super) struct Altered<'a> {
    job: &'a Job,
    place: &'a Place,
    name: String,
    columns: Vec<Column>,
    created: Created,
    connector: Arc<dyn Connector>,
    doubts: Vec<Doubt>,
}

impl Job {
    pub(super) async fn alter(&self, table: &Name, if_exists: bool, alteration: Alteration) -> Result<Vec<Error>> {
        let Some(place) = self.place_if(table, if_exists)? else { return Ok(Vec::new()) };
        if !place.may_change(Kind::Table, &table.name, if_exists)? {
            return Ok(Vec::new());
        } else if let Alteration::Rename(to) = &alteration {
            if !same_name(to, &table.name) {
                place.admits(Kind::Table, to, Existing::Refuse)?;
                let old = [Thing::new(&place, Kind::Table, &table.name)];
                Supposed::without(&old).spare(&place, "rename the table", "drop them first")?;
            }
            if place.table(&table.name).is_some_and(|table| table.created.is_none()) {
                let rename = self.engine.own().edit(&place.name, |file| file::rename_table(file, &table.name, to));
                return rename.await.map(|()| Vec::new());
            }
        }
        let mut table = self.altered(&place, &table.name).await?;
        let outcome = match alteration {
            Alteration::Rename(to) => table.rename(&to).await,
            Alteration::AddColumn { column, if_not_exists } => table.add_column(&column, if_not_exists).await,
            Alteration::DropColumn { name, if_exists, cascade } => table.drop_column(&name, if_exists, cascade).await,
            Alteration::RenameColumn { from, to } => table.rename_column(&from, &to).await,
            Alteration::SetDefault { column, default } => table.set_default(&column, default).await,
            Alteration::AddUnique(index) => table.add_index(&index).await,
            Alteration::DropConstraint { name, if_exists } => table.drop_index(&name, if_exists).await,
        };
        table.conclude(outcome).await
    }

    pub(super) async fn altered<'a>(&'a self, place: &'a Place, name: &str) -> Result<Altered<'a>> {
        let table = place.table(name).ok_or_else(|| missing(Kind::Table, name))?;
        let refusal = |why| SqlState::WRONG_OBJECT_TYPE.error(format!("table {name:?} {why}"));
        let foreign = "only points at its sources, which Keyway did not create and does not alter";
        let created = table.created.clone().ok_or_else(|| refusal(foreign))?;
        let own = Relation::Table { schema: None, name: created.table.clone() };
        let is_as_created = matches!(&table.sources[..], [source]
            if source.connection.as_ref() == Some(&created.connection)
                && matches!(&source.origin, Origin::Database { relation, .. } if *relation == own));
        if !is_as_created {
            return Err(refusal("has been given other sources since it was created; edit the node's catalog file"));
        }
        self.engine.journal.settle_left(&self.engine.epochs, Some(&created.id)).await?;
        let (name, columns, connector) =
            (table.name.clone(), table.columns.clone(), place.connector(&created.connection)?);
        Ok(Altered { job: self, place, name, columns, created, connector, doubts: Vec::new() })
    }
}

impl Altered<'_> {
    pub async fn conclude(self, outcome: Result<()>) -> Result<Vec<Error>> {
        conclude(&self.job.engine.epochs, self.doubts, outcome).await
    }

    fn doubt(&mut self, operation: Operation, matter: Matter) -> Result<()> {
        if !self.connector.manifest().can(operation) {
            return Err(self.connector.manifest().lacks(operation));
        }
        self.doubts.push(self.job.engine.journal.doubt(&self.place.name, &self.created, matter)?);
        Ok(())
    }

    async fn save(&self, name: &str) -> Result<()> {
        let edit = |document: &mut _| {
            if name != self.name {
                file::rename_table(document, &self.name, name)?;
            }
            file::update_table(document, name, &self.columns, &self.created)
        };
        self.job.engine.own().edit(&self.place.name, edit).await
    }

    fn supposed(&self) -> Supposed<'_> {
        Supposed::with_columns(Thing::new(self.place, Kind::Table, &self.name), &self.columns)
    }

    /// Or settling would take a column that someone else has added for this statement's own.
    async fn check_free(&self, column: &str) -> Result<()> {
        match journal::has_column(&*self.connector, &self.created.table, column).await? {
            true => {
                Err(SqlState::DUPLICATE_COLUMN.error(format!("the database's table already has a column {column:?}")))
            }
            false => Ok(()),
        }
    }

    async fn rename(&mut self, to: &str) -> Result<()> {
        let stored = stored_name(&*self.connector, &self.created, to).await?;
        let old = std::mem::replace(&mut self.created.table, stored);
        if old == self.created.table {
            return self.save(to).await;
        }
        self.doubt(Operation::AlterTable, Matter::Table)?;
        if old != self.created.id {
            self.connector.define(&old, Step::Rename(&self.created.id)).await?;
        }
        self.save(to).await?;
        match self.doubts[0].settle(&self.job.engine.epochs).await {
            // The database has refused the name.
            Err(error) if error.state() != SqlState::SOURCE_UNAVAILABLE => {
                let name = std::mem::replace(&mut self.name, to.into());
                self.created.table = old;
                self.save(&name).await.and(Err(error))
            }
            _ => Ok(()),
        }
    }

    async fn add_column(&mut self, new: &NewColumn, if_not_exists: bool) -> Result<()> {
        if if_not_exists && column_of(&new.name, &self.columns).is_ok() {
            return Ok(());
        }
        let declared = self.job.declare(new, &mut self.created, true).await?;
        self.columns.push(declared.0.clone());
        check_columns(self.columns.iter())?;
        Supposed { may_change_columns: true, ..self.supposed() }.spare(
            self.place,
            "add the column",
            "drop them first",
        )?;
        self.check_free(&new.name).await?;
        self.doubt(Operation::AlterTable, Matter::Column(new.name.clone()))?;
        self.connector.define(&self.created.table, Step::AddColumn(&declared)).await?;
        self.save(&self.name).await
    }

    async fn drop_column(&mut self, name: &str, if_exists: bool, cascade: bool) -> Result<()> {
        let Column { name, .. } = match column_of(name, &self.columns) {
            Err(_) if if_exists => return Ok(()),
            place => self.columns.remove(place?),
        };
        if self.columns.is_empty()
            || self.created.primary_key.iter().chain(&self.created.generated).any(|it| *it == name)
        {
            let why = "it is generated, or in the primary key, or the table's only one";
            return Err(SqlState::NOT_SUPPORTED.error(format!("column {name:?} cannot be dropped: {why}")));
        }
        let dependents = self.supposed().victims(self.place, "drop the column", cascade)?;
        self.created.defaults.remove(&name);
        let indexes = Vec::from_iter(self.created.indexes.extract_if(.., |_, index| index.columns.contains(&name)));
        indexes.into_iter().try_for_each(|(index, _)| self.doubt(Operation::DropIndex, Matter::Index(index)))?;
        self.doubt(Operation::AlterTable, Matter::Column(name))?;
        self.job.remove_all(&dependents).await?;
        self.save(&self.name).await
    }

    async fn rename_column(&mut self, from: &str, to: &str) -> Result<()> {
        let place = column_of(from, &self.columns)?;
        let from = std::mem::replace(&mut self.columns[place].name, to.into());
        check_columns(self.columns.iter())?;
        self.supposed().spare(self.place, "rename the column", "drop them first")?;
        let Created { primary_key, generated, defaults, indexes, .. } = &mut self.created;
        let names = primary_key.iter_mut().chain(generated).chain(indexes.values_mut().flat_map(|it| &mut it.columns));
        names.filter(|name| **name == from).for_each(|name| *name = to.into());
        let default = defaults.remove(&from);
        defaults.extend(default.map(|sql| (to.into(), sql)));
        self.check_free(to).await?;
        self.doubt(Operation::AlterTable, Matter::Renamed(from.clone(), to.into()))?;
        self.connector.define(&self.created.table, Step::RenameColumn { from: &from, to }).await?;
        self.save(&self.name).await
    }

    /// The catalog's default overrides whatever the database has for the column.
    async fn set_default(&mut self, column: &str, default: Option<String>) -> Result<()> {
        let column = &self.columns[column_of(column, &self.columns)?];
        if self.created.generated.as_ref() == Some(&column.name) {
            return Err(SqlState::NOT_SUPPORTED.error(format!("column {:?} is generated", column.name)));
        }
        self.job.default(column, default.as_deref().unwrap_or("NULL"), &mut self.created, false).await?;
        self.save(&self.name).await
    }

    pub async fn add_index(&mut self, new: &NewIndex) -> Result<()> {
        let name = add_index(self.place, &self.name, new, &self.columns, &mut self.created)?;
        self.doubt(Operation::CreateIndex, Matter::Index(name.clone()))?;
        let Index { columns, unique } = &self.created.indexes[&name];
        let step = Step::CreateIndex { name: &index_name(&self.created, &name), columns, unique: *unique };
        self.connector.define(&self.created.table, step).await?;
        self.save(&self.name).await
    }

    pub async fn drop_index(&mut self, name: &str, if_exists: bool) -> Result<()> {
        let Some(name) = self.created.indexes.keys().find(|own| same_name(own, name)).cloned() else {
            return if if_exists { Ok(()) } else { Err(missing(Kind::Index, name)) };
        };
        self.created.indexes.remove(&name);
        self.doubt(Operation::DropIndex, Matter::Index(name))?;
        self.save(&self.name).await
    }
}
