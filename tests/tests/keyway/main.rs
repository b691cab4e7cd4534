//! Tests of the real program through real clients. They are one program, as each takes long to link.

mod deploy;
mod http;
mod meaning;
mod client;
mod plans;
mod routing;
mod runaways;
mod sessions;
mod shell;
mod tpch;
