//! Databases that speak SQL. One connector serves them all, over a driver for each.

mod blocking;
mod budget;
mod change;
mod connector;
mod constraint;
mod define;
mod driver;
pub(crate) mod flow;
mod intent;
pub(crate) mod mysql;
pub(crate) mod network;
pub mod odbc;
mod pass;
mod place;
mod pool;
pub(crate) mod postgres;
mod read;
mod split;
mod sql;
pub mod sqlite;
mod storage;
mod transaction;

pub use connector::{CONNECT_TIMEOUT, POOL_SIZE, connector};
pub use driver::{Cancel, Client, Driver};
pub use intent::may_change;
pub use sql::may_hold_secret;

pub use crate::dialect::Dialect;
