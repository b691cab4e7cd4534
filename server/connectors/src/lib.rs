//! Reads the sources of a table. Each kind of source has a folder here, and implements [`Connector`].

mod ahead;
mod arrays;
mod cells;
pub mod change;
pub mod conformance;
mod connector;
pub mod database;
pub mod define;
mod description;
mod dialect;
mod files;
pub mod filter;
#[cfg(feature = "flight")]
pub mod flight;
pub mod inbox;
mod input;
pub mod json_path;
mod kinds;
pub mod manifest;
mod memory;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "mqtt")]
mod mqtt;
mod open;
pub mod select;
mod settings;
mod storable;
mod tls;
#[cfg(feature = "web")]
mod web;
pub mod workers;

pub use ahead::ahead;
pub use arrays::{Refusal, conform};
pub use cells::{roomy, shown};
pub use connector::{Connector, OTHERS, Passed, Prepared, Rows, Transaction};
pub use description::{Comparing, Converted, Description, Leaf, SourceColumn};
pub use files::files;
pub use input::{Chunk, Part, Source};
pub use kinds::{connect, manifests};
pub use open::open;
pub use settings::Settings;
