//! A statement with its values, from which plans for one execution are made.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::Query;
use keyway_dialect::Parameter;
use keyway_protocol::{Error, Result, SqlState};
use keyway_routing::{Command, Statement};

use super::{Plan, Scope};
use crate::scan::Restriction;

/// What to try if a query fails before its first row.
pub(crate) struct Afresh {
    pub scope: Scope,
    pub statement: Arc<Statement>,
    pub values: Vec<Parameter>,
    pub restriction: Restriction,
    /// Whether the plan that runs now is a reused one.
    pub reused: bool,
}

impl Afresh {
    /// A reused plan is followed by one for the values, so that no error depends on the cache. A plan that ran out
    /// of memory is followed by a frugal one, and that by nothing.
    pub fn after(self, failure: Error) -> Result<(Plan, Option<Afresh>)> {
        let (values, restriction) = (&self.values, self.restriction.clone());
        match failure.state() {
            SqlState::OUT_OF_MEMORY => Ok((self.scope.plan_frugally(self.query()?, values, restriction)?, None)),
            SqlState::SOURCE_UNAVAILABLE | SqlState::SOURCE_FAILED | SqlState::STRAY_ROW | SqlState::TIMEOUT => {
                Err(failure)
            }
            _ if self.reused => {
                Ok((self.scope.plan(self.query()?, values, restriction)?, Some(Afresh { reused: false, ..self })))
            }
            _ => Err(failure),
        }
    }

    fn query(&self) -> Result<Query> {
        match self.statement.parse()?.command {
            Command::Query(query) => Ok(*query),
            _ => Err(SqlState::INTERNAL.error("only a query is planned again")),
        }
    }
}
