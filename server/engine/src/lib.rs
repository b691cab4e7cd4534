//! Plans, prunes, caches and runs queries.

mod access;
mod answer;
mod cache;
mod dblink;
mod ddl;
mod effect;
mod engine;
mod epoch;
mod explain;
mod federation;
mod information_schema;
mod live;
mod memory;
mod own;
mod partial;
mod peers;
mod plan;
mod recent;
mod running;
mod scan;
mod session;
mod shortcut;
mod task;
mod workers;
mod write;

pub use access::{Guest, User};
pub use answer::{Answer, Heading};
pub use engine::{Engine, EngineOptions};
pub use federation::{Address, Directory, Federation, Outlines, Remote, Stake, TablespaceOutline};
pub use live::{Copied, Defined, Finding, Site, key_parts};
pub use own::{Own, OwnSnapshot};
pub use peers::{Batches, Peers, read_ahead};
pub use plan::{ReserveExec, WHILE_RUNNING};
pub use scan::{Restriction, ScanExec, ScanSpec};
pub use session::{Description, Session, SessionOptions};
pub use task::Task;
