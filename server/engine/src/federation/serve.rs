//! Answers another node's request, with the rights of the user or the link that it comes from.

use std::sync::Arc;

use datafusion::logical_expr::lit;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use keyway_catalog::Users;
use keyway_dialect::error;
use keyway_protocol::wire::Reader;
use keyway_protocol::{Result, SqlState};

use super::request::{Caller, Note, Share, Work};
use super::steps::{self, Base};
use super::{Nesting, Union, gaian, supply};
use crate::access::{Guest, User};
use crate::activity::Subject;
use crate::engine::Engine;
use crate::epoch::Epoch;
use crate::live::{LiveProvider, LiveTable, by_leaf, column};
use crate::partial::Gap;
use crate::peers::Batches;
use crate::plan::Scope;
use crate::procedures::DEFAULT_TABLESPACE;
use crate::scan::{Bindings, Provider, Restriction};
use crate::session::{Session, SessionOptions};

impl Engine {
    /// `guest` limits a request that has crossed a link. Dropping the rows stops the work.
    pub fn serve(self: &Arc<Self>, request: impl AsRef<[u8]> + Send + 'static, guest: Option<Guest>) -> Batches {
        self.aside(move |engine| {
            let mut reader = Reader(request.as_ref());
            let (caller, work) = serde_json::from_slice(reader.bytes()?)
                .map_err(|cause| SqlState::INTERNAL.error(format!("a request cannot be read: {cause}")))?;
            engine.work(engine.epoch(), caller, guest, work, reader.0)
        })
    }

    /// Planning may wait for a source or a node, so it gets a thread. Errors name this node.
    pub(super) fn aside(
        self: &Arc<Self>,
        plan: impl FnOnce(&Arc<Engine>) -> Result<Batches> + Send + 'static,
    ) -> Batches {
        let (engine, node) = (self.clone(), format!("node {}", self.options.node));
        let planned = async move {
            let planned = engine.workers().spawn_blocking(move || plan(&engine)).await;
            planned.map_err(|cause| SqlState::INTERNAL.error(format!("internal error: {cause}")))?
        };
        planned.try_flatten_stream().map_err(move |failure| failure.at(0, 0).context(&node)).boxed()
    }

    pub(super) fn work(
        self: &Arc<Self>,
        mut epoch: Arc<Epoch>,
        caller: Caller,
        guest: Option<Guest>,
        work: Work,
        steps: &[u8],
    ) -> Result<Batches> {
        let Caller {
            node,
            user,
            is_administrator,
            whole,
            zone,
            quoted_strings,
            tablespace,
            version,
            partial,
            partial_deadline,
            tag,
            window,
        } = caller;
        let changes = || matches!(&work, Work::Describe(task) | Work::Run(task, ..) if task.changes() == Ok(true));
        let user = match guest {
            Some(guest) if guest.may_change && is_administrator && changes() => self.user(Users::ADMIN)?,
            Some(mut guest) => {
                guest.tablespaces.retain(|name| whole.as_ref().is_none_or(|whole| whole.contains(name)));
                User::Guest { guest: guest.into(), is_anonymous: user.is_none() }
            }
            None => user.map_or(Ok(User::Anonymous), |name| self.user(&name))?,
        };
        if let Some(closed) = tablespace.as_ref().filter(|name| user.guest().is_some() && !user.may_reach(name)) {
            return Err(SqlState::NOT_ALLOWED.error(format!("the link does not share the tablespace {closed:?}")));
        }
        if let Some(version) = version {
            epoch = epoch.with_version(&self.catalog.version(&version)?, &self.own().snapshot());
        }
        let is_missing = |name: &&String| !epoch.knows(name) && *name != DEFAULT_TABLESPACE;
        if let Some(missing) = tablespace.as_ref().filter(is_missing).filter(|_| changes()) {
            return Err(SqlState::UNKNOWN_TABLESPACE.error(format!("there is no tablespace {missing:?}")));
        }
        let tablespace = tablespace.filter(|name| epoch.knows(name));
        let (queries, owner) = (epoch.site.queries.clone(), user.clone());
        let listed = |subject, rows| match tag.clone() {
            Some(tag) => queries.enter(tag, &owner, subject).follow(rows),
            None => rows,
        };
        let (zone, keys, queries_only) = (Some(zone), Vec::new(), false);
        let options =
            SessionOptions { user, tablespace, zone, quoted_strings, keys, queries_only, partial, partial_deadline };
        match work {
            Work::Read { .. } if options.tablespace.is_none() => Ok(stream::empty().boxed()),
            Work::Read { table, share, by_leaf } => {
                let session = Session::open_within(self, options, Some((epoch, Nesting::default())))?;
                let scope = Scope { window, ..session.scope(&session.epoch()) };
                read(scope, &table, share, by_leaf, steps, &node).map(|rows| listed(Subject::Table(table), rows))
            }
            Work::Describe(task) => {
                let columns = task.describe(&Session::open_within(self, options, Some((epoch, task.nesting)))?)?;
                Ok(stream::iter([Ok(Note::Columns(columns).batch())]).boxed())
            }
            Work::Run(task, columns, describer) => {
                let mut session = Session::open_within(self, options, Some((epoch, task.nesting)))?;
                session.tag.clone_from(&tag);
                session.set_client(&format!("node {node}"));
                task.run(session, columns, describer).map(|rows| listed(Subject::SubQuery(task.sql.into()), rows))
            }
        }
    }
}

