//! Which partition holds which key.

use serde::{Deserialize, Serialize};

use super::{KeyRange, KeySet};

/// The hash of [`Scheme::Hash`], as manifests name it: 64-bit XXH3 with seed 0 over the encoded key.
pub const HASH_FUNCTION: &str = "xxh3-64";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    /// The key's hash, modulo the number of partitions.
    Hash { partitions: u32 },
    /// Partition `i` holds the encoded keys from `bounds[i - 1]` up to but not including `bounds[i]`.
    Range { bounds: Vec<Vec<u8>> },
}

impl Scheme {
    pub fn partitions(&self) -> u32 {
        match self {
            Scheme::Hash { partitions } => *partitions,
            Scheme::Range { bounds } => bounds.len() as u32 + 1,
        }
    }

    /// The partition of an encoded key.
    pub fn partition(&self, key: &[u8]) -> u32 {
        match self {
            Scheme::Hash { partitions } => (xxhash_rust::xxh3::xxh3_64(key) % u64::from(*partitions)) as u32,
            Scheme::Range { bounds } => bounds.partition_point(|bound| bound.as_slice() <= key) as u32,
        }
    }

    /// The partitions that may hold keys of a range.
    pub fn span(&self, keys: &KeyRange) -> std::ops::Range<u32> {
        match self {
            _ if keys.is_one_key() => {
                let partition = self.partition(keys.start());
                partition..partition + 1
            }
            Scheme::Hash { partitions } => 0..*partitions,
            Scheme::Range { bounds } => {
                let last = bounds.partition_point(|bound| bound.as_slice() < keys.end()) as u32;
                self.partition(keys.start())..last + 1
            }
        }
    }

    /// The partitions that may hold any key of a set, in order.
    pub fn prune(&self, keys: &KeySet) -> Vec<u32> {
        let mut spans: Vec<_> = keys.ranges().iter().map(|range| self.span(range)).collect();
        spans.sort_unstable_by_key(|span| span.start);
        let mut partitions: Vec<u32> = Vec::new();
        for span in spans {
            partitions.extend(partitions.last().map_or(span.start, |last| span.start.max(last + 1))..span.end);
        }
        partitions
    }
}
