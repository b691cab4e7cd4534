//! The open sessions, by the numbers that Java holds. A number is never used twice, so a stale one is an error.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use keyway::{Result, SqlState};
use parking_lot::Mutex;

use crate::session::Session;

/// Sessions that are opened one after another share neither a lock nor a cache line.
#[repr(align(128))]
struct Shard(Mutex<BTreeMap<u64, Arc<Session>>>);

static SHARDS: [Shard; 256] = [const { Shard(Mutex::new(BTreeMap::new())) }; _];

fn shard(handle: u64) -> &'static Mutex<BTreeMap<u64, Arc<Session>>> {
    &SHARDS[handle as usize % SHARDS.len()].0
}

pub fn insert(session: Session) -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let handle = LAST.fetch_add(1, Ordering::Relaxed) + 1;
    shard(handle).lock().insert(handle, session.into());
    handle
}

pub fn get(handle: u64) -> Result<Arc<Session>> {
    let session = shard(handle).lock().get(&handle).cloned();
    session.ok_or_else(|| SqlState::CONNECTION_CLOSED.error("the connection is closed"))
}

pub fn remove(handle: u64) -> Option<Arc<Session>> {
    shard(handle).lock().remove(&handle)
}
