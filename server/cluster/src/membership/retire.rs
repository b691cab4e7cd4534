//! Draining a node, and forgetting it.

use std::sync::Arc;

use futures::StreamExt;
use keyway_protocol::{Result, SqlState};

use crate::roster::Order;
use crate::{Cluster, Member, State};

impl Cluster {
    /// Has a node hand its copies to the others, or take copies again.
    pub async fn drain(self: &Arc<Self>, name: &str, draining: bool) -> Result<()> {
        let member = self.member(name)?;
        let takes_over = |other: &Arc<Member>| other.name != name && !other.draining && other.state != State::Down;
        if draining && !self.members().all.iter().any(takes_over) {
            return Err(SqlState::WRONG_STATE.error(format!("no other node is there to take the copies of {name}")));
        }
        self.give_order(&member, |order| Order { counter: order.counter + 1, draining, ..order }).await
    }

    /// Ends a node's membership for good. It needs no majority, as it is the way back from losing one.
    pub async fn forget(self: &Arc<Self>, name: &str) -> Result<()> {
        self.meet_all(self.members().others(), false).count().await;
        let member = self.member(name)?;
        if name == self.name() {
            return Err(SqlState::WRONG_STATE.error(format!("node {name} cannot forget itself: ask another node")));
        }
        if member.state != State::Down && (!member.draining || self.copies_to_move(&member) > 0) {
            let message = format!("node {name} is running: stop it, or let `keyway node drain {name}` finish, first");
            return Err(SqlState::WRONG_STATE.error(message));
        }
        self.give_order(&member, |order| Order { forgotten: true, ..order }).await
    }

    fn member(&self, name: &str) -> Result<Arc<Member>> {
        let members = self.members();
        members.get(name).cloned().ok_or_else(|| {
            let names: Vec<_> = members.all.iter().map(|member| member.name.as_str()).collect();
            SqlState::UNKNOWN_OBJECT.error(format!("there is no node {name:?} (members: {})", names.join(", ")))
        })
    }

    async fn give_order(self: &Arc<Self>, member: &Member, change: impl FnOnce(Order) -> Order) -> Result<()> {
        let order = change(self.roster.orders().remove(&member.id).unwrap_or_default());
        self.roster.add_orders(&[(member.id.clone(), order)].into());
        self.aside(|cluster| cluster.roster.store().map(|()| cluster.announce())).await?;
        self.meet_all(self.members().others().filter(|member| member.state != State::Down), true).count().await;
        Ok(())
    }
}
