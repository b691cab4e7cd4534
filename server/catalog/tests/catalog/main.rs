//! Tests of the catalog.

mod definition;
mod versions;
