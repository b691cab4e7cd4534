//! Cancels a request over a second connection.

use std::marker::PhantomData;
use std::sync::Arc;

use keyway_protocol::frame::CANCEL_PATH;
use keyway_protocol::{Result, SqlState};

use crate::config::Config;
use crate::handshake::exchange;
use crate::transport::Transport;

/// What it takes to reach a session from outside.
pub(crate) struct Address {
    pub host: String,
    pub token: String,
    pub config: Config,
}

/// Cancels one query, from any thread or task, before or while it runs. Afterwards it has no effect.
pub struct Canceller<T> {
    address: Arc<Address>,
    request: u32,
    transport: PhantomData<fn() -> T>,
}

impl<T> Clone for Canceller<T> {
    fn clone(&self) -> Self {
        Canceller { address: self.address.clone(), ..*self }
    }
}

impl<T: Transport> Canceller<T> {
    pub(crate) fn new(address: &Arc<Address>, request: u32) -> Self {
        Canceller { address: address.clone(), request, transport: PhantomData }
    }

    /// Returns once the server has taken note. The query then fails with SQLSTATE 57014, unless it has ended.
    pub async fn cancel(&self) -> Result<()> {
        let Address { host, token, config } = &*self.address;
        let body = format!("{token} {}", self.request);
        let request = format!(
            "POST {CANCEL_PATH} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let failed = |cause: String| SqlState::CANNOT_CONNECT.error(format!("cannot cancel on {host}: {cause}"));
        match exchange::<T, _>(host, config, &request, |status, _| Ok(Some(status))).await {
            Ok((_, 204)) => Ok(()),
            Ok((_, status)) => Err(failed(format!("HTTP status {status}"))),
            Err(cause) => Err(failed(cause.to_string())),
        }
    }
}
