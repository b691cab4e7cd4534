//! What the engine needs of the nodes that it reaches, as members or over links.

use futures::future::BoxFuture;
use keyway_protocol::Result;

use crate::peers::Batches;
use crate::user::Guest;

/// What the engine needs of the nodes that hold other parts of its tables.
pub trait Federation: Network + Send + Sync {
    /// What [`crate::Session::serve`] gives on another node. Only a request that `may_repeat` is sent a second time.
    fn ask(&self, to: &Address, guest: Option<&Guest>, request: Vec<u8>, may_repeat: bool) -> Batches;

    /// The known ways to a node, best first, each as the names of the nodes after this one.
    fn ways(&self, to: &Address) -> Vec<Vec<String>>;

    /// Tells this node's outlines to every node that can be reached, and waits until they have them.
    fn settle(&self) -> BoxFuture<'static, ()>;
}

#[derive(Clone, Debug)]
pub struct Address {
    /// A [`crate::Remote::id`], or a [`crate::Remote::cluster`] for any of its nodes.
    pub id: String,
    pub name: String,
    /// Folded. Every link on the way must carry it.
    pub tablespace: Option<String>,
}

/// What procedures need of the cluster and its links.
pub trait Network {
    /// Whether this node can be a member of a cluster.
    fn has_secret(&self) -> bool;

    /// This one too.
    fn nodes(&self) -> Vec<NodeInReach>;

    /// Dials a node that has granted a token, so that its tables of a tablespace count here. Gives the reason if the
    /// link is not up yet.
    fn link(
        &self,
        name: String,
        address: String,
        token: String,
        tablespace: String,
    ) -> BoxFuture<'_, Result<Option<String>>>;

    /// Has the other members take this node's users, and gives the names of those that did not answer.
    fn spread_users(&self) -> BoxFuture<'_, Vec<String>>;

    fn unlink(&self, name: String) -> BoxFuture<'_, Result<()>>;
}

pub struct NodeInReach {
    pub name: String,
    /// Of a member.
    pub address: Option<String>,
    pub state: String,
    /// This node's link, behind which it lies.
    pub link: Option<String>,
}
