//! What the client needs of a socket. The client is written once, over this.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::sync::Weak;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use crate::security::is_loopback;

/// How many bytes of a result the server may send ahead of its reader.
pub(crate) const WINDOW: u32 = 2 << 20;

/// A blocking transport waits inside these calls and is never pending, so its futures need no runtime.
pub trait Transport: Sized + Send + 'static {
    const BLOCKS: bool;

    fn connect(host: &str, timeout: Option<Duration>) -> impl Future<Output = io::Result<Self>> + Send;

    fn resolve(host: &str) -> impl Future<Output = io::Result<Vec<SocketAddr>>> + Send;

    /// Takes over a connected socket that is non-blocking.
    fn adopt(stream: TcpStream) -> io::Result<Self>;

    fn pause(time: Duration) -> impl Future<Output = ()> + Send;

    /// The socket, if another thread has to shut it down in order to end a wait.
    fn stream(&self) -> Weak<TcpStream> {
        Weak::new()
    }

    /// How long a call may wait, from now, before it fails with `TimedOut`. It may then be made again.
    fn set_timeout(&mut self, timeout: Option<Duration>) -> io::Result<()>;

    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>>;

    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>>;
}

/// A socket whose receive buffer holds all that a server may send ahead, where the system allows one so large.
/// With less, the rest waits on the server's side, and the reader's own thread does the work of fetching it.
pub(crate) fn socket_for(address: SocketAddr) -> io::Result<Socket> {
    let open = || Socket::new(Domain::for_address(address), Type::STREAM, None);
    let mut socket = open()?;
    // A size that is set no longer adapts, so a socket that was granted less is of no use.
    if socket.set_recv_buffer_size(2 * WINDOW as usize).is_err() || socket.recv_buffer_size()? < 2 * WINDOW as usize {
        socket = open()?;
    }
    socket.set_tcp_nodelay(true)?;
    Ok(socket)
}

/// What is sent to `localhost` has no TLS, so it stays on this machine whatever a resolver says.
pub(crate) fn trusted(host: &str, found: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
    found.filter(|address| address.ip().to_canonical().is_loopback() || !is_loopback(host)).collect()
}

pub(crate) fn no_address() -> io::Error {
    io::Error::other("the name has no address")
}

pub(crate) fn silent() -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, "the server did not answer in time")
}
