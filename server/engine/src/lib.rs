//! Plans, prunes, caches and runs queries.
//!
//! The modules are listed in layers, lowest first. None imports one of a later layer, and no two import each other.

// Threads, memory, users and plain rows.
mod batches;
mod cache;
mod effect;
mod expression;
mod heading;
mod joins;
mod memory;
mod peers;
mod spool;
mod supply;
mod user;
mod workers;

// One execution and its record.
mod activity;
mod bindings;
mod partial;
mod transaction;

// Deployed tables and their plans.
mod plan;
mod planner;
mod policy;
mod prune;
mod scan;
mod shortcut;

// Live tables.
mod federation;
mod live;

// What a node serves.
mod engine;
mod epoch;
mod journal;
mod own;

// One user's query.
mod answer;
mod dblink;
mod planning;
mod scope;

// Statements.
mod ddl;
mod explain;
mod grants;
mod listing;
mod procedures;
mod window;
mod write;

// Names.
mod everywhere;
mod gaian;
mod information_schema;
mod names;

// Sessions.
mod session;

pub use activity::{Actor, Change, LogFile, LogOptions, Monitor, Totals, note_warning};
pub use answer::Answer;
pub use batches::BatchSize;
pub use bindings::Restriction;
pub use engine::{Engine, EngineOptions, Task};
pub use federation::{
    Address, Directory, Federation, Network, NodeInReach, Outlines, Remote, Stake, TablespaceOutline,
};
pub use heading::{Description, Heading};
pub use keyway_connectors::workers::sources_runtime;
pub use live::{Conformance, Copied, Defined, Finding, Site, key_parts};
pub use own::{Own, OwnSnapshot};
pub use peers::{Batches, Peers, read_ahead};
pub use planner::{ReserveExec, WHILE_RUNNING};
pub use policy::{Policy, Reading, Sight, check_policy};
pub use procedures::{Imported, import};
pub use scan::{ScanExec, ScanSpec};
pub use scope::DEFAULT_TABLESPACE;
pub use session::{Session, SessionOptions, Tracker, guarded};
pub use user::{Guest, User};
pub use workers::in_background;
