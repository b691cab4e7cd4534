//! The HTTP request that opens a session.

use std::fmt::Write;
use std::future::poll_fn;
use std::io;
use std::time::Duration;

use keyway_protocol::Result;
use keyway_protocol::frame::{HEADER_LENGTH, Header, Reply, SESSION_PATH, UPGRADE, Welcome};

use crate::config::{Config, encode};
use crate::stream::Stream;
use crate::transport::Transport;

/// More than any reply to a handshake needs.
pub(crate) const MAX_REPLY: usize = 64 << 10;

/// Asks for a session. The inner error is the server's refusal.
pub(crate) async fn open<T: Transport>(
    transport: &mut Stream<T>,
    host: &str,
    config: &Config,
    timeout: Option<Duration>,
) -> io::Result<Result<Welcome>> {
    match request(host, config) {
        Ok(request) => exchange(transport, timeout, &request, welcome).await,
        Err(error) => Ok(Err(error)),
    }
}

fn request(host: &str, config: &Config) -> Result<String> {
    let mut request = format!("GET {SESSION_PATH}?dialect={}", if config.splout { "splout" } else { "keyway" });
    let options = [("tablespace", &config.tablespace), ("zone", &config.zone)];
    let options = options.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    for (name, value) in options.chain(config.key.iter().map(|key| ("key", key))) {
        _ = write!(request, "&{name}={}", encode(value));
    }
    if config.partial {
        _ = write!(request, "&partial=true&partial_deadline={}", config.get("partial_deadline").unwrap_or_default());
    }
    _ = write!(request, " HTTP/1.1\r\nHost: {host}\r\nConnection: upgrade\r\nUpgrade: {UPGRADE}\r\n");
    if let Some(authorization) = config.authorization()? {
        _ = write!(request, "Authorization: {authorization}\r\n");
    }
    Ok(request + "\r\n")
}

/// Sends a request, and reads until `finished` accepts the reply's status and body.
pub(crate) async fn exchange<T: Transport, R>(
    transport: &mut Stream<T>,
    timeout: Option<Duration>,
    request: &str,
    finished: fn(u16, &[u8]) -> io::Result<Option<R>>,
) -> io::Result<R> {
    transport.set_timeout(timeout)?;
    let mut unsent = request.as_bytes();
    while !unsent.is_empty() {
        unsent = &unsent[poll_fn(|cx| transport.poll_write(cx, unsent)).await?..];
    }
    let (mut reply, mut piece) = (Vec::new(), [0; 1024]);
    while reply.len() < MAX_REPLY {
        match poll_fn(|cx| transport.poll_read(cx, &mut piece)).await? {
            0 => return Err(io::Error::other("it closed the connection")),
            length => reply.extend_from_slice(&piece[..length]),
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut response = httparse::Response::new(&mut headers);
        if let httparse::Status::Complete(head) = response.parse(&reply).map_err(|_| stranger())?
            && let Some(outcome) = finished(response.code.unwrap_or_default(), &reply[head..])?
        {
            return Ok(outcome);
        }
    }
    Err(stranger())
}

pub(crate) fn stranger() -> io::Error {
    io::Error::other("what answers there is not a Keyway server")
}

/// For a reply that is not the one which was asked for.
pub(crate) fn unexpected(status: u16) -> io::Error {
    io::Error::other(match status {
        426 => "it takes only TLS from here: give tls=true, and tls_ca or tls_fingerprint".into(),
        _ => format!("{} (HTTP status {status})", stranger()),
    })
}

/// The server upgrades even a session that it refuses, so that the reason comes as a frame.
fn welcome(status: u16, frames: &[u8]) -> io::Result<Option<Result<Welcome>>> {
    if status != 101 {
        return Err(unexpected(status));
    }
    let Some(header) = Header::read(frames, MAX_REPLY).map_err(io::Error::other)? else { return Ok(None) };
    let Some(body) = frames[HEADER_LENGTH..].get(..header.length) else { return Ok(None) };
    match Reply::read(header.kind, body).map_err(io::Error::other)? {
        Reply::Welcome(welcome) => Ok(Some(Ok(welcome))),
        Reply::Error(error) => Ok(Some(Err(error))),
        _ => Err(stranger()),
    }
}
