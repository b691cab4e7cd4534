//! A client with its unfinished results, which Java knows by number.
//!
//! Java numbers a session's executions upwards and makes one call at a time, except to cancel or close.

use std::collections::BTreeMap;

use keyway::blocking::{Canceller, Client, Rows};
use keyway::protocol::wire::Writer;
use keyway::{Query, Result, SqlState};
use parking_lot::Mutex;

use crate::reply::Reply;

pub struct Session {
    pub client: Client,
    executions: Mutex<Executions>,
}

#[derive(Default)]
struct Executions {
    /// The latest to begin, with its canceller.
    latest: Option<(u64, Canceller)>,
    /// One that was cancelled before it began.
    doomed: u64,
    /// Those with more to fetch. The rows are away during a fetch.
    open: BTreeMap<u64, (Canceller, Option<Unfinished>)>,
}

struct Unfinished {
    rows: Rows,
    warnings_sent: usize,
}

impl Session {
    pub fn new(client: Client) -> Self {
        Session { client, executions: Mutex::default() }
    }

    /// Replies with the columns, the update counts and the first page. A result that ends there leaves nothing behind.
    pub fn execute(&self, id: u64, known_columns: u64, query: Query, reply: &mut Reply) -> Result<()> {
        let ticket = self.client.ticket();
        let canceller = self.client.canceller(&ticket);
        {
            let mut executions = self.executions.lock();
            if executions.doomed == id {
                return Err(SqlState::CANCELLED.error("the statement was cancelled"));
            }
            executions.latest = Some((id, canceller.clone()));
        }
        let mut rows = self.client.execute(ticket, query)?;
        reply.columns(rows.columns(), known_columns);
        reply.list(rows.update_counts(), |reply, count| reply.u64(*count));
        if !reply.page(&mut rows, 0)? {
            let unfinished = Unfinished { warnings_sent: rows.warnings().len(), rows };
            self.executions.lock().open.insert(id, (canceller, Some(unfinished)));
        }
        Ok(())
    }

    pub fn fetch(&self, id: u64, reply: &mut Reply) -> Result<()> {
        let taken = self.executions.lock().open.get_mut(&id).and_then(|(_, unfinished)| unfinished.take());
        let mut unfinished = taken.ok_or_else(|| SqlState::INVALID_CURSOR_STATE.error("the result is closed"))?;
        let finished = reply.page(&mut unfinished.rows, unfinished.warnings_sent);
        if finished != Ok(false) {
            self.discard(id);
        } else if let Some((_, place)) = self.executions.lock().open.get_mut(&id) {
            unfinished.warnings_sent = unfinished.rows.warnings().len();
            *place = Some(unfinished);
        }
        finished.map(drop)
    }

    pub fn discard(&self, id: u64) {
        // Dropping rows writes to the socket, which must not hold up a cancel.
        let discarded = self.executions.lock().open.remove(&id);
        drop(discarded);
    }

    pub fn cancel(&self, id: u64) -> Result<()> {
        let canceller = {
            let executions = &mut *self.executions.lock();
            match &executions.latest {
                Some((latest, canceller)) if id == *latest => Some(canceller.clone()),
                Some((latest, _)) if id < *latest => executions.open.get(&id).map(|(canceller, _)| canceller.clone()),
                _ => {
                    executions.doomed = id;
                    None
                }
            }
        };
        canceller.map_or(Ok(()), |canceller| canceller.cancel())
    }
}
