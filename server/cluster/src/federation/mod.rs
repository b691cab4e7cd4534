//! Carries the engine's requests for the parts of its tables, within the cluster and over links.
//!
//! A neighbour is a member or the other end of a link. Each node tells its neighbours what it holds and what lies
//! beyond it, with the path to each (`advert`), and keeps on disk what they tell it (`atlas`, `exchange`). So the node
//! that runs a query knows every holder, and asks each once by name along one path (`relay`). Loops cannot double a
//! row, and a path that breaks cannot lose one unnoticed.

mod advert;
mod atlas;
mod exchange;
mod relay;
mod wiring;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use futures::FutureExt;
use futures::future::BoxFuture;
use keyway_engine::{Address, Batches, Engine, Guest};
use keyway_protocol::{Result, SqlState};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use self::advert::{Edition, Hop, Neighbour};
use self::atlas::Atlas;
use self::exchange::Audience;
use crate::Cluster;
use crate::aside::aside;
use crate::links::{LinkStatus, Links, Terms};

/// Of a request or an advert. A statement's values are the largest part of one.
const MAX_MESSAGE: usize = 64 << 20;

/// The methods that change links return once every node that can be reached knows of the change.
#[derive(Clone)]
pub struct Federation(Arc<Shared>);

struct Shared {
    cluster: Arc<Cluster>,
    engine: Arc<Engine>,
    links: Arc<Links>,
    own: Hop,
    runtime: Handle,
    atlas: Mutex<Atlas>,
    /// Held while the atlas is written, so that the latest is the last.
    storing: Mutex<()>,
    /// The neighbours with which an exchange that nobody waits for is under way.
    busy: Mutex<HashSet<Neighbour>>,
    /// The latest advert that each is known to have.
    told: Mutex<HashMap<Neighbour, Edition>>,
}

impl Federation {
    /// Call it before the node listens. Its tasks run on `runtime`.
    pub fn join(cluster: &Arc<Cluster>, engine: &Arc<Engine>, runtime: &Handle) -> Result<Federation> {
        let (folder, card) = (&cluster.options.data_dir, cluster.members().own().card.clone());
        let own = Hop::of(&card);
        let links = Links::open(folder, own.id.clone(), cluster.heartbeat(), runtime.clone())?;
        let atlas = Atlas::open(folder.join("federation.json"), card.edition.0)?.into();
        let (cluster, engine, runtime) = (cluster.clone(), engine.clone(), runtime.clone());
        let (storing, busy, told) = Default::default();
        let shared = Arc::new(Shared { cluster, engine, links, own, runtime, atlas, storing, busy, told });
        shared.refresh();
        let routes = |routes: Router<_>| routes.layer(DefaultBodyLimit::max(MAX_MESSAGE)).with_state(shared.clone());
        shared.cluster.add_routes(routes(relay::routes().merge(exchange::between_members())));
        shared.links.start(routes(relay::routes().merge(exchange::over_links())));
        shared.runtime.spawn(shared.clone().keep_current());
        let federation = Federation(shared);
        federation.0.engine.federate(Arc::new(federation.clone()));
        let (Shared { cluster, links, .. }, shared) = (&*federation.0, federation.0.clone());
        cluster.links.get_or_init(|| links.clone());
        // Members may have added live tables while this node was away.
        cluster.readiness.set_last_step(async move { shared.spread(Audience::Afresh, None).await });
        Ok(federation)
    }

    pub fn links(&self) -> Vec<LinkStatus> {
        let behind = |name: &str| self.0.atlas.lock().behind(name);
        self.0.links.all().iter().map(|link| link.status(behind(&link.name))).collect()
    }

    /// Lets one node of another cluster dial this one. Gives the token that it needs, which is not kept.
    pub async fn grant(&self, name: String, terms: Terms) -> Result<String> {
        let links = self.0.links.clone();
        aside(move || links.grant(name, terms)).await
    }

    /// Dials a node that has granted a link, now and whenever the link is down. A refused token is an error.
    pub async fn add(&self, name: String, address: String, token: &str, terms: Terms) -> Result<LinkStatus> {
        let link = self.0.links.add(name, address, token, terms).await?;
        self.tell().await;
        Ok(link.status(self.0.atlas.lock().behind(&link.name)))
    }

    /// Ends a link of either kind at once, and forgets what lay behind it.
    pub async fn remove(&self, name: String) -> Result<()> {
        let links = self.0.links.clone();
        aside(move || links.remove(&name)).await?;
        self.tell().await;
        self.0.store().await
    }

    /// Passes on any change to what this node serves, and waits for those that are up to have it.
    pub async fn tell(&self) {
        self.0.spread(Audience::Up, None).await;
    }
}

impl keyway_engine::Federation for Federation {
    fn ask(&self, to: &Address, guest: Option<&Guest>, request: Vec<u8>, may_repeat: bool) -> Batches {
        self.0.ask(to, guest.cloned(), request.into(), may_repeat)
    }

    fn ways(&self, to: &Address) -> Vec<Vec<String>> {
        let routes = self.0.atlas.lock().routes_to(to);
        routes.iter().map(|route| route.path.iter().map(|hop| hop.name.clone()).collect()).collect()
    }

    fn settle(&self) -> BoxFuture<'static, ()> {
        let shared = self.0.clone();
        async move { shared.spread(Audience::All, None).await }.boxed()
    }
}

impl Shared {
    /// Brings the engine's directory, and what neighbours are to be told, up to date.
    fn refresh(&self) {
        let mut atlas = self.atlas.lock();
        let (members, links) = (self.cluster.members(), self.links.all());
        let (directory, fact) = atlas.survey(&self.own, &members, &links, &self.engine);
        self.engine.set_directory(directory);
        self.cluster.publish(advert::FACT, fact).expect("the fact is a few numbers");
    }

    async fn store(self: &Arc<Self>) -> Result<()> {
        let shared = self.clone();
        aside(move || {
            let _turn = shared.storing.lock();
            let unsaved = shared.atlas.lock().unsaved();
            unsaved.map_or(Ok(()), |file| file.write().inspect_err(|_| shared.atlas.lock().is_saved = false))
        })
        .await
    }

    async fn send(&self, to: &Neighbour, path: &str, body: Body) -> Result<Body> {
        let gone = |what| SqlState::NODE_UNAVAILABLE.error(format!("node {} no longer has {what}", self.own.name));
        match to {
            Neighbour::Member(hop) => self.cluster.peer(&hop.name)?.send(path, body).await,
            Neighbour::Link(name) => {
                self.links.get(name).ok_or_else(|| gone(format!("a link {name}")))?.send(path, body).await
            }
        }
    }
}
