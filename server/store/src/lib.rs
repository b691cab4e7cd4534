//! Writes and reads partitions: rows sorted by key in an Arrow file, with indexes beside it.

mod file;
mod index;
#[cfg(feature = "search")]
mod search;
mod table;

pub use file::{BATCH_BYTES, BATCH_ROWS, FileWriter, io_error};
pub use index::{IndexWriter, Place};
#[cfg(feature = "search")]
pub use search::write_text_index;
pub use table::{Run, Table};

/// What a cell holds, loading it first if need be. A failure is not remembered, since its cause may pass.
#[inline]
fn once<T>(
    cell: &std::sync::OnceLock<T>,
    load: impl FnOnce() -> keyway_protocol::Result<T>,
) -> keyway_protocol::Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    std::hint::cold_path();
    load().map(|value| cell.get_or_init(|| value))
}
