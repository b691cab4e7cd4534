//! A buffered stream to a server: TCP, TLS or a Unix socket. It reads only when asked, which paces the server.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use futures::FutureExt;
use keyway_protocol::{Error, Result, SqlState};
use rustls::pki_types::ServerName;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio_rustls::TlsConnector;

use super::Address;
use crate::tls::Mode;

const READ_SIZE: usize = 128 << 10;
/// A peer that has died in silence is given up after about twice this.
const QUIET: Duration = Duration::from_secs(15);

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// One server, where a name may stand for several.
#[derive(Clone)]
pub enum Peer {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

pub struct Socket {
    stream: Box<dyn Stream>,
    pub peer: Peer,
    input: Vec<u8>,
    /// How much of the input has been taken.
    taken: usize,
    /// What [`Socket::send`] will write.
    pub output: BytesMut,
    /// From a request until the end of its answer.
    busy: bool,
}

pub fn unavailable(message: impl Display) -> Error {
    SqlState::SOURCE_UNAVAILABLE.error(message.to_string())
}

#[cold]
pub fn garbled() -> Error {
    unavailable("the server's answer breaks its protocol")
}

fn lost(cause: io::Error) -> Error {
    unavailable(format_args!("the connection to the database was lost: {cause}"))
}

/// Has a stream send at once, and notice a peer that has died in silence.
pub fn keep_alive(stream: &TcpStream) -> io::Result<()> {
    let options = SockRef::from(stream);
    options.set_tcp_keepalive(&TcpKeepalive::new().with_time(QUIET).with_interval(QUIET / 3).with_retries(3))?;
    #[cfg(target_os = "linux")]
    options.set_tcp_user_timeout(Some(QUIET * 2))?;
    stream.set_nodelay(true)
}

impl Socket {
    /// To `peer`, or else to the first server of the address that answers.
    pub async fn open(address: &Address, peer: Option<&Peer>) -> Result<Socket> {
        let tcp = |stream: TcpStream| -> io::Result<(Box<dyn Stream>, Peer)> {
            keep_alive(&stream)?;
            let peer = Peer::Tcp(stream.peer_addr()?);
            Ok((Box::new(stream), peer))
        };
        let opened = match (peer, &address.socket) {
            (Some(Peer::Tcp(peer)), _) => TcpStream::connect(peer).await.and_then(tcp),
            (Some(Peer::Unix(path)), _) | (None, Some(path)) => {
                UnixStream::connect(path).await.map(|stream| (Box::new(stream) as _, Peer::Unix(path.clone())))
            }
            (None, None) => TcpStream::connect((&*address.host, address.port)).await.and_then(tcp),
        };
        let (stream, peer) = opened.map_err(unavailable)?;
        Ok(Socket { stream, peer, input: Vec::new(), taken: 0, output: BytesMut::new(), busy: false })
    }

    /// Begins TLS if the server has agreed to it.
    pub async fn secure(mut self, address: &Address, agreed: bool) -> Result<Socket> {
        if !agreed {
            let refused = || unavailable("the server offers no TLS; set sslmode = \"disable\" to do without");
            return if address.tls.mode <= Mode::Prefer { Ok(self) } else { Err(refused()) };
        }
        // Bytes that came before the handshake would pass for the server's own.
        if self.taken < self.input.len() {
            return Err(garbled());
        }
        let tls = address.tls.clone();
        let config = tokio::task::spawn_blocking(move || tls.config()).await.map_err(unavailable)?;
        let name = ServerName::try_from(address.host.clone()).map_err(unavailable)?;
        let stream = TlsConnector::from(Arc::new(config.map_err(unavailable)?)).connect(name, self.stream).await;
        let failed = |why| unavailable(format_args!("TLS failed: {why}; see sslmode and sslrootcert"));
        self.stream = Box::new(stream.map_err(failed)?);
        Ok(self)
    }

    pub async fn send(&mut self) -> Result<()> {
        self.busy = true;
        self.stream.write_all_buf(&mut self.output).await.map_err(lost)?;
        self.stream.flush().await.map_err(lost)
    }

    /// The next bytes, which stay to be taken.
    #[inline]
    pub async fn peek<const N: usize>(&mut self) -> Result<[u8; N]> {
        loop {
            match self.input[self.taken..].first_chunk() {
                Some(bytes) => return Ok(*bytes),
                None => self.fill().await?,
            }
        }
    }

    #[inline]
    pub async fn take(&mut self, length: usize) -> Result<&[u8]> {
        while self.input.len() - self.taken < length {
            self.fill().await?;
        }
        self.taken += length;
        Ok(&self.input[self.taken - length..self.taken])
    }

    async fn fill(&mut self) -> Result<()> {
        self.input.drain(..std::mem::take(&mut self.taken));
        self.input.reserve(READ_SIZE);
        match self.stream.read_buf(&mut self.input).await.map_err(lost)? {
            0 => Err(lost(io::ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    /// The answer has ended. Gives back the room that a large value took.
    pub fn rest(&mut self) {
        self.busy = false;
        self.input.drain(..std::mem::take(&mut self.taken));
        self.input.shrink_to(4 * READ_SIZE);
        if self.output.is_empty() && self.output.try_reclaim(4 * READ_SIZE) {
            self.output = BytesMut::new();
        }
    }

    pub fn is_busy(&self) -> bool {
        self.busy
    }

    /// Whether it can take a request. All that a server says unasked is that it is closing.
    pub fn is_open(&mut self) -> bool {
        self.busy = self.busy || self.peek::<1>().now_or_never().is_some();
        !self.busy
    }

    /// Sends the output if that needs no waiting, so that the server does not log an aborted session.
    pub fn part(&mut self) {
        if !self.busy {
            self.send().now_or_never();
        }
    }
}

impl Address {
    pub fn wants_tls(&self) -> bool {
        self.tls.mode != Mode::Disable
    }

    /// Whether what is sent reaches no one but the server.
    pub fn is_private(&self, peer: &Peer) -> bool {
        self.tls.mode >= Mode::VerifyCa || !matches!(peer, Peer::Tcp(peer) if !peer.ip().is_loopback())
    }

    pub fn exposed_password() -> Error {
        unavailable("the server asks for the password itself, which is sent only with sslmode verify-ca or verify-full")
    }

    /// Why no session could be opened.
    pub fn failure(&self, cause: Error) -> Error {
        let port = if self.socket.is_some() { String::new() } else { format!(" port {}", self.port) };
        unavailable(format_args!("cannot connect to {}{port}: {}", self.host, cause.message()))
    }
}
