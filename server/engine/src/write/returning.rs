//! What a write gives back of each row: its `RETURNING`, or the keys that a driver has asked for.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::DFSchema;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::sql::sqlparser::ast::{Expr, Ident, SelectItem};
use keyway_dialect::{Parameter, error, watched_row};
use keyway_protocol::{Result, SqlState, Value};
use keyway_routing::write::Verb;

use super::Prepared;
use crate::expression::{batch_of, compile, evaluate};
use crate::heading::Heading;
use crate::live::Target;
use crate::scope::Scope;
use crate::spool::Spool;

pub(super) struct Returning {
    pub heading: Arc<Heading>,
    /// Those of the table's that it is made of.
    pub columns: Vec<usize>,
    outputs: Vec<Arc<dyn PhysicalExpr>>,
    schema: SchemaRef,
}

impl Returning {
    pub fn new(
        scope: &Scope,
        prepared: &Arc<Prepared>,
        values: &[Parameter],
        generated: Option<&[Value]>,
    ) -> Result<Option<Returning>> {
        let items = match (&prepared.write.returning[..], generated) {
            ([], Some(asked)) => &keys(scope, prepared, asked)?[..],
            (items, _) => items,
        };
        if items.is_empty() {
            return Ok(None);
        }
        let outputs = prepared.binder(scope, &*scope.names(), values, false)?.returning(items)?;
        let (exprs, mut heading): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
        heading.iter_mut().for_each(|column| column.width = column.width.filter(|_| prepared.guard().is_none()));
        let exprs = match prepared.guard() {
            Some(guard) => exprs.into_iter().map(|expr| guard.masked(expr)).collect::<Result<_>>()?,
            None => exprs,
        };
        let columns = prepared.owners.table.places(&exprs);
        let over = DFSchema::try_from(keyway_dialect::schema(&prepared.picked(&columns))).map_err(error)?;
        let exprs = watched_row(exprs, &over, &prepared.watch).map_err(error)?;
        let outputs = exprs.iter().map(|expr| compile(expr, &over).map_err(error)).collect::<Result<_>>()?;
        Ok(Some(Returning {
            schema: keyway_protocol::schema(&heading),
            heading: Heading::new(heading),
            columns,
            outputs,
        }))
    }

    /// `rows` has the table's columns that it is made of. They are taken by halves if memory runs out.
    pub fn keep(&self, rows: &RecordBatch, spool: &mut Spool) -> Result<()> {
        let (count, half) = (rows.num_rows(), rows.num_rows() / 2);
        match evaluate(&self.outputs, rows).and_then(|arrays| batch_of(&self.schema, arrays, count)).map_err(error) {
            Err(failure) if failure.state() == SqlState::OUT_OF_MEMORY && half > 0 => {
                spool.spill()?;
                self.keep(&rows.slice(0, half), spool)?;
                self.keep(&rows.slice(half, count - half), spool)
            }
            outputs => spool.push(outputs?),
        }
    }
}

fn keys(scope: &Scope, prepared: &Arc<Prepared>, asked: &[Value]) -> Result<Vec<SelectItem>> {
    let columns = prepared.columns();
    let name = |asked: &Value| match asked {
        Value::Int(number) if let Some(column) = columns.get((*number as usize).wrapping_sub(1)) => {
            Ok(column.name.clone())
        }
        Value::Text(name) => Ok(name.to_string()),
        _ => Err(SqlState::UNKNOWN_COLUMN.error(format!("the table has no column number {asked}"))),
    };
    let mut names = asked.iter().map(name).collect::<Result<Vec<_>>>()?;
    let writable =
        prepared.owners.table.here.iter().copied().find(|source| prepared.owners.obstacle(*source).is_none());
    if let ([], Some(source), Verb::Insert { .. }) = (asked, writable, &prepared.write.verb) {
        let prepared = prepared.clone();
        let open = async move { Target::open(&prepared.owners, source).await.map(|target| target.generated()) };
        let generated = scope.planner.wait(open)?;
        names.extend(generated.into_iter().map(|place| columns[place].name.clone()));
    }
    Ok(names.into_iter().map(|name| SelectItem::UnnamedExpr(Expr::Identifier(Ident::new(name)))).collect())
}
