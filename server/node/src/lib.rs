//! The `keyway` program as a library: the server, and the command line.

mod cancels;
pub mod cli;
mod format;
mod http;
mod init;
mod library;
mod node;
mod server;
mod session;
mod topology;

pub use keyway_cluster::{ClusterOptions, Hosts};
pub use library::Server;
pub use server::ServerOptions;
