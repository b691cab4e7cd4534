//! What a node knows: tablespace files, versions and users.

mod catalog;
mod checksum;
pub mod definition;
mod folder;
mod history;
pub mod manifest;
mod staging;
mod users;
mod version;

pub use catalog::{Catalog, Snapshot};
pub use checksum::Checksum;
pub use folder::write_atomically;
pub use history::{Deployed, History, Record};
pub use staging::Staging;
pub use users::{Users, secret};
pub use version::Version;
