//! Frames over one socket, for any number of open requests and with no thread of its own.
//!
//! Whoever waits for a reply reads the socket, and files what arrives under the request that it answers. All
//! progress is kept here, so a future may be dropped at any point.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Duration;

use foldhash::HashMap;
use keyway_protocol::batch::Batch;
use keyway_protocol::frame::{HEADER_LENGTH, Header, MAX_REPLY, Reply, Request};
use keyway_protocol::{Error, Result, SqlState};

use crate::row::Columns;
use crate::session::lock;
use crate::transport::Transport;

/// Frames that do not fit here are read straight into memory of their own.
const BUFFER: usize = 16 << 10;
const REMEMBERED_COLUMNS: usize = 256;

pub(crate) enum Message {
    Columns(Arc<Columns>),
    Batch(Batch),
    Other(Reply<'static>),
}

#[derive(Default)]
struct Mailbox {
    messages: VecDeque<Message>,
    /// Whether the last message has arrived.
    complete: bool,
}

/// The tasks that wait for a reply. A socket wakes only its latest reader, which may have lost interest, so it is
/// given this, which wakes them all.
#[derive(Default)]
struct Waiting(Mutex<HashMap<u32, Waker>>);

impl Wake for Waiting {
    fn wake(self: Arc<Self>) {
        let all = std::mem::take(&mut *lock(&self.0));
        all.into_values().for_each(Waker::wake);
    }
}

pub(crate) struct Connection<T> {
    host: String,
    /// The socket, or why it is no longer there.
    transport: Result<T>,
    unsent: Vec<u8>,
    input: Box<[u8]>,
    filled: usize,
    /// A large frame, and how much of its body has arrived.
    large: Option<(Header, Vec<u8>, usize)>,
    mailboxes: HashMap<u32, Mailbox>,
    waiting: Arc<Waiting>,
    columns: HashMap<Box<[u8]>, Arc<Columns>>,
}

impl<T: Transport> Connection<T> {
    pub fn new(transport: T, host: String) -> Self {
        let (unsent, filled, large, mailboxes, waiting, columns) = Default::default();
        let input = vec![0; BUFFER].into();
        Connection { host, transport: Ok(transport), unsent, input, filled, large, mailboxes, waiting, columns }
    }

    /// Queues a request that the server answers. It leaves when anyone next waits or flushes.
    pub fn open(&mut self, id: u32, request: &Request) -> Result<()> {
        self.transport.as_ref().map_err(Error::clone)?;
        request.write(id, &mut self.unsent)?;
        self.mailboxes.insert(id, Mailbox::default());
        Ok(())
    }

    /// Sends a request about an open result, unless the server has finished with it.
    pub fn follow_up(&mut self, id: u32, request: &Request) {
        if self.mailboxes.get(&id).is_some_and(|mailbox| !mailbox.complete) {
            _ = request.write(id, &mut self.unsent);
            _ = self.poll_flush(&mut Context::from_waker(&self.waiting.clone().into()));
        }
    }

    /// Drops a request's replies, those still to come too.
    pub fn forget(&mut self, id: u32) {
        self.follow_up(id, &Request::Close);
        self.mailboxes.remove(&id);
    }

    /// What [`Self::poll_next`] would give without reading.
    pub fn peek(&self, id: u32) -> Option<&Message> {
        self.mailboxes.get(&id)?.messages.front()
    }

    pub fn poll_next(&mut self, id: u32, cx: &mut Context<'_>) -> Poll<Result<Message>> {
        loop {
            if let Some(message) = self.mailboxes.get_mut(&id).and_then(|mailbox| mailbox.messages.pop_front()) {
                return Poll::Ready(Ok(message));
            }
            // Before the socket is asked, as it may become ready at any time after that.
            let all = (!T::BLOCKS).then(|| {
                lock(&self.waiting.0).insert(id, cx.waker().clone());
                Waker::from(self.waiting.clone())
            });
            let cx = &mut Context::from_waker(all.as_ref().unwrap_or(Waker::noop()));
            // Reading goes on while a write is pending, so that neither side waits for the other.
            _ = self.poll_flush(cx);
            if let Err(error) = ready!(self.poll_receive(cx)) {
                let error = self.fail(error);
                if self.peek(id).is_none() {
                    return Poll::Ready(Err(error));
                }
            }
        }
    }

    pub fn set_timeout(&mut self, timeout: Option<Duration>) -> Result<()> {
        let transport = self.transport.as_mut().map_err(|error| error.clone())?;
        transport.set_timeout(timeout).map_err(|cause| self.lost(cause))
    }

