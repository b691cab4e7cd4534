//! What the neighbours have told this node, and what follows: its routes, its directory and its own adverts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use keyway_engine::{Address, Directory, Engine, Outlines, Remote, Stake, TablespaceOutline};
use keyway_protocol::{Result, fold};
use serde::{Deserialize, Serialize};

use super::advert::{Advert, Edition, Entry, Fact, Hop, Kind, Neighbour};
use crate::links::Link;
use crate::record::{self, Unwritten};
use crate::{Members, State};

const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    heard: Vec<(Neighbour, Arc<Advert>)>,
}

#[derive(Default)]
pub(super) struct Atlas {
    path: PathBuf,
    pub is_saved: bool,
    /// Kept while a neighbour is down, since that is when a query must know what it would miss.
    heard: BTreeMap<Neighbour, Arc<Advert>>,
    latest: Edition,
    /// With the engine's number for them, and their edition.
    outlines: (Option<u64>, Edition, Outlines),
    /// For each link by its name, and without one for the members.
    adverts: HashMap<Option<String>, Arc<Advert>>,
    /// By the id of a node or a cluster, and then by tablespace. The best comes first.
    routes: BTreeMap<String, BTreeMap<String, Vec<Route>>>,
    members: HashMap<String, Hop>,
}

/// An entry as this node sees it: its path begins with the neighbour.
#[derive(Clone)]
pub(super) struct Route {
    pub via: Neighbour,
    pub entry: Entry,
}

impl std::ops::Deref for Route {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}

impl Route {
    fn holder(&self) -> &Hop {
        self.path.last().expect("a route has its neighbour")
    }

    fn rank(&self) -> (bool, usize, Vec<Hop>) {
        (!self.is_up, self.path.len(), self.path.clone())
    }
}

impl Atlas {
    pub fn open(path: PathBuf, generation: u64) -> Result<Atlas> {
        let heard = record::read::<Stored>(&path, FORMAT)?.unwrap_or_default().heard.into_iter().collect();
        Ok(Atlas { path, is_saved: true, heard, latest: (generation, 0), ..Atlas::default() })
    }

    pub fn unsaved(&mut self) -> Option<Unwritten> {
        let stored = || Stored { heard: self.heard.clone().into_iter().collect() };
        (!std::mem::replace(&mut self.is_saved, true)).then(|| Unwritten::new(&self.path, FORMAT, &stored()))
    }

    pub fn heard(&self, from: &Neighbour) -> Option<&Arc<Advert>> {
        self.heard.get(from)
    }

    /// True if it is news.
    pub fn hear(&mut self, from: Neighbour, advert: Arc<Advert>) -> bool {
        let known = self.heard.get(&from).filter(|known| known.node == advert.node);
        if known.is_some_and(|known| known.edition >= advert.edition) {
            return false;
        }
        let is_same = known.map_or(advert.entries.is_empty(), |known| known.entries == advert.entries);
        self.is_saved &= is_same && advert.entries.is_empty();
        self.heard.insert(from, advert);
        !is_same
    }

    pub fn advert(&self, to: &Neighbour) -> Option<Arc<Advert>> {
        self.adverts.get(&if let Neighbour::Link(name) = to { Some(name.clone()) } else { None }).cloned()
    }

    pub fn member(&self, id: &str) -> Option<&Hop> {
        self.members.get(id)
    }

    /// The best comes first.
    pub fn routes_to(&self, to: &Address) -> Vec<Route> {
        if let Some(member) = self.members.get(&to.id) {
            let kind = Kind::Own { outlined: Edition::default(), is_stale: false };
            let (tablespace, path) = (String::new(), vec![member.clone()]);
            let entry = Entry { tablespace, path, depth: 1, is_up: true, outline: None, kind };
            return vec![Route { via: Neighbour::Member(member.clone()), entry }];
        }
        let all = self.routes.get(&to.id).into_iter().flatten();
        let wanted = all.filter(|(tablespace, _)| to.tablespace.as_ref().is_none_or(|wanted| wanted == *tablespace));
        let mut routes = Vec::from_iter(wanted.flat_map(|(_, routes)| routes).cloned());
        routes.sort_by_cached_key(Route::rank);
        routes.dedup_by(|one, other| one.via == other.via && one.path == other.path);
        routes
    }

    /// The names of the nodes that are known through a link.
    pub fn behind(&self, link: &str) -> Vec<String> {
        let routes = self.routes.values().flat_map(BTreeMap::values).flatten();
        let through = routes.filter(|route| matches!(&route.via, Neighbour::Link(name) if name == link));
        std::collections::BTreeSet::from_iter(through.map(|route| route.holder().name.clone())).into_iter().collect()
    }

