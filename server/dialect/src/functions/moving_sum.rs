//! The sum of doubles over a moving frame. DataFusion's subtracts the values that leave, so that one large or
//! infinite value spoils every later sum.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue, not_impl_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};

pub fn moving_sum() -> Arc<AggregateUDF> {
    Arc::new(MovingSum(Signature::exact(vec![DataType::Float64], Volatility::Immutable)).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct MovingSum(Signature);

impl AggregateUDFImpl for MovingSum {
    fn name(&self) -> &str {
        "moving_sum"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Frame::default()))
    }
}

/// A queue as two stacks, so that each value is added twice at most and never subtracted.
#[derive(Debug, Default)]
struct Frame {
    /// For each of the older values, the sum of it and the older values after it.
    older: VecDeque<Option<f64>>,
    newer: Vec<Option<f64>>,
    newer_sum: Option<f64>,
}

fn add(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(|a, b| a + b)
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in values[0].as_primitive::<Float64Type>() {
            self.newer.push(value);
            self.newer_sum = add(self.newer_sum, value);
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() {
            if self.older.is_empty() {
                self.newer_sum = None;
                while let Some(value) = self.newer.pop() {
                    self.older.push_front(add(value, self.older.front().copied().flatten()));
                }
            }
            self.older.pop_front();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(add(self.older.front().copied().flatten(), self.newer_sum).into())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + (self.older.capacity() + self.newer.capacity()) * size_of::<Option<f64>>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        not_impl_err!("moving_sum is only a window function")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        not_impl_err!("moving_sum is only a window function")
    }
}
