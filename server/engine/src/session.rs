//! One client's statements, from text to answer.

use std::sync::{Arc, Weak};
use std::time::Duration;

use keyway_catalog::Level;
use keyway_dialect::{Parameter, Settings};
use keyway_protocol::frame::{Hold, Query, Standing};
use keyway_protocol::key::TablespaceMap;
use keyway_protocol::wire::Writer;
use keyway_protocol::{Result, SqlState, Type, Value, fold};
use keyway_routing::{Command, Effect, Hints, Prefix, Slot, Statement};

use crate::access::{self, User};
use crate::activity::{Meter, Subject, Tag, Tracker, guarded};
use crate::answer::{Answer, Heading};
use crate::dblink::Links;
use crate::ddl::Job;
use crate::engine::Engine;
use crate::epoch::{Epoch, Holders};
use crate::explain;
use crate::federation::Nesting;
use crate::partial::Partial;
use crate::plan::{Afresh, Planner, Pool, Scope};
use crate::procedures::{self, DEFAULT_TABLESPACE};
use crate::recent::{Plans, Recent};
use crate::scan::Restriction;
use crate::write::{self, Transaction};

/// Text up to this length takes no time to scan.
const SHORT: usize = 4 << 10;

#[derive(Clone, Debug, Default)]
pub struct SessionOptions {
    pub user: User,
    pub tablespace: Option<String>,
    pub zone: Option<String>,
    /// Whether a double-quoted word that names no column is a string.
    pub quoted_strings: bool,
    /// Columns that must be keys of the tablespace.
    pub keys: Vec<String>,
    /// Whether to refuse every statement that could change anything, here or in another database.
    pub queries_only: bool,
    /// Whether a result may lack, with a warning, the rows of sources and nodes that do not answer.
    pub partial: bool,
    /// How long a partial result waits for them; `None` for no limit.
    pub partial_deadline: Option<Duration>,
}

/// What a statement takes and gives.
pub struct Description {
    pub parameters: Vec<Option<Type>>,
    pub heading: Option<Arc<Heading>>,
}

/// Planning happens on the caller's thread, which needs a deep stack.
pub struct Session {
    engine: Arc<Engine>,
    planner: Arc<Planner>,
    /// With its grants as they stood when `plans` was made.
    user: User,
    /// As deployed.
    tablespace: Option<String>,
    partial: Option<Partial>,
    queries_only: bool,
    /// Stands for all of the above in the plan cache's keys.
    settings: Vec<u8>,
    statements: Recent<Statement>,
    /// Of the latest statement's epoch.
    plans: Option<Plans>,
    transaction: Option<Arc<Epoch>>,
    /// Of the open transaction, once it has written.
    changes: Option<Arc<Transaction>>,
    /// Whether the open transaction began `READ ONLY`.
    only_reads: bool,
    links: Links,
    meter: Meter,
    /// For a sub-query of another session, which has chosen the epoch.
    within: Option<(Arc<Epoch>, Nesting)>,
    /// Of the query that it works for, or of its present statement if that names a workload.
    pub(crate) tag: Option<Tag>,
}

impl Session {
    /// The stack that a thread needs to plan or run the deepest statement that is allowed.
    pub const STACK: usize = 64 << 20;

    pub fn open(engine: &Arc<Engine>, options: SessionOptions) -> Result<Session> {
        Session::open_within(engine, options, None)
    }

