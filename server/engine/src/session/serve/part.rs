//! Reads this node's part of a table for another node.

use std::sync::Arc;

use datafusion::logical_expr::lit;
use futures::{StreamExt, stream};
use keyway_dialect::error;
use keyway_protocol::Result;

use crate::bindings::{Bindings, Restriction};
use crate::federation::{Base, Share, read_steps, with_gaps};
use crate::gaian;
use crate::live::{LiveProvider, LiveTable, by_leaf, column};
use crate::peers::Batches;
use crate::planning;
use crate::scope::{Scope, Union};
use crate::supply;
use crate::window;

pub(super) fn read(
    scope: Scope,
    name: &str,
    share: Share,
    is_by_leaf: bool,
    steps: &[u8],
    asker: &str,
) -> Result<Batches> {
    let tablespace = scope.epoch.tablespace(&scope.user, scope.tablespace.as_deref().unwrap_or_default())?;
    let (bindings, node) = (Bindings::lenient(Restriction::None, scope.partial.clone()), &scope.epoch.site.node);
    _ = scope.window.map(|window| bindings.window.set(window));
    let nodes = (node.as_str(), asker);
    let plan = if let Some(table) = tablespace.table(name).filter(|_| share == Share::Deployed) {
        let provider = Arc::new(scope.stored_table(tablespace, table, bindings.clone())?);
        let provenance = [lit(node), lit(gaian::DEPLOYED)];
        read_steps(steps, Base { name, provider, columns: &table.manifest().columns, provenance, nodes })?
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
        scope.window.map_or(Ok(()), |_| window::check_times(&whole))?;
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
        let plan = read_steps(steps, Base { name, provider, columns, provenance, nodes })?;
        match is_by_leaf {
            true => supply::scan(by_leaf(plan, &scope.execution(&bindings)).map_err(error)?)?,
            false => plan,
        }
    };
    Ok(with_gaps(planning::run(&scope, plan, &bindings)?, move || bindings.take_gaps()))
}
