//! What a node knows: tablespace files, versions and users.

pub mod definition;
pub mod manifest;
