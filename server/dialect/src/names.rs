//! The tables, views and functions that a statement may name, which the dialect's caller supplies.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use keyway_protocol::{Column, Error, Result, SqlState, Value};

/// What a name in `FROM` stands for.
#[derive(Clone, Debug)]
pub enum Relation {
    /// The provider's schema is [`crate::schema`] of the columns.
    Table { tablespace: String, name: String, columns: Vec<Column>, provider: Arc<dyn TableProvider> },
    /// The bare names of its query resolve in its own tablespace.
    View { tablespace: String, name: String, sql: String },
}

/// A call in `FROM` of a function whose rows come from outside the dialect.
pub struct Call<'a> {
    /// In lower case, as are the names of arguments.
    pub name: &'a str,
    pub arguments: Vec<Argument>,
    pub in_view: bool,
}

pub struct Argument {
    pub name: Option<String>,
    /// NULL for a parameter of a statement that is only described.
    pub value: Value<'static>,
}

impl Call<'_> {
    pub fn refused_in_view(&self) -> Error {
        SqlState::NOT_SUPPORTED.error(format!("{} cannot be used in a view or a key; define a live table", self.name))
    }
}

/// The rows of a [`Call`]. The provider's schema is [`crate::schema`] of the columns, but for their names.
pub struct Supplied {
    pub columns: Vec<Column>,
    pub provider: Arc<dyn TableProvider>,
}

/// The tables and views that a statement may name. Names arrive as written, and match without regard to case.
pub trait Names {
    fn default_tablespace(&self) -> Option<&str>;

    /// Fails if the tablespace is unknown or closed to the user.
    fn relation(&self, tablespace: &str, name: &str) -> Result<Option<Relation>>;

    fn relation_names(&self, tablespace: &str) -> Vec<String>;

    /// What follows the name in the `CREATE FUNCTION` of a tablespace's own function. Fails as `relation` does.
    fn definition(&self, _tablespace: &str, _name: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// The columns of a table that are its arguments, in order. Only a table with some can be called.
    fn arguments(&self, _tablespace: &str, _name: &str) -> Vec<String> {
        Vec::new()
    }

    /// Those who only check stored SQL supply no rows.
    fn function(&self, call: Call) -> Result<Supplied> {
        Err(call.refused_in_view())
    }
}

/// For SQL that may name no table, and no function that a user has defined.
pub struct NoNames;

impl Names for NoNames {
    fn default_tablespace(&self) -> Option<&str> {
        None
    }

    fn relation(&self, _: &str, _: &str) -> Result<Option<Relation>> {
        Ok(None)
    }

    fn relation_names(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
}
