//! Decides which sources and leaves a scan of a live table must read.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, new_null_array};
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::physical_plan::PhysicalExpr;
use keyway_protocol::Result;
use keyway_protocol::key::Holding;
use parking_lot::Mutex;

use super::source::Constants;
use super::{Claim, Execution, LiveTable, Part};
use crate::expression::compile;
use crate::prune::{Pruner, Selection};

pub(super) struct LiveScan {
    pub table: Arc<LiveTable>,
    filters: Vec<Expr>,
    pruner: Pruner,
    /// For each source, the gate of its constants.
    gates: Vec<Option<Arc<Gate>>>,
    /// By the columns that are constant.
    known: Mutex<HashMap<Vec<bool>, Option<Arc<Gate>>>>,
}

/// What some filters ask of constant columns.
struct Gate {
    columns: Vec<usize>,
    schema: Arc<Schema>,
    condition: Arc<dyn PhysicalExpr>,
}

impl LiveScan {
    pub fn new(table: Arc<LiveTable>, filters: &[Expr]) -> LiveScan {
        let pruner = Pruner::new(&table.shape, filters).0;
        let mut scan = LiveScan { table, filters: filters.into(), pruner, gates: Vec::new(), known: Mutex::default() };
        scan.gates = scan.table.sources.iter().map(|source| scan.gate(&source.constants)).collect();
        scan
    }

    /// Whether the filters list whole keys.
    pub fn is_lookup(table: &LiveTable, filters: &[Expr]) -> bool {
        Pruner::new(&table.shape, filters).0.is_lookup()
    }

    pub fn select(&self, execution: &Execution) -> Result<Selection> {
        let zone = &execution.planner.settings.zone;
        execution.bindings.with(|values, restriction| self.pruner.select(&self.table.shape, values, restriction, zone))
    }

    pub fn reads(&self, source: usize, selection: &Selection) -> bool {
        let found = &self.table.sources[source];
        may_hold(selection, Some(source), &found.holding)
            && self.gates[source].as_ref().is_none_or(|gate| gate.admits(&found.constants))
    }

    /// The first claim of another node's part that may have rows.
    pub fn reaches<'a>(&self, part: &'a Part, selection: &Selection) -> Option<&'a Claim> {
        part.claims
            .iter()
            .find(|claim| may_hold(selection, claim.source, &claim.holding) && self.admits(&claim.constants))
    }

    /// Whether rows with these constants may pass.
    pub fn admits(&self, constants: &Constants) -> bool {
        self.gate(constants).is_none_or(|gate| gate.admits(constants))
    }

    /// Why rows with these constants are read, as a route shows it.
    pub fn reason(&self, constants: &Constants, selection: &Selection) -> String {
        match self.gated(constants) {
            gated if gated.is_empty() || !selection.keys.is_all() => selection.reason(&self.table.shape),
            gated => format!("a filter on its constants ({})", gated.join(", ")),
        }
    }

    /// The constant columns that the filters bear on.
    fn gated(&self, constants: &Constants) -> Vec<&str> {
        let places = self.gate(constants).map(|gate| gate.columns.clone()).unwrap_or_default();
        places.into_iter().map(|place| self.table.shape.columns[place].name.as_str()).collect()
    }

    fn gate(&self, constants: &Constants) -> Option<Arc<Gate>> {
        let are_constant = Vec::from_iter(constants.iter().map(Option::is_some));
        let make = |are_constant: &Vec<bool>| {
            let schema = &self.table.shape.schema;
            let is_constant = |name: &str| schema.index_of(name).is_ok_and(|place| are_constant[place]);
            let condition =
                self.filters.iter().filter_map(|filter| weakened(filter, &is_constant)).reduce(Expr::and)?;
            let mut columns =
                Vec::from_iter(condition.column_refs().iter().filter_map(|it| schema.index_of(&it.name).ok()));
            columns.sort_unstable();
            columns.dedup();
            let fields = columns.iter().map(|place| Field::clone(schema.field(*place)).with_nullable(true));
            let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
            let condition = compile(&unnormalize_col(condition), &DFSchema::try_from(schema.clone()).ok()?).ok()?;
            Some(Arc::new(Gate { columns, schema, condition }))
        };
        self.known.lock().entry(are_constant).or_insert_with_key(make).clone()
    }
}

fn may_hold(Selection { keys, partition, .. }: &Selection, source: Option<usize>, holding: &Option<Holding>) -> bool {
    partition.is_none_or(|only| Some(only as usize) == source)
        && holding.as_ref().map_or(!keys.ranges().is_empty(), |holding| holding.meets(keys))
}

/// A condition on constant columns alone that holds wherever the filter does.
fn weakened(filter: &Expr, is_constant: &impl Fn(&str) -> bool) -> Option<Expr> {
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            [left, right].into_iter().filter_map(|side| weakened(side, is_constant)).reduce(Expr::and)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(weakened(left, is_constant)?.or(weakened(right, is_constant)?))
        }
        _ => {
            let columns = filter.column_refs();
            let is_known = !columns.is_empty() && columns.iter().all(|column| is_constant(&column.name));
            (is_known && !filter.is_volatile()).then(|| filter.clone())
        }
    }
}

impl Gate {
    /// A condition that fails is left for the rows to fail on.
    fn admits(&self, constants: &Constants) -> bool {
        let array = |(place, field): (&usize, &Arc<Field>)| -> ArrayRef {
            let value = constants[*place].as_ref().and_then(|value| ScalarValue::to_array(value).ok());
            value.unwrap_or_else(|| new_null_array(field.data_type(), 1))
        };
        let row = RecordBatch::try_new(
            self.schema.clone(),
            self.columns.iter().zip(self.schema.fields()).map(array).collect(),
        );
        let truth = row.ok().and_then(|row| self.condition.evaluate(&row).ok()?.into_array(1).ok());
        truth.is_none_or(|truth| truth.as_boolean_opt().is_some_and(|truth| truth.true_count() > 0))
    }
}
