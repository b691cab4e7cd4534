//! The members and the links, as the engine's procedures see and change them.

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use keyway_engine::{Network, NodeInReach};
use keyway_protocol::Result;

use super::Federation;
use crate::{State, Terms};

impl Network for Federation {
    fn has_secret(&self) -> bool {
        self.0.cluster.options.secret.is_some()
    }

    fn nodes(&self) -> Vec<NodeInReach> {
        let mut nodes = Vec::from_iter(self.0.cluster.members().all.iter().map(|member| NodeInReach {
            name: member.name.clone(),
            address: Some(member.address.clone()),
            state: member.state.to_string(),
            link: None,
        }));
        for link in self.links() {
            let state = if link.problem.is_some() { "down" } else { "up" };
            let behind = |name| NodeInReach { name, address: None, state: state.into(), link: Some(link.name.clone()) };
            nodes.extend(link.nodes.iter().cloned().map(behind));
        }
        nodes
    }

    fn link(
        &self,
        name: String,
        address: String,
        token: String,
        tablespace: String,
    ) -> BoxFuture<'_, Result<Option<String>>> {
        let terms = Terms { read: [tablespace].into(), ..Terms::default() };
        async move { Ok(self.add(name, address, &token, terms).await?.problem) }.boxed()
    }

    fn spread_users(&self) -> BoxFuture<'_, Vec<String>> {
        let cluster = &self.0.cluster;
        async move {
            // Gossip then takes the change to whichever node is missed here.
            let announce = |cluster: &crate::Cluster| {
                cluster.announce();
                Ok(())
            };
            _ = cluster.aside(announce).await;
            let members = cluster.members();
            let (down, up): (Vec<_>, Vec<_>) = members.others().partition(|member| member.state == State::Down);
            let met: Vec<_> = cluster.meet_all(up.into_iter(), false).collect().await;
            let missed = met.iter().filter(|(_, outcome)| outcome.is_err()).map(|(member, _)| member);
            down.into_iter().chain(missed).map(|member| member.name.clone()).collect()
        }
        .boxed()
    }

    fn unlink(&self, name: String) -> BoxFuture<'_, Result<()>> {
        self.remove(name).boxed()
    }
}
