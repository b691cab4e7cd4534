//! What nodes tell and ask each other about live tables and sub-queries.
//!
//! - `outline` is what a node tells others of its tables, and `directory` what it has been told;
//! - `request` asks a node for its part of a table, whose work `steps` writes down, or for a `task`;
//! - `network` is what the engine needs of a cluster for all this.

mod directory;
mod network;
mod outline;
mod request;
mod steps;
mod task;

pub use self::directory::{Directory, Remote, Stake};
pub use self::network::{Address, Federation, Network, NodeInReach};
pub use self::outline::{Outlines, TablespaceOutline};
pub(crate) use self::outline::{SourceOutline, TableOutline, conflict};
pub(crate) use self::request::{Asker, Caller, FarReader, Note, Share, Work, received, with_gaps};
pub(crate) use self::steps::{Base, MERGEABLE, Scanned, read_steps};
pub(crate) use self::task::{Nesting, Ranking, SUB_QUERY, Task, admit_to_source_list};
