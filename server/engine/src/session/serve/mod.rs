//! Answers another node's request, in a session with the rights of the user or the link that it comes from.

mod part;
mod task;

use std::sync::Arc;

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use keyway_catalog::Users;
use keyway_protocol::wire::Reader;
use keyway_protocol::{Result, SqlState};

use super::{Session, SessionOptions};
use crate::activity::Subject;
use crate::engine::Engine;
use crate::epoch::Epoch;
use crate::everywhere;
use crate::federation::{Caller, Nesting, Note, Work};
use crate::peers::Batches;
use crate::scope::{DEFAULT_TABLESPACE, Scope};
use crate::user::{Guest, User};

impl Session {
    /// `guest` limits a request that has crossed a link. Dropping the rows stops the work.
    pub fn serve(engine: &Arc<Engine>, request: impl AsRef<[u8]> + Send + 'static, guest: Option<Guest>) -> Batches {
        aside(engine, move |engine| {
            let mut reader = Reader(request.as_ref());
            let (caller, work) = serde_json::from_slice(reader.bytes()?)
                .map_err(|cause| SqlState::INTERNAL.error(format!("a request cannot be read: {cause}")))?;
            carry_out(engine, engine.epochs.present(), caller, guest, work, reader.0)
        })
    }
}

/// For this node's share of a sub-query, which reads the epoch of the statement that it is part of.
pub(super) fn here(scope: &Scope, caller: Caller, work: Work) -> Batches {
    let (epoch, guest) = (scope.epoch.clone(), scope.user.guest().cloned());
    aside(&scope.engine, move |engine| carry_out(engine, epoch, caller, guest, work, &[]))
}

/// Planning may wait for a source or a node, so it gets a thread. Errors name this node.
fn aside(engine: &Arc<Engine>, plan: impl FnOnce(&Arc<Engine>) -> Result<Batches> + Send + 'static) -> Batches {
    let (engine, node) = (engine.clone(), format!("node {}", engine.options.node));
    let planned = async move {
        let planned = engine.workers().spawn_blocking(move || plan(&engine)).await;
        planned.map_err(|cause| SqlState::INTERNAL.error(format!("internal error: {cause}")))?
    };
    planned.try_flatten_stream().map_err(move |failure| failure.at(0, 0).context(&node)).boxed()
}

fn carry_out(
    engine: &Arc<Engine>,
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
    let changes =
        || matches!(&work, Work::Describe(task) | Work::Run(task, ..) if everywhere::changes(task) == Ok(true));
    let user = match guest {
        Some(guest) if guest.may_change && is_administrator && changes() => engine.user(Users::ADMIN)?,
        Some(mut guest) => {
            guest.tablespaces.retain(|name| whole.as_ref().is_none_or(|whole| whole.contains(name)));
            User::Guest { guest: guest.into(), is_anonymous: user.is_none() }
        }
        None => user.map_or(Ok(User::Anonymous), |name| engine.user(&name))?,
    };
    if let Some(closed) = tablespace.as_ref().filter(|name| user.guest().is_some() && !user.may_reach(name)) {
        return Err(SqlState::NOT_ALLOWED.error(format!("the link does not share the tablespace {closed:?}")));
    }
    if let Some(version) = version {
        epoch = epoch.with_version(&engine.catalog.version(&version)?, &engine.own().snapshot());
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
            let session = Session::open_within(engine, options, Some((epoch, Nesting::default())))?;
            let scope = Scope { window, ..session.scope(&session.epoch()) };
            part::read(scope, &table, share, by_leaf, steps, &node).map(|rows| listed(Subject::Table(table), rows))
        }
        Work::Describe(task) => {
            let columns = task::describe(&task, &Session::open_within(engine, options, Some((epoch, task.nesting)))?)?;
            Ok(stream::iter([Ok(Note::Columns(columns).batch())]).boxed())
        }
        Work::Run(task, columns, describer) => {
            let mut session = Session::open_within(engine, options, Some((epoch, task.nesting)))?;
            session.tag.clone_from(&tag);
            session.set_client(&format!("node {node}"));
            task::run(&task, session, columns, describer).map(|rows| listed(Subject::SubQuery(task.sql.into()), rows))
        }
    }
}
