//! Databases that speak SQL. One connector serves them all, over a driver for each.

mod driver;
mod sql;

pub use driver::{Cancel, Client, Driver};
pub use sql::Dialect;
