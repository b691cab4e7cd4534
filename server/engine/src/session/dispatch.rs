//! Answers a statement from a cached plan, or hands it to the module for its kind.

use std::sync::Arc;

use keyway_dialect::Parameter;
use keyway_protocol::frame::Query;
use keyway_protocol::{Result, SqlState};
use keyway_routing::{Command, Effect, Statement};

use super::Session;
use super::recent::Plans;
use crate::activity::Subject;
use crate::answer::Answer;
use crate::bindings::Restriction;
use crate::ddl::Job;
use crate::epoch::Epoch;
use crate::explain;
use crate::grants;
use crate::plan::{Lease, Pool};
use crate::planning::{self, Afresh};
use crate::procedures;
use crate::scope::Scope;
use crate::transaction::Transaction;
use crate::window;
use crate::write;

impl Session {
    pub(super) fn answer(&mut self, statement: &Arc<Statement>, query: &Query, plans: &mut Plans) -> Result<Answer> {
        if let Some(changes) = &self.changes {
            changes.check().or_else(|failed| match statement.effect() {
                Effect::Commit | Effect::Rollback => Ok(()),
                _ => Err(failed),
            })?;
        }
        if statement.is_write() && !self.queries_only {
            return self.write(statement, query, plans);
        } else if query.batch > 0 {
            return Err(SqlState::NOT_SUPPORTED.error("only INSERT, UPDATE and DELETE can be sent as a batch"));
        }
        statement.check_parameters(query.parameters.len())?;
        statement.check_repeats(&query.parameters)?;
        let values = || statement.slots().iter().map(|slot| slot.value(&query.parameters));
        let restriction = || Restriction::of(statement.prefix(), &query.parameters, &query.key);
        let afresh = |epoch: &Arc<Epoch>, reused| {
            let values = values().map(|value| Parameter::Known(value.clone().into_owned())).collect();
            let mut scope = self.scope(epoch);
            scope.nesting.only_reads |= query.read_only || self.only_reads;
            Ok(Afresh { reused, ..Afresh::new(scope, statement.clone(), values, restriction()?) })
        };
        let pool = plans.pool(&self.engine, statement, query).filter(|_| self.tag.is_none());
        if let Some(mut plan) = pool.and_then(Pool::take)
            && plan.bind(values(), restriction()?)
        {
            self.changes.iter().for_each(|_| plan.bindings.join(&self.seen()));
            return self.reuse(plan, query, || afresh(&plans.epoch, true));
        }

        let (pool, once) = (pool.cloned(), afresh(&plans.epoch, false));
        self.meter.time();
        let (parsed, once) = (statement.parse()?, once?);
        let side_effects = once.scope.side_effects.clone();
        let plan_once = |tree: Box<_>| planning::plan(&once.scope, *tree, &once.values, restriction()?);
        let tree = match parsed.command {
            Command::Query(tree) => tree,
            _ if self.queries_only => return Err(not_a_query()),
            Command::Explain { query, analyze } => {
                return Ok(explain::plan(plan_once(query)?, analyze)?.with(side_effects));
            }
            Command::Windowed(query, window) => return window::start(query, window, once),
            Command::ExplainRoute(query) => {
                return explain::route(plan_once(query)?, self.tablespace(), &self.engine.options.node);
            }
            Command::Call(call) => {
                if procedures::may_change(&call)? && self.user.is_administrator() {
                    self.check_writable(query)?;
                }
                return procedures::call(&call, &Vec::from_iter(values()), once.scope);
            }
            Command::SetSecret => return self.links.set_secret(&self.user, values().next()).map(|()| Answer::none()),
            Command::Access(access) => {
                self.check_definable(query, &once.restriction)?;
                return grants::effect(*access, once.scope, once.values).map(Answer::effect);
            }
            Command::Define(definition) => {
                self.check_definable(query, &once.restriction)?;
                let job = Job { engine: self.engine.clone(), scope: once.scope, values: once.values };
                return Ok(Answer::effect(job.effect(*definition)?).with(side_effects));
            }
            begin @ (Command::Begin | Command::BeginReading) => {
                self.transaction = Some(plans.epoch.clone());
                self.only_reads |= matches!(begin, Command::BeginReading);
                return Ok(Answer::none());
            }
            end => return Ok(self.end_transaction(matches!(end, Command::Commit))),
        };

        if !statement.uses_dblink()
            && self.tag.is_none()
            && plans.admits(statement, query, &parsed.lifted)
            && pool.as_ref().is_none_or(|pool| pool.is_reusable())
        {
            let slots = values().zip(&parsed.lifted).map(|(value, lifted)| match value.ty() {
                Some(ty) if *lifted => Parameter::Open(Some(ty)),
                _ => Parameter::Known(value.clone().into_owned()),
            });
            let plan =
                planning::plan_for_reuse(&once.scope, (*tree).clone(), &slots.collect::<Vec<_>>(), restriction()?);
            let pool = pool.unwrap_or_else(|| {
                let pool = Pool::new(plan.is_some());
                plans.insert(&self.engine, statement, &parsed.lifted, &pool);
                pool
            });
            if let Some(mut plan) = plan.map(|plan| pool.adopt(plan))
                && plan.bind(values(), restriction()?)
            {
                plan.bindings.join(&once.scope.transaction);
                return self.reuse(plan, query, || Ok(Afresh { reused: true, ..once }));
            }
        }
        // Errors of planning are all reported from here, so they do not depend on what was cached.
        let plan = plan_once(tree)?;
        if plan.calls_out && self.queries_only {
            return Err(not_a_query());
        } else if plan.calls_out {
            self.meter.admit()?;
        }
        Ok(Answer::run(plan.into(), || Ok(once))?.with(side_effects))
    }

