//! The Rust client of Keyway: [`Client`] on tokio, and [`blocking::Client`] with no runtime.

#[cfg(feature = "tokio")]
mod asynchronous;
pub mod blocking;
pub mod cancel;
pub mod catalog;
mod config;
mod connection;
mod failover;
mod fault;
mod handshake;
mod link;
mod lock;
mod nodes;
mod reach;
mod replies;
mod row;
pub mod rows;
pub mod security;
pub mod session;
mod stream;
mod transport;

#[cfg(feature = "tokio")]
pub use asynchronous::{Canceller, Client, Rows};
pub use cancel::Ticket;
pub use config::{Config, ConfigOption};
pub use keyway_protocol as protocol;
pub use keyway_protocol::frame::{Query, Summary, Welcome};
pub use keyway_protocol::{Column, Decimal, Error, Interval, Result, SqlState, Type, Value};
pub use keyway_routing as routing;
pub use keyway_routing::TableRoute;
pub use keyway_tls::Fingerprint;
pub use row::{ColumnIndex, Columns, FromValue, Row};
pub use session::Description;

/// Compiles the manual's examples.
#[cfg(all(doctest, feature = "tokio"))]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Manual;
