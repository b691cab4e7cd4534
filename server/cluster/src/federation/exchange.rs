//! Neighbours exchange their adverts. One that hears news stores it and passes it on before it answers, so that the
//! node where a change began knows when all have it.

use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use axum::{Extension, Json, Router};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use keyway_protocol::{Result, SqlState};
use serde::{Deserialize, Serialize};

use super::advert::{Advert, Entry, Fact, Hop, Neighbour};
use super::{MAX_MESSAGE, Shared};
use crate::links::Link;
use crate::{Card, Member, Refusal};

const EXCHANGE: &str = "/v1/federation/exchange";
/// For a member's advert, as another has heard it.
const HEARD: &str = "/v1/federation/heard";
/// How many members are asked for the advert of one that is down.
const WITNESSES: usize = 3;
/// In heartbeats: how long a neighbour may take to pass news on.
const PATIENCE: u32 = 60;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    /// Those that are thought to be up, and have something to hear or to tell.
    Up,
    /// Those that are thought to be down as well.
    All,
    /// Every member, since what is known of it may be old.
    Afresh,
}

#[derive(Serialize, Deserialize)]
struct Message {
    advert: Arc<Advert>,
    /// Between members. A node's part counts as soon as it is told, and gossip may not have brought the node yet.
    card: Option<Arc<Card>>,
}

pub(super) fn between_members() -> Router<Arc<Shared>> {
    let exchange = async |State(shared): State<Arc<Shared>>, Json(theirs): Json<Message>| {
        shared.answer(Neighbour::Member(theirs.advert.node.clone()), theirs).await
    };
    let heard = async |State(shared): State<Arc<Shared>>, Json(of): Json<Hop>| {
        Json(shared.atlas.lock().heard(&Neighbour::Member(of)).cloned())
    };
    Router::new().route(EXCHANGE, post(exchange)).route(HEARD, post(heard))
}

pub(super) fn over_links() -> Router<Arc<Shared>> {
    let exchange = async |State(shared): State<Arc<Shared>>, Extension(link): Extension<Arc<Link>>, Json(theirs)| {
        let ours = shared.answer(Neighbour::Link(link.name.clone()), theirs).await;
        ours.inspect(|_| link.note_heard())
    };
    Router::new().route(EXCHANGE, post(exchange))
}

impl Shared {
    /// Wakes only for a change, unless there are others to keep up with.
    pub(super) async fn keep_current(self: Arc<Self>) {
        let (mut members, mut own, mut links) =
            (self.cluster.changes(), self.engine.own().watch(), self.links.changes());
        loop {
            self.refresh();
            for neighbour in self.due(Audience::Up) {
                if self.busy.lock().insert(neighbour.clone()) {
                    let shared = self.clone();
                    tokio::spawn(async move {
                        if shared.clone().exchange(neighbour.clone()).await.is_err() {
                            shared.ask_witnesses(&neighbour).await;
                            tokio::time::sleep(shared.cluster.heartbeat()).await;
                        }
                        shared.busy.lock().remove(&neighbour);
                        shared.links.note_change();
                    });
                }
            }
            self.store()
                .await
                .unwrap_or_else(|error| self.cluster.warn_once(format!("cannot store outlines: {error}")));
            let has_links = !self.links.all().is_empty();
            tokio::select! {
                _ = members.changed() => {}
                _ = own.changed() => {}
                _ = links.changed() => {}
                // For deploys that another member has made.
                () = tokio::time::sleep(self.cluster.heartbeat()), if has_links => {}
            }
        }
    }

