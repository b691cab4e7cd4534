//! Indexes: Arrow files of encoded keys in order, each with the place of some of its rows. A batch of one is a page.

mod page;
mod read;
mod write;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

pub(crate) use read::Index;
pub use write::IndexWriter;

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let columns = [("key", DataType::Binary), ("word", DataType::UInt64), ("place", DataType::UInt64)];
    Arc::new(Schema::new(columns.map(|(name, ty)| Field::new(name, ty, false)).to_vec()))
});

/// Neighbouring rows of a partition: their batch in the high 32 bits, then their first and last row in 16 each.
/// Places sort in stored order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(pub u64);

impl Place {
    /// The place of one row.
    pub fn new(batch: u32, row: u16) -> Self {
        Place(u64::from(batch) << 32 | u64::from(row) << 16 | u64::from(row))
    }

    fn batch(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn rows(self) -> Range<u32> {
        u32::from((self.0 >> 16) as u16)..u32::from(self.0 as u16) + 1
    }
}

/// Eight bytes as a number, padded with zeroes. Of the keys of a page, an index stores the word that follows the
/// bytes they all share: most searches compare nothing else.
#[inline]
fn word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(first) => u64::from_be_bytes(*first),
        None => bytes.iter().zip((0..8).rev()).fold(0, |word, (byte, place)| word | u64::from(*byte) << (8 * place)),
    }
}

/// How many bytes two keys begin with alike.
fn shared(first: &[u8], last: &[u8]) -> usize {
    first.iter().zip(last).take_while(|(a, b)| a == b).count()
}
