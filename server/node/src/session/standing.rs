//! Keeps a driver informed of what it needs to choose a node, and holds this node to what the driver has seen.

use keyway_engine::Session;
use keyway_protocol::frame::{Hold, Reply, Standing, Switch};
use keyway_protocol::{Result, SqlState};
use tokio::runtime::Handle;

use super::link::Output;
use crate::node::Node;
use crate::topology;

#[derive(Default)]
pub(super) struct Briefing {
    /// The hold, topology and epoch that the driver was last told of.
    told: Option<(Hold, u64, u64)>,
    switches: Vec<Switch>,
    /// Until this node has made them.
    pub required: Vec<Switch>,
}

impl Briefing {
    /// Refuses a request that may be answered from an old version, or would take its connection back to one.
    pub fn admit(&mut self, session: &Session, node: &Node) -> Result<()> {
        // The process may have stood still while the cluster switched.
        if !node.cluster.is_ready() {
            Handle::current().block_on(node.cluster.ready())?;
        }
        if self.required.is_empty() {
            return Ok(());
        }
        let made = session.standing().switches;
        let is_behind = |required: &&Switch| {
            let own = made.binary_search_by(|own| own.tablespace.cmp(&required.tablespace));
            own.is_ok_and(|place| made[place] < **required)
        };
        if let Some(Switch { tablespace, .. }) = self.required.iter().find(is_behind) {
            let message =
                format!("node {} has yet to make a switch of {tablespace} that this connection has seen", node.name);
            return Err(SqlState::CATCHING_UP.error(message));
        }
        self.required.clear();
        Ok(())
    }

    /// To be called once a statement has its version, and before any reply to it.
    pub fn update(&mut self, session: &Session, node: &Node, output: &mut Output) {
        let now @ (_, topology, _) = (session.hold(), topology::number(&node.cluster), session.epoch_number());
        if self.told.replace(now) != Some(now) {
            let mut standing = Standing { topology, ..session.standing() };
            let told = std::mem::replace(&mut self.switches, standing.switches.clone());
            standing.switches.retain(|switch| told.binary_search(switch).is_err());
            output.send(0, &Reply::Standing(standing));
        }
    }
}