    /// Works everything out again. Gives the engine's directory, and the value of this node's [`Fact`].
    pub fn survey(
        &mut self,
        own: &Hop,
        members: &Members,
        links: &[Arc<Link>],
        engine: &Engine,
    ) -> (Directory, String) {
        let number = Some(engine.outlines_number());
        if self.outlines.0 != number {
            let outlines = engine.outlines();
            let is_same = self.outlines.0.is_some() && outlines.own == self.outlines.2.own;
            self.outlines = (number, if is_same { self.outlines.1 } else { self.next() }, outlines);
        }
        let fellows = self.fellows(members, links);
        self.chart(own, &fellows, links);

        let outlined = self.outlines.1;
        let here = |tablespace: &str, outlines: &[Arc<TablespaceOutline>], kind| {
            let outline = outlines.iter().find(|outline| fold(&outline.name) == tablespace).cloned();
            Entry { tablespace: tablespace.into(), path: Vec::new(), depth: 0, is_up: true, outline, kind }
        };
        let Outlines { own: parts, deployed } = &self.outlines.2;
        let own_part = |tablespace: &str| here(tablespace, parts, Kind::Own { outlined, is_stale: false });
        let is_through_link = |route: &Route| matches!(route.via, Neighbour::Link(_));
        let entries = parts.iter().map(|outline| own_part(&fold(&outline.name))).chain(self.best(is_through_link));
        let mut adverts = vec![(None, Vec::from_iter(entries))];

        let ids =
            Arc::new(Vec::from_iter([own].into_iter().chain(fellows.iter().map(|it| &it.hop)).map(|it| it.id.clone())));
        for link in links {
            let peer = self.heard.get(&Neighbour::Link(link.name.clone())).map(|advert| &advert.node);
            let mut entries = Vec::new();
            for tablespace in &link.terms.share {
                entries.extend([
                    own_part(tablespace),
                    here(tablespace, deployed, Kind::Deployed { members: ids.clone() }),
                ]);
                entries.extend(fellows.iter().map(|fellow| fellow.entry(tablespace)));
            }
            let is_news = |route: &Route| {
                link.terms.share.contains(&route.tablespace) && peer.is_none_or(|it| !route.path.contains(it))
            };
            entries.extend(if link.terms.share.is_empty() { Vec::new() } else { self.best(is_news) });
            adverts.push((Some(link.name.clone()), entries));
        }
        let mut earlier = std::mem::take(&mut self.adverts);
        for (audience, entries) in adverts {
            let same =
                earlier.remove(&audience).filter(|advert| advert.entries == entries && advert.outlined == outlined);
            let advert =
                same.unwrap_or_else(|| Advert { node: own.clone(), edition: self.next(), outlined, entries }.into());
            self.adverts.insert(audience, advert);
        }
        let Advert { edition, entries, .. } = &*self.adverts[&None];
        let fact = Fact { edition: *edition, outlined, is_empty: entries.is_empty() };
        (self.directory(&fellows), serde_json::to_string(&fact).expect("a fact is plain data"))
    }

    fn next(&mut self) -> Edition {
        self.latest.1 += 1;
        self.latest
    }

    /// The other members. Forgets what was heard from those, and from links, that are no more.
    fn fellows(&mut self, members: &Members, links: &[Arc<Link>]) -> Vec<Fellow> {
        let mut fellows = Vec::new();
        for member in members.others() {
            let (hop, fact) = (Hop::of(member), Fact::of(member));
            let neighbour = Neighbour::Member(hop.clone());
            if let Some(Fact { edition, outlined, is_empty: true }) = fact {
                self.hear(
                    neighbour.clone(),
                    Advert { node: hop.clone(), edition, outlined, entries: Vec::new() }.into(),
                );
            }
            let advert = self.heard.get(&neighbour).cloned();
            let is_stale = fact.zip(advert.as_ref()).is_none_or(|(fact, advert)| fact.outlined > advert.outlined);
            fellows.push(Fellow { hop, is_up: member.state != State::Down, is_stale, advert });
        }
        self.members = fellows.iter().map(|fellow| (fellow.hop.id.clone(), fellow.hop.clone())).collect();
        let (before, links) = (self.heard.len(), HashSet::<&String>::from_iter(links.iter().map(|link| &link.name)));
        self.heard.retain(|neighbour, _| match neighbour {
            Neighbour::Member(hop) => self.members.contains_key(&hop.id),
            Neighbour::Link(name) => links.contains(name),
        });
        self.is_saved &= self.heard.len() == before;
        fellows
    }

