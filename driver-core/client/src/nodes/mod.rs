//! The nodes of one session: which there are, which have a link, and which one a request may go to.

mod host;
mod knock;
mod routes;
mod search;

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use keyway_protocol::frame::{Hold, Request, Standing, Switch, Welcome};
use keyway_protocol::key::TablespaceMap;
use keyway_protocol::{Error, Result, SqlState};

use self::host::{Host, Need, Opening, link_over};
pub(crate) use self::routes::{Routes, Wanted};
pub(crate) use self::search::Search;
use self::search::{Searcher, cannot_connect};
use crate::config::Config;
use crate::link::Link;
use crate::lock::lock;
use crate::security::Security;
use crate::stream::Stream;
use crate::transport::Transport;

pub(crate) struct Nodes<T> {
    pub config: Config,
    security: Security,
    given: Vec<Arc<Host<T>>>,
    /// A random number, by which connections differ in the nodes that they prefer.
    offset: usize,
    /// In nanoseconds; 0 for none.
    network_timeout: AtomicU64,
    /// Cleared once an untried member has kept a query waiting, since the others are likely to be as far away.
    waits_for_untried: AtomicBool,
    state: Mutex<State<T>>,
}

struct State<T> {
    home: Arc<Link<T>>,
    held: Option<Held<T>>,
    /// All that are still open, to close them.
    links: Vec<Weak<Link<T>>>,
    closed: bool,
    clustered: bool,
    routes: Option<Arc<Routes<T>>>,
    /// A link that has shown the routes to be stale.
    informant: Option<Arc<Link<T>>>,
    /// The latest switch that any node has told of, for each tablespace. No node may answer from before these.
    floor: HashMap<String, Switch>,
    floor_number: u64,
}

/// The link that all statements go to. While `hold` is nothing, a transaction is only beginning there.
struct Held<T> {
    link: Arc<Link<T>>,
    hold: Hold,
}

/// Empty unless statements have a choice of nodes.
pub(crate) struct Choice<T> {
    pub routes: Option<Arc<Routes<T>>>,
    /// The link to ask for new routes, if these are stale.
    pub informant: Option<Arc<Link<T>>>,
}

fn closed() -> Error {
    SqlState::CONNECTION_CLOSED.error("the connection is closed")
}

fn rotated<H>(hosts: &[H], offset: usize) -> impl Iterator<Item = &H> {
    hosts.iter().cycle().skip(offset.checked_rem(hosts.len()).unwrap_or_default()).take(hosts.len())
}

impl<T: Transport> Nodes<T> {
    pub async fn connect(config: &Config) -> Result<(Self, Welcome)> {
        let security = Security::of(config)?;
        let given: Vec<_> = config.hosts.iter().map(|address| Host::given(address, &security)).collect();
        let offset = RandomState::new().hash_one(SystemTime::now()) as u16 as usize;
        let home = if let [address] = &config.hosts[..] {
            let stream = Stream::connect(address, given[0].tls.as_ref(), config.connect_timeout).await;
            let link = link_over(stream, address, &given[0].tls, config.connect_timeout, config).await;
            link.map_err(|failure| cannot_connect([failure].into_iter()))??
        } else {
            let searcher = Searcher::new(Search::First, rotated(&given, offset).cloned().collect(), config, None);
            loop {
                if let Some(link) = searcher.round().await? {
                    break link;
                }
            }
        };
        let (welcome, clustered) = (home.welcome.clone(), home.welcome.topology != 0);
        let (links, informant) = (vec![Arc::downgrade(&home)], clustered.then(|| home.clone()));
        let (held, closed, routes, floor, floor_number) = Default::default();
        let state = State { home, held, links, closed, clustered, routes, informant, floor, floor_number }.into();
        let (network_timeout, waits_for_untried) = (0.into(), true.into());
        let nodes =
            Nodes { config: config.clone(), security, given, offset, network_timeout, waits_for_untried, state };
        nodes.set_network_timeout(config.network_timeout)?;
        Ok((nodes, welcome))
    }

    /// Whether there is one host, with one node behind it.
    pub fn is_alone(&self) -> bool {
        self.given.len() == 1 && !lock(&self.state).clustered
    }

    pub fn routes(&self) -> Option<Arc<Routes<T>>> {
        lock(&self.state).routes.clone()
    }

