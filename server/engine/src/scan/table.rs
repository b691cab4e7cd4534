//! A deployed table, with its files and a sample of its rows.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use keyway_catalog::{Version, manifest};

use super::sample::Sample;
use crate::prune::Shape;

/// Up to this many rows, reading a whole table costs less than planning.
pub(crate) const SMALL_TABLE: u64 = 20_000;

pub(crate) struct StoredTable {
    pub store: keyway_store::Table,
    pub version: Arc<Version>,
    /// Among the version's tables.
    pub place: usize,
    /// Whether this node has every partition.
    pub is_whole: bool,
    shape: Shape,
    sample: OnceLock<Sample>,
}

impl Deref for StoredTable {
    type Target = Shape;

    fn deref(&self) -> &Shape {
        &self.shape
    }
}

impl StoredTable {
    pub fn new(version: Arc<Version>, index: usize) -> StoredTable {
        let manifest::Table { name, columns, key, indexes, partitions, .. } = &version.manifest.tables[index];
        let shape = Shape::new(name, columns, key, indexes, partitions.len());
        let (store, is_whole) = (keyway_store::Table::new(version.clone(), index), version.has_table(index));
        StoredTable { shape, store, version, place: index, is_whole, sample: OnceLock::new() }
    }

    pub fn manifest(&self) -> &manifest::Table {
        self.store.manifest()
    }

    pub fn has(&self, partition: u32) -> bool {
        self.version.has(self.place, partition)
    }

    pub(super) fn sample(&self) -> &Sample {
        self.sample.get_or_init(|| Sample::of(&self.store, |partition| self.has(partition)))
    }

    /// Whether one thread of this node reads it all sooner than a plan for more is made.
    pub fn is_small(&self) -> bool {
        self.is_whole && self.manifest().rows() <= SMALL_TABLE
    }

    /// About the most bytes that a row has in these columns.
    pub fn row_bytes(&self, columns: &[usize]) -> usize {
        let manifest = self.manifest();
        let stored: u64 = manifest.partitions.iter().map(|partition| partition.data.bytes).sum();
        let bytes = |column: &usize| match (manifest.columns[*column].ty.size(), manifest.columns[*column].width) {
            (Some(size), _) => size as u64,
            // A declared width may be far more than any value has.
            (None, width) => width.map_or(8, u64::from).min(64 * stored / manifest.rows().max(1)),
        };
        columns.iter().map(bytes).sum::<u64>() as usize
    }
}