    /// Finds the routes to other clusters. What those say of this one is not believed, so no route comes back.
    fn chart(&mut self, own: &Hop, fellows: &[Fellow], links: &[Arc<Link>]) {
        let is_ours = |id: &String| *id == own.id || self.members.contains_key(id);
        let by_member = fellows.iter().map(|fellow| (Neighbour::Member(fellow.hop.clone()), fellow.is_up, None));
        let by_link = links.iter().map(|link| (Neighbour::Link(link.name.clone()), link.is_up(), Some(link)));
        let (mut routes, mut clusters) = (BTreeMap::<_, BTreeMap<_, Vec<_>>>::new(), HashMap::<&String, String>::new());
        for (via, is_up, link) in by_member.chain(by_link) {
            let Some(advert) = self.heard.get(&via).filter(|it| link.is_none() || !is_ours(&it.node.id)) else {
                continue;
            };
            for entry in &advert.entries {
                let is_taken = link.map_or(!entry.path.is_empty(), |link| link.terms.takes(&entry.tablespace));
                if !is_taken || entry.path.iter().any(|hop| is_ours(&hop.id)) {
                    continue;
                }
                let holder = &entry.path.last().unwrap_or(&advert.node).id;
                let id = match &entry.kind {
                    Kind::Own { .. } => holder.clone(),
                    Kind::Deployed { members } if members.iter().any(is_ours) => continue,
                    Kind::Deployed { members } => {
                        let known = members.iter().find_map(|member| clusters.get(member).cloned());
                        let id = known.unwrap_or_else(|| format!("cluster of {holder}"));
                        clusters.extend(members.iter().map(|member| (member, id.clone())));
                        id
                    }
                };
                let path = [std::slice::from_ref(&advert.node), &entry.path].concat();
                let entry = Entry { path, depth: entry.depth + 1, is_up: is_up && entry.is_up, ..entry.clone() };
                routes
                    .entry(id)
                    .or_default()
                    .entry(entry.tablespace.clone())
                    .or_default()
                    .push(Route { via: via.clone(), entry });
            }
        }
        routes.values_mut().flat_map(BTreeMap::values_mut).for_each(|routes| routes.sort_by_cached_key(Route::rank));
        self.routes = routes;
    }

    /// One entry for each holder and tablespace, of the routes that pass.
    fn best(&self, passes: impl Fn(&Route) -> bool) -> Vec<Entry> {
        let routes = self.routes.values().flat_map(BTreeMap::values);
        routes.filter_map(|routes| summary(routes.iter().filter(|route| passes(route)))).collect()
    }

    fn directory(&self, fellows: &[Fellow]) -> Directory {
        let member = |Fellow { hop, is_stale, advert, .. }: &Fellow| {
            let own = advert.iter().flat_map(|advert| &advert.entries).filter(|entry| entry.path.is_empty());
            let stake =
                |it: &Entry| (it.tablespace.clone(), Stake { depth: 1, own: it.outline.clone(), deployed: None });
            let (id, name, stakes) = (hop.id.clone(), hop.name.clone(), own.map(stake).collect());
            Remote { id, name, cluster: None, is_stale: *is_stale, stakes }
        };
        let (mut linked, mut clusters) = (BTreeMap::<String, Remote>::new(), Vec::new());
        for (id, tablespaces) in &self.routes {
            for routes in tablespaces.values() {
                let Some(Entry { tablespace, depth, outline, kind, .. }) = summary(routes.iter()) else { continue };
                // The nearest of a cluster's nodes stands for it, whichever is asked.
                let Some(nearest) = routes.iter().min_by_key(|route| (route.depth, route.holder())) else { continue };
                let Hop { id: own, name } = nearest.holder().clone();
                let (cluster, stakes) = (Some(own.clone()), BTreeMap::new());
                let node =
                    linked.entry(own.clone()).or_insert(Remote { id: own, name, cluster, is_stale: false, stakes });
                let stake = node.stakes.entry(tablespace).or_insert(Stake { depth, ..Stake::default() });
                stake.depth = stake.depth.min(depth);
                match kind {
                    Kind::Own { is_stale, .. } => (stake.own, node.is_stale) = (outline, node.is_stale || is_stale),
                    Kind::Deployed { members } => {
                        (stake.deployed, node.cluster) = (outline, Some(id.clone()));
                        clusters.push((id, members));
                    }
                }
            }
        }
        for (cluster, members) in clusters {
            members
                .iter()
                .for_each(|id| linked.get_mut(id).into_iter().for_each(|it| it.cluster = Some(cluster.clone())));
        }
        let mut nodes = Vec::from_iter(fellows.iter().map(member).chain(linked.into_values()));
        nodes.sort_by_cached_key(|node| (node.cluster.is_some(), node.name.clone()));
        Directory { nodes }
    }
}

/// The first route, with the least depth of any, and the latest outline: one that is down may have an old one.
fn summary<'a>(mut routes: impl Iterator<Item = &'a Route>) -> Option<Entry> {
    let mut best = routes.next()?.entry.clone();
    for route in routes {
        best.depth = best.depth.min(route.depth);
        if let (Kind::Own { outlined: known, .. }, Kind::Own { outlined, .. }) = (&best.kind, &route.kind)
            && outlined > known
        {
            (best.kind, best.outline) = (route.kind.clone(), route.outline.clone());
        }
    }
    Some(best)
}

/// Another member.
struct Fellow {
    hop: Hop,
    is_up: bool,
    is_stale: bool,
    advert: Option<Arc<Advert>>,
}

impl Fellow {
    fn entry(&self, tablespace: &str) -> Entry {
        let mut entries = self.advert.iter().flat_map(|advert| &advert.entries);
        let outline =
            entries.find(|it| it.path.is_empty() && it.tablespace == tablespace).and_then(|it| it.outline.clone());
        let outlined = self.advert.as_ref().map(|advert| advert.outlined).unwrap_or_default();
        let kind = Kind::Own { outlined, is_stale: self.is_stale };
        Entry {
            tablespace: tablespace.into(),
            path: vec![self.hop.clone()],
            depth: 1,
            is_up: self.is_up,
            outline,
            kind,
        }
    }
}
