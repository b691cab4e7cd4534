//! One stored partition of (name, number) rows. Its key is both columns, and it has an index on the number.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use keyway_catalog::manifest::{self, Index, KeyPart, Manifest, Partition};
use keyway_catalog::{Catalog, Version};
use keyway_protocol::key::{HASH_FUNCTION, Scheme, encode};
use keyway_protocol::{Column, Type, Value, schema};
use keyway_store::{FileWriter, IndexWriter, Place, Table};
use tempfile::TempDir;

pub const KEY: [Type; 2] = [Type::Text, Type::BigInt];

pub type Row = (Option<String>, i64);

pub struct Stored {
    pub batches: Vec<RecordBatch>,
    /// In stored order, each with its batch and row.
    pub rows: Vec<(Row, u32, u32)>,
    pub version: Arc<Version>,
    _folder: TempDir,
}

pub fn key((name, number): &Row) -> Vec<u8> {
    let mut key = Vec::new();
    encode(&name.as_deref().into(), &mut key);
    [key, indexed(*number)].concat()
}

pub fn indexed(number: i64) -> Vec<u8> {
    let mut key = Vec::new();
    encode(&Value::BigInt(number), &mut key);
    key
}

impl Stored {
    pub fn new(mut rows: Vec<Row>, batch_rows: usize) -> Stored {
        rows.sort_by_cached_key(key);
        let columns = vec![Column::new("name", KEY[0]), Column::new("number", KEY[1])];
        let batch = |rows: &[Row]| {
            let names: ArrayRef = Arc::new(StringArray::from_iter(rows.iter().map(|row| row.0.as_deref())));
            let numbers = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.1)));
            RecordBatch::try_new(schema(&columns), vec![names, numbers]).unwrap()
        };
        let batches: Vec<_> = rows.chunks(batch_rows).map(batch).collect();
        let mut data = FileWriter::new(Vec::new(), &schema(&columns)).unwrap();
        batches.iter().for_each(|batch| _ = data.write(batch).unwrap());

        let placed = |(at, row)| (row, (at / batch_rows) as u32, (at % batch_rows) as u32);
        let rows: Vec<_> = rows.into_iter().enumerate().map(placed).collect();
        let index = |key: fn(&Row) -> Vec<u8>| {
            let mut entries: Vec<_> = rows.iter().map(|(row, batch, at)| (key(row), *batch, *at as u16)).collect();
            entries.sort();
            let mut index = IndexWriter::new(Vec::new()).unwrap();
            entries.iter().for_each(|(key, batch, row)| index.push(key, Place::new(*batch, *row)).unwrap());
            index.finish().unwrap()
        };
        let files = [data.finish().unwrap(), index(key), index(|row| indexed(row.1))];

        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::open(folder.path(), "node").unwrap();
        let mut staging = catalog.stage().unwrap();
        files.iter().for_each(|(file, content)| staging.receive(file, &mut content.as_slice()).unwrap());
        let [data, key_index, index] = files.map(|(file, _)| file);
        let table = manifest::Table {
            name: "t".into(),
            fingerprint: String::new(),
            columns,
            key: vec![KeyPart::Column(0), KeyPart::Column(1)],
            scheme: Scheme::Hash { partitions: 1 },
            indexes: vec![Index { columns: vec![1] }],
            text_indexes: Vec::new(),
            partitions: vec![Partition {
                text_indexes: Vec::new(),
                rows: rows.len() as u64,
                data,
                key_index: Some(key_index),
                indexes: vec![index],
            }],
        };
        let manifest = Manifest {
            live: vec![],
            connections: vec![],
            format: manifest::FORMAT,
            tablespace: "s".into(),
            hash_function: HASH_FUNCTION.into(),
            public: false,
            keep: 1,
            replicas: 1,
            tables: vec![table],
            views: Vec::new(),
            functions: Vec::new(),
            default_connection: None,
            policies: Vec::new(),
        };
        let version = catalog.prepare(manifest.text().as_bytes()).unwrap();
        catalog.shelve(&staging, &|_| true).unwrap();
        catalog.publish(&[version], 0).unwrap();
        Stored { batches, rows, version: catalog.snapshot().tablespaces["s"].clone(), _folder: folder }
    }

    /// With nothing mapped yet.
    pub fn table(&self) -> Table {
        Table::new(self.version.clone(), 0)
    }

    pub fn partition(&self) -> &Partition {
        &self.version.manifest.tables[0].partitions[0]
    }
}
