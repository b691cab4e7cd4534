//! Orders inner joins: again and again, the two parts whose join has the fewest rows are joined.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinConstraint, JoinType, NullEquality, Result};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Projection};

use super::sizes;

/// Some of the inputs of a tree of joins, a bit for each.
type Inputs = u32;

/// A tree of inner joins, taken apart.
#[derive(Default)]
struct Tree<'a> {
    inputs: Vec<&'a LogicalPlan>,
    keys: Vec<&'a (Expr, Expr)>,
    filters: Vec<&'a Expr>,
}

struct Part {
    plan: Arc<LogicalPlan>,
    inputs: Inputs,
    rows: f64,
}

/// A plan that is transformed has columns to spare.
pub(super) fn order_joins(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if inner(&plan).is_none() {
        return plan.map_children(order_joins);
    }
    let mut tree = Tree::default();
    tree.add(&plan);
    match tree.ordered().and_then(|joined| {
        let columns = plan.schema().columns().into_iter().map(Expr::Column).collect();
        Projection::try_new(columns, joined).ok()
    }) {
        Some(ordered) => Ok(Transformed::yes(LogicalPlan::Projection(ordered))),
        None => plan.map_children(order_joins),
    }
}

fn inner(plan: &LogicalPlan) -> Option<&Join> {
    let LogicalPlan::Join(join) = plan else { return None };
    let is_plain = join.join_type == JoinType::Inner && join.null_equality == NullEquality::NullEqualsNothing;
    (is_plain && !join.filter.as_ref().is_some_and(Expr::is_volatile)).then_some(join)
}

impl<'a> Tree<'a> {
    fn add(&mut self, plan: &'a LogicalPlan) {
        let below = match plan {
            LogicalPlan::Projection(step) if step.expr.iter().all(|expr| expr.try_as_col().is_some()) => &step.input,
            _ => plan,
        };
        let Some(join) = inner(below) else { return self.inputs.push(plan) };
        self.add(&join.left);
        self.add(&join.right);
        self.keys.extend(&join.on);
        self.filters.extend(join.filter.iter().flat_map(split_conjunction));
    }

    /// `None` where there is no choice, or nothing to go by.
    fn ordered(&self) -> Option<Arc<LogicalPlan>> {
        if !(3..=Inputs::BITS as usize).contains(&self.inputs.len()) {
            return None;
        }
        let rows = self.inputs.iter().map(|input| sizes::rows(input)).collect::<Option<Vec<_>>>()?;
        let (mut keys, mut domains) = (Vec::new(), HashMap::<Inputs, f64>::new());
        for (left, right) in &self.keys {
            let side = |expr| {
                let place = Some(self.read_by(expr)?).filter(|inputs| inputs.is_power_of_two())?.ilog2() as usize;
                Some((1 << place, (self.inputs[place], expr, rows[place])))
            };
            let ((a, first), (b, second)) = (side(left)?, side(right)?);
            // Several keys between two tables seldom say more than the best of them.
            let domain = domains.entry(a | b).or_insert(1.0);
            *domain = domain.max(sizes::domain(first, second));
            keys.extend([(a, left, b, right), (b, right, a, left)]);
        }
        let filters = self.filters.iter().map(|filter| Some((self.read_by(filter)?, *filter)));
        let mut filters = filters.collect::<Option<Vec<_>>>()?;
        let part = |(place, input): (usize, &&LogicalPlan)| {
            Some(Part { plan: order_joins((*input).clone()).ok()?.data.into(), inputs: 1 << place, rows: rows[place] })
        };
        let mut parts = self.inputs.iter().enumerate().map(part).collect::<Option<Vec<_>>>()?;
        while parts.len() > 1 {
            let cost = |a: usize, b: usize| {
                let between =
                    domains.iter().filter(|(ends, _)| [a, b].iter().all(|it| parts[*it].inputs & **ends != 0));
                let domain = between.map(|(_, domain)| *domain).reduce(|a, b| a * b);
                (domain.is_none(), (parts[a].rows * parts[b].rows / domain.unwrap_or(1.0)).max(1.0), a, b)
            };
            let pairs = (0..parts.len()).flat_map(|b| (0..b).map(move |a| (a, b))).map(|(a, b)| cost(a, b));
            let (_, rows, a, b) = pairs.min_by(|x, y| x.0.cmp(&y.0).then(x.1.total_cmp(&y.1)))?;
            let (right, left) = (parts.remove(b), parts.remove(a));
            let (left, right) = if left.rows <= right.rows { (left, right) } else { (right, left) };
            let inputs = left.inputs | right.inputs;
            let on = keys.iter().filter(|(a, _, b, _)| left.inputs & a != 0 && right.inputs & b != 0);
            let on = on.map(|&(_, a, _, b)| (a.clone(), b.clone())).collect();
            let filter = conjunction(filters.extract_if(.., |(read, _)| *read & !inputs == 0).map(|it| it.1.clone()));
            let (kind, nulls) = (JoinType::Inner, NullEquality::NullEqualsNothing);
            let join = Join::try_new(left.plan, right.plan, on, filter, kind, JoinConstraint::On, nulls, false).ok()?;
            parts.push(Part { plan: LogicalPlan::Join(join).into(), inputs, rows });
        }
        parts.pop().map(|part| part.plan)
    }

    /// `None` unless each of its columns is in exactly one input.
    fn read_by(&self, expr: &Expr) -> Option<Inputs> {
        expr.column_refs().into_iter().try_fold(0, |inputs, column| {
            let having = self.inputs.iter().enumerate().filter(|(_, input)| input.schema().has_column(column));
            Some(inputs | Some(having.map(|(place, _)| 1 << place).sum::<Inputs>()).filter(|it| it.is_power_of_two())?)
        })
    }
}
