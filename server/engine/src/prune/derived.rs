//! Works out a part of a key that is an expression, from filters that list the values of its columns.

use std::sync::Arc;

use datafusion::arrow::array::{Array, NullArray, RecordBatch};
use datafusion::common::ScalarValue;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_plan::PhysicalExpr;
use keyway_protocol::Type;
use keyway_protocol::key::{Comparison, Condition, can_be_key};

use super::condition::Operand;
use super::shape::Shape;

const MAX_COMBINATIONS: usize = 100_000;

pub(super) struct DerivedPart {
    pub part: usize,
    expression: Arc<dyn PhysicalExpr>,
    /// Each column that the expression reads, and the values that it may have.
    inputs: Vec<(usize, Vec<Operand>)>,
    combinations: usize,
}

impl DerivedPart {
    /// `None` unless the filters, which `on` gives as a condition on one column, list values for each input.
    pub fn new(
        part: usize,
        expression: &Arc<dyn PhysicalExpr>,
        table: &Shape,
        on: impl Fn(usize) -> Condition<Operand>,
    ) -> Option<DerivedPart> {
        // Values that are equal, such as a float's two zeroes, may still give different keys.
        let is_plain = |ty: Type| can_be_key(ty) && !ty.is_float();
        let input = |column: usize| {
            listed(&on(column)).filter(|_| is_plain(table.columns[column].ty)).map(|values| (column, values))
        };
        let inputs: Vec<_> =
            collect_columns(expression).iter().map(|column| input(column.index())).collect::<Option<_>>()?;
        let combinations = inputs.iter().try_fold(1usize, |count, (_, values)| count.checked_mul(values.len()))?;
        (combinations <= MAX_COMBINATIONS).then(|| DerivedPart {
            part,
            expression: expression.clone(),
            inputs,
            combinations,
        })
    }

    /// Lists the part's values. Where they cannot be worked out, any key may hold a row.
    pub fn condition(&self, table: &Shape, values: &[ScalarValue]) -> Condition<Operand> {
        self.evaluate(table, values).map_or(Condition::Unknown, Condition::Or)
    }

    fn evaluate(&self, table: &Shape, values: &[ScalarValue]) -> Option<Vec<Condition<Operand>>> {
        let unused = Arc::new(NullArray::new(self.combinations)) as Arc<dyn Array>;
        let mut columns: Vec<_> = table.schema.fields().iter().map(|field| (field.name(), unused.clone())).collect();
        let mut stride = 1;
        for (column, operands) in &self.inputs {
            // A cast that rounds only adds a key whose rows the filters then reject.
            let cast = |operand: &Operand| {
                let value = operand.scalar(values).filter(|value| !value.data_type().is_floating())?;
                value.cast_to(table.schema.field(*column).data_type()).ok()
            };
            let choices = operands.iter().map(cast).collect::<Option<Vec<_>>>()?;
            let rows = (0..self.combinations).map(|row| choices[row / stride % choices.len()].clone());
            columns[*column].1 = ScalarValue::iter_to_array(rows).ok()?;
            stride *= choices.len();
        }
        let batch = RecordBatch::try_from_iter(columns).ok()?;
        let keys = self.expression.evaluate(&batch).ok()?.into_array(self.combinations).ok()?;
        let term = |row| match ScalarValue::try_from_array(&keys, row).ok()? {
            key if key.is_null() => Some(Condition::IsNull { column: self.part }),
            key => Some(Condition::Compare {
                column: self.part,
                comparison: Comparison::Equal,
                value: Operand::Literal(key),
            }),
        };
        (0..keys.len()).map(term).collect()
    }
}

fn listed(condition: &Condition<Operand>) -> Option<Vec<Operand>> {
    match condition {
        Condition::And(terms) => terms.iter().find_map(listed),
        Condition::Or(terms) => Some(terms.iter().map(listed).collect::<Option<Vec<_>>>()?.concat()),
        Condition::Compare { comparison: Comparison::Equal, value, .. } => Some(vec![value.clone()]),
        Condition::IsNull { .. } => Some(vec![Operand::Literal(ScalarValue::Null)]),
        Condition::Compare { .. } | Condition::Unknown => None,
    }
}
