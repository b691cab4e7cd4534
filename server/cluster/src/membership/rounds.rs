//! Whom a node talks to with each heartbeat.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use keyway_protocol::Result;
use tokio::task::JoinSet;

use super::gossip::Gossip;
use crate::copies::RECORDS_FACT;
use crate::{Card, Cluster, State};

/// How many members that are down are tried in one round.
const PROBES: usize = 2;
/// How many members whose heartbeats have stopped are asked at a time.
const SUSPECTS: usize = 4;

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
        let meet = |calls: &mut Calls, member: &Arc<Card>| {
            let (cluster, card) = (cluster.clone(), member.clone());
            calls.start(&member.address, Box::pin(async move { cluster.meet(&card, false).await.map(drop) }));
        };
        if gossip.has_double().await {
            // It is refused there, with the reason.
            in_turn(&up, round, 1).for_each(|member| meet(&mut calls, &member.card));
        }

        // In turn the 1st, 2nd, 4th, 8th … next member: news reaches all in as many rounds as a node has partners.
        // Those that are down count too, or each change of a state would give every node new partners to connect to.
        if let Some(partners) = (members.all.len() - 1).checked_ilog2().map(|log| log as usize + 1)
            && let from_partner = members.others().skip((1 << (round % partners)) - 1)
            && let Some(partner) = from_partner.chain(members.others()).find(|member| member.state != State::Down)
        {
            calls.start(&partner.address, Box::pin(talk(cluster.clone(), gossip.clone(), partner.card.clone())));
        }
        cluster.roster.suspects().iter().take(SUSPECTS).for_each(|card| meet(&mut calls, card));
        in_turn(&down, round, PROBES).for_each(|member| meet(&mut calls, &member.card));
        for address in cluster.unmet.lock().clone() {
            calls.start(&address.clone(), Box::pin(join(cluster.clone(), address)));
        }
        cluster.pool.close_idle();
        tokio::time::sleep(cluster.heartbeat()).await;
    }
}

/// Gossips with a partner, and meets it if either has records that the other lacks.
async fn talk(cluster: Arc<Cluster>, gossip: Arc<Gossip>, partner: Arc<Card>) -> Result<()> {
    gossip.exchange(&cluster.pool.member(&partner)).await?;
    cluster.roster.note_contact(&partner.name, true);
    if partner.facts.get(RECORDS_FACT) != cluster.members().own().facts.get(RECORDS_FACT) {
        cluster.meet(&partner, false).await?;
    }
    Ok(())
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
