//! A socket that waits on the caller's thread.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::transport::{Transport, silent};

/// Shared, so that another thread can shut it down under a read.
pub struct Socket(pub(super) Arc<TcpStream>);

fn waited(mut call: impl FnMut() -> io::Result<usize>) -> Poll<io::Result<usize>> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                return Poll::Ready(Err(silent()));
            }
            outcome => return Poll::Ready(outcome),
        }
    }
}

impl Transport for Socket {
    async fn connect(host: &str, timeout: Option<Duration>) -> io::Result<Self> {
        let mut outcome = Err(io::Error::other("the name has no address"));
        for address in host.to_socket_addrs()? {
            outcome = outcome.or_else(|_| match timeout {
                Some(timeout) => TcpStream::connect_timeout(&address, timeout),
                None => TcpStream::connect(address),
            });
        }
        let stream = outcome?;
        stream.set_nodelay(true)?;
        Ok(Socket(stream.into()))
    }

    fn set_timeout(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        self.0.set_read_timeout(timeout)?;
        self.0.set_write_timeout(timeout)
    }

    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        waited(|| (&*self.0).read(buffer))
    }

    fn poll_write(&mut self, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        waited(|| (&*self.0).write(bytes))
    }
}
