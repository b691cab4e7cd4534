//! Divides a part of a plan between a source and the node. The source gets only what its connector accepts as
//! having Keyway's meaning, and the rest is done to the rows that it sends.

mod change;
mod group;
mod hidden;
mod pipe;
mod terms;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, JoinType, ScalarValue};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, FetchType, Join, LogicalPlan, Sort, lit};
use keyway_connectors::manifest::{Behaviour, Operation};
use keyway_connectors::select::{Input, JoinKind, Order, Select, Term};
use keyway_protocol::{Column, Result, SqlState, fold};

pub(crate) use self::change::Direct;
pub(super) use self::pipe::Pipe;
use self::terms::{Fetched, Terms, named};
use super::LiveTable;
use super::fit::Fit;
use super::fragment::{Fragment, Mapping};
use super::plan::scans;
use super::source::LiveSource;
use crate::expression::{is_constant, worked_out};

/// Projections that use each other's values could otherwise multiply an expression without end.
const MAX_TERMS: usize = 100_000;

/// What one scan of a plan reads.
#[derive(Clone)]
pub(super) struct Opened {
    pub table: Arc<LiveTable>,
    pub source: Arc<LiveSource>,
    pub fragment: Arc<Fragment>,
}

/// A plan, as a select and what is left to do. The expressions are over fetched values.
struct Divided {
    select: Select,
    /// A row must pass them all.
    filters: Vec<Expr>,
    guards: Vec<Guard>,
    /// One for each column of the plan.
    outputs: Vec<Expr>,
}

/// Holds a source to the keys that it declares.
struct Guard<E = Expr> {
    scan: Opened,
    check: Check<E>,
}

enum Check<E> {
    /// The key's parts. An outer join gives rows without one.
    Key { parts: Vec<E>, may_be_absent: bool },
    /// Whether every row of a group has a declared key.
    Group(E),
}

struct Divider<'a> {
    terms: Terms,
    /// All are of one connection, or there is only one.
    scans: &'a [Opened],
}

/// `None` unless the source takes every join, grouping, sort and limit of the plan. A scan by itself is always taken.
pub(super) fn push(plan: &LogicalPlan, scans: &[Opened]) -> Result<Option<Pipe>> {
    let mut divider = Divider::new(scans);
    match divider.divide(plan, scans) {
        Some(divided) => Pipe::new(divided, divider.terms, scans, plan.schema().inner().clone()),
        None => Ok(None),
    }
}

/// An expression with each column replaced.
fn replace(expr: &Expr, mut value: impl FnMut(&datafusion::common::Column) -> Option<Expr>) -> Option<Expr> {
    let mut terms = 0;
    let replaced = expr.clone().unalias_nested().data.transform_up(|part| {
        let Expr::Column(column) = &part else { return Ok(Transformed::no(part)) };
        let value = value(column).filter(|value| {
            let count = |_: &Expr| {
                terms += 1;
                Ok(terms > MAX_TERMS)
            };
            matches!(value, Expr::Column(_)) || !value.exists(count).unwrap_or(true)
        });
        value.map(Transformed::yes).ok_or_else(|| datafusion::common::plan_datafusion_err!("{column} has no value"))
    });
    replaced.ok().map(|replaced| replaced.data)
}

/// An expression over a plan's columns, as one over fetched values.
fn over(expr: &Expr, columns: &DFSchema, outputs: &[Expr]) -> Option<Expr> {
    replace(expr, |column| Some(outputs[columns.index_of_column(column).ok()?].clone()))
}

