//! Many nodes as one: membership, placement, links and distributed stages.
//!
//! `cluster` is the state that all work shares, over the `roster`, the `network`, the `links` and the `placement`. The
//! work adds its methods to [`Cluster`] in layers, each of which calls only those before it: `listen`, `copies`,
//! `meeting`, `repair`, `membership`, and then `settings`, `deploy`, `federation` and `stages`. `start` sets it going.

// A session keeps parsed statements, whose types are too deep for the default to prove them `Send`.
#![recursion_limit = "256"]

mod aside;
mod cluster;
mod copies;
mod deploy;
mod federation;
mod hosts;
mod links;
mod listen;
mod meeting;
mod membership;
mod network;
mod options;
mod placement;
mod readiness;
mod record;
mod repair;
mod roster;
mod settings;
mod stages;
mod start;

pub use aside::aside;
pub use cluster::Cluster;
pub use federation::Federation;
pub use hosts::Hosts;
pub use links::{LinkStatus, Terms};
pub use network::{BodyReader, Peer, Refusal};
pub use options::ClusterOptions;
pub use placement::Placement;
pub use repair::Shortage;
pub use roster::{Card, Member, Members, State};
pub use stages::Stages;
