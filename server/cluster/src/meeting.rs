//! A meeting of two nodes, after which each has the later of all that either had: cards, orders, users and histories.
//!
//! It is how a node joins, catches up, and learns of a deploy. What is later follows from the records alone, so the
//! order of meetings does not matter, and no node leads.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, Stream};
use keyway_catalog::{Account, Checksum, Histories, history};
use keyway_protocol::{Error, Result, SqlState};
use serde::{Deserialize, Serialize};

use crate::copies::RECORDS_FACT;
use crate::roster::{Order, Orders};
use crate::{Card, Cluster, Member, Peer, Refusal};

const MEET: &str = "/meet";
/// The key of the fact that lists a node's access clusters, one on each line.
pub(crate) const ACCESS_FACT: &str = "access_clusters";

#[derive(Serialize, Deserialize)]
struct Greeting {
    card: Arc<Card>,
    /// The id of the member that it is meant for.
    to: Option<String>,
    /// Other members' cards, where they may be news.
    others: Vec<Arc<Card>>,
    /// Of the ids of all members.
    roll: Checksum,
    alone: bool,
    ready: bool,
    orders: Orders,
    reserved: u64,
    accounts: Vec<Account>,
    histories: Histories,
}

impl Cluster {
    /// Unlike other paths, this one is for nodes that are not members yet, or no longer.
    pub(crate) fn open_meetings(self: &Arc<Self>) {
        let meetings = Router::new().route(MEET, post(welcome)).layer(DefaultBodyLimit::disable());
        let mut routes = self.routes.lock();
        *routes = routes.clone().merge(meetings.with_state(self.clone()));
    }

