//! The node's own connectors pass the suite.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use keyway_tests::s3::Bucket;
use keyway_tests::{Node, workbooks};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use super::assert_conforms;
use crate::live::{Engine, Store};

const SOURCE: &str = "[tables.t]\nsources = [{ connection = 'c', table = 't' }]";
const CSV: &str = "n,word\n1,a\n2,B\n,a \n3,\n";

#[test]
fn every_database_conforms() {
    let node = Node::start();
    for engine in [Engine::Postgres, Engine::MariaDb, Engine::Sqlite, Engine::Odbc] {
        let store = Store::new(engine, &node, "t");
        store.run(match engine {
            Engine::Sqlite => "CREATE TABLE t (n INTEGER, word TEXT COLLATE NOCASE, price REAL, day TEXT) STRICT;",
            _ => "CREATE TABLE t (n INT, word VARCHAR(9), price DECIMAL(5,2), day DATE);",
        });
        store.run(
            "INSERT INTO t VALUES (1, 'b', 1.5, '2024-02-29'), (-2, 'B', -0.25, '1969-12-31'), (1, 'b ', 0, NULL),
             (2147483647, 'é', 999.99, '2024-03-01'), (NULL, '', NULL, '2024-02-29'), (7, NULL, 1.5, NULL), (0, 'a', 2, NULL);",
        );
        let more: &[_] = if engine == Engine::Odbc { &[] } else { &["limit", "order"] };
        assert_conforms(&(store.connection("c") + SOURCE), &[&["tables", "filters", "groups"], more].concat());
    }
}

#[test]
fn every_format_of_file_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![Some(1), Some(2), None, None, Some(3)]));
    let words = Arc::new(StringArray::from(vec![Some("a"), Some("B"), Some("é"), None, Some("")]));
    let batch = RecordBatch::try_from_iter([("n", numbers), ("word", words)]).unwrap();
    // Small groups, so that hints skip some.
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(2)).build();
    let mut parquet = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    parquet.write(&batch).unwrap();
    let files = [
        ("t.csv", CSV.into()),
        ("t.jsonl", b"{\"n\": 1, \"word\": \"a\"}\n{\"n\": 2}\n".into()),
        ("t.parquet", parquet.into_inner().unwrap()),
        ("t.xlsx", workbooks::xlsx(&[("s", "n|word\n1|a\n2|B")])),
    ];
    let source = |(name, content): (&str, Vec<u8>)| {
        std::fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name)
    };
    assert_conforms(&format!("[tables.t]\nsources = {:?}", files.map(source)), &["columns", "limit", "hints"]);
}

#[test]
fn an_object_store_conforms() {
    let bucket = Bucket::private();
    bucket.put("t.csv", CSV);
    let source = "[tables.t]\nsources = [{ connection = 'c', path = 't.csv' }]";
    assert_conforms(&format!("[connections.c]\n{}\n{source}", bucket.connection("")), &["columns", "limit"]);
}
