//! A scan's filters, each of which copies the rows that are left only where that repays it.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Expr, Operator};
use datafusion::physical_expr::PhysicalExpr;

use crate::bindings::BoundValue;
use crate::expression::{among, batch_of, compile, narrow};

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
