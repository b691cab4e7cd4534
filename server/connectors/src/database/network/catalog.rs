//! The parts of describing that are the same for each server.

use arrow::array::{AsArray, RecordBatch};
use futures::TryStreamExt;
use keyway_catalog::definition::{Relation, nearest};
use keyway_protocol::{Column, Error, MAX_PRECISION, Result, Type, Value};

use crate::database::Client;

/// The places of a decimal that has no limits of its own, as in a cast to plain `NUMERIC`.
const OPEN_SCALE: i32 = 20;

/// The rows of one of the driver's own queries, as text. NULL is empty.
pub async fn texts<const N: usize>(
    client: &mut dyn Client,
    sql: &str,
    values: &[Value<'_>],
) -> Result<Vec<[String; N]>> {
    let columns = vec![Column::new("catalog", Type::Text); N];
    let batches: Vec<RecordBatch> = client.query(sql, values, &columns, None).try_collect().await?;
    let row =
        |batch: &RecordBatch, row| std::array::from_fn(|at| batch.column(at).as_string::<i32>().value(row).into());
    Ok(batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |at| row(batch, at))).collect())
}

/// Adds the likely spelling to the error that a table does not exist.
pub async fn suggest_table(client: &mut dyn Client, relation: &Relation, error: Error) -> Error {
    let Relation::Table { schema, name } = relation else { return error };
    let tables = client.tables(schema.as_deref()).await.unwrap_or_default();
    match nearest(name, tables.iter().map(String::as_str)) {
        Some(near) if !tables.contains(name) => error.state().error(format!("{error}; did you mean {near:?}?")),
        _ => error,
    }
}

/// The type for a precision and a scale. Beyond 38 digits, it is one that holds the likely values.
pub fn decimal(limits: Option<(i32, i32)>) -> Type {
    let most = i32::from(MAX_PRECISION);
    let (whole, scale) = limits.map_or((most, most), |(digits, scale)| ((digits - scale).max(0), scale.max(0)));
    let scale = scale.min(OPEN_SCALE.max(most - whole));
    Type::Decimal { precision: (whole + scale).clamp(1, most) as u8, scale: scale as u8 }
}
