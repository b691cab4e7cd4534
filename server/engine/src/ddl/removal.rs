//! `DROP`. Rows go only with a table that `CREATE TABLE` made.

use keyway_connectors::define::Step;
use keyway_protocol::{Error, Result, SqlState, same_name};
use keyway_routing::definition::{Kind, Name};

use super::dependents::{Supposed, Thing, in_the_way};
use super::{Job, Place, deployed, file, names};
use crate::journal::{self, Matter, conclude};
use crate::own::STORE;

impl Job {
    pub(super) async fn remove(
        &self,
        kind: Kind,
        given: &[Name],
        if_exists: bool,
        cascade: bool,
    ) -> Result<Vec<Error>> {
        let (mut named, mut contents, mut anywhere) = (Vec::new(), Vec::new(), None);
        for name in given {
            let whole = Name { tablespace: Some(name.name.clone()), ..name.clone() };
            let Some(place) = self.place_if(if kind == Kind::Schema { &whole } else { name }, if_exists)? else {
                continue;
            };
            let thing = Thing::new(&place, kind, &name.name);
            if place.may_change(kind, &name.name, if_exists)? && !named.contains(&thing) {
                contents.extend(self.contents(&place, &thing)?);
                named.push(thing);
                anywhere = Some(place);
            }
        }
        let (Some(place), action) = (anywhere, format!("drop the {kind}")) else { return Ok(Vec::new()) };
        if !cascade && !contents.is_empty() {
            return Err(in_the_way(&contents, &action, "add CASCADE to drop them too"));
        }
        contents.extend(named);
        let dependents = Supposed::without(&contents).victims(&place, &action, cascade)?;
        self.remove_all(&[dependents, contents].concat()).await
    }

    /// What a schema or a connection holds.
    fn contents(&self, place: &Place, thing: &Thing) -> Result<Vec<Thing>> {
        let things =
            |kind, names: Vec<&str>| Vec::from_iter(names.into_iter().map(|name| Thing::new(place, kind, name)));
        match (thing.kind, place.own()) {
            (Kind::Schema, Some(own)) => {
                let mut all = [Kind::View, Kind::Function, Kind::Table, Kind::Connection]
                    .map(|kind| things(kind, names(own, kind)))
                    .concat();
                all.retain(|thing| thing.kind != Kind::Connection || thing.name != STORE);
                Ok(all)
            }
            (Kind::Connection, _) => {
                let file = self.engine.own().read(&place.name)?;
                let imported = file.iter().flat_map(|file| &file.live.imports).map(|import| &*import.connection);
                let mut users = imported.chain(file.iter().flat_map(|file| &file.default_connection));
                if users.any(|name| same_name(name, &thing.name)) {
                    let why = "the node's catalog file names the connection in `imports` or `default_connection`";
                    return Err(SqlState::HAS_DEPENDENTS.error(format!("{why}; edit that first")));
                }
                Ok(things(Kind::Table, place.tables_of(&thing.name)))
            }
            _ => Ok(Vec::new()),
        }
    }

    /// In order, so that a failure leaves nothing without what it needs.
    pub(super) async fn remove_all(&self, things: &[Thing]) -> Result<Vec<Error>> {
        things.iter().try_for_each(|thing| self.admit_to(&thing.tablespace, thing.kind, Some(&thing.name)))?;
        let (own, mut warnings) = (self.engine.own(), Vec::new());
        let schemas = Vec::from_iter(things.iter().filter(|thing| thing.kind == Kind::Schema));
        for Thing { tablespace, kind, name } in things {
            let place = self.tablespace(tablespace)?;
            let goes_with_file = schemas.iter().any(|schema| schema.tablespace == *tablespace);
            let remove = || own.edit(tablespace, |document| file::remove(document, *kind, name));
            match (kind, place.table(name).and_then(|table| table.created.as_ref())) {
                (Kind::Table, Some(created)) => {
                    let connector = place.connector(&created.connection)?;
                    let doubt = self.engine.journal.doubt(tablespace, created, Matter::Table)?;
                    let work = async {
                        if created.table != created.id && journal::exists(&*connector, &created.table).await? {
                            connector.define(&created.table, Step::Rename(&created.id)).await?;
                        }
                        remove().await
                    };
                    let outcome = work.await;
                    warnings.extend(conclude(&self.engine.epochs, vec![doubt], outcome).await?);
                }
                (Kind::Index, _) => warnings.extend(self.remove_index(&place, name).await?),
                (Kind::Schema, _) => own.remove(tablespace).await?,
                _ if goes_with_file => {}
                _ => remove().await?,
            }
        }
        Ok(warnings)
    }

    async fn remove_index(&self, place: &Place, name: &str) -> Result<Vec<Error>> {
        let table = place.own().into_iter().flat_map(|own| &own.live).find(|table| {
            table.created.iter().flat_map(|created| created.indexes.keys()).any(|own| same_name(own, name))
        });
        let mut table = self.altered(place, &table.ok_or_else(|| deployed(Kind::Index, name))?.name).await?;
        let outcome = table.drop_index(name, false).await;
        table.conclude(outcome).await
    }
}

impl Place {
    /// The node's own tables that use a connection.
    pub(super) fn tables_of(&self, connection: &str) -> Vec<&str> {
        let tables = self.own().into_iter().flat_map(|own| &own.live).filter(|table| {
            let read = table.sources.iter().filter_map(|source| source.connection.as_ref());
            read.chain(table.created.iter().map(|created| &created.connection)).any(|it| same_name(it, connection))
        });
        tables.map(|table| table.name.as_str()).collect()
    }
}
