//! Reads real files through the connectors.

mod csv;
mod declared;
mod files;
mod fixed;
mod inferred;
mod json;
mod parquet;

use keyway_catalog::definition::Tablespace;
use keyway_connectors::Source;
use keyway_protocol::{Error, Result, Value, schema};
use tempfile::TempDir;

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
    fn open(&self, from: &str, columns: &str) -> Result<Box<dyn Source>> {
        let columns = if columns.is_empty() { String::new() } else { format!("columns = '{columns}'") };
        let path = self.0.path().join(".t.toml");
        std::fs::write(&path, format!("name = 't'\n[tables.t]\nfrom = {from}\n{columns}")).unwrap();
        keyway_connectors::open(&Tablespace::read(&path)?.tables[0])
    }

    fn read(&self, from: &str, columns: &str) -> Result<Table> {
        let source = self.open(from, columns)?;
        let (columns, mut rows, mut bytes) = (source.columns()?, Vec::new(), 0);
        for chunk in source.parts()?.into_iter().flatten() {
            let chunk = chunk?;
            assert_eq!(chunk.batch.schema(), schema(&columns));
            assert!(chunk.batch.get_array_memory_size() < 8 << 20, "a chunk is bounded in bytes");
            bytes += chunk.bytes_read;
            rows.extend((0..chunk.batch.num_rows()).map(|row| {
                let cells = chunk.batch.columns().iter().map(|array| match Value::from_arrow(array, row).unwrap() {
                    Value::Null => "∅".into(),
                    value => value.to_string(),
                });
                Vec::from_iter(cells).join("|")
            }));
        }
        assert_eq!(bytes, source.bytes(), "progress ends at the input's size");
        let columns = columns.iter().map(|column| format!("{} {}", column.name, column.ty));
        let columns = Vec::from_iter(columns).join(", ").replace("character varying", "text");
        Ok(Table { columns: columns.replace(" without time zone", ""), rows })
    }
}

/// Reads one file with some options.
fn read(name: &str, content: impl AsRef<[u8]>, options: &str, columns: &str) -> Result<Table> {
    let comma = if options.is_empty() { "" } else { ", " };
    Folder::new().with(name, content).read(&format!("{{ path = '{name}'{comma}{options} }}"), columns)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &[&str]) -> Error {
    let error = outcome.expect_err("it should be refused");
    for word in words {
        assert!(error.message().contains(word), "{word:?} is not in: {error}");
    }
    error
}
