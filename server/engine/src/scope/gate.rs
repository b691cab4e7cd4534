//! The gate that a table passes whenever a statement names it: its reader's grant, and its policies.

use std::sync::Arc;

use keyway_catalog::Level;
use keyway_catalog::manifest::{Manifest, Outline, Table};
use keyway_protocol::{Result, SqlState, fold, same_name};

use super::Scope;
use crate::bindings::Bindings;
use crate::epoch::Tablespace;
use crate::live::{LiveTable, provenance};
use crate::policy::{Guard, Reading, Sight};
use crate::scan::{Provider, StoredTable};
use crate::user::User;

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

    /// A deployed table, whose every scan is held to the user's guard.
    pub fn stored_table(
        &self,
        tablespace: &Tablespace,
        table: &Arc<StoredTable>,
        bindings: Arc<Bindings>,
    ) -> Result<Provider> {
        let Table { name, columns, key, .. } = table.manifest();
        let guard = self.guard(tablespace.manifest(), Outline { name, columns, key })?;
        let (zone, peers) = (self.planner.settings.zone.clone(), self.planner.peers.clone());
        Ok(Provider::new(table.clone(), guard, bindings, zone, peers))
    }

    /// This node's sources of a live table, with the user's guard.
    pub fn live_table(&self, tablespace: &Tablespace, name: &str) -> Result<Option<Arc<LiveTable>>> {
        let manifest = tablespace.manifest();
        let outline = manifest.outlines().skip(manifest.tables.len()).find(|table| same_name(table.name, name));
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
