//! Heartbeats and cards, spread by chitchat over the nodes' own connections.
//!
//! Chitchat thinks in datagrams and socket addresses. Here an address stands for one message that is waited for, and
//! [`super::rounds`] chooses the partners, so that a node needs connections to only a few.

use std::collections::HashMap;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use axum::Router;
use axum::extract::State;
use axum::routing::post;
use bytes::Bytes;
use chitchat::transport::{Socket, Transport};
use chitchat::{ChitchatConfig, ChitchatHandle, ChitchatId, ChitchatMessage, NodeState};
use chitchat::{Deserializable, FailureDetectorConfig, Serializable};
use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::roster::{Card, Roster};
use crate::{Cluster, Peer, Refusal};

const GOSSIP: &str = "/gossip";
/// The key of a card without its facts. It is set last, so a state that ends in it is whole.
const CARD: &str = "card";
const FACT: &str = "fact/";
/// Every node's address, to chitchat. What it sends there of its own accord is dropped.
const NOWHERE: SocketAddr = address(0);
/// In heartbeats: how long chitchat remembers a node that is down, or a retracted fact. The roster does so for good.
const MEMORY: u32 = 1200;

type Waiting = Arc<Mutex<HashMap<SocketAddr, oneshot::Sender<Vec<u8>>>>>;

pub(super) struct Gossip {
    chitchat: ChitchatHandle,
    roster: Arc<Roster>,
    inbox: mpsc::UnboundedSender<(SocketAddr, ChitchatMessage)>,
    waiting: Waiting,
    messages: AtomicU64,
    /// How far each node's state has been passed on to the roster.
    seen: Mutex<HashMap<ChitchatId, u64>>,
}

struct Mailbox {
    inbox: mpsc::UnboundedReceiver<(SocketAddr, ChitchatMessage)>,
    waiting: Waiting,
}

struct Opener(Mutex<Option<Mailbox>>);

impl Gossip {
    pub async fn start(cluster: &Cluster) -> Result<Arc<Gossip>> {
        let (own, heartbeat) = (cluster.members().own().clone(), cluster.heartbeat());
        let config = ChitchatConfig {
            chitchat_id: ChitchatId::new(own.id.clone(), own.edition.0, NOWHERE),
            cluster_id: "keyway".into(),
            gossip_interval: heartbeat,
            listen_addr: NOWHERE,
            seed_nodes: Vec::new(),
            failure_detector_config: FailureDetectorConfig::new(
                12.0,
                100,
                heartbeat * 20,
                heartbeat,
                heartbeat * MEMORY,
            ),
            marked_for_deletion_grace_period: heartbeat * MEMORY,
            catchup_callback: None,
            extra_liveness_predicate: None,
        };
        let ((inbox, received), waiting) = (mpsc::unbounded_channel(), Waiting::default());
        let opener = Opener(Mutex::new(Some(Mailbox { inbox: received, waiting: waiting.clone() })));
        let chitchat = chitchat::spawn_chitchat(config, Vec::new(), &opener).await.map_err(failed)?;
        let (roster, messages, seen) = (cluster.roster.clone(), AtomicU64::new(1), Mutex::default());
        Ok(Arc::new(Gossip { chitchat, roster, inbox, waiting, messages, seen }))
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let answer = async |State(gossip): State<Arc<Gossip>>, message: Bytes| {
            // To its end, so that no message is left waited for.
            let answer = tokio::spawn(async move { gossip.answer(&message).await }).await;
            answer.unwrap_or_else(|cause| Err(failed(cause))).map_err(Refusal::from)
        };
        Router::new().route(GOSSIP, post(answer)).with_state(self.clone())
    }

    /// Chitchat's three messages: our digest; theirs, and what we lack; what they lack.
    pub async fn exchange(&self, peer: &Peer) -> Result<()> {
        let (to, digest) = self.expect();
        self.chitchat.gossip(to).map_err(failed)?;
        let reply = peer.read(peer.send(GOSSIP, digest.await.map_err(failed)?).await?).await?;
        peer.send(GOSSIP, self.answer(&reply).await?).await.map(drop)
    }