    pub fn choice(&self) -> Choice<T> {
        let state = &mut *lock(&self.state);
        let is_free = state.clustered && state.held.is_none();
        Choice {
            routes: state.routes.as_ref().filter(|_| is_free).cloned(),
            informant: state.informant.take_if(|_| is_free),
        }
    }

    /// Takes a new map. Members that stay keep their links.
    pub fn learn(&self, map: TablespaceMap) -> Arc<Routes<T>> {
        let state = &mut *lock(&self.state);
        let known = state.routes.iter().flat_map(|routes| routes.map.nodes.iter().zip(&routes.members));
        let known: HashMap<_, _> = known
            .map(|(node, host)| ((&node.identity, &node.address, &node.fingerprint), (node.serves, host)))
            .collect();
        let members =
            map.nodes.iter().map(|node| match known.get(&(&node.identity, &node.address, &node.fingerprint)) {
                Some(&(served, host)) => {
                    if node.serves && !served {
                        host.reach.returned();
                    }
                    host.clone()
                }
                None => Host::member(node, &self.config, &self.security),
            });
        let members: Vec<_> = members.inspect(|member| member.offer(&state.home)).collect();
        state.routes.insert(Routes::new(map, members, self.offset)).clone()
    }

    /// Takes in what a node has said.
    pub fn note(&self, Standing { hold, topology, version, switches }: Standing, link: &Arc<Link<T>>) {
        let state = &mut *lock(&self.state);
        *lock(&link.hold) = hold;
        for switch in switches {
            if state.floor.get(&switch.tablespace).is_none_or(|floor| *floor < switch) {
                state.floor.insert(switch.tablespace.clone(), switch);
                state.floor_number += 1;
            }
        }
        state.clustered |= topology != 0;
        let moved = link.topology.swap(topology, Relaxed) != topology;
        if moved || state.routes.as_ref().is_some_and(|routes| routes.map.version != version) {
            match state.clustered {
                true => state.informant = Some(link.clone()),
                false => state.routes = None,
            }
        }
    }

    /// The switches that a link's node must have made, unless it has been told of them.
    pub fn floor_for(&self, link: &Link<T>) -> Option<Vec<Switch>> {
        let state = lock(&self.state);
        let in_transaction = state.held.as_ref().is_some_and(|held| held.hold == Hold::Transaction);
        let is_new = !in_transaction && link.floor.swap(state.floor_number, Relaxed) != state.floor_number;
        is_new.then(|| state.floor.values().cloned().collect())
    }

    /// The link that a request must go to, and what is at stake there.
    pub fn held(&self, request: &Request) -> Option<(Arc<Link<T>>, Hold)> {
        let state = lock(&self.state);
        // A connection outlives a transaction, and a ping is about the connection.
        let held = state.held.as_ref().filter(|held| held.hold == Hold::Settings || *request != Request::Ping)?;
        Some((held.link.clone(), held.hold))
    }

    /// Has the statements that follow one which opens a transaction go to the same link.
    pub fn claim(&self, link: Arc<Link<T>>, request: &Request) -> (Arc<Link<T>>, Hold) {
        if !matches!(request, Request::Execute { query, .. } if query.transactional) {
            return (link, Hold::Nothing);
        }
        let mut state = lock(&self.state);
        let held = state.held.get_or_insert(Held { link, hold: Hold::Nothing });
        (held.link.clone(), held.hold)
    }

    /// Follows what a node holds, now that it has answered. False if that is a second transaction, which must go.
    pub fn settle(&self, link: &Arc<Link<T>>, request: &Request) -> bool {
        let (mut state, hold) = (lock(&self.state), *lock(&link.hold));
        match &state.held {
            _ if !matches!(request, Request::Execute { .. }) => {}
            Some(held) if !Arc::ptr_eq(&held.link, link) && hold != Hold::Nothing => {
                link.retire();
                return false;
            }
            Some(held) if !Arc::ptr_eq(&held.link, link) => {}
            _ => state.held = (hold != Hold::Nothing).then(|| Held { link: link.clone(), hold }),
        }
        true
    }

