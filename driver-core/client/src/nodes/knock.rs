//! Connects to a host and asks who it is, without ever waiting.
//!
//! A knock goes on between queries, so a host that swallows packets holds none of them up. It carries no password.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use keyway_protocol::frame::{NODE_HEADER, NODE_PATH};
use keyway_tls::Channel;

use crate::handshake::{MAX_REPLY, stranger, unexpected};
use crate::reach::EXPIRY;
use crate::security::Tls;
use crate::transport::{no_address, silent, socket_for};

pub(super) struct Knock {
    /// One for each of the host's addresses that has not failed.
    tries: Vec<Try>,
    failure: io::Error,
    progressed: Instant,
}

struct Try {
    stream: TcpStream,
    channel: Option<Box<Channel>>,
    unsent: Vec<u8>,
    reply: Vec<u8>,
}

/// A connection on which a node has answered, and which is ready for another request.
pub(super) struct Answer {
    pub stream: TcpStream,
    pub channel: Option<Box<Channel>>,
    pub identity: String,
}

impl Knock {
    pub fn start(host: &str, tls: Option<&Tls>, addresses: &[SocketAddr]) -> Knock {
        let request = format!("GET {NODE_PATH} HTTP/1.1\r\nHost: {host}\r\n\r\n");
        let mut knock = Knock { tries: Vec::new(), failure: no_address(), progressed: Instant::now() };
        for address in addresses {
            let begin = || {
                let (stream, channel) = (begin_connecting(*address)?, tls.map(Tls::channel).transpose()?);
                Ok(Try { stream, channel: channel.map(Box::new), unsent: request.clone().into(), reply: Vec::new() })
            };
            match begin() {
                Ok(attempt) => knock.tries.push(attempt),
                Err(cause) => knock.failure = cause,
            }
        }
        knock
    }

    /// Whether it was left so long that its answer says little of the present.
    pub fn is_old(&self) -> bool {
        self.progressed.elapsed() > EXPIRY
    }

    /// Goes as far as it can. It is over once it gives an answer or an error.
    pub fn advance(&mut self) -> io::Result<Option<Answer>> {
        for place in (0..self.tries.len()).rev() {
            let progress = self.tries[place].progress();
            match self.tries[place].advance() {
                Ok(identity) => {
                    let Try { stream, channel, .. } = self.tries.swap_remove(place);
                    return Ok(Some(Answer { stream, channel, identity }));
                }
                Err(cause) if !matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.tries.swap_remove(place);
                    self.failure = cause;
                }
                Err(_) if self.tries[place].progress() != progress => self.progressed = Instant::now(),
                Err(_) => {}
            }
        }
        match self.tries.is_empty() {
            true => Err(std::mem::replace(&mut self.failure, silent())),
            false if self.is_old() => Err(silent()),
            false => Ok(None),
        }
    }
}

fn begin_connecting(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = socket_for(address)?;
    socket.set_nonblocking(true)?;
    match socket.connect(&address.into()) {
        Err(cause) if cause.raw_os_error() != Some(libc::EINPROGRESS) && cause.kind() != ErrorKind::WouldBlock => {
            Err(cause)
        }
        _ => Ok(socket.into()),
    }
}

impl Try {
    /// It changes whenever something has been sent.
    fn progress(&self) -> (usize, Option<u64>) {
        (self.unsent.len(), self.channel.as_deref().map(Channel::sent))
    }

    /// The node's identity, or `WouldBlock` until then.
    fn advance(&mut self) -> io::Result<String> {
        while !self.unsent.is_empty() {
            let written = match &mut self.channel {
                Some(channel) => channel.write(&mut self.stream, &self.unsent),
                None => self.stream.write(&self.unsent),
            };
            match written {
                Err(cause) if cause.kind() == ErrorKind::NotConnected => {
                    return Err(self.stream.take_error()?.unwrap_or(ErrorKind::WouldBlock.into()));
                }
                written => drop(self.unsent.drain(..written?)),
            }
        }
        let mut piece = [0; 1024];
        while self.reply.len() < MAX_REPLY {
            let read = match &mut self.channel {
                Some(channel) => channel.read(&mut self.stream, &mut piece),
                None => self.stream.read(&mut piece),
            };
            match read? {
                0 => return Err(io::Error::other("it closed the connection")),
                length => self.reply.extend_from_slice(&piece[..length]),
            }
            let mut headers = [httparse::EMPTY_HEADER; 64];
            let mut response = httparse::Response::new(&mut headers);
            if response.parse(&self.reply).map_err(|_| stranger())?.is_complete() {
                let header = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case(NODE_HEADER));
                let identity = header.and_then(|header| String::from_utf8(header.value.into()).ok());
                let status = response.code.unwrap_or_default();
                return identity.filter(|_| status == 204).ok_or_else(|| unexpected(status));
            }
        }
        Err(stranger())
    }
}
