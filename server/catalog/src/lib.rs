//! What a node knows: tablespace files, versions and users.

mod catalog;
mod checksum;
pub mod definition;
mod folder;
pub mod history;
pub mod manifest;
mod properties;
mod staging;
mod stock;
mod users;
mod version;

pub use catalog::{Catalog, Inventory, Snapshot};
pub use checksum::Checksum;
pub use folder::write_atomically;
pub use history::{Deployed, Histories, History, Record};
pub use properties::read_properties;
pub use staging::Staging;
pub use users::{Account, AccountKind, Accounts, Granted, Level, Right, Rights, Token, Users, secret};
pub use version::Version;
