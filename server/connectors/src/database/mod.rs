//! Databases that speak SQL. One connector serves them all, over a driver for each.

mod blocking;
mod budget;
mod connector;
mod driver;
mod flow;
mod pass;
mod pool;
mod read;
mod split;
mod sql;
pub mod sqlite;
mod transaction;

pub use connector::{CONNECT_TIMEOUT, POOL_SIZE, connector};
pub use driver::{Cancel, Client, Driver};
pub use sql::Dialect;
