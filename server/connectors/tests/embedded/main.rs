//! Reads real databases through the drivers that run in the node's process.

mod odbc;
mod odbc_types;
mod sqlite;

use std::path::Path;

use arrow::array::RecordBatch;
use futures::{FutureExt, StreamExt, TryStreamExt};
use keyway_catalog::definition::{Connection, Located, Relation, Secret};
use keyway_connectors::database::Client;
use keyway_connectors::{Comparing, SourceColumn};
use keyway_protocol::{Column, Error, Result, SqlState, Type, Value, schema};

struct Session(Box<dyn Client>);

fn connection(url: &str, folder: &Path, properties: &[(&str, &str)]) -> Connection {
    let given = |text: &str| Located::new(Secret(text.into()), "test");
    let properties = properties.iter().map(|(key, value)| (key.to_string(), given(value))).collect();
    Connection {
        name: "c".into(),
        url: given(url),
        folder: folder.into(),
        source_lists: Vec::new(),
        read_only: false,
        properties,
    }
}

fn table(name: &str) -> Relation {
    Relation::Table { schema: None, name: name.into() }
}

impl Session {
    async fn run(&mut self, sql: &str) -> u64 {
        self.0.execute(sql, &[]).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    async fn columns(&mut self, relation: &Relation) -> Vec<SourceColumn> {
        self.0.describe(relation).await.unwrap().columns
    }

    async fn alike(&mut self, relation: &Relation) -> Vec<String> {
        let alike = self.columns(relation).await.into_iter().filter(|it| it.comparing == Comparing::Alike);
        alike.map(|it| it.column.name).collect()
    }

    async fn batches(&mut self, sql: &str, values: &[Value<'_>], columns: &[Column]) -> Result<Vec<RecordBatch>> {
        let batches: Vec<_> = self.0.query(sql, values, columns, None).try_collect().await?;
        assert!(batches.iter().all(|batch| batch.schema() == schema(columns) && batch.num_rows() <= 8192));
        Ok(batches)
    }

    /// The values of a result's one column, read as `ty`.
    async fn read(&mut self, sql: &str, values: &[Value<'_>], ty: Type) -> Result<Vec<String>> {
        let batches = self.batches(sql, values, &[Column::new("v", ty)]).await?;
        let text = |batch: &RecordBatch, row| Value::from_arrow(batch.column(0), row).unwrap().to_string();
        Ok(batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| text(batch, row))).collect())
    }

    /// Cancels a statement that would not end, once `started` is over.
    async fn cancel(&mut self, sql: &str, started: impl Future) -> Error {
        let cancel = self.0.cancel();
        let mut rows = self.0.query(sql, &[], &[], None);
        assert!(rows.next().now_or_never().is_none());
        started.await;
        cancel.await;
        rows.next().await.expect("a cancel is not the end").unwrap_err()
    }
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, state: SqlState, words: &[&str]) -> Error {
    let Err(error) = outcome else { panic!("it should fail with {words:?}") };
    assert!(error.state() == state && words.iter().all(|word| error.message().contains(word)), "{error:?}");
    error
}

/// One of each type that databases have in common, with all the digits that it can have.
fn every_value() -> Vec<Value<'static>> {
    let parsed = [
        ("true", Type::Boolean),
        ("-2147483648", Type::Int),
        ("9223372036854775807", Type::BigInt),
        ("1.5", Type::Real),
        ("0.30000000000000004", Type::Double),
        ("-1234567890123456789012345678.0123456789", Type::Decimal { precision: 38, scale: 10 }),
        ("it's \\ é 日本 😀", Type::Text),
        ("", Type::Text),
        ("\\x00ff5c27", Type::Binary),
        ("1066-10-14", Type::Date),
        ("23:59:59.999999", Type::Time),
        ("2024-03-31 02:30:00.000001", Type::Timestamp),
        ("2024-03-31 02:30:00.000001+02", Type::TimestampTz),
        ("123e4567-e89b-12d3-a456-426614174000", Type::Uuid),
    ];
    parsed.into_iter().map(|(text, ty)| Value::parse(text, ty).unwrap()).chain([Value::Null]).collect()
}