    pub(crate) fn open_within(
        engine: &Arc<Engine>,
        options: SessionOptions,
        within: Option<(Arc<Epoch>, Nesting)>,
    ) -> Result<Session> {
        let SessionOptions { user, tablespace, zone, quoted_strings, keys, queries_only, partial, partial_deadline } =
            options;
        let epoch = within.as_ref().map_or_else(|| engine.epoch(), |(epoch, _)| epoch.clone());
        let tablespace = tablespace.filter(|name| fold(name) != DEFAULT_TABLESPACE || epoch.knows(name));
        let tablespace = tablespace.map(|name| epoch.tablespace(&user, &name)).transpose()?;
        if tablespace.is_none() && user.is_anonymous() {
            return Err(SqlState::NOT_AUTHENTICATED.error("give a user and password, or name a public tablespace"));
        }
        let readable = Vec::from_iter(tablespace.iter().filter(|_| !keys.is_empty()).flat_map(|tablespace| {
            let manifest = tablespace.manifest();
            manifest.outlines().filter(|table| user.may(Level::Read, manifest, Some(table.name)))
        }));
        let key_columns = || readable.iter().flat_map(|table| table.key_columns()).map(|column| column.name.as_str());
        if let Some(stranger) = keys.iter().find(|key| key_columns().all(|column| fold(column) != fold(key))) {
            let known = key_columns().collect::<std::collections::BTreeSet<_>>();
            let message = format!("the option key={stranger:?} names no key column; the tablespace has {known:?}");
            return Err(SqlState::CANNOT_CONNECT.error(message));
        }

        let defaults = Settings::default();
        let settings = Settings { zone: zone.unwrap_or(defaults.zone), user: user.name().into(), quoted_strings };
        let mut key = vec![quoted_strings.into()];
        [&settings.zone, &settings.user].iter().for_each(|setting| key.text(setting));
        let planner = engine.planner(&key, settings)?;
        let tablespace = tablespace.map(|tablespace| tablespace.name().to_owned());
        key.text(tablespace.as_deref().unwrap_or_default());
        let partial =
            partial.then(|| Partial { deadline: partial_deadline, user: user.clone(), gaps: epoch.site.gaps.clone() });
        key.extend(partial.iter().flat_map(|it| format!("partial {:?}", it.deadline).into_bytes()));
        key.extend(within.iter().flat_map(|(_, it)| format!("within {} {} {user:?}", it.level, it.leads).into_bytes()));
        let (engine, statements) = (engine.clone(), Recent::default());
        let links = Links::new(&engine.options.dblink_cids);
        Ok(Session {
            meter: Meter::new(engine.monitor(), &user, tablespace.clone(), within.is_some()),
            engine,
            planner,
            user,
            links,
            tablespace,
            partial,
            queries_only,
            settings: key,
            statements,
            plans: None,
            transaction: None,
            within,
            changes: None,
            only_reads: false,
            tag: None,
        })
    }

    pub fn user(&self) -> &User {
        &self.user
    }

    /// Says where its statements come from, for the logs.
    pub fn set_client(&mut self, from: &str) {
        self.meter.set_client(from);
    }

    pub fn tracker(&self) -> Tracker {
        Tracker { queries: self.engine.site().queries.clone(), user: self.user.clone() }
    }

    /// As it was deployed.
    pub fn tablespace(&self) -> Option<&str> {
        self.tablespace.as_deref()
    }

    /// Without its nodes.
    pub fn map(&self, holders: Holders) -> Result<TablespaceMap> {
        let Some(name) = self.tablespace() else { return Ok(TablespaceMap::default()) };
        let scope = self.present_scope()?;
        Ok(scope.epoch.tablespace(&scope.user, name)?.map(&scope, holders))
    }

    /// Whatever a statement leaves behind in a session must show here, or drivers take the next one to another node.
    pub fn hold(&self) -> Hold {
        match (self.links.has_secret(), &self.transaction) {
            (true, _) => Hold::Settings,
            (false, Some(_)) => Hold::Transaction,
            (false, None) => Hold::Nothing,
        }
    }

    pub fn in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    /// Whether its transaction has written, and so may hold locks in sources.
    pub fn has_uncommitted(&self) -> bool {
        self.changes.is_some()
    }

    /// Changes whenever [`Self::standing`] has other versions to tell of, and costs next to nothing.
    pub fn epoch_number(&self) -> u64 {
        self.transaction.as_ref().map_or_else(|| self.engine.epoch_number(), |epoch| epoch.number)
    }

