//! Statements whose rows the server describes only as it runs them.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StructArray};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use keyway_protocol::{Column, Result, Type, schema};

use super::decode::Rows;
use super::fields::Field;
use super::wire::{Head, Wire};
use super::{CANNOT_BE_PREPARED, Session};
use crate::database::network::{Batch, Cursor};
use crate::{SourceColumn, conform};

impl Session {
    /// For a statement that was prepared without fields. It has no columns unless it may give rows after all.
    pub async fn undescribed(&mut self, sql: &str) -> Result<Vec<SourceColumn>> {
        let unquoted =
            sql.split('\'').step_by(2).flat_map(|part| part.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let words = Vec::from_iter(unquoted.filter(|word| !word.is_empty()).map(str::to_lowercase));
        match Vec::from_iter(words.iter().map(String::as_str))[..] {
            _ if self.wire.code == CANNOT_BE_PREPARED => return Ok(Vec::new()),
            // It changes nothing, so it may run to show its columns.
            ["show", ..] => {
                let head = self.start(sql, &[]).await?;
                let columns =
                    if let Head::Rows(fields) = &head { fields.iter().map(loose).collect() } else { Vec::new() };
                return self.wire.finish(head).await.map(|_| columns);
            }
            ["call", ..] | ["begin", "not", "atomic", ..] => {}
            ["insert" | "replace" | "update" | "delete", ref rest @ ..] if rest.contains(&"returning") => {}
            _ => return Ok(Vec::new()),
        }
        self.gives_objects = Some(sql.into());
        Ok(vec![SourceColumn::new(Column::new("row", Type::Json))])
    }

    /// Runs a statement, and gives each row of each of its results as a JSON object.
    pub fn objects<'a>(&'a mut self, sql: &'a str, columns: &'a [Column]) -> BoxStream<'a, Result<RecordBatch>> {
        let next = move |(wire, mut head): (&'a mut Wire, Option<Head>)| async move {
            while let Some(present) = &head {
                let (rows, goes_on) = some_rows(wire, present).await?;
                if !goes_on {
                    head = if wire.more { Some(wire.head().await?) } else { None };
                }
                if let Some(rows) = rows {
                    let rows: ArrayRef = Arc::new(StructArray::from(rows));
                    let objects = conform(&rows, Type::Json, &columns[0], false).map_err(|refusal| refusal.error)?;
                    let batch = RecordBatch::try_new(schema(columns), vec![objects]).expect("they conform");
                    return Ok(Some((batch, (wire, head))));
                }
            }
            Ok(None)
        };
        let start = async move { self.start(sql, &[]).await.map(|head| (&mut self.wire, Some(head))) };
        stream::once(start).map_ok(move |start| stream::try_unfold(start, next)).try_flatten().boxed()
    }
}

/// Another run may give longer values.
fn loose(field: &Field) -> SourceColumn {
    let mut own = field.column(None, false);
    own.column.width = None;
    own
}

/// A result's next batch, and whether the result goes on.
async fn some_rows(wire: &mut Wire, head: &Head) -> Result<(Option<RecordBatch>, bool)> {
    let Head::Rows(fields) = head else { return Ok((None, false)) };
    let columns = Vec::from_iter(fields.iter().map(|field| loose(field).column));
    let mut rows = Rows::new(wire, head, &columns)?;
    let mut batch = Batch::new(rows.types(), &columns, None);
    let goes_on = rows.read_result(&mut batch).await?;
    Ok((batch.finish()?, goes_on))
}
