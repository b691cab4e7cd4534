//! A version's manifest: the immutable record of its tables and of the files that hold them.

use std::collections::HashSet;

use keyway_protocol::key::{HASH_FUNCTION, Scheme, can_be_key};
use keyway_protocol::{Column, MAX_PRECISION, Result, SqlState, Type, fold};
use serde::{Deserialize, Serialize};

use crate::Checksum;
use crate::definition::{Connection, Created, Source, TablePolicy};

/// The format of the manifests that this program reads and writes.
pub const FORMAT: u32 = 1;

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
    #[serde(default)]
    pub live: Vec<LiveTable>,
    #[serde(default)]
    pub connections: Vec<Connection>,
    pub views: Vec<View>,
    /// Each is what follows the name in `CREATE FUNCTION`.
    #[serde(default)]
    pub functions: Vec<View>,
    #[serde(default)]
    pub default_connection: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<TablePolicy>,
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub text_indexes: Vec<TextIndex>,
    pub partitions: Vec<Partition>,
}

/// A table whose rows stay in their sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveTable {
    pub name: String,
    pub columns: Vec<Column>,
    pub key: Vec<KeyPart>,
    pub sources: Vec<Source>,
    /// A guess at its size when it was deployed, by which joins are planned.
    pub rows: Option<u64>,
    #[serde(default)]
    pub created: Option<Created>,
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

/// An index of the words in a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextIndex {
    /// By its place among the table's columns.
    pub column: usize,
    pub language: String,
    /// An index in another format than a node's own is not used, as its words may differ.
    pub format: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub rows: u64,
    pub data: StoredFile,
    pub key_index: Option<StoredFile>,
    /// One for each of the table's secondary indexes.
    pub indexes: Vec<StoredFile>,
    /// One for each of the table's text indexes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub text_indexes: Vec<StoredFile>,
}

/// A file, named by its content, so that versions share it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StoredFile {
    pub checksum: Checksum,
    pub bytes: u64,
    /// The XXH3 of the file's footer, which holds those of its batches. It lets a reader check only what it reads.
    pub seal: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub name: String,
    pub sql: String,
}

impl From<&crate::definition::View> for View {
    fn from(view: &crate::definition::View) -> View {
        View { name: view.name.clone(), sql: view.sql.to_string() }
    }
}

impl Manifest {
    /// Of a tablespace that has no versions, and no tables yet.
    pub fn undeployed(tablespace: String, public: bool) -> Manifest {
        let (hash_function, (tables, live, connections, views)) = (HASH_FUNCTION.into(), Default::default());
        Manifest {
            format: FORMAT,
            tablespace,
            hash_function,
            public,
            keep: 1,
            replicas: 1,
            tables,
            live,
            connections,
            views,
            functions: Vec::new(),
            default_connection: None,
            policies: Vec::new(),
        }
    }

    /// The deployed tables, and then the live ones.
    pub fn outlines(&self) -> impl Iterator<Item = Outline<'_>> {
        let deployed = self.tables.iter().map(|Table { name, columns, key, .. }| Outline { name, columns, key });
        deployed.chain(self.live.iter().map(|LiveTable { name, columns, key, .. }| Outline { name, columns, key }))
    }

    /// Every file of every table. Equal content appears once for each use.
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.tables.iter().flat_map(Table::files)
    }

    /// Reads and checks what [`Self::text`] gives.
    pub fn read(text: &[u8]) -> Result<Manifest> {
        let manifest: Manifest = serde_json::from_slice(text)
            .map_err(|cause| SqlState::INVALID_PARAMETER.error(format!("this is not a manifest: {cause}")))?;
        manifest.check().map(|()| manifest)
    }

    /// As it is stored and sent. Its checksum names the version.
    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("a manifest is plain data")
    }

    /// Refuses a manifest that contradicts itself, so that readers may index by what it says.
    pub fn check(&self) -> Result<()> {
        let tables = self.tables.iter().map(|table| &table.name).chain(self.live.iter().map(|table| &table.name));
        let flaw = if self.format != FORMAT {
            format!("has format {}, and this program reads format {FORMAT}", self.format)
        } else if self.hash_function != HASH_FUNCTION {
            format!("names the hash {:?}, and this program has {HASH_FUNCTION}", self.hash_function)
        } else if !are_names([&self.tablespace]) {
            "has no name".into()
        } else if !are_names(tables.chain(self.views.iter().map(|view| &view.name))) {
            "has a table or view whose name is empty or repeated".into()
        } else if self.keep == 0 || self.replicas == 0 {
            "keeps no version or no replica".into()
        } else if let Some((table, flaw)) = self.tables.iter().find_map(|table| Some((table, table.flaw()?))) {
            format!("gives table {:?} {flaw}", table.name)
        } else {
            return self.live.iter().try_for_each(LiveTable::check);
        };
        Err(SqlState::INVALID_PARAMETER.error(format!("the manifest of tablespace {:?} {flaw}", self.tablespace)))
    }
}

