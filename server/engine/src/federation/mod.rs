//! Live tables of one name on different nodes are one table, and a statement can run on every node.
//!
//! - `outline` is what a node tells others of its tables, and `directory` what it has been told;
//! - `union` puts a table together from its parts, and `steps` writes down the work that a part is sent;
//! - `everywhere` sends a statement to many nodes;
//! - `request` is the asking side of both, and `serve` the answering one;
//! - `gaian` gives them GaianDB's names: `T_0`, `T_P`, `T_X`, `T_XF`, `GaianTable` and `GaianQuery`.

mod directory;
mod everywhere;
mod gaian;
mod outline;
mod request;
mod serve;
mod steps;
mod supply;
mod union;

use futures::future::BoxFuture;

pub use self::directory::{Directory, Remote, Stake};
pub(crate) use self::everywhere::Nesting;
pub(crate) use self::gaian::{function, suffixed};
pub use self::outline::{Outlines, TablespaceOutline};
pub(crate) use self::outline::{SourceOutline, TableOutline};
pub(crate) use self::request::Reader as FarReader;
pub(crate) use self::supply::{has_effects, once};
pub(crate) use self::union::Union;
use crate::access::Guest;
use crate::peers::Batches;

/// What the engine needs of the nodes that hold other parts of its tables.
pub trait Federation: crate::Network + Send + Sync {
    /// What [`crate::Engine::serve`] gives on another node. Only a request that `may_repeat` is sent a second time.
    fn ask(&self, to: &Address, guest: Option<&Guest>, request: Vec<u8>, may_repeat: bool) -> Batches;

    /// The known ways to a node, best first, each as the names of the nodes after this one.
    fn ways(&self, to: &Address) -> Vec<Vec<String>>;

    /// Tells this node's outlines to every node that can be reached, and waits until they have them.
    fn settle(&self) -> BoxFuture<'static, ()>;
}

#[derive(Clone, Debug)]
pub struct Address {
    /// A [`Remote::id`], or a [`Remote::cluster`] for any of its nodes.
    pub id: String,
    pub name: String,
    /// Folded. Every link on the way must carry it.
    pub tablespace: Option<String>,
}
