//! The procedures that wire nodes together.

use std::sync::Arc;

use keyway_protocol::{Error, Result, SqlState, same_name};

use super::Invocation;
use super::config::{Change, Setting, with_port};
use crate::federation::Federation;

impl Invocation {
    pub(super) fn network(&self) -> Result<&Arc<dyn Federation>> {
        self.scope.engine.federation.get().ok_or_else(|| SqlState::WRONG_STATE.error("this engine has no network"))
    }
}

/// Without a password, the credential is the cluster's secret.
pub async fn connect(call: Invocation) -> Result<Vec<Error>> {
    let (name, mut address, mut token) = (call.name(0), with_port(&call.name(1)), String::new());
    if let Some(port) = call.values.get(2) {
        (address, token) = (format!("{}:{port}", address.rsplit_once(':').unwrap_or_default().0), call.name(4));
    }
    if token.is_empty() {
        return call.make(vec![Change::Node(Setting::Peer(name, Some(address)))]).await;
    }
    call.commitment.begin();
    let problem = call.network()?.link(name, address, token, call.tablespace().into()).await?;
    Ok(Vec::from_iter(problem.map(|problem| SqlState::WARNING.error(format!("the link is not up yet: {problem}")))))
}

pub async fn disconnect(call: Invocation) -> Result<Vec<Error>> {
    let name = call.name(0);
    if call.scope.engine.own().settings().peers.iter().all(|(peer, _)| !same_name(peer, &name)) {
        call.commitment.begin();
        return call.network()?.unlink(name).await.map(|()| Vec::new());
    }
    call.make(vec![Change::Node(Setting::Peer(name, None))]).await?;
    Ok(vec![SqlState::WARNING.error("a node that has joined stays a member until `keyway node forget`")])
}
