//! `CREATE`, `ALTER`, `DROP`, `GRANT` and `REVOKE`. Only what is listed here is accepted, so no clause is ever passed over.

mod access;
mod function;
mod reader;
mod statement;
mod table;

use sqlparser::ast::{DataType, Query, Value};

pub(crate) use self::access::read_access;
pub use self::access::{Access, Action, Privilege, Validity};
pub use self::function::{Function, parse_function};
pub(crate) use self::statement::read;

#[derive(Clone, Debug)]
pub enum Definition {
    /// An index is created on the table that `name` names.
    Create {
        name: Name,
        existing: Existing,
        object: Object,
    },
    Alter {
        table: Name,
        if_exists: bool,
        alteration: Alteration,
    },
    Drop {
        kind: Kind,
        names: Vec<Name>,
        if_exists: bool,
        cascade: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Name {
    pub tablespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Table,
    Index,
    View,
    Function,
    Schema,
    Connection,
}

/// What to do if the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Keep,
    Replace,
}

#[derive(Clone, Debug)]
pub enum Object {
    Table(NewTable),
    Index(NewIndex),
    /// Its query.
    View(String),
    /// All that follows its name; see [`parse_function`].
    Function(String),
    Schema,
    /// Its `url` and its properties. A value may be a placeholder.
    Connection(Vec<(String, Value)>),
}

#[derive(Clone, Debug, Default)]
pub struct NewTable {
    pub columns: Vec<NewColumn>,
    pub primary_key: Vec<String>,
    pub unique: Vec<NewIndex>,
    pub connection: Option<String>,
    pub filling: Option<Filling>,
}

/// The query of `CREATE TABLE AS`.
#[derive(Clone, Debug)]
pub struct Filling {
    /// For its first columns.
    pub labels: Vec<String>,
    pub query: Box<Query>,
    pub with_data: bool,
}

#[derive(Clone, Debug)]
pub struct NewColumn {
    pub name: String,
    pub ty: DataType,
    pub not_null: bool,
    /// An expression.
    pub default: Option<String>,
    pub generated: Option<Generated>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generated {
    Always,
    ByDefault,
}

#[derive(Clone, Debug)]
pub struct NewIndex {
    pub name: Option<String>,
    pub columns: Vec<String>,
    pub unique: bool,
}

#[derive(Clone, Debug)]
pub enum Alteration {
    Rename(String),
    AddColumn { column: NewColumn, if_not_exists: bool },
    DropColumn { name: String, if_exists: bool, cascade: bool },
    RenameColumn { from: String, to: String },
    SetDefault { column: String, default: Option<String> },
    AddUnique(NewIndex),
    DropConstraint { name: String, if_exists: bool },
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
