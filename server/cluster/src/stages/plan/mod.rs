//! Cuts a plan for one node into stages.
//!
//! Every task of a stage runs the operators that DataFusion planned, on its share of the rows. Rows cross between
//! nodes only below an operator that needs some of them together, and only if they are not together already.

mod exchange;
mod join;
mod key;
mod team;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, Volatility};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use datafusion::physical_plan::{ChildrenPropertiesMode, Distribution, ReplaceChildrenOptions};
use datafusion_distributed::{NetworkBoundaryExt, Stage};
use keyway_dialect::external;
use keyway_engine::ScanExec;
use uuid::Uuid;

use self::join::Join;
use self::key::{Key, column};
pub(super) use self::team::Team;
use super::Operator;
use super::codec::{calls, is_portable};

/// A shuffle has a stream between every two of its tasks, so it goes to few nodes unless it has many rows.
const FEW_SHUFFLERS: usize = 4;
const ROWS_PER_SHUFFLER: usize = 1_000_000;

/// The plan with the library's operators at the edges of its stages.
pub(super) fn cut(root: &Operator, team: &Team) -> Result<Operator> {
    let shufflers = (team.rows / ROWS_PER_SHUFFLER).max(FEW_SHUFFLERS).min(team.nodes.len());
    let placed = Placer { team, shufflers }.place(root)?;
    let root = match placed.place {
        Place::Spread(spread) => exchange::coalesce(placed.rows, spread.tasks)?,
        _ => exchange::one_stream(placed.rows),
    };
    let (query_id, mut stages) = (Uuid::new_v4(), 1..);
    let numbered = root.transform_up(|operator| {
        let Some(boundary) = operator.as_network_boundary() else { return Ok(Transformed::no(operator)) };
        let mut stage = boundary.input_stage().clone();
        if let (Stage::Local(stage), Some(number)) = (&mut stage, stages.next()) {
            (stage.query_id, stage.num) = (query_id, number);
        }
        Ok(Transformed::yes(boundary.with_input_stage(stage)? as Operator))
    });
    SanityCheckPlan::new().optimize(numbered?.data, &Default::default())
}

fn with_inputs(operator: &Operator, inputs: Vec<Operator>) -> Result<Operator> {
    operator.clone().replace_children(inputs, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute))
}

struct Placed {
    rows: Operator,
    place: Place,
}

/// Where an operator's rows are.
enum Place {
    Coordinator,
    /// Every node can compute all of them, and gets the same. They are of tables without a key.
    Anywhere,
    /// Each is in one task. They always come in several streams, so DataFusion has planned for their being apart.
    Spread(Spread),
}

struct Spread {
    /// They run on the first nodes of the team.
    tasks: usize,
    keys: Vec<Key>,
    /// Whether the hash that divides the streams also divides the tasks.
    shuffled: bool,
}

impl Placed {
    fn tasks(&self) -> usize {
        if let Place::Spread(spread) = &self.place { spread.tasks } else { 1 }
    }

    /// An operator that runs once, on all rows of its inputs.
    fn whole(operator: &Operator, inputs: Vec<Placed>) -> Result<Placed> {
        let anywhere = inputs.iter().all(|input| matches!(input.place, Place::Anywhere)) && is_repeatable(operator);
        let gather = |input: Placed| match input.place {
            Place::Spread(spread) => exchange::gather(input.rows, spread.tasks),
            _ => Ok(input.rows),
        };
        let rows = with_inputs(operator, inputs.into_iter().map(gather).collect::<Result<_>>()?)?;
        Ok(Placed { rows, place: if anywhere { Place::Anywhere } else { Place::Coordinator } })
    }
}

/// Whether an operator gives the same rows on every node, in whatever order its input comes.
fn is_repeatable(operator: &Operator) -> bool {
    is_portable(operator)
        && operator.fetch().is_none()
        && !operator.is::<GlobalLimitExec>()
        && !operator.is::<AggregateExec>()
        && !operator.name().ends_with("WindowAggExec")
        && !calls(operator, |function| function.signature().volatility == Volatility::Volatile)
}

struct Placer<'a> {
    team: &'a Team,
    /// How many tasks a shuffle goes to.
    shufflers: usize,
}

