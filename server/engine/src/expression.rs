//! Computes expressions outside of any operator: once, for one row, or for a batch.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch, RecordBatchOptions,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{filter_record_batch, prep_null_mask_filter};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Expr};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use keyway_dialect::{Computation, computation, error, scalar};
use keyway_protocol::{Column, Type, Value};

/// The constants that one piece of work has worked out and keeps. No query's share counts them, so they may be only small.
#[derive(Default)]
pub(crate) struct Kept(usize);

impl Kept {
    const MAX_BYTES: usize = 4 << 20;

    /// Whether there is room for so many more bytes.
    pub fn admits(&mut self, bytes: usize) -> bool {
        self.0 += bytes;
        self.0 <= Kept::MAX_BYTES
    }

    /// Like [`worked_out`]. `None` if that fails, or has no room.
    pub fn worked_out(&mut self, constant: &Expr) -> Option<ScalarValue> {
        let has_room = is_given(constant) || self.admits(0);
        let value = has_room.then(|| worked_out(constant))?.ok()?;
        (is_given(constant) || self.admits(value.size() - size_of::<ScalarValue>())).then_some(value)
    }
}

/// Whether it is a literal or a bound value, and so is held anyway.
pub(crate) fn is_given(constant: &Expr) -> bool {
    match (constant, computation(constant)) {
        (_, Some((Computation::Copy, [value], _))) => is_given(value),
        (Expr::ScalarFunction(call), _) => call.args.is_empty(),
        _ => matches!(constant, Expr::Literal(..)),
    }
}

/// The dialect has settled every type, so nothing is coerced.
pub(crate) fn compile(expr: &Expr, columns: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
    create_physical_expr(expr, columns, &Default::default(), &Default::default())
}

pub(crate) fn is_constant(expr: &Expr) -> bool {
    !expr.any_column_refs() && !expr.is_volatile()
}

/// The value of an expression without columns.
pub(crate) fn constant_value(expr: &Arc<dyn PhysicalExpr>) -> Result<ScalarValue> {
    static ONE_ROW: LazyLock<RecordBatch> = LazyLock::new(|| {
        let options = RecordBatchOptions::new().with_row_count(Some(1));
        RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &options).expect("it has no columns")
    });
    match expr.evaluate(&ONE_ROW)? {
        ColumnarValue::Scalar(value) => Ok(value),
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0),
    }
}

/// Like [`constant_value`], for one that is computed only once.
pub(crate) fn worked_out(constant: &Expr) -> Result<ScalarValue> {
    constant_value(&compile(constant, &DFSchema::empty())?)
}

/// The places after the point, if it is an exact number.
pub(crate) fn scale(ty: Type) -> Option<u8> {
    if let Type::Decimal { scale, .. } = ty { Some(scale) } else { ty.is_integer().then_some(0) }
}

/// Each expression's values for a batch.
pub(crate) fn evaluate(exprs: &[Arc<dyn PhysicalExpr>], rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    exprs.iter().map(|expr| expr.evaluate(rows)?.into_array_of_size(rows.num_rows())).collect()
}

/// A batch that may have no columns.
pub(crate) fn batch_of(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

pub(crate) fn one_row<'a>(
    cells: impl Iterator<Item = (&'a Column, &'a Value<'static>)>,
) -> keyway_protocol::Result<RecordBatch> {
    let (mut columns, mut arrays) = (Vec::new(), Vec::new());
    for (column, value) in cells {
        arrays.push(scalar(value).cast_to(&column.ty.to_arrow()).and_then(|value| value.to_array()).map_err(error)?);
        columns.push(Column::new(&column.name, column.ty));
    }
    batch_of(&keyway_dialect::schema(&columns), arrays, 1).map_err(error)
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

/// Which of the rows that have `passed` so far pass one more filter.
pub(crate) fn narrow(
    filter: &Arc<dyn PhysicalExpr>,
    batch: &RecordBatch,
    passed: Option<BooleanBuffer>,
) -> Result<BooleanBuffer> {
    match (filter.evaluate(batch).and_then(|value| truths(value, batch.num_rows())), passed) {
        (own, None) => own,
        (Ok(own), Some(passed)) => Ok(&own & &passed),
        // A filter may fail on a row that an earlier one rejects, as in `n <> 0 AND 10 / n > 1`.
        (Err(_), Some(passed)) => among(filter, batch, passed),
    }
}

/// Computes a filter for only the rows that have passed.
pub(crate) fn among(
    filter: &Arc<dyn PhysicalExpr>,
    batch: &RecordBatch,
    passed: BooleanBuffer,
) -> Result<BooleanBuffer> {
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
