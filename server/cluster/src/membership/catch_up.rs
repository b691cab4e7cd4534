//! Has a node learn of the deploys that it was away for, and then serve clients.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use crate::{Cluster, State};

/// In heartbeats: a process that stood still for longer may have been passed over by a deploy.
const LEASE: u32 = 2;
const JOIN_POLL: Duration = Duration::from_millis(20);

impl Cluster {
    pub(super) async fn stay_caught_up(self: Arc<Self>) {
        let heartbeat = self.heartbeat();
        let lease = || (!self.members().is_alone()).then_some(heartbeat * LEASE);
        if !self.is_ready() {
            // A node that finds itself among its addresses to join may be the first of its cluster.
            while self.members().is_alone() && self.options.join.iter().all(|it| self.unmet.lock().contains(it)) {
                tokio::time::sleep(JOIN_POLL).await;
            }
            self.meet_all(self.members().others(), false).count().await;
            self.replenish().await;
            // The copies may have taken long.
            self.catch_up().await;
            self.readiness.take_last_step().await;
            self.readiness.renew(Instant::now(), lease());
            self.roster.edit_own(|card| card.caught_up = true);
            drop(self.meet_all(self.members().others().filter(|member| member.state != State::Down), false));
        }
        loop {
            tokio::time::sleep(heartbeat / 2).await;
            let mut now = Instant::now();
            if !self.is_ready() {
                self.roster.excuse_silence();
                self.catch_up().await;
                now = Instant::now();
            }
            self.readiness.renew(now, lease());
        }
    }

    /// Meets ever more members, until one is ready itself or they are a majority, and so learns of what it missed. An
    /// overloaded machine makes nodes stand still, so this must be cheap. Where there is no majority, as for a lone
    /// survivor or the first node of a restart, it meets all that answer.
    async fn catch_up(self: &Arc<Self>) {
        // A first failure may only be that of a connection which broke while this node stood still.
        for _attempt in 0..2 {
            let members = self.members();
            let mut others: Vec<_> = members.others().collect();
            others.sort_by_key(|member| member.state);
            let (mut others, mut met, mut wave) = (others.into_iter(), 1, 2);
            while met < members.majority() && others.len() > 0 {
                let mut meetings = self.meet_all(others.by_ref().take(wave), false);
                while let Some((_, outcome)) = meetings.next().await {
                    met += usize::from(outcome.is_ok());
                    if outcome == Ok(true) || met >= members.majority() {
                        return;
                    }
                }
                wave *= 4;
            }
        }
    }
}
