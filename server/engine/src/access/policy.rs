//! The gate that a table passes whenever a statement names it: its reader's grant, and its policies.

use std::sync::Arc;

use keyway_catalog::Level;
use keyway_catalog::definition::{EVERYONE, TablePolicy, find_column};
use keyway_catalog::manifest::{Manifest, Outline};
use keyway_protocol::{Column, Result, SqlState, fold};

use super::{Guard, User};
use crate::engine::Engine;
use crate::epoch::{Epoch, Tablespace};
use crate::live::{LiveTable, provenance};
use crate::plan::Scope;

/// Decides in code what a tablespace file cannot say. It holds everyone but administrators, beside the file's policies.
pub trait Policy: Send + Sync {
    /// Whether [`Self::limits`] is to be asked about a table. The answer for one name must not change.
    fn governs(&self, tablespace: &str, table: &str) -> bool;

    /// Asked anew for each statement, on the thread that plans it. An error refuses the statement.
    fn sight(&self, reading: &Reading) -> Result<Sight>;
}

/// Who is about to read or change a table. The names of the tablespace and the table are in lower case.
pub struct Reading<'a> {
    /// Empty for a reader without a password, and `link NAME` for one beyond a link.
    pub user: &'a str,
    pub roles: &'a [String],
    pub tablespace: &'a str,
    pub table: &'a str,
    pub columns: &'a [Column],
}

/// In SQL over a row of the table. The default hides nothing.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    /// What a row must meet to be seen.
    pub rows: Option<String>,
    /// Each a column, and what is shown in its place.
    pub masks: Vec<(String, String)>,
}

impl Sight {
    fn of(policy: &TablePolicy, reading: &Reading) -> Sight {
        let names = reading.roles.iter().map(String::as_str).chain([reading.user, EVERYONE]);
        let names = Vec::from_iter(names.filter(|name| !name.is_empty()).map(fold));
        let is_reader = |name: &String| names.contains(&fold(name));
        let rows = policy.rows.as_ref().map(|rows| {
            let own = rows.iter().filter(|(reader, _)| is_reader(reader)).map(|(_, sql)| format!("({sql}\n)"));
            own.reduce(|one, other| format!("{one} OR {other}")).unwrap_or("false".into())
        });
        let masks = policy.masks.iter().filter(|mask| !mask.except.iter().any(is_reader));
        Sight { rows, masks: masks.map(|mask| (mask.column.clone(), mask.value.to_string())).collect() }
    }
}

/// Binds each of a policy's expressions, so that a mistake is found where its file is read.
pub fn check_policy(policy: &TablePolicy, columns: &[Column]) -> Result<()> {
    let table = Outline { name: &policy.table, columns, key: &[] };
    for (_, sql) in policy.rows.iter().flatten() {
        let limits = Sight { rows: Some(sql.to_string()), masks: Vec::new() };
        Guard::bind(table, "", &[limits]).map_err(|error| sql.error(error))?;
    }
    for mask in &policy.masks {
        find_column(&mask.column, columns).map_err(|why| mask.value.error(why))?;
        let limits = Sight { rows: None, masks: vec![(mask.column.clone(), mask.value.to_string())] };
        Guard::bind(table, "", &[limits]).map_err(|error| mask.value.error(error))?;
    }
    Ok(())
}

impl Engine {
    /// Call it once, before the first session and before the engine is federated.
    pub fn govern(&self, policy: Arc<dyn Policy>) {
        _ = self.policy.set(policy);
    }

    pub(crate) fn governor(&self, tablespace: &str, table: &str) -> Option<&dyn Policy> {
        self.policy.get().map(Arc::as_ref).filter(|policy| policy.governs(&fold(tablespace), &fold(table)))
    }
}

impl Epoch {
    /// Those of the version that is read, and if that is an earlier one, those that are deployed now too.
    pub fn policies<'a>(&'a self, manifest: &'a Manifest, table: &str) -> impl Iterator<Item = &'a TablePolicy> {
        let (latest, table) = (self.basis.1.policies.get(&fold(&manifest.tablespace)), fold(table));
        let later = latest.into_iter().flatten().filter(|policy| !manifest.policies.contains(policy));
        later.chain(&manifest.policies).filter(move |policy| fold(&policy.table) == table)
    }
}

impl Scope {
    /// Fails unless the user may read the table. `None` if it sees all of it.
    pub fn guard(&self, manifest: &Manifest, table: Outline) -> Result<Option<Guard>> {
        let (user, name) = (&self.user, table.name);
        user.check(Level::Read, manifest, Some(name))?;
        if user.is_administrator() {
            return Ok(None);
        }
        let (tablespace, folded) = (&fold(&manifest.tablespace), &fold(name));
        let roles = user.rights().map_or(&[][..], |rights| &rights.roles);
        let reading = Reading { user: user.name(), roles, tablespace, table: folded, columns: table.columns };
        // Whoever administers a table can change its policy.
        let declared = self.epoch.policies(manifest, name).filter(|_| !user.may(Level::Admin, manifest, Some(name)));
        let decided = self.engine.governor(tablespace, name).map(|policy| policy.sight(&reading)).transpose()?;
        let is_decided = decided.is_some();
        let limits = Vec::from_iter(declared.map(|policy| Sight::of(policy, &reading)).chain(decided));
        if limits.is_empty() {
            return Ok(None);
        }
        // No row belongs to nobody, as one with an empty name might.
        let reader = if *user == User::Anonymous { "(nobody)" } else { user.name() };
        let mut guard = Guard::bind(table, reader, &limits).map_err(|error| {
            tracing::warn!("the policy of {tablespace}.{name} cannot be applied: {error}");
            SqlState::BAD_CONFIGURATION.error(format!("the policy of {name} cannot be applied; the log has the cause"))
        })?;
        guard.is_passing |= is_decided;
        Ok(Some(guard).filter(|guard| guard.hides() || guard.is_passing))
    }

    /// Whether anything of the table is kept from the user.
    pub fn is_restricted(&self, manifest: &Manifest, table: Outline) -> bool {
        !self.guard(manifest, table).is_ok_and(|guard| guard.is_none_or(|guard| !guard.hides()))
    }

    /// Whether the user may read all that a tablespace has.
    pub fn sees_all(&self, manifest: &Manifest) -> bool {
        self.user.may(Level::Read, manifest, None) && !manifest.outlines().any(|it| self.is_restricted(manifest, it))
    }

    /// This node's sources of a live table, with the user's guard.
    pub fn live_table(&self, tablespace: &Tablespace, name: &str) -> Result<Option<Arc<LiveTable>>> {
        let manifest = tablespace.manifest();
        let outline = manifest.outlines().skip(manifest.tables.len()).find(|table| fold(table.name) == fold(name));
        let guard = outline.map(|outline| self.guard(manifest, outline)).transpose()?.flatten();
        Ok(match (tablespace.live_table(name)?, guard) {
            (Some(table), Some(guard)) => {
                let [_, leaf] = provenance(table.columns(false));
                Some(LiveTable { guard: Some(guard.with_leaf(&leaf).into()), ..LiveTable::clone(&table) }.into())
            }
            (table, _) => table,
        })
    }
}
