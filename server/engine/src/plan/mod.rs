//! A plan that is ready to run: its values, the pool that keeps it, and its operators while they run.

mod constants;
mod pool;
mod running;

use std::sync::Arc;

use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use keyway_dialect::scalar;
use keyway_protocol::Value;
use tokio::runtime::Handle;

pub(crate) use self::constants::Constants;
pub(crate) use self::pool::{Lease, Pool};
pub(crate) use self::running::Running;
use crate::bindings::{Bindings, Restriction};
use crate::heading::Heading;
use crate::shortcut::{Slices, Step};

/// A physical plan, with the values that it runs on. One execution uses it at a time.
pub(crate) struct Plan {
    pub heading: Arc<Heading>,
    pub root: Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
    pub workers: Handle,
    pub bindings: Arc<Bindings>,
    /// Whether it may compute for long without yielding.
    pub may_not_yield: bool,
    /// Whether it may change another database, so that no other plan may follow it.
    pub calls_out: bool,
    /// Whether parts of it run on other nodes.
    pub is_staged: bool,
    pub slices: Option<Slices>,
    /// Only a plan that is reused has them.
    pub steps: Option<Step>,
    /// Whether its operators would read whole tables in which its steps look rows up.
    pub needs_steps: bool,
    pub constants: Constants,
}

impl Plan {
    pub fn only_fetches(&self) -> bool {
        self.slices.as_ref().is_some_and(|slices| slices.scan.goes_by_key_alone()) && !self.constants.need_computing()
    }

    /// Gives the plan its values. False if a constant made from them is an error.
    pub fn bind<'a>(&mut self, values: impl Iterator<Item = &'a Value<'a>>, restriction: Restriction) -> bool {
        self.bindings.set(values.map(scalar), restriction);
        self.constants.evaluate(&self.bindings).is_ok()
    }
}
