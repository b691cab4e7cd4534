//! Checks that a deploy's views, functions and policies can be planned against the tables that they will meet.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::datasource::empty::EmptyTable;
use keyway_catalog::manifest::{LiveTable, View};
use keyway_dialect::{Names, Relation};
use keyway_protocol::{Column, Result, SqlState, fold, same_name};

use crate::Node;
use crate::plan::Plan;

struct Relations {
    tables: Vec<(String, Relation)>,
    functions: Vec<View>,
    /// Of the live tables, by their folded names.
    arguments: HashMap<String, Vec<String>>,
}

struct Scope<'a> {
    tablespace: &'a str,
    /// By folded name: the deploy's own tablespaces, and those of the node that a view has named.
    known: &'a RefCell<HashMap<String, Relations>>,
    node: &'a Node,
}

pub(crate) fn check(plans: &[Plan], node: &Node) -> Result<()> {
    let planned = |plan: &Plan| {
        let views = plan.tablespace.views.iter().map(|view| (view.name.as_str(), view.sql.as_str()));
        let functions = plan.tablespace.functions.iter().map(Into::into).collect();
        (
            fold(&plan.tablespace.name),
            relations(&plan.tablespace.name, plan.tables(), &plan.live.tables, views, functions),
        )
    };
    let known = RefCell::new(plans.iter().map(planned).collect());
    for plan @ Plan { tablespace, .. } in plans {
        for (table, columns) in plan.tables() {
            let mut policies = tablespace.policies.iter().filter(|policy| policy.table == table);
            policies.try_for_each(|policy| keyway_engine::check_policy(policy, columns))?;
        }
        let scope = Scope { tablespace: &tablespace.name, known: &known, node };
        for function in &tablespace.functions {
            keyway_dialect::check_function(&function.name, &function.sql, &scope)
                .map_err(|error| function.sql.error(error))?;
        }
        for view in &tablespace.views {
            keyway_dialect::view_columns(&view.sql, &scope).map_err(|error| view.sql.error(error))?;
        }
    }
    Ok(())
}

fn relations<'a>(
    tablespace: &str,
    tables: impl Iterator<Item = (&'a str, &'a [Column])>,
    live: &[LiveTable],
    views: impl Iterator<Item = (&'a str, &'a str)>,
    functions: Vec<View>,
) -> Relations {
    let table = |(name, columns): (&str, &[Column])| {
        let provider = Arc::new(EmptyTable::new(keyway_dialect::schema(columns)));
        let (tablespace, columns) = (tablespace.into(), columns.into());
        (name.into(), Relation::Table { tablespace, name: name.into(), columns, provider })
    };
    let view = |(name, sql): (&str, &str)| {
        (name.into(), Relation::View { tablespace: tablespace.into(), name: name.into(), sql: sql.into() })
    };
    let arguments = live.iter().map(|table| (fold(&table.name), table.arguments())).collect();
    Relations { tables: tables.map(table).chain(views.map(view)).collect(), functions, arguments }
}

impl Scope<'_> {
    fn with<T>(&self, tablespace: &str, read: impl FnOnce(&Relations) -> T) -> Result<T> {
        Ok(read(match self.known.borrow_mut().entry(fold(tablespace)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(self.served(tablespace)?),
        }))
    }

    fn served(&self, tablespace: &str) -> Result<Relations> {
        let current = self.node.versions(tablespace)?.into_iter().find(|version| version.current);
        let manifest = current.map_or(Err(format!("{tablespace} has no current version")), |version| version.manifest);
        let manifest = manifest.map_err(|why| SqlState::DAMAGED.error(why))?;
        let tables = manifest.outlines().map(|table| (table.name, table.columns));
        let views = manifest.views.iter().map(|view| (view.name.as_str(), view.sql.as_str()));
        Ok(relations(&manifest.tablespace, tables, &manifest.live, views, manifest.functions.clone()))
    }
}

impl Names for Scope<'_> {
    fn default_tablespace(&self) -> Option<&str> {
        Some(self.tablespace)
    }

    fn relation(&self, tablespace: &str, name: &str) -> Result<Option<Relation>> {
        self.with(tablespace, |all| {
            all.tables.iter().find(|(other, _)| same_name(other, name)).map(|(_, it)| it.clone())
        })
    }

    fn definition(&self, tablespace: &str, name: &str) -> Result<Option<String>> {
        self.with(tablespace, |all| all.functions.iter().find(|it| same_name(&it.name, name)).map(|it| it.sql.clone()))
    }

    fn arguments(&self, tablespace: &str, name: &str) -> Vec<String> {
        self.with(tablespace, |all| all.arguments.get(&fold(name)).cloned()).ok().flatten().unwrap_or_default()
    }

    fn relation_names(&self, tablespace: &str) -> Vec<String> {
        self.with(tablespace, |all| all.tables.iter().map(|(name, _)| name.clone()).collect()).unwrap_or_default()
    }
}
