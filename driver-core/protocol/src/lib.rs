//! What Keyway's drivers and server agree on: types, values, errors, frames and partition maps. No I/O.

pub mod batch;
pub mod connection_string;
mod error;
pub mod frame;
pub mod key;
mod types;
mod value;
pub mod wire;

pub use error::{Error, Position, Result, SqlState};
pub use types::{Column, MAX_PRECISION, Type, UTC, fold, same_name, schema};
pub use value::{Decimal, Interval, Value};
