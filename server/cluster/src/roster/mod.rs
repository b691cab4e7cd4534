//! Who the members are and which of them answer, and the file that remembers them.

mod members;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use arc_swap::ArcSwap;
use keyway_catalog::secret;
use keyway_protocol::{Result, SqlState};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use self::members::{Card, Member, Members, State};
use crate::ClusterOptions;
use crate::record::{self, Unwritten};

const FORMAT: u32 = 1;
/// In heartbeats: how long after an answer a node is not asked again, though its heartbeats do not arrive.
const VOUCHED: u32 = 8;

/// What the administrator has decided about a node. Of two orders, the greater stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Order {
    pub forgotten: bool,
    pub counter: u64,
    pub draining: bool,
}

/// By the node's id.
pub(crate) type Orders = BTreeMap<String, Order>;

#[derive(PartialEq, Serialize, Deserialize)]
struct Stored {
    name: String,
    id: String,
    generation: u64,
    others: Vec<Arc<Card>>,
    orders: Orders,
    reserved: u64,
}

pub(crate) struct Roster {
    pub id: String,
    path: PathBuf,
    heartbeat: Duration,
    repair_after: Duration,
    known: Mutex<Known>,
    members: ArcSwap<Members>,
    changes: watch::Sender<u64>,
    /// What the file holds.
    stored: Mutex<Option<Stored>>,
}

struct Known {
    own: Arc<Card>,
    others: BTreeMap<String, Other>,
    orders: Orders,
    /// The greatest counter that any node is known to have taken for a record, whether or not the record is known.
    reserved: u64,
}

struct Other {
    card: Arc<Card>,
    /// Gossip's verdict.
    beating: bool,
    /// When this node last tried to reach it, or first heard its heartbeats, and whether it did.
    contact: Option<(Instant, bool)>,
    last_up: Instant,
}

impl Roster {
    pub fn open(options: &ClusterOptions) -> Result<Roster> {
        let path = options.data_dir.join("cluster.json");
        let stored = record::read::<Stored>(&path, FORMAT)?;
        if let Some(Stored { name, others, .. }) = stored.as_ref().filter(|stored| !stored.others.is_empty()) {
            let flaw = match &options.secret {
                None => "needs its KEYWAY_CLUSTER_SECRET".into(),
                Some(_) if *name != options.name => format!("must keep its --name, {name}"),
                Some(_) => String::new(),
            };
            if !flaw.is_empty() {
                let (folder, other) = (options.data_dir.display(), &others[0].name);
                let message = format!("{folder} belongs to a member of a cluster with node {other}, and {flaw}");
                return Err(SqlState::BAD_CONFIGURATION.error(message));
            }
        }
        let (id, generation, others, orders, reserved) = match stored {
            Some(stored) => (stored.id, stored.generation + 1, stored.others, stored.orders, stored.reserved),
            None => (secret(), 0, Vec::new(), Orders::new(), 0),
        };
        // The clock helps a folder that was restored from a backup past its later self.
        let own = Card {
            name: options.name.clone(),
            address: options.advertise.clone(),
            id: id.clone(),
            edition: (generation.max(clock()), 0),
            caught_up: others.is_empty() && options.join.is_empty(),
            facts: BTreeMap::new(),
        };
        let others = others.into_iter().map(|card| (card.name.clone(), Other::new(card))).collect();
        let roster = Roster {
            id,
            path,
            heartbeat: options.heartbeat,
            repair_after: options.repair_after,
            known: Mutex::new(Known { own: own.into(), others, orders, reserved }),
            members: ArcSwap::default(),
            changes: watch::Sender::new(0),
            stored: Mutex::new(None),
        };
        roster.change(|_| ());
        roster.store().map(|()| roster)
    }

    pub fn members(&self) -> Arc<Members> {
        self.members.load_full()
    }

    /// Quicker than [`Self::members`], as threads share no count of references for it.
    pub fn glance<T>(&self, read: impl FnOnce(&Members) -> T) -> T {
        read(&self.members.load())
    }

    pub fn changes(&self) -> watch::Receiver<u64> {
        self.changes.subscribe()
    }

    pub fn orders(&self) -> Orders {
        self.known.lock().orders.clone()
    }

    pub fn reserved(&self) -> u64 {
        self.known.lock().reserved
    }

    pub fn add_reserved(&self, counter: u64) {
        let reserved = &mut self.known.lock().reserved;
        *reserved = counter.max(*reserved);
    }

    /// Takes a counter above `latest` and all that are known to be taken. With the clock, it is also above those of
    /// an earlier cluster at this address, which its clients may remember.
    pub fn reserve(&self, latest: u64) -> u64 {
        let reserved = &mut self.known.lock().reserved;
        *reserved = clock().max(latest.max(*reserved) + 1);
        *reserved
    }

    pub fn is_forgotten(&self, id: &str) -> bool {
        self.known.lock().is_forgotten(id)
    }

    pub fn edit_own(&self, edit: impl FnOnce(&mut Card)) {
        let mut known = self.known.lock();
        let mut card = Card::clone(&known.own);
        edit(&mut card);
        if card != *known.own {
            card.edition.1 += 1;
            known.own = card.into();
            self.show(&mut known);
        }
    }

