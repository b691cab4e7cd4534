//! Tests of the real program through real clients. They are one program, as each takes long to link.

mod deploy;
mod http;
mod meaning;
mod routing;
mod shell;
mod tpch;
