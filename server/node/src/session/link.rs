//! A session's socket, and the frames on their way through it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::Duration;

use keyway_protocol::frame::{HEADER_LENGTH, Header, MAX_REQUEST, Reply, Request};
use keyway_protocol::{Error, Result};
use parking_lot::Mutex;

use super::pulse::Wire;
use super::stream::Stream;

/// No read or write waits longer, so that a session notices a cancel or a shutdown.
const TICK: Duration = Duration::from_millis(200);
const SMALL_BUFFER: usize = 4 << 10;
/// Output is sent once it is this long, even if more could be made.
const FULL_OUTPUT: usize = 64 << 10;

pub(super) struct Link {
    pub wire: Arc<Mutex<Wire>>,
    pub input: Input,
    pub output: Output,
    /// Whether so much went out at once, since the session last rested, that some may still be on its way.
    streamed: bool,
}

/// `bytes[taken..filled]` is unread.
pub(super) struct Input {
    bytes: Vec<u8>,
    taken: usize,
    filled: usize,
}

pub(super) struct Output(Vec<u8>);

impl Link {
    pub fn new(stream: Box<dyn Stream>, unread: &[u8]) -> io::Result<Link> {
        stream.socket().set_nonblocking(false)?;
        stream.socket().set_read_timeout(Some(TICK))?;
        stream.socket().set_write_timeout(Some(TICK))?;
        Ok(Link {
            wire: Arc::new(Wire { stream, owed: Vec::new(), beats: 0 }.into()),
            input: Input { bytes: unread.into(), taken: 0, filled: unread.len() },
            output: Output(Vec::new()),
            streamed: false,
        })
    }

    /// Whether [`Input::next`] has something to say.
    pub fn has_request(&self) -> bool {
        !matches!(self.input.header(), Ok(None))
    }

    /// Reads what has arrived, if `wait` is set after waiting a tick for it. True if there was anything.
    pub fn receive(&mut self, wait: bool) -> io::Result<bool> {
        self.input.receive(&mut self.wire.lock(), wait)
    }

    /// Sends all output. While the client is not reading, `give_up` is asked at every tick.
    pub fn flush(&mut self, give_up: impl Fn() -> bool) -> io::Result<()> {
        if self.output.0.is_empty() {
            return Ok(());
        }
        self.streamed |= self.output.is_full();
        let wire = &mut *self.wire.lock();
        if !wire.owed.is_empty() {
            self.output.0.splice(..0, wire.owed.drain(..));
        }
        wire.beats = 0;
        let mut sent = 0;
        while sent < self.output.0.len() {
            sent += progress(wire.stream.write(&self.output.0[sent..]))?;
            if sent < self.output.0.len() {
                if give_up() {
                    return Err(ErrorKind::TimedOut.into());
                }
                // The client may itself be stuck writing a long request.
                while self.input.receive(wire, false)? {}
            }
        }
        self.output.0.clear();
        self.output.0.shrink_to(8 * FULL_OUTPUT);
        Ok(())
    }

    /// Tells the client why its session ends, if it is listening. Credit that reached a closed socket would reset it
    /// and lose the end of a long result, so after one this waits for the client to close, or for `give_up`.
    pub fn say_goodbye(mut self, reason: Error, give_up: impl Fn() -> bool) {
        self.output.send(0, &Reply::Error(reason));
        let flushed = self.flush(&give_up).is_ok();
        let stream = &mut self.wire.lock().stream;
        if flushed && self.streamed && stream.socket().shutdown(Shutdown::Write).is_ok() {
            while !give_up() && progress(stream.read(&mut [0; SMALL_BUFFER])).is_ok() {}
        }
    }

    /// Waits for input without a thread, and with little memory.
    pub async fn rest(&mut self) -> io::Result<()> {
        (self.output.0, self.streamed) = (Vec::new(), false);
        let watched = {
            let stream = &self.wire.lock().stream;
            // tokio insists on a non-blocking socket, though this one is only watched.
            stream.socket().set_nonblocking(true)?;
            let watched = tokio::net::TcpStream::from_std(stream.socket().try_clone()?)?;
            stream.socket().set_nonblocking(false)?;
            watched
        };
        watched.readable().await
    }
}

/// The bytes that a read or a write moved; none if it timed out.
fn progress(outcome: io::Result<usize>) -> io::Result<usize> {
    match outcome {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
        outcome => outcome,
    }
}

impl Input {
    fn receive(&mut self, Wire { stream, beats, .. }: &mut Wire, wait: bool) -> io::Result<bool> {
        let Some(room) = self.room() else { return Ok(false) };
        let outcome = if wait {
            *beats = 0;
            stream.read(room)
        } else {
            stream.socket().set_nonblocking(true)?;
            let outcome = stream.read(room);
            stream.socket().set_nonblocking(false)?;
            outcome
        };
        let length = progress(outcome)?;
        self.filled += length;
        Ok(length > 0)
    }

    /// The header of the next frame, once all of the frame is here.
    fn header(&self) -> Result<Option<Header>> {
        let unread = &self.bytes[self.taken..self.filled];
        Ok(Header::read(unread, MAX_REQUEST)?.filter(|header| unread.len() >= HEADER_LENGTH + header.length))
    }

    pub fn next(&mut self) -> Result<Option<(u32, Request<'_>)>> {
        let Some(header) = self.header()? else { return Ok(None) };
        self.taken += HEADER_LENGTH + header.length;
        Ok(Some((header.request, Request::read(header.kind, &self.bytes[self.taken - header.length..self.taken])?)))
    }

    /// Space to read into. It grows with what has arrived, not with what a header claims, and only so far.
    fn room(&mut self) -> Option<&mut [u8]> {
        if self.taken == self.filled {
            (self.taken, self.filled) = (0, 0);
            self.bytes.resize(SMALL_BUFFER, 0);
            self.bytes.shrink_to_fit();
        } else if self.filled == self.bytes.len() {
            self.bytes.drain(..self.taken);
            (self.taken, self.filled) = (0, self.bytes.len());
            self.bytes.resize((2 * self.filled).clamp(SMALL_BUFFER, 2 * MAX_REQUEST), 0);
        }
        Some(&mut self.bytes[self.filled..]).filter(|room| !room.is_empty())
    }
}

impl Output {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= FULL_OUTPUT
    }

    pub fn send(&mut self, id: u32, reply: &Reply) {
        if let Err(too_long) = reply.write(id, &mut self.0) {
            _ = Reply::Error(too_long).write(id, &mut self.0);
        }
    }

    /// Sends the batch that `write` appends, and gives its length. If that fails, nothing is sent.
    pub fn send_batch(&mut self, id: u32, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<usize> {
        let (start, mut outcome) = (self.0.len(), Ok(()));
        let length = Reply::write_batch(id, &mut self.0, |out| outcome = write(out));
        outcome.and(length).inspect_err(|_| self.0.truncate(start))
    }
}
