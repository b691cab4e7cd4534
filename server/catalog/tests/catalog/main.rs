//! Tests of the catalog.

mod definition;
mod users;
mod versions;
