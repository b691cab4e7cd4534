//! What a connector tells of a source: the leaves that it consists of, and their columns.

use std::sync::Arc;

use keyway_catalog::definition::Origin;
use keyway_protocol::{Column, Type};

use crate::dialect::Dialect;

/// A part of a source that is read as one table.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub origin: Arc<Origin>,
    /// A file's path or URL. Empty where the source is its own one leaf.
    pub name: String,
    /// Columns whose one value is in the path. An empty value is NULL.
    pub constants: Vec<(String, String)>,
    /// Changes whenever the rows or columns do. `None` if the source cannot tell.
    pub stamp: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Description {
    pub columns: Vec<SourceColumn>,
    /// A guess.
    pub rows: Option<u64>,
    /// Of a database.
    pub dialect: Option<Dialect>,
    /// Of a query whose columns a select around it must tell by their places, since their names will not do.
    pub is_numbered: bool,
    /// Whether a row may hold a value of any type, whatever its column's.
    pub is_untyped: bool,
    /// Whatever else the connector has learnt, and wants back with a select.
    pub state: Option<Arc<dyn std::any::Any + Send + Sync>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SourceColumn {
    /// Of the type that holds its values exactly.
    pub column: Column,
    /// The source's own name for its type, in lower case.
    pub native: String,
    /// False if no type holds its values. To read it is then an error that names `native`.
    pub readable: bool,
    pub comparing: Comparing,
    /// SQL to put before and after its name, where the database must convert it for reading.
    pub read_as: Option<(&'static str, &'static str)>,
    /// Of text that is not of the type that bound text has. `comparing` is then of the converted value.
    pub converted: Option<Converted>,
    /// The places to which the source rounds a time's seconds or a float, if it does.
    pub places: Option<u8>,
}

/// SQL to put before and after a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Converted {
    /// Turns the column into the text that is read.
    pub column: (&'static str, &'static str),
    /// Turns bound text into the column's own kind, in which its index finds at least the equal values.
    pub value: Option<(&'static str, &'static str)>,
}

/// How a source compares a column's values, with each other and with bound values, beside how Keyway compares them
/// as they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparing {
    /// It finds the same values equal, puts them in the same order, and finds the same ones NULL.
    Alike,
    /// It finds the same values equal, but orders them otherwise, as a locale does.
    EqualAlike,
    /// It finds more values equal, as a collation that ignores case does.
    Loosely,
    Unknown,
}

impl Leaf {
    /// Of a source that is its own one leaf.
    pub fn whole(origin: &Origin) -> Leaf {
        Leaf { origin: origin.clone().into(), name: String::new(), constants: Vec::new(), stamp: None }
    }
}

impl SourceColumn {
    /// One that the source itself never compares.
    pub fn new(column: Column) -> SourceColumn {
        let native = column.ty.to_string();
        SourceColumn {
            column,
            native,
            readable: true,
            comparing: Comparing::Unknown,
            read_as: None,
            converted: None,
            places: None,
        }
    }

    pub fn unreadable(name: &str, native: &str) -> SourceColumn {
        SourceColumn { native: native.into(), readable: false, ..SourceColumn::new(Column::new(name, Type::Text)) }
    }
}
