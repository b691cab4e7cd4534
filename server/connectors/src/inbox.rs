//! The messages that one subscription has received, in a SQLite file.
//!
//! A message's time of receipt is also its key: no two have the same, and a later one has a greater. So a span of
//! time is a range of rows, and once it is sealed no message can fall into it any more.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use keyway_protocol::{Error, Result, SqlState};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

/// The column that holds a message's time of receipt.
pub const RECEIVED: &str = "msg_received";

const FORMAT: i64 = 1;
const SCHEMA: &str = "
    CREATE TABLE message (received INTEGER PRIMARY KEY, redelivered INTEGER NOT NULL, topic BLOB NOT NULL,
        payload BLOB NOT NULL) STRICT;
    CREATE TABLE subscription (client_id TEXT NOT NULL, filter TEXT, last_expired INTEGER) STRICT;";
/// How many messages expire in one transaction, which new ones wait for.
const EXPIRED_AT_ONCE: i64 = 10_000;
const IDLE_READERS: usize = 4;
/// How long a subscription's first attempt is waited for. A busy node needs seconds, and what is published before
/// a first subscription is lost. An attempt on a broker that is down fails sooner.
const START: Duration = Duration::from_secs(20);

/// Microseconds since 1970, from `from` up to but not including `to`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub from: i64,
    pub to: i64,
}

pub struct Message<'a> {
    pub redelivered: bool,
    pub topic: &'a [u8],
    pub payload: &'a [u8],
}

/// The file is opened at its first use. Methods that are not `async` wait for the disk.
pub struct Inbox {
    path: PathBuf,
    writer: Mutex<Option<Writer>>,
    readers: Mutex<Vec<Connection>>,
    /// Is told the time of each last message that is stored.
    latest: watch::Sender<i64>,
    starting: watch::Sender<usize>,
}

struct Writer {
    database: Connection,
    /// The earliest time that the next message may have.
    next: i64,
}

/// Held until a subscription is in place, or has failed for the first time.
pub struct Starting(Arc<Inbox>);

impl Drop for Starting {
    fn drop(&mut self) {
        self.0.starting.send_modify(|count| *count -= 1);
    }
}

/// In microseconds since 1970.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

/// By the wall clock, which may be set meanwhile.
pub async fn sleep_until(time: i64) {
    while let left @ 1.. = time.saturating_sub(now()) {
        tokio::time::sleep(Duration::from_micros(left as u64).min(Duration::from_secs(1))).await;
    }
}

impl Inbox {
    pub fn new(path: PathBuf, latest: watch::Sender<i64>) -> Arc<Inbox> {
        let (writer, readers, starting) = Default::default();
        Arc::new(Inbox { path, writer, readers, latest, starting })
    }

    pub fn starting(self: &Arc<Self>) -> Starting {
        self.starting.send_modify(|count| *count += 1);
        Starting(self.clone())
    }

    /// Waits, though not long, for a subscription that is starting.
    pub async fn started(&self) {
        _ = tokio::time::timeout(START, self.starting.subscribe().wait_for(|count| *count == 0)).await;
    }

