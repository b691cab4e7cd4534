//! Arrow IPC files in which every byte is under a checksum: the manifest has the footer's, and the footer the rest.

mod read;
mod write;

pub(crate) use read::MappedFile;
pub use write::{FileWriter, io_error};

/// The size at which a batch ends.
pub const BATCH_BYTES: usize = 1 << 20;
/// The most rows in a batch, so that an index names one in 16 bits.
pub const BATCH_ROWS: usize = 1 << 16;

const FORMAT: u64 = 1;

// The footer's metadata: lists of decimal numbers.
const FORMAT_KEY: &str = "keyway.format";
/// The XXH3 of what precedes the first batch, and then of each batch.
const CHECKSUMS_KEY: &str = "keyway.checksums";
const ROWS_KEY: &str = "keyway.rows";
