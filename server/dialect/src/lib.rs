//! Gives DataFusion the meaning of PostgreSQL's SQL.

mod first;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::logical_expr::LogicalPlan;
use keyway_protocol::{Column, Result, Type, Value};

pub use first::{builder, error, expression, external, plan, scalar, schema, view_columns};

/// What is known of a placeholder when its statement is planned.
#[derive(Clone, Debug, PartialEq)]
pub enum Parameter {
    /// Means what the literal would.
    Known(Value<'static>),
    /// Stays in the plan, to be bound at execution. Without a type, the statement can only be described.
    Open(Option<Type>),
}

/// What a name in `FROM` stands for.
#[derive(Clone, Debug)]
pub enum Relation {
    /// The provider's schema is [`schema`] of the columns.
    Table { tablespace: String, name: String, columns: Vec<Column>, provider: Arc<dyn TableProvider> },
    /// The bare names of its query resolve in its own tablespace.
    View { tablespace: String, name: String, sql: String },
}

/// The tables and views that a statement may name. Names arrive as written, and match without regard to case.
pub trait Names {
    fn default_tablespace(&self) -> Option<&str>;

    /// Fails if the tablespace is unknown or closed to the user.
    fn relation(&self, tablespace: &str, name: &str) -> Result<Option<Relation>>;

    fn relation_names(&self, tablespace: &str) -> Vec<String>;
}

/// The settings of a session that bear on a statement's meaning.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Settings {
    pub zone: String,
    pub user: String,
    /// Splout's rule: a double-quoted word that names no column is a string.
    pub quoted_strings: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { zone: "UTC".into(), user: String::new(), quoted_strings: false }
    }
}

/// A query whose names and types are settled.
#[derive(Clone, Debug)]
pub struct Planned {
    /// Analysed, but not yet optimised.
    pub plan: LogicalPlan,
    pub columns: Vec<Column>,
    pub parameters: Vec<Option<Type>>,
    /// False if the plan holds the time of planning or a random value, and so must not be cached.
    pub repeatable: bool,
}
