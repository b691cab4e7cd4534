//! Chooses the bounds of a range scheme from a sample of the keys.

use std::collections::BinaryHeap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::sort_key::Origin;

const KEYS_PER_PARTITION: usize = 1024;
const MAX_KEYS: usize = 1 << 18;
/// The start of a key is as good a bound as all of it.
const MAX_BOUND_BYTES: usize = 256;
/// A bound that no key reaches.
const UNREACHED: [u8; 1] = [0xFF];

/// The keys of the rows whose origins have the least hashes: an even sample, however the input is ordered and
/// whichever thread meets which row.
pub(super) struct Sample {
    partitions: usize,
    keys: BinaryHeap<(u64, Vec<u8>)>,
}

impl Sample {
    pub fn new(partitions: u32) -> Self {
        Sample { partitions: partitions as usize, keys: BinaryHeap::new() }
    }

    pub fn offer<'a>(&mut self, first: Origin, keys: impl Iterator<Item = &'a [u8]>) {
        let size = (self.partitions * KEYS_PER_PARTITION).min(MAX_KEYS);
        for (row, key) in (first.row..).zip(keys) {
            let hash = xxh3_64_with_seed(&row.to_le_bytes(), first.part.into());
            if self.keys.len() < size || self.keys.peek().is_some_and(|greatest| hash < greatest.0) {
                self.keys.push((hash, key[..key.len().min(MAX_BOUND_BYTES)].into()));
                if self.keys.len() > size {
                    self.keys.pop();
                }
            }
        }
    }

    /// Gives each partition an even share of the rows that are left, so that a key with more than its share costs
    /// the others nothing. With fewer keys than partitions, the last partitions stay empty.
    pub fn bounds(self) -> Vec<Vec<u8>> {
        let mut keys: Vec<_> = self.keys.into_iter().map(|(_, key)| key).collect();
        keys.sort_unstable();
        let (mut bounds, mut left, mut taken) = (Vec::new(), keys.len(), 0);
        for equal in keys.chunk_by(|a, b| a == b) {
            let open = self.partitions - bounds.len();
            // The partition ends where that leaves it nearer to its share.
            if taken > 0 && open > 1 && (2 * taken + equal.len()) * open > 2 * left {
                bounds.push(equal[0].clone());
                (left, taken) = (left - taken, 0);
            }
            taken += equal.len();
        }
        bounds.resize(self.partitions - 1, UNREACHED.into());
        bounds
    }
}
