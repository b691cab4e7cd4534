//! Finds the parts of a plan that can be computed for each source, or each set of sources that lie together, by itself.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, JoinType, NullEquality};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Join, LogicalPlan, Operator, TableScan};
use keyway_catalog::manifest::KeyPart;
use keyway_connectors::manifest::Operation;

use crate::bindings::{Restriction, Secrecy};
use crate::live::prune::LiveScan;
use crate::live::source::LiveSource;
use crate::live::{Execution, LiveTable};
use crate::planner::unwatched;
use crate::scan::SMALL_TABLE;

/// The size of a table that gave no guess.
const UNKNOWN_ROWS: u64 = 1_000_000;
/// Pairing the sources of two tables takes the product of their numbers.
const MAX_PAIRS: usize = 20_000;

/// A column of one of a plan's scans: the scan's place among them, and the column's in its table.
pub(in crate::live) type Origin = (usize, usize);

/// A plan whose rows are those that it gives for each of its units.
#[derive(Clone)]
pub(in crate::live) struct Lifted {
    pub plan: LogicalPlan,
    /// Of each scan, with whether the plan has no rows if the scan has none.
    pub tables: Vec<(Arc<LiveTable>, bool)>,
    /// Each has a source for every scan.
    pub units: Vec<Vec<usize>>,
    /// For each of the plan's columns that is a table's, and may be filtered there.
    pub origins: Vec<Option<Origin>>,
    /// Only the order of such guesses matters: it picks the side of a join that is held in memory.
    pub rows: u64,
    /// Whether it reads a few keys.
    pub is_lookup: bool,
    /// Whether it is likely to give few rows, keys or no keys.
    pub is_small: bool,
}

fn origin(expr: &Expr, columns: &DFSchema, origins: &[Option<Origin>]) -> Option<Origin> {
    match expr {
        Expr::Alias(alias) => origin(&alias.expr, columns, origins),
        // A widened integer is equal to the same values.
        Expr::Cast(cast) if cast.field.data_type().is_integer() && cast.expr.get_type(columns).ok()?.is_integer() => {
            origin(&cast.expr, columns, origins)
        }
        Expr::Column(column) => origins[columns.index_of_column(column).ok()?],
        _ => None,
    }
}

impl Lifted {
    pub fn of(plan: &LogicalPlan, execution: &Execution) -> Option<Lifted> {
        let below = |input: &LogicalPlan| Some(Lifted { plan: plan.clone(), ..Lifted::of(input, execution)? });
        match plan {
            LogicalPlan::TableScan(scan) => Lifted::scan(scan, execution),
            LogicalPlan::SubqueryAlias(alias) => below(&alias.input),
            // A value that is drawn once may be used twice.
            LogicalPlan::Projection(projection) if !projection.expr.iter().any(Expr::is_volatile) => {
                let lifted = below(&projection.input)?;
                let origins =
                    projection.expr.iter().map(|expr| origin(expr, projection.input.schema(), &lifted.origins));
                Some(Lifted { origins: origins.collect(), ..lifted })
            }
            LogicalPlan::Filter(filter) if !filter.predicate.is_volatile() => below(&filter.input),
            LogicalPlan::Join(join) if !execution.is_frugal => Lifted::join(join, execution),
            _ => None,
        }
    }

    fn scan(scan: &TableScan, execution: &Execution) -> Option<Lifted> {
        let table = LiveTable::of(scan)?;
        // Its errors are withheld where it is read.
        let secrecy = table.guard.iter().map(|guard| Secrecy { errors: false, ..guard.secrecy(false) });
        secrecy.for_each(|secrecy| execution.bindings.keep_secret(secrecy));
        let has_prefix = execution.bindings.with(|_, restriction| matches!(restriction, Restriction::Key(_)));
        let is_lookup = has_prefix && !table.key.is_empty() || LiveScan::is_lookup(&table, &scan.filters);
        let names_values =
            |filter: &Expr| matches!(filter, Expr::InList(_) | Expr::BinaryExpr(BinaryExpr { op: Operator::Eq, .. }));
        let all = table.rows.unwrap_or(UNKNOWN_ROWS);
        let rows = match &*scan.filters {
            _ if is_lookup => all.isqrt().isqrt(),
            [] => all,
            filters => all.div_ceil(if filters.iter().any(names_values) { 50 } else { 5 }),
        };
        let columns = scan.projection.clone().unwrap_or_else(|| (0..scan.projected_schema.fields().len()).collect());
        Some(Lifted {
            plan: LogicalPlan::TableScan(scan.clone()),
            units: table.here.iter().map(|source| vec![*source]).collect(),
            origins: columns.into_iter().map(|column| Some((0, column))).collect(),
            is_small: is_lookup || all <= SMALL_TABLE || scan.filters.iter().any(names_values),
            tables: vec![(table, true)],
            rows,
            is_lookup,
        })
    }

    pub fn sources<'a>(&'a self, unit: &'a [usize]) -> impl Iterator<Item = &'a Arc<LiveSource>> {
        self.tables.iter().zip(unit).map(|((table, _), source)| &table.sources[*source])
    }

    /// Whether any of its sources could be spared rows by this operation.
    pub fn gains_by(&self, operation: Operation) -> bool {
        self.is_spread() || self.units.iter().any(|unit| self.sources(unit).all(|source| source.does(operation)))
    }

    /// Whether other nodes have parts of it. Then it has one scan.
    fn is_spread(&self) -> bool {
        !self.tables[0].0.elsewhere.is_empty()
    }

