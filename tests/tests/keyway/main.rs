//! Tests of the real program through real clients. They are one program, as each takes long to link.

mod access;
mod client;
mod cluster;
mod dblink;
mod ddl;
mod deploy;
mod distributed;
mod failover;
mod federation;
mod http;
mod live;
mod meaning;
mod mqtt;
mod operations;
mod plans;
mod procedures;
mod routing;
mod runaways;
mod s3;
mod sessions;
mod shell;
mod splout;
mod stored;
mod tls;
mod tpch;
mod writes;
