//! Narrows a scan to the rows whose columns have the keys of joins' small sides.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Expr, cast};

use super::Scan;
use crate::bindings::BoundValue;
use crate::joins::{JoinKeys, Sieve};
use crate::prune::Pruner;

/// Looking a key up costs about as much as sieving this many rows.
const ROWS_PER_LOOKUP: u64 = 1000;
/// A sieve that has passed more than three quarters of this many rows is given up.
const TRIAL_ROWS: usize = 50_000;

/// A sieve on one of a scan's columns, as one stream uses it.
pub(crate) struct Sieving {
    sieve: Arc<Sieve>,
    column: usize,
    seen: usize,
    kept: usize,
}

impl Sieving {
    pub(super) fn narrow(&mut self, read: &[ArrayRef], passed: Option<BooleanBuffer>) -> Option<BooleanBuffer> {
        if self.seen > TRIAL_ROWS && 4 * self.kept > 3 * self.seen {
            return passed;
        }
        let Some(members) = self.sieve.narrow(&read[self.column], passed.as_ref()) else { return passed };
        self.seen += passed.map_or(members.len(), |passed| passed.count_set_bits());
        self.kept += members.count_set_bits();
        Some(members)
    }
}

impl Scan {
    /// Waits for the keys. A few are looked up, by the table's key or an index, and more make a sieve.
    pub(super) async fn joined(self: Arc<Self>, joins: Vec<(usize, JoinKeys)>) -> Result<(Arc<Scan>, Vec<Sieving>)> {
        let (mut lookups, mut sieves, rows) = (Vec::new(), Vec::new(), self.table.manifest().rows());
        for (column, keys) in joins {
            let Some(found) = keys.wait().await else { continue };
            let field = self.schema.field(column);
            let name = Expr::Column(Column::new_unqualified(field.name()));
            let is_indexed = || {
                let filters = [&self.spec.filters[..], &[name.clone().is_null()]].concat();
                !self.pruner.is_lookup() && Pruner::new(&self.table, &filters).0.is_lookup()
            };
            if found.rows == 0 || (found.rows as u64 * ROWS_PER_LOOKUP <= rows && is_indexed()) {
                lookups.extend(found.filter(name, field.data_type()));
            } else if (found.rows as u64) < rows && field.data_type().is_primitive() {
                sieves.extend(found.sieve().map(|sieve| Sieving { sieve, column, seen: 0, kept: 0 }));
            }
        }
        if lookups.is_empty() {
            return Ok((self, sieves));
        }
        Ok((self.filtered(lookups)?.into(), sieves))
    }

    /// The scan with these of its columns, each cast to a type, equal to the values that are bound from `first` on.
    pub fn probing(&self, columns: &[(usize, DataType)], first: usize) -> Result<Scan> {
        let filters = columns.iter().zip(first..).map(|((column, ty), slot)| {
            let field = self.schema.field(*column);
            let name = Expr::Column(Column::new_unqualified(field.name()));
            let value = BoundValue::expr(slot, Field::new("", ty.clone(), true).into(), &self.bindings);
            if field.data_type() == ty { name } else { cast(name, ty.clone()) }.eq(value)
        });
        self.filtered(filters.collect())
    }

    fn filtered(&self, filters: Vec<Expr>) -> Result<Scan> {
        let mut spec = self.spec.clone();
        spec.filters.extend(filters);
        let scan = Scan::new(spec, self.table.clone(), self.bindings.clone(), self.zone.clone(), self.peers.clone())?;
        Ok(Scan { shunned: self.shunned.clone(), ..scan })
    }
}
