//! The copies of partitions: where they are, and how they get from node to node.

mod holders;
mod tidy;
mod transfer;

pub(crate) use tidy::RECORDS_FACT;
pub(crate) use transfer::routes;
