//! Who may define what. Schemas and connections reach beyond a tablespace, so they are for administrators.

use keyway_catalog::{Level, Right};
use keyway_protocol::{Result, same_name};
use keyway_routing::definition::{Alteration, Definition, Kind, Name, Object};

use super::{Job, Place};
use crate::own::STORE;

impl Job {
    pub(super) fn admit(&self, definition: &Definition) -> Result<()> {
        let check = |name: &Name, kind, is_new: bool| match name.tablespace.as_ref().or(self.scope.tablespace.as_ref())
        {
            Some(tablespace) => self.admit_to(tablespace, kind, Some(&*name.name).filter(|_| !is_new)),
            None => self.scope.user.require_administrator("define anything outside a tablespace"),
        };
        match definition {
            Definition::Create { name, object: Object::Index(_), .. } => check(name, Kind::Table, false),
            Definition::Create { name, object: Object::Schema, .. } => check(name, Kind::Schema, true),
            Definition::Create { name, object: Object::Connection(_), .. } => check(name, Kind::Connection, true),
            Definition::Create { name, .. } => check(name, Kind::Table, true),
            Definition::Alter { table, alteration, .. } => {
                check(table, Kind::Table, matches!(alteration, Alteration::Rename(_)))
            }
            Definition::Drop { kind, names, .. } => names.iter().try_for_each(|name| check(name, *kind, false)),
        }
    }

    /// A table or a view that is there has its own administrators, and anything else its tablespace's.
    pub(super) fn admit_to(&self, tablespace: &str, kind: Kind, existing: Option<&str>) -> Result<()> {
        let user = &self.scope.user;
        match kind {
            Kind::Schema | Kind::Connection => user.require_administrator(format_args!("create or drop a {kind}")),
            Kind::Table | Kind::View => user.require(&Right::data(Level::Admin, tablespace, existing)),
            _ => user.require(&Right::data(Level::Admin, tablespace, None)),
        }
    }

    /// The node's store and the default connection are there for a tablespace's tables. Any other must be granted.
    pub(super) fn admit_connection(&self, place: &Place, name: &str) -> Result<()> {
        let default = place.get().manifest().default_connection.as_deref();
        match name == STORE || default.is_some_and(|default| same_name(default, name)) {
            true => Ok(()),
            false => self.scope.user.require(&Right::connection(&place.name, name)),
        }
    }
}
