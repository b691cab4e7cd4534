//! What a statement is planned with, and what comes of that.

use datafusion::logical_expr::LogicalPlan;
use keyway_protocol::{Column, Type, Value};

/// What is known of a placeholder when its statement is planned.
#[derive(Clone, Debug, PartialEq)]
pub enum Parameter {
    /// Means what the literal would.
    Known(Value<'static>),
    /// Stays in the plan, to be bound at execution, never to NULL. Without a type, the statement can only be described.
    Open(Option<Type>),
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
    /// False if the plan holds the time of planning, a random value or a call's rows, and so must not be cached.
    pub repeatable: bool,
    /// Whether the plan has one more placeholder than the statement has parameters, which stands for [`crate::now`].
    pub reads_clock: bool,
}
