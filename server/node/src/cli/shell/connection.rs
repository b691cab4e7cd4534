//! The shell's session: opened again after it is lost, and with Ctrl-C wired to the query that is running.

use std::cell::RefCell;
use std::sync::Arc;

use keyway::blocking::{Canceller, Client, Rows};
use keyway::{Config, Query};
use keyway_protocol::batch::Batch;
use keyway_protocol::{Error, Result, SqlState, Value};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};

/// What a shell reports when an interrupt has ended a program.
const INTERRUPTED: i32 = 130;

pub struct Connection {
    config: Config,
    client: RefCell<Option<Client>>,
    activity: Arc<Mutex<Activity>>,
    /// Empty if the URL names none.
    pub tablespace: String,
}

enum Activity {
    Idle,
    Running(Client, Canceller),
    Cancelled(Client),
}

/// A result that Ctrl-C ends with an error.
pub struct Running<'a> {
    pub rows: Rows,
    watch: Watch<'a>,
}

struct Watch<'a>(&'a Connection);

impl Connection {
    pub fn open(config: Config, interactive: bool) -> Result<Connection> {
        let (client, activity) = (Client::connect_with(&config)?, Arc::new(Mutex::new(Activity::Idle)));
        let shared = activity.clone();
        on_interrupt(move || shared.lock().interrupt(interactive))
            .map_err(|cause| Error::io("watching for Ctrl-C", cause))?;
        let tablespace = client.server().tablespace.clone();
        Ok(Connection { config, client: Some(client).into(), activity, tablespace })
    }

    pub fn query(&self, sql: &str, parameters: &[Value]) -> Result<Running<'_>> {
        let client = self.client.take().map_or_else(|| Client::connect_with(&self.config), Ok)?;
        self.client.replace(Some(client.clone()));
        let (ticket, watch) = (client.ticket(), Watch(self));
        *self.activity.lock() = Activity::Running(client.clone(), client.canceller(&ticket));
        let rows =
            watch.check(client.execute(ticket, Query { sql, parameters: parameters.into(), ..Query::default() }))?;
        Ok(Running { rows, watch })
    }
}

impl Running<'_> {
    pub fn next(&mut self) -> Result<Option<Batch>> {
        self.watch.check(self.rows.next_batch())
    }
}

impl Watch<'_> {
    /// Rows that had arrived before a cancel are dropped with the rest.
    fn check<T>(&self, outcome: Result<T>) -> Result<T> {
        let is_lost =
            |error: &Error| error.state().as_str().starts_with("08") || error.state() == SqlState::SHUTTING_DOWN;
        if outcome.as_ref().is_err_and(is_lost) {
            self.0.client.take();
        }
        match *self.0.activity.lock() {
            Activity::Cancelled(_) => Err(SqlState::CANCELLED.error("the query was cancelled")),
            _ => outcome,
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        *self.0.activity.lock() = Activity::Idle;
    }
}

impl Activity {
    /// The first Ctrl-C asks the node to cancel. The second gives up on a node that does not answer.
    fn interrupt(&mut self, interactive: bool) {
        match self {
            Activity::Running(client, canceller) => {
                let (client, canceller) = (client.clone(), canceller.clone());
                *self = Activity::Cancelled(client.clone());
                std::thread::spawn(move || canceller.cancel().unwrap_or_else(|_| client.close()));
            }
            _ if !interactive => std::process::exit(INTERRUPTED),
            Activity::Cancelled(client) => client.close(),
            Activity::Idle => {}
        }
    }
}

fn on_interrupt(react: impl Fn() + Send + 'static) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
    std::thread::spawn(move || {
        while runtime.block_on(interrupts.recv()).is_some() {
            react();
        }
    });
    Ok(())
}
