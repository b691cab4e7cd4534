//! The `keyway` program as a library: the server, and the command line.

// A session keeps parsed statements, whose types are too deep for the default to prove them `Send`.
#![recursion_limit = "256"]

mod cancels;
pub mod cli;
mod door;
mod format;
mod http;
mod init;
mod library;
mod node;
mod passwords;
mod server;
mod session;
mod tls;
mod topology;

pub use keyway_cluster::{ClusterOptions, Hosts};
pub use keyway_engine::{Limits, Policy, Reading};
pub use library::Server;
pub use server::ServerOptions;
pub use tls::{Plaintext, TlsOptions};
