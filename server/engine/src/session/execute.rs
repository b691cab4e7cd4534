//! What comes before a statement is answered: its scanned text, the present plans, its hints and its meter.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use keyway_protocol::frame::Query;
use keyway_protocol::{Result, SqlState};
use keyway_routing::{Hints, Statement};

use super::Session;
use super::recent::Plans;
use crate::activity::{Subject, Tag};
use crate::answer::Answer;

/// Text up to this length takes no time to scan.
const SHORT: usize = 4 << 10;

impl Session {
    pub fn execute(&mut self, query: &Query) -> Result<Answer> {
        let mut plans = self.present_plans()?;
        if query.transactional {
            self.transaction.get_or_insert_with(|| plans.epoch.clone());
        }
        let mut statements = std::mem::take(&mut self.statements);
        // Text with parameters comes again, so it is scanned once. Text without seldom does.
        let (text, comes_again) = (query.sql.as_bytes(), !query.parameters.is_empty());
        let answer = match comes_again.then(|| statements.get(text, || self.engine.statements.get(text))).flatten() {
            Some(statement) => self.metered(statement, query, &mut plans),
            None => self.scan(query.sql).and_then(|statement| {
                let answer = self.metered(&statement, query, &mut plans);
                if comes_again && !statement.uses_dblink() {
                    self.engine.statements.insert(text, &statement);
                }
                answer
            }),
        };
        let version = plans.version;
        (self.statements, self.plans) = (statements, Some(plans));
        answer.map(|answer| answer.of_version(version, query.max_rows))
    }

    /// Whether a cached plan answers a query with stored rows as they are, so that to execute it is next to no work.
    pub fn only_fetches(&mut self, query: &Query) -> bool {
        let Ok(mut plans) = self.present_plans() else { return false };
        let statement = self.engine.statements.get(query.sql.as_bytes());
        let statement =
            statement.or_else(|| (query.sql.len() < SHORT).then(|| Statement::scan(query.sql).ok().map(Arc::new))?);
        let statement =
            statement.filter(|it| it.hints().is_none() && it.check_parameters(query.parameters.len()).is_ok());
        let plan = statement.and_then(|statement| plans.pool(&self.engine, &statement, query)?.take());
        self.plans = Some(plans);
        plan.is_some_and(|plan| plan.only_fetches())
    }

    /// They are taken from the session, and are to be put back.
    #[inline]
    fn present_plans(&mut self) -> Result<Plans> {
        if let Some(later) = self.transaction.as_ref().and_then(|held| self.engine.epochs.on_present_terms(held)) {
            (self.transaction, self.plans) = (Some(later), None);
        }
        let is_current = |plans: &Plans| self.transaction.is_some() || self.engine.epochs.is_current(&plans.epoch);
        let has_expired = self.user.rights().is_some_and(|rights| rights.has_expired());
        Ok(match self.plans.take().filter(is_current) {
            Some(plans) if !has_expired => plans,
            _ => {
                // In this order, so that an epoch never keeps a plan that was made with earlier grants than its own.
                let epoch = self.epoch();
                self.user = self.user.renewed(&self.engine.users)?;
                let version = self.tablespace().map_or(0, |name| epoch.version(name));
                Plans::new(epoch, version, &self.settings)
            }
        })
    }

    fn scan(&self, sql: &str) -> Result<Arc<Statement>> {
        Statement::scan(sql).map(Arc::new).inspect_err(|mistake| self.meter.count_mistake(mistake))
    }

    fn metered(&mut self, statement: &Arc<Statement>, query: &Query, plans: &mut Plans) -> Result<Answer> {
        self.meter.begin();
        let mut answer = guarded(|| self.follow_hints(statement, query, plans));
        self.meter.settle(statement, &self.user, self.transaction.is_some(), &mut answer);
        answer
    }

    /// A statement with hints is tracked from before it is planned.
    fn follow_hints(&mut self, statement: &Arc<Statement>, query: &Query, plans: &mut Plans) -> Result<Answer> {
        let Some(Hints { timeout, workload }) = statement.hints() else { return self.answer(statement, query, plans) };
        let (queries, outer) = (self.engine.site().queries.clone(), self.tag.clone());
        let tag = outer.clone().unwrap_or_else(|| queries.tag());
        let tag = self.tag.insert(Tag { workload: workload.clone().or(tag.workload), ..tag }).clone();
        let mut tracked = queries.enter(tag, &self.user, Subject::Statement(query.sql.into()));
        timeout.iter().for_each(|timeout| tracked.limit(*timeout, &self.planner.workers));
        let answer = self.answer(statement, query, plans);
        self.tag = outer;
        let mut answer = answer?;
        answer.track(&queries, |_| tracked);
        Ok(answer)
    }
}

/// A panic fails one statement, not its session.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(SqlState::INTERNAL.error(format!("internal error: {}", cause.unwrap_or("a panic"))))
    })
}
