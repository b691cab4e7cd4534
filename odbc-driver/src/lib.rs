//! The ODBC 3.8 C interface over Keyway's client.
//!
//! `api` has the exported functions. They find a `connection`, `statement` or `descriptor` through `handles`,
//! and those `convert` values to and from the application's `memory`.

mod api;
mod connection;
mod convert;
mod descriptor;
mod diagnostics;
mod environment;
mod handles;
mod memory;
mod session;
mod settings;
mod statement;