    /// Does work that waits for the disk on a thread of its own.
    pub async fn aside<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Inbox) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let inbox = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&inbox)).await;
        done.map_err(|cause| SqlState::INTERNAL.error(format!("internal error: {cause}")))?
    }

    /// When it returns, they are on the disk.
    pub fn store<'a>(&self, messages: impl Iterator<Item = Message<'a>>) -> Result<()> {
        self.write(|Writer { database, next }| {
            *next = now().max(*next);
            let transaction = database.transaction()?;
            let mut insert = transaction.prepare_cached("INSERT INTO message VALUES (?, ?, ?, ?)")?;
            for Message { redelivered, topic, payload } in messages {
                insert.execute((*next, redelivered, topic, payload))?;
                *next += 1;
            }
            drop(insert);
            transaction.commit()?;
            self.latest.send_replace(*next - 1);
            Ok(())
        })
    }

    /// Waits until every message from before a time is stored.
    pub async fn seal(self: &Arc<Self>, time: i64) -> Result<()> {
        sleep_until(time).await;
        self.aside(move |inbox| inbox.writer().map(|mut writer| writer.next = writer.next.max(time))).await
    }

    /// Removes some messages from before a time. True if there may be more.
    pub fn expire(&self, time: i64) -> Result<bool> {
        self.write(|Writer { database, .. }| {
            let transaction = database.transaction()?;
            let oldest = "SELECT received FROM message WHERE received < ? ORDER BY 1 LIMIT ?";
            let last = format!("SELECT max(received) FROM ({oldest})");
            let last: Option<i64> = transaction.query_row(&last, (time, EXPIRED_AT_ONCE), |row| row.get(0))?;
            let Some(last) = last else { return Ok(false) };
            let removed = transaction.execute("DELETE FROM message WHERE received <= ?", [last])?;
            transaction.execute("UPDATE subscription SET last_expired = ?", [last])?;
            transaction.commit().map(|()| removed as i64 == EXPIRED_AT_ONCE)
        })
    }

    /// The name of its session at the broker, and the filter that it is known to have there.
    pub fn session(&self) -> Result<(String, Option<String>)> {
        let sql = "SELECT client_id, filter FROM subscription";
        self.write(|writer| writer.database.query_row(sql, [], |row| row.try_into()))
    }

    pub fn set_filter(&self, filter: &str) -> Result<()> {
        self.write(|writer| writer.database.execute("UPDATE subscription SET filter = ?", [filter]).map(drop))
    }

    /// The time of the last message that is stored.
    pub fn last(&self) -> Result<Option<i64>> {
        self.read(|database| database.prepare_cached("SELECT max(received) FROM message")?.query_row([], |r| r.get(0)))
    }

    /// The time of the last message that has been removed.
    pub fn last_expired(&self) -> Result<Option<i64>> {
        let sql = "SELECT last_expired FROM subscription";
        self.read(|database| database.prepare_cached(sql)?.query_row([], |row| row.get(0)))
    }

    /// Gives `take` the messages of a span in order, each after its time, for as long as it returns true.
    pub fn scan(&self, span: Span, with_payloads: bool, mut take: impl FnMut(i64, Message) -> bool) -> Result<()> {
        self.read(|database| {
            let mut select = database.prepare_cached(
                "SELECT received, redelivered, topic, CASE WHEN ? THEN payload ELSE x'' END FROM message
                 WHERE received >= ? AND received < ? ORDER BY received",
            )?;
            let mut rows = select.query((with_payloads, span.from, span.to))?;
            while let Some(row) = rows.next()? {
                let (topic, payload) = (row.get_ref(2)?.as_blob()?, row.get_ref(3)?.as_blob()?);
                if !take(row.get(0)?, Message { redelivered: row.get(1)?, topic, payload }) {
                    break;
                }
            }
            Ok(())
        })
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let open = || {
            drop(self.writer()?);
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            Connection::open_with_flags(&self.path, flags).map_err(|cause| self.failure(cause))
        };
        let database = idle.map_or_else(open, Ok)?;
        let outcome = work(&database).map_err(|cause| self.failure(cause));
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(database);
        }
        outcome
    }

    fn write<T>(&self, work: impl FnOnce(&mut Writer) -> rusqlite::Result<T>) -> Result<T> {
        work(&mut *self.writer()?).map_err(|cause| self.failure(cause))
    }

    fn writer(&self) -> Result<MappedMutexGuard<'_, Writer>> {
        let mut writer = self.writer.lock();
        if writer.is_none() {
            *writer = Some(self.open()?);
        }
        Ok(MutexGuard::map(writer, |writer| writer.as_mut().expect("it is open")))
    }

    fn open(&self) -> Result<Writer> {
        if let Some(folder) = self.path.parent() {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            made.map_err(|cause| Error::io(folder.display(), cause))?;
        }
        let opened = || {
            let mut database = Connection::open(&self.path)?;
            let format: i64 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if format != 0 && format != FORMAT {
                return Ok(Err(format));
            }
            database.pragma_update(None, "journal_mode", "wal")?;
            database.pragma_update(None, "synchronous", "full")?;
            if format == 0 {
                let transaction = database.transaction()?;
                transaction.execute_batch(SCHEMA)?;
                // Every broker takes a name of 23 letters and digits.
                let client_id = format!("keyway{}", &keyway_catalog::secret()[..17]);
                transaction.execute("INSERT INTO subscription (client_id) VALUES (?)", [client_id])?;
                transaction.pragma_update(None, "user_version", FORMAT)?;
                transaction.commit()?;
            }
            let next = "SELECT coalesce((SELECT max(received) FROM message), last_expired, 0) + 1 FROM subscription";
            Ok(Ok(Writer { next: database.query_row(next, [], |row| row.get(0))?, database }))
        };
        opened().map_err(|cause| self.failure(cause))?.map_err(|format| {
            let path = self.path.display();
            SqlState::DAMAGED.error(format!("{path} has format {format}, and this program reads format {FORMAT}"))
        })
    }

    fn failure(&self, cause: rusqlite::Error) -> Error {
        use rusqlite::ErrorCode::{DatabaseCorrupt, DiskFull, NotADatabase};
        let state = match cause.sqlite_error_code() {
            Some(DiskFull) => SqlState::DISK_FULL,
            Some(DatabaseCorrupt | NotADatabase) => SqlState::DAMAGED,
            _ => SqlState::IO,
        };
        state.error(format!("{}: {cause}", self.path.display()))
    }
}
