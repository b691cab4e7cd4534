//! The client on tokio.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{Instant, Sleep};

use crate::transport::{Transport, no_address, silent, socket_for, trusted};

/// A session on tokio. Queries that are awaited together are pipelined on its connection to each node.
pub type Client = crate::session::Client<Socket>;
pub type Rows = crate::rows::Rows<Socket>;
pub type Canceller = crate::cancel::Canceller<Socket>;

pub struct Socket {
    stream: TcpStream,
    timeout: Option<Duration>,
    deadline: Pin<Box<Sleep>>,
    /// Whether the deadline was set after the last progress.
    counting: bool,
}

impl Socket {
    fn new(stream: TcpStream) -> Socket {
        Socket { stream, timeout: None, deadline: Box::pin(tokio::time::sleep(Duration::ZERO)), counting: false }
    }
}

async fn connect(host: &str) -> io::Result<TcpStream> {
    let mut failure = no_address();
    for address in Socket::resolve(host).await? {
        let socket = socket_for(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        match async { TcpSocket::from_std_stream(socket?.into()).connect(address).await }.await {
            Ok(stream) => return Ok(stream),
            Err(cause) => failure = cause,
        }
    }
    Err(failure)
}

impl Transport for Socket {
    const BLOCKS: bool = false;

    async fn connect(host: &str, timeout: Option<Duration>) -> io::Result<Self> {
        let connecting = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), connect(host));
        connecting.await.map_err(|_| silent())?.map(Socket::new)
    }

    async fn resolve(host: &str) -> io::Result<Vec<SocketAddr>> {
        Ok(trusted(host, tokio::net::lookup_host(host).await?))
    }

    fn adopt(stream: std::net::TcpStream) -> io::Result<Self> {
        TcpStream::from_std(stream).map(Socket::new)
    }

    async fn pause(time: Duration) {
        tokio::time::sleep(time).await;
    }

    fn set_timeout(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        (self.timeout, self.counting) = (timeout.filter(|time| Instant::now().checked_add(*time).is_some()), false);
        Ok(())
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        let poll = Pin::new(&mut self.stream).poll_read(cx, &mut buffer).map_ok(|()| buffer.filled().len());
        let (Poll::Pending, Some(timeout)) = (&poll, self.timeout) else {
            self.counting = false;
            return poll;
        };
        if !std::mem::replace(&mut self.counting, true) {
            self.deadline.as_mut().reset(Instant::now() + timeout);
        }
        ready!(self.deadline.as_mut().poll(cx));
        self.counting = false;
        Poll::Ready(Err(silent()))
    }

    /// Only reads are timed: a hung server's system goes on taking requests.
    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }
}