    /// Runs a cached plan. Costly steps are admitted and listed like any query, though they run on this thread.
    #[inline]
    fn reuse(&self, plan: Lease, query: &Query, afresh: impl FnOnce() -> Result<Afresh>) -> Result<Answer> {
        if !plan.has_costly_steps() {
            return Answer::run(plan, afresh);
        }
        let (_slot, queries) = (self.meter.admit()?, &self.engine.site().queries);
        let tracked =
            queries.enter(plan.bindings.tag(|| queries.tag()), &self.user, Subject::Statement(query.sql.into()));
        let mut answer = Answer::run(plan, afresh)?;
        answer.track(queries, |_| tracked);
        Ok(answer)
    }

    fn write(&mut self, statement: &Arc<Statement>, query: &Query, plans: &mut Plans) -> Result<Answer> {
        let scope = Scope { partial: None, ..self.scope(&plans.epoch) };
        let prepared = match plans.writes.get(query.sql.as_bytes(), || None) {
            Some(prepared) => prepared.clone(),
            None => Arc::new(write::Prepared::new(&scope, statement.clone())?),
        };
        if !query.parameters.is_empty() && !statement.uses_dblink() && prepared.may_be_kept() {
            plans.writes.get(query.sql.as_bytes(), || Some(prepared.clone()));
        }
        self.check_writable(query)?;
        let begin = || Transaction::new(self.planner.runtime());
        let within = self.transaction.is_some().then(|| self.changes.get_or_insert_with(begin).clone());
        let side_effects = scope.side_effects.clone();
        Ok(write::start(scope, prepared, query, within)?.with(side_effects))
    }

    fn end_transaction(&mut self, commits: bool) -> Answer {
        (self.transaction, self.only_reads) = (None, false);
        self.changes.take().map_or_else(Answer::none, |changes| write::end(changes, commits, &self.planner))
    }

    /// Refuses a statement that changes something, where the session may not.
    fn check_writable(&self, query: &Query) -> Result<()> {
        if self.user.rights().is_none() {
            return Err(SqlState::NOT_ALLOWED.error("a session without a user and password is read-only"));
        } else if query.read_only || self.only_reads {
            let what = if query.read_only { "connection" } else { "transaction" };
            return Err(SqlState::READ_ONLY.error(format!("the {what} is read-only")));
        } else if query.isolated {
            let message = "a transaction that writes is READ COMMITTED, and this one has asked for a higher isolation";
            return Err(SqlState::NOT_SUPPORTED.error(message));
        }
        Ok(())
    }

    fn check_definable(&self, query: &Query, restriction: &Restriction) -> Result<()> {
        self.check_writable(query)?;
        if self.changes.is_some() {
            let why = "a definition takes effect at once, and this transaction has written; COMMIT first";
            return Err(SqlState::IN_TRANSACTION.error(why));
        } else if *restriction != Restriction::None {
            return Err(SqlState::NOT_SUPPORTED.error("CREATE, ALTER, DROP, GRANT and REVOKE take no key or partition"));
        }
        Ok(())
    }
}

fn not_a_query() -> keyway_protocol::Error {
    SqlState::READ_ONLY.error("only queries of tables are answered here")
}
