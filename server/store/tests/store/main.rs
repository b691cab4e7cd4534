//! Partitions and their indexes, written and read back.

mod damage;
mod fixture;
mod search;
