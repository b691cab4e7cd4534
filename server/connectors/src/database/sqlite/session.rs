//! Runs statements on whichever file is at the path now.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use keyway_catalog::definition::Relation;
use keyway_protocol::{Column, Error, Result, SqlState, Type, Value};
use parking_lot::Mutex;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::{Null, ValueRef};
use rusqlite::{Batch, Connection, InterruptHandle, OpenFlags, Statement};

use super::{Sqlite, describe, failure};
use crate::database::Dialect;
use crate::database::blocking::{self, Batches, Interrupt};
use crate::{Description, shown};

const KEPT_STATEMENTS: usize = 64;

pub struct Session {
    file: Sqlite,
    connection: Connection,
    stamp: Stamp,
    stop: Arc<Stop>,
}

/// SQLite itself would go on reading a file that was deleted, and its cached pages of one that was copied over.
type Stamp = (u64, u64, u64, i64, i64);

#[derive(Default)]
struct Stop {
    /// An interrupt alone is lost if it comes just before its statement starts.
    asked: AtomicBool,
    handle: Mutex<Option<InterruptHandle>>,
}

impl Sqlite {
    fn stamp(&self) -> Result<Stamp> {
        let unavailable = |cause| SqlState::SOURCE_UNAVAILABLE.error(format!("{}: {cause}", self.path.display()));
        let file = self.path.metadata().map_err(unavailable)?;
        Ok((file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    }

    fn connection(&self, stop: &Arc<Stop>) -> Result<(Connection, Stamp)> {
        // A file that may not be written is opened for reading.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        if self.create && !self.path.exists() {
            Connection::open_with_flags(&self.path, flags | OpenFlags::SQLITE_OPEN_CREATE).map_err(failure)?;
        }
        let stamp = self.stamp()?;
        let mut connection = Connection::open_with_flags(&self.path, flags).map_err(failure)?;
        connection.set_prepared_statement_cache_capacity(KEPT_STATEMENTS);
        connection.busy_timeout(Duration::from_secs(self.busy_seconds.min(86_400).into())).map_err(failure)?;
        if self.wal {
            keep_log(&connection).map_err(failure)?;
        }
        *stop.handle.lock() = Some(connection.get_interrupt_handle());
        let stop = stop.clone();
        connection.progress_handler(10_000, Some(move || stop.asked.load(Relaxed))).map_err(failure)?;
        Ok((connection, stamp))
    }
}

impl Session {
    pub fn open(file: Sqlite) -> Result<Session> {
        let stop = Arc::default();
        let (connection, stamp) = file.connection(&stop)?;
        Ok(Session { file, connection, stamp, stop })
    }

    fn current(&mut self) -> Result<&Connection> {
        if self.stop.asked.load(Relaxed) {
            return Err(SqlState::CANCELLED.error("interrupted"));
        }
        if self.connection.is_autocommit() && self.file.stamp().ok() != Some(self.stamp) {
            (self.connection, self.stamp) = self.file.connection(&self.stop)?;
        }
        Ok(&self.connection)
    }
}

impl blocking::Session for Session {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn interrupt(&self) -> Interrupt {
        let stop = self.stop.clone();
        Arc::new(move || {
            stop.asked.store(true, Relaxed);
            stop.handle.lock().iter().for_each(InterruptHandle::interrupt);
        })
    }

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>> {
        describe::tables(self.current()?, schema.unwrap_or("main")).map_err(failure)
    }

    fn describe(&mut self, relation: &Relation) -> Result<Description> {
        describe::relation(self.current()?, relation).map_err(failure)
    }

    fn query(&mut self, sql: &str, values: &[Value], _rowset: Option<u32>, batches: &mut Batches) -> Result<()> {
        let mut statement = self.current()?.prepare_cached(sql).map_err(failure)?;
        bind(&mut statement, values).map_err(failure)?;
        let (mut rows, mut known) = (statement.raw_query(), None);
        while let Some(row) = rows.next().map_err(failure)? {
            // A kept statement learns of a changed table at its first step.
            let columns = match known {
                Some(columns) => columns,
                None => *known.insert(batches.columns(row.as_ref().column_count())?),
            };
            for (place, column) in columns.iter().enumerate() {
                batches.push(place, &read(row.get_ref(place).map_err(failure)?, column)?)?;
            }
            batches.end_row()?;
        }
        Ok(())
    }

    fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64> {
        let connection = self.current()?;
        let run = |statement: &mut Statement| {
            let before = connection.total_changes();
            bind(statement, values)?;
            let mut rows = statement.raw_query();
            while rows.next()?.is_some() {}
            // `changes` leaves out those of triggers, but outlives its statement.
            Ok(if connection.total_changes() == before { 0 } else { connection.changes() })
        };
        match values {
            [] => Batch::new(connection, sql).fold(0, |count, mut statement| Ok(count + run(&mut statement)?)),
            _ => connection.prepare_cached(sql).and_then(|mut statement| run(&mut statement)),
        }
        .map_err(failure)
    }
}

/// A new file is also made to shrink when tables are dropped.
fn keep_log(connection: &Connection) -> rusqlite::Result<()> {
    // SQLite does not wait for another connection that is making the same change.
    static TURN: Mutex<()> = Mutex::new(());
    if connection.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))? == "wal" {
        return Ok(());
    }
    let _turn = TURN.lock();
    connection.execute_batch("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
}

fn bind(statement: &mut Statement, values: &[Value]) -> rusqlite::Result<()> {
    if values.len() != statement.parameter_count() {
        return Err(rusqlite::Error::InvalidParameterCount(values.len(), statement.parameter_count()));
    }
    (1usize..).zip(values).try_for_each(|(place, value)| match super::exact::stored(value) {
        Value::BigInt(n) => statement.raw_bind_parameter(place, n),
        Value::Double(x) => statement.raw_bind_parameter(place, x),
        Value::Text(text) => statement.raw_bind_parameter(place, &*text),
        Value::Binary(bytes) => statement.raw_bind_parameter(place, &*bytes),
        _ => statement.raw_bind_parameter(place, Null),
    })
}

#[inline]
fn read<'a>(cell: ValueRef<'a>, column: &Column) -> Result<Value<'a>> {
    Ok(match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(n) => Value::BigInt(n),
        ValueRef::Real(x) => Value::Double(x),
        ValueRef::Text(bytes) if column.ty == Type::Binary => bytes.into(),
        ValueRef::Text(bytes) => match std::str::from_utf8(bytes) {
            // SQLite compares "inf" and "nan" as words, so a filter that it applies would disagree with Keyway.
            Ok(text) if column.ty == Type::Double && text != "NaN" && text.contains(['n', 'N']) => {
                return Err(refusal(column, bytes, "a number"));
            }
            Ok(text) => text.into(),
            Err(_) => return Err(refusal(column, bytes, "UTF-8; declare the column BYTEA")),
        },
        ValueRef::Blob(bytes) => bytes.into(),
    })
}

#[cold]
fn refusal(column: &Column, text: &[u8], wanted: &str) -> Error {
    let text = shown(&String::from_utf8_lossy(text));
    SqlState::INVALID_TEXT.error(format!("column {:?}: {text} is not {wanted}", column.name))
}
