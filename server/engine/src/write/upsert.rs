//! `ON CONFLICT DO UPDATE`. The node works out the new values, so they mean the same at every source.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::PhysicalExpr;
use keyway_connectors::change::{Action, Given};
use keyway_dialect::{error, excluded, watched_filter, watched_row};
use keyway_protocol::{Column, Result, SqlState, Value};
use keyway_routing::write::Revision;

use super::insert::{Routed, stored};
use super::setting::Setting;
use super::{Set, Writer, cell};
use crate::expression::{compile, evaluate, one_row, passing};
use crate::live::{Row, Target};

/// How often a row may vanish between its conflict and its lock.
const ATTEMPTS: usize = 10;

/// Its expressions are over some columns of the row that is there, and then some of the proposed one.
struct Upsert {
    setting: Setting,
    values: Vec<Arc<dyn PhysicalExpr>>,
    filter: Option<Arc<dyn PhysicalExpr>>,
    present: Vec<usize>,
    proposed: Vec<usize>,
    columns: Vec<Column>,
}

impl Writer<'_> {
    pub(super) async fn upsert(
        &self,
        targets: &BTreeMap<usize, Target>,
        mut rows: Vec<Routed>,
        key: &[usize],
        update: &Revision,
        set: &Set,
    ) -> Result<u64> {
        let (upsert, mut count) = (self.bind_upsert(update, set)?, 0);
        for (owner, row) in &rows {
            upsert.setting.check(self.prepared, &targets[owner])?;
            let is_known =
                |place: &&usize| row[**place].is_some() || self.prepared.owners.constant(*owner, **place).is_some();
            if let Some(place) = key.iter().chain(&upsert.proposed).find(|place| !is_known(place)) {
                let name = &self.prepared.columns()[*place].name;
                return Err(SqlState::NOT_SUPPORTED
                    .error(format!("ON CONFLICT uses column {name:?}, so the row needs a value for it")));
            }
        }
        // Sources are locked in order, unless the rows' own order is to be seen.
        if self.returning.is_none() {
            rows.sort_by_key(|(owner, _)| *owner);
        }
        for (owner, row) in rows {
            count += self.upsert_row(&upsert, &targets[&owner], row, key).await?;
        }
        Ok(count)
    }

    fn bind_upsert(&self, update: &Revision, set: &Set) -> Result<Upsert> {
        let (prepared, names) = (self.prepared, self.scope.names());
        let (mut binder, assignments) =
            (prepared.binder(self.scope, &*names, &set.values, true)?, prepared.assignments(update)?);
        let setting = Setting::new(prepared, &assignments);
        let mut values = Vec::new();
        for (place, value) in setting.items(prepared, &assignments) {
            values.push(binder.value(&value, &prepared.columns()[place])?.expr);
        }
        let filter = update.filter.as_ref().map(|filter| binder.condition(filter)).transpose()?;
        let exprs = || values.iter().chain(&filter);
        let is_named = |column: &Column| exprs().flat_map(Expr::column_refs).any(|it| it.name == excluded(column));
        let present = prepared.owners.table.places(exprs().chain(prepared.guard().iter().flat_map(|it| &it.filters)));
        let proposed =
            Vec::from_iter((0..prepared.columns().len()).filter(|place| is_named(&prepared.columns()[*place])));
        let mut columns = prepared.picked(&present);
        columns.extend(prepared.picked(&proposed).iter().map(|column| Column::new(excluded(column), column.ty)));
        let schema = DFSchema::try_from(keyway_dialect::schema(&columns)).map_err(error)?;
        let values = watched_row(values, &schema, &prepared.watch).map_err(error)?;
        let filter =
            filter.map(|filter| watched_filter(filter, &schema, &prepared.watch)).transpose().map_err(error)?;
        let compiled = |expr: &Expr| compile(expr, &schema).map_err(error);
        let (values, filter) =
            (values.iter().map(compiled).collect::<Result<_>>()?, filter.as_ref().map(compiled).transpose()?);
        Ok(Upsert { setting, values, filter, present, proposed, columns })
    }

    async fn upsert_row(&self, upsert: &Upsert, target: &Target, row: Row, key: &[usize]) -> Result<u64> {
        let value = |place: usize| {
            row[place]
                .as_ref()
                .or_else(|| self.prepared.owners.constant(target.number, place))
                .cloned()
                .unwrap_or(Value::Null)
        };
        let own_key = target.places(key.iter().copied())?;
        let key_values = key.iter().filter_map(|place| target.stored(*place, value(*place)).transpose());
        let (key_values, new) = ([key_values.collect::<Result<Vec<_>>>()?], [stored(target, row.clone())?]);
        let insert = self.accept_insert(target, &row, Some(key))?;
        let lock = target.accept(Action::LockByKey(own_key.clone()), Some(&upsert.present))?;
        let update = self.accept(target, upsert.setting.by_key(target, own_key)?)?;
        for _ in 0..ATTEMPTS {
            if self.apply(&insert, Given { rows: &new, slots: &[] }).await? > 0 {
                return Ok(1);
            }
            let found = lock.apply(&self.turn, Given { rows: &key_values, slots: &[] }).await?;
            if found.count > 1 {
                return Err(target
                    .source()
                    .blame(SqlState::INVALID_REFERENCE.error("the columns of ON CONFLICT are no unique key")));
            }
            let Some(present) = lock.returned(found)?.pop() else { continue };
            let values = (0..present.num_columns()).map(|column| cell(&present, column, 0));
            let values = Vec::from_iter(values.chain(upsert.proposed.iter().map(|place| value(*place))));
            let both = one_row(upsert.columns.iter().zip(&values))?;
            let mut there = vec![None; row.len()];
            upsert.present.iter().zip(&values).for_each(|(place, value)| there[*place] = Some(value.clone()));
            self.prepared.check_seen(target.number, &there)?;
            if passing(&both, &upsert.filter).map_err(error)?.is_some_and(|passed| passed.true_count() == 0) {
                return Ok(0);
            }
            let arrays = evaluate(&upsert.values, &both).map_err(error)?;
            let values = arrays.iter().map(|array| Value::from_arrow(array, 0).map_or(Value::Null, Value::into_owned));
            let mut values = upsert.setting.stored(self.prepared, target, values.collect())?;
            values.extend_from_slice(&key_values[0]);
            return self.apply(&update, Given { rows: &[values], slots: &[] }).await;
        }
        Err(target.source().blame(SqlState::SOURCE_FAILED.error("a row conflicts with one that its key does not find")))
    }
}
