//! The `keyway` program as a library: the server, and the command line.

// A session keeps parsed statements, whose types are too deep for the default to prove them `Send`.
#![recursion_limit = "256"]

mod allocator;
mod cancels;
pub mod cli;
mod door;
mod format;
mod gate;
mod http;
mod init;
mod intake;
mod library;
mod limits;
mod metrics;
mod node;
mod passwords;
mod pulse;
mod server;
mod session;
mod stream;
mod tls;
mod topology;
mod units;

pub use keyway_cluster::{ClusterOptions, Hosts};
pub use keyway_engine::{Policy, Reading, Sight};
pub use library::Server;
pub use limits::{Limits, Logs};
pub use server::ServerOptions;
pub use tls::{Plaintext, TlsOptions};
