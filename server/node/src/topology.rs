//! The cluster as drivers are told of it.

use std::collections::HashMap;

use keyway_cluster::{Cluster, Member, State};
use keyway_engine::Session;
use keyway_protocol::Result;
use keyway_protocol::key::{NodeMap, TablespaceMap};

use crate::tls::FINGERPRINT_FACT;

/// As a `Standing` gives it.
pub(crate) fn number(cluster: &Cluster) -> u64 {
    cluster.view_number().map_or(0, |number| number + 1)
}

pub(crate) fn map(cluster: &Cluster, session: &Session) -> Result<TablespaceMap> {
    let members = cluster.members();
    if members.is_alone() {
        return session.map(&|_, _, _| None);
    }
    let serves = |member: &Member| matches!(member.state, State::Up | State::Draining);
    let serving = members.all.iter().zip(0..).filter(|(member, _)| serves(member));
    let places: HashMap<_, u32> = serving.map(|(member, place)| (&member.id, place)).collect();
    let map = session.map(&|version, table, partition| {
        let holders = cluster.holders(version, table, partition);
        Some(holders.iter().filter_map(|holder| places.get(&holder.id).copied()).collect())
    })?;
    let node = |it: &Member| NodeMap {
        identity: it.id.clone(),
        address: it.address.clone(),
        fingerprint: it.facts.get(FINGERPRINT_FACT).cloned().unwrap_or_default(),
        serves: serves(it),
    };
    Ok(TablespaceMap { nodes: members.all.iter().map(|member| node(member)).collect(), ..map })
}
