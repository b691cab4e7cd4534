//! Follows a table's key up a plan, to tell where rows that must meet are on one node already.
//!
//! DataFusion is never told of this. Keyway's hash is not its own, and within a node it divides the rows again.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use keyway_catalog::manifest::KeyPart;
use keyway_dialect::BarrierExec;
use keyway_engine::{ReserveExec, ScanExec};
use keyway_protocol::key::{Scheme, can_be_key};

use crate::stages::Operator;

type Expr = Arc<dyn PhysicalExpr>;

/// The operators that leave every column of their input in its place.
const KEEPING_COLUMNS: &[&str] = &[
    BarrierExec::NAME,
    "BoundedWindowAggExec",
    "CooperativeExec",
    "LocalLimitExec",
    "RepartitionExec",
    ReserveExec::NAME,
    "SortExec",
    "SortExec(TopK)",
    "WindowAggExec",
];

/// Says that the node of every row follows from some of its values.
#[derive(Clone)]
pub(super) struct Key {
    rule: Arc<Rule>,
    /// For each of the rule's values, the columns that hold it.
    values: Vec<Vec<usize>>,
}

/// From some values to a node.
#[derive(PartialEq)]
struct Rule {
    /// The key's parts, over the values as nameless columns.
    parts: Vec<Expr>,
    /// Of the values that expressions read. A plain part needs none: a join compares values of one type.
    types: Vec<DataType>,
    scheme: Scheme,
    /// For each partition.
    readers: Arc<[String]>,
}

impl Key {
    /// `None` unless the scan gives every column that the key is made of.
    pub fn of(scan: &ScanExec, readers: &Arc<[String]>) -> Option<Key> {
        let (table, mut columns, mut types) = (scan.table(), Vec::new(), Vec::new());
        let mut value = |column: usize| -> Expr {
            columns.push(column);
            Arc::new(Column::new("", columns.len() - 1))
        };
        let mut part = |part: &KeyPart| match part {
            KeyPart::Column(column) => Some(value(*column)),
            KeyPart::Expression { value: expression } => {
                let compiled = keyway_dialect::expression(&expression.name, &table.columns).ok()?.0;
                let renumbered = compiled.transform_up(|term| {
                    let Some(column) = term.downcast_ref().map(Column::index) else { return Ok(Transformed::no(term)) };
                    types.push(table.columns[column].ty);
                    Ok(Transformed::yes(value(column)))
                });
                Some(renumbered.ok()?.data)
            }
        };
        let parts = table.key.iter().map(&mut part).collect::<Option<_>>()?;
        // An expression may tell apart values that are equal, such as 0 and -0.
        let types = types.iter().map(|ty| (can_be_key(*ty) && !ty.is_float()).then(|| ty.to_arrow()));
        let rule = Rule {
            parts,
            types: types.collect::<Option<_>>()?,
            scheme: table.scheme.clone(),
            readers: readers.clone(),
        };
        let key = Key { rule: rule.into(), values: columns.into_iter().map(|column| vec![column]).collect() };
        key.moved(&Vec::from_iter(scan.spec().columns.iter().copied().map(Some)))
    }

    /// Above an operator with one input.
    pub fn above(&self, operator: &Operator) -> Option<Key> {
        let sources = if let Some(projection) = operator.downcast_ref::<ProjectionExec>() {
            Vec::from_iter(projection.expr().iter().map(|item| column(&item.expr, projection.input())))
        } else if let Some(aggregate) = operator.downcast_ref::<AggregateExec>() {
            let groups = Some(aggregate.group_expr()).filter(|groups| groups.is_single())?;
            Vec::from_iter(groups.expr().iter().map(|(expr, _)| column(expr, aggregate.input())))
        } else if let Some(filter) = operator.downcast_ref::<FilterExec>() {
            return self.projected(filter.projection().as_deref());
        } else {
            return KEEPING_COLUMNS.contains(&operator.name()).then(|| self.clone());
        };
        self.moved(&sources)
    }

    pub fn projected(&self, kept: Option<&[usize]>) -> Option<Key> {
        kept.map_or_else(|| Some(self.clone()), |kept| self.moved(&Vec::from_iter(kept.iter().copied().map(Some))))
    }

    /// With more columns in front.
    pub fn shifted(&self, by: usize) -> Key {
        let shift = |columns: &Vec<usize>| columns.iter().map(|column| column + by).collect();
        Key { rule: self.rule.clone(), values: self.values.iter().map(shift).collect() }
    }

    /// In rows where each pair of columns is equal.
    pub fn equating(mut self, pairs: &[(usize, usize)]) -> Key {
        for columns in &mut self.values {
            for (a, b) in pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
                columns.extend((columns.contains(&a) && !columns.contains(&b)).then_some(b));
            }
        }
        self
    }

    /// Whether rows that agree in these columns are on one node.
    pub fn is_among(&self, columns: &[usize]) -> bool {
        self.values.iter().all(|holders| holders.iter().any(|holder| columns.contains(holder)))
    }

    /// Whether a row is on the node of each row under `other` that it equals in these pairs of columns.
    pub fn meets(&self, other: &Key, pairs: &[(usize, usize)]) -> bool {
        let are_paired = |(own, others): (&Vec<usize>, &Vec<usize>)| {
            pairs.iter().any(|(left, right)| own.contains(left) && others.contains(right))
        };
        self.rule == other.rule && self.values.iter().zip(&other.values).all(are_paired)
    }

    /// Of the union of two sets of rows.
    pub fn shared(&self, other: &Key) -> Option<Key> {
        let both = |(own, others): (&Vec<usize>, &Vec<usize>)| {
            Some(Vec::from_iter(own.iter().copied().filter(|it| others.contains(it)))).filter(|both| !both.is_empty())
        };
        let values = self.values.iter().zip(&other.values).map(both).collect::<Option<_>>()?;
        (self.rule == other.rule).then(|| Key { rule: self.rule.clone(), values })
    }

    /// `sources` has, for each new column, the old one that it copies.
    fn moved(&self, sources: &[Option<usize>]) -> Option<Key> {
        let copies = |holders: &Vec<usize>| {
            let copies = (0..sources.len()).filter(|new| sources[*new].is_some_and(|old| holders.contains(&old)));
            Some(Vec::from_iter(copies)).filter(|copies| !copies.is_empty())
        };
        Some(Key { rule: self.rule.clone(), values: self.values.iter().map(copies).collect::<Option<_>>()? })
    }
}

/// The column of `input` whose value an expression has. Integers of any size make the same key.
pub(super) fn column(expr: &Expr, input: &Operator) -> Option<usize> {
    let cast = expr.downcast_ref::<CastExpr>().filter(|cast| *cast.cast_type() == DataType::Int64);
    match cast.map(CastExpr::expr).or_else(|| keyway_dialect::widened(expr)) {
        Some(narrow) => column(narrow, input).filter(|it| input.schema().field(*it).data_type().is_signed_integer()),
        None => expr.downcast_ref().map(Column::index),
    }
}
