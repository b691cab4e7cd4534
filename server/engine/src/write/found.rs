//! Changes rows that a source cannot find or work out by itself: locks and reads them, runs the statement over them
//! as a query, and changes each by its key.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BinaryBuilder, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::sql::sqlparser::ast::{self, Ident, Query, SelectItem, SetExpr, Visit, Visitor};
use futures::TryStreamExt;
use keyway_connectors::change::{Action, Given};
use keyway_dialect::{Relation, RowBinder, error, external};
use keyway_protocol::wire::{Reader, Writer as _};
use keyway_protocol::{Column, Result, SqlState, Type, Value, fold};

use super::setting::Setting;
use super::{Set, Writer, cell};
use crate::expression::batch_of;
use crate::live::Target;
use crate::spool::Spool;

/// A column beside the table's, which holds the place of a row's target and the values that name the row there.
pub(super) const ADDRESS: &str = "keyway row";

pub(super) fn null() -> ast::Expr {
    ast::Expr::value(ast::Value::Null)
}

/// Whether there is a `table.*`, which names every column of the table.
pub(super) fn has_wildcard(within: &impl Visit, table: &Ident) -> bool {
    struct Finder(String);

    impl Visitor for Finder {
        type Break = ();

        fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
            let is_it = |item: &SelectItem| match item {
                SelectItem::QualifiedWildcard(ast::SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                    name.0.last().and_then(|part| part.as_ident()).is_some_and(|name| fold(&name.value) == self.0)
                }
                _ => false,
            };
            if select.projection.iter().any(is_it) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
    within.visit(&mut Finder(fold(&table.value))).is_break()
}

/// The locked rows, as a table that a query may read more than once.
struct Found(SchemaRef, Spool);

impl Writer<'_> {
    /// `query` lacks its items. Without a setting, the rows are deleted.
    pub(super) async fn revise_found(
        &self,
        targets: &[Target],
        filters: &[Expr],
        mut query: Box<Query>,
        setting: Option<&Setting>,
        items: Vec<(usize, ast::Expr)>,
        set: &Set,
    ) -> Result<u64> {
        let action = |target: &Target| match setting {
            Some(setting) => setting.by_key(target, target.identity()),
            None => Ok(Action::DeleteByKey(target.identity())),
        };
        let changes = targets.iter().map(|target| self.accept(target, action(target)?)).collect::<Result<Vec<_>>>()?;
        let (places, mut items): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        items.push(ast::Expr::Identifier(Ident::new(ADDRESS)));
        let mut is_joined = false;
        if let SetExpr::Select(select) = &mut *query.body {
            select.projection = items.into_iter().map(SelectItem::UnnamedExpr).collect();
            is_joined = select.from.len() > 1;
        }
        let found = self.lock(targets, &self.named_columns(&query), filters).await?;
        let mut columns = self.prepared.picked(&places);
        columns.push(Column::new(ADDRESS, Type::Binary));
        let settings = &self.scope.planner.settings;
        let (mut rows, _) =
            self.query(set, |names| RowBinder::new(names, &set.values, settings)?.rows(&query, &columns, Some(found)))?;

        // Every row is checked before the first is changed.
        let mut spool = Spool::new(self.scope.planner.runtime());
        while let Some(batch) = rows.try_next().await? {
            self.sorted(&batch, targets, setting, &mut None)?;
            spool.push(batch)?;
        }
        drop(rows);
        // A row that a join finds twice is changed once.
        let (mut rows, mut seen, mut count) = (spool.rows(), is_joined.then(HashSet::new), 0);
        while let Some(batch) = rows.try_next().await? {
            for (target, rows) in self.sorted(&batch, targets, setting, &mut seen)? {
                let (changed, found) =
                    (self.apply(&changes[target], Given { rows: &rows, slots: &[] }).await?, rows.len() as u64);
                // A deleted row may take others with it.
                if changed > found || changed < found && setting.is_some() {
                    let message = format!("{found} rows were found, and their keys then named {changed}");
                    return Err(targets[target].source().blame(SqlState::SOURCE_FAILED.error(message)));
                }
                count += changed;
            }
        }
        Ok(count)
    }

    /// Those of the table's that a query may mean by any of its names.
    fn named_columns(&self, query: &Query) -> Vec<usize> {
        let mut names = HashSet::new();
        _ = ast::visit_expressions(query, |expr| {
            match expr {
                ast::Expr::Identifier(name) => names.extend([fold(&name.value)]),
                ast::Expr::CompoundIdentifier(parts) => names.extend(parts.last().map(|name| fold(&name.value))),
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
        let (columns, names_all) = (self.prepared.columns(), has_wildcard(query, &self.prepared.write.name()));
        (0..columns.len()).filter(|place| names_all || names.contains(&fold(&columns[*place].name))).collect()
    }

    async fn lock(&self, targets: &[Target], places: &[usize], filters: &[Expr]) -> Result<Relation> {
        let mut columns = self.prepared.picked(places);
        columns.push(Column::new(ADDRESS, Type::Binary));
        let (schema, mut spool) = (keyway_dialect::schema(&columns), Spool::new(self.scope.planner.runtime()));
        for (number, target) in (0..).zip(targets) {
            let mut rows = target.lock(places, filters, self.turn.transaction)?;
            while let Some(batch) = rows.try_next().await? {
                let (mut addresses, mut address) = (BinaryBuilder::new(), Vec::new());
                for row in 0..batch.num_rows() {
                    address.clear();
                    address.u32(number);
                    (places.len()..batch.num_columns()).for_each(|column| address.value(&cell(&batch, column, row)));
                    addresses.append_value(&address);
                }
                let mut arrays = batch.columns()[..places.len()].to_vec();
                arrays.push(Arc::new(addresses.finish()));
                spool.push(batch_of(&schema, arrays, batch.num_rows()).map_err(error)?)?;
            }
        }
        let provider = StreamingTable::try_new(schema.clone(), vec![Arc::new(Found(schema, spool))]).map_err(error)?;
        let table = &self.prepared.owners.table;
        Ok(Relation::Table {
            tablespace: table.tablespace.clone(),
            name: table.shape.name.clone(),
            columns,
            provider: Arc::new(provider),
        })
    }

    /// For each target, its rows' new values and then their keys.
    fn sorted(
        &self,
        batch: &RecordBatch,
        targets: &[Target],
        setting: Option<&Setting>,
        seen: &mut Option<HashSet<Vec<u8>>>,
    ) -> Result<BTreeMap<usize, Vec<Vec<Value<'static>>>>> {
        let (mut sorted, width) = (BTreeMap::<_, Vec<_>>::new(), batch.num_columns() - 1);
        for row in 0..batch.num_rows() {
            let address = batch.column(width).as_binary::<i32>().value(row);
            if seen.as_mut().is_some_and(|seen| !seen.insert(address.into())) {
                continue;
            }
            let mut address = Reader(address);
            let target = address.u32()? as usize;
            let new = (0..width).map(|column| cell(batch, column, row)).collect();
            let mut values =
                setting.map_or(Ok(Vec::new()), |setting| setting.stored(self.prepared, &targets[target], new))?;
            while !address.0.is_empty() {
                values.push(address.value()?.into_owned());
            }
            sorted.entry(target).or_default().push(values);
        }
        Ok(sorted)
    }
}

impl PartitionStream for Found {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(self.0.clone(), self.1.clone().rows().map_err(external)))
    }
}

impl fmt::Debug for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the locked rows")
    }
}
