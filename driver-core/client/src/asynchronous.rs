//! The client on tokio.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{Instant, Sleep};

use crate::transport::{Transport, no_address, silent, socket_for};

/// A session on tokio. Queries that are awaited together are pipelined on its one connection.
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
    fn watch(&mut self, cx: &mut Context<'_>, poll: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let (Poll::Pending, Some(timeout)) = (&poll, self.timeout) else {
            self.counting = false;
            return poll;
        };
        if !std::mem::replace(&mut self.counting, true) {
            self.deadline.as_mut().reset(Instant::now() + timeout);
        }
        self.deadline.as_mut().poll(cx).map(|()| Err(silent()))
    }
}

async fn connect(host: &str) -> io::Result<TcpStream> {
    let mut failure = no_address();
    for address in tokio::net::lookup_host(host).await? {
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
        let stream = connecting.await.map_err(|_| silent())??;
        Ok(Socket { stream, timeout, deadline: Box::pin(tokio::time::sleep(Duration::ZERO)), counting: false })
    }

    fn set_timeout(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        (self.timeout, self.counting) = (timeout.filter(|time| Instant::now().checked_add(*time).is_some()), false);
        Ok(())
    }

    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        let poll = Pin::new(&mut self.stream).poll_read(cx, &mut buffer).map_ok(|()| buffer.filled().len());
        self.watch(cx, poll)
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.watch(cx, poll)
    }
}
