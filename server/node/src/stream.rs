//! An upgraded connection as a session's thread uses it.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use bytes::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto::upgrade::downcast;
use keyway_tls::Channel;
use tokio_rustls::server::TlsStream;

/// Most requests fit, and an idle session keeps it.
const READ_SIZE: usize = 4 << 10;

/// Bytes over a blocking socket, with TLS or without. Those that a write has not taken must be written next.
pub(crate) trait Stream: Read + Write + Send {
    fn socket(&self) -> &TcpStream;
}

struct Secured(TcpStream, Channel);

/// Takes the socket from hyper and tokio, and gives what has already arrived.
pub(crate) fn of(upgraded: Upgraded) -> Option<(Box<dyn Stream>, Bytes)> {
    match downcast::<TokioIo<tokio::net::TcpStream>>(upgraded) {
        Ok(parts) => Some((Box::new(parts.io.into_inner().into_std().ok()?), parts.read_buf)),
        Err(upgraded) => {
            let parts = downcast::<TokioIo<TlsStream<tokio::net::TcpStream>>>(upgraded).ok()?;
            let (socket, connection) = parts.io.into_inner().into_inner();
            Some((Box::new(Secured(socket.into_std().ok()?, Channel::new(connection, READ_SIZE))), parts.read_buf))
        }
    }
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Stream for Secured {
    fn socket(&self) -> &TcpStream {
        &self.0
    }
}

impl Read for Secured {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(&mut self.0, buffer)
    }
}

impl Write for Secured {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.write(&mut self.0, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
