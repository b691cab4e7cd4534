//! Many nodes as one: membership, placement, links and distributed stages.

// A session keeps parsed statements, whose types are too deep for the default to prove them `Send`.
#![recursion_limit = "256"]

mod cluster;
mod copies;
mod deploy;
mod federation;
mod links;
mod membership;
mod network;
mod record;
mod settings;
mod stages;

pub use cluster::{Cluster, ClusterOptions, aside};
pub use copies::{Placement, Shortage};
pub use federation::Federation;
pub use links::{LinkStatus, Terms};
pub use membership::{Card, Member, Members, State};
pub use network::{BodyReader, Hosts, Peer, Refusal};
pub use stages::Stages;
