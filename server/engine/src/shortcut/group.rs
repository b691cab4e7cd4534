//! Aggregates over a few rows, finding each row's group by comparing it with the others.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array, new_empty_array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::filter::batch_filter;

use super::MAX_PAIRS;
use super::join::{comparators, is_plain};
use crate::expression::{batch_of, evaluate};

pub(super) struct Group {
    keys: Vec<Arc<dyn PhysicalExpr>>,
    aggregates: Vec<Aggregate>,
}

struct Aggregate {
    function: Arc<AggregateFunctionExpr>,
    arguments: Vec<Arc<dyn PhysicalExpr>>,
    filter: Option<Arc<dyn PhysicalExpr>>,
}

impl Group {
    pub fn of(exec: &AggregateExec) -> Option<Group> {
        let (keys, input) = (exec.group_expr().input_exprs(), exec.input().schema());
        let aggregates = exec.aggr_expr().iter().zip(exec.filter_expr()).map(|(function, filter)| {
            let supported =
                function.order_bys().is_empty() && (keys.is_empty() || function.groups_accumulator_supported());
            let (arguments, filter) = (function.expressions(), filter.clone());
            supported.then(|| Aggregate { function: function.clone(), arguments, filter })
        });
        let aggregates = aggregates.collect::<Option<_>>()?;
        let supported = *exec.mode() == AggregateMode::Single
            && !exec.group_expr().has_grouping_set()
            && keys.iter().all(|key| key.data_type(&input).is_ok_and(|ty| is_plain(&ty)));
        supported.then_some(Group { keys, aggregates })
    }

    /// Groups come in the order of their first rows, on which the rest of the plan may rely.
    pub fn run(&self, rows: &RecordBatch, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        if self.keys.is_empty() {
            let arrays = self.aggregates.iter().map(|aggregate| aggregate.over_all(rows));
            return batch_of(schema, arrays.collect::<Result<_>>()?, 1).map(Some);
        }
        if rows.num_rows() == 0 {
            let arrays = schema.fields().iter().map(|field| new_empty_array(field.data_type()));
            return batch_of(schema, arrays.collect(), 0).map(Some);
        }
        let keys = evaluate(&self.keys, rows)?;
        let comparators = comparators(&keys, &keys)?;
        let (mut firsts, mut groups) = (Vec::<u32>::with_capacity(16), Vec::with_capacity(rows.num_rows()));
        for row in 0..rows.num_rows() {
            let same = |first: &u32| comparators.iter().all(|compare| compare(*first as usize, row).is_eq());
            groups.push(firsts.iter().position(same).unwrap_or_else(|| {
                firsts.push(row as u32);
                firsts.len() - 1
            }));
            if firsts.len() * rows.num_rows() > MAX_PAIRS {
                return Ok(None);
            }
        }
        let firsts = UInt32Array::from(firsts);
        let keys = keys.iter().map(|key| Ok(take(key, &firsts, None)?));
        let values = self.aggregates.iter().map(|aggregate| aggregate.by_group(rows, &groups, firsts.len()));
        batch_of(schema, keys.chain(values).collect::<Result<_>>()?, firsts.len()).map(Some)
    }
}

impl Aggregate {
    fn over_all(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        let mut accumulator = self.function.create_accumulator()?;
        if rows.num_rows() > 0 {
            let passed = self.filter.as_ref().map(|filter| batch_filter(rows, filter)).transpose()?;
            accumulator.update_batch(&evaluate(&self.arguments, passed.as_ref().unwrap_or(rows))?)?;
        }
        accumulator.evaluate()?.to_array()
    }

    fn by_group(&self, rows: &RecordBatch, groups: &[usize], count: usize) -> Result<ArrayRef> {
        let filter = evaluate(self.filter.as_slice(), rows)?;
        let mut accumulator = self.function.create_groups_accumulator()?;
        let filter = filter.first().map(|filter| filter.as_boolean());
        accumulator.update_batch(&evaluate(&self.arguments, rows)?, groups, filter, count)?;
        accumulator.evaluate(EmitTo::All)
    }
}
