//! Reads the sources of a table. Each kind of source has a folder here, and implements [`Connector`].

mod arrays;
mod cells;
pub mod change;
mod connector;
pub mod database;
pub mod define;
mod files;
pub mod inbox;
mod input;
pub mod json_path;
mod kinds;
pub mod manifest;
mod memory;
#[cfg(feature = "mqtt")]
mod mqtt;
pub mod select;
mod settings;
mod storable;
pub mod workers;

pub use arrays::{Refusal, conform};
pub use cells::shown;
pub use connector::{
    Comparing, Connector, Converted, Description, Leaf, Passed, Prepared, Rows, SourceColumn, Transaction,
};
pub use files::files;
pub use input::{Chunk, Part, Source, open};
pub use kinds::{connect, manifests};
pub use settings::Settings;