impl Divider<'_> {
    fn new(scans: &[Opened]) -> Divider<'_> {
        let mut terms = Terms::default();
        terms.narrows = scans[0].source.connector.manifest().behaviours.contains(&Behaviour::NarrowsValues);
        Divider { terms, scans }
    }

    fn does(&self, operation: Operation) -> bool {
        self.scans.iter().all(|scan| scan.source.does(operation))
    }

    fn divide(&mut self, plan: &LogicalPlan, scans: &[Opened]) -> Option<Divided> {
        if let LogicalPlan::TableScan(scan) = plan {
            let columns =
                scan.projection.clone().unwrap_or_else(|| (0..scan.projected_schema.fields().len()).collect());
            return self.scan(&scans[0], &columns, &scan.filters);
        } else if let LogicalPlan::Join(join) = plan {
            return self.join(join, scans);
        }
        let input = *plan.inputs().first()?;
        let mut divided = self.divide(input, scans)?;
        let over = |expr: &Expr| over(expr, input.schema(), &divided.outputs);
        match plan {
            LogicalPlan::SubqueryAlias(_) => {}
            LogicalPlan::Projection(projection) => {
                divided.outputs = projection.expr.iter().map(over).collect::<Option<_>>()?
            }
            // A database tests conditions in any order, and so might try this one on a hidden row.
            LogicalPlan::Filter(_) if scans.iter().any(|scan| scan.table.guard.is_some()) => return None,
            LogicalPlan::Filter(filter) => {
                let condition = over(&filter.predicate)?;
                self.filter(&mut divided, &condition);
            }
            // What follows changes which rows there are, so no filter may be left for afterwards.
            _ if !divided.filters.iter().all(is_constant) => return None,
            LogicalPlan::Aggregate(aggregate) => self.group(&mut divided, aggregate)?,
            LogicalPlan::Sort(Sort { expr, fetch: Some(rows), .. })
                if self.does(Operation::Order) && self.does(Operation::Limit) =>
            {
                let keys = expr.iter().map(|key| Some((over(&key.expr)?, key))).collect::<Option<Vec<_>>>()?;
                for (value, key) in keys.into_iter().filter(|(value, _)| !is_constant(value)) {
                    let term = self.terms.value(&value)?.0;
                    divided.select.order.push(Order { term, descending: !key.asc, nulls_first: key.nulls_first });
                }
                divided.select.limit = Some(*rows as u64);
            }
            LogicalPlan::Limit(limit) if self.does(Operation::Limit) => {
                let Ok(FetchType::Literal(Some(rows))) = limit.get_fetch_type() else { return None };
                divided.select.limit = Some(rows as u64);
            }
            _ => return None,
        }
        Some(divided)
    }

    fn scan(&mut self, scan: &Opened, columns: &[usize], filters: &[Expr]) -> Option<Divided> {
        self.read(scan, columns, filters, !filters.is_empty() && scan.sends_hidden_rows())
    }

    /// With `meets_hidden`, values are held to their declared columns only after the policy's filters, which come first.
    fn read(&mut self, scan: &Opened, columns: &[usize], filters: &[Expr], meets_hidden: bool) -> Option<Divided> {
        let (shape, fragment) = (&scan.table.shape, &scan.fragment);
        let own = &fragment.table.description.columns;
        self.terms.begin_table();
        let mut fetch = |place: usize, column: &Column| {
            let unreadable = (!own[place].readable).then(|| own[place].native.clone());
            self.terms.fetch(Fetched {
                term: Term::Column(place),
                own: own[place].column.ty,
                column: column.clone(),
                unreadable,
            })
        };
        let mut value = |place: usize, is_output: bool| match &fragment.mapping[place] {
            Mapping::Column(from) if meets_hidden => {
                let declared = &shape.columns[place];
                let (roomy, plain) =
                    (scan.roomy(own[*from].column.ty, declared), Column::new(&declared.name, declared.ty));
                Some(Fit::expr(
                    fetch(*from, &roomy),
                    roomy.ty,
                    if is_output { declared } else { &plain },
                    scan.source.name(),
                ))
            }
            Mapping::Column(from) => Some(fetch(*from, &shape.columns[place])),
            Mapping::Constant(value) => Some(lit(value.clone())),
            Mapping::Expression(expr) => replace(expr, |column| {
                let from = own.iter().position(|own| fold(&own.column.name) == column.name)?;
                Some(fetch(from, &Column { nullable: true, width: None, ..own[from].column.clone() }))
            }),
        };
        let outputs = columns.iter().map(|place| value(*place, true)).collect::<Option<_>>()?;
        let mut mapped = |expr: &Expr| replace(expr, |column| value(shape.schema.index_of(&column.name).ok()?, false));
        let conditions = filters.iter().map(&mut mapped).collect::<Option<Vec<_>>>()?;
        let mut guards = Vec::new();
        if scan.source.holding.is_some() {
            let parts = scan.table.key.iter().map(mapped).collect::<Option<_>>()?;
            guards.push(Guard { scan: scan.clone(), check: Check::Key { parts, may_be_absent: false } });
        }
        let select = Select::of(Input::Table(fragment.table.clone()), Vec::new());
        let mut divided = Divided { select, filters: Vec::new(), guards, outputs };
        for (filter, condition) in filters.iter().zip(conditions) {
            match meets_hidden && !scan.may_be_sent(filter) {
                true => divided.filters.push(condition),
                false => self.filter(&mut divided, &condition),
            }
        }
        Some(divided)
    }

    fn filter(&mut self, divided: &mut Divided, condition: &Expr) {
        let (takes_filters, takes_hints) = (self.does(Operation::Filter), self.scans[0].source.definition.pushdown);
        for condition in split_conjunction(condition) {
            let offer = |terms: &mut Terms| {
                divided.select.filters.push(terms.condition(condition)?);
                let accepted = self.scans[0].fragment.prepare(&divided.select);
                accepted.or_else(|| divided.select.filters.pop().and(None))
            };
            if is_constant(condition) {
                divided.filters.push(condition.clone());
            } else if !takes_filters || self.terms.attempt(offer).is_none() {
                divided.select.hints.extend(takes_hints.then(|| self.terms.hint(condition)).flatten());
                divided.filters.push(condition.clone());
            }
        }
    }

    fn join(&mut self, join: &Join, opened: &[Opened]) -> Option<Divided> {
        let (left, right) = opened.split_at(scans(&join.left).len());
        let mut sides = [(&join.left, left), (&join.right, right)];
        let swapped = join.join_type == JoinType::Right;
        if swapped {
            sides.reverse();
        }
        let mut kept = self.does(Operation::Join).then(|| self.divide(sides[0].0, sides[0].1))??;
        let fetched = self.terms.fetched.len();
        let mut other = self.divide(sides[1].0, sides[1].1)?;
        let width = kept.select.from.width();
        let terms = self.terms.fetched[fetched..].iter_mut().map(|fetched| &mut fetched.term);
        terms.chain(&mut other.select.filters).chain(&mut other.select.hints).for_each(|term| term.shift(width));
        let mut outputs = [std::mem::take(&mut kept.outputs), std::mem::take(&mut other.outputs)];
        let mut on = Vec::new();
        let kind = match join.join_type {
            JoinType::Inner => JoinKind::Inner,
            // Where a row has no partner, only a fetched value is NULL.
            _ if other.filters.is_empty() && outputs[1].iter().all(|output| matches!(output, Expr::Column(_))) => {
                on.append(&mut other.select.filters);
                self.terms.fetched[fetched..].iter_mut().for_each(|fetched| fetched.column.nullable = true);
                for guard in &mut other.guards {
                    let Check::Key { may_be_absent, .. } = &mut guard.check else { return None };
                    *may_be_absent = true;
                }
                JoinKind::Left
            }
            _ => return None,
        };
        if swapped {
            outputs.reverse();
        }
        let mut conditions = Vec::new();
        for (left, right) in &join.on {
            conditions.push(over(left, join.left.schema(), &outputs[0])?.eq(over(
                right,
                join.right.schema(),
                &outputs[1],
            )?));
        }
        let outputs = outputs.concat();
        conditions
            .extend(join.filter.iter().map(|filter| over(filter, &join.schema, &outputs)).collect::<Option<Vec<_>>>()?);
        for condition in conditions {
            // Constants of the two sides, such as their keys, which paired the sources.
            if !is_constant(&condition)
                || condition.exists(|part| Ok(matches!(part, Expr::ScalarFunction(_)))).ok()?
                || !is_true(&condition)
            {
                on.push(self.terms.condition(&condition)?);
            }
        }
        let from = Input::Join { kind, left: kept.select.from.into(), right: other.select.from.into(), on };
        let (filters, hints) =
            ([kept.select.filters, other.select.filters].concat(), [kept.select.hints, other.select.hints].concat());
        let select = Select { filters, hints, ..Select::of(from, Vec::new()) };
        kept.guards.extend(other.guards);
        let filters = [kept.filters, other.filters].concat();
        Some(Divided { select, filters, guards: kept.guards, outputs })
    }
}

fn is_true(constant: &Expr) -> bool {
    matches!(worked_out(constant), Ok(ScalarValue::Boolean(Some(true))))
}

impl Divided {
    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.outputs.iter().chain(&self.filters).chain(self.guards.iter().flat_map(|guard| guard.check.exprs()))
    }

    /// Has the select give the fetched values that are needed, and gives their places.
    fn finish(&mut self, terms: &Terms, source: &LiveSource) -> Result<Vec<usize>> {
        let needed = named(self.exprs());
        for Fetched { term, column, unreadable, .. } in needed.iter().map(|place| &terms.fetched[*place]) {
            if let Some(native) = unreadable {
                let advice = "leave it out, or convert it in the source's `query`";
                let message = format!("column {:?} is of type {native}, which cannot be read; {advice}", column.name);
                return Err(source.blame(SqlState::NOT_SUPPORTED.error(message)));
            }
            self.select.outputs.push((term.clone(), column.clone()));
        }
        Ok(needed)
    }
}

impl<E> Check<E> {
    fn exprs(&self) -> &[E] {
        match self {
            Check::Key { parts, .. } => parts,
            Check::Group(all_inside) => std::slice::from_ref(all_inside),
        }
    }
}
