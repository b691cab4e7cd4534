//! Cancels a request over a second connection, on whichever node it has gone to.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use keyway_protocol::frame::CANCEL_PATH;
use keyway_protocol::{Result, SqlState};

use crate::handshake::exchange;
use crate::lock::lock;
use crate::security::Tls;
use crate::stream::Stream;
use crate::transport::Transport;

/// What it takes to reach a session from outside.
pub(crate) struct Address {
    pub host: String,
    pub tls: Option<Tls>,
    pub token: String,
    /// A load balancer may lead to another node, which passes the cancel on to this one.
    pub identity: String,
    pub timeout: Option<Duration>,
}

/// A query that has not been sent, but can already be cancelled.
pub struct Ticket {
    pub(crate) request: u32,
    flight: Arc<Mutex<Flight>>,
}

#[derive(Default)]
struct Flight {
    cancelled: bool,
    sent_to: Option<Arc<Address>>,
}

impl Ticket {
    pub(crate) fn new(request: u32) -> Ticket {
        Ticket { request, flight: Arc::default() }
    }

    /// Notes where the request goes next, if anywhere. It fails if a cancel came first.
    pub(crate) fn aim(&self, address: Option<&Arc<Address>>) -> Result<()> {
        let mut flight = lock(&self.flight);
        flight.sent_to = address.filter(|_| !flight.cancelled).cloned();
        if flight.cancelled { Err(SqlState::CANCELLED.error("the query was cancelled")) } else { Ok(()) }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        lock(&self.flight).cancelled
    }
}

/// Cancels one query, from any thread or task, before or while it runs. Afterwards it has no effect.
pub struct Canceller<T> {
    flight: Arc<Mutex<Flight>>,
    request: u32,
    transport: PhantomData<fn() -> T>,
}

impl<T> Clone for Canceller<T> {
    fn clone(&self) -> Self {
        Canceller { flight: self.flight.clone(), ..*self }
    }
}

impl<T: Transport> Canceller<T> {
    pub(crate) fn new(ticket: &Ticket) -> Self {
        Canceller { flight: ticket.flight.clone(), request: ticket.request, transport: PhantomData }
    }

    /// Returns once the server has taken note. The query then fails with SQLSTATE 57014, unless it has ended.
    pub async fn cancel(&self) -> Result<()> {
        let address = {
            let mut flight = lock(&self.flight);
            flight.cancelled = true;
            flight.sent_to.clone()
        };
        let Some(Address { host, tls, token, identity, timeout }) = address.as_deref() else { return Ok(()) };
        let body = format!("{token} {} {identity}", self.request);
        let request = format!(
            "POST {CANCEL_PATH} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let failed = |cause: String| SqlState::CANNOT_CONNECT.error(format!("cannot cancel on {host}: {cause}"));
        let status = async {
            let mut stream = Stream::<T>::connect(host, tls.as_ref(), *timeout).await?;
            exchange(&mut stream, *timeout, &request, |status, _| Ok(Some(status))).await
        };
        match status.await {
            Ok(204) => Ok(()),
            // The query has given its node up, and goes to no other.
            _ if lock(&self.flight).sent_to.is_none() => Ok(()),
            Ok(status) => Err(failed(format!("HTTP status {status}"))),
            Err(cause) => Err(failed(cause.to_string())),
        }
    }
}