    /// With all switches, in order, and no topology. No statement so far has read from a later one.
    pub fn standing(&self) -> Standing {
        let epoch = self.epoch();
        let version = self.tablespace().map_or(0, |name| epoch.version(name));
        let switches = self.engine.renewed(&self.user).map(|user| epoch.switches(&user)).unwrap_or_default();
        Standing { hold: self.hold(), topology: 0, version, switches }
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
        if let Some(later) = self.transaction.as_ref().and_then(|held| self.engine.on_present_terms(held)) {
            (self.transaction, self.plans) = (Some(later), None);
        }
        let is_current = |plans: &Plans| self.transaction.is_some() || self.engine.is_current(&plans.epoch);
        let has_expired = self.user.rights().is_some_and(|rights| rights.has_expired());
        Ok(match self.plans.take().filter(is_current) {
            Some(plans) if !has_expired => plans,
            _ => {
                // In this order, so that an epoch never keeps a plan that was made with earlier grants than its own.
                let epoch = self.epoch();
                self.user = self.engine.renewed(&self.user)?;
                let version = self.tablespace().map_or(0, |name| epoch.version(name));
                Plans::new(epoch, version, &self.settings)
            }
        })
    }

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

    /// For a session that has nothing to do: lets go of its plans, and of a version that no transaction holds.
    pub fn rest(&mut self) {
        self.plans = None;
        self.meter.rest();
    }

    pub fn describe(&self, sql: &str) -> Result<Description> {
        let statement = Statement::scan(sql)?;
        let mut parameters = vec![None; statement.parameters()];
        let mut scope = self.present_scope()?;
        let (query, heading) = match statement.parse()?.command {
            Command::Query(query) => (query, None),
            Command::Windowed(query, _) => {
                scope.window = Some(Default::default());
                (query, None)
            }
            Command::Explain { query, .. } => (query, Some(explain::plan_heading())),
            Command::ExplainRoute(query) => (query, Some(explain::route_heading())),
            Command::Call(call) => return procedures::describe(&call, &statement),
            Command::Write(write) => return write::describe(&scope, statement, *write),
            Command::Access(access) => return Ok(Description { parameters, heading: access::heading(&access) }),
            Command::Begin
            | Command::BeginReading
            | Command::Commit
            | Command::Rollback
            | Command::SetSecret
            | Command::Define(_) => {
                return Ok(Description { parameters, heading: None });
            }
        };
        let slots = statement.slots().iter().map(|slot| match slot {
            Slot::Literal(value) => Parameter::Known(value.clone()),
            Slot::Parameter(_) => Parameter::Open(None),
        });
        let planned = scope.describe(*query, &slots.collect::<Vec<_>>())?;
        for (slot, ty) in statement.slots().iter().zip(planned.parameters) {
            if let Slot::Parameter(index) = slot {
                parameters[*index] = parameters[*index].or(ty);
            }
        }
        Ok(Description { parameters, heading: heading.or_else(|| Some(Heading::new(planned.columns))) })
    }

    pub(crate) fn epoch(&self) -> Arc<Epoch> {
        let later = self.transaction.as_ref().and_then(|held| self.engine.on_present_terms(held));
        let held = self.transaction.as_ref().or(self.within.as_ref().map(|(epoch, _)| epoch));
        later.or_else(|| held.cloned()).unwrap_or_else(|| self.engine.epoch())
    }

    /// For what is asked between statements.
    fn present_scope(&self) -> Result<Scope> {
        let scope = self.scope(&self.epoch());
        Ok(Scope { user: self.engine.renewed(&self.user)?, ..scope })
    }

    pub(crate) fn scope(&self, epoch: &Arc<Epoch>) -> Scope {
        let default = || Some(DEFAULT_TABLESPACE).filter(|name| self.within.is_none() && epoch.knows(name));
        Scope {
            engine: self.engine.clone(),
            nesting: self.within.as_ref().map(|(_, nesting)| *nesting).unwrap_or_default(),
            epoch: epoch.clone(),
            planner: self.planner.clone(),
            user: self.user.clone(),
            links: self.links.clone(),
            tablespace: self.tablespace().or_else(default).map(str::to_owned),
            tag: self.tag.clone(),
            partial: self.partial.clone(),
            transaction: self.seen(),
            window: None,
        }
    }

    /// The changes that the session's reads see.
    fn seen(&self) -> Weak<Transaction> {
        self.changes.as_ref().map(Arc::downgrade).unwrap_or_default()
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
        let begin = || Transaction::new(&self.planner);
        let within = self.transaction.is_some().then(|| self.changes.get_or_insert_with(begin).clone());
        write::start(scope, prepared, query, within)
    }

