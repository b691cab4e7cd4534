//! Rows that the node makes up about itself, for system tables and procedures.

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use datafusion::common::ScalarValue;
use futures::{StreamExt, stream};
use keyway_dialect::{error, scalar};
use keyway_protocol::{Column, Result, Type, Value};

use crate::effect::Outcome;
use crate::scope::Scope;

pub(crate) type Rows = Vec<Vec<Value<'static>>>;

/// Every table begins with a catalog's name, which is NULL: Keyway has no level above tablespaces.
pub(crate) struct Table {
    pub name: &'static str,
    pub catalog: &'static str,
    pub columns: &'static [(&'static str, Type)],
    pub rows: fn(&Scope) -> Rows,
}

pub(crate) fn arrays(columns: &[Column], rows: &Rows) -> Result<Vec<ArrayRef>> {
    let arrays = columns.iter().enumerate().map(|(place, column)| {
        let (ty, null) = (column.ty.to_arrow(), ScalarValue::try_new_null(&column.ty.to_arrow())?);
        let cell = |row: &Vec<Value>| if row[place] == Value::Null { null.clone() } else { scalar(&row[place]) };
        if rows.is_empty() { Ok(new_empty_array(&ty)) } else { ScalarValue::iter_to_array(rows.iter().map(cell)) }
    });
    arrays.collect::<Result<_, _>>().map_err(error)
}

/// Of a statement that gives these rows.
pub(crate) fn outcome(columns: &[Column], rows: &Rows) -> Result<Outcome> {
    let batch = RecordBatch::try_new(keyway_protocol::schema(columns), arrays(columns, rows)?);
    let rows = Some(stream::iter([batch.map_err(|cause| error(cause.into()))]).boxed());
    Ok(Outcome { rows, ..Outcome::default() })
}
