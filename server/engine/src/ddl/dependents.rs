//! Finds the views and functions that a change would break, by binding each as if the change had been made.

use std::sync::Arc;

use datafusion::datasource::empty::EmptyTable;
use keyway_dialect::{Call, Names, Relation, Supplied};
use keyway_protocol::{Column, Error, Result, SqlState, same_name};
use keyway_routing::definition::Kind;

use super::{Place, has};
use crate::scope::Scope;

#[derive(Clone)]
pub(super) struct Thing {
    pub tablespace: String,
    pub kind: Kind,
    pub name: String,
}

/// A change that has not been made.
#[derive(Default)]
pub(super) struct Supposed<'a> {
    pub gone: &'a [Thing],
    /// A table with other columns.
    pub table: Option<(Thing, &'a [Column])>,
    /// A view or a function with this text.
    pub stored: Option<(Thing, &'a str)>,
    /// Whether a view that would have other columns is left unharmed.
    pub may_change_columns: bool,
}

struct Changed<'a> {
    names: Box<dyn Names + Send + Sync + 'a>,
    change: &'a Supposed<'a>,
}

impl Thing {
    pub fn new(place: &Place, kind: Kind, name: &str) -> Thing {
        Thing { tablespace: place.name.clone(), kind, name: name.into() }
    }

    fn is(&self, tablespace: &str, kind: Kind, name: &str) -> bool {
        self.kind == kind && same_name(&self.name, name) && same_name(&self.tablespace, tablespace)
    }
}

impl PartialEq for Thing {
    fn eq(&self, other: &Thing) -> bool {
        self.is(&other.tablespace, other.kind, &other.name)
    }
}