fn are_names<'a>(names: impl IntoIterator<Item = &'a String>) -> bool {
    let mut seen = HashSet::new();
    names.into_iter().all(|name| !name.is_empty() && seen.insert(fold(name)))
}

impl KeyPart {
    /// Its name and type, in a table with these columns.
    pub fn column<'a>(&'a self, columns: &'a [Column]) -> &'a Column {
        match self {
            KeyPart::Column(index) => &columns[*index],
            KeyPart::Expression { value } => value,
        }
    }
}

/// What is wrong with a table's columns or its key.
fn flaw(columns: &[Column], key: &[KeyPart]) -> Option<&'static str> {
    let is_key_part = |part: &KeyPart| match part {
        KeyPart::Column(column) => columns.get(*column).is_some_and(|column| can_be_key(column.ty)),
        KeyPart::Expression { value } => can_be_key(value.ty),
    };
    let is_typed = |column: &Column| match column.ty {
        Type::Decimal { precision, scale } => (1..=MAX_PRECISION).contains(&precision) && scale <= precision,
        _ => true,
    };
    Some(if columns.is_empty() || !are_names(columns.iter().map(|column| &column.name)) {
        "no columns, or one whose name is empty or repeated"
    } else if !key.iter().all(is_key_part) {
        "a key on a column that is missing or cannot be one"
    } else if !columns.iter().chain(key.iter().map(|part| part.column(columns))).all(is_typed) {
        "a decimal of impossible precision"
    } else {
        return None;
    })
}

/// What deployed and live tables both have.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub name: &'a str,
    pub columns: &'a [Column],
    pub key: &'a [KeyPart],
}

impl<'a> Outline<'a> {
    /// What is wrong with it.
    pub fn flaw(self) -> Option<&'static str> {
        flaw(self.columns, self.key)
    }

    /// The key's parts, each with its name and type.
    pub fn key_columns(self) -> impl Iterator<Item = &'a Column> {
        self.key.iter().map(|part| part.column(self.columns))
    }
}

impl LiveTable {
    /// The columns that it takes as arguments, when it is called like a function.
    pub fn arguments(&self) -> Vec<String> {
        self.sources.iter().map(Source::arguments).find(|names| !names.is_empty()).unwrap_or_default()
    }

    pub fn check(&self) -> Result<()> {
        let flaw = flaw(&self.columns, &self.key);
        flaw.map_or(Ok(()), |flaw| Err(SqlState::BAD_CONFIGURATION.error(format!("table {:?} has {flaw}", self.name))))
    }
}

impl Partition {
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        [&self.data].into_iter().chain(&self.key_index).chain(&self.indexes).chain(&self.text_indexes)
    }
}

impl Table {
    /// The key's parts, each with its name and type.
    pub fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.key.iter().map(|part| part.column(&self.columns))
    }

    pub fn rows(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.rows).sum()
    }

    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.partitions.iter().flat_map(Partition::files)
    }

    fn flaw(&self) -> Option<&'static str> {
        let is_key = |column: &usize| self.columns.get(*column).is_some_and(|column| can_be_key(column.ty));
        let has_its_indexes = |partition: &Partition| {
            partition.key_index.is_none() == self.key.is_empty()
                && partition.indexes.len() == self.indexes.len()
                && partition.text_indexes.len() == self.text_indexes.len()
        };
        let is_text = |index: &TextIndex| self.columns.get(index.column).is_some_and(|column| column.ty == Type::Text);
        let count = self.partitions.len();
        Some(if let Some(flaw) = flaw(&self.columns, &self.key) {
            flaw
        } else if !self.indexes.iter().all(|index| !index.columns.is_empty() && index.columns.iter().all(is_key)) {
            "an index on a column that is missing or cannot have one"
        } else if !self.text_indexes.iter().all(is_text) {
            "a text index on a column that is missing or is not text"
        } else if count == 0 || count != self.scheme.partitions() as usize || (self.key.is_empty() && count > 1) {
            "the wrong number of partitions"
        } else if matches!(&self.scheme, Scheme::Range { bounds } if !bounds.is_sorted()) {
            "range bounds that are out of order"
        } else if !self.partitions.iter().all(has_its_indexes) {
            "a partition with the wrong indexes"
        } else if self.partitions.iter().map(|partition| u128::from(partition.rows)).sum::<u128>() > i64::MAX as u128 {
            "more rows than can be counted"
        } else {
            return None;
        })
    }
}
