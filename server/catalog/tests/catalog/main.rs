//! Tests of the catalog.

mod definition;