    /// Every pair of units that may have rows to join must be of one connection.
    fn join(join: &Join, execution: &Execution) -> Option<Lifted> {
        let is_plain = matches!(join.join_type, JoinType::Inner | JoinType::Left | JoinType::Right)
            && join.null_equality == NullEquality::NullEqualsNothing
            && !join.on.is_empty()
            && join.filter.as_ref().is_none_or(|filter| !unwatched(filter).is_volatile());
        let left = is_plain.then(|| Lifted::of(&join.left, execution))??;
        let right =
            Lifted::of(&join.right, execution).filter(|right| left.units.len() * right.units.len() <= MAX_PAIRS)?;
        let is_guarded = left.tables.iter().chain(&right.tables).any(|(table, _)| table.guard.is_some());
        (!left.is_spread() && !right.is_spread() && !is_guarded).then_some(())?;
        let equated = Vec::from_iter(join.on.iter().filter_map(|(first, second)| {
            origin(first, join.left.schema(), &left.origins).zip(origin(second, join.right.schema(), &right.origins))
        }));
        let scans = (0..left.tables.len()).flat_map(|first| (0..right.tables.len()).map(move |second| (first, second)));
        let keyed = Vec::from_iter(scans.filter(|(first, second)| {
            let is_equated = |a, b| equated.contains(&((*first, a), (*second, b)));
            have_equal_keys(&left.tables[*first].0, &right.tables[*second].0, is_equated)
        }));
        let are_apart = |first: &[usize], second: &[usize]| {
            let pair =
                |a: usize, b: usize| (&left.tables[a].0.sources[first[a]], &right.tables[b].0.sources[second[b]]);
            let by_constant = |((a, a_column), (b, b_column)): &(Origin, Origin)| {
                let (a, b) = pair(*a, *b);
                let both = a.constants[*a_column].as_ref().zip(b.constants[*b_column].as_ref());
                both.is_some_and(|(a, b)| a.data_type() == b.data_type() && !a.data_type().is_floating() && a != b)
            };
            let by_key = |(a, b): &(usize, usize)| {
                let (a, b) = pair(*a, *b);
                a.holding.as_ref().zip(b.holding.as_ref()).is_some_and(|(a, b)| a.is_apart(b))
            };
            equated.iter().any(by_constant) || keyed.iter().any(by_key)
        };
        let pairs = left.units.iter().flat_map(|first| right.units.iter().map(move |second| (first, second)));
        let pairs = Vec::from_iter(pairs.filter(|(first, second)| !are_apart(first, second)));
        let lie_together = |(first, second): &(&Vec<usize>, &Vec<usize>)| {
            let sources = Vec::from_iter(left.sources(first).chain(right.sources(second)));
            let place = |source: &LiveSource| (source.definition.connection.clone(), source.definition.node.clone());
            sources.iter().all(|source| source.does(Operation::Join) && place(source) == place(sources[0]))
        };
        // A row that is kept without a partner must be looked at once.
        let is_paired_once = match join.join_type {
            JoinType::Left => left.units.iter().all(|unit| pairs.iter().filter(|pair| pair.0 == unit).count() == 1),
            JoinType::Right => right.units.iter().all(|unit| pairs.iter().filter(|pair| pair.1 == unit).count() == 1),
            _ => pairs.len() <= left.units.len().max(right.units.len()),
        };
        (is_paired_once && pairs.iter().all(lie_together)).then_some(())?;

        let tables = |side: &Lifted, optional: JoinType| {
            Vec::from_iter(
                side.tables.iter().map(|(table, needed)| (table.clone(), *needed && join.join_type != optional)),
            )
        };
        let later = right.origins.iter().map(|origin| origin.map(|(scan, column)| (scan + left.tables.len(), column)));
        Some(Lifted {
            plan: LogicalPlan::Join(join.clone()),
            tables: [tables(&left, JoinType::Right), tables(&right, JoinType::Left)].concat(),
            units: pairs.iter().map(|(first, second)| [&first[..], second].concat()).collect(),
            origins: left.origins.iter().copied().chain(later).collect(),
            rows: left.rows.max(right.rows),
            is_lookup: left.is_lookup && right.is_lookup,
            is_small: left.is_lookup || right.is_lookup || left.is_small && right.is_small,
        })
    }
}

/// Whether two rows have the same key if they are equal in the pairs of columns that `is_equated` accepts.
fn have_equal_keys(first: &LiveTable, second: &LiveTable, is_equated: impl Fn(usize, usize) -> bool) -> bool {
    let (a, b) = (&first.shape, &second.shape);
    let same = |place: usize| match (&a.key[place], &b.key[place]) {
        (KeyPart::Column(one), KeyPart::Column(other)) => {
            let types = (a.key_types[place], b.key_types[place]);
            is_equated(*one, *other) && (types.0 == types.1 || types.0.is_integer() && types.1.is_integer())
        }
        _ => {
            let differs = |part: &Expr| {
                let places = part
                    .try_as_col()
                    .and_then(|it| a.schema.index_of(&it.name).ok().zip(b.schema.index_of(&it.name).ok()));
                let is_alike = |(one, other): (usize, usize)| {
                    is_equated(one, other) && a.columns[one].ty == b.columns[other].ty && !a.columns[one].ty.is_float()
                };
                Ok(places.is_some_and(|places| !is_alike(places)))
            };
            first.key[place] == second.key[place] && !first.key[place].exists(differs).unwrap_or(true)
        }
    };
    !a.key.is_empty() && a.key.len() == b.key.len() && (0..a.key.len()).all(same)
}
