//! What a policy lets a write do. A user changes only rows that it sees, keeps them in its sight, and reads no
//! masked column but through `RETURNING`.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast;
use keyway_protocol::{Result, fold};
use keyway_routing::write::{Revision, Verb};

use super::Prepared;
use super::found::{ADDRESS, has_wildcard};
use crate::bindings::Restriction;
use crate::live::{Owners, Row};
use crate::policy::Guard;

impl Prepared {
    pub(super) fn guard(&self) -> Option<&Guard> {
        self.guard.as_ref()
    }

    /// Whether it serves the next statement of the same text.
    pub fn may_be_kept(&self) -> bool {
        self.guard().is_none_or(|guard| !guard.is_passing)
    }

    pub(super) fn check_policy(&self) -> Result<()> {
        let Some(guard) = self.guard() else { return Ok(()) };
        let (revision, key) = match &self.write.verb {
            Verb::Revise(revision) => (Some(revision), &[][..]),
            Verb::Insert { conflict: Some(conflict), .. } => (conflict.update.as_ref(), &conflict.key[..]),
            Verb::Insert { .. } | Verb::Truncate(_) => (None, &[][..]),
        };
        let has_excluded =
            matches!(self.write.verb, Verb::Insert { .. }) && fold(&self.write.name().value) != "excluded";
        let masked = key.iter().find(|name| guard.masks(&name.value)).map(|name| name.value.clone());
        let named = || revision.and_then(|revision| masked_name(guard, revision, has_excluded));
        let implied = || {
            let column = self.columns().iter().find(|column| guard.masks(&column.name))?;
            let (revision, table) = (revision?, &self.write.name());
            let names_all = expressions(revision).any(|expr| has_wildcard(expr, table));
            (names_all || has_wildcard(&revision.from, table)).then(|| column.name.clone())
        };
        if let Some(name) = masked.or_else(named).or_else(implied) {
            return Err(guard.refusal(format_args!("column {name:?} is masked, and a write cannot go by it")));
        }
        for (place, _) in revision.map(|revision| self.assignments(revision)).transpose()?.into_iter().flatten() {
            let column = &self.columns()[place];
            if guard.decides_by(column) || guard.masks_key && self.owners.key_columns.contains(&place) {
                return Err(guard.refusal(format_args!("column {:?} cannot be updated", column.name)));
            }
        }
        Ok(())
    }

    pub(super) fn check_prefix(&self, restriction: &Restriction) -> Result<()> {
        self.guard().map_or(Ok(()), |guard| guard.secrecy(false).check_prefix(restriction))
    }

    /// Refuses a row of a source that the user does not see, or would not.
    pub(super) fn check_seen(&self, source: usize, row: &Row) -> Result<()> {
        let Some(guard) = self.guard().filter(|guard| !guard.filters.is_empty()) else { return Ok(()) };
        let value = |place: usize| row[place].as_ref().or_else(|| self.owners.constant(source, place)).cloned();
        guard.check_row(self.columns(), &Vec::from_iter((0..row.len()).map(value)))
    }
}

pub(super) fn check_truncate(owners: &Owners) -> Result<()> {
    let guard = owners.table.guard.as_ref().filter(|guard| !guard.filters.is_empty());
    guard.map_or(Ok(()), |guard| Err(guard.refusal("TRUNCATE would take hidden rows too; use DELETE")))
}

fn expressions(revision: &Revision) -> impl Iterator<Item = &ast::Expr> {
    revision.set.iter().filter_map(|(_, value)| value.as_ref()).chain(&revision.filter)
}

/// A name that may be of a masked column. In a join or a subquery, only binding could tell that it is not.
fn masked_name(guard: &Guard, revision: &Revision, has_excluded: bool) -> Option<String> {
    // A row's address holds its primary key, which may be masked.
    let is_hidden = |name: &ast::Ident| guard.masks(&name.value) || fold(&name.value) == ADDRESS;
    let find = |expr: &ast::Expr| match expr {
        ast::Expr::Identifier(name) if is_hidden(name) => ControlFlow::Break(name.value.clone()),
        ast::Expr::CompoundIdentifier(parts)
            if let [.., table, name] = &parts[..]
                && !(has_excluded && fold(&table.value) == "excluded")
                && is_hidden(name) =>
        {
            ControlFlow::Break(name.value.clone())
        }
        _ => ControlFlow::Continue(()),
    };
    let named = expressions(revision).find_map(|expr| ast::visit_expressions(expr, find).break_value());
    named.or_else(|| ast::visit_expressions(&revision.from, find).break_value())
}
