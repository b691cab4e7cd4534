//! What one user sees of one table, and the order of work that keeps the rest from its expressions.
//!
//! A scan gets the policy's filters, and those of the user's that cannot fail and name no masked column, so it still
//! prunes. The masks are laid over the rows that it gives, and only then does anything else of the user's meet them.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{self, DFSchema};
use datafusion::logical_expr::{
    BinaryExpr, Expr, Filter, LogicalPlan, Operator, Projection, TableScan, TableScanBuilder, ident, lit,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use keyway_catalog::definition::find_column;
use keyway_catalog::manifest::{KeyPart, Outline};
#[cfg(feature = "search")]
use keyway_dialect::{Asks, SearchCall};
use keyway_dialect::{
    Computation, NoNames, RowBinder, Settings, Stand, Watch, computation, error, watched, watched_row,
};
use keyway_protocol::{Column, Error, Result, SqlState, Value, fold};
use keyway_routing::parse_expression;

use super::Sight;
use crate::bindings::{Secrecy, withhold};
use crate::expression::{compile, one_row, passing};
use crate::prune::{Pruner, Shape, comparison};

#[derive(Clone)]
pub(crate) struct Guard {
    table: String,
    /// A row must pass them all. They and the masks are over the true values, by the columns' folded names.
    pub filters: Vec<Expr>,
    masks: BTreeMap<String, Expr>,
    pub masks_key: bool,
    /// Whether it may be another for the next statement, so that no plan with it is kept.
    pub is_passing: bool,
}

/// A scan, as the part that meets true values and the part that meets only what is shown.
pub(crate) struct Divided {
    pub columns: Vec<usize>,
    pub filters: Vec<Expr>,
    /// With their names: the wanted columns, and then those that only `rest` needs.
    shown: Vec<(Expr, String)>,
    wanted: usize,
    rest: Option<Expr>,
}

impl Guard {
    /// In UTC and with plain quoting, so that no setting of the reader's changes its meaning.
    pub fn bind(table: Outline, user: &str, limits: &[Sight]) -> Result<Guard> {
        let settings = Settings { user: user.into(), ..Settings::default() };
        let stand = Stand { tablespace: None, name: table.name, columns: table.columns };
        let mut binder = RowBinder::new(&NoNames, &[], &settings)?.over(&stand, false);
        let (mut filters, mut masks) = (Vec::new(), BTreeMap::new());
        for Sight { rows, masks: more } in limits {
            if let Some(sql) = rows {
                filters.extend(keyway_dialect::scan_filters(binder.condition(&parse_expression(sql)?)?)?);
            }
            for (name, sql) in more {
                let place = find_column(name, table.columns).map_err(|why| SqlState::UNKNOWN_COLUMN.error(why))?;
                let value = binder.value(&parse_expression(sql)?, &Column::new(name, table.columns[place].ty))?;
                masks.entry(fold(&table.columns[place].name)).or_insert(value.expr);
            }
        }
        if filters.iter().chain(masks.values()).any(Expr::is_volatile) {
            return Err(SqlState::NOT_SUPPORTED.error("a policy cannot depend on a random value"));
        }
        let is_passing = !binder.is_repeatable();
        let mut guard = Guard { table: table.name.into(), filters, masks, masks_key: false, is_passing };
        for part in table.key {
            guard.masks_key |= match part {
                KeyPart::Column(place) => guard.masks(&table.columns[*place].name),
                KeyPart::Expression { value } => {
                    guard.masks_any(&keyway_dialect::logical_expression(&value.name, table.columns)?.0)
                }
            };
        }
        Ok(guard)
    }

    /// The name of a source or a file may spell out a masked value.
    pub fn with_leaf(mut self, leaf: &Column) -> Guard {
        if !self.masks.is_empty() {
            self.masks.insert(fold(&leaf.name), lit("(withheld)"));
        }
        self
    }

    /// With its calls under the watch of the statement that runs them.
    pub fn watched(&self, table: &Shape, watch: &Arc<Watch>) -> Result<Guard> {
        let columns = DFSchema::try_from(table.schema.clone()).map_err(error)?;
        let filters = self.filters.iter().map(|filter| Ok(watched(filter.clone(), watch)?.data));
        let filters = filters.collect::<common::Result<_>>().map_err(error)?;
        let masks = watched_row(self.masks.values().cloned().collect(), &columns, watch).map_err(error)?;
        Ok(Guard { filters, masks: self.masks.keys().cloned().zip(masks).collect(), ..self.clone() })
    }

    pub fn hides(&self) -> bool {
        !self.filters.is_empty() || !self.masks.is_empty()
    }

    /// `is_hashed` tells whether the table's fragments follow from its keys alone.
    pub fn secrecy(&self, is_hashed: bool) -> Secrecy {
        let (plan, key) = (self.hides(), self.masks_key);
        Secrecy { plan, route: key || plan && !is_hashed, key, errors: self.may_fail(), is_passing: self.is_passing }
    }

    fn may_fail(&self) -> bool {
        !self.filters.iter().chain(self.masks.values()).all(cannot_fail)
    }

    pub fn masks(&self, column: &str) -> bool {
        self.masks.contains_key(&fold(column))
    }

    pub fn masks_any(&self, expr: &Expr) -> bool {
        expr.column_refs().iter().any(|column| self.masks.contains_key(&column.name))
    }

    /// A mask may be NULL, or wider than its column. A width may be that of a hidden row's value.
    pub fn widen(&self, columns: &mut [Column]) {
        for column in columns {
            if self.masks(&column.name) {
                *column = Column::new(&column.name, column.ty);
            } else if !self.filters.is_empty() {
                column.width = None;
            }
        }
    }

    /// An expression over what is shown, as one over the true values.
    pub fn masked(&self, expr: Expr) -> Result<Expr> {
        let masked = expr.transform_up(|part| {
            let mask = part.try_as_col().and_then(|column| self.masks.get(&column.name));
            Ok(mask.cloned().map_or(Transformed::no(part), Transformed::yes))
        });
        Ok(masked.map_err(error)?.data)
    }

    /// Whether a filter of the user's may meet hidden rows. A key's expression is the table's own.
    pub fn is_harmless(&self, filter: &Expr, table: &Shape) -> bool {
        !self.masks_any(filter) && (cannot_fail(filter) || Pruner::new(table, std::slice::from_ref(filter)).1[0])
    }

    pub fn divide(&self, table: &Shape, wanted: &[usize], filters: &[Expr]) -> Divided {
        let (mut harmless, mut rest): (Vec<_>, Vec<_>) =
            filters.iter().cloned().partition(|it| self.is_harmless(it, table));
        // A scan can choose the best matches only if nothing rejects them afterwards.
        if matches!(&rest[..], [only] if asks_for_leaders(only) && !self.masks_any(only)) {
            harmless.append(&mut rest);
        }
        let with_named = |mut places: Vec<usize>, exprs: &mut dyn Iterator<Item = &Expr>| {
            for expr in exprs {
                let named = expr.column_refs().into_iter().filter_map(|it| table.schema.index_of(&it.name).ok());
                let new = std::collections::BTreeSet::from_iter(named.filter(|place| !places.contains(place)));
                places.extend(new);
            }
            places
        };
        let shown = Vec::from_iter(with_named(wanted.into(), &mut rest.iter()).into_iter().map(|place| {
            let name = table.schema.field(place).name();
            (self.masks.get(name).cloned().unwrap_or_else(|| ident(name)), name.clone())
        }));
        Divided {
            columns: with_named(Vec::new(), &mut shown.iter().map(|(value, _)| value)),
            filters: [self.filters.clone(), harmless].concat(),
            shown,
            wanted: wanted.len(),
            rest: rest.into_iter().reduce(Expr::and),
        }
    }

    /// A plan with the same columns as the scan, whose steps must be run in their order.
    pub fn expand(&self, table: &Shape, scan: TableScan) -> common::Result<LogicalPlan> {
        let TableScan { table_name: name, source, projection, projected_schema, filters, .. } = scan;
        let wanted = projection.unwrap_or_else(|| (0..projected_schema.fields().len()).collect());
        let Divided { columns, filters, shown, rest, .. } = self.divide(table, &wanted, &filters);
        let scan = TableScanBuilder::new(name.clone(), source).with_projection(Some(columns)).with_filters(filters);
        let shown = shown.into_iter().map(|(value, column)| value.alias_qualified(Some(name.clone()), column));
        let scan = LogicalPlan::TableScan(scan.build()?);
        let mut plan = LogicalPlan::Projection(Projection::try_new(shown.collect(), scan.into())?);
        if let Some(rest) = rest {
            plan = LogicalPlan::Filter(Filter::try_new(rest, plan.into())?);
        }
        let outputs = projected_schema.columns().into_iter().map(Expr::Column).collect();
        Projection::try_new_with_schema(outputs, plan.into(), projected_schema).map(LogicalPlan::Projection)
    }

    /// Whether the filters name a column.
    pub fn decides_by(&self, column: &Column) -> bool {
        self.filters.iter().flat_map(Expr::column_refs).any(|named| named.name == fold(&column.name))
    }

    /// Refuses a row that the user would not see.
    pub fn check_row(&self, columns: &[Column], row: &[Option<Value<'static>>]) -> Result<()> {
        let decisive = columns.iter().zip(row).filter(|(column, _)| self.decides_by(column));
        let cells = decisive.map(|(column, value)| match value {
            Some(value) => Ok((column, value)),
            None => Err(self.refusal(format_args!("a row needs a value for column {:?}", column.name))),
        });
        let row = one_row(cells.collect::<Result<Vec<_>>>()?.into_iter())?;
        let names = DFSchema::try_from(row.schema()).map_err(error)?;
        let filters = self.filters.iter().map(|filter| compile(filter, &names)).collect::<common::Result<Vec<_>>>();
        match passing(&row, &filters.map_err(error)?).map_err(error)? {
            Some(passed) if passed.true_count() == 0 => Err(self.refusal("a row is not one of the user's")),
            _ => Ok(()),
        }
    }

    pub fn refusal(&self, why: impl std::fmt::Display) -> Error {
        SqlState::NOT_ALLOWED.error(format!("under the policy of {}, {why}", self.table))
    }

    /// What a source says may quote a hidden row or a masked value, and so may its name.
    pub fn discreet(&self, failure: Error) -> Error {
        let state = failure.state();
        // Of what is asked, its transaction and its user, of a cancel, and of the nodes.
        let is_of_statement = ["0A", "25", "28", "40", "53", "57"].contains(&&state.as_str()[..2])
            || [SqlState::NOT_ALLOWED, SqlState::DIVISION_BY_ZERO].contains(&state)
            || [SqlState::NODE_UNAVAILABLE, SqlState::PARTLY_COMMITTED].contains(&state);
        match self.hides() && !is_of_statement {
            true => withhold(failure, &format!("the policy of {}", self.table)),
            false => failure,
        }
    }
}

impl Divided {
    /// `scan` gives the columns, and has applied the filters.
    pub fn over(self, scan: Arc<dyn ExecutionPlan>) -> common::Result<Arc<dyn ExecutionPlan>> {
        let project = |input: Arc<dyn ExecutionPlan>, outputs: Vec<(Expr, String)>| -> common::Result<_> {
            let names = DFSchema::try_from(input.schema())?;
            let is_own = |((value, name), own): (&(Expr, String), common::Column)| {
                own.name == *name && *value == Expr::Column(own)
            };
            if outputs.len() == names.fields().len() && outputs.iter().zip(names.columns()).all(is_own) {
                return Ok(input);
            }
            let outputs = outputs.into_iter().map(|(value, name)| Ok((compile(&value, &names)?, name)));
            Ok(Arc::new(ProjectionExec::try_new(outputs.collect::<common::Result<Vec<_>>>()?, input)?) as _)
        };
        let wanted = Vec::from_iter(self.shown[..self.wanted].iter().map(|(_, name)| (ident(name), name.clone())));
        let mut plan = project(scan, self.shown)?;
        if let Some(rest) = self.rest {
            plan = Arc::new(FilterExec::try_new(compile(&rest, &DFSchema::try_from(plan.schema())?)?, plan)?);
        }
        project(plan, wanted)
    }
}

#[cfg(feature = "search")]
fn asks_for_leaders(filter: &Expr) -> bool {
    SearchCall::of(filter).is_some_and(|call| matches!(call.asks, Asks::Leaders(_)))
}

#[cfg(not(feature = "search"))]
fn asks_for_leaders(_: &Expr) -> bool {
    false
}

/// Whether no row's values could make it fail or take long. A constant fails for all rows or none.
fn cannot_fail(expr: &Expr) -> bool {
    use Operator::{And, IsDistinctFrom, IsNotDistinctFrom, NotEq, Or};
    let is_plain = match expr {
        _ if !expr.any_column_refs() => return !expr.is_volatile(),
        Expr::BinaryExpr(BinaryExpr { op, .. }) => {
            comparison(*op).is_some() || matches!(op, And | Or | NotEq | IsDistinctFrom | IsNotDistinctFrom)
        }
        // A plan has such casts only where they widen.
        Expr::Cast(cast) => cast.field.data_type().is_numeric(),
        Expr::Column(_) | Expr::Alias(_) | Expr::InList(_) | Expr::Not(_) | Expr::IsNull(_) | Expr::IsNotNull(_) => {
            true
        }
        Expr::IsTrue(_) | Expr::IsNotTrue(_) | Expr::IsFalse(_) | Expr::IsNotFalse(_) => true,
        #[cfg(feature = "search")]
        _ if let Some(call) = SearchCall::of(expr) => call.asks == Asks::Matches && !call.query.any_column_refs(),
        _ => matches!(computation(expr), Some((Computation::Widening | Computation::SortKey, ..))),
    };
    let mut are_plain = is_plain;
    _ = expr.apply_children(|operand| {
        are_plain = are_plain && cannot_fail(operand);
        Ok(common::tree_node::TreeNodeRecursion::Continue)
    });
    are_plain
}
