//! What lets the small side of a join narrow the tables of the large one.

mod keys;
mod sieve;
mod trace;

pub(crate) use self::keys::JoinKeys;
pub(crate) use self::sieve::Sieve;
pub(crate) use self::trace::{drops_unmatched, reader_of};