    /// Takes in the cards that are news. A name stays with the node that had it first, until that is forgotten.
    pub fn add_cards(&self, cards: impl IntoIterator<Item = Arc<Card>>) {
        self.change(|known| {
            for card in cards {
                if card.name == known.own.name || known.is_forgotten(&card.id) {
                    continue;
                }
                let other = known.others.entry(card.name.clone()).or_insert_with(|| Other::new(card.clone()));
                if other.card.id == card.id && other.card.edition < card.edition {
                    // That its earlier run did not answer says nothing of this one.
                    other.contact = other.contact.filter(|_| other.card.edition.0 == card.edition.0);
                    other.card = card;
                }
            }
        });
    }

    pub fn add_orders(&self, orders: &Orders) {
        self.change(|known| {
            for (id, order) in orders {
                let ours = known.orders.entry(id.clone()).or_default();
                *ours = *order.max(ours);
            }
            let Known { others, orders, .. } = known;
            others.retain(|_, other| !orders.get(&other.card.id).is_some_and(|order| order.forgotten));
        });
    }

    pub fn note_contact(&self, name: &str, reached: bool) {
        let contact = Some((Instant::now(), reached));
        self.change(|known| known.others.get_mut(name).into_iter().for_each(|other| other.contact = contact));
    }

    /// A node that calls is alive, but it stays down if it cannot be called.
    pub fn note_visit(&self, name: &str) {
        let unreachable = self.known.lock().others.get(name).is_some_and(|it| matches!(it.contact, Some((_, false))));
        if !unreachable {
            self.note_contact(name, true);
        }
    }

    /// `beating` holds the ids of the nodes whose heartbeats arrive.
    pub fn note_heartbeats(&self, beating: &HashSet<String>) {
        self.change(|known| {
            for other in known.others.values_mut() {
                other.beating = beating.contains(&other.card.id);
                other.contact = other.contact.or_else(|| other.beating.then(|| (Instant::now(), true)));
            }
        });
    }

    /// The members that count as up, but whose heartbeats have stopped, the longest unheard first. Only a call can
    /// tell whether it is they that have failed, as heartbeats are also late when the nodes between are busy.
    pub fn suspects(&self) -> Vec<Arc<Card>> {
        let known = self.known.lock();
        let is_suspect = |other: &&Other| {
            !other.beating && matches!(other.contact, Some((time, true)) if time.elapsed() > self.heartbeat * VOUCHED)
        };
        let mut suspects: Vec<_> = known.others.values().filter(is_suspect).collect();
        suspects.sort_by_key(|other| other.contact);
        suspects.into_iter().map(|other| other.card.clone()).collect()
    }

    /// After this node itself was away, the others' silence says nothing about them.
    pub fn excuse_silence(&self) {
        self.change(|known| known.others.values_mut().for_each(|other| other.last_up = Instant::now()));
    }

    /// Writes the file, if it is out of date. This waits for the disk.
    pub fn store(&self) -> Result<()> {
        let mut stored = self.stored.lock();
        let known = self.known.lock();
        let latest = Stored {
            name: known.own.name.clone(),
            id: self.id.clone(),
            generation: known.own.edition.0,
            others: known.others.values().map(|other| other.card.clone()).collect(),
            orders: known.orders.clone(),
            reserved: known.reserved,
        };
        drop(known);
        if stored.as_ref() != Some(&latest) {
            Unwritten::new(&self.path, FORMAT, &latest).write()?;
            *stored = Some(latest);
        }
        Ok(())
    }

    fn change(&self, change: impl FnOnce(&mut Known)) {
        let mut known = self.known.lock();
        change(&mut known);
        self.show(&mut known);
    }

    /// Makes a new snapshot, if it would differ.
    fn show(&self, Known { own, others, orders, .. }: &mut Known) {
        let now = Instant::now();
        let member = |card: &Arc<Card>, down_for: Option<Duration>| {
            let draining = orders.get(&card.id).is_some_and(|order| order.draining);
            let state = match down_for {
                Some(_) => State::Down,
                None if !card.caught_up => State::CatchingUp,
                None if draining => State::Draining,
                None => State::Up,
            };
            Member { state, card: card.clone(), draining, lost: down_for.is_some_and(|time| time > self.repair_after) }
        };
        let mut all = vec![member(own, None)];
        for other in others.values_mut() {
            let is_up = other.contact.map_or(other.beating, |(_, reached)| reached);
            other.last_up = if is_up { now } else { other.last_up };
            all.push(member(&other.card, (!is_up).then(|| now - other.last_up)));
        }
        let at = all[1..].partition_point(|member| member.name < own.name);
        all[..=at].rotate_left(1);

        let shown = self.members.load();
        if !all.iter().eq(shown.all.iter().map(Arc::as_ref)) {
            let is_news = |member: &&Member| shown.get(&member.name).is_some_and(|old| old.state != member.state);
            all.iter().filter(is_news).for_each(|member| tracing::info!("node {} is {}", member.name, member.state));
            let number = shown.number + 1;
            self.members.store(Arc::new(Members { number, all: all.into_iter().map(Arc::new).collect(), own: at }));
            self.changes.send_replace(number);
        }
    }
}

fn clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl Known {
    fn is_forgotten(&self, id: &str) -> bool {
        self.orders.get(id).is_some_and(|order| order.forgotten)
    }
}

impl Other {
    fn new(card: Arc<Card>) -> Other {
        Other { card, beating: false, contact: None, last_up: Instant::now() }
    }
}
