//! Writes and reads partitions: rows sorted by key in an Arrow file, with indexes beside it.

mod file;
mod index;
mod once;
mod run;
#[cfg(feature = "search")]
mod search;
mod table;

pub use file::{BATCH_BYTES, BATCH_ROWS, FileWriter, io_error};
pub use index::{IndexWriter, Place};
pub use run::Run;
#[cfg(feature = "search")]
pub use search::write_text_index;
pub use table::Table;
