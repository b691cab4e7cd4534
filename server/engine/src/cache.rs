//! A bounded map from bytes, shared by all sessions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;
use parking_lot::RwLock;

/// What is derived from a longer key is too large to keep.
const MAX_KEY: usize = 128 << 10;
/// Entries count as one for each such length of key, as their size goes with it.
const KEY_UNIT: usize = 1 << 10;

pub(crate) struct Cache<V: ?Sized> {
    capacity: usize,
    entries: RwLock<Entries<V>>,
}

struct Entries<V: ?Sized> {
    /// Each with whether it was used since the last sweep.
    map: HashMap<Box<[u8]>, (Arc<V>, AtomicBool)>,
    weight: usize,
}

impl<V: ?Sized> Cache<V> {
    pub fn new(capacity: usize) -> Self {
        Cache { capacity, entries: RwLock::new(Entries { map: HashMap::default(), weight: 0 }) }
    }

    pub fn admits(&self, key: &[u8]) -> bool {
        self.capacity > 0 && key.len() <= MAX_KEY
    }

    pub fn get(&self, key: &[u8]) -> Option<Arc<V>> {
        let entries = self.entries.read();
        let (value, used) = entries.map.get(key)?;
        if !used.load(Ordering::Relaxed) {
            used.store(true, Ordering::Relaxed);
        }
        Some(value.clone())
    }

    /// When full, keeps only what was used since it was last full, so one-off statements displace no hot one.
    pub fn insert(&self, key: &[u8], value: &Arc<V>) {
        if !self.admits(key) {
            return;
        }
        let weight = |key: &[u8]| 1 + key.len() / KEY_UNIT;
        let entries = &mut *self.entries.write();
        if entries.weight >= self.capacity {
            entries.weight = 0;
            entries.map.retain(|key, (_, used)| {
                let keep = std::mem::take(used.get_mut()) && entries.weight < self.capacity * 3 / 4;
                entries.weight += if keep { weight(key) } else { 0 };
                keep
            });
        }
        entries.weight += weight(key);
        entries.map.insert(key.into(), (value.clone(), false.into()));
    }
}