    fn end_transaction(&mut self, commits: bool) -> Answer {
        (self.transaction, self.only_reads) = (None, false);
        self.changes.take().map_or_else(Answer::none, |changes| write::end(changes, commits, &self.planner))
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

    fn answer(&mut self, statement: &Arc<Statement>, query: &Query, plans: &mut Plans) -> Result<Answer> {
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
        let values = || statement.slots().iter().map(|slot| slot.value(&query.parameters));
        let restriction = || restriction(statement.prefix(), &query.parameters, &query.key);
        let afresh = |epoch: &Arc<Epoch>, reused| {
            let values = values().map(|value| Parameter::Known(value.clone().into_owned())).collect();
            let mut scope = self.scope(epoch);
            scope.nesting.only_reads |= query.read_only || self.only_reads;
            Ok(Afresh {
                scope,
                statement: statement.clone(),
                values,
                restriction: restriction()?,
                reused,
                frugal: false,
                lost_node: false,
                damage: Vec::new(),
            })
        };
        let pool = plans.pool(&self.engine, statement, query).filter(|_| self.tag.is_none());
        if let Some(mut plan) = pool.and_then(Pool::take)
            && plan.bind(values(), restriction()?)
        {
            self.changes.iter().for_each(|_| plan.bindings.join(&self.seen()));
            return Answer::run(plan, || afresh(&plans.epoch, true));
        }

        let (pool, once) = (pool.cloned(), afresh(&plans.epoch, false));
        self.meter.time();
        let (parsed, once) = (statement.parse()?, once?);
        let plan_once = |tree: Box<_>| once.scope.plan(*tree, &once.values, restriction()?);
        let tree = match parsed.command {
            Command::Query(tree) => tree,
            _ if self.queries_only => return Err(not_a_query()),
            Command::Explain { query, analyze } => return explain::plan(plan_once(query)?, analyze),
            Command::Windowed(query, window) => return crate::window::start(query, window, once),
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
                return access::effect(*access, once.scope, once.values).map(Answer::effect);
            }
            Command::Define(definition) => {
                self.check_definable(query, &once.restriction)?;
                let job = Job { engine: self.engine.clone(), scope: once.scope, values: once.values };
                return job.effect(*definition).map(Answer::effect);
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
            let plan = once.scope.plan_for_reuse((*tree).clone(), &slots.collect::<Vec<_>>(), restriction()?);
            let pool = pool.unwrap_or_else(|| {
                let pool = Pool::new(plan.is_some());
                plans.insert(&self.engine, statement, &parsed.lifted, &pool);
                pool
            });
            if let Some(mut plan) = plan.map(|plan| pool.adopt(plan))
                && plan.bind(values(), restriction()?)
            {
                plan.bindings.join(&once.scope.transaction);
                return Answer::run(plan, || Ok(Afresh { reused: true, ..once }));
            }
        }
        // Errors of planning are all reported from here, so they do not depend on what was cached.
        let plan = plan_once(tree)?;
        if plan.calls_out && self.queries_only {
            return Err(not_a_query());
        } else if plan.calls_out {
            self.meter.check_room()?;
        }
        Answer::run(plan.into(), || Ok(once))
    }
}

fn not_a_query() -> keyway_protocol::Error {
    SqlState::READ_ONLY.error("only queries of tables are answered here")
}

pub(crate) fn restriction(prefix: &Prefix, parameters: &[Value], key: &[Value]) -> Result<Restriction> {
    let owned = |value: &Value| value.clone().into_owned();
    Ok(match (prefix, key.is_empty()) {
        (Prefix::None, true) => Restriction::None,
        (Prefix::None, false) => Restriction::Key(key.iter().map(owned).collect()),
        (Prefix::Key(slots), true) => {
            Restriction::Key(slots.iter().map(|slot| owned(slot.value(parameters))).collect())
        }
        (Prefix::Partition(partition), true) => Restriction::Partition(*partition),
        (_, false) => return Err(SqlState::SYNTAX.error("a statement whose key is set takes no prefix")),
    })
}
