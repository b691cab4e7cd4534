//! A node within another program.

use std::net::SocketAddr;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::executor::block_on;
use futures::future::Shared;
use keyway_protocol::{Error, Result, SqlState};
use keyway_tls::Fingerprint;
use tokio_util::sync::CancellationToken;

use crate::server::{Running, ServerOptions};

/// A node on threads of its own, which needs no runtime of the caller's and catches no signal. Each call that blocks
/// has a twin for asynchronous code. Dropping it begins to stop the node.
pub struct Server {
    address: SocketAddr,
    fingerprint: Fingerprint,
    stop: CancellationToken,
    ended: Shared<oneshot::Receiver<Result<()>>>,
}

impl Server {
    /// Returns when the node takes clients.
    pub fn start(options: ServerOptions) -> Result<Server> {
        block_on(Server::start_async(options))
    }

    pub async fn start_async(options: ServerOptions) -> Result<Server> {
        let ((start, started), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let serve = move || match Running::start(options) {
            Ok(running) => {
                let (address, fingerprint, stop) = (running.address(), running.fingerprint(), CancellationToken::new());
                // If nobody waits for it any more, it is dropped here, and so stops.
                _ = start.send(Ok(Server { address, fingerprint, stop: stop.clone(), ended: ended.shared() }));
                _ = end.send(running.serve_until(stop.cancelled().map(Ok)));
            }
            Err(error) => _ = start.send(Err(error)),
        };
        let thread = std::thread::Builder::new().name("keyway".into()).spawn(serve);
        thread.map_err(|cause| Error::io("cannot start a thread", cause))?;
        started.await.map_err(panicked)?
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Of the certificate that it started with.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// Returns when the node has stopped: because it was asked to, or with an error because its cluster refused it.
    pub fn wait(&self) -> Result<()> {
        block_on(self.wait_async())
    }

    pub async fn wait_async(&self) -> Result<()> {
        self.ended.clone().await.map_err(panicked)?
    }

    /// Takes no new work, gives running queries a few seconds to end, and returns when the data folder is free.
    pub fn stop(&self) -> Result<()> {
        block_on(self.stop_async())
    }

    pub async fn stop_async(&self) -> Result<()> {
        self.stop.cancel();
        self.wait_async().await
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

fn panicked(_: oneshot::Canceled) -> Error {
    SqlState::INTERNAL.error("the node's thread has panicked")
}