    /// Waits for every exchange that is due. One that fails is made again later.
    pub(super) fn spread(self: &Arc<Self>, audience: Audience, except: Option<&Neighbour>) -> BoxFuture<'static, ()> {
        self.refresh();
        let due = self.due(audience).into_iter().filter(|neighbour| Some(neighbour) != except);
        join_all(due.map(|neighbour| self.runtime.spawn(self.clone().exchange(neighbour)))).map(drop).boxed()
    }

    fn due(&self, audience: Audience) -> Vec<Neighbour> {
        let (atlas, told, members) = (self.atlas.lock(), self.told.lock(), self.cluster.members());
        let has_news = |to: &Neighbour, otherwise: fn(&Advert) -> bool| {
            atlas.advert(to).is_some_and(|ours| told.get(to).map_or(otherwise(&ours), |told| *told < ours.edition))
        };
        let member = |member: &Arc<Member>| {
            let neighbour = Neighbour::Member(Hop::of(member));
            let heard = atlas.heard(&neighbour).map(|advert| advert.edition);
            let is_behind = Fact::of(member).is_some_and(|fact| Some(fact.edition) > heard);
            // That a node holds nothing is known from its fact.
            let is_due = match (audience, member.state == crate::State::Down) {
                (Audience::Afresh, _) => true,
                (Audience::Up, true) => is_behind,
                _ => is_behind || has_news(&neighbour, |ours| !ours.entries.is_empty()),
            };
            is_due.then_some(neighbour)
        };
        let link = |link: &Arc<Link>| {
            let neighbour = Neighbour::Link(link.name.clone());
            (link.is_connected() && (!link.is_up() || has_news(&neighbour, |_| true))).then_some(neighbour)
        };
        members.others().filter_map(member).chain(self.links.all().iter().filter_map(link)).collect()
    }

    async fn exchange(self: Arc<Self>, with: Neighbour) -> Result<()> {
        let (ours, link) = (self.message(&with)?, self.link(&with));
        let connection = link.as_ref().map(|link| link.connection());
        let exchanged = async {
            let body = serde_json::to_vec(&ours).expect("an advert is plain data");
            let reply = axum::body::to_bytes(self.send(&with, EXCHANGE, body.into()).await?, MAX_MESSAGE).await;
            let reply = reply.map_err(|cause| SqlState::NODE_UNAVAILABLE.error(cause.to_string()))?;
            serde_json::from_slice(&reply).map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))
        };
        let late = |_| Err(SqlState::TIMEOUT.error("it did not answer"));
        let theirs = tokio::time::timeout(self.cluster.heartbeat() * PATIENCE, exchanged).await.unwrap_or_else(late)?;
        self.absorb(&with, theirs).await?;
        self.told
            .lock()
            .entry(with)
            .and_modify(|told| *told = ours.advert.edition.max(*told))
            .or_insert(ours.advert.edition);
        link.into_iter().zip(connection).for_each(|(link, connection)| link.note_exchanged(connection));
        Ok(())
    }

    async fn answer(self: &Arc<Self>, from: Neighbour, theirs: Message) -> Result<Json<Message>, Refusal> {
        if self.absorb(&from, theirs).await? {
            self.spread(Audience::Up, Some(&from)).await;
        }
        Ok(Json(self.message(&from)?))
    }

    /// True if there was news.
    async fn absorb(self: &Arc<Self>, from: &Neighbour, Message { mut advert, card }: Message) -> Result<bool> {
        if let Neighbour::Link(name) = from {
            let link = self.link(from).ok_or_else(|| SqlState::NODE_UNAVAILABLE.error("the link has been removed"))?;
            let entries = advert.entries.iter().filter(|entry| link.terms.takes(&entry.tablespace)).cloned().collect();
            advert = Advert { node: advert.node.clone(), entries, ..*advert }.into();
            if !advert.entries.iter().all(Entry::is_sound) {
                return Err(
                    SqlState::NOT_ALLOWED.error(format!("link {name} brought an outline that contradicts itself"))
                );
            }
        } else if let Some(card) = card {
            let name = card.name.clone();
            self.cluster.roster.add_cards([card]);
            self.cluster.roster.note_contact(&name, true);
            // Its parts are remembered only as long as it is.
            self.cluster.aside(|cluster| cluster.roster.store()).await?;
        }
        let is_news = self.atlas.lock().hear(from.clone(), advert);
        self.refresh();
        self.links.note_change();
        self.store().await.map(|()| is_news)
    }

    /// So that a node which joins while another is down learns which tables that one has a part of.
    async fn ask_witnesses(self: &Arc<Self>, absent: &Neighbour) {
        let (Neighbour::Member(hop), members) = (absent, self.cluster.members()) else { return };
        let witnesses = members.others().filter(|member| member.state != crate::State::Down && member.name != hop.name);
        for witness in Vec::from_iter(witnesses.take(WITNESSES)) {
            if let Ok(Some(advert)) = self.cluster.pool.member(&witness.card).ask(HEARD, hop).await {
                _ = self.absorb(absent, Message { advert, card: None }).await;
            }
        }
    }

    fn message(&self, to: &Neighbour) -> Result<Message> {
        self.refresh();
        let advert = self.atlas.lock().advert(to);
        let card = matches!(to, Neighbour::Member(_)).then(|| self.cluster.members().own().card.clone());
        Ok(Message {
            advert: advert.ok_or_else(|| SqlState::NODE_UNAVAILABLE.error("the link has been removed"))?,
            card,
        })
    }

    fn link(&self, neighbour: &Neighbour) -> Option<Arc<Link>> {
        if let Neighbour::Link(name) = neighbour { self.links.get(name) } else { None }
    }
}
