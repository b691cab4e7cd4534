//! Finds the tables and views that a statement names.

use std::sync::Arc;

use keyway_catalog::Level;
use keyway_dialect::{Call, Names, Relation, Supplied};
use keyway_protocol::{Result, fold, same_name};

use crate::bindings::{Bindings, Restriction};
use crate::dblink;
use crate::gaian;
use crate::information_schema;
use crate::live::LiveProvider;
use crate::scope::{Scope, Union};
use crate::window;

/// `bindings` are `None` for a statement that is only described.
pub(crate) fn of<'a>(scope: &'a Scope, bindings: Option<&'a Arc<Bindings>>) -> Box<dyn Names + Send + Sync + 'a> {
    Box::new(Resolver { scope, bindings })
}

struct Resolver<'a> {
    scope: &'a Scope,
    bindings: Option<&'a Arc<Bindings>>,
}

impl Resolver<'_> {
    fn bindings(&self) -> Arc<Bindings> {
        self.bindings.cloned().unwrap_or_else(|| Bindings::new(Restriction::None))
    }
}

impl Names for Resolver<'_> {
    fn default_tablespace(&self) -> Option<&str> {
        self.scope.tablespace.as_deref()
    }

    fn relation(&self, tablespace: &str, name: &str) -> Result<Option<Relation>> {
        if fold(tablespace) == information_schema::NAME {
            return information_schema::relation(&fold(name), self.scope, self.bindings.is_some());
        }
        if fold(name) == "sysdummy1" && fold(tablespace) == "sysibm" && !self.scope.epoch.knows(tablespace) {
            // Derby's table of one row, which GaianDB's sub-queries select from.
            let (tablespace, name, sql) = (tablespace.into(), name.into(), "SELECT 'Y' AS \"IBMREQD\"".into());
            return Ok(Some(Relation::View { tablespace, name, sql }));
        }
        let found = self.scope.epoch.tablespace(&self.scope.user, tablespace)?;
        let granted = || self.scope.user.check(Level::Read, found.manifest(), Some(name));
        found.check(name).or_else(|conflict| granted().and(Err(conflict)))?;
        let tablespace = found.name().to_owned();
        if let Some(table) = found.table(name) {
            let provider = Arc::new(self.scope.stored_table(found, table, self.bindings())?);
            let (name, columns) = (table.manifest().name.clone(), provider.columns());
            return Ok(Some(Relation::Table { tablespace, name, columns, provider }));
        }
        if let Some(view) = found.manifest().views.iter().find(|view| same_name(&view.name, name)) {
            granted()?;
            return Ok(Some(Relation::View { tablespace, name: view.name.clone(), sql: view.sql.clone() }));
        }
        let Some(table) = Union::default().table(self.scope, found, name)? else {
            // A table that is not granted and one that is missing look the same.
            let suffixed = gaian::suffixed(self.scope, found, name, self.bindings())?;
            return if suffixed.is_some() { Ok(suffixed) } else { granted().map(|()| None) };
        };
        let (name, columns) = (table.shape.name.clone(), table.columns(false).into());
        Ok(Some(Relation::Table { tablespace, name, columns, provider: Arc::new(LiveProvider::new(table, false)) }))
    }

    fn definition(&self, tablespace: &str, name: &str) -> Result<Option<String>> {
        if let Some(bound) = window::function(self.scope, name) {
            return Ok(Some(bound));
        }
        let found = self.scope.epoch.tablespace(&self.scope.user, tablespace)?;
        found.check(&format!("{name}()"))?;
        let functions = &found.manifest().functions;
        Ok(functions.iter().find(|function| same_name(&function.name, name)).map(|function| function.sql.clone()))
    }

    fn arguments(&self, tablespace: &str, name: &str) -> Vec<String> {
        let Ok(found) = self.scope.epoch.tablespace(&self.scope.user, tablespace) else { return Vec::new() };
        let table = found.manifest().live.iter().find(|table| same_name(&table.name, name));
        // A table that is not granted and one that is missing look the same.
        let table = table.filter(|_| self.scope.user.may(Level::Read, found.manifest(), Some(name)));
        table.map(|table| table.arguments()).unwrap_or_default()
    }

    fn function(&self, call: Call) -> Result<Supplied> {
        match call.name {
            "dblink" => dblink::table(self.scope, call),
            _ => gaian::function(self.scope, call, self.bindings()),
        }
    }

    fn relation_names(&self, tablespace: &str) -> Vec<String> {
        if fold(tablespace) == information_schema::NAME {
            return information_schema::names();
        }
        let Ok(found) = self.scope.epoch.tablespace(&self.scope.user, tablespace) else { return Vec::new() };
        let manifest = found.manifest();
        let tables = manifest.outlines().map(|table| table.name.into());
        let names = tables.chain(manifest.views.iter().map(|view| view.name.clone()));
        names.filter(|name: &String| self.scope.user.may(Level::Read, manifest, Some(name))).collect()
    }
}