    /// Lets statements go elsewhere than to this link, unless more than `hold` is at stake there.
    pub fn release(&self, link: &Arc<Link<T>>, hold: Hold) {
        lock(&self.state).held.take_if(|held| Arc::ptr_eq(&held.link, link) && held.hold == hold);
        if *lock(&link.hold) != Hold::Nothing {
            link.retire();
        }
    }

    pub fn leave(&self, link: &Arc<Link<T>>, hold: Hold) {
        link.retire();
        self.release(link, hold);
    }

    pub fn retire_all(&self) {
        self.links().iter().for_each(|link| link.retire());
    }

    /// A link to a wanted node, or else the home one, if that takes next to no time.
    pub async fn choose(&self, wanted: &Wanted<T>, avoided: &[String]) -> Option<Arc<Link<T>>> {
        let will_do = |link: &Arc<Link<T>>| link.is_usable() && !avoided.contains(&link.welcome.identity);
        match wanted {
            Wanted::Home => {}
            Wanted::Link(link) if will_do(link) => return Some(link.clone()),
            Wanted::Link(_) => {}
            Wanted::Members(routes, places) => {
                let members = places.iter().filter_map(|place| routes.members.get(*place as usize));
                for member in members.filter(|member| !member.is_among(avoided)) {
                    if let Some(link) = member.link() {
                        return Some(link);
                    }
                    let need = Need::Casual { waits_for_untried: self.waits_for_untried.load(Relaxed) };
                    match Box::pin(member.open(need, &self.config)).await {
                        Opening::Open(link) => return self.admit(link).ok(),
                        Opening::Slow => self.waits_for_untried.store(false, Relaxed),
                        Opening::Pending | Opening::Refused(_) | Opening::Failed => {}
                    }
                }
            }
        }
        Some(lock(&self.state).home.clone()).filter(will_do)
    }

    /// A link to any node, which becomes the home one if that is gone. A given host may lead to an avoided node.
    pub async fn search(&self, search: Search, avoided: &[String]) -> Result<Arc<Link<T>>> {
        let routes = self.routes();
        let members = rotated(routes.as_ref().map_or(&[], |routes| &routes.members), self.offset);
        let members: Vec<_> = members.filter(|member| !member.is_among(avoided)).cloned().collect();
        let hosts = rotated(&self.given, self.offset).chain(&members).cloned().collect();
        let searcher = Searcher::new(search, hosts, &self.config, self.network_timeout());
        let link = loop {
            self.check_open()?;
            // Another task may open one meanwhile.
            if let Some(link) = self.choose(&Wanted::Home, avoided).await {
                break link;
            } else if let Some(link) = members.iter().find_map(|member| member.link()) {
                break link;
            } else if let Some(link) = Box::pin(searcher.round()).await? {
                break self.admit(link)?;
            }
        };
        let mut state = lock(&self.state);
        if !state.home.is_usable() || avoided.contains(&state.home.welcome.identity) {
            state.home = link.clone();
        }
        Ok(link)
    }

    fn admit(&self, link: Arc<Link<T>>) -> Result<Arc<Link<T>>> {
        let state = &mut *lock(&self.state);
        if state.closed {
            return Err(closed());
        }
        state.links.retain(|link| link.strong_count() > 0);
        state.links.push(Arc::downgrade(&link));
        let members = state.routes.iter().flat_map(|routes| &routes.members);
        match members.into_iter().find(|member| member.identity.as_ref() == Some(&link.welcome.identity)) {
            Some(member) => member.offer(&link),
            None if link.welcome.topology != 0 => (state.clustered, state.informant) = (true, Some(link.clone())),
            None => {}
        }
        Ok(link)
    }

    fn links(&self) -> Vec<Arc<Link<T>>> {
        lock(&self.state).links.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn network_timeout(&self) -> Option<Duration> {
        Some(Duration::from_nanos(self.network_timeout.load(Relaxed))).filter(|timeout| !timeout.is_zero())
    }

    pub fn set_network_timeout(&self, timeout: Option<Duration>) -> Result<()> {
        self.network_timeout.store(timeout.and_then(|time| time.as_nanos().try_into().ok()).unwrap_or(0), Relaxed);
        self.check_open()
    }

    pub fn check_open(&self) -> Result<()> {
        if lock(&self.state).closed { Err(closed()) } else { Ok(()) }
    }

    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.links().iter().for_each(|link| link.close(closed()));
    }
}
