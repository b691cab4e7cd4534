//! The `keyway` program as a library: the server, and the command line.

mod cancels;
pub mod cli;
mod format;
mod http;
mod node;
mod server;
mod session;
mod topology;

pub use server::{Server, ServerOptions};
