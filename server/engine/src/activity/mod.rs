//! What a node is doing, and what has lately gone wrong there.

mod queries;
mod warnings;

pub use self::queries::Tracker;
pub(crate) use self::queries::{Queries, Subject, Tag, Tracked};
pub use self::warnings::note_warning;
pub(crate) use self::warnings::warnings;
