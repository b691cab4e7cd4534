//! SQLite files, read by the library that is built into the program.

mod describe;
pub(super) mod exact;
mod session;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use keyway_protocol::{Error, Result, SqlState};
use rusqlite::ErrorCode;

use super::constraint::broken_constraint;
use super::driver::OPERATIONS;
use super::{CONNECT_TIMEOUT, Client, Driver, POOL_SIZE, blocking};
use crate::manifest::{Behaviour, Manifest, Property};
use crate::{Connector, Settings};

pub static MANIFEST: Manifest = Manifest {
    name: "sqlite",
    schemes: &["sqlite"],
    properties: &[
        Property::optional("create", "whether to create the file if it is missing"),
        Property::optional(
            "wal",
            "whether to keep a write-ahead log, so that readers and a writer never wait for each other",
        ),
        Property::optional("busy_timeout", "the seconds to wait for another program's lock"),
        POOL_SIZE,
        CONNECT_TIMEOUT,
    ],
    behaviours: &[Behaviour::Transactional],
    operations: OPERATIONS,
};

#[derive(Clone)]
pub struct Sqlite {
    path: PathBuf,
    create: bool,
    wal: bool,
    busy_seconds: u32,
}

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    super::connector(Sqlite::new(&settings)?, &settings)
}

impl Sqlite {
    pub fn new(settings: &Settings) -> Result<Sqlite> {
        let path = settings.url().split_once(':').unwrap_or_default().1;
        let path = path.strip_prefix("//").unwrap_or(path);
        // An absolute path is never taken for a URI or for `:memory:`.
        let path = std::path::absolute(settings.path(path)).ok().filter(|_| !path.is_empty());
        Ok(Sqlite {
            path: path.ok_or_else(|| settings.bad_url("name a file, as in sqlite:shop.db"))?,
            create: settings.get("create")?.unwrap_or(false),
            wal: settings.get("wal")?.unwrap_or(false),
            busy_seconds: settings.get("busy_timeout")?.unwrap_or(10),
        })
    }
}

#[async_trait]
impl Driver for Sqlite {
    fn manifest(&self) -> &'static Manifest {
        &MANIFEST
    }

    async fn connect(&self) -> Result<Box<dyn Client>> {
        let file = self.clone();
        blocking::connect(move || session::Session::open(file)).await
    }
}

fn failure(cause: rusqlite::Error) -> Error {
    use ErrorCode::*;
    let state = match cause.sqlite_error_code() {
        Some(CannotOpen | DatabaseBusy | SystemIoFailure | FileLockingProtocolFailed) => SqlState::SOURCE_UNAVAILABLE,
        Some(OperationInterrupted) => SqlState::CANCELLED,
        Some(ConstraintViolation) => broken_constraint(&cause.to_string()).unwrap_or(SqlState::INTEGRITY),
        Some(DiskFull) => SqlState::DISK_FULL,
        _ => SqlState::SOURCE_FAILED,
    };
    state.error(match cause {
        // Its own text quotes the whole statement.
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        cause => cause.to_string(),
    })
}
