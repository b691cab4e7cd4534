//! Brings the two sides of a join together, moving as little as can be.

use std::sync::Arc;

use datafusion::common::{JoinType, Result};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{
    CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode, SortMergeJoinExec,
};
use datafusion::physical_plan::{ExecutionPlanProperties, PhysicalExpr};

use super::key::{Key, column};
use super::{Place, Placed, Placer, Spread, exchange, with_inputs};
use crate::stages::Operator;
use crate::stages::codec::is_portable;

type Expr = Arc<dyn PhysicalExpr>;

pub(super) struct Join<'a> {
    operator: &'a Operator,
    kind: JoinType,
    on: &'a [(Expr, Expr)],
    projection: Option<&'a [usize]>,
    /// Whether each stream of the right side meets all of the left, rather than the stream with the same hash.
    collects_left: bool,
}

impl<'a> Join<'a> {
    /// `None` for anything but a join that can run in parts.
    pub fn of(operator: &'a Operator) -> Option<Join<'a>> {
        let pairs = Join { operator, kind: JoinType::Inner, on: &[], projection: None, collects_left: true };
        let join = if let Some(join) = operator.downcast_ref::<HashJoinExec>().filter(|join| !join.null_aware) {
            let collects_left = *join.partition_mode() == PartitionMode::CollectLeft;
            Join {
                kind: *join.join_type(),
                on: join.on(),
                projection: join.projection.as_deref(),
                collects_left,
                ..pairs
            }
        } else if let Some(join) = operator.downcast_ref::<SortMergeJoinExec>() {
            Join { kind: join.join_type(), on: join.on(), collects_left: false, ..pairs }
        } else if let Some(join) = operator.downcast_ref::<NestedLoopJoinExec>() {
            Join { kind: *join.join_type(), projection: join.projection().as_deref(), ..pairs }
        } else {
            operator.is::<CrossJoinExec>().then_some(pairs)?
        };
        is_portable(operator).then_some(join)
    }

    pub fn place(&self, placer: &Placer) -> Result<Placed> {
        let inputs = self.operator.children();
        // What collects the left side's streams need not collect its nodes.
        let collector = inputs[0].downcast_ref::<CoalescePartitionsExec>();
        let collector = collector.filter(|_| self.collects_left && inputs[0].fetch().is_none());
        let left = placer.place(collector.map_or(inputs[0], CoalescePartitionsExec::input))?;
        let right = placer.place(inputs[1])?;
        let collected = |left| if collector.is_some() { with_inputs(inputs[0], vec![left]) } else { Ok(left) };
        let (copies_left, copies_right) = self.may_copy();

        let (sides, spread) = match (&left.place, &right.place) {
            (Place::Spread(l), Place::Spread(r)) if self.is_local(l, r) => {
                let shuffled = r.shuffled && (self.collects_left || l.shuffled);
                let spread = Spread { tasks: r.tasks, keys: self.keys(&l.keys, &r.keys), shuffled };
                ([collected(left.rows)?, right.rows], spread)
            }
            (Place::Spread(l), Place::Anywhere)
                if copies_right && self.operator.output_partitioning().partition_count() > 1 =>
            {
                let spread = Spread { tasks: l.tasks, keys: self.keys(&l.keys, &[]), shuffled: false };
                ([collected(left.rows)?, right.rows], spread)
            }
            (Place::Anywhere, Place::Spread(r)) if copies_left => {
                let spread = self.spread_like(r);
                ([collected(left.rows)?, right.rows], spread)
            }
            (_, Place::Spread(r)) if copies_left && self.collects_left => {
                let (from, spread) = (left.tasks(), self.spread_like(r));
                ([exchange::broadcast(left.rows, from, r.tasks)?, right.rows], spread)
            }
            (Place::Spread(_), _) | (_, Place::Spread(_)) if !self.collects_left => {
                let sides = [left, right].map(|side| placer.shuffle(side, placer.shufflers).map(|side| side.rows));
                let [left, right] = sides;
                ([left?, right?], placer.shuffled())
            }
            (_, Place::Spread(_)) if let Some(join) = self.operator.downcast_ref::<HashJoinExec>() => {
                return self.divide(join, [left, right], placer);
            }
            (Place::Spread(l), _) => {
                let left = Placed { rows: exchange::coalesce(left.rows, l.tasks)?, place: Place::Coordinator };
                return Placed::whole(self.operator, vec![left, right]);
            }
            _ => return Placed::whole(self.operator, vec![Placed { rows: collected(left.rows)?, ..left }, right]),
        };
        Ok(Placed { rows: with_inputs(self.operator, sides.into())?, place: Place::Spread(spread) })
    }

    /// Whether every task may have all of the left side, and of the right. Not if that side's rows can be given
    /// without a partner, or once for many, as each task would then give them.
    fn may_copy(&self) -> (bool, bool) {
        match self.kind {
            JoinType::Inner => (true, true),
            JoinType::Right | JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => (true, false),
            JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => (false, true),
            JoinType::Full => (false, false),
        }
    }

    fn equal_columns(&self) -> Vec<(usize, usize)> {
        let sides = self.operator.children();
        self.on.iter().filter_map(|(left, right)| column(left, sides[0]).zip(column(right, sides[1]))).collect()
    }

    fn is_local(&self, left: &Spread, right: &Spread) -> bool {
        let pairs = self.equal_columns();
        left.keys.iter().any(|key| right.keys.iter().any(|other| key.meets(other, &pairs)))
    }

    fn spread_like(&self, right: &Spread) -> Spread {
        Spread { tasks: right.tasks, keys: self.keys(&[], &right.keys), shuffled: right.shuffled && self.collects_left }
    }

    /// A side that is padded with NULLs loses its keys, as those NULLs are on every node.
    fn keys(&self, left: &[Key], right: &[Key]) -> Vec<Key> {
        let width = self.operator.children()[0].schema().fields().len();
        let shifted = right.iter().map(|key| key.shifted(width));
        let keys = match self.kind {
            JoinType::Inner => {
                let pairs = Vec::from_iter(self.equal_columns().into_iter().map(|(left, right)| (left, right + width)));
                left.iter().cloned().chain(shifted).map(|key| key.equating(&pairs)).collect()
            }
            JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark => left.to_vec(),
            JoinType::Right => shifted.collect(),
            JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => right.to_vec(),
            JoinType::Full => Vec::new(),
        };
        keys.iter().filter_map(|key| key.projected(self.projection)).collect()
    }

    /// Shuffles both sides of a join that would have collected a left side which must not be copied. Such a join
    /// promises no order or division of its rows, so the operators above lose nothing.
    fn divide(&self, join: &HashJoinExec, [left, right]: [Placed; 2], placer: &Placer) -> Result<Placed> {
        let (streams, (left_by, right_by)) =
            (right.rows.output_partitioning().partition_count(), self.on.iter().cloned().unzip());
        let shuffle = |side: Placed, by| {
            let from = side.tasks();
            exchange::shuffle_by(side.rows, by, streams, from, placer.shufflers)
        };
        let join = join.builder().with_partition_mode(PartitionMode::Partitioned).reset_state();
        let join = join.with_new_children(vec![shuffle(left, left_by)?, shuffle(right, right_by)?])?;
        Ok(Placed { rows: join.recompute_properties().build_exec()?, place: Place::Spread(placer.shuffled()) })
    }
}