    /// Meets members side by side, and to the end even if the result is dropped.
    pub(crate) fn meet_all<'a>(
        self: &Arc<Self>,
        members: impl Iterator<Item = &'a Arc<Member>>,
        with_cards: bool,
    ) -> impl Stream<Item = (Arc<Member>, Result<bool>)> + Unpin + 'static {
        let meet = |member: &Arc<Member>| {
            let (cluster, card, member) = (self.clone(), member.card.clone(), member.clone());
            let meeting = tokio::spawn(async move { cluster.meet(&card, with_cards).await });
            meeting.map(|met| (member, met.unwrap_or_else(|cause| Err(SqlState::INTERNAL.error(cause.to_string())))))
        };
        members.map(meet).collect::<FuturesUnordered<_>>()
    }

    /// Gives whether the member is ready to serve.
    pub(crate) async fn meet(self: &Arc<Self>, member: &Arc<Card>, with_cards: bool) -> Result<bool> {
        // With a version comes the word of who holds it.
        let with_cards = with_cards || member.facts.get(RECORDS_FACT) != self.members().own().facts.get(RECORDS_FACT);
        self.visit(self.pool.member(member), self.greeting(Some(member.id.clone()), with_cards)).await
    }

    /// Meets whichever node has an address.
    pub(crate) async fn join(self: &Arc<Self>, address: &str) -> Result<()> {
        self.visit(self.pool.stranger(address), self.greeting(None, true)).await.map(drop)
    }

    async fn visit(self: &Arc<Self>, peer: Peer, greeting: Greeting) -> Result<bool> {
        let reply: Greeting = peer.ask(MEET, &greeting).await.inspect_err(|error| match error.state() {
            SqlState::NOT_ALLOWED if *error == forgotten(self.name()) => self.leave_for_good(),
            SqlState::NOT_ALLOWED => self.expel(error.clone()),
            // A node that serves does not end because a gateway in its settings will not have it.
            SqlState::BAD_CONFIGURATION
                if greeting.alone && (self.options.discover || !self.options.join.is_empty()) =>
            {
                self.expel(error.clone())
            }
            _ => {}
        })?;
        self.roster.note_contact(&reply.card.name, true);
        let ready = reply.ready;
        self.absorb(reply).await.map(|()| ready)
    }

    fn greeting(&self, to: Option<String>, with_cards: bool) -> Greeting {
        let members = self.members();
        Greeting {
            card: members.own().card.clone(),
            to,
            others: members.others().filter(|_| with_cards).map(|member| member.card.clone()).collect(),
            roll: self.members().roll(),
            alone: members.is_alone(),
            ready: self.is_ready(),
            orders: self.roster.orders(),
            reserved: self.roster.reserved(),
            accounts: self.users.accounts(),
            histories: self.catalog.snapshot().histories.clone(),
        }
    }

    /// Refuses a node whose joining would confuse two nodes, or cost a tablespace.
    fn admit(&self, visitor: &Greeting) -> Result<()> {
        let (members, Card { name, id, edition, .. }) = (self.members(), &*visitor.card);
        let refuse = |message: String| Err(SqlState::BAD_CONFIGURATION.error(message));
        if self.roster.is_forgotten(id) {
            return Err(forgotten(name));
        }
        for card in visitor.others.iter().filter(|card| card.name == self.name()).chain([&visitor.card]) {
            if let Some(known) = members.get(&card.name).filter(|known| known.id != card.id) {
                let (name, first, second) = (&card.name, &known.address, &card.address);
                return refuse(format!(
                    "two nodes are named {name}, at {first} and {second}: give one another --name, or, \
                     if the first is gone for good, run `keyway node forget {name}`"
                ));
            }
        }
        let is_replaced = |known: &&Arc<Member>| match *name == self.name() {
            true => known.edition.0 != edition.0,
            false => known.edition.0 > edition.0,
        };
        if let Some(known) = members.get(name).filter(is_replaced) {
            let message = format!("another node {name}, at {}, runs on a copy of this one's folder", known.address);
            return Err(SqlState::NOT_ALLOWED.error(message));
        }
        let is_member = |card: &Arc<Card>| members.get(&card.name).is_some_and(|member| member.id == card.id);
        if visitor.to.is_none() && !visitor.others.iter().chain([&visitor.card]).any(is_member) {
            self.check_access(&visitor.card)?;
            let ours = &self.catalog.snapshot().histories;
            let served = |histories: &Histories, name: &str| Some(histories.get(name)?.current()?.manifest);
            let differs = |it: &&String| served(&visitor.histories, it).is_some_and(|id| Some(id) != served(ours, it));
            if let Some(tablespace) = ours.keys().find(differs) {
                return refuse(format!(
                    "nodes {name} and {} each have a tablespace {tablespace:?}, and one would replace the other: \
                     let the one that joins begin with an empty --data-dir",
                    self.name()
                ));
            }
        }
        Ok(())
    }

    /// For a node that is not yet a member.
    fn check_access(&self, visitor: &Card) -> Result<()> {
        let members = self.members();
        match (members.own().facts.get(ACCESS_FACT), visitor.facts.get(ACCESS_FACT)) {
            (None, None) => Ok(()),
            (Some(ours), Some(theirs)) if ours.lines().any(|name| theirs.lines().any(|other| other == name)) => Ok(()),
            _ => Err(SqlState::NODE_UNAVAILABLE.error(format!(
                "nodes {} and {} have no access cluster in common",
                visitor.name,
                self.name()
            ))),
        }
    }

    async fn absorb(self: &Arc<Self>, theirs: Greeting) -> Result<()> {
        let Greeting { card, others, orders, reserved, accounts, histories, .. } = theirs;
        let before = (self.members().roll(), self.roster.orders(), self.roster.reserved());
        self.roster.add_orders(&orders);
        self.roster.add_reserved(reserved);
        self.roster.add_cards(others.into_iter().chain([card.clone()]));
        self.roster.note_visit(&card.name);

        let ours = self.catalog.snapshot().histories.clone();
        let later: Histories = history::later(&histories, &ours).map(|(name, it)| (name.clone(), it.clone())).collect();
        let (peer, mut prepared) = (self.pool.member(&card), Vec::new());
        for id in history::kept(&later) {
            prepared.extend(self.fetch_manifest(id, &peer).await?);
        }
        self.aside(move |cluster| {
            // Who counts towards a majority, and the counters taken, must be on disk before any record relies on them.
            // So must the word of who holds a new version, for a restart at which they do not answer.
            if !later.is_empty()
                || before != (cluster.members().roll(), cluster.roster.orders(), cluster.roster.reserved())
            {
                cluster.roster.store()?;
            }
            for user in cluster.users.adopt(&accounts)? {
                tracing::info!("the account {user} has changed, as node {} had it", card.name);
            }
            cluster.catalog.adopt(&later)?;
            drop(prepared);
            cluster.announce();
            Ok(())
        })
        .await?;
        if self.roster.is_forgotten(&self.roster.id) {
            self.leave_for_good();
        }
        Ok(())
    }

    /// The order is stored, so that the node does not serve again even where it reaches nobody.
    fn leave_for_good(&self) {
        self.roster.add_orders(&[(self.roster.id.clone(), Order { forgotten: true, ..Order::default() })].into());
        self.roster.store().unwrap_or_else(|error| tracing::warn!("{error}"));
        self.expel(forgotten(self.name()));
    }
}

async fn welcome(
    State(cluster): State<Arc<Cluster>>,
    Json(visitor): Json<Greeting>,
) -> Result<Json<Greeting>, Refusal> {
    if visitor.to.as_ref().is_some_and(|to| *to != cluster.roster.id) {
        let own = cluster.members().own().clone();
        let message = format!("{} now belongs to another node, named {}", own.address, own.name);
        return Err(SqlState::NODE_UNAVAILABLE.error(message).into());
    }
    // The visitor may know that the earlier bearer of its name is forgotten. A forgotten one has no say.
    if !visitor.alone && !cluster.roster.is_forgotten(&visitor.card.id) {
        cluster.roster.add_orders(&visitor.orders);
    }
    cluster.admit(&visitor)?;
    let roll = visitor.roll;
    let is_behind = history::later(&cluster.catalog.snapshot().histories, &visitor.histories).next().is_some();
    cluster.absorb(visitor).await?;
    Ok(Json(cluster.greeting(None, is_behind || roll != cluster.members().roll())))
}

pub(crate) fn forgotten(name: &str) -> Error {
    let message = format!("the cluster has forgotten node {name}: to join it again, begin with an empty --data-dir");
    SqlState::NOT_ALLOWED.error(message)
}
