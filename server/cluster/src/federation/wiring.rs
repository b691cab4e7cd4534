//! The members and the links, as the engine's procedures see and change them.

use futures::FutureExt;
use futures::future::BoxFuture;
use keyway_engine::{Network, NodeInReach};
use keyway_protocol::Result;

use super::Federation;
use crate::Terms;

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

    fn unlink(&self, name: String) -> BoxFuture<'_, Result<()>> {
        self.remove(name).boxed()
    }
}
