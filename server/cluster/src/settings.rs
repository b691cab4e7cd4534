//! Follows those of the node's settings that are about other nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use keyway_catalog::definition::NodeSettings;
use keyway_protocol::{Result, fold};

use crate::Cluster;
use crate::meeting::ACCESS_FACT;
use crate::membership::discover;

fn gateways(settings: &NodeSettings) -> BTreeSet<&String> {
    settings.gateways.iter().chain(settings.peers.iter().map(|(_, address)| address)).collect()
}

impl Cluster {
    /// Call it within the cluster's runtime.
    pub fn configure(self: &Arc<Self>, settings: Arc<NodeSettings>) -> Result<()> {
        let before = self.pool.settings.send_replace(settings.clone());
        if (&before.allow, &before.deny) != (&settings.allow, &settings.deny) {
            self.pool.close_all();
        }
        if settings.access_clusters.is_empty() {
            self.retract(ACCESS_FACT);
        } else {
            self.publish(ACCESS_FACT, fold(&settings.access_clusters.join("\n")))?;
        }
        let (old, new, mut unmet) = (gateways(&before), gateways(&settings), self.unmet.lock());
        unmet.retain(|address| !old.contains(address) || new.contains(address) || self.options.join.contains(address));
        unmet.extend(new.difference(&old).map(|address| address.to_string()));
        drop(unmet);

        let (discovers, mut discovery) = (settings.discover.unwrap_or(self.options.discover), self.discovery.lock());
        match (&self.options.secret, discovers, discovery.take()) {
            (None, ..) if discovers || !new.is_empty() => {
                self.warn_once("gateways and discovery need KEYWAY_CLUSTER_SECRET".into());
            }
            (Some(_), true, running) => *discovery = Some(running.map_or_else(|| discover::start(self), Ok)?),
            (.., running) => running.iter().for_each(|task| task.abort()),
        }
        Ok(())
    }
}
