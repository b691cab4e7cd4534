//! Who asks, in which epoch, and what they see of each table.
//!
//! A name may be of a table whose rows take planning, and a sub-query needs a session of its own. So the session hands
//! both jobs down, as the functions `resolve` and `serve`.

mod gate;
mod links;
mod union;

use std::sync::{Arc, Weak};

use keyway_connectors::Connector;
use keyway_connectors::inbox::Span;
use keyway_dialect::Names;
use keyway_protocol::Result;

pub(crate) use self::links::Links;
pub(crate) use self::union::Union;
use crate::activity::Tag;
use crate::bindings::Bindings;
use crate::effect::SideEffects;
use crate::engine::Engine;
use crate::epoch::Epoch;
use crate::federation::{Address, Asker, Caller, Nesting, Work};
use crate::live::Execution;
use crate::partial::Partial;
use crate::peers::Batches;
use crate::planner::Planner;
use crate::transaction::Transaction;
use crate::user::User;

/// The tablespace of a session that names none. It is the name of GaianDB's database.
pub const DEFAULT_TABLESPACE: &str = "gaiandb";

/// Gives the names of a scope, whose tables are read with the bindings. A statement that is only described has none.
pub(crate) type Resolve = for<'a> fn(&'a Scope, Option<&'a Arc<Bindings>>) -> Box<dyn Names + Send + Sync + 'a>;

/// Everything besides the statement that a plan depends on.
#[derive(Clone)]
pub(crate) struct Scope {
    pub engine: Arc<Engine>,
    pub nesting: Nesting,
    pub epoch: Arc<Epoch>,
    pub planner: Arc<Planner>,
    pub user: User,
    pub links: Links,
    pub tablespace: Option<String>,
    pub partial: Option<Partial>,
    /// The changes that its reads see.
    pub transaction: Weak<Transaction>,
    /// Of a statement that has one before it runs. Its plan is not reused.
    pub tag: Option<Tag>,
    /// Of a query `WITH WINDOW`.
    pub window: Option<Span>,
    pub side_effects: SideEffects,
    pub resolve: Resolve,
    /// Answers a request that this node sends to itself.
    pub serve: fn(&Scope, Caller, Work) -> Batches,
}

impl Scope {
    /// For statements that read no rows.
    pub fn names(&self) -> Box<dyn Names + Send + Sync + '_> {
        (self.resolve)(self, None)
    }

    /// A connector as this statement may pass SQL to it.
    pub fn passing(&self, connector: Arc<dyn Connector>) -> Result<Arc<dyn Connector>> {
        if self.nesting.only_reads { connector.passing_only_queries() } else { Ok(connector) }
    }

    pub fn execution(&self, bindings: &Arc<Bindings>) -> Execution {
        Execution::new(bindings, &self.planner)
    }

    /// Asks a node in this user's name. `with_version` has it read the version that this scope does.
    pub fn asker(&self, to: Address, with_version: bool) -> Asker {
        let (settings, version) = (&self.planner.settings, to.tablespace.as_ref().filter(|_| with_version));
        let caller = Caller {
            node: self.epoch.site.node.clone(),
            user: (!self.user.is_anonymous()).then(|| self.user.name().into()),
            is_administrator: self.user.is_administrator(),
            whole: None,
            zone: settings.zone.clone(),
            quoted_strings: settings.quoted_strings,
            version: version.and_then(|name| Some(self.epoch.local(name)?.version.as_ref()?.id)),
            tablespace: to.tablespace.clone(),
            tag: None,
            window: self.window,
            partial: self.partial.is_some(),
            // The node must give up on a source before this one gives up on the node.
            partial_deadline: self.partial.as_ref().and_then(|partial| Some(partial.deadline? * 3 / 4)),
        };
        let (federation, queries) = (self.engine.federation.get().cloned(), self.epoch.site.queries.clone());
        Asker { to, caller, federation, user: self.user.clone(), queries }
    }
}
