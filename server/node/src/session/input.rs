//! The bytes that have come from a client, cut into requests.

use keyway_protocol::Result;
use keyway_protocol::frame::{HEADER_LENGTH, Header, MAX_REQUEST, Request};

use crate::intake::{Claim, too_large};

pub(super) const SMALL_BUFFER: usize = 4 << 10;

/// `bytes[taken..filled]` is unread.
pub(super) struct Input {
    bytes: Vec<u8>,
    taken: usize,
    filled: usize,
    /// What is still to come of a request that was refused.
    unwanted: usize,
    claim: Claim,
    /// Whether the buffer is full, and the node has no memory for a larger one.
    is_cramped: bool,
}

impl Input {
    pub fn new(unread: &[u8], claim: Claim) -> Input {
        Input { bytes: unread.into(), taken: 0, filled: unread.len(), unwanted: 0, claim, is_cramped: false }
    }

    /// Whether [`Self::next`] has something to say.
    pub fn has_request(&self) -> bool {
        !matches!(self.header(), Ok(None))
    }

    /// Whether a part of a request has come, or more.
    pub fn has_begun(&self) -> bool {
        self.taken < self.filled || self.unwanted > 0
    }

    /// The next request, or why that one is refused. After the outer error nothing more can be read.
    pub fn next(&mut self) -> Result<Option<(u32, Result<Request<'_>>)>> {
        let Some(header) = self.header()? else { return Ok(None) };
        let (length, intake) = (HEADER_LENGTH + header.length, &self.claim.intake);
        let refusal = match header.length > intake.max_request {
            true => too_large(intake.max_request),
            false if self.filled - self.taken < length => intake.full(),
            false => {
                self.taken += length;
                let body = &self.bytes[self.taken - header.length..self.taken];
                return Ok(Some((header.request, Ok(Request::read(header.kind, body)?))));
            }
        };
        (self.unwanted, self.is_cramped) = (length, false);
        self.fill(0);
        Ok(Some((header.request, Err(refusal))))
    }

    /// The header of the next frame, once all of the frame is here or it is known not to fit.
    fn header(&self) -> Result<Option<Header>> {
        let unread = &self.bytes[self.taken..self.filled];
        let is_whole = |header: &Header| unread.len() >= HEADER_LENGTH + header.length;
        let is_refused =
            |header: &Header| header.length > self.claim.intake.max_request || self.is_cramped && self.taken == 0;
        Ok(Header::read(unread, MAX_REQUEST)?.filter(|header| is_whole(header) || is_refused(header)))
    }

    /// Space to read into. It grows with what has arrived, not with what a header claims, and only so far.
    pub fn room(&mut self) -> Option<&mut [u8]> {
        if self.taken == self.filled {
            self.reset(SMALL_BUFFER);
        } else if self.filled == self.bytes.len() {
            self.bytes.drain(..self.taken);
            (self.taken, self.filled) = (0, self.bytes.len());
            let length = (2 * self.filled).min(2 * self.claim.intake.max_request).max(SMALL_BUFFER).max(self.filled);
            self.is_cramped = !self.claim.resize(length);
            self.bytes.resize(if self.is_cramped { self.filled } else { length }, 0);
        }
        Some(&mut self.bytes[self.filled..]).filter(|room| !room.is_empty())
    }

    /// So much has been read into the room.
    pub fn fill(&mut self, length: usize) {
        self.filled += length;
        let dropped = self.unwanted.min(self.filled - self.taken);
        (self.taken, self.unwanted) = (self.taken + dropped, self.unwanted - dropped);
    }

    /// Frees the buffer, unless something is unread.
    pub fn rest(&mut self) {
        if self.taken == self.filled {
            self.reset(0);
        }
    }

    fn reset(&mut self, length: usize) {
        (self.taken, self.filled, self.is_cramped) = (0, 0, false);
        self.bytes.resize(length, 0);
        self.bytes.shrink_to_fit();
        self.claim.resize(length);
    }
}
