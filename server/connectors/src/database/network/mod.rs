//! What the drivers of PostgreSQL and MySQL share: the way to a server, and the way from its rows to batches.

mod address;
mod batches;
mod catalog;
mod parameters;
pub mod socket;

use std::num::NonZero;

pub use address::{Address, PROPERTIES};
pub use batches::{Batch, Cursor, Sink, batches};
pub use catalog::{decimal, suggest_table, texts};
use keyway_protocol::{Error, SqlState};
pub use socket::{Peer, Socket, garbled, unavailable};

/// How many prepared statements a session keeps.
pub const KEPT_STATEMENTS: NonZero<usize> = NonZero::new(64).unwrap();

/// A server's refusal of a statement. An overflow, a broken constraint and a deadlock keep their state.
pub fn refusal(state: &str, message: String) -> Error {
    let is_kept = matches!(state.get(..2), Some("22" | "23" | "40"));
    SqlState::parse(state).filter(|_| is_kept).unwrap_or(SqlState::SOURCE_FAILED).error(message)
}
