//! A socket that waits on the caller's thread.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use crate::transport::{Transport, no_address, silent, socket_for, trusted};

/// Shared, so that another thread can shut it down under a read.
pub struct Socket(Arc<TcpStream>);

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
    const BLOCKS: bool = true;

    async fn connect(host: &str, timeout: Option<Duration>) -> io::Result<Self> {
        let connect = |address: SocketAddr| {
            let socket = socket_for(address)?;
            match timeout {
                Some(timeout) => socket.connect_timeout(&address.into(), timeout)?,
                None => socket.connect(&address.into())?,
            }
            Ok(Socket(Arc::new(socket.into())))
        };
        let mut outcome = Err(no_address());
        for address in Self::resolve(host).await? {
            outcome = outcome.or_else(|_| connect(address));
        }
        outcome
    }

    async fn resolve(host: &str) -> io::Result<Vec<SocketAddr>> {
        Ok(trusted(host, host.to_socket_addrs()?))
    }

    fn adopt(stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(false).map(|()| Socket(stream.into()))
    }

    async fn pause(time: Duration) {
        std::thread::sleep(time);
    }

    fn stream(&self) -> Weak<TcpStream> {
        Arc::downgrade(&self.0)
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