impl Placer<'_> {
    fn place(&self, operator: &Operator) -> Result<Placed> {
        if let Some(scan) = operator.downcast_ref() {
            return self.scan(operator, scan);
        } else if operator.children().is_empty() || is_opaque(operator) {
            return Ok(Placed { rows: operator.clone(), place: Place::Coordinator });
        } else if let Some(join) = Join::of(operator) {
            return join.place(self);
        }
        let mut inputs = operator.children().into_iter().map(|input| self.place(input)).collect::<Result<Vec<_>>>()?;
        if inputs.iter().all(|input| input.tasks() == 1) || !is_portable(operator) {
            Placed::whole(operator, inputs)
        } else if operator.is::<UnionExec>() || operator.is::<InterleaveExec>() {
            self.unite(operator, inputs)
        } else if inputs.len() == 1 {
            self.follow(operator, inputs.remove(0))
        } else {
            Placed::whole(operator, inputs)
        }
    }

    fn scan(&self, operator: &Operator, scan: &ScanExec) -> Result<Placed> {
        if let Some(readers) = self.team.readers(scan) {
            let keys = Vec::from_iter(Key::of(scan, readers));
            let spread = Spread { tasks: self.team.nodes.len(), keys, shuffled: false };
            let rows = Arc::new(scan.shared_among(readers, &self.team.nodes[0]).map_err(external)?);
            return Ok(Placed { rows, place: Place::Spread(spread) });
        }
        let anywhere = scan.table().key.is_empty() && !scan.spec().filters.iter().any(Expr::is_volatile);
        Ok(Placed { rows: operator.clone(), place: if anywhere { Place::Anywhere } else { Place::Coordinator } })
    }

    /// An operator whose one input is spread.
    fn follow(&self, operator: &Operator, mut input: Placed) -> Result<Placed> {
        if operator.is::<CoalescePartitionsExec>() || operator.is::<SortPreservingMergeExec>() {
            let from = input.tasks();
            return Ok(Placed { rows: exchange::merge(operator, input.rows, from)?, place: Place::Coordinator });
        }
        match (operator.input_distribution_requirements().child_distribution(0), &input.place) {
            (Some(Distribution::UnspecifiedDistribution), _) => {}
            (Some(Distribution::KeyPartitioned(by)), Place::Spread(spread)) => {
                let columns = Vec::from_iter(by.iter().filter_map(|expr| column(expr, &input.rows)));
                if !spread.keys.iter().any(|key| key.is_among(&columns)) {
                    input = self.shuffle(input, self.shufflers)?;
                }
            }
            _ => return Placed::whole(operator, vec![input]),
        }
        if let Place::Spread(spread) = &mut input.place {
            spread.keys = spread.keys.iter().filter_map(|key| key.above(operator)).collect();
            spread.shuffled &= !operator.is::<RepartitionExec>();
        }
        Ok(Placed { rows: with_inputs(operator, vec![input.rows])?, ..input })
    }

    /// Inputs that are whole, or in fewer tasks than the others, are dealt out among those.
    fn unite(&self, union: &Operator, inputs: Vec<Placed>) -> Result<Placed> {
        let tasks = inputs.iter().map(Placed::tasks).max().unwrap_or(1);
        let (mut rows, mut keys, mut shuffled) = (Vec::new(), None::<Vec<Key>>, true);
        for input in inputs {
            let input = if input.tasks() == tasks { input } else { self.shuffle(input, tasks)? };
            if let Place::Spread(spread) = input.place {
                let shared = |keys: &[Key]| {
                    keys.iter().filter_map(|key| spread.keys.iter().find_map(|other| key.shared(other))).collect()
                };
                keys = Some(keys.as_deref().map_or_else(|| spread.keys.clone(), shared));
                shuffled &= spread.shuffled;
            }
            rows.push(input.rows);
        }
        let spread = Spread { tasks, keys: keys.unwrap_or_default(), shuffled };
        Ok(Placed { rows: with_inputs(union, rows)?, place: Place::Spread(spread) })
    }

    fn shuffle(&self, input: Placed, tasks: usize) -> Result<Placed> {
        if matches!(&input.place, Place::Spread(spread) if spread.shuffled && spread.tasks == tasks) {
            return Ok(input);
        }
        let (from, spread) = (input.tasks(), Spread { tasks, keys: Vec::new(), shuffled: tasks == self.shufflers });
        Ok(Placed { rows: exchange::shuffle(input.rows, from, tasks)?, place: Place::Spread(spread) })
    }

    fn shuffled(&self) -> Spread {
        Spread { tasks: self.shufflers, keys: Vec::new(), shuffled: true }
    }
}

/// A recursive query runs its operators again and again, which a stage cannot. Its scans fetch what they need.
fn is_opaque(operator: &Operator) -> bool {
    operator.is::<RecursiveQueryExec>()
}
