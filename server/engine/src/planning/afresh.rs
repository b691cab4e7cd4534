//! A statement with its values, from which plans for one execution are made.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::Query;
use keyway_dialect::Parameter;
use keyway_protocol::{Error, Result, SqlState};
use keyway_routing::{Command, Statement};

use super::{plan, plan_once};
use crate::bindings::Restriction;
use crate::plan::Plan;
use crate::planner::Style;
use crate::scope::Scope;

/// What to try if a query fails before its first row.
#[derive(Clone)]
pub(crate) struct Afresh {
    pub scope: Scope,
    pub statement: Arc<Statement>,
    pub values: Vec<Parameter>,
    pub restriction: Restriction,
    /// Whether the plan that runs now is a reused one.
    pub reused: bool,
    /// Whether it is a frugal one.
    pub frugal: bool,
    /// Whether a plan has lost a node already.
    pub lost_node: bool,
    /// What earlier plans have found damaged.
    pub damage: Vec<Error>,
}

impl Afresh {
    pub fn new(scope: Scope, statement: Arc<Statement>, values: Vec<Parameter>, restriction: Restriction) -> Afresh {
        Afresh {
            scope,
            statement,
            values,
            restriction,
            reused: false,
            frugal: false,
            lost_node: false,
            damage: Vec::new(),
        }
    }

    /// A reused plan is followed by one for the values, so that no error depends on the cache. A plan that ran out
    /// of memory is followed by a frugal one, and that only by another.
    ///
    /// Stages that lost a node are made again, now that it is known to be down. If they fail too, or a deadline is
    /// running, a plan without stages follows, whose scans try every replica. A plan that found damage is followed by
    /// one that fetches that partition, for as long as the damage is news.
    pub fn after(mut self, failure: Error, failed: &Plan) -> Result<(Plan, Afresh)> {
        let (values, restriction) = (&self.values, self.restriction.clone());
        match failure.state() {
            SqlState::OUT_OF_MEMORY => {
                let style = Style::Frugal(failed.watch.joined_bytes());
                let plan = plan_once(&self.scope, self.query()?, values, restriction, Some(style))?;
                Ok((plan, Afresh { frugal: true, ..self }))
            }
            _ if self.frugal => Err(failure),
            SqlState::SOURCE_UNAVAILABLE | SqlState::SOURCE_FAILED | SqlState::STRAY_ROW | SqlState::TIMEOUT => {
                Err(failure)
            }
            SqlState::NODE_UNAVAILABLE | SqlState::DAMAGED if failed.is_staged => {
                let has_deadline = self.scope.partial.as_ref().is_some_and(|partial| partial.deadline.is_some());
                let style = (self.lost_node || has_deadline).then_some(Style::Unstaged);
                let plan = plan_once(&self.scope, self.query()?, values, restriction, style)?;
                Ok((plan, Afresh { lost_node: true, ..self }))
            }
            SqlState::NODE_UNAVAILABLE => Err(failure),
            SqlState::DAMAGED if self.scope.planner.others().is_some() && !self.damage.contains(&failure) => {
                self.damage.push(failure);
                let plan = plan_once(&self.scope, self.query()?, values, restriction, Some(Style::Unstaged))?;
                Ok((plan, Afresh { reused: false, ..self }))
            }
            _ if self.reused => Ok((self.plan()?, self)),
            _ => Err(failure),
        }
    }

    /// A plan for the values, in place of a reused one.
    pub fn plan(&mut self) -> Result<Plan> {
        self.reused = false;
        plan(&self.scope, self.query()?, &self.values, self.restriction.clone())
    }

    fn query(&self) -> Result<Query> {
        match self.statement.parse()?.command {
            Command::Query(query) | Command::Windowed(query, _) => Ok(*query),
            _ => Err(SqlState::INTERNAL.error("only a query is planned again")),
        }
    }
}
