//! What a node is doing and has done, and what has lately gone wrong there.

mod account;
mod audit;
mod log_file;
mod monitor;
mod queries;
mod statistics;
mod warnings;

pub(crate) use self::account::{Account, Author};
pub use self::audit::{Actor, Change};
pub(crate) use self::audit::{TRANSACTION, WRITE};
pub use self::log_file::{LogFile, LogOptions};
pub use self::monitor::Monitor;
pub(crate) use self::monitor::Slot;
pub(crate) use self::queries::{Queries, Subject, Tag, Tracked};
pub use self::statistics::Totals;
pub use self::warnings::note_warning;
pub(crate) use self::warnings::warnings;
