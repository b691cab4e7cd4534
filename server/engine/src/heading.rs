//! The columns of a statement's result.

use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use keyway_protocol::frame::write_columns;
use keyway_protocol::{Column, Type};

/// A result's columns.
#[derive(Debug)]
pub struct Heading {
    pub columns: Vec<Column>,
    /// As a `Columns` frame holds them.
    pub encoded: Vec<u8>,
    /// 0, 1, 2 and so on.
    pub(crate) places: Vec<usize>,
}

impl Heading {
    pub(crate) fn new(columns: Vec<Column>) -> Arc<Heading> {
        Arc::new(Heading { encoded: write_columns(&columns), places: (0..columns.len()).collect(), columns })
    }
}

/// What a statement takes and gives.
pub struct Description {
    pub parameters: Vec<Option<Type>>,
    pub heading: Option<Arc<Heading>>,
}

/// Of a statement without rows, where it stands for a table.
pub(crate) fn count_column() -> Column {
    Column { nullable: false, ..Column::new("count", Type::BigInt) }
}

/// Rows of [`count_column`].
pub(crate) fn counted(counts: &[u64]) -> RecordBatch {
    let counts = Arc::new(Int64Array::from_iter_values(counts.iter().map(|count| *count as i64)));
    RecordBatch::try_new(keyway_protocol::schema(&[count_column()]), vec![counts]).expect("it fits its schema")
}
