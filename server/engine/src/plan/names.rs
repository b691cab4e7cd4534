//! Finds the tables and views that a statement names.

use std::sync::Arc;

use keyway_dialect::{Call, Names, Relation, Supplied};
use keyway_protocol::{Result, fold};

use super::Scope;
use crate::information_schema;
use crate::live::LiveProvider;
use crate::scan::{Bindings, Provider, Restriction};

pub(super) struct Resolver<'a> {
    pub scope: &'a Scope,
    /// None for a statement that is only described.
    pub bindings: Option<&'a Arc<Bindings>>,
}

impl Names for Resolver<'_> {
    fn default_tablespace(&self) -> Option<&str> {
        self.scope.tablespace.as_deref()
    }

    fn relation(&self, tablespace: &str, name: &str) -> Result<Option<Relation>> {
        if fold(tablespace) == information_schema::NAME {
            return information_schema::relation(&fold(name), self.scope, self.bindings.is_some());
        }
        let found = self.scope.epoch.tablespace(&self.scope.user, tablespace)?;
        found.check(name)?;
        let tablespace = found.name().to_owned();
        if let Some(table) = found.table(name) {
            let (name, columns) = (table.manifest().name.clone(), table.manifest().columns.clone());
            let bindings = self.bindings.cloned().unwrap_or_else(|| Bindings::new(Restriction::None));
            let provider = Arc::new(Provider::new(table.clone(), bindings, &self.scope.planner));
            return Ok(Some(Relation::Table { tablespace, name, columns, provider }));
        }
        let with_provenance =
            name.len().checked_sub(2).and_then(|at| name.split_at_checked(at)).filter(|(_, end)| fold(end) == "_p");
        let view = found.manifest().views.iter().find(|view| fold(&view.name) == fold(name));
        let (table, provenance) = match (found.live_table(name)?, view, with_provenance) {
            (Some(table), ..) => (table, false),
            (_, Some(view), _) => {
                return Ok(Some(Relation::View { tablespace, name: view.name.clone(), sql: view.sql.clone() }));
            }
            (.., Some((name, _))) if let Some(table) = found.live_table(name)? => (table, true),
            _ => return Ok(None),
        };
        let (name, columns) = (table.shape.name.clone(), table.columns(provenance).into());
        Ok(Some(Relation::Table {
            tablespace,
            name,
            columns,
            provider: Arc::new(LiveProvider::new(table, provenance)),
        }))
    }

    fn function(&self, call: Call) -> Result<Supplied> {
        crate::dblink::table(self.scope, call)
    }

    fn relation_names(&self, tablespace: &str) -> Vec<String> {
        if fold(tablespace) == information_schema::NAME {
            return information_schema::names();
        }
        let Ok(found) = self.scope.epoch.tablespace(&self.scope.user, tablespace) else { return Vec::new() };
        let manifest = found.manifest();
        let tables = manifest.outlines().map(|table| table.name.into());
        tables.chain(manifest.views.iter().map(|view| view.name.clone())).collect()
    }
}
