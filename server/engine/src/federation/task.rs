//! A statement that a node is asked to run as a sub-query.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Sort};
use keyway_catalog::definition::sortable_column;
use keyway_dialect::error;
use keyway_protocol::{Column, Result, SqlState};
use serde::{Deserialize, Serialize};

use crate::supply::scan;
use crate::user::User;

/// As errors name it.
pub(crate) const SUB_QUERY: &str = "the sub-query";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub sql: String,
    pub source_list: Option<String>,
    pub ranking: Ranking,
    pub nesting: Nesting,
}

/// Where a session stands among the sub-queries of another.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Nesting {
    pub level: u32,
    /// Whether this node counts as the holder of what any node of its cluster could read.
    pub leads: bool,
    /// Whether the client's connection or transaction is read-only.
    pub only_reads: bool,
}

impl Default for Nesting {
    fn default() -> Nesting {
        Nesting { level: 0, leads: true, only_reads: false }
    }
}

/// The order in which a source's rows are taken, and how many are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ranking {
    /// Each a column, whether it ascends, and whether NULL comes first.
    pub order: Vec<(String, bool, bool)>,
    pub limit: Option<usize>,
}

impl Ranking {
    pub fn is_plain(&self) -> bool {
        self.order.is_empty() && self.limit.is_none()
    }

    /// The places of the columns to sort by.
    pub fn keys(&self, columns: &[Column]) -> Result<Vec<usize>> {
        let unknown = |why| SqlState::UNKNOWN_COLUMN.error(format!("ORDER BY: {why}"));
        self.order.iter().map(|(name, ..)| sortable_column(name, columns).map_err(unknown)).collect()
    }

    /// One step over all of a table.
    pub fn plan(&self, table: Arc<dyn TableProvider>, columns: &[Column]) -> Result<LogicalPlan> {
        let (input, keys) = (scan(table)?, self.keys(columns)?);
        if keys.is_empty() || self.limit == Some(0) {
            return LogicalPlanBuilder::from(input).limit(0, self.limit).and_then(|it| it.build()).map_err(error);
        }
        let key = |(place, (_, ascends, nulls_first)): (usize, &(String, bool, bool))| {
            Expr::from(input.schema().qualified_field(place)).sort(*ascends, *nulls_first)
        };
        let expr = keys.into_iter().zip(&self.order).map(key).collect();
        Ok(LogicalPlan::Sort(Sort { expr, input: input.into(), fetch: self.limit }))
    }
}

pub(crate) fn admit_to_source_list(user: &User) -> Result<()> {
    user.require_administrator("pass SQL to a source list")
}
