//! A plan's present execution: its values, its prefix and its transaction, and what it has read or missed.

mod restriction;
mod secrecy;
mod value;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use datafusion::common::{Result, ScalarValue};
use keyway_connectors::inbox::Span;
use keyway_protocol::{Error, SqlState};
use parking_lot::Mutex;

pub use self::restriction::Restriction;
pub(crate) use self::secrecy::{Secrecy, withhold};
pub(crate) use self::value::BoundValue;
use crate::activity::Tag;
use crate::partial::{self, Gap, Partial};
use crate::transaction::Transaction;

pub(crate) struct Bindings {
    bound: Mutex<Bound>,
    partial: Option<Partial>,
    /// The messages that it reads. Such a plan is not reused.
    pub window: OnceLock<Span>,
}

struct Bound {
    values: Vec<ScalarValue>,
    restriction: Restriction,
    /// Those of keyed tables that have been read.
    partitions: Vec<u32>,
    gaps: Vec<Gap>,
    transaction: Weak<Transaction>,
    tag: Option<Tag>,
    /// Of the plan, and so of every execution.
    secrecy: Secrecy,
}

impl Bindings {
    pub fn new(restriction: Restriction) -> Arc<Bindings> {
        Bindings::lenient(restriction, None)
    }

    pub fn lenient(restriction: Restriction, partial: Option<Partial>) -> Arc<Bindings> {
        let bound = Bound {
            values: Vec::new(),
            restriction,
            partitions: Vec::new(),
            gaps: Vec::new(),
            transaction: Weak::new(),
            tag: None,
            secrecy: Secrecy::default(),
        };
        Arc::new(Bindings { bound: bound.into(), partial, window: OnceLock::new() })
    }

    /// Has this execution see a transaction's changes.
    pub fn join(&self, transaction: &Weak<Transaction>) {
        self.bound.lock().transaction = transaction.clone();
    }

    pub fn transaction(&self) -> Option<Arc<Transaction>> {
        self.bound.lock().transaction.upgrade()
    }

    pub fn is_partial(&self) -> bool {
        self.partial.is_some()
    }

    /// How long a partial result waits for a source or a node to send something.
    pub fn deadline(&self) -> Option<Duration> {
        self.partial.as_ref()?.deadline
    }

    /// For a partial result, bounds a wait.
    pub async fn in_time<T>(
        &self,
        wait: impl Future<Output = keyway_protocol::Result<T>>,
    ) -> keyway_protocol::Result<T> {
        let Some(deadline) = self.deadline() else { return wait.await };
        let late = || SqlState::TIMEOUT.error(format!("it sent nothing for {deadline:?}"));
        tokio::time::timeout(deadline, wait).await.unwrap_or_else(|_| Err(late()))
    }

    /// Lets the result go without `what`, if it may be partial. Otherwise the failure stands.
    pub fn tolerate(&self, what: &str, failure: Error) -> keyway_protocol::Result<()> {
        let Some(partial) = self.partial.as_ref().filter(|_| Partial::excuses(&failure)) else { return Err(failure) };
        let gaps = &mut self.bound.lock().gaps;
        if gaps.iter().all(|gap| gap.what != what) {
            gaps.push(partial.record(what, failure));
        }
        Ok(())
    }

    /// Lists what the result lacks.
    pub fn take_warning(&self) -> Option<Error> {
        self.partial.as_ref().and_then(|_| partial::warning(&self.take_gaps()))
    }

    pub fn take_gaps(&self) -> Vec<Gap> {
        std::mem::take(&mut self.bound.lock().gaps)
    }

    /// Begins an execution.
    pub fn set(&self, values: impl Iterator<Item = ScalarValue>, restriction: Restriction) {
        let bound = &mut *self.bound.lock();
        bound.values.clear();
        bound.values.extend(values);
        bound.restriction = restriction;
        bound.partitions.clear();
        bound.gaps.clear();
        bound.transaction = Weak::new();
        bound.tag = None;
    }

    /// Of this execution. It is made when it is first needed.
    pub fn tag(&self, make: impl FnOnce() -> Tag) -> Tag {
        self.bound.lock().tag.get_or_insert_with(make).clone()
    }

    pub fn push(&self, value: ScalarValue) {
        self.bound.lock().values.push(value);
    }

    /// Replaces the values from a place on.
    pub fn set_from(&self, first: usize, mut values: impl Iterator<Item = Result<ScalarValue>>) -> Result<()> {
        let bound = &mut self.bound.lock().values;
        bound.truncate(first);
        values.try_for_each(|value| value.map(|value| bound.push(value)))
    }

    pub fn value(&self, index: usize) -> Option<ScalarValue> {
        self.bound.lock().values.get(index).cloned()
    }

    pub fn with<R>(&self, read: impl FnOnce(&[ScalarValue], &Restriction) -> R) -> R {
        let bound = self.bound.lock();
        read(&bound.values, &bound.restriction)
    }

    pub fn note_read(&self, partition: u32) {
        let partitions = &mut self.bound.lock().partitions;
        if let Err(place) = partitions.binary_search(&partition) {
            partitions.insert(place, partition);
        }
    }

    pub fn partitions_read(&self) -> Vec<u32> {
        let bound = self.bound.lock();
        if bound.secrecy.route { Vec::new() } else { bound.partitions.clone() }
    }

    /// Notes that the plan reads a table under a policy.
    pub fn keep_secret(&self, secrecy: Secrecy) {
        let bound = &mut *self.bound.lock();
        bound.secrecy = bound.secrecy.with(secrecy);
    }

    pub fn secrecy(&self) -> Secrecy {
        self.bound.lock().secrecy
    }
}
