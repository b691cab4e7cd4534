//! What the black-box tests and the benchmark share.

pub mod cases;
mod cluster;
pub mod databases;
pub mod dice;
pub mod manual;
pub mod mongo;
pub mod mosquitto;
mod network;
mod node;
pub mod outside;
pub mod postgres;
pub mod proxy;
mod rows;
pub mod s3;
pub mod tpch;
pub mod web;
pub mod workbooks;

pub use cluster::{Cluster, SECRET, eventually};
pub use network::is_in_own_network;
pub use node::{Node, PASSWORD, program, repository};
pub use rows::{Table, collect, lines, normalized, query};
