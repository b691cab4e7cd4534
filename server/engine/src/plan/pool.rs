//! The idle plans of one entry of the plan cache.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Plan;

/// Executions that overlap each have a plan of their own. This many are kept.
const MAX_IDLE: usize = 64;

pub(crate) struct Pool {
    /// False records that statements of this key are planned afresh.
    reusable: bool,
    #[expect(clippy::vec_box, reason = "a plan is large, and moves at every execution")]
    idle: Mutex<Vec<Box<Plan>>>,
    /// The cache's own pool, if this is a session's branch of it.
    trunk: Option<Arc<Pool>>,
}

/// A plan in use, which goes back to its pool when dropped.
pub(crate) struct Lease {
    plan: Option<Box<Plan>>,
    pool: Option<Arc<Pool>>,
}

impl Pool {
    pub fn new(reusable: bool) -> Arc<Pool> {
        Arc::new(Pool { reusable, idle: Mutex::default(), trunk: None })
    }

    /// A pool for one session, which takes plans from this one and gives them back when it is dropped.
    pub fn branch(self: Arc<Self>) -> Arc<Pool> {
        Arc::new(Pool { reusable: self.reusable, idle: Mutex::default(), trunk: Some(self) })
    }

    pub fn is_reusable(&self) -> bool {
        self.reusable
    }

    pub fn take(self: &Arc<Self>) -> Option<Lease> {
        let plan = self.idle.lock().pop().or_else(|| self.trunk.as_ref()?.idle.lock().pop())?;
        Some(Lease { plan: Some(plan), pool: Some(self.clone()) })
    }

    fn keep(&self, plans: impl IntoIterator<Item = Box<Plan>>) {
        let mut idle = self.idle.lock();
        let room = MAX_IDLE - idle.len();
        idle.extend(plans.into_iter().take(room));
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
        // A plan that was stopped may have a task that still runs.
        if let Some(pool) = &self.pool {
            pool.keep(self.plan.take().filter(|plan| !plan.watch.is_stopped()));
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(trunk) = &self.trunk {
            trunk.keep(self.idle.get_mut().drain(..));
        }
    }
}
