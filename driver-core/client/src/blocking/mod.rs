//! The client for threads. It starts none of its own and needs no runtime.
//!
//! Each method is the [asynchronous one](crate::session::Client) of the same name.

mod socket;

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use arrow_array::RecordBatch;
use keyway_protocol::batch::Batch;
use socket::Socket;

use crate::{Columns, Config, Description, Error, Query, Result, Row, Summary, TableRoute, Ticket, Value, Welcome};

fn finish<T>(future: impl Future<Output = T>) -> T {
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!("a blocking socket is never pending"),
    }
}

/// One session. Clones share it, threads take turns on it, and any number of results may be open on it.
#[derive(Clone)]
pub struct Client(crate::session::Client<Socket>);

impl Client {
    pub fn connect(url: &str) -> Result<Client> {
        Client::connect_with(&Config::parse(url)?)
    }

    pub fn connect_with(config: &Config) -> Result<Client> {
        finish(crate::session::Client::connect_with(config)).map(Client)
    }

    pub fn server(&self) -> &Welcome {
        self.0.server()
    }

    pub fn query(&self, sql: &str, parameters: &[Value]) -> Result<Rows> {
        finish(self.0.query(sql, parameters)).map(Rows)
    }

    pub fn batch<'v>(&self, sql: &str, sets: &[impl AsRef<[Value<'v>]>]) -> Result<Vec<u64>> {
        finish(self.0.batch(sql, sets))
    }

    pub fn ticket(&self) -> Ticket {
        self.0.ticket()
    }

    pub fn canceller(&self, ticket: &Ticket) -> Canceller {
        Canceller(self.0.canceller(ticket))
    }

    pub fn execute(&self, ticket: Ticket, query: Query) -> Result<Rows> {
        finish(self.0.execute(ticket, query)).map(Rows)
    }

    pub fn describe(&self, sql: &str) -> Result<Description> {
        finish(self.0.describe(sql))
    }

    pub fn ping(&self) -> Result<()> {
        finish(self.0.ping())
    }

    pub fn route(&self, sql: &str, parameters: &[Value]) -> Result<Option<Vec<TableRoute>>> {
        finish(self.0.route(sql, parameters))
    }

    pub fn set_network_timeout(&self, timeout: Option<Duration>) -> Result<()> {
        self.0.set_network_timeout(timeout)
    }

    /// Ends the session from any thread. A call that waits on another thread fails at once.
    pub fn close(&self) {
        self.0.close();
    }
}

/// A result, read by row or by batch. Dropping it early stops the query.
pub struct Rows(crate::rows::Rows<Socket>);

impl Rows {
    pub fn columns(&self) -> &Arc<Columns> {
        self.0.columns()
    }

    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        finish(self.0.next_row())
    }

    pub fn next_arrow(&mut self) -> Result<Option<RecordBatch>> {
        finish(self.0.next_arrow())
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        finish(self.0.next_batch())
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    pub fn summary(&self) -> Option<&Summary> {
        self.0.summary()
    }

    pub fn node(&self) -> &str {
        self.0.node()
    }

    pub fn update_count(&self) -> Option<u64> {
        self.0.update_count()
    }

    pub fn update_counts(&self) -> &[u64] {
        self.0.update_counts()
    }

    pub fn warnings(&self) -> &[Error] {
        self.0.warnings()
    }
}

/// Cancels one query, from any thread, before or while it runs. Afterwards it has no effect.
#[derive(Clone)]
pub struct Canceller(crate::cancel::Canceller<Socket>);

impl Canceller {
    pub fn cancel(&self) -> Result<()> {
        finish(self.0.cancel())
    }
}
