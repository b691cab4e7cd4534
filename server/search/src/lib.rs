//! Text search. Whether a text matches, and its rank, depend on that text and the query alone, so that they are the
//! same wherever a row lies, and tell nothing of other rows. An index only finds the same answers sooner.

mod language;
mod parse;
mod query;
mod segment;

pub use language::Language;
pub use query::{Matcher, Query};
pub use segment::{Hits, Segment, SegmentWriter};

/// Of an index. It changes with the layout, and whenever a text would give other terms.
pub const FORMAT: u32 = 1;
