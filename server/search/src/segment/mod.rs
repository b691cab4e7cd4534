//! The index of some texts: the files of one tantivy segment, named by their extensions, and the texts' lengths.

mod files;
mod read;
mod write;

use tantivy::schema::Field;

pub use read::{Hits, Segment};
pub use write::SegmentWriter;

const FIELD: Field = Field::from_field_id(0);
/// Describes an index without segments, as a segment's identity is random and equal texts must give equal files.
const META: &str = "json";
/// Each text's number of words in 4 bytes, little-endian. tantivy's own are rounded.
const LENGTHS: &str = "lengths";
/// The length of NULL.
const ABSENT: u32 = u32::MAX;
