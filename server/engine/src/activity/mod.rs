//! What a node is doing and has done, and what has lately gone wrong there.

mod audit;
mod log_file;
mod meter;
mod monitor;
mod queries;
mod statistics;
mod warnings;

pub use self::audit::{Actor, Change};
pub use self::log_file::{LogFile, LogOptions};
pub use self::meter::guarded;
pub(crate) use self::meter::{Account, Meter};
pub use self::monitor::Monitor;
pub use self::queries::Tracker;
pub(crate) use self::queries::{Queries, Subject, Tag, Tracked};
pub use self::statistics::Totals;
pub use self::warnings::note_warning;
pub(crate) use self::warnings::warnings;