    /// Gives chitchat this node's card, and the roster what chitchat has heard.
    pub async fn update(&self) {
        let chitchat = self.chitchat.chitchat();
        let mut chitchat = chitchat.lock().await;
        write(&self.roster.members().own().card, chitchat.self_node_state());

        let mut seen = self.seen.lock();
        seen.retain(|id, _| chitchat.node_state(id).is_some());
        let is_news = |(id, state): &(&ChitchatId, &NodeState)| seen.get(*id) != Some(&state.max_version());
        let news: Vec<_> = chitchat.node_states().iter().filter(is_news).collect();
        seen.extend(news.iter().map(|(id, state)| ((*id).clone(), state.max_version())));
        if !news.is_empty() {
            self.roster.add_cards(news.into_iter().filter_map(|(_, state)| read(state)));
        }
        self.roster.note_heartbeats(&chitchat.live_nodes().map(|id| id.node_id.to_string()).collect());
    }

    /// Whether a later run of this node is alive too, as on a copy of its folder.
    pub async fn has_double(&self) -> bool {
        let own = self.chitchat.chitchat_id();
        let is_double = |id: &ChitchatId| id.node_id == own.node_id && id.generation_id > own.generation_id;
        self.chitchat.with_chitchat(|chitchat| chitchat.live_nodes().any(is_double)).await
    }

    /// Empty for the last message of an exchange.
    async fn answer(&self, mut message: &[u8]) -> Result<Vec<u8>> {
        let message = ChitchatMessage::deserialize(&mut message).map_err(failed)?;
        let is_answered = matches!(message, ChitchatMessage::Syn { .. } | ChitchatMessage::SynAck { .. });
        let (from, answer) = is_answered.then(|| self.expect()).unzip();
        self.inbox.send((from.unwrap_or(NOWHERE), message)).map_err(failed)?;
        match answer {
            Some(answer) => answer.await.map_err(failed),
            None => Ok(Vec::new()),
        }
    }

    fn expect(&self) -> (SocketAddr, oneshot::Receiver<Vec<u8>>) {
        let (address, (sender, message)) = (address(self.messages.fetch_add(1, Ordering::Relaxed)), oneshot::channel());
        self.waiting.lock().insert(address, sender);
        (address, message)
    }
}

fn write(card: &Card, state: &mut NodeState) {
    let bare = Card {
        facts: Default::default(),
        name: card.name.clone(),
        address: card.address.clone(),
        id: card.id.clone(),
        ..*card
    };
    let bare = serde_json::to_string(&bare).expect("a card is plain data");
    if state.get(CARD) != Some(&bare) {
        let is_retracted = |key: &&str| !card.facts.contains_key(&key[FACT.len()..]);
        let retracted: Vec<_> =
            state.iter_prefix(FACT).map(|(key, _)| key).filter(is_retracted).map(String::from).collect();
        retracted.iter().for_each(|key| state.delete(key));
        card.facts.iter().for_each(|(key, value)| state.set(format!("{FACT}{key}"), value));
        state.set(CARD, bare);
    }
}

fn read(state: &NodeState) -> Option<Arc<Card>> {
    let bare = state.get_versioned(CARD).filter(|bare| bare.version == state.max_version())?;
    let facts = state.iter_prefix(FACT).map(|(key, fact)| (key[FACT.len()..].to_owned(), fact.value.clone()));
    Some(Arc::new(Card { facts: facts.collect(), ..serde_json::from_str(&bare.value).ok()? }))
}

const fn address(number: u64) -> SocketAddr {
    SocketAddr::new(std::net::IpAddr::V6(Ipv6Addr::from_bits(number as u128)), 0)
}

fn failed(cause: impl std::fmt::Display) -> Error {
    SqlState::INTERNAL.error(format!("gossip failed: {cause}"))
}

#[async_trait]
impl Transport for Opener {
    async fn open(&self, _: SocketAddr) -> anyhow::Result<Box<dyn Socket>> {
        Ok(Box::new(self.0.lock().take().expect("chitchat opens one socket")))
    }
}

#[async_trait]
impl Socket for Mailbox {
    async fn send(&mut self, to: SocketAddr, message: ChitchatMessage) -> anyhow::Result<()> {
        if let Some(waiter) = self.waiting.lock().remove(&to) {
            _ = waiter.send(message.serialize_to_vec());
        }
        Ok(())
    }

    async fn recv(&mut self) -> anyhow::Result<(SocketAddr, ChitchatMessage)> {
        self.inbox.recv().await.ok_or_else(|| anyhow::anyhow!("the node has stopped"))
    }
}
