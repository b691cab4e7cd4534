//! A session's way into the plan cache. It keeps to itself what it used lately: on a keyed query, taking turns
//! with other cores at the shared caches would cost as much as finding the rows.

use std::sync::Arc;

use keyway_protocol::frame::Query;
use keyway_protocol::wire::Writer;
use keyway_routing::{Prefix, Statement};

use crate::engine::Engine;
use crate::epoch::Epoch;
use crate::plan::Pool;
use crate::write::Prepared;

/// The few latest entries of a [`crate::cache::Cache`].
pub(crate) struct Recent<V: ?Sized>(Vec<(Box<[u8]>, Arc<V>)>);

impl<V: ?Sized> Default for Recent<V> {
    fn default() -> Self {
        Recent(Vec::new())
    }
}

impl<V: ?Sized> Recent<V> {
    const CAPACITY: usize = 16;

    pub fn get(&mut self, key: &[u8], shared: impl FnOnce() -> Option<Arc<V>>) -> Option<&Arc<V>> {
        let place = self.0.iter().position(|(known, _)| **known == *key).or_else(|| {
            let value = shared()?;
            self.0.truncate(Self::CAPACITY - 1);
            self.0.insert(0, (key.into(), value));
            Some(0)
        })?;
        Some(&self.0[place].1)
    }
}

/// The plans of one session in one epoch.
pub(crate) struct Plans {
    pub epoch: Arc<Epoch>,
    /// Of the session's tablespace.
    pub version: u64,
    /// The plan cache's key. Its first `settings` bytes stand for the session.
    key: Vec<u8>,
    settings: usize,
    shapes: Recent<[bool]>,
    pools: Recent<Pool>,
    /// By their text.
    pub writes: Recent<Prepared>,
}

impl Plans {
    pub fn new(epoch: Arc<Epoch>, version: u64, settings: &[u8]) -> Plans {
        let (shapes, pools, writes) = Default::default();
        Plans { epoch, version, key: settings.into(), settings: settings.len(), shapes, pools, writes }
    }

    /// The statement's entry in the cache, if it has one.
    pub fn pool(&mut self, engine: &Engine, statement: &Statement, query: &Query) -> Option<&Arc<Pool>> {
        let lifted = self.shapes.get(statement.shape(), || engine.shapes.get(statement.shape()))?;
        write_key(&mut self.key, self.settings, statement, query, lifted);
        self.pools.get(&self.key, || self.epoch.plans.get(&self.key).map(Pool::branch))
    }

    /// Whether the statement is small enough to be cached.
    pub fn admits(&mut self, statement: &Statement, query: &Query, lifted: &[bool]) -> bool {
        write_key(&mut self.key, self.settings, statement, query, lifted);
        self.epoch.plans.admits(&self.key)
    }

    /// Enters the statement that was last admitted.
    pub fn insert(&mut self, engine: &Engine, statement: &Statement, lifted: &[bool], pool: &Arc<Pool>) {
        engine.shapes.insert(statement.shape(), &lifted.into());
        self.epoch.plans.insert(&self.key, pool);
    }
}

/// Adds to a session's settings the shape, the types of its lifted values, and the values of the others.
fn write_key(key: &mut Vec<u8>, settings: usize, statement: &Statement, query: &Query, lifted: &[bool]) {
    key.truncate(settings);
    key.u8((matches!(statement.prefix(), Prefix::Key(_)) || !query.key.is_empty()).into());
    key.bytes(statement.shape());
    for (slot, lifted) in statement.slots().iter().zip(lifted) {
        let value = slot.value(&query.parameters);
        if *lifted { key.ty(value.ty()) } else { key.value(value) }
    }
}
