//! A version's manifest: the immutable record of its tables and of the files that hold them.

use keyway_protocol::Column;
use keyway_protocol::key::Scheme;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub tablespace: String,
    /// The key hash; see [`keyway_protocol::key::HASH_FUNCTION`].
    pub hash_function: String,
    pub public: bool,
    pub keep: u32,
    pub replicas: u32,
    pub tables: Vec<Table>,
    pub views: Vec<View>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    /// A digest of the table's definition and input, by which an unchanged table is known.
    pub fingerprint: String,
    pub columns: Vec<Column>,
    /// Empty for a table without a key, which has one partition.
    pub key: Vec<KeyPart>,
    pub scheme: Scheme,
    pub indexes: Vec<Index>,
    pub partitions: Vec<Partition>,
}

/// One column or expression of a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum KeyPart {
    /// By its place among the table's columns.
    Column(usize),
    /// SQL over the table's columns. `value` is named by that SQL, and is kept in the key index alone.
    Expression { value: Column },
}

/// A secondary index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// By their places among the table's columns.
    pub columns: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub rows: u64,
    pub data: StoredFile,
    pub key_index: Option<StoredFile>,
    /// One for each of the table's secondary indexes.
    pub indexes: Vec<StoredFile>,
}

/// A file, named by its content, so that versions share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StoredFile {
    /// BLAKE3, in hexadecimal.
    pub checksum: String,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub name: String,
    pub sql: String,
}

impl Table {
    /// The key's parts, each with its name and type.
    pub fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.key.iter().map(|part| match part {
            KeyPart::Column(index) => &self.columns[*index],
            KeyPart::Expression { value } => value,
        })
    }

    pub fn rows(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.rows).sum()
    }
}
