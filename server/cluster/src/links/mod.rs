//! Links: bridges between this node and single nodes of other clusters.
//!
//! One end grants a link and the other dials it, twice: each connection carries the requests of one end.

mod connect;
mod credential;
mod link;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use keyway_catalog::definition::check_name;
use keyway_catalog::{Checksum, secret};
use keyway_protocol::{Result, SqlState, fold};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::watch;

pub(crate) use self::credential::ALPN;
use self::credential::{Key, Token};
pub(crate) use self::link::Link;
pub use self::link::LinkStatus;
use crate::aside::aside;
use crate::record::{self, Unwritten};

const FORMAT: u32 = 1;
/// In heartbeats, and at least: how long the other end may be silent. Links are slower than a cluster's network.
const PATIENCE: (u32, Duration) = (10, Duration::from_secs(5));

/// What one end of a link allows. The other end has its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// The tablespaces that the other end may read: this cluster's parts, and those that it reaches by other links.
    pub share: BTreeSet<String>,
    /// Further tablespaces in which the other end's tables count, though it may not read them here.
    pub read: BTreeSet<String>,
    /// Whether the other end's administrators may change things here, by sub-queries.
    #[serde(default)]
    pub accepts_changes: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Side {
    /// With the digest of its secret, and the id of the node that used it first.
    Granted {
        digest: Checksum,
        node: Option<String>,
    },
    Dialled {
        address: String,
        token: Token,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Stored {
    /// By which those that dial know this node. Made with the first grant.
    key: Option<Key>,
    links: BTreeMap<String, (Terms, Side)>,
}

pub(crate) struct Links {
    path: PathBuf,
    /// This node's id.
    node: String,
    heartbeat: Duration,
    patience: Duration,
    runtime: Handle,
    /// Held while the file is written.
    stored: Mutex<Stored>,
    /// By name. Changes whenever a link goes up or down, too.
    live: watch::Sender<BTreeMap<String, Arc<Link>>>,
    routes: OnceLock<Router>,
}

impl Terms {
    /// Whether the other end's tables count in a tablespace, which is folded.
    pub(crate) fn takes(&self, tablespace: &str) -> bool {
        self.share.contains(tablespace) || self.read.contains(tablespace)
    }

    fn folded(self) -> Result<Terms> {
        if self.share.is_empty() && self.read.is_empty() {
            return Err(SqlState::INVALID_PARAMETER.error("a link must name a tablespace to share or to read"));
        }
        let all = |names: BTreeSet<String>| names.iter().map(|name| checked(name)).collect::<Result<_>>();
        Ok(Terms { share: all(self.share)?, read: all(self.read)?, ..self })
    }
}

fn checked(name: &str) -> Result<String> {
    check_name(name).map(|()| fold(name)).map_err(|why| SqlState::INVALID_PARAMETER.error(why))
}

impl Links {
    pub fn open(folder: &Path, node: String, heartbeat: Duration, runtime: Handle) -> Result<Arc<Links>> {
        let path = folder.join("links.json");
        let stored = record::read::<Stored>(&path, FORMAT)?.unwrap_or_default();
        let live = stored.links.iter().map(|(name, (terms, side))| (name.clone(), Link::new(name, terms, side)));
        let (live, patience) = (watch::Sender::new(live.collect()), PATIENCE.1.max(heartbeat * PATIENCE.0));
        let (stored, routes) = (stored.into(), OnceLock::new());
        Ok(Arc::new(Links { path, node, heartbeat, patience, runtime, stored, live, routes }))
    }

    /// `routes` are all that the other ends reach. Each request has its [`Link`] as an extension.
    pub fn start(self: &Arc<Self>, routes: Router) {
        _ = self.routes.set(routes);
        self.all().iter().for_each(|link| self.keep_dialling(link));
    }

    pub fn all(&self) -> Vec<Arc<Link>> {
        self.live.borrow().values().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Option<Arc<Link>> {
        self.live.borrow().get(name).cloned()
    }

    pub fn changes(&self) -> watch::Receiver<impl Sized + use<>> {
        self.live.subscribe()
    }

    pub fn note_change(&self) {
        self.live.send_modify(|_| ());
    }

    /// This waits for the disk.
    pub fn grant(&self, name: String, terms: Terms) -> Result<String> {
        let secret = secret();
        let certificate = self.edit(|stored| {
            let key = stored.key.take().map_or_else(Key::generate, Ok)?;
            Ok(stored.key.insert(key).certificate.clone())
        })?;
        self.insert(&name, terms, Side::Granted { digest: Checksum::of(secret.as_bytes()), node: None })?;
        Ok(Token { secret, certificate }.to_string())
    }

    /// Waits a while for the link to come up. A node that cannot be reached yet is no error.
    pub async fn add(self: &Arc<Self>, name: String, address: String, token: &str, terms: Terms) -> Result<Arc<Link>> {
        if address.rsplit_once(':').is_none_or(|(host, port)| host.is_empty() || port.parse::<u16>().is_err()) {
            return Err(SqlState::INVALID_PARAMETER.error(format!("{address:?} is not HOST:PORT")));
        }
        let (links, side) = (self.clone(), Side::Dialled { address, token: token.parse()? });
        let link = aside(move || links.insert(&name, terms, side)).await?;
        self.keep_dialling(&link);
        if let Ok(Err(refusal)) = tokio::time::timeout(self.patience * 3, link.first_outcome()).await
            && refusal.state() == SqlState::NOT_ALLOWED
        {
            let links = self.clone();
            return aside(move || links.remove(&link.name)).await.and(Err(refusal));
        }
        Ok(link)
    }

    /// This waits for the disk.
    pub fn remove(&self, name: &str) -> Result<()> {
        let unknown = || SqlState::UNKNOWN_OBJECT.error(format!("this node has no link {name:?}"));
        self.edit(|stored| stored.links.remove(&fold(name)).ok_or_else(unknown))?;
        self.live.send_modify(|live| live.remove(&fold(name)).into_iter().for_each(|link| link.ended.cancel()));
        Ok(())
    }

    fn insert(&self, name: &str, terms: Terms, side: Side) -> Result<Arc<Link>> {
        let (name, terms) = (checked(name)?, terms.folded()?);
        let link = Link::new(&name, &terms, &side);
        let secret =
            |side: &Side| if let Side::Dialled { token, .. } = side { Some(token.secret.clone()) } else { None };
        self.edit(|stored| {
            let is_alike = |(other, (_, theirs)): &(&String, &(Terms, Side))| {
                **other == name || secret(theirs).is_some_and(|theirs| Some(theirs) == secret(&side))
            };
            if let Some((other, _)) = stored.links.iter().find(is_alike) {
                return Err(SqlState::WRONG_STATE.error(format!("this node has that link already, as {other:?}")));
            }
            Ok(stored.links.insert(name.clone(), (terms, side)))
        })?;
        self.live.send_modify(|live| _ = live.insert(name, link.clone()));
        Ok(link)
    }

    /// The link that a secret opens. It serves one node, as two that took turns would each hide the other's rows.
    fn admit(&self, secret: &str, visitor: &str) -> Result<Arc<Link>> {
        let refuse = |why: &str| SqlState::NOT_ALLOWED.error(why);
        let (given, revoked) =
            (Checksum::of(secret.as_bytes()), || refuse("the token is not valid, or has been revoked"));
        let is_granted = |side: &Side| matches!(side, Side::Granted { digest, .. } if *digest == given);
        let found = self
            .stored
            .lock()
            .links
            .iter()
            .find(|(_, (_, side))| is_granted(side))
            .map(|(name, (_, side))| (name.clone(), side.clone()));
        let (name, side) = found.ok_or_else(revoked)?;
        if !matches!(side, Side::Granted { node: Some(node), .. } if node == visitor) {
            self.edit(|stored| match stored.links.get_mut(&name).filter(|(_, side)| is_granted(side)) {
                Some((_, Side::Granted { node, .. })) => match node.get_or_insert_with(|| visitor.into()) == visitor {
                    true => Ok(()),
                    false => Err(refuse("the token belongs to another node, or to this one under another name")),
                },
                _ => Err(revoked()),
            })?;
        }
        self.get(&name).ok_or_else(revoked)
    }

    /// Nothing changes unless the file does.
    fn edit<T>(&self, change: impl FnOnce(&mut Stored) -> Result<T>) -> Result<T> {
        let mut stored = self.stored.lock();
        let mut changed = stored.clone();
        let outcome = change(&mut changed)?;
        Unwritten::new(&self.path, FORMAT, &changed).write()?;
        *stored = changed;
        Ok(outcome)
    }
}
