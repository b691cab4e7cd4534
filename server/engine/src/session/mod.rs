//! One client's user, settings and transaction, in which its statements run.

mod describe;
mod dispatch;
mod execute;
mod map;
mod meter;
mod recent;
mod serve;
mod tracker;

use std::sync::{Arc, Weak};
use std::time::Duration;

use keyway_catalog::Level;
use keyway_dialect::Settings;
use keyway_protocol::frame::{Hold, Standing};
use keyway_protocol::wire::Writer;
use keyway_protocol::{Result, SqlState, fold, same_name};
use keyway_routing::Statement;

pub use self::execute::guarded;
use self::meter::Meter;
use self::recent::{Plans, Recent};
pub use self::tracker::Tracker;
use crate::activity::Tag;
use crate::engine::Engine;
use crate::epoch::Epoch;
use crate::federation::Nesting;
use crate::names;
use crate::partial::Partial;
use crate::planner::Planner;
use crate::scope::{DEFAULT_TABLESPACE, Links, Scope};
use crate::transaction::Transaction;
use crate::user::User;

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
    tag: Option<Tag>,
}

impl Session {
    /// The stack that a thread needs to plan or run the deepest statement that is allowed.
    pub const STACK: usize = crate::workers::STACK;

    pub fn open(engine: &Arc<Engine>, options: SessionOptions) -> Result<Session> {
        Session::open_within(engine, options, None)
    }

    fn open_within(
        engine: &Arc<Engine>,
        options: SessionOptions,
        within: Option<(Arc<Epoch>, Nesting)>,
    ) -> Result<Session> {
        let SessionOptions { user, tablespace, zone, quoted_strings, keys, queries_only, partial, partial_deadline } =
            options;
        let epoch = within.as_ref().map_or_else(|| engine.epochs.present(), |(epoch, _)| epoch.clone());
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
        if let Some(stranger) = keys.iter().find(|key| key_columns().all(|column| !same_name(column, key))) {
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
        self.transaction.as_ref().map_or_else(|| self.engine.epochs.number(), |epoch| epoch.number)
    }

    /// With all switches, in order, and no topology. No statement so far has read from a later one.
    pub fn standing(&self) -> Standing {
        let epoch = self.epoch();
        let version = self.tablespace().map_or(0, |name| epoch.version(name));
        let switches = self.user.renewed(&self.engine.users).map(|user| epoch.switches(&user)).unwrap_or_default();
        Standing { hold: self.hold(), topology: 0, version, switches }
    }

    /// For a session that has nothing to do: lets go of its plans, and of a version that no transaction holds.
    pub fn rest(&mut self) {
        self.plans = None;
        self.meter.rest();
    }

    fn epoch(&self) -> Arc<Epoch> {
        let later = self.transaction.as_ref().and_then(|held| self.engine.epochs.on_present_terms(held));
        let held = self.transaction.as_ref().or(self.within.as_ref().map(|(epoch, _)| epoch));
        later.or_else(|| held.cloned()).unwrap_or_else(|| self.engine.epochs.present())
    }

    /// For what is asked between statements.
    fn present_scope(&self) -> Result<Scope> {
        let scope = self.scope(&self.epoch());
        Ok(Scope { user: self.user.renewed(&self.engine.users)?, ..scope })
    }

    fn scope(&self, epoch: &Arc<Epoch>) -> Scope {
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
            side_effects: Default::default(),
            resolve: names::of,
            serve: serve::here,
        }
    }

    /// The changes that the session's reads see.
    fn seen(&self) -> Weak<Transaction> {
        self.changes.as_ref().map(Arc::downgrade).unwrap_or_default()
    }
}
