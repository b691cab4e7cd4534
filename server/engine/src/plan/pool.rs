//! The idle plans of one entry of the plan cache.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Plan;

/// Executions that overlap each have a plan of their own. This many are kept.
const MAX_IDLE: usize = 64;

/// `None` records that statements of this key are planned afresh.
pub(crate) struct Pool(Option<Mutex<Vec<Box<Plan>>>>);

/// A plan in use, which goes back to its pool when dropped.
pub(crate) struct Lease {
    plan: Option<Box<Plan>>,
    pool: Option<Arc<Pool>>,
}

impl Pool {
    pub fn new(reusable: bool) -> Arc<Pool> {
        Arc::new(Pool(reusable.then(Mutex::default)))
    }

    pub fn is_reusable(&self) -> bool {
        self.0.is_some()
    }

    pub fn take(self: &Arc<Self>) -> Option<Lease> {
        let plan = self.0.as_ref()?.lock().pop()?;
        Some(Lease { plan: Some(plan), pool: Some(self.clone()) })
    }

    pub fn adopt(self: &Arc<Self>, plan: Plan) -> Lease {
        Lease { plan: Some(plan.into()), pool: Some(self.clone()) }
    }
}

impl Lease {
    /// Whether the plan may run again, and so must not be left in a used state.
    pub fn is_reused(&self) -> bool {
        self.pool.is_some()
    }
}

impl From<Plan> for Lease {
    fn from(plan: Plan) -> Lease {
        Lease { plan: Some(plan.into()), pool: None }
    }
}

impl Deref for Lease {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        self.plan.as_ref().expect("a lease has its plan until it is dropped")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Plan {
        self.plan.as_mut().expect("a lease has its plan until it is dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(Pool(Some(idle))) = self.pool.as_deref() {
            let mut idle = idle.lock();
            if idle.len() < MAX_IDLE {
                idle.extend(self.plan.take());
            }
        }
    }
}
