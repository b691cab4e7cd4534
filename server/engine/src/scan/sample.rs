//! Estimates, from a few stretches of a table's rows, how many pass a filter and how many values a column has.

use std::sync::OnceLock;

use datafusion::common::hash_utils::{RandomState, create_hashes};
use keyway_store::{Run, Table};

use super::Scan;

const STRETCHES: usize = 16;
const ROWS: usize = 4096;

pub(super) struct Sample {
    runs: Vec<Run>,
    rows: usize,
    distinct: Box<[OnceLock<f64>]>,
}

impl Sample {
    /// From the partitions that are here and can be read. It may be empty.
    pub fn of(table: &Table, is_here: impl Fn(u32) -> bool) -> Sample {
        let partitions = Vec::from_iter((0..table.manifest().partitions.len() as u32).filter(|it| is_here(*it)));
        let pick = |stretch: usize| {
            let partition = *partitions.get(stretch * partitions.len() / STRETCHES)?;
            let batches = table.batches(partition).ok().filter(|batches| *batches > 0)?;
            Some((partition, (stretch * batches as usize / STRETCHES) as u32))
        };
        let mut picks = Vec::from_iter((0..STRETCHES).filter_map(pick));
        picks.dedup();
        let run = |&(partition, batch)| {
            let length = table.batch(partition, batch).ok()?.num_rows();
            let rows = length.min(ROWS / picks.len());
            let start = (length - rows) * (partition as usize % STRETCHES) / STRETCHES;
            Some(Run { partition, batch, rows: start as u32..(start + rows) as u32 })
        };
        let runs = Vec::from_iter(picks.iter().filter_map(run));
        let distinct = table.manifest().columns.iter().map(|_| OnceLock::new()).collect();
        Sample { rows: runs.iter().map(|run| run.rows.len()).sum(), runs, distinct }
    }

    /// The share of the rows that pass a scan's filters.
    pub fn passing(&self, scan: &Scan) -> Option<f64> {
        let runs = &self.runs;
        #[cfg(feature = "search")]
        let runs = &scan.matching(runs).ok()?;
        let passed = scan.read(runs, false, &mut []).ok().filter(|_| self.rows > 0)?.num_rows();
        Some((passed as f64).max(0.5) / self.rows as f64)
    }

    /// The estimator is Haas and Stokes's. Equal neighbours count once, since rows are stored by key.
    pub fn distinct(&self, table: &Table, column: usize) -> f64 {
        *self.distinct[column].get_or_init(|| {
            let mut hashes = Vec::new();
            for Run { partition, batch, rows } in &self.runs {
                let Ok(batch) = table.batch(*partition, *batch) else { continue };
                let (values, start) = (batch.column(column).slice(rows.start as usize, rows.len()), hashes.len());
                hashes.resize(start + rows.len(), 0);
                _ = create_hashes([&values], &RandomState::default(), &mut hashes[start..]);
            }
            hashes.dedup();
            hashes.sort_unstable();
            let groups = || hashes.chunk_by(|a, b| a == b);
            let (distinct, once) = (groups().count() as f64, groups().filter(|group| group.len() == 1).count() as f64);
            let (seen, share) = (hashes.len() as f64, self.rows as f64 / table.manifest().rows() as f64);
            (seen * distinct / (seen - once + once * share)).max(1.0)
        })
    }
}
