//! Whom a node talks to with each heartbeat.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use keyway_protocol::Result;
use tokio::task::JoinSet;

use super::RECORDS_FACT;
use super::gossip::Gossip;
use crate::{Cluster, Member, State};

/// How many members that are down are tried in one round.
const PROBES: usize = 2;

/// Calls that are under way, by address, so that a slow node is called once at a time and holds up no round.
#[derive(Default)]
struct Calls {
    running: JoinSet<String>,
    busy: HashSet<String>,
}

pub(super) async fn run(cluster: Arc<Cluster>, gossip: Arc<Gossip>) {
    let mut calls = Calls::default();
    for round in 0.. {
        while let Some(Ok(address)) = calls.running.try_join_next() {
            calls.busy.remove(&address);
        }
        gossip.update().await;
        let members = cluster.members();
        let (down, up): (Vec<_>, Vec<_>) = members.others().partition(|member| member.state == State::Down);
        let meet = |calls: &mut Calls, member: &Arc<Member>| {
            let (cluster, card) = (cluster.clone(), member.card.clone());
            calls.start(&member.address, Box::pin(async move { cluster.meet(&card, false).await.map(drop) }));
        };
        if gossip.has_double().await {
            // It is refused there, with the reason.
            in_turn(&up, round, 1).for_each(|member| meet(&mut calls, member));
        }

        // In turn the 1st, 2nd, 4th, 8th … next member: news reaches all in as many rounds as a node has partners.
        if let Some(partners) = up.len().checked_ilog2().map(|log| log as usize + 1) {
            let partner = up[(1 << (round % partners)) - 1];
            let (cluster, gossip, card) = (cluster.clone(), gossip.clone(), partner.card.clone());
            let exchange = async move {
                gossip.exchange(&cluster.pool.member(&card)).await?;
                cluster.roster.note_contact(&card.name, true);
                Ok(())
            };
            calls.start(&partner.address, Box::pin(exchange));
        }
        let differs = |member: &&&Arc<Member>| member.facts.get(RECORDS_FACT) != members.own().facts.get(RECORDS_FACT);
        in_turn(&Vec::from_iter(up.iter().filter(differs)), round, 1).for_each(|member| meet(&mut calls, member));
        in_turn(&down, round, PROBES).for_each(|member| meet(&mut calls, member));
        for address in cluster.unmet.lock().clone() {
            calls.start(&address.clone(), Box::pin(join(cluster.clone(), address)));
        }
        cluster.pool.close_idle();
        tokio::time::sleep(cluster.heartbeat()).await;
    }
}

async fn join(cluster: Arc<Cluster>, address: String) -> Result<()> {
    let joined = cluster.join(&address).await;
    match &joined {
        Ok(()) => _ = cluster.unmet.lock().remove(&address),
        Err(error) => {
            cluster.readiness.explain(format!("cannot join: {error}"));
            cluster.warn_once(format!("cannot join: {error}"));
        }
    }
    joined
}

/// The next few of a list.
fn in_turn<T>(all: &[T], round: usize, count: usize) -> impl Iterator<Item = &T> {
    all.iter().cycle().skip(round * count % all.len().max(1)).take(count.min(all.len()))
}

impl Calls {
    fn start(&mut self, address: &str, call: BoxFuture<'static, Result<()>>) {
        if self.busy.insert(address.into()) {
            let address = address.to_owned();
            self.running.spawn(async move {
                // A failure shows as the member's state, and the next round tries again.
                _ = call.await;
                address
            });
        }
    }
}
