//! The columns that an update sets, and a row's new values as its source is sent them.

use datafusion::sql::sqlparser::ast::{self, Ident};
use keyway_connectors::change::Action;
use keyway_protocol::{Result, SqlState, Value};

use super::Prepared;
use crate::live::Target;

pub(super) type Assignments<'a> = [(usize, Option<&'a ast::Expr>)];

/// The columns that an update sets.
pub(super) struct Setting {
    pub given: Vec<usize>,
    pub defaults: Vec<usize>,
    pub sets_key: bool,
    /// Where it sets part of the key, the columns of the rest.
    rest_of_key: Vec<usize>,
}

impl Setting {
    pub fn new(prepared: &Prepared, assignments: &Assignments) -> Setting {
        let places =
            |given: bool| Vec::from_iter(assignments.iter().filter(|it| it.1.is_some() == given).map(|it| it.0));
        let is_set = |place: &usize| assignments.iter().any(|(set, _)| set == place);
        let key = &prepared.owners.key_columns;
        let sets_key = key.iter().any(is_set);
        let rest_of_key = key.iter().copied().filter(|place| sets_key && !is_set(place)).collect();
        Setting { given: places(true), defaults: places(false), sets_key, rest_of_key }
    }

    /// The values that [`Self::stored`] needs, each with its column.
    pub fn items(&self, prepared: &Prepared, assignments: &Assignments) -> Vec<(usize, ast::Expr)> {
        let table = prepared.write.name();
        let kept = |place: &usize| {
            (*place, ast::Expr::CompoundIdentifier(vec![table.clone(), Ident::new(&prepared.columns()[*place].name)]))
        };
        let given = assignments.iter().filter_map(|(place, value)| Some((*place, (*value)?.clone())));
        given.chain(self.rest_of_key.iter().map(kept)).collect()
    }

    /// Refuses an update that might move a row unnoticed.
    pub fn check(&self, prepared: &Prepared, target: &Target) -> Result<()> {
        let key = &prepared.owners.key_columns;
        if target.has_declared_keys() && self.defaults.iter().any(|place| key.contains(place)) {
            let message = "the key cannot be set to its default, which might move rows out of the source";
            return Err(target.source().blame(SqlState::STRAY_ROW.error(message)));
        }
        self.given.iter().chain(&self.defaults).try_for_each(|place| target.check_key_is_apart(*place, key))
    }

    /// `key` are columns of the source. Where only constants are set, rows are only counted.
    pub fn by_key(&self, target: &Target, key: Vec<usize>) -> Result<Action> {
        let (set, defaults) =
            (target.places(self.given.iter().copied())?, target.places(self.defaults.iter().copied())?);
        Ok(if set.is_empty() && defaults.is_empty() {
            Action::LockByKey(key)
        } else {
            Action::UpdateByKey { set, defaults, key }
        })
    }

    /// A row's new values as its source is sent them, given those of [`Self::items`].
    pub fn stored(
        &self,
        prepared: &Prepared,
        target: &Target,
        values: Vec<Value<'static>>,
    ) -> Result<Vec<Value<'static>>> {
        let mut row = vec![None; prepared.columns().len()];
        for (place, value) in self.given.iter().chain(&self.rest_of_key).zip(values) {
            row[*place] = Some(prepared.checked(*place, value)?);
        }
        prepared.owners.check_stays(target.number, &row, self.sets_key)?;
        self.given.iter().filter_map(|place| target.stored(*place, row[*place].take()?).transpose()).collect()
    }
}