    /// Ends the connection. Every request that is not complete fails with the first such error.
    pub fn fail(&mut self, error: Error) -> Error {
        let error = self.transport.as_ref().err().cloned().unwrap_or(error);
        self.transport = Err(error.clone());
        self.waiting.clone().wake();
        error
    }

    fn lost(&self, cause: io::Error) -> Error {
        SqlState::CONNECTION_LOST.error(format!("the connection to {} was lost: {cause}", self.host))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let (Ok(transport), false) = (&mut self.transport, self.unsent.is_empty()) {
            match ready!(transport.poll_write(cx, &self.unsent)) {
                Ok(length) => drop(self.unsent.drain(..length)),
                // The server has gone. What it sent before is still there to read, and then reading fails too.
                Err(cause) if matches!(cause.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {
                    self.unsent.clear();
                }
                Err(cause) => drop(self.fail(self.lost(cause))),
            }
        }
        self.unsent.shrink_to(BUFFER);
        Poll::Ready(())
    }

    /// Reads once, and files every frame that this completes.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let transport = self.transport.as_mut().map_err(|error| error.clone())?;
        let (buffer, filled) = match &mut self.large {
            Some((_, body, filled)) => (&mut body[..], filled),
            None => (&mut self.input[..], &mut self.filled),
        };
        match ready!(transport.poll_read(cx, &mut buffer[*filled..])) {
            Ok(0) => return Poll::Ready(Err(self.lost(io::Error::other("the server closed it")))),
            Ok(length) => *filled += length,
            Err(cause) => return Poll::Ready(Err(self.lost(cause))),
        }
        if let Some((header, body, _)) = self.large.take_if(|(_, body, filled)| *filled == body.len()) {
            return Poll::Ready(self.file(header, body.into()));
        }
        let input = std::mem::take(&mut self.input);
        let rest = self.file_all(&input[..self.filled]);
        self.input = input;
        let rest = rest?;
        self.input.copy_within(self.filled - rest..self.filled, 0);
        self.filled = rest;
        Poll::Ready(Ok(()))
    }

    /// Files the whole frames in `input`, and says how many bytes are left over.
    fn file_all(&mut self, mut input: &[u8]) -> Result<usize> {
        while let Some(header) = Header::read(input, MAX_REPLY)? {
            let arrived = &input[HEADER_LENGTH..];
            match arrived.split_at_checked(header.length) {
                Some((body, rest)) => {
                    self.file(header, body.into())?;
                    input = rest;
                }
                None if HEADER_LENGTH + header.length > BUFFER => {
                    let mut body = vec![0; header.length];
                    body[..arrived.len()].copy_from_slice(arrived);
                    self.large = Some((header, body, arrived.len()));
                    return Ok(0);
                }
                None => break,
            }
        }
        Ok(input.len())
    }

    fn file(&mut self, header: Header, body: std::borrow::Cow<[u8]>) -> Result<()> {
        let message = match Reply::read(header.kind, &body)? {
            Reply::Progress => return Ok(()),
            Reply::Error(error) if header.request == 0 => return Err(error),
            Reply::Welcome(_) => return Err(SqlState::PROTOCOL_VIOLATION.error("the server sent a second welcome")),
            Reply::Batch(_) => Message::Batch(Batch::new(body.into_owned())?),
            Reply::Columns(columns) => Message::Columns(self.columns(columns)?),
            Reply::Count(count) => Message::Other(Reply::Count(count)),
            Reply::Parameters(types) => Message::Other(Reply::Parameters(types)),
            Reply::Map(map) => Message::Other(Reply::Map(map)),
            Reply::Warning(warning) => Message::Other(Reply::Warning(warning)),
            Reply::End(summary) => Message::Other(Reply::End(summary)),
            Reply::Error(error) => Message::Other(Reply::Error(error)),
        };
        if let Some(mailbox) = self.mailboxes.get_mut(&header.request) {
            mailbox.complete = matches!(message, Message::Other(Reply::End(_) | Reply::Error(_)));
            mailbox.messages.push_back(message);
            if !T::BLOCKS {
                lock(&self.waiting.0).remove(&header.request).into_iter().for_each(Waker::wake);
            }
        }
        Ok(())
    }

    /// A statement that runs again has the same columns, which are decoded once.
    fn columns(&mut self, encoded: &[u8]) -> Result<Arc<Columns>> {
        if let Some(columns) = self.columns.get(encoded) {
            return Ok(columns.clone());
        }
        if self.columns.len() == REMEMBERED_COLUMNS {
            self.columns.clear();
        }
        let columns = Arc::new(Columns::read(encoded)?);
        self.columns.insert(encoded.into(), columns.clone());
        Ok(columns)
    }
}
