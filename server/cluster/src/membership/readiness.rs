//! Whether a node may serve clients: only once it knows of the deploys that it was away for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures::StreamExt;
use keyway_protocol::{Result, SqlState};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{Cluster, State};

/// In heartbeats: a process that stood still for longer may have been passed over by a deploy.
const LEASE: u32 = 2;
/// In heartbeats: how long a request waits for a node that stood still to catch up.
const WAIT: u32 = 10;
const JOIN_POLL: Duration = Duration::from_millis(20);
const FOR_GOOD: u64 = u64::MAX;

pub(crate) struct Readiness {
    origin: Instant,
    /// In milliseconds since `origin`.
    until: AtomicU64,
    renewed: Notify,
    hindrance: Mutex<String>,
}

impl Readiness {
    pub fn new(is_ready: bool) -> Readiness {
        let (until, hindrance) = (AtomicU64::new(if is_ready { FOR_GOOD } else { 0 }), Mutex::default());
        Readiness { origin: Instant::now(), until, renewed: Notify::new(), hindrance }
    }

    pub(super) fn explain(&self, hindrance: String) {
        *self.hindrance.lock() = hindrance;
    }

    fn renew(&self, from: Instant, lease: Option<Duration>) {
        let until = lease.map_or(FOR_GOOD, |lease| (from - self.origin + lease).as_millis() as u64);
        self.until.store(until, Ordering::Release);
        self.renewed.notify_waiters();
    }
}

impl Cluster {
    /// Quick enough for every query. If it is false, [`Self::ready`] tells more.
    #[inline]
    pub fn is_ready(&self) -> bool {
        let until = self.readiness.until.load(Ordering::Acquire);
        until == FOR_GOOD || (self.readiness.origin.elapsed().as_millis() as u64) < until
    }

    /// Fails with `CATCHING_UP` while the node catches up. It waits if that should take only a moment.
    pub async fn ready(&self) -> Result<()> {
        let renewed = self.readiness.renewed.notified();
        if self.is_ready()
            || self.members().own().caught_up && tokio::time::timeout(self.heartbeat() * WAIT, renewed).await.is_ok()
        {
            return Ok(());
        }
        let hindrance = self.readiness.hindrance.lock();
        Err(SqlState::CATCHING_UP.error(match self.members().is_alone() && !hindrance.is_empty() {
            true => format!("node {} {hindrance}", self.name()),
            false => format!("node {} is catching up with its cluster", self.name()),
        }))
    }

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
            self.learn_parts().await;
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

    /// Of the live tables, which members may have added meanwhile.
    async fn learn_parts(&self) {
        let federation = self.federation.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        if let Some(federation) = federation {
            federation.catch_up().await;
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