impl<'a> Supposed<'a> {
    pub fn without(gone: &'a [Thing]) -> Supposed<'a> {
        Supposed { gone, ..Supposed::default() }
    }

    pub fn with_columns(table: Thing, columns: &'a [Column]) -> Supposed<'a> {
        Supposed { table: Some((table, columns)), ..Supposed::default() }
    }

    pub fn with_text(stored: Thing, sql: &'a str) -> Supposed<'a> {
        Supposed { stored: Some((stored, sql)), may_change_columns: true, ..Supposed::default() }
    }

    /// Binds a view or a function of the place, and gives a view's columns.
    pub fn check(&self, place: &Place, kind: Kind, name: &str, sql: &str) -> Result<Vec<Column>> {
        self.bind(&place.scope, kind, name, sql)
    }

    fn bind(&self, scope: &Scope, kind: Kind, name: &str, sql: &str) -> Result<Vec<Column>> {
        let names = Changed { names: scope.names(), change: self };
        match kind {
            Kind::View => keyway_dialect::view_columns(sql, &names),
            _ => keyway_dialect::check_function(name, sql, &names).map(|()| Vec::new()),
        }
    }

    /// Of all tablespaces, each with whether a deploy defined it.
    fn broken(&self, place: &Place) -> Vec<(Thing, bool)> {
        let mut broken = Vec::new();
        for tablespace in place.scope.epoch.tablespaces(&place.scope.user) {
            let scope = Scope { tablespace: Some(tablespace.name().into()), ..place.scope.clone() };
            let views = tablespace.manifest().views.iter().map(|view| (Kind::View, view));
            for (kind, stored) in views.chain(tablespace.manifest().functions.iter().map(|it| (Kind::Function, it))) {
                let thing = Thing { tablespace: tablespace.name().into(), kind, name: stored.name.clone() };
                if self.gone.iter().chain(self.stored.iter().map(|(thing, _)| thing)).any(|other| *other == thing) {
                    continue;
                }
                let Ok(before) = Supposed::default().bind(&scope, kind, &stored.name, &stored.sql) else { continue };
                let after = self.bind(&scope, kind, &stored.name, &stored.sql);
                if !after.is_ok_and(|after| self.may_change_columns || after == before) {
                    broken.push((thing, tablespace.version.iter().any(|it| has(&it.manifest, kind, &stored.name))));
                }
            }
        }
        broken
    }

    /// Fails if the change would break anything.
    pub fn spare(&self, place: &Place, action: &str, advice: &str) -> Result<()> {
        let broken = Vec::from_iter(self.broken(place).into_iter().map(|(thing, _)| thing));
        if broken.is_empty() { Ok(()) } else { Err(in_the_way(&broken, action, advice)) }
    }

    /// What must be dropped for the change, which is nothing without `cascade`.
    pub fn victims(&self, place: &Place, action: &str, cascade: bool) -> Result<Vec<Thing>> {
        if !cascade {
            return self.spare(place, action, "add CASCADE to drop them too").map(|()| Vec::new());
        }
        let victim = |(thing, is_deployed)| match is_deployed {
            true => Err(in_the_way(&[thing], action, "it is deployed, so CASCADE does not drop it")),
            false => Ok(thing),
        };
        self.broken(place).into_iter().map(victim).collect()
    }
}

pub(super) fn in_the_way(things: &[Thing], action: &str, advice: &str) -> Error {
    const LISTED: usize = 10;
    let listed = things.iter().take(LISTED).map(|it| format!("{} {}.{}", it.kind, it.tablespace, it.name));
    let (listed, more) = (Vec::from_iter(listed).join(", "), if things.len() > LISTED { ", …" } else { "" });
    SqlState::HAS_DEPENDENTS.error(format!("cannot {action}, since others depend on it ({listed}{more}); {advice}"))
}

impl Names for Changed<'_> {
    fn default_tablespace(&self) -> Option<&str> {
        self.names.default_tablespace()
    }

    fn relation(&self, tablespace: &str, name: &str) -> Result<Option<Relation>> {
        let Supposed { gone, table, stored, .. } = self.change;
        if let Some((Thing { tablespace, name, .. }, sql)) =
            stored.clone().filter(|it| it.0.is(tablespace, Kind::View, name))
        {
            return Ok(Some(Relation::View { tablespace, name, sql: sql.into() }));
        }
        let is_gone = |tablespace, kind, name| gone.iter().any(|thing| thing.is(tablespace, kind, name));
        let found = self.names.relation(tablespace, name)?;
        Ok(match &found {
            Some(Relation::View { name, .. }) if is_gone(tablespace, Kind::View, name) => None,
            Some(Relation::Table { name, .. }) if is_gone(tablespace, Kind::Table, name) => None,
            Some(Relation::Table { name: own, columns: old, .. })
                if let Some((thing, new)) = table
                    && thing.is(tablespace, Kind::Table, own) =>
            {
                // Another name for the table, such as `T_P`, has more columns after its own.
                let plain = self.names.relation(tablespace, own)?;
                let count = if let Some(Relation::Table { columns, .. }) = plain { columns.len() } else { old.len() };
                let columns = [new, old.get(count..).unwrap_or_default()].concat();
                let provider = Arc::new(EmptyTable::new(keyway_dialect::schema(&columns)));
                Some(Relation::Table { tablespace: thing.tablespace.clone(), name: own.clone(), columns, provider })
            }
            _ => found.clone(),
        })
    }

    fn relation_names(&self, tablespace: &str) -> Vec<String> {
        self.names.relation_names(tablespace)
    }

    fn definition(&self, tablespace: &str, name: &str) -> Result<Option<String>> {
        let is_it = |thing: &Thing| thing.is(tablespace, Kind::Function, name);
        match &self.change.stored {
            Some((thing, sql)) if is_it(thing) => Ok(Some((*sql).into())),
            _ if self.change.gone.iter().any(is_it) => Ok(None),
            _ => self.names.definition(tablespace, name),
        }
    }

    fn arguments(&self, tablespace: &str, name: &str) -> Vec<String> {
        self.names.arguments(tablespace, name)
    }

    fn function(&self, call: Call) -> Result<Supplied> {
        self.names.function(Call { in_view: true, ..call })
    }
}
