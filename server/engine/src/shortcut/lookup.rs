//! In a join of a few rows with a large table, looks up the rows that they can match.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{JoinSide, Result, ScalarValue};
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use keyway_dialect::external;
use keyway_store::Run;

use super::MAX_ROWS;
use crate::expression::evaluate;
use crate::joins::{drops_unmatched, reader_of};
use crate::scan::{Scan, ScanExec};

type Operator = Arc<dyn ExecutionPlan>;

/// Knows, while steps are made, which scans read few rows.
pub(crate) struct Lookups {
    /// How many values the plan has bound, unless every scan reads few rows by itself.
    values: Option<usize>,
    served: Vec<Arc<Scan>>,
}

pub(super) struct Lookup {
    pub scan: Arc<Scan>,
    /// The scan with one more filter for each key, whose values are bound from `first` on.
    probe: Scan,
    first: usize,
    /// Over the rows of the side that runs first.
    keys: Vec<Arc<dyn PhysicalExpr>>,
}

impl Lookups {
    pub fn new(values: Option<usize>) -> Lookups {
        Lookups { values, served: Vec::new() }
    }

    pub(super) fn reads_few(&self, scan: &Arc<Scan>) -> bool {
        self.values.is_none() || scan.table.is_small() || self.is_by_key(scan)
    }

    fn is_by_key(&self, scan: &Arc<Scan>) -> bool {
        scan.is_lookup() || self.served.iter().any(|served| Arc::ptr_eq(served, scan))
    }

    /// The side to run first, 0 or 1: one that needs no lookups, or else one that has some to start from.
    pub(super) fn first_side(&self, join: &HashJoinExec) -> usize {
        let has = |side: &Operator, test: &dyn Fn(&Arc<Scan>) -> bool| {
            side.exists(|node| Ok(node.downcast_ref().is_some_and(|exec: &ScanExec| test(&exec.scan)))).unwrap_or(false)
        };
        let need = |side| (has(side, &|scan| !self.reads_few(scan)), !has(side, &|scan| self.is_by_key(scan)));
        usize::from(need(&join.right) < need(&join.left))
    }

    /// The lookups that the rows of a join's first side make in the large tables of the other.
    pub(super) fn serve(&mut self, join: &HashJoinExec, first_side: usize) -> Vec<Lookup> {
        let (side, other) = if first_side == 0 { (JoinSide::Right, &join.right) } else { (JoinSide::Left, &join.left) };
        let Some(first) = self.values.filter(|_| drops_unmatched(join, side)) else { return Vec::new() };
        let given = join.children()[first_side].schema();
        let traced = Vec::from_iter(join.on.iter().filter_map(|(left, right)| {
            let (own, theirs) = if first_side == 0 { (left, right) } else { (right, left) };
            let (reader, column) = reader_of(other, theirs)?;
            Some((&reader.downcast_ref::<ScanExec>()?.scan, (own.clone(), (column, own.data_type(&given).ok()?))))
        }));
        let lookups = traced.iter().filter_map(|&(scan, _)| {
            let own = traced.iter().filter(|(other, _)| Arc::ptr_eq(scan, other) && !self.reads_few(scan));
            let (keys, columns): (Vec<_>, Vec<_>) = own.map(|(_, key)| key.clone()).unzip();
            let probe = scan.probing(&columns, first).ok().filter(|probe| !keys.is_empty() && probe.is_lookup())?;
            self.served.push(scan.clone());
            Some(Lookup { scan: scan.clone(), probe, first, keys })
        });
        lookups.collect()
    }
}

impl Lookup {
    /// Every row that may match, once. `None` if they are too many, or some are on another node.
    pub fn find(&self, rows: &RecordBatch) -> Result<Option<Vec<Run>>> {
        let (keys, mut runs, mut total) = (evaluate(&self.keys, rows)?, Vec::<Run>::new(), 0);
        for row in (0..rows.num_rows()).filter(|row| keys.iter().all(|key| key.is_valid(*row))) {
            let values = keys.iter().map(|key| ScalarValue::try_from_array(key, row));
            self.probe.bindings.set_from(self.first, values)?;
            let Some(found) = self.probe.few_runs(MAX_ROWS - total).map_err(external)? else { return Ok(None) };
            total += found.0.iter().map(|run| run.rows.len()).sum::<usize>();
            runs.extend(found.0);
        }
        runs.sort_unstable_by_key(|run| (run.partition, run.batch, run.rows.start));
        runs.dedup_by(|next, kept| {
            let joins =
                (next.partition, next.batch) == (kept.partition, kept.batch) && next.rows.start <= kept.rows.end;
            kept.rows.end = if joins { kept.rows.end.max(next.rows.end) } else { kept.rows.end };
            joins
        });
        Ok(Some(runs))
    }
}
