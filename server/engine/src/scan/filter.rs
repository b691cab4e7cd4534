//! Finds the rows of a batch that pass filters.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{filter_record_batch, prep_null_mask_filter};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{ColumnarValue, Expr, Operator};
use datafusion::physical_expr::PhysicalExpr;

use super::{BoundValue, batch_of, compile};

/// A filter is given only the rows that are left once they are at most one in so many, which repays copying them.
const SPARSE_IF_CHEAP: usize = 16;
const SPARSE_IF_COSTLY: usize = 2;
const FEW_ROWS: usize = 64;

/// One of a scan's filters.
pub(super) struct Filter {
    expr: Arc<dyn PhysicalExpr>,
    /// Those that it needs of the columns that are read.
    columns: Vec<usize>,
    schema: SchemaRef,
    /// Whether it only compares values of a fixed width. That cannot fail, so it may come before any other filter.
    pub is_cheap: bool,
    /// Whether an exact set of keys makes it needless.
    pub is_covered: bool,
}

impl Filter {
    pub fn new(filter: &Expr, read: &Schema, is_covered: bool) -> Result<Filter> {
        let columns = filter.column_refs().into_iter().map(|column| read.index_of(&column.name));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let schema = Arc::new(read.project(&columns)?);
        let is_cheap = schema.fields().iter().all(|field| field.data_type().is_primitive())
            && !filter.exists(|part| Ok(!only_compares(part)))?;
        let expr = compile(filter, &DFSchema::try_from(schema.clone())?)?;
        Ok(Filter { expr, columns, schema, is_cheap, is_covered })
    }

    /// Which of the rows that have `passed` so far pass it too.
    pub fn narrow(&self, read: &[ArrayRef], rows: usize, passed: Option<BooleanBuffer>) -> Result<BooleanBuffer> {
        let batch = batch_of(&self.schema, self.columns.iter().map(|column| read[*column].clone()).collect(), rows)?;
        let sparse = if self.is_cheap { SPARSE_IF_CHEAP } else { SPARSE_IF_COSTLY };
        match passed {
            Some(passed) if rows > FEW_ROWS && passed.count_set_bits() * sparse <= rows => {
                among(&self.expr, &batch, passed)
            }
            passed => narrow(&self.expr, &batch, passed),
        }
    }
}

fn only_compares(part: &Expr) -> bool {
    use Operator::*;
    match part {
        Expr::Column(_) | Expr::Literal(..) | Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::InList(_) => true,
        Expr::BinaryExpr(binary) => matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq | And | Or),
        // A plan casts to these only where that widens.
        Expr::Cast(cast) => cast.field.data_type().is_signed_integer(),
        other => BoundValue::index(other).is_some(),
    }
}

/// Which rows pass all the filters; `None` if there are no filters.
pub(crate) fn passing<'a>(
    batch: &RecordBatch,
    filters: impl IntoIterator<Item = &'a Arc<dyn PhysicalExpr>>,
) -> Result<Option<BooleanArray>> {
    let mut passed = None;
    for filter in filters {
        passed = Some(narrow(filter, batch, passed)?);
        if passed.as_ref().is_some_and(|passed| passed.count_set_bits() == 0) {
            break;
        }
    }
    Ok(passed.map(BooleanArray::from))
}

fn narrow(filter: &Arc<dyn PhysicalExpr>, batch: &RecordBatch, passed: Option<BooleanBuffer>) -> Result<BooleanBuffer> {
    match (filter.evaluate(batch).and_then(|value| truths(value, batch.num_rows())), passed) {
        (own, None) => own,
        (Ok(own), Some(passed)) => Ok(&own & &passed),
        // A filter may fail on a row that an earlier one rejects, as in `n <> 0 AND 10 / n > 1`.
        (Err(_), Some(passed)) => among(filter, batch, passed),
    }
}

/// Computes a filter for only the rows that have passed.
fn among(filter: &Arc<dyn PhysicalExpr>, batch: &RecordBatch, passed: BooleanBuffer) -> Result<BooleanBuffer> {
    let left = filter_record_batch(batch, &passed.clone().into())?;
    let own = truths(filter.evaluate(&left)?, left.num_rows())?;
    let mut both = BooleanBufferBuilder::new(passed.len());
    both.append_n(passed.len(), false);
    let bytes = both.as_slice_mut();
    passed.set_indices().zip(&own).for_each(|(row, passes)| bytes[row / 8] |= u8::from(passes) << (row % 8));
    Ok(both.finish())
}

fn truths(value: ColumnarValue, rows: usize) -> Result<BooleanBuffer> {
    let value = value.into_array(rows)?;
    Ok(match value.as_boolean_opt() {
        Some(mask) if value.null_count() > 0 => prep_null_mask_filter(mask).into_parts().0,
        Some(mask) => mask.values().clone(),
        None => BooleanBuffer::new_unset(rows),
    })
}
