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
use keyway_protocol::frame::{HEADER_LENGTH, Header, MAX_REPLY, Reply, Request, Standing};
use keyway_protocol::{Error, Result, SqlState};

use crate::lock::lock;
use crate::row::Columns;
use crate::stream::Stream;
use crate::transport::{Transport, silent};

/// Frames that do not fit here are read straight into memory of their own.
const BUFFER: usize = 16 << 10;
const REMEMBERED_COLUMNS: usize = 256;
/// Silence is counted in lapses of at most this long. A node at work speaks five times a second.
pub(crate) const LAPSE: Duration = Duration::from_secs(1);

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
    /// Whether a task has been told to wait for the next.
    awaited: bool,
    /// Whether its task has let others queue their requests.
    has_yielded: bool,
}

/// What to wait for.
#[derive(Clone, Copy)]
pub(crate) enum Until {
    Message,
    /// A batch or the last message, or else more lapses of silence than these.
    Rows {
        lapses: u32,
    },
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
    transport: Result<Stream<T>>,
    unsent: Vec<u8>,
    input: Box<[u8]>,
    filled: usize,
    /// A large frame, and how much of its body has arrived.
    large: Option<(Header, Vec<u8>, usize)>,
    mailboxes: HashMap<u32, Mailbox>,
    waiting: Arc<Waiting>,
    columns: HashMap<Box<[u8]>, Arc<Columns>>,
    /// For the session to take, before it passes on any message.
    pub news: Vec<Standing>,
    /// The network timeout, once the transport has its lapse.
    timeout: Option<Option<Duration>>,
    /// Since the server last spoke.
    lapses: u32,
}

impl<T: Transport> Connection<T> {
    pub fn new(transport: Stream<T>, host: String) -> Self {
        let (unsent, filled, large, mailboxes, waiting, columns, news, timeout, lapses) = Default::default();
        let (transport, input) = (Ok(transport), vec![0; BUFFER].into());
        Connection { host, transport, unsent, input, filled, large, mailboxes, waiting, columns, news, timeout, lapses }
    }

    /// Queues a request that the server does not answer.
    pub fn tell(&mut self, request: &Request) -> Result<()> {
        request.write(0, &mut self.unsent)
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
        let unanswered = self.mailboxes.remove(&id).is_some_and(|mailbox| !mailbox.complete);
        if unanswered && self.mailboxes.values().all(|mailbox| !mailbox.awaited) {
            self.count_afresh();
        }
    }

    pub fn peek(&self, id: u32) -> Option<&Message> {
        self.mailboxes.get(&id)?.messages.front()
    }

    pub fn take(&mut self, id: u32) -> Option<Message> {
        self.mailboxes.get_mut(&id)?.messages.pop_front()
    }

    /// The error that a request is known to end with.
    pub fn failure(&self, id: u32) -> Option<&Error> {
        match self.mailboxes.get(&id).filter(|mailbox| mailbox.complete).map(|mailbox| mailbox.messages.back()) {
            Some(Some(Message::Other(Reply::Error(error)))) => Some(error),
            Some(_) => None,
            None => self.transport.as_ref().err(),
        }
    }

    /// False if the wait has ended in silence.
    pub fn poll_until(&mut self, id: u32, until: Until, cx: &mut Context<'_>) -> Poll<Result<bool>> {
        loop {
            let is_pipelined = !T::BLOCKS && self.mailboxes.len() > 1 && (1..BUFFER).contains(&self.unsent.len());
            let Mailbox { messages, complete, awaited, has_yielded } = self.mailboxes.entry(id).or_default();
            let has_rows = || *complete || messages.iter().any(|message| matches!(message, Message::Batch(_)));
            match until {
                Until::Message if !messages.is_empty() => return Poll::Ready(Ok(true)),
                Until::Rows { .. } if has_rows() => return Poll::Ready(Ok(true)),
                _ if let Err(error) = &self.transport => return Poll::Ready(Err(error.clone())),
                Until::Rows { lapses } if self.lapses > lapses => return Poll::Ready(Ok(false)),
                // So requests that are awaited together leave in one write.
                _ if is_pipelined && !std::mem::replace(has_yielded, true) => {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                _ => *awaited = true,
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
                self.fail(error);
            }
        }
    }

    pub fn lapses(&self) -> u32 {
        self.lapses
    }

    /// Sets how long the server may be silent before it counts as lost.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        if self.timeout.replace(timeout) != Some(timeout) {
            self.count_afresh();
        }
    }

    /// How many lapses make the timeout. At least two do, so that there is time to go to another node.
    fn most_lapses(&self) -> u32 {
        self.timeout.flatten().map_or(u32::MAX, |timeout| (timeout.div_duration_f32(LAPSE).ceil() as u32).max(2))
    }

    fn count_afresh(&mut self) {
        let lapse = self.timeout.flatten().map_or(LAPSE, |timeout| timeout / self.most_lapses());
        self.lapses = 0;
        if let Ok(transport) = &mut self.transport
            && let Err(cause) = transport.set_timeout(Some(lapse.clamp(Duration::from_millis(1), LAPSE)))
        {
            self.fail(self.lost(cause));
        }
    }

    /// Ends the connection. Every request that is not complete fails with the first such error.
    pub fn fail(&mut self, error: Error) {
        if self.transport.is_ok() {
            self.transport = Err(error);
        }
        self.waiting.clone().wake();
    }

    fn lost(&self, cause: io::Error) -> Error {
        SqlState::CONNECTION_LOST.error(format!("the connection to {} was lost: {cause}", self.host))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while let (Ok(transport), false) = (&mut self.transport, self.unsent.is_empty()) {
            match ready!(transport.poll_write(cx, &self.unsent)) {
                Ok(length) => {
                    self.unsent.drain(..length);
                    // A server has nothing to say while it takes in a long request.
                    if !self.unsent.is_empty() {
                        self.count_afresh();
                    }
                }
                // Reading will tell whether it is busy or hung.
                Err(cause) if cause.kind() == ErrorKind::TimedOut => break,
                // The server has gone. What it sent before is still there to read, and then reading fails too.
                Err(cause) if matches!(cause.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {
                    self.unsent.clear();
                }
                Err(cause) => self.fail(self.lost(cause)),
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
            Ok(length) => (*filled, self.lapses) = (*filled + length, 0),
            Err(cause) if cause.kind() == ErrorKind::TimedOut => {
                self.lapses += 1;
                self.waiting.clone().wake();
                return Poll::Ready(if self.lapses < self.most_lapses() { Ok(()) } else { Err(self.lost(silent())) });
            }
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
            Reply::Standing(standing) => {
                self.news.push(standing);
                return Ok(());
            }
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
            mailbox.awaited = false;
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
