//! Reads real files through the connectors.

#[cfg(feature = "flight")]
mod adapter;
mod conformance;
mod csv;
mod declared;
mod files;
mod fixed;
mod inferred;
mod json;
mod json_path;
mod live;
#[cfg(feature = "mqtt")]
mod mqtt;
mod parquet;
mod parsers;
mod pool;
mod s3;
mod servers;
mod sheets;
mod statistics;
#[cfg(feature = "web")]
mod web;

use arrow::array::RecordBatch;
use keyway_catalog::definition::Tablespace;
use keyway_connectors::Source;
use keyway_protocol::{Column, Error, Result, Value, schema};
use tempfile::TempDir;

/// A file in a folder that holds the keys of the connection `c`.
const CONNECTION: &str = ".connection";

/// Input files, beside a tablespace file that has one table.
struct Folder(TempDir);

/// What a source gave: `name type` for each column, and each row's values joined by `|`.
#[derive(Debug, PartialEq)]
struct Table {
    columns: String,
    rows: Vec<String>,
}

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::Builder::new().prefix("a [b] ").tempdir().unwrap())
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Folder {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    /// `from` is TOML. Empty `columns` are not declared.
    fn tablespace(&self, from: &str, columns: &str) -> Result<Tablespace> {
        let columns = if columns.is_empty() { String::new() } else { format!("columns = '{columns}'") };
        let path = self.0.path().join(".t.toml");
        let connection = std::fs::read_to_string(self.0.path().join(CONNECTION));
        let connection = connection.map(|keys| format!("[connections.c]\n{keys}")).unwrap_or_default();
        std::fs::write(&path, format!("name = 't'\n[tables.t]\nfrom = {from}\n{columns}\n{connection}")).unwrap();
        Tablespace::read(&path)
    }

    fn open(&self, from: &str, columns: &str) -> Result<Box<dyn Source>> {
        let Tablespace { mut tables, live, .. } = self.tablespace(from, columns)?;
        keyway_connectors::open(&tables[0].from.clone(), tables.remove(0).columns, &live.connections)
    }

    fn read(&self, from: &str, columns: &str) -> Result<Table> {
        let source = self.open(from, columns)?;
        let (columns, mut rows, mut bytes) = (source.columns()?, Vec::new(), 0);
        for chunk in source.parts()?.into_iter().flatten() {
            let chunk = chunk?;
            assert_eq!(chunk.batch.schema(), schema(&columns));
            assert!(chunk.batch.get_array_memory_size() < 8 << 20, "a chunk is bounded in bytes");
            bytes += chunk.bytes_read;
            rows.extend(printed(&chunk.batch));
        }
        assert_eq!(bytes, source.bytes(), "progress ends at the input's size");
        Ok(Table { columns: typed(&columns), rows })
    }
}

fn printed(batch: &RecordBatch) -> Vec<String> {
    let cell = |array, row| match Value::from_arrow(array, row).unwrap() {
        Value::Null => "∅".into(),
        value => value.to_string(),
    };
    let row = |row| Vec::from_iter(batch.columns().iter().map(|array| cell(array, row))).join("|");
    (0..batch.num_rows()).map(row).collect()
}

fn typed(columns: &[Column]) -> String {
    let columns = Vec::from_iter(columns.iter().map(|column| format!("{} {}", column.name, column.ty)));
    columns.join(", ").replace("character varying", "text").replace(" without time zone", "")
}

/// Reads one file with some options. What can be deployed must give the same as a live source.
fn read(name: &str, content: impl AsRef<[u8]>, options: &str, columns: &str) -> Result<Table> {
    let (folder, comma) = (Folder::new().with(name, content), if options.is_empty() { "" } else { ", " });
    let from = format!("{{ path = '{name}'{comma}{options} }}");
    let deployed = folder.read(&from, columns)?;
    if !options.contains("allow_missing") {
        assert_eq!(
            live::Live::new(&folder, &from, columns).and_then(|live| live.read()).as_ref().ok(),
            Some(&deployed)
        );
    }
    Ok(deployed)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &[&str]) -> Error {
    let error = outcome.expect_err("it should be refused");
    for word in words {
        assert!(error.message().contains(word), "{word:?} is not in: {error}");
    }
    error
}
