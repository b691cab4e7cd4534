//! A session's socket, and the frames on their way through it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::time::{Duration, Instant};

use keyway_protocol::frame::Reply;
use keyway_protocol::{Error, Result};
use parking_lot::Mutex;

use super::input::{Input, SMALL_BUFFER};
use crate::pulse::Wire;
use crate::stream::Stream;

/// No read or write waits longer, so that a session notices a cancel or a shutdown.
const TICK: Duration = Duration::from_millis(200);
/// How long a read waits while threads are scarce.
const MOMENT: Duration = Duration::from_millis(1);
/// Output is sent once it is this long, even if more could be made.
const FULL_OUTPUT: usize = 64 << 10;

pub(super) struct Link {
    pub wire: Arc<Mutex<Wire>>,
    pub input: Input,
    pub output: Output,
    /// Whether so much went out at once, since the session last rested, that some may still be on its way.
    streamed: bool,
    /// How long the client may leave all output unread.
    pub patience: Duration,
}

pub(super) struct Output(Vec<u8>);

impl Link {
    pub fn new(stream: Box<dyn Stream>, input: Input, patience: Duration) -> io::Result<Link> {
        stream.socket().set_nonblocking(false)?;
        stream.socket().set_read_timeout(Some(TICK))?;
        stream.socket().set_write_timeout(Some(TICK))?;
        Ok(Link {
            wire: Arc::new(Wire { stream, owed: Vec::new(), beats: 0 }.into()),
            input,
            patience,
            output: Output(Vec::new()),
            streamed: false,
        })
    }

    /// Whether reads wait only for a moment, and not for a tick.
    pub fn hurry(&self, is_hurried: bool) -> io::Result<()> {
        self.wire.lock().stream.socket().set_read_timeout(Some(if is_hurried { MOMENT } else { TICK }))
    }

    /// Reads what has arrived, if `wait` is set after waiting a tick for it. True if there was anything.
    pub fn receive(&mut self, wait: bool) -> io::Result<bool> {
        receive(&mut self.input, &mut self.wire.lock(), wait)
    }

    /// Sends all output. While the client is not reading, `give_up` is asked at every tick.
    pub fn flush(&mut self, mut give_up: impl FnMut() -> bool) -> io::Result<()> {
        if self.output.0.is_empty() {
            return Ok(());
        }
        self.streamed |= self.output.is_full();
        let wire = &mut *self.wire.lock();
        if !wire.owed.is_empty() {
            self.output.0.splice(..0, wire.owed.drain(..));
        }
        wire.beats = 0;
        let (mut sent, mut stuck) = (0, None);
        while sent < self.output.0.len() {
            sent += progress(wire.stream.write(&self.output.0[sent..]))?;
            if sent < self.output.0.len() {
                stuck.take_if(|(at, _)| *at != sent);
                if give_up() || stuck.get_or_insert_with(|| (sent, Instant::now())).1.elapsed() >= self.patience {
                    return Err(ErrorKind::TimedOut.into());
                }
                // The client may itself be stuck writing a long request.
                while receive(&mut self.input, wire, false)? {}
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
        self.input.rest();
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

fn receive(input: &mut Input, Wire { stream, beats, .. }: &mut Wire, wait: bool) -> io::Result<bool> {
    let Some(room) = input.room() else { return Ok(false) };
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
    input.fill(length);
    Ok(length > 0)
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
