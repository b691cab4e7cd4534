//! What a node is told at its start about its part in a cluster.

use std::path::PathBuf;
use std::time::Duration;

use crate::hosts::Hosts;

#[derive(Clone)]
pub struct ClusterOptions {
    pub data_dir: PathBuf,
    pub name: String,
    /// The `host:port` at which others reach this node.
    pub advertise: String,
    pub secret: Option<String>,
    /// Addresses of nodes, each tried until it has answered.
    pub join: Vec<String>,
    /// Whether to announce this node, and look for others, by mDNS.
    pub discover: bool,
    pub hosts: Hosts,
    /// The pace of gossip and pings, of which every patience is a multiple.
    pub heartbeat: Duration,
    /// How long a node may be down before its copies are made again.
    pub repair_after: Duration,
}
