//! Keys: how one is cast and encoded, which keys a condition allows, and which partitions hold them.
//! Drivers and server share this code, so they cannot disagree.

mod condition;
mod encoding;
mod holding;
mod map;
mod scheme;
mod set;

pub use condition::{Comparison, Condition};
pub use encoding::{can_be_key, encode, encode_row};
pub use holding::Holding;
pub use map::{NodeMap, TableMap, TablespaceMap};
pub use scheme::{HASH_FUNCTION, Scheme};
pub use set::{KeyRange, KeySet, cast};
