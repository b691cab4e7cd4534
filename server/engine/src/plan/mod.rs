//! A plan that is ready to run: its values, the pool that keeps it, and its operators while they run.

mod constants;
mod pool;
mod running;

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use keyway_dialect::{Watch, scalar};
use keyway_protocol::Value;
use tokio::runtime::Handle;

pub(crate) use self::constants::Constants;
pub(crate) use self::pool::{Lease, Pool};
pub(crate) use self::running::Running;
use crate::bindings::{Bindings, Restriction};
use crate::heading::Heading;
use crate::shortcut::{Slices, Step};

/// How long costly steps may keep their session's thread, and its priority.
const COSTLY_STEPS: Duration = Duration::from_millis(5);

/// A physical plan, with the values that it runs on. One execution uses it at a time.
pub(crate) struct Plan {
    pub heading: Arc<Heading>,
    pub root: Arc<dyn ExecutionPlan>,
    pub context: Arc<TaskContext>,
    pub workers: Handle,
    pub bindings: Arc<Bindings>,
    /// Stopping it ends this execution, and with it the plan's use.
    pub watch: Arc<Watch>,
    /// Whether a row may take far longer than to read it.
    pub is_costly: bool,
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

    /// Gives the plan its values. False if a constant made from them is an error, or is large.
    pub fn bind<'a>(&mut self, values: impl Iterator<Item = &'a Value<'a>>, restriction: Restriction) -> bool {
        self.bindings.set(values.map(scalar), restriction);
        // An idle plan is not to keep what it could not use.
        let forget = |_| self.bindings.set(std::iter::empty(), Restriction::None);
        self.constants.evaluate(&self.bindings).map_err(forget).is_ok()
    }

    /// Whether starting it may be more than a lookup's work.
    #[inline]
    pub fn has_costly_steps(&self) -> bool {
        self.is_costly && self.steps.is_some() && !self.only_fetches()
    }

    /// All its rows, if its steps can give them. Those compute every row, where operators may stop at a limit, so an
    /// error is left for the operators to raise. So is work that takes long.
    #[inline]
    pub fn run_steps(&self) -> Option<RecordBatch> {
        let steps = self.steps.as_ref()?;
        if self.is_costly { self.watch.within(COSTLY_STEPS, || steps.run()) } else { steps.run() }.ok()?
    }
}
