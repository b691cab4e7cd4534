//! Live tables, whose rows stay in their sources.
//!
//! - `table`, `source` and `fragment` are what a node knows of a table, of each of its sources, and of each leaf of
//!   a source (a database's table, or one file) once it has been opened;
//! - `part` is what it knows of the rows that another node holds;
//! - `plan` cuts out of a query the parts that each fragment can do by itself, with no I/O;
//! - `read` runs such a part: it prunes, opens what is left, and has `push` divide the work between source and node;
//! - `target` finds the sources that a write concerns, and puts its changes in their terms;
//! - `subscriptions` has the sources of messages receive them;
//! - `define`, `check` and `conform` serve deploys, `keyway check` and `keyway conform`.

mod check;
mod conform;
mod define;
mod fit;
mod fragment;
mod held;
mod overlap;
mod part;
mod plan;
mod prune;
mod push;
mod read;
mod site;
mod source;
mod subscriptions;
mod table;
mod target;

pub use self::check::{Copied, Finding};
pub use self::conform::Conformance;
pub use self::define::{Defined, key_parts};
pub(crate) use self::part::{Claim, Part};
pub(crate) use self::plan::{LiveExec, by_leaf, gather};
pub(crate) use self::read::Execution;
pub(crate) use self::site::Connections;
pub use self::site::Site;
use self::source::LiveSource;
pub(crate) use self::subscriptions::Subscriptions;
pub(crate) use self::table::{LiveProvider, LiveTable, column, provenance};
pub(crate) use self::target::{Accepted, Owners, Row, Target};
