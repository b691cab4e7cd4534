//! The sum of doubles, kept to twice their precision so that it does not depend on the order of the rows.
//!
//! Rows arrive in another order each time, and a query may compare two computations of one sum. DataFusion's own
//! sum also subtracts what leaves a window's frame, so that one large or infinite value spoils every later sum.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

use crate::value::one_nan;

/// Takes no notice of `DISTINCT`.
pub fn float_sum() -> Arc<AggregateUDF> {
    Arc::new(FloatSum(Signature::exact(vec![DataType::Float64], Volatility::Immutable)).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct FloatSum(Signature);

impl AggregateUDFImpl for FloatSum {
    fn name(&self) -> &str {
        "float_sum"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(["sum", "error"]
            .map(|part| Field::new(format!("{}[{part}]", args.name), DataType::Float64, true).into())
            .into())
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Total::default()))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Frame::default()))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Totals::default()))
    }
}

/// A rounded sum and what the rounding has lost. They are also its state, and states merge by adding both.
#[derive(Clone, Copy, Debug, Default)]
struct Total {
    sum: Option<f64>,
    error: f64,
}

impl Total {
    /// Knuth's two-sum.
    #[inline]
    fn add(&mut self, value: f64) {
        let before = self.sum.unwrap_or(0.0);
        let sum = before + value;
        let taken = sum - before;
        self.sum = Some(sum);
        self.error += if sum.is_finite() { (before - (sum - taken)) + (value - taken) } else { 0.0 };
    }

    fn parts(self) -> [Option<f64>; 2] {
        [self.sum, self.sum.map(|_| self.error)]
    }

    fn value(self) -> Option<f64> {
        self.sum.map(|sum| one_nan(sum + self.error))
    }
}

fn doubles(array: &ArrayRef) -> impl Iterator<Item = Option<f64>> {
    array.as_primitive::<Float64Type>().iter()
}

impl Accumulator for Total {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        values.iter().flat_map(doubles).flatten().for_each(|value| self.add(value));
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(self.parts().map(ScalarValue::from).into())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.value().into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

#[derive(Default)]
struct Totals(Vec<Total>);

/// The values, with NULL for each that the filter does not pass.
fn passed(values: &ArrayRef, filter: Option<&BooleanArray>) -> ArrayRef {
    let Some(filter) = filter else { return values.clone() };
    Arc::new(
        doubles(values).zip(filter).map(|(value, kept)| value.filter(|_| kept == Some(true))).collect::<Float64Array>(),
    )
}

impl GroupsAccumulator for Totals {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.merge_batch(&[passed(&values[0], filter)], groups, count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.0.resize(count, Total::default());
        for state in states {
            doubles(state)
                .zip(groups)
                .filter_map(|(value, group)| Some((value?, *group)))
                .for_each(|(value, group)| self.0[group].add(value));
        }
        Ok(())
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        Ok(vec![passed(&values[0], filter), Arc::new(Float64Array::new_null(values[0].len()))])
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let totals = emit.take_needed(&mut self.0);
        Ok([0, 1]
            .map(|part| Arc::new(totals.iter().map(|total| total.parts()[part]).collect::<Float64Array>()) as ArrayRef)
            .into())
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        Ok(Arc::new(emit.take_needed(&mut self.0).into_iter().map(Total::value).collect::<Float64Array>()))
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<Total>()
    }
}

/// A moving frame's values, as a queue of two stacks: each is added twice at most, and never subtracted.
#[derive(Debug, Default)]
struct Frame {
    /// For each of the older values, the oldest last, the total of it and of those before it here.
    older: Vec<Total>,
    newer: Vec<Option<f64>>,
    newer_total: Total,
}

impl Frame {
    fn total(&self) -> Total {
        let mut total = self.older.last().copied().unwrap_or_default();
        self.newer_total.parts().into_iter().flatten().for_each(|part| total.add(part));
        total
    }
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.newer.extend(values.iter().flat_map(doubles));
        self.newer_total.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() {
            if self.older.is_empty() {
                let mut total = Total::default();
                for value in self.newer.drain(..).rev() {
                    value.into_iter().for_each(|value| total.add(value));
                    self.older.push(total);
                }
                self.newer_total = Total::default();
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.total().state()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.total().evaluate()
    }

    fn size(&self) -> usize {
        (self.older.capacity() + self.newer.capacity()) * size_of::<Total>()
    }
}