fn read(scope: Scope, name: &str, share: Share, is_by_leaf: bool, steps: &[u8], asker: &str) -> Result<Batches> {
    let tablespace = scope.epoch.tablespace(&scope.user, scope.tablespace.as_deref().unwrap_or_default())?;
    let (bindings, node) = (Bindings::lenient(Restriction::None, scope.partial.clone()), &scope.epoch.site.node);
    _ = scope.window.map(|window| bindings.window.set(window));
    let nodes = (node.as_str(), asker);
    let plan = if let Some(table) = tablespace.table(name).filter(|_| share == Share::Deployed) {
        let provider = Arc::new(Provider::new(&scope, tablespace, table, bindings.clone())?);
        let provenance = [lit(node), lit(gaian::DEPLOYED)];
        steps::read(steps, Base { name, provider, columns: &table.manifest().columns, provenance, nodes })?
    } else {
        if share == Share::Own {
            tablespace.check(name)?;
        }
        let deployed = tablespace.deployed_sources(name);
        if share == Share::Own && tablespace.own_part(name).is_none() {
            return Ok(stream::empty().boxed());
        }
        let Some(whole) = scope.live_table(tablespace, name)?.map(LiveTable::for_reading) else {
            return Ok(stream::empty().boxed());
        };
        // The asker need not know this node's policies.
        scope.window.map_or(Ok(()), |_| crate::window::check_times(&whole))?;
        let mut table = LiveTable::clone(&whole);
        table.here.retain(|source| match share {
            Share::Own => *source >= deployed,
            Share::Pinned => *source < deployed && whole.sources[*source].definition.node.is_some(),
            Share::Deployed => *source < deployed,
        });
        if share == Share::Deployed {
            table.elsewhere = Union { max_depth: None, by_leaf: is_by_leaf }.pinned(&scope, tablespace, &whole);
        }
        let (provider, columns) = (Arc::new(LiveProvider::new(table.into(), true)), whole.columns(false));
        let provenance = [0, 1].map(|added| column(&whole.shape, columns.len() + added));
        let plan = steps::read(steps, Base { name, provider, columns, provenance, nodes })?;
        match is_by_leaf {
            true => supply::scan(by_leaf(plan, &scope.execution(&bindings)).map_err(error)?)?,
            false => plan,
        }
    };
    Ok(with_gaps(scope.run(plan, &bindings)?, move || bindings.take_gaps()))
}

/// Has what a partial result lacks follow its rows.
pub(super) fn with_gaps(rows: Batches, gaps: impl FnOnce() -> Vec<Gap> + Send + 'static) -> Batches {
    let note = |Gap { what, cause, .. }| {
        Ok(Note::Gap { what, state: cause.state().to_string(), message: cause.message().into() }.batch())
    };
    rows.chain(stream::once(async { gaps() }).flat_map(move |gaps| stream::iter(gaps).map(note))).boxed()
}
