//! The script that a node runs once, before it takes its first client.

use std::future::poll_fn;
use std::path::Path;
use std::sync::Arc;

use keyway::routing::split;
use keyway_catalog::{Checksum, Users, write_atomically};
use keyway_engine::{Engine, Session, SessionOptions};
use keyway_protocol::frame::Query;
use keyway_protocol::{Error, Result, SqlState};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

const FORMAT: u32 = 1;

/// Kept in the data folder, so that a script which has failed goes on from there and does nothing twice.
#[derive(Serialize, Deserialize)]
struct Progress {
    format: u32,
    is_finished: bool,
    /// Of the statements that have taken effect, and not of their text, which may hold a password.
    done: Vec<Checksum>,
}

/// To be called on a blocking thread of the node's runtime.
pub fn run(script: &Path, data_dir: &Path, engine: &Arc<Engine>) -> Result<()> {
    let record = data_dir.join("init.json");
    let mut progress = Progress::read(&record)?;
    if progress.is_finished {
        return Ok(());
    }
    let text = std::fs::read_to_string(script).map_err(|cause| Error::io(script.display(), cause))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let (statements, rest) = split(text);
    let (earlier, mut is_ahead) = (std::mem::take(&mut progress.done), true);
    let mut session = open(engine, None)?;
    for sql in statements.into_iter().chain(Some(rest).filter(|rest| !rest.is_empty())) {
        let checksum = Checksum::of(sql.as_bytes());
        is_ahead &= earlier.get(progress.done.len()) == Some(&checksum);
        let outcome = match Vec::from_iter(sql.trim_end_matches(';').split_whitespace().take(3))[..] {
            [verb, tablespace] if verb.eq_ignore_ascii_case("use") => match session.in_transaction() {
                true => Err(SqlState::IN_TRANSACTION.error("USE cannot be part of a transaction")),
                false => open(engine, Some(tablespace.trim_matches('"'))).map(|opened| session = opened),
            },
            [_, what, _] if what.eq_ignore_ascii_case("session") => execute(&mut session, sql),
            _ if is_ahead => Ok(()),
            _ => execute(&mut session, sql),
        };
        outcome.map_err(|error| {
            let before = text[..sql.as_ptr().addr() - text.as_ptr().addr()].matches('\n').count();
            let line = before + error.position().map_or(1, |at| at.line as usize);
            error.at(0, 0).context(format_args!("{}, line {line}", script.display()))
        })?;
        progress.done.push(checksum);
        if !is_ahead && !session.in_transaction() {
            progress.write(&record)?;
        }
    }
    if session.in_transaction() {
        return Err(SqlState::IN_TRANSACTION.error(format!("{}: its last transaction has no COMMIT", script.display())));
    }
    Progress { is_finished: true, done: Vec::new(), ..progress }.write(&record)
}

fn open(engine: &Arc<Engine>, tablespace: Option<&str>) -> Result<Session> {
    let (user, tablespace) = (engine.user(Users::ADMIN)?, tablespace.map(String::from));
    let mut session = Session::open(engine, SessionOptions { user, tablespace, ..SessionOptions::default() })?;
    session.set_client("--init");
    Ok(session)
}

fn execute(session: &mut Session, sql: &str) -> Result<()> {
    let mut answer = session.execute(&Query { sql, ..Query::default() })?;
    while Handle::current().block_on(poll_fn(|cx| answer.poll_ready(cx)))? {
        answer.write(&mut Vec::new())?;
    }
    answer.take_warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(())
}

impl Progress {
    fn read(path: &Path) -> Result<Progress> {
        if !path.exists() {
            return Ok(Progress { format: FORMAT, is_finished: false, done: Vec::new() });
        }
        let bytes = std::fs::read(path).map_err(|cause| Error::io(path.display(), cause))?;
        let progress = serde_json::from_slice::<Progress>(&bytes).ok().filter(|progress| progress.format == FORMAT);
        progress.ok_or_else(|| SqlState::DAMAGED.error(format!("{} is not of format {FORMAT}", path.display())))
    }

    fn write(&self, path: &Path) -> Result<()> {
        write_atomically(path, &serde_json::to_vec(self).expect("it is plain data"))
    }
}
