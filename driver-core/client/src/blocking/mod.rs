//! The client for threads. It starts none of its own and needs no runtime.
//!
//! Each method is the [asynchronous one](crate::session::Client) of the same name.

mod socket;

use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Weak};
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
pub struct Client {
    inner: crate::session::Client<Socket>,
    stream: Weak<TcpStream>,
}

impl Client {
    pub fn connect(url: &str) -> Result<Client> {
        Client::connect_with(&Config::parse(url)?)
    }

    pub fn connect_with(config: &Config) -> Result<Client> {
        let connecting = crate::session::Client::connect_then(config, |socket: &Socket| Arc::downgrade(&socket.0));
        finish(connecting).map(|(inner, stream)| Client { inner, stream })
    }

    pub fn server(&self) -> &Welcome {
        self.inner.server()
    }

    pub fn query(&self, sql: &str, parameters: &[Value]) -> Result<Rows> {
        finish(self.inner.query(sql, parameters)).map(Rows)
    }

    pub fn ticket(&self) -> Ticket {
        self.inner.ticket()
    }

    pub fn canceller(&self, ticket: &Ticket) -> Canceller {
        Canceller(self.inner.canceller(ticket))
    }

    pub fn execute(&self, ticket: Ticket, query: Query) -> Result<Rows> {
        finish(self.inner.execute(ticket, query)).map(Rows)
    }

    pub fn describe(&self, sql: &str) -> Result<Description> {
        finish(self.inner.describe(sql))
    }

    pub fn ping(&self) -> Result<()> {
        finish(self.inner.ping())
    }

    pub fn route(&self, sql: &str, parameters: &[Value]) -> Result<Option<Vec<TableRoute>>> {
        finish(self.inner.route(sql, parameters))
    }

    pub fn set_network_timeout(&self, timeout: Option<Duration>) -> Result<()> {
        self.inner.set_network_timeout(timeout)
    }

    /// Ends the session from any thread. A call that waits on another thread fails at once.
    pub fn close(&self) {
        if let Some(stream) = self.stream.upgrade() {
            _ = stream.shutdown(Shutdown::Both);
        }
        self.inner.close();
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

    pub fn update_count(&self) -> Option<u64> {
        self.0.update_count()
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
